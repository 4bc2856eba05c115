//! One certificate, presented over TCP and over QUIC.

use std::sync::Arc;

use quinn::crypto::rustls::QuicServerConfig;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TlsVersion {
    V1_2,
    V1_3,
}

impl TlsVersion {
    pub fn name(self) -> &'static str {
        match self {
            Self::V1_2 => "TLSv1.2",
            Self::V1_3 => "TLSv1.3",
        }
    }

    pub(crate) fn of(connection: &rustls::ServerConnection) -> Self {
        match connection.protocol_version() {
            Some(rustls::ProtocolVersion::TLSv1_2) => Self::V1_2,
            _ => Self::V1_3,
        }
    }
}

/// A certificate chain with its private key.
pub struct Certificate(ServerConfig);

impl Certificate {
    pub fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self, Error> {
        let chain = CertificateDer::pem_slice_iter(chain)
            .collect::<Result<_, _>>()
            .map_err(|source| Error::Pem { what: "certificate", source })?;
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|source| Error::Pem { what: "private key", source })?;
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, which a closed lab does not need")]
        let provider = rustls::crypto::ring::default_provider();
        let config = ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key)?;
        Ok(Self(config))
    }

    fn offering(&self, protocols: &[&str]) -> ServerConfig {
        let mut config = self.0.clone();
        config.alpn_protocols = protocols.iter().map(|&name| name.into()).collect();
        config
    }

    pub(crate) fn for_tcp(&self) -> TlsAcceptor {
        Arc::new(self.offering(&["h2", "http/1.1", "http/1.0"])).into()
    }

    pub(crate) fn for_quic(&self) -> quinn::ServerConfig {
        let crypto = QuicServerConfig::try_from(self.offering(&["h3"])).expect("ring has QUIC's initial cipher suite");
        quinn::ServerConfig::with_crypto(Arc::new(crypto))
    }
}

//! One certificate, presented over TCP and over QUIC, and the two ways to resume a session.

mod key_log;
mod secrets;
mod single_use;
mod stream;
mod tickets;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use quinn::crypto::rustls::QuicServerConfig;
use ring::hmac;
use rustls::crypto::ring::kx_group;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::NoServerSessionStorage;
use rustls::sign::{CertifiedKey, Signer, SigningKey, SingleCertAndKey};
use rustls::{ServerConfig, SignatureAlgorithm, SignatureScheme};

pub use self::key_log::KeyLog;
use self::secrets::Secrets;
pub use self::single_use::Lan;
use self::single_use::SingleUse;
pub(crate) use self::stream::TlsStream;
use self::tickets::Tickets;
use crate::{Error, Limits};

const EARLY_BYTES_OVER_TCP: u32 = 16 * 1024;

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
}

/// The handshake that a request came after.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handshake {
    /// Plain HTTP.
    None,
    Full,
    Resumed,
    /// Resumed, and not yet complete: the request is early data.
    Early,
}

impl Handshake {
    pub(crate) fn of(resumed: bool, complete: bool) -> Self {
        match (resumed, complete) {
            (_, false) => Self::Early,
            (true, true) => Self::Resumed,
            (false, true) => Self::Full,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Full => "full",
            Self::Resumed => "resumed",
            Self::Early => "early",
        }
    }
}

/// What a returning client gains.
pub enum Resumption {
    /// It skips the certificate, at every server that has the same one.
    Tickets,
    /// It also sends a request in its first flight, at the servers on one LAN.
    EarlyData(Lan),
}

/// A certificate chain with its private key.
pub struct Certificate {
    config: ServerConfig,
    key: Arc<CertifiedKey>,
    secrets: Secrets,
}

impl Certificate {
    pub fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self, Error> {
        let chain = CertificateDer::pem_slice_iter(chain)
            .collect::<Result<_, _>>()
            .map_err(|source| Error::Pem { what: "certificate", source })?;
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|source| Error::Pem { what: "private key", source })?;
        let secrets = Secrets::new(key.secret_der());
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, which a closed lab does not need")]
        let mut provider = rustls::crypto::ring::default_provider();
        // Given P-384, rustls asks for it even of a client that sent an X25519 key, as browsers do.
        // That costs a round trip, and milliseconds of CPU.
        provider.kx_groups = vec![kx_group::X25519, kx_group::SECP256R1];
        let key = Arc::new(CertifiedKey::from_der(chain, key, &provider)?);
        let config = ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(key.clone())));
        Ok(Self { config, key, secrets })
    }

    /// Tells `log` the secrets of every handshake, over TCP and over QUIC.
    pub fn logging_keys_to(mut self, log: Arc<KeyLog>) -> Self {
        self.config.key_log = log;
        self
    }

    pub(crate) fn reset_key(&self) -> hmac::Key {
        self.secrets.reset_key()
    }

    /// The settings for TCP, and those for QUIC.
    pub(crate) fn configure(self, resumption: Resumption, limits: &Limits) -> io::Result<(Arc<ServerConfig>, QuicTls)> {
        let mut tcp = self.config;
        match resumption {
            Resumption::Tickets => {
                tcp.ticketer = Arc::new(Tickets::new(&self.secrets));
                tcp.session_storage = Arc::new(NoServerSessionStorage {});
            }
            Resumption::EarlyData(lan) => {
                tcp.session_storage = Arc::new(SingleUse::start(lan, &self.secrets, limits.ticket_lookup)?);
                tcp.max_early_data_size = EARLY_BYTES_OVER_TCP;
                tcp.send_half_rtt_data = true;
            }
        }
        let mut quic = tcp.clone();
        tcp.alpn_protocols = vec!["h2".into(), "http/1.1".into(), "http/1.0".into()];
        quic.alpn_protocols = vec!["h3".into()];
        if quic.max_early_data_size > 0 {
            // QUIC bounds early data by flow control, and allows no other value (RFC 9001, section 4.6.1).
            quic.max_early_data_size = u32::MAX;
        }
        Ok((tcp.into(), QuicTls { config: quic, key: self.key }))
    }
}

pub(crate) struct QuicTls {
    config: ServerConfig,
    key: Arc<CertifiedKey>,
}

impl QuicTls {
    /// The settings for one connection, and what will tell whether it resumed.
    pub fn for_connection(&self) -> (Arc<QuicServerConfig>, Arc<Witness>) {
        let witness = Arc::new(Witness { key: self.key.key.clone(), signed: AtomicBool::new(false) });
        let mut config = self.config.clone();
        config.cert_resolver =
            Arc::new(SingleCertAndKey::from(CertifiedKey::new(self.key.cert.clone(), witness.clone())));
        (Arc::new(config.try_into().expect("ring has QUIC's initial cipher suite")), witness)
    }
}

/// quinn does not say whether a session was resumed. But only a full handshake uses the private key.
#[derive(Debug)]
pub(crate) struct Witness {
    key: Arc<dyn SigningKey>,
    signed: AtomicBool,
}

impl Witness {
    pub fn resumed(&self) -> bool {
        !self.signed.load(Ordering::Relaxed)
    }
}

impl SigningKey for Witness {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        self.signed.store(true, Ordering::Relaxed);
        self.key.choose_scheme(offered)
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        self.key.algorithm()
    }
}

//! TLS from the pool to its database, with the meanings that libpq gives `sslmode`.

use std::io;
use std::sync::Arc;

use bytes::BytesMut;
use edge_http::Duplex;
use postgres_protocol::message::frontend;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

#[derive(Clone, Debug)]
pub enum Tls {
    Disable,
    /// If the database offers it, and with any certificate.
    Prefer,
    /// With any certificate.
    Require,
    VerifyCa(Arc<RootCertStore>),
    /// The certificate must also be for the database's host.
    VerifyFull(Arc<RootCertStore>),
}

impl Tls {
    pub async fn begin(&self, mut stream: TcpStream, host: &str) -> io::Result<Box<dyn Duplex>> {
        if matches!(self, Self::Disable) {
            return Ok(Box::new(stream));
        }
        let mut request = BytesMut::new();
        frontend::ssl_request(&mut request);
        stream.write_all(&request).await?;
        match (stream.read_u8().await?, self) {
            (b'S', _) => {}
            (b'N', Self::Prefer) => return Ok(Box::new(stream)),
            _ => return Err(io::Error::other("it does not offer TLS")),
        }
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, as PostgreSQL mostly does")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions();
        let verifier = Arc::new(Verifier(self.clone(), provider));
        let config = builder.map_err(io::Error::other)?.dangerous().with_custom_certificate_verifier(verifier);
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        Ok(Box::new(TlsConnector::from(Arc::new(config.with_no_client_auth())).connect(name, stream).await?))
    }
}

#[derive(Debug)]
struct Verifier(Tls, Arc<CryptoProvider>);

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        others: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Tls::VerifyCa(roots) | Tls::VerifyFull(roots) = &self.0 {
            let (own, algorithms) = (ParsedCertificate::try_from(own)?, self.1.signature_verification_algorithms.all);
            verify_server_cert_signed_by_trust_anchor(&own, roots, others, now, algorithms)?;
            if matches!(self.0, Tls::VerifyFull(_)) {
                verify_server_name(&own, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        by: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, by, signed, &self.1.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        by: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, by, signed, &self.1.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.1.signature_verification_algorithms.supported_schemes()
    }
}

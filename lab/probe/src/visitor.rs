//! A TLS client with a memory: its tickets, and what its last handshake took.

use std::cell::RefCell;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};

use futures::FutureExt;
use futures::channel::oneshot;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{Resumption, WebPkiServerVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;

use crate::connection::{Connection, Greeted, Greeting};

/// It makes one handshake at a time, since a ticket for early data is good for one use.
pub(crate) struct Visitor {
    pub tls: Arc<ClientConfig>,
    /// Left open until its next visit, since new tickets arrive a round trip after an early answer.
    pub last_connection: RefCell<Option<Connection>>,
    witness: Arc<Witness>,
}

impl Visitor {
    pub fn new(stranger: &ClientConfig, verifier: Arc<WebPkiServerVerifier>) -> Self {
        let witness = Arc::new(Witness { verifier, saw_certificate: AtomicBool::new(false) });
        let mut tls = stranger.clone();
        tls.dangerous().set_certificate_verifier(witness.clone());
        tls.resumption = Resumption::default();
        tls.enable_early_data = true;
        Self { tls: tls.into(), last_connection: RefCell::default(), witness }
    }

    /// Whether any handshake since the last call was a full one.
    pub fn saw_certificate(&self) -> bool {
        self.witness.saw_certificate.swap(false, Ordering::Relaxed)
    }
}

/// Verifies as usual. quinn does not say whether a session was resumed, but only a full handshake has a certificate.
#[derive(Debug)]
struct Witness {
    verifier: Arc<WebPkiServerVerifier>,
    saw_certificate: AtomicBool,
}

impl ServerCertVerifier for Witness {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.saw_certificate.store(true, Ordering::Relaxed);
        self.verifier.verify_server_cert(leaf, chain, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.verifier.verify_tls12_signature(message, leaf, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.verifier.verify_tls13_signature(message, leaf, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.verifier.supported_verify_schemes()
    }
}

/// A TLS stream that was handed on in mid-handshake, and tells when that ends.
pub(crate) struct EarlyStream {
    tls: TlsStream<TcpStream>,
    tell: Option<oneshot::Sender<Greeted>>,
}

impl EarlyStream {
    pub fn new(tls: TlsStream<TcpStream>) -> (Self, Greeting) {
        let (tell, told) = oneshot::channel();
        let greeting = told.map(|greeted| greeted.unwrap_or_else(|_| Greeted::now(false)));
        (Self { tls, tell: Some(tell) }, greeting.boxed().shared())
    }

    fn watch<T>(&mut self, poll: impl FnOnce(Pin<&mut TlsStream<TcpStream>>) -> T) -> T {
        let outcome = poll(Pin::new(&mut self.tls));
        let (_, session) = self.tls.get_ref();
        if let Some(tell) = self.tell.take_if(|_| !session.is_handshaking()) {
            tell.send(Greeted::now(session.is_early_data_accepted())).ok();
        }
        outcome
    }
}

impl AsyncRead for EarlyStream {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        self.get_mut().watch(|tls| tls.poll_read(cx, buffer))
    }
}

impl AsyncWrite for EarlyStream {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.get_mut().watch(|tls| tls.poll_write(cx, bytes))
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.get_mut().watch(|tls| tls.poll_flush(cx))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.get_mut().watch(|tls| tls.poll_shutdown(cx))
    }
}

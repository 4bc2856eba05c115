//! Who a node is. Nodes have a CA of their own, so the certificate that a server shows to the web is worth
//! nothing here. The CA's key is never stored, so nobody can join once the lab is made.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use edgelab_base::Name;
use edgelab_state::StateDir;
use quinn::Connection;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use ring::hmac;
use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::kx_group;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};

/// A certificate names `NODE.node.internal`.
const DOMAIN: &str = ".node.internal";

/// The CA of one lab's nodes.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn generate() -> Result<Self, rcgen::Error> {
        let mut ca = CertificateParams::default();
        ca.distinguished_name.push(DnType::CommonName, "edgelab node CA");
        ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        ca.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        CertifiedIssuer::self_signed(ca, KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?).map(Self)
    }

    /// A node's identity in PEM: its certificate, the CA's, and its key.
    pub fn issue(&self, node: &Name) -> Result<String, rcgen::Error> {
        let mut leaf = CertificateParams::new([host_name(node)])?;
        leaf.distinguished_name.push(DnType::CommonName, &**node);
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
        Ok(leaf.signed_by(&key, &self.0)?.pem() + &self.0.pem() + &key.serialize_pem())
    }
}

/// A node's certificate and key, and the CA that it trusts.
pub struct Identity {
    certificate: CertificateDer<'static>,
    key: PrivateKeyDer<'static>,
    roots: Arc<RootCertStore>,
}

impl Identity {
    pub fn file(state: &StateDir, node: &str) -> PathBuf {
        state.node(node).join("identity.pem")
    }

    pub fn load(state: &StateDir, node: &str) -> io::Result<Self> {
        let file = Self::file(state, node);
        std::fs::read(&file)
            .and_then(|pem| Self::from_pem(&pem))
            .map_err(|error| io::Error::new(error.kind(), format!("cannot read {}: {error}", file.display())))
    }

    pub fn from_pem(pem: &[u8]) -> io::Result<Self> {
        let chain = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().map_err(io::Error::other)?;
        let [certificate, ca] = chain.try_into().map_err(|_| io::Error::other("it must hold two certificates"))?;
        let mut roots = RootCertStore::empty();
        roots.add(ca).map_err(io::Error::other)?;
        let key = PrivateKeyDer::from_pem_slice(pem).map_err(io::Error::other)?;
        Ok(Self { certificate, key, roots: roots.into() })
    }

    pub(crate) fn as_client(&self) -> Result<ClientConfig, rustls::Error> {
        ClientConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .with_root_certificates(self.roots.clone())
            .with_client_auth_cert(vec![self.certificate.clone()], self.key.clone_key())
    }

    pub(crate) fn as_server(&self) -> Result<ServerConfig, rustls::Error> {
        let callers = WebPkiClientVerifier::builder_with_provider(self.roots.clone(), provider()).build();
        ServerConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .with_client_cert_verifier(callers.expect("there is one root, and no revocation list"))
            .with_single_cert(vec![self.certificate.clone()], self.key.clone_key())
    }

    /// The same after a restart, so that the new process can reset the old one's connections.
    pub(crate) fn reset_key(&self) -> hmac::Key {
        let derived = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, self.key.secret_der()), b"stateless reset");
        hmac::Key::new(hmac::HMAC_SHA256, derived.as_ref())
    }
}

/// With X25519 alone: the provider's first choice is P-384, which costs several times the CPU.
fn provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, which a closed lab does not need")]
    let usual = rustls::crypto::ring::default_provider();
    Arc::new(CryptoProvider { kx_groups: vec![kx_group::X25519], ..usual })
}

pub(crate) fn host_name(node: &Name) -> String {
    format!("{node}{DOMAIN}")
}

/// The node at the other end, by its certificate.
pub fn peer(connection: &Connection) -> Option<Name> {
    let chain = connection.peer_identity()?.downcast::<Vec<CertificateDer<'static>>>().ok()?;
    let certificate = webpki::EndEntityCert::try_from(chain.first()?).ok()?;
    certificate.valid_dns_names().find_map(|name| name.strip_suffix(DOMAIN)?.parse().ok())
}

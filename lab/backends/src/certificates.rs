//! The lab's CA, and the one certificate that it signs. The CA's key is never stored, so trusting
//! the CA trusts the lab's names and nothing else.

use anyhow::{Context, Result};
use edgelab_base::SERVICE_DOMAIN;
use edgelab_state::StateDir;
use edgelab_topology::Plan;
use edgelab_topology::plan::{Prefix, Role};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose, PKCS_ECDSA_P256_SHA256, PublicKeyData,
};

pub fn issue(plan: &Plan, state: &StateDir) -> Result<()> {
    let mut ca = CertificateParams::default();
    ca.distinguished_name.push(DnType::CommonName, "edgelab CA");
    ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    ca.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let ca = CertifiedIssuer::self_signed(ca, new_key()?)?;

    let mut names = vec![SERVICE_DOMAIN.to_owned(), format!("*.{SERVICE_DOMAIN}")];
    names.extend(plan.prefixes.iter().flat_map(Prefix::addresses).map(|address| address.to_string()));
    for node in &plan.nodes {
        if let Role::Origin { hosts, .. } = &node.role {
            names.extend(hosts.iter().cloned());
        }
    }
    let mut leaf = CertificateParams::new(names)?;
    leaf.distinguished_name.push(DnType::CommonName, SERVICE_DOMAIN);
    leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    // Python's strict checks want it.
    leaf.use_authority_key_identifier_extension = true;
    let key = new_key()?;

    state.write(&state.ca_certificate(), ca.pem())?;
    state.write(&state.tls_certificate(), leaf.signed_by(&key, &ca)?.pem())?;
    Ok(state.write(&state.tls_key(), key.serialize_pem())?)
}

/// The SHA-256 of the public key that the lab's servers present, by which a browser can be told to trust them.
pub fn server_key_hash(state: &StateDir) -> Result<Vec<u8>> {
    let path = state.tls_key();
    let pem = std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let public = KeyPair::from_pem(&pem)?.subject_public_key_info();
    Ok(ring::digest::digest(&ring::digest::SHA256, &public).as_ref().to_vec())
}

/// P-256, as most of the web uses. rcgen's default is P-384, whose handshakes cost several times the CPU.
fn new_key() -> Result<KeyPair> {
    Ok(KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?)
}

//! TLS, with libpq's meanings of `sslmode`.

use std::path::Path;
use std::sync::Arc;

use postgres::config::SslMode;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::Address;

type Certificates = Vec<CertificateDer<'static>>;

pub fn connector(address: &Address) -> Result<(SslMode, MakeRustlsConnect), String> {
    let trusts_system = address.get("sslrootcert") == Some("system");
    let name = address.get("sslmode").unwrap_or(if trusts_system { "verify-full" } else { "prefer" });
    let mode = match name {
        "disable" => SslMode::Disable,
        "allow" | "prefer" => SslMode::Prefer,
        "require" | "verify-ca" | "verify-full" => SslMode::Require,
        _ => return Err("sslmode must be disable, allow, prefer, require, verify-ca or verify-full".into()),
    };
    let mode = if address.is_socket() { SslMode::Disable } else { mode };
    let roots = match address.file("sslrootcert", ".postgresql/root.crt").filter(|_| !trusts_system) {
        _ if mode == SslMode::Disable => None,
        Some(path) => Some(certificates(&path)?),
        None if name == "verify-full" => Some(rustls_native_certs::load_native_certs().certs),
        // Anybody can get a certificate from a public authority, so without the name it would prove nothing.
        None if trusts_system => return Err("sslrootcert=system needs sslmode=verify-full".into()),
        None if name == "verify-ca" => return Err("sslmode=verify-ca needs a file in sslrootcert".into()),
        None => None,
    };
    #[expect(
        deprecated,
        reason = "its successor takes minutes to build, and adds only post-quantum key exchange"
    )]
    let provider = Arc::new(ring::default_provider());
    let algorithms = provider.signature_verification_algorithms;
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .expect("ring supports them")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier {
            roots,
            checks_name: name == "verify-full",
            algorithms,
        }));
    let mut config = match address
        .file("sslcert", ".postgresql/postgresql.crt")
        .filter(|_| mode != SslMode::Disable)
    {
        Some(path) => {
            let key = address.file("sslkey", ".postgresql/postgresql.key").ok_or("sslcert needs sslkey")?;
            let key = PrivateKeyDer::from_pem_file(&key)
                .map_err(|_| format!("{} holds no private key in PEM without a passphrase", key.display()))?;
            builder
                .with_client_auth_cert(certificates(&path)?, key)
                .map_err(|error| format!("{}: {error}", path.display()))?
        }
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok((mode, MakeRustlsConnect::new(config)))
}

fn certificates(path: &Path) -> Result<Certificates, String> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Certificates, _>>) {
        Ok(found) if found.is_empty() => Err(format!("{} holds no certificate in PEM", path.display())),
        found => found.map_err(|error| format!("{} cannot be read: {error}", path.display())),
    }
}

#[derive(Debug)]
struct Verifier {
    /// `None` encrypts without asking who the server is.
    roots: Option<Certificates>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// rustls cannot read X.509 version 1, which `openssl x509 -req` long wrote. Where any certificate will do, so will that.
    fn excuses(&self, certificate: &CertificateDer<'_>) -> bool {
        self.roots.is_none() && ParsedCertificate::try_from(certificate).is_err()
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(own)?;
        // A self-signed certificate is its own root.
        if !roots.contains(own) {
            let mut store = RootCertStore::empty();
            store.add_parsable_certificates(roots.iter().cloned());
            verify_server_cert_signed_by_trust_anchor(&parsed, &store, chain, now, self.algorithms.all)?;
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.excuses(own) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls12_signature(message, own, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.excuses(own) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls13_signature(message, own, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

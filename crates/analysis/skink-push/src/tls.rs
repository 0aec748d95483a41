//! Chooses the certificates that a server's must chain to. Nothing turns verification off.

use std::fs;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::environment::Variable;

pub fn config() -> Result<TlsConfig> {
    let roots = Vec::from_iter(roots()?.iter().map(|root| Certificate::from_der(root).to_owned()));
    #[allow(deprecated, reason = "it lacks post-quantum key exchange, but aws-lc takes minutes to build")]
    let provider = rustls::crypto::ring::default_provider();
    Ok(TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(provider))
        .root_certs(RootCerts::new_with_certs(&roots))
        .build())
}

fn roots() -> Result<Vec<CertificateDer<'static>>> {
    let Some(Variable { name, value: path }) = Variable::of_exporter("CERTIFICATE")? else {
        let roots = rustls_native_certs::load_native_certs().certs;
        ensure!(
            !roots.is_empty(),
            "no CA certificates were found to verify the server with. Install ca-certificates, or name a PEM file in \
             OTEL_EXPORTER_OTLP_CERTIFICATE"
        );
        return Ok(roots);
    };
    let pem = fs::read(&path).with_context(|| format!("cannot read {path}, which {name} names"))?;
    let roots = CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>().unwrap_or_default();
    ensure!(!roots.is_empty(), "{path}, which {name} names, is not a PEM file of certificates");
    Ok(roots)
}

/// Whether the server's certificate or its TLS was refused, which trying again will not change.
pub fn is_refusal(error: &ureq::Error) -> bool {
    match error {
        ureq::Error::Io(error) => error.get_ref().is_some_and(|cause| cause.is::<rustls::Error>()),
        other => matches!(other, ureq::Error::Rustls(_) | ureq::Error::Tls(_)),
    }
}

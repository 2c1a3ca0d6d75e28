//! TLS from Java's keystores: for the port, and for the proxy's connections to AMs.

mod keys;
mod keystore;

use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use regex::RegexSet;
use rustls::crypto::CryptoProvider;
use rustls::server::WebPkiClientVerifier;
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, RootCertStore, ServerConfig, SupportedCipherSuite};
use ryarn_conf::{KeyStoreFile, Keyed, Problem, TlsSettings, TlsVersion};
use tokio_rustls::TlsConnector;
use tracing::{info, warn};

use self::keys::Keys;
pub(crate) use self::keystore::read as read_secret_file;
use self::keystore::{KeyStore, fault};

/// A port's side of TLS. Clones share it.
#[derive(Clone)]
pub struct Tls {
    settings: Arc<TlsSettings>,
    current: Arc<RwLock<Arc<ServerConfig>>>,
    /// Of the stores, from before they were first read.
    stamps: Vec<Option<Stamp>>,
}

/// What changes when a file is written or replaced.
type Stamp = (u64, u64, i64, i64);

impl Tls {
    /// Opens the stores. What is in them and of no use goes to `notices`.
    pub fn open(settings: &TlsSettings, notices: &mut Vec<Problem>) -> Result<Self, Problem> {
        let stamps = stamps(settings);
        let current = Arc::new(RwLock::new(Arc::new(server_config(settings, notices)?)));
        Ok(Self { settings: Arc::new(settings.clone()), current, stamps })
    }

    /// What a new connection gets.
    pub fn config(&self) -> Arc<ServerConfig> {
        Arc::clone(&self.current.read().unwrap_or_else(PoisonError::into_inner))
    }

    /// Reads the stores again whenever they change, so that a certificate is renewed without a
    /// restart. One that cannot be used leaves the last in force.
    pub async fn follow_changes(self) {
        let Some(interval) = self.settings.reload_interval_ms.map(Duration::from_millis) else {
            return;
        };
        let mut tls = self;
        loop {
            tokio::time::sleep(interval).await;
            match tokio::task::spawn_blocking(|| tls.reloaded()).await {
                Ok(reloaded) => tls = reloaded,
                Err(_) => return,
            }
        }
    }

    fn reloaded(self) -> Self {
        let stamps = stamps(&self.settings);
        if stamps != self.stamps {
            match server_config(&self.settings, &mut Vec::new()) {
                Ok(config) => {
                    *self.current.write().unwrap_or_else(PoisonError::into_inner) = config.into();
                    info!("the keystore has been read again");
                }
                Err(problem) => warn!("the former keystore stays in use: {problem}"),
            }
        }
        Self { stamps, ..self }
    }
}

/// A client that trusts the certificates in `truststore`, and no others.
pub(crate) fn connector(truststore: &KeyStoreFile) -> Result<TlsConnector, Problem> {
    let builder = ClientConfig::builder_with_provider(ring().into());
    let builder = builder.with_safe_default_protocol_versions().expect("ring has both versions");
    Ok(Arc::new(builder.with_root_certificates(roots(truststore)?).with_no_client_auth()).into())
}

fn server_config(
    settings: &TlsSettings,
    notices: &mut Vec<Problem>,
) -> Result<ServerConfig, Problem> {
    let keys = Keys::read(settings, notices)?;
    let provider = Arc::new(provider(settings, &keys)?);
    let versions = Vec::from_iter(provider.cipher_suites.iter().map(SupportedCipherSuite::version));
    let builder = ServerConfig::builder_with_provider(Arc::clone(&provider))
        .with_protocol_versions(&versions)
        .map_err(|error| settings.excluded_ciphers.problem(error.to_string()))?;
    let builder = match &settings.client_trust {
        None => builder.with_no_client_auth(),
        Some(file) => {
            let verifier =
                WebPkiClientVerifier::builder_with_provider(roots(file)?.into(), provider);
            let verifier = verifier.build().map_err(|error| fault(file, &error.to_string()))?;
            builder.with_client_cert_verifier(verifier)
        }
    };
    Ok(builder.with_cert_resolver(Arc::new(keys)))
}

/// With those cipher suites that the site allows and one of the keys can serve.
fn provider(settings: &TlsSettings, keys: &Keys) -> Result<CryptoProvider, Problem> {
    let (included, excluded) = (&settings.included_ciphers, &settings.excluded_ciphers);
    let (includes, excludes) = (patterns(included)?, patterns(excluded)?);
    let versions = settings.versions.iter().map(|version| match version {
        TlsVersion::V1_2 => &TLS12,
        TlsVersion::V1_3 => &TLS13,
    });
    let mut provider = ring();
    provider.cipher_suites.retain(|suite| {
        versions.clone().any(|version| version == suite.version())
            && keys.0.iter().any(|it| suite.usable_for_signature_algorithm(it.key.algorithm()))
    });
    let possible = Vec::from_iter(provider.cipher_suites.iter().map(java_name)).join(", ");
    provider.cipher_suites.retain(|suite| {
        let name = java_name(suite);
        (includes.is_empty() || includes.is_match(&name)) && !excludes.is_match(&name)
    });
    if provider.cipher_suites.is_empty() {
        let culprit = if includes.is_empty() { excluded } else { included };
        return Err(culprit.problem(format!("it leaves none of these cipher suites: {possible}")));
    }
    Ok(provider)
}

#[allow(
    deprecated,
    reason = "it lacks post-quantum key exchange, but builds with a C compiler alone"
)]
fn ring() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// As for Jetty, each must match a whole name.
fn patterns(list: &Keyed<Vec<String>>) -> Result<RegexSet, Problem> {
    let whole = list.value.iter().map(|pattern| format!("^(?:{pattern})$"));
    RegexSet::new(whole).map_err(|error| list.problem(format!("it is not understood: {error}")))
}

fn java_name(suite: &SupportedCipherSuite) -> String {
    suite.suite().as_str().unwrap_or_default().replace("TLS13_", "TLS_")
}

fn roots(truststore: &KeyStoreFile) -> Result<RootCertStore, Problem> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(KeyStore::open(truststore)?.trusted());
    if roots.is_empty() {
        return Err(fault(truststore, "holds no trusted certificate"));
    }
    Ok(roots)
}

fn stamps(settings: &TlsSettings) -> Vec<Option<Stamp>> {
    let stamp = |file: &KeyStoreFile| {
        let it = file.path.value.metadata().ok()?;
        Some((it.ino(), it.len(), it.ctime(), it.ctime_nsec()))
    };
    settings.client_trust.iter().chain([&settings.keystore]).map(stamp).collect()
}

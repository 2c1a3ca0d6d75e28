//! HTTPS: what `ssl-server.xml` and `ssl-client.xml` say. The stores are opened by their user.

use std::fmt;
use std::path::PathBuf;

use crate::Keyed;

/// The HTTPS port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TlsSettings {
    pub keystore: KeyStoreFile,
    /// Without one, the keystore's counts.
    pub key_password: Keyed<Option<Password>>,
    /// If callers must show a certificate, those that may have signed it.
    pub client_trust: Option<KeyStoreFile>,
    /// At least one.
    pub versions: Vec<TlsVersion>,
    /// Regular expressions for Java's names of cipher suites. If there are none, all are included.
    pub included_ciphers: Keyed<Vec<String>>,
    pub excluded_ciphers: Keyed<Vec<String>>,
    /// How often the stores are looked at for a change.
    pub reload_interval_ms: Option<u64>,
}

/// A keystore or a truststore.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyStoreFile {
    pub path: Keyed<PathBuf>,
    pub password: Keyed<Option<Password>>,
}

/// The versions that ryarn speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TlsVersion {
    V1_2,
    V1_3,
}

/// A text that `Debug` does not show.
#[derive(Clone, PartialEq, Eq)]
pub struct Password(pub String);

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Password").finish_non_exhaustive()
    }
}

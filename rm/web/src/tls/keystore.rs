//! Java's keystores and truststores, in the two formats that keytool writes.

use std::fs::File;
use std::io::Read;

use jks::KeyStoreError;
use p12_keystore::{KeyStoreEntry, Pkcs12ImportPolicy};
use rustls::pki_types::CertificateDer;
use ryarn_conf::{KeyStoreFile, Keyed, Password, Problem};

/// A JDK's own truststore has about 200 KiB.
const MOST_BYTES: u64 = 16 << 20;
const CONVERSION: &str = "keytool -importkeystore -deststoretype pkcs12 converts";

/// A store that has been opened.
pub(super) struct KeyStore<'a> {
    file: &'a KeyStoreFile,
    content: Content,
}

enum Content {
    Jks(jks::KeyStore),
    Pkcs12(p12_keystore::KeyStore),
}

/// A private key with its certificates, its own first.
pub(super) struct KeyEntry {
    pub alias: String,
    pub pkcs8: Vec<u8>,
    pub chain: Vec<CertificateDer<'static>>,
}

impl<'a> KeyStore<'a> {
    /// Reads the file and checks its password.
    pub fn open(file: &'a KeyStoreFile) -> Result<Self, Problem> {
        let bytes = read(&file.path)?;
        let content = match bytes[..] {
            [0xfe, 0xed, 0xfe, 0xed, ..] => Content::Jks(open_jks(file, &bytes)?),
            [0x30, ..] => Content::Pkcs12(open_pkcs12(file, &bytes)?),
            [0xce, 0xce, 0xce, 0xce, ..] => {
                return Err(fault(file, &format!("is JCEKS, which is not read; {CONVERSION} it")));
            }
            _ => return Err(fault(file, "is neither a JKS nor a PKCS12 keystore")),
        };
        Ok(Self { file, content })
    }

    /// The private keys, by alias. Under PKCS12 keytool gives them the store's own password.
    pub fn keys(&self, password: &Keyed<Option<Password>>) -> Result<Vec<KeyEntry>, Problem> {
        let mut entries = Vec::new();
        match &self.content {
            Content::Jks(store) => {
                let given = if password.value.is_some() { password } else { &self.file.password };
                let aliases = store.aliases().into_iter();
                for alias in aliases.filter(|alias| store.is_private_key_entry(alias)) {
                    let unlock = |text| store.get_private_key_entry(&alias, &latin1(text)?).ok();
                    let Some(entry) = spellings(given).find_map(unlock) else {
                        let path = &self.file.path.value;
                        let cure = format!("{} must be that key's password", password.key);
                        let words =
                            format!("it does not open the key {alias:?} in {path:?}: {cure}");
                        return Err(given.problem(words));
                    };
                    let chain = entry.certificate_chain.into_iter().map(|it| it.content.into());
                    entries.push(KeyEntry {
                        alias,
                        pkcs8: entry.private_key,
                        chain: chain.collect(),
                    });
                }
            }
            Content::Pkcs12(store) => {
                for (alias, entry) in store.entries() {
                    if let KeyStoreEntry::PrivateKeyChain(entry) = entry {
                        entries.push(KeyEntry {
                            alias: alias.clone(),
                            pkcs8: entry.key().as_der().to_vec(),
                            chain: entry.certs().iter().map(der).collect(),
                        });
                    }
                }
            }
        }
        entries.sort_by(|a, b| a.alias.cmp(&b.alias));
        Ok(entries)
    }

    /// As for Java, these are the trusted entries and each private key's own certificate.
    pub fn trusted(&self) -> Vec<CertificateDer<'static>> {
        match &self.content {
            Content::Jks(store) => {
                let certificate = |alias: &String| match store.get_trusted_certificate_entry(alias)
                {
                    Ok(entry) => Some(entry.certificate),
                    Err(_) => store
                        .get_private_key_entry_certificate_chain(alias)
                        .ok()?
                        .into_iter()
                        .next(),
                };
                store.aliases().iter().filter_map(certificate).map(|it| it.content.into()).collect()
            }
            Content::Pkcs12(store) => {
                let certificates = store.entries().filter_map(|(_, entry)| match entry {
                    KeyStoreEntry::Certificate(certificate) => Some(certificate),
                    KeyStoreEntry::PrivateKeyChain(entry) => entry.certs().first(),
                    KeyStoreEntry::Secret(_) => None,
                });
                certificates.map(der).collect()
            }
        }
    }
}

/// Completes the sentence `"path" ...`.
pub(super) fn fault(file: &KeyStoreFile, words: &str) -> Problem {
    file.path.problem(format!("{:?} {words}", file.path.value))
}

/// A file that holds a secret, whole.
pub(crate) fn read(path: &Keyed<std::path::PathBuf>) -> Result<Vec<u8>, Problem> {
    let read = || {
        // Opening a pipe would wait for ever.
        let metadata = path.value.metadata()?;
        if !metadata.is_file() || metadata.len() > MOST_BYTES {
            let words = format!("it is not a regular file of at most {} MiB", MOST_BYTES >> 20);
            return Err(std::io::Error::other(words));
        }
        let mut bytes = Vec::new();
        File::open(&path.value)?.take(MOST_BYTES).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    read().map_err(|error| path.problem(format!("{:?} cannot be read: {error}", path.value)))
}

fn open_jks(file: &KeyStoreFile, bytes: &[u8]) -> Result<jks::KeyStore, Problem> {
    for text in spellings(&file.password) {
        let Some(password) = latin1(text) else {
            let words = format!("a JKS password must be in Latin-1; {CONVERSION} the store");
            return Err(file.password.problem(words));
        };
        let mut store = jks::KeyStore::new();
        match store.load(bytes, &password) {
            Ok(()) => return Ok(store),
            // As for Java, certificates can be read without the password.
            Err(KeyStoreError::InvalidDigest) if file.password.value.is_none() => return Ok(store),
            Err(KeyStoreError::InvalidDigest) => {}
            Err(error) => return Err(fault(file, &format!("is a damaged JKS file: {error}"))),
        }
    }
    Err(wrong_password(file))
}

fn open_pkcs12(file: &KeyStoreFile, bytes: &[u8]) -> Result<p12_keystore::KeyStore, Problem> {
    for text in spellings(&file.password) {
        match p12_keystore::KeyStore::from_pkcs12(bytes, text, Pkcs12ImportPolicy::Strict) {
            Ok(store) => return Ok(store),
            Err(p12_keystore::error::Error::MacError(_)) => {}
            Err(error) => return Err(fault(file, &format!("cannot be read as PKCS12: {error}"))),
        }
    }
    Err(wrong_password(file))
}

fn wrong_password(file: &KeyStoreFile) -> Problem {
    let path = &file.path.value;
    file.password.problem(format!("it is not the password of {path:?}, or that file is damaged"))
}

/// As it is written, then without the white space that an editor may have put around it.
fn spellings(password: &Keyed<Option<Password>>) -> impl Iterator<Item = &str> {
    let text = password.value.as_ref().map_or("", |password| &password.0);
    [text].into_iter().chain(Some(text.trim()).filter(|&trimmed| trimmed != text))
}

/// The `jks` crate takes each byte for one character.
fn latin1(text: &str) -> Option<Vec<u8>> {
    text.chars().map(|c| u8::try_from(c).ok()).collect()
}

fn der(certificate: &p12_keystore::Certificate) -> CertificateDer<'static> {
    certificate.as_der().to_vec().into()
}

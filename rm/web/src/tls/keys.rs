//! The port's private keys, and the choice among them.

use std::sync::Arc;

use rustls::client::verify_server_name;
use rustls::crypto::ring::sign::any_supported_type;
use rustls::pki_types::{PrivateKeyDer, ServerName};
use rustls::server::{ClientHello, ParsedCertificate, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::{Error, InconsistentKeys};
use ryarn_conf::{Problem, TlsSettings};

use super::keystore::{KeyEntry, KeyStore, fault};

/// At least one, by alias.
#[derive(Debug)]
pub(super) struct Keys(pub Vec<Arc<CertifiedKey>>);

impl Keys {
    /// Those that can be used. The others get a notice, or an error if there is no other.
    pub fn read(settings: &TlsSettings, notices: &mut Vec<Problem>) -> Result<Self, Problem> {
        let (file, mut keys, mut unusable) = (&settings.keystore, Vec::new(), Vec::new());
        for entry in KeyStore::open(file)?.keys(&settings.key_password)? {
            match certified(&entry) {
                Ok(key) => keys.push(Arc::new(key)),
                Err(cause) => {
                    unusable.push(fault(file, &format!("has the key {:?}, {cause}", entry.alias)));
                }
            }
        }
        if keys.is_empty() {
            let none = || fault(file, "holds no private key with a certificate");
            return Err(unusable.pop().unwrap_or_else(none));
        }
        notices.append(&mut unusable);
        Ok(Self(keys))
    }
}

impl ResolvesServerCert for Keys {
    /// The first whose certificate has the name that the caller asks for, else the first.
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let name = hello.server_name().and_then(|name| ServerName::try_from(name).ok());
        let has_name = |key: &CertifiedKey| {
            let certificate = ParsedCertificate::try_from(key.cert.first()?).ok()?;
            verify_server_name(&certificate, name.as_ref()?).ok()
        };
        let usable =
            self.0.iter().filter(|it| it.key.choose_scheme(hello.signature_schemes()).is_some());
        usable.min_by_key(|key| has_name(key).is_none()).cloned()
    }
}

fn certified(entry: &KeyEntry) -> Result<CertifiedKey, &'static str> {
    let key = any_supported_type(&PrivateKeyDer::Pkcs8(entry.pkcs8[..].into())).ok();
    let key = key.or_else(|| any_supported_type(&with_public_point(entry)?).ok());
    let key = key.ok_or("which is not RSA of 2,048 to 4,096 bits, P-256, P-384 or Ed25519")?;
    let certified = CertifiedKey::new(entry.chain.clone(), key);
    match certified.keys_match() {
        Err(
            Error::InconsistentKeys(InconsistentKeys::KeyMismatch) | Error::NoCertificatesPresented,
        ) => Err("whose certificate is another key's"),
        // A certificate that rustls cannot parse, such as one of version 1, is the caller's to judge.
        _ => Ok(certified),
    }
}

/// Java stores an elliptic key without its public point, which ring demands. This takes the point
/// from the certificate and writes the two as RFC 5915 does; ring checks that they agree.
fn with_public_point(entry: &KeyEntry) -> Option<PrivateKeyDer<'static>> {
    const VERSION_AND_TAG: [u8; 4] = [0x02, 0x01, 0x01, 0x04];
    let start = entry.pkcs8.windows(4).position(|bytes| bytes == VERSION_AND_TAG)?;
    let (&size, rest) = entry.pkcs8[start + 4..].split_first()?;
    let scalar = rest.get(..usize::from(size)).filter(|_| matches!(size, 32 | 48))?;
    let point_size = 1 + 2 * size;
    // A bit string with no bits to spare, and in it a point that is not compressed.
    let point_head = [0x03, 1 + point_size, 0x00, 0x04];
    let certificate = entry.chain.first()?;
    let start = certificate.windows(4).position(|bytes| bytes == point_head)?;
    let point = certificate.get(start..start + 3 + usize::from(point_size))?;
    let fields = [&VERSION_AND_TAG[..], &[size], scalar, &[0xa1, 3 + point_size], point].concat();
    let head: &[u8] = if fields.len() < 128 { &[0x30] } else { &[0x30, 0x81] };
    Some(PrivateKeyDer::Sec1([head, &[u8::try_from(fields.len()).ok()?], &fields].concat().into()))
}

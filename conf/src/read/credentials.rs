//! Hadoop's credential providers, whose passwords we cannot read.

use std::io::Read;

use super::reader::{Reader, items};
use crate::text::quote;

const PROVIDERS: &str = "hadoop.security.credential.provider.path";
const JCEKS_MAGIC: [u8; 4] = [0xce; 4];
const MAX_STORE_BYTES: u64 = 16 << 20;

/// A provider in which stock might find a password.
pub(super) struct Holder {
    provider: String,
    /// Otherwise we cannot look inside, as when it is in HDFS.
    pub is_certain: bool,
}

/// For a password that is needed and not given in clear text. If a provider may hold it, that is
/// an error, and the result is true.
pub(super) fn refuse_if_stored(reader: &mut Reader<'_>, key: &str) -> bool {
    let Some(Holder { provider, is_certain }) = holder(reader, key) else {
        return false;
    };
    let holds = if is_certain { "holds" } else { "may hold" };
    let message = format!(
        "{} {holds} {key}, and credential providers cannot be read: set {key} itself, in a file \
         that only the ResourceManager's user may read",
        quote(&provider)
    );
    reader.error(PROVIDERS, message);
    true
}

/// A provider that holds `key`, else one that may.
pub(super) fn holder(reader: &mut Reader<'_>, key: &str) -> Option<Holder> {
    let providers = reader.text(PROVIDERS)?;
    // `user:///` is a process's own credentials, of which a ResourceManager has none.
    let stores = items(&providers).filter(|provider| !provider.starts_with("user:"));
    let holders = stores.filter_map(|provider| match holds(provider, key) {
        Some(false) => None,
        known => Some(Holder { provider: provider.to_owned(), is_certain: known.is_some() }),
    });
    holders.min_by_key(|holder| !holder.is_certain)
}

/// A JCEKS file has its aliases in the clear: in lower case, each after its length.
fn holds(provider: &str, key: &str) -> Option<bool> {
    let path = provider.trim_start_matches("local").strip_prefix("jceks://file")?;
    let mut store = Vec::new();
    std::fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= MAX_STORE_BYTES)?;
    std::fs::File::open(path).ok()?.read_to_end(&mut store).ok()?;
    let alias =
        [&u16::try_from(key.len()).ok()?.to_be_bytes(), key.to_lowercase().as_bytes()].concat();
    store.starts_with(&JCEKS_MAGIC).then(|| store.windows(alias.len()).any(|found| found == alias))
}

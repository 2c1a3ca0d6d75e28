//! Files as text, within limits that all the files of one load share.

use std::cell::Cell;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use quick_xml::events::Event;

use crate::problem::{Origin, Problem};
use crate::text::quote;

const MAX_TOTAL_BYTES: u64 = 64 << 20;
const MAX_FILES: usize = 1000;
/// Includes and entities inside each other.
pub(crate) const MAX_NESTING: usize = 32;
const MAX_ENTITY_BYTES: usize = 16 << 20;
/// What each use of an entity costs besides its text, so that empty ones are not free.
const ENTITY_USE_BYTES: usize = 128;

/// Opens files, and counts what they cost.
#[derive(Default)]
pub(crate) struct Files {
    opened: Cell<usize>,
    bytes: Cell<u64>,
    entity_bytes: Cell<usize>,
    nesting: Cell<usize>,
}

impl Files {
    /// A plain text file: UTF-8, unless it has a byte-order mark.
    pub fn text(&self, path: &Path) -> Result<String, Problem> {
        let bytes = self.bytes(path)?;
        Ok(unix_line_ends(&UTF_8.decode(&bytes).0))
    }

    /// An XML file, in the encoding that it declares.
    pub fn xml(&self, path: &Path) -> Result<String, Problem> {
        let bytes = self.bytes(path)?;
        let at = |line| Origin::line(&path.into(), line);
        let declared = xml_encoding(&bytes).map_err(|message| Problem::new(at(1), message))?;
        let (text, encoding, malformed) = declared.decode(&bytes);
        let text = unix_line_ends(&text);
        if malformed {
            let before = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or("");
            let message = format!(
                "the text is not valid {}; save the file as UTF-8, or name its encoding in <?xml ...?>",
                encoding.name()
            );
            return Err(Problem::new(at(1 + before.matches('\n').count()), message));
        }
        Ok(text)
    }

    /// Runs `read` one level deeper, for an include or an entity at `origin`.
    pub fn nested(
        &self,
        origin: &Origin,
        read: impl FnOnce() -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let nesting = self.nesting.get();
        if nesting == MAX_NESTING {
            let message =
                format!("includes or entities form a loop, or nest more than {MAX_NESTING} deep");
            return Err(Problem::new(origin.clone(), message));
        }
        self.nesting.set(nesting + 1);
        let result = read();
        self.nesting.set(nesting);
        result
    }

    /// Counts one use of an entity whose replacement is `text`.
    pub fn charge_entity(&self, text: &str) -> Result<(), String> {
        self.entity_bytes.update(|bytes| bytes + text.len() + ENTITY_USE_BYTES);
        if self.entity_bytes.get() > MAX_ENTITY_BYTES {
            return Err(format!("entities expand to more than {} MiB", MAX_ENTITY_BYTES >> 20));
        }
        Ok(())
    }

    fn bytes(&self, path: &Path) -> Result<Vec<u8>, Problem> {
        let refuse = |message: String| Problem::new(Origin::file(path), message);
        let unreadable = |error| refuse(format!("cannot be read: {error}"));
        self.opened.update(|opened| opened + 1);
        if self.opened.get() > MAX_FILES {
            return Err(refuse(format!("more than {MAX_FILES} files are included")));
        }
        // Opening a pipe would wait for ever. Sites do name /dev/null for an empty host list.
        let metadata = path.metadata().map_err(unreadable)?;
        if !metadata.is_file() && path != Path::new("/dev/null") {
            return Err(refuse("is not a regular file".into()));
        }
        let room = MAX_TOTAL_BYTES - self.bytes.get();
        if metadata.len() > room {
            let limit_mb = MAX_TOTAL_BYTES >> 20;
            return Err(refuse(format!("takes the configuration beyond {limit_mb} MiB")));
        }
        let mut bytes = Vec::new();
        let file = File::open(path).map_err(unreadable)?;
        file.take(room).read_to_end(&mut bytes).map_err(unreadable)?;
        self.bytes.update(|total| total + bytes.len() as u64);
        Ok(bytes)
    }
}

/// The path that an `href` or a system identifier names; it may be relative.
pub(crate) fn local_path(reference: &str) -> Result<PathBuf, String> {
    let remote = || format!("{} is not a local file, and nothing is fetched", quote(reference));
    let Some(url_path) = reference.strip_prefix("file:") else {
        return if reference.contains("://") { Err(remote()) } else { Ok(reference.into()) };
    };
    let url_path = match url_path.strip_prefix("//") {
        Some(rest) => Some(rest.strip_prefix("localhost").unwrap_or(rest))
            .filter(|path| path.starts_with('/'))
            .ok_or_else(remote)?,
        None => url_path,
    };
    let decoded = percent_encoding::percent_decode_str(url_path).decode_utf8_lossy();
    Ok(decoded.into_owned().into())
}

/// The encoding that the first bytes give. A byte-order mark overrules it in `decode`.
fn xml_encoding(bytes: &[u8]) -> Result<&'static Encoding, String> {
    match bytes {
        [b'<', 0, ..] => return Ok(UTF_16LE),
        [0, b'<', ..] => return Ok(UTF_16BE),
        _ => {}
    }
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(1024)]);
    let Ok(Event::Decl(declaration)) = quick_xml::Reader::from_str(start.trim()).read_event()
    else {
        return Ok(UTF_8);
    };
    let Some(Ok(label)) = declaration.encoding() else {
        return Ok(UTF_8);
    };
    // The declaration was legible as ASCII, so a claim of UTF-16 is stale.
    Encoding::for_label_no_replacement(label.as_bytes())
        .map(Encoding::output_encoding)
        .ok_or_else(|| format!("the encoding {} is not known", quote(&label)))
}

fn unix_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

//! The `name=value,name="value"` lists of RFC 2831.

use super::failure;
use crate::RemoteError;

/// The RFC's bound on a response; challenges are shorter.
const MAX_BYTES: usize = 4096;

pub(super) struct Directives<'a>(Vec<(&'a str, String)>);

impl<'a> Directives<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, RemoteError> {
        if bytes.len() > MAX_BYTES {
            return Err(failure(format!(
                "a DIGEST-MD5 message may have at most {MAX_BYTES} bytes"
            )));
        }
        let pairs = str::from_utf8(bytes).ok().and_then(pairs);
        pairs.map(Self).ok_or_else(|| failure("the DIGEST-MD5 message is not a list of name=value"))
    }

    /// The value of a directive that may appear at most once.
    pub fn optional(&self, name: &str) -> Result<Option<&str>, RemoteError> {
        let mut found = self.0.iter().filter(|(n, _)| n.eq_ignore_ascii_case(name));
        match (found.next(), found.next()) {
            (first, None) => Ok(first.map(|(_, value)| value.as_str())),
            _ => Err(failure(format!("the DIGEST-MD5 message repeats {name}"))),
        }
    }

    pub fn required(&self, name: &str) -> Result<&str, RemoteError> {
        self.optional(name)?.ok_or_else(|| failure(format!("the DIGEST-MD5 message lacks {name}")))
    }
}

/// `value` as a quoted string.
pub(super) fn quote(value: &str) -> String {
    format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\""))
}

fn pairs(mut text: &str) -> Option<Vec<(&str, String)>> {
    let mut pairs = Vec::new();
    loop {
        text = text.trim_start_matches([',', ' ', '\t', '\r', '\n']);
        if text.is_empty() {
            return Some(pairs);
        }
        let (name, rest) = text.split_once('=')?;
        let (value, rest) = value(rest.trim_start())?;
        pairs.push((name.trim_end(), value));
        text = rest;
    }
}

/// Splits one value from what follows it.
fn value(text: &str) -> Option<(String, &str)> {
    let Some(quoted) = text.strip_prefix('"') else {
        let (value, rest) = text.split_once(',').unwrap_or((text, ""));
        return Some((value.trim_end().to_owned(), rest));
    };
    let (mut value, mut chars) = (String::new(), quoted.chars());
    loop {
        match chars.next()? {
            '"' => break,
            '\\' => value.push(chars.next()?),
            other => value.push(other),
        }
    }
    let rest = chars.as_str().trim_start();
    (rest.is_empty() || rest.starts_with(',')).then_some((value, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoting_spacing_and_case_are_undone() {
        let tricky = r#"a,"b"=\é"#;
        let text = format!(" One = x=/+ ,, two={} ,d=1,d=2", quote(tricky));
        let parsed = Directives::parse(text.as_bytes()).unwrap();
        assert_eq!(parsed.required("one"), Ok("x=/+"));
        assert_eq!(parsed.required("two"), Ok(tricky));
        assert_eq!(parsed.optional("three"), Ok(None));
        assert!(parsed.optional("d").is_err());
    }

    #[test]
    fn malformed_lists_are_refused() {
        for text in ["a", "a=\"b", "a=\"b\\", "a=\"b\"c=d", &"a=b,".repeat(2000)] {
            assert!(Directives::parse(text.as_bytes()).is_err(), "{text}");
        }
    }
}

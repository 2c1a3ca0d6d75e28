//! A request's JSON or XML body, as one kind of tree.

mod json;
mod xml;

use std::str::FromStr;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use encoding_rs::{Encoding, UTF_8};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use ryarn_conf::text::quote;

use super::{Format, RestError};

const MOST_BYTES: usize = 16 << 20;
const MOST_ELEMENTS: usize = 500_000;
const MOST_DEPTH: usize = 32;
const PATIENCE: Duration = Duration::from_secs(60);

/// An XML element, or a JSON member. An array is a run of children with one name, as is a repeated
/// key; `null` is as if it were not there. As an extractor it is the body's root element, or the
/// outermost JSON object.
#[derive(Debug, Default, PartialEq)]
pub struct Element {
    name: Arc<str>,
    text: String,
    children: Vec<Element>,
    is_null: bool,
}

/// Stands for an element that is not there.
static ABSENT: LazyLock<Element> = LazyLock::new(Element::default);

/// What a body may still hold.
struct Allowance(usize);

impl Element {
    /// Reads a whole body.
    pub fn parse(format: Format, text: &str) -> Result<Self, RestError> {
        let (kind, parsed) = match format {
            Format::Json => ("JSON", json::parse(text)),
            Format::Xml => ("XML", xml::parse(text)),
        };
        parsed.map_err(|fault| RestError::malformed(format!("the {kind} body: {fault}")))
    }

    /// What is within the JSON wrapper `name`, if there is one.
    pub fn unwrapped(&self, name: &str) -> &Self {
        self.get(name).filter(|_| self.present().count() == 1).unwrap_or(self)
    }

    /// Its own text.
    pub fn value(&self) -> &str {
        &self.text
    }

    /// The children with this name.
    pub fn all(&self, name: &str) -> impl DoubleEndedIterator<Item = &Self> {
        self.present().filter(move |child| *child.name == *name)
    }

    /// Each child's name and text. Here `null` is there, and empty.
    pub fn members(&self) -> impl Iterator<Item = (&str, &str)> {
        self.children.iter().map(|child| (&*child.name, child.value()))
    }

    /// For a body in which nothing was found to do: it must not pass for a change that was made.
    pub fn refuse_others_than(&self, known: &[&str]) -> Result<(), RestError> {
        let other = self.present().find(|child| !known.contains(&&*child.name));
        other.map_or(Ok(()), |other| {
            let (name, known) = (quote(&other.name), known.join(", "));
            Err(RestError::bad_request(format!("the body has {name}, not one of {known}")))
        })
    }

    /// The last child with this name.
    pub fn get(&self, name: &str) -> Option<&Self> {
        self.all(name).next_back()
    }

    /// The same, or else an element with nothing in it.
    pub fn child(&self, name: &str) -> &Self {
        self.get(name).unwrap_or(&ABSENT)
    }

    /// A child's text.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name).map(Self::value)
    }

    /// The text of a child that must be there.
    pub fn required(&self, name: &str) -> Result<&str, RestError> {
        self.text(name).ok_or_else(|| RestError::bad_request(format!("the body has no {name}")))
    }

    /// A child that is a whole number, with or without quotes.
    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>, RestError> {
        self.typed(name, "a whole number in its range", |text| text.parse().ok())
    }

    /// A child that is a boolean, with or without quotes.
    pub fn flag(&self, name: &str) -> Result<Option<bool>, RestError> {
        self.typed(name, "true or false", |text| match text {
            "1" | "0" => Some(text == "1"),
            _ => text.to_ascii_lowercase().parse().ok(),
        })
    }

    /// The keys and values of the map `name`, which is a list of `entry`.
    pub fn entries(&self, name: &str) -> Result<Vec<(&str, &Self)>, RestError> {
        let entries = self.child(name).all("entry");
        let keyless = || RestError::bad_request(format!("an entry of {name} has no key"));
        entries.map(|it| Ok((it.text("key").ok_or_else(keyless)?, it.child("value")))).collect()
    }

    fn present(&self) -> impl DoubleEndedIterator<Item = &Self> {
        self.children.iter().filter(|child| !child.is_null)
    }

    fn typed<T>(
        &self,
        name: &str,
        kind: &str,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, RestError> {
        let fault = || RestError::bad_request(format!("{name} must be {kind}"));
        self.text(name).map(|text| read(text.trim()).ok_or_else(fault)).transpose()
    }
}

impl<S: Sync> FromRequest<S> for Element {
    type Rejection = RestError;

    async fn from_request(request: Request, _: &S) -> Result<Self, RestError> {
        let (head, body) = request.into_parts();
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        let (format, charset) = media_type(header(CONTENT_TYPE).unwrap_or_default())?;
        let length = header(CONTENT_LENGTH).and_then(|length| length.parse::<usize>().ok());
        if length.is_some_and(|length| length > MOST_BYTES) {
            return Err(too_large());
        }
        let whole = Limited::new(body, MOST_BYTES).collect();
        let whole = tokio::time::timeout(PATIENCE, whole).await.map_err(|_| RestError {
            status: StatusCode::REQUEST_TIMEOUT,
            ..RestError::malformed(format!("the body took more than {PATIENCE:?} to come"))
        })?;
        let bytes = whole.map_err(|error| match error.is::<LengthLimitError>() {
            true => too_large(),
            false => RestError::malformed(format!("the body could not be read: {error}")),
        })?;
        decode(format, charset, &bytes.to_bytes())
    }
}

impl Allowance {
    fn new() -> Self {
        Self(MOST_ELEMENTS)
    }

    /// Counts one more element, `depth` levels below the root.
    fn charge(&mut self, depth: usize) -> Result<(), String> {
        if depth > MOST_DEPTH {
            return Err(format!("it nests more than {MOST_DEPTH} deep"));
        }
        let left = self.0.checked_sub(1);
        self.0 = left.ok_or_else(|| format!("it has more than {MOST_ELEMENTS} elements"))?;
        Ok(())
    }
}

/// A browser sends other types from any page without asking, so they are never guessed at.
fn media_type(header: &str) -> Result<(Format, Option<&'static Encoding>), RestError> {
    let header = header.to_ascii_lowercase();
    let mut parts = header.split(';').map(str::trim);
    let format = match parts.next() {
        Some("application/json") => Format::Json,
        Some("application/xml" | "text/xml") => Format::Xml,
        _ => {
            let fault = "Content-Type must be application/json or application/xml";
            return Err(RestError::unservable(fault));
        }
    };
    let charset = parts.find_map(|part| part.strip_prefix("charset="));
    Ok((format, charset.and_then(|name| Encoding::for_label(name.trim_matches('"').as_bytes()))))
}

/// A byte order mark counts first, then the header's charset, then an XML declaration's.
fn decode(
    format: Format,
    charset: Option<&'static Encoding>,
    bytes: &[u8],
) -> Result<Element, RestError> {
    let encoding = charset.or_else(|| xml::declared_encoding(bytes)).unwrap_or(UTF_8);
    match encoding.decode(bytes) {
        (text, _, false) => Element::parse(format, &text),
        (_, used, true) => Err(RestError::malformed(format!("the body is not {}", used.name()))),
    }
}

fn too_large() -> RestError {
    let fault = RestError::malformed(format!("a body can have at most {MOST_BYTES} bytes"));
    RestError { status: StatusCode::PAYLOAD_TOO_LARGE, ..fault }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(body: &Element) {
        assert_eq!(body.number("n").unwrap(), Some(-5));
        assert_eq!(body.flag("b").unwrap(), Some(true));
        assert_eq!(body.text("t"), Some(" <é>\n"));
        assert_eq!(body.text("absent"), None);
        assert!(body.number::<u8>("n").is_err() && body.flag("t").is_err());
        let entries = body.entries("map").unwrap();
        let entries: Vec<_> = entries.iter().map(|(key, value)| (*key, value.value())).collect();
        assert_eq!(entries, [("a", "1"), ("b", "")]);
    }

    #[test]
    fn every_spelling_of_a_body_reads_alike() {
        let entries = [
            r#""entry":[{"key":"a","value":1},{"key":"b"}]"#,
            r#""entry":{"key":"a","value":"1"},"entry":{"key":"b","value":null}"#,
        ];
        for entries in entries {
            let json =
                format!(r#"{{"n":"-5","b":true,"t":" <é>\n","absent":null,"map":{{{entries}}}}}"#);
            check(&decode(Format::Json, None, format!("\u{feff}{json}\r\n").as_bytes()).unwrap());
            let wrapped = format!("\u{feff}{{\"w\":{json}}}");
            let utf16: Vec<_> = wrapped.encode_utf16().flat_map(u16::to_le_bytes).collect();
            check(decode(Format::Json, None, &utf16).unwrap().unwrapped("w"));
        }
        let xml =
            b"<?xml version='1.0' encoding='ISO-8859-1'?>\r\n<r><n> -5 </n><b>1</b><!-- c -->\
            <t> &lt;\xe9<![CDATA[>]]>\r\n</t><map><entry><key>&#97;</key><value>1</value></entry>\
            <entry><key>b</key><value/></entry></map></r>\r\n";
        check(&decode(Format::Xml, None, xml).unwrap());
    }

    #[test]
    fn a_broken_or_outsize_body_is_refused_with_the_cause() {
        let many = format!("{{\"a\":[{}1]}}", "1,".repeat(MOST_ELEMENTS));
        let cases = [
            (Format::Json, "".into(), "EOF"),
            (Format::Json, "[1]".into(), "must be an object"),
            (Format::Json, "{} x".into(), "trailing"),
            (Format::Json, "{\"a\":".repeat(100), "nests more than 32"),
            (Format::Json, format!("{{\"a\":{}", "[".repeat(100)), "nests more than 32"),
            (Format::Json, many, "more than 500000 elements"),
            (Format::Xml, "".into(), "no element"),
            (Format::Xml, "<a><b></b>".into(), "never closed"),
            (Format::Xml, "<a></b>".into(), "at byte"),
            (Format::Xml, "<a/><b/>".into(), "outside the root"),
            (Format::Xml, "<a>&x;</a>".into(), "unknown entity"),
            (Format::Xml, "<!DOCTYPE a [<!ENTITY x 'y'>]><a>&x;</a>".into(), "DOCTYPE"),
            (Format::Xml, "<a>".repeat(100), "nests more than 32"),
            (Format::Xml, format!("<a>{}</a>", "<b/>".repeat(MOST_ELEMENTS)), "more than 500000"),
        ];
        for (format, text, cause) in cases {
            let error = Element::parse(format, &text).unwrap_err();
            assert!(error.message.contains(cause), "{cause}: {error}");
            assert_eq!(error.status, StatusCode::BAD_REQUEST);
        }
        assert!(decode(Format::Json, None, b"{\"a\":\"\xff\"}").is_err());
    }
}

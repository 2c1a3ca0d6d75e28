//! One description of a reply, written as JSON or XML in the notations of stock's REST.

use std::fmt::{self, Write};
use std::sync::Arc;

use ryarn_cluster::{ApplicationId, AttemptId, ContainerId, NodeId};

use super::Format;

const XML_DECLARATION: &str = r#"<?xml version="1.0" encoding="UTF-8" standalone="yes"?>"#;
const XSI: &str = r#" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance""#;

/// A reply's root element, and how JSON shows it. Stock uses all three, by the kind of reply.
#[derive(Clone, Copy, Debug)]
pub enum Root {
    /// `{"name":{...}}`, with real numbers, booleans and arrays.
    Wrapped(&'static str),
    /// The same without the wrapper.
    Bare(&'static str),
    /// No wrapper; every value is a string, a list of one is that one, and an empty object `null`.
    Strings(&'static str),
}

/// A reply that is being written. A list is a run of items with one name, so an empty one leaves
/// no trace, as on stock.
pub struct Doc {
    format: Format,
    root: Root,
    bytes: Vec<u8>,
    /// The objects that are open, outermost first.
    open: Vec<Object>,
    /// Kept for its capacity.
    scratch: String,
}

struct Object {
    name: &'static str,
    is_empty: bool,
    /// The list that its latest member is an item of.
    list: Option<List>,
}

struct List {
    name: &'static str,
    /// Where its bracket goes, while it has one item and so none.
    unbracketed_at: Option<usize>,
}

/// What a field can hold.
pub trait Value {
    /// Appends the value's text, and says what it is.
    fn show(&self, text: &mut String) -> Shown;
}

/// How JSON writes a value.
#[derive(Clone, Copy, PartialEq)]
pub enum Shown {
    /// The field is left out.
    Absent,
    Text,
    /// A number or a boolean.
    Literal,
}

impl Doc {
    /// Starts a reply, with its root open.
    pub fn new(format: Format, root: Root) -> Self {
        let mut doc =
            Self { format, root, bytes: Vec::new(), open: Vec::new(), scratch: String::new() };
        let (Root::Wrapped(name) | Root::Bare(name) | Root::Strings(name)) = root;
        match (format, root) {
            (Format::Xml, _) => doc.push(&[XML_DECLARATION]),
            (Format::Json, Root::Wrapped(_)) => doc.push(&["{\"", name, "\":"]),
            (Format::Json, _) => {}
        }
        doc.begin(name);
        doc
    }

    /// A text, a number or a boolean; `None` leaves it out.
    pub fn field(&mut self, name: &'static str, value: impl Value) -> &mut Self {
        self.scalar(name, &value, Self::member);
        self
    }

    /// A list of such values.
    pub fn values(
        &mut self,
        name: &'static str,
        values: impl IntoIterator<Item = impl Value>,
    ) -> &mut Self {
        values.into_iter().for_each(|value| self.scalar(name, &value, Self::item));
        self
    }

    /// An object, whose members `fill` writes.
    pub fn object(&mut self, name: &'static str, fill: impl FnOnce(&mut Self)) -> &mut Self {
        self.open(name);
        fill(self);
        self.close()
    }

    /// A list of objects.
    pub fn list<T>(
        &mut self,
        name: &'static str,
        items: impl IntoIterator<Item = T>,
        mut fill: impl FnMut(&mut Self, T),
    ) -> &mut Self {
        for item in items {
            self.open_item(name);
            fill(self, item);
            self.close();
        }
        self
    }

    /// Names the subclass of the object that was just opened.
    pub fn kind(&mut self, kind: &'static str) -> &mut Self {
        if self.format == Format::Json {
            return self.field("type", kind);
        }
        self.bytes.pop();
        self.push(&[XSI, " xsi:type=\"", kind, "\">"]);
        self
    }

    /// Opens an object, for members that are not all at hand. [`close`](Self::close) ends it.
    pub fn open(&mut self, name: &'static str) -> &mut Self {
        self.member(name);
        self.begin(name);
        self
    }

    /// The same for an item of a list.
    pub fn open_item(&mut self, name: &'static str) -> &mut Self {
        self.item(name);
        self.begin(name);
        self
    }

    /// Ends the innermost object.
    pub fn close(&mut self) -> &mut Self {
        self.end_list();
        let Object { name, is_empty, .. } = self.open.pop().expect("an object is open");
        match self.format {
            Format::Xml => self.push(&["</", name, ">"]),
            Format::Json if is_empty && self.has_only_strings() && !self.open.is_empty() => {
                self.bytes.pop();
                self.push(&["null"]);
            }
            Format::Json => self.push(&["}"]),
        }
        self
    }

    /// Ends all that is open, and gives what has not been taken.
    pub fn finish(mut self) -> Vec<u8> {
        while !self.open.is_empty() {
            self.close();
        }
        if self.format == Format::Json && matches!(self.root, Root::Wrapped(_)) {
            self.push(&["}"]);
        }
        self.bytes
    }

    /// Takes what is written, if that is at least `least_bytes` and none of it can change.
    pub(super) fn take(&mut self, least_bytes: usize) -> Option<Vec<u8>> {
        let may_change = |object: &Object| {
            object.is_empty || object.list.as_ref().is_some_and(|it| it.unbracketed_at.is_some())
        };
        (self.bytes.len() >= least_bytes && !self.open.iter().any(may_change))
            .then(|| std::mem::replace(&mut self.bytes, Vec::with_capacity(2 * least_bytes)))
    }

    fn has_only_strings(&self) -> bool {
        matches!(self.root, Root::Strings(_))
    }

    fn begin(&mut self, name: &'static str) {
        match self.format {
            Format::Json => self.push(&["{"]),
            Format::Xml => self.push(&["<", name, ">"]),
        }
        self.open.push(Object { name, is_empty: true, list: None });
    }

    fn scalar(&mut self, name: &'static str, value: &dyn Value, lead: fn(&mut Self, &'static str)) {
        let mut text = std::mem::take(&mut self.scratch);
        text.clear();
        let shown = value.show(&mut text);
        if shown != Shown::Absent {
            lead(self, name);
            match self.format {
                Format::Xml => {
                    self.push(&["<", name, ">"]);
                    push_xml_text(&mut self.bytes, &text);
                    self.push(&["</", name, ">"]);
                }
                Format::Json if shown == Shown::Text || self.has_only_strings() => {
                    serde_json::to_writer(&mut self.bytes, &text).expect("memory takes any text");
                }
                Format::Json => self.push(&[&text]),
            }
        }
        self.scratch = text;
    }

    /// What comes before a member's value.
    fn member(&mut self, name: &'static str) {
        self.end_list();
        let is_first = std::mem::take(&mut self.innermost().is_empty);
        if self.format == Format::Json {
            self.push(&[if is_first { "\"" } else { ",\"" }, name, "\":"]);
        }
    }

    /// What comes before an item's value.
    fn item(&mut self, name: &'static str) {
        if self.format == Format::Xml {
            return self.member(name);
        }
        if let Some(list) = self.innermost().list.as_mut().filter(|list| list.name == name) {
            if let Some(start) = list.unbracketed_at.take() {
                self.bytes.insert(start, b'[');
            }
            return self.push(&[","]);
        }
        self.member(name);
        let unbracketed_at = self.has_only_strings().then_some(self.bytes.len());
        if unbracketed_at.is_none() {
            self.push(&["["]);
        }
        self.innermost().list = Some(List { name, unbracketed_at });
    }

    fn end_list(&mut self) {
        if self.innermost().list.take().is_some_and(|list| list.unbracketed_at.is_none()) {
            self.push(&["]"]);
        }
    }

    fn innermost(&mut self) -> &mut Object {
        self.open.last_mut().expect("the root is open")
    }

    fn push(&mut self, parts: &[&str]) {
        parts.iter().for_each(|part| self.bytes.extend_from_slice(part.as_bytes()));
    }
}

/// XML 1.0 has no way to write most control characters, so they become U+FFFD.
fn push_xml_text(bytes: &mut Vec<u8>, text: &str) {
    let mut encoded = [0; 4];
    for character in text.chars() {
        let written = match character {
            '&' => "&amp;",
            '<' => "&lt;",
            '>' => "&gt;",
            '\r' => "&#13;",
            '\0'..='\x08' | '\x0b'..='\x1f' | '\u{fffe}' | '\u{ffff}' => "\u{fffd}",
            _ => character.encode_utf8(&mut encoded),
        };
        bytes.extend_from_slice(written.as_bytes());
    }
}

macro_rules! displayed {
    ($shown:ident: $($kind:ty),+) => {$(
        impl Value for $kind {
            fn show(&self, text: &mut String) -> Shown {
                let _ = write!(text, "{self}");
                Shown::$shown
            }
        }
    )+};
}

displayed!(Literal: bool, i32, i64, u32, u64, usize);
displayed!(Text: str, String, Arc<str>, fmt::Arguments<'_>);
displayed!(Text: ApplicationId, AttemptId, ContainerId, NodeId);

/// With a decimal point, as Java writes them. JSON has no NaN or infinity, so those are 0.
macro_rules! floats {
    ($($kind:ty),+) => {$(
        impl Value for $kind {
            fn show(&self, text: &mut String) -> Shown {
                let _ = write!(text, "{:?}", if self.is_finite() { *self } else { 0.0 });
                Shown::Literal
            }
        }
    )+};
}

floats!(f32, f64);

impl<T: Value + ?Sized> Value for &T {
    fn show(&self, text: &mut String) -> Shown {
        (**self).show(text)
    }
}

impl<T: Value> Value for Option<T> {
    fn show(&self, text: &mut String) -> Shown {
        self.as_ref().map_or(Shown::Absent, |value| value.show(text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(format: Format, root: Root) -> String {
        let mut doc = Doc::new(format, root);
        doc.field("n", 1).field("gone", None::<i32>).field("f", f32::NAN).object("empty", |_| {});
        doc.values("none", [""; 0]).values("one", [true]).list("two", [1, 2], |doc, number| {
            doc.kind("k").field("x", number);
        });
        String::from_utf8(doc.finish()).unwrap()
    }

    #[test]
    fn each_notation_has_stocks_shape() {
        let bare = r#"{"n":1,"f":0.0,"empty":{},"one":[true],"two":[{"type":"k","x":1},{"type":"k","x":2}]}"#;
        assert_eq!(sample(Format::Json, Root::Bare("r")), bare);
        assert_eq!(sample(Format::Json, Root::Wrapped("r")), format!(r#"{{"r":{bare}}}"#));
        assert_eq!(
            sample(Format::Json, Root::Strings("r")),
            r#"{"n":"1","f":"0.0","empty":null,"one":"true","two":[{"type":"k","x":"1"},{"type":"k","x":"2"}]}"#
        );
        let two = |x| format!(r#"<two{XSI} xsi:type="k"><x>{x}</x></two>"#);
        assert_eq!(
            sample(Format::Xml, Root::Strings("r")),
            format!(
                "{XML_DECLARATION}<r><n>1</n><f>0.0</f><empty></empty><one>true</one>{}{}</r>",
                two(1),
                two(2)
            )
        );
        assert_eq!(Doc::new(Format::Json, Root::Strings("r")).finish(), b"{}");
    }

    #[test]
    fn text_stays_text() {
        let written = |format| {
            let mut doc = Doc::new(format, Root::Bare("r"));
            doc.field("t", "</t>&\"\r\n\u{1}é");
            String::from_utf8(doc.finish()).unwrap()
        };
        assert_eq!(written(Format::Json), r#"{"t":"</t>&\"\r\n\u0001é"}"#);
        assert!(written(Format::Xml).ends_with("<r><t>&lt;/t&gt;&amp;\"&#13;\n\u{fffd}é</t></r>"));
    }

    #[test]
    fn a_reply_taken_in_parts_is_the_same_as_one_taken_whole() {
        for format in [Format::Json, Format::Xml] {
            for (root, items) in [Root::Wrapped("r"), Root::Strings("r")]
                .into_iter()
                .flat_map(|root| (0..4).map(move |items| (root, items)))
            {
                let written = |least_bytes| {
                    let (mut doc, mut bytes) = (Doc::new(format, root), Vec::new());
                    for item in 0..items {
                        doc.open_item("i");
                        bytes.extend(doc.take(least_bytes).unwrap_or_default());
                        doc.values("v", 0..item).close();
                        bytes.extend(doc.take(least_bytes).unwrap_or_default());
                    }
                    [bytes, doc.finish()].concat()
                };
                assert_eq!(written(1), written(usize::MAX));
            }
        }
    }
}

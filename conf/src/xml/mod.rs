//! An XML file as a stream of elements and text, with its entities expanded.

mod doctype;

use std::error::Error;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use quick_xml::XmlVersion;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};

use self::doctype::{Entities, Entity};
use crate::files::{Files, MAX_NESTING};
use crate::problem::{Origin, Problem};
use crate::text::{quote, shorten};

const MAX_ELEMENT_DEPTH: usize = 100;
const MAX_ATTRIBUTES: usize = 100;

/// A start tag. Names are local: a namespace prefix is dropped.
pub(crate) struct Element<'a> {
    pub name: &'a str,
    pub origin: Origin,
    attributes: Vec<(&'a str, String)>,
}

impl Element<'_> {
    pub fn attribute(&self, name: &str) -> Option<&str> {
        let (_, value) = self.attributes.iter().find(|(key, _)| *key == name)?;
        Some(value)
    }
}

/// Takes a document's content, in order.
pub(crate) trait Handler {
    fn start(&mut self, element: Element<'_>) -> Result<(), Problem>;
    fn text(&mut self, text: &str);
    fn end(&mut self, name: &str) -> Result<(), Problem>;
}

/// Reads the document at `path` into `handler`, up to its first fault.
pub(crate) fn read(files: &Files, path: &Path, handler: &mut dyn Handler) -> Result<(), Problem> {
    let mut document = Document {
        files,
        handler,
        entities: Entities::default(),
        open: Vec::new(),
        has_root: false,
    };
    document.file(path)?;
    if !document.has_root {
        return Err(Problem::new(Origin::line(&path.into(), 1), "the file holds no XML element"));
    }
    Ok(())
}

struct Document<'a> {
    files: &'a Files,
    handler: &'a mut dyn Handler,
    entities: Entities,
    /// The elements that are open, outermost first.
    open: Vec<(String, Origin)>,
    has_root: bool,
}

impl Document<'_> {
    fn file(&mut self, path: &Path) -> Result<(), Problem> {
        let text = self.files.xml(path)?;
        let mut lines = Lines { path: path.into(), text: text.as_bytes(), offset: 0, line: 1 };
        self.content(&text, &mut |offset| lines.origin(offset))
    }

    /// Reads a file's text, or an entity's. `place` says where a byte offset in it is.
    fn content(&mut self, text: &str, place: &mut dyn FnMut(u64) -> Origin) -> Result<(), Problem> {
        let mut reader = quick_xml::Reader::from_str(text);
        reader.config_mut().expand_empty_elements = true;
        reader.config_mut().check_comments = true;
        let depth = self.open.len();
        loop {
            let offset = reader.buffer_position();
            let event = reader.read_event();
            match event.map_err(|error| malformed(place(reader.error_position()), cause(&error)))? {
                Event::Start(tag) => self.start(&tag, place(offset))?,
                Event::End(tag) => {
                    self.open.pop();
                    self.handler.end(tag.local_name().into_inner())?;
                }
                Event::Text(text) => {
                    let blank_bytes = (text.len() - text.trim_start().len()) as u64;
                    self.text(&text, || place(offset + blank_bytes))?;
                }
                Event::CData(text) => self.text(&text, || place(offset))?,
                Event::GeneralRef(reference) => self.reference(&reference, place(offset))?,
                Event::DocType(text) => self.entities.declare(self.files, &text, &place(offset))?,
                Event::Eof => break,
                Event::Empty(_) | Event::Comment(_) | Event::Decl(_) | Event::PI(_) => {}
            }
        }
        match self.open[depth..].last() {
            Some((name, origin)) => {
                Err(malformed(origin.clone(), format!("<{name}> is never closed")))
            }
            None => Ok(()),
        }
    }

    fn start(&mut self, tag: &BytesStart<'_>, origin: Origin) -> Result<(), Problem> {
        let name = tag.local_name().into_inner();
        if self.open.is_empty() && std::mem::replace(&mut self.has_root, true) {
            return Err(malformed(origin, format!("<{name}> comes after the root element's end")));
        }
        if self.open.len() == MAX_ELEMENT_DEPTH {
            let message = format!("elements nest more than {MAX_ELEMENT_DEPTH} deep");
            return Err(Problem::new(origin, message));
        }
        let attributes = self.attributes(tag).map_err(|error| malformed(origin.clone(), error))?;
        self.open.push((name.to_owned(), origin.clone()));
        self.handler.start(Element { name, origin, attributes })
    }

    fn attributes<'t>(&self, tag: &'t BytesStart<'_>) -> Result<Vec<(&'t str, String)>, String> {
        let mut attributes = Vec::new();
        for attribute in tag.attributes() {
            if attributes.len() == MAX_ATTRIBUTES {
                return Err(format!("an element has more than {MAX_ATTRIBUTES} attributes"));
            }
            let attribute = attribute.map_err(|error| cause(&error))?;
            let mut within_limit = Ok(());
            let value =
                attribute.normalized_value_with(XmlVersion::Implicit1_0, MAX_NESTING, |name| {
                    resolve_xml_entity(name).or_else(|| {
                        let text = self.entities.text(name)?;
                        within_limit = self.files.charge_entity(text);
                        within_limit.is_ok().then_some(text)
                    })
                });
            within_limit?;
            let value = value.map_err(|error| cause(&error))?;
            attributes.push((attribute.key.local_name().into_inner(), value.into_owned()));
        }
        Ok(attributes)
    }

    fn text(&mut self, text: &str, origin: impl FnOnce() -> Origin) -> Result<(), Problem> {
        if !self.open.is_empty() {
            self.handler.text(text);
        } else if !text.trim().is_empty() {
            let message = format!("text outside the root element: {}", quote(text.trim()));
            return Err(malformed(origin(), message));
        }
        Ok(())
    }

    fn reference(&mut self, reference: &BytesRef<'_>, origin: Origin) -> Result<(), Problem> {
        let character = reference.resolve_char_ref();
        if let Some(character) =
            character.map_err(|error| malformed(origin.clone(), cause(&error)))?
        {
            return self.text(character.encode_utf8(&mut [0; 4]), || origin);
        }
        if let Some(text) = resolve_xml_entity(reference) {
            return self.text(text, || origin);
        }
        let entity: Rc<Entity> = self.entities.take_for_use(self.files, reference, &origin)?;
        self.files.nested(&origin, || match &*entity {
            Entity::Text(text) => self.content(text, &mut |_| origin.clone()),
            Entity::File(path) => self.file(path),
        })
    }
}

fn malformed(origin: Origin, error: impl ToString) -> Problem {
    Problem::new(origin, format!("malformed XML: {}", shorten(&error.to_string())))
}

/// quick-xml keeps the particulars in an error's source.
fn cause(error: &dyn Error) -> String {
    match error.source() {
        Some(source) => source.to_string(),
        None => error.to_string(),
    }
}

/// Turns rising byte offsets into lines, in one pass over the text.
struct Lines<'a> {
    path: Arc<Path>,
    text: &'a [u8],
    offset: usize,
    line: usize,
}

impl Lines<'_> {
    fn origin(&mut self, offset: u64) -> Origin {
        let offset = (offset as usize).clamp(self.offset, self.text.len());
        self.line += self.text[self.offset..offset].iter().filter(|&&byte| byte == b'\n').count();
        self.offset = offset;
        Origin::line(&self.path, self.line)
    }
}

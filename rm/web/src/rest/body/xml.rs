//! XML as elements. Attributes and namespaces mean nothing in any body.

use encoding_rs::Encoding;
use quick_xml::Reader;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesRef, Event};

use super::{Allowance, Element};

pub(super) fn parse(text: &str) -> Result<Element, String> {
    // As XML prescribes for line ends. One that is meant comes as `&#13;`.
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut reader = Reader::from_str(&text);
    reader.config_mut().expand_empty_elements = true;
    // The first stands for the document.
    let (mut open, mut allowance) = (vec![Element::default()], Allowance::new());
    loop {
        let event = reader.read_event();
        match event.map_err(|error| format!("{error} at byte {}", reader.error_position()))? {
            Event::Start(tag) => {
                allowance.charge(open.len() - 1)?;
                let name = tag.local_name().into_inner().into();
                open.push(Element { name, ..Element::default() });
            }
            Event::End(_) => {
                let closed = open.pop();
                innermost(&mut open)?.children.extend(closed);
            }
            Event::Text(text) => innermost(&mut open)?.text.push_str(&text),
            Event::CData(text) => innermost(&mut open)?.text.push_str(&text),
            Event::GeneralRef(name) => resolve(&name, &mut innermost(&mut open)?.text)?,
            Event::DocType(_) => return Err("a DOCTYPE is not allowed".into()),
            Event::Eof => return root(open),
            Event::Empty(_) | Event::Comment(_) | Event::Decl(_) | Event::PI(_) => {}
        }
    }
}

/// What `<?xml ... encoding="NAME"?>` names. One that can be read as ASCII is not UTF-16.
pub(super) fn declared_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    let declaration = bytes.strip_prefix(b"<?xml")?.split(|&byte| byte == b'>').next()?;
    let (_, rest) = str::from_utf8(declaration).ok()?.split_once("encoding")?;
    Encoding::for_label(rest.split(['"', '\'']).nth(1)?.as_bytes()).map(Encoding::output_encoding)
}

fn innermost(open: &mut [Element]) -> Result<&mut Element, String> {
    open.last_mut().ok_or_else(|| "an element is closed that was never opened".into())
}

fn resolve(reference: &BytesRef<'_>, text: &mut String) -> Result<(), String> {
    match reference.resolve_char_ref().map_err(|error| error.to_string())? {
        Some(character) => text.push(character),
        None => text.push_str(resolve_xml_entity(reference).ok_or("it has an unknown entity")?),
    }
    Ok(())
}

fn root(open: Vec<Element>) -> Result<Element, String> {
    let [mut document] = <[_; 1]>::try_from(open).map_err(|_| "an element is never closed")?;
    let root = document.children.pop().ok_or("it has no element")?;
    if !document.children.is_empty() || !document.text.trim().is_empty() {
        return Err("there is something outside the root element".into());
    }
    Ok(root)
}

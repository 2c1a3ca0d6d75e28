//! The entities that a DOCTYPE declares. quick-xml hands it over unparsed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use quick_xml::events::BytesRef;

use super::malformed;
use crate::files::{Files, local_path};
use crate::problem::{Origin, Problem};
use crate::text::quote;

/// What a reference stands for.
pub(super) enum Entity {
    Text(String),
    File(PathBuf),
}

/// Entities by name. A parameter entity's name starts with `%`.
#[derive(Default)]
pub(super) struct Entities(HashMap<String, Rc<Entity>>);

impl Entities {
    /// Takes in what follows `<!DOCTYPE`: the internal subset, then the external one.
    pub fn declare(
        &mut self,
        files: &Files,
        doctype: &str,
        origin: &Origin,
    ) -> Result<(), Problem> {
        let (head, subset) = words(doctype);
        self.subset(files, subset, origin)?;
        // A DTD that is out of reach matters only if an entity then turns out to be undeclared.
        if let [_, "SYSTEM", literal] | [_, "PUBLIC", _, literal] = head[..]
            && let Ok(path) = beside(origin, literal)
            && path.is_file()
        {
            self.subset(files, &files.xml(&path)?, &Origin::file(&path))?;
        }
        Ok(())
    }

    /// The replacement of an internal entity.
    pub fn text(&self, name: &str) -> Option<&str> {
        match &**self.0.get(name)? {
            Entity::Text(text) => Some(text),
            Entity::File(_) => None,
        }
    }

    /// The entity `name`, once its use at `origin` has been counted against the limit.
    pub fn take_for_use(
        &self,
        files: &Files,
        name: &str,
        origin: &Origin,
    ) -> Result<Rc<Entity>, Problem> {
        let Some(entity) = self.0.get(name) else {
            let message =
                format!("the entity {} is not declared; a plain & is written &amp;", quote(name));
            return Err(malformed(origin.clone(), message));
        };
        let charged = files.charge_entity(self.text(name).unwrap_or(""));
        charged.map_err(|message| Problem::new(origin.clone(), message))?;
        Ok(entity.clone())
    }

    fn subset(&mut self, files: &Files, mut rest: &str, origin: &Origin) -> Result<(), Problem> {
        while let Some(start) = rest.find(['<', '%']) {
            rest = &rest[start..];
            let split_at = |end| rest.split_once(end).unwrap_or((rest, ""));
            rest = if rest.starts_with("<!--") {
                split_at("-->").1
            } else if rest.starts_with("<?") {
                split_at("?>").1
            } else if rest.starts_with('%') {
                let (name, after) = split_at(";");
                self.parameter(files, name, origin)?;
                after
            } else {
                let (declaration, after) = words(rest);
                if let ["<!ENTITY", definition @ ..] = &declaration[..] {
                    let defined = self.define(definition, origin);
                    defined.map_err(|message| Problem::new(origin.clone(), message))?;
                }
                after
            };
        }
        Ok(())
    }

    fn parameter(&mut self, files: &Files, name: &str, origin: &Origin) -> Result<(), Problem> {
        let entity = self.take_for_use(files, name, origin)?;
        files.nested(origin, || match &*entity {
            Entity::Text(text) => self.subset(files, text, origin),
            Entity::File(path) => self.subset(files, &files.xml(path)?, &Origin::file(path)),
        })
    }

    fn define(&mut self, words: &[&str], origin: &Origin) -> Result<(), String> {
        let incomplete =
            || "malformed XML: an <!ENTITY> needs a name and a quoted value".to_owned();
        let (name, definition) = match words {
            ["%", name, definition @ ..] => (format!("%{name}"), definition),
            [name, definition @ ..] => ((*name).to_owned(), definition),
            [] => return Err(incomplete()),
        };
        let entity = match definition {
            ["SYSTEM", literal, ..] | ["PUBLIC", _, literal, ..] => {
                Entity::File(beside(origin, literal)?)
            }
            [literal] => Entity::Text(expand_characters(unquote(literal).ok_or_else(incomplete)?)),
            _ => return Err(incomplete()),
        };
        // In XML the first declaration wins.
        self.0.entry(name).or_insert_with(|| Rc::new(entity));
        Ok(())
    }
}

/// The words and quoted literals before the next `>` or `[`, and the text after it.
fn words(mut rest: &str) -> (Vec<&str>, &str) {
    let mut words = Vec::new();
    loop {
        rest = rest.trim_start();
        let length = match rest.chars().next() {
            None => return (words, rest),
            Some('>' | '[') => return (words, &rest[1..]),
            Some(mark @ ('"' | '\'')) => rest[1..].find(mark).map(|end| end + 2),
            Some(_) => rest.find(|c: char| c.is_whitespace() || c == '>' || c == '['),
        };
        let (word, after) = rest.split_at(length.unwrap_or(rest.len()));
        words.push(word);
        rest = after;
    }
}

fn unquote(literal: &str) -> Option<&str> {
    ['"', '\''].into_iter().find_map(|mark| literal.strip_prefix(mark)?.strip_suffix(mark))
}

/// Character references are replaced when an entity is declared, the others when it is used.
fn expand_characters(literal: &str) -> String {
    let mut pieces = literal.split('&');
    let mut text = pieces.next().unwrap_or("").to_owned();
    for piece in pieces {
        let (name, after) = piece.split_once(';').unwrap_or(("", ""));
        match BytesRef::new(name).resolve_char_ref() {
            Ok(Some(character)) => text.extend([character].into_iter().chain(after.chars())),
            _ => text.extend(["&", piece]),
        }
    }
    text
}

/// The file that a quoted system identifier names, seen from the file that declares it.
fn beside(origin: &Origin, literal: &str) -> Result<PathBuf, String> {
    let directory = match origin {
        Origin::File { path, .. } => path.parent(),
        _ => None,
    };
    let relative = local_path(unquote(literal).unwrap_or(literal))?;
    Ok(directory.unwrap_or(Path::new("")).join(relative))
}

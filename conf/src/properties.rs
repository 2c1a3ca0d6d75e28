//! The `<property>` elements of a file and of those that it includes.

use std::path::Path;

use crate::files::{Files, local_path};
use crate::problem::{Origin, Problem};
use crate::text::quote;
use crate::xml::{self, Element, Handler};

/// One `<property>`.
pub(crate) struct Entry {
    pub key: String,
    /// Without one, the entry can still make its key final.
    pub value: Option<String>,
    pub is_final: bool,
    pub origin: Origin,
}

/// What a file holds, in order.
#[derive(Default)]
pub(crate) struct Content {
    pub entries: Vec<Entry>,
    pub notices: Vec<Problem>,
}

/// Adds the file at `path` to `content`.
pub(crate) fn read(
    files: &Files,
    conf_dir: &Path,
    path: &Path,
    content: &mut Content,
) -> Result<(), Problem> {
    let mut parser = Parser {
        files,
        conf_dir,
        path,
        content,
        properties: Vec::new(),
        includes: Vec::new(),
        skipped_depth: 0,
        text: String::new(),
    };
    xml::read(files, path, &mut parser)
}

/// Like Hadoop, it knows elements by their local names, at any depth, and passes over others.
struct Parser<'a> {
    files: &'a Files,
    conf_dir: &'a Path,
    path: &'a Path,
    content: &'a mut Content,
    /// The open `<property>` elements; a key is empty until its name is seen.
    properties: Vec<Entry>,
    /// For each open `<include>`, the error that stands unless a `<fallback>` follows.
    includes: Vec<Option<Problem>>,
    /// How far inside a fallback that is not needed.
    skipped_depth: usize,
    text: String,
}

impl Handler for Parser<'_> {
    fn start(&mut self, element: Element<'_>) -> Result<(), Problem> {
        if self.skipped_depth > 0 {
            self.skipped_depth += 1;
            return Ok(());
        }
        match element.name {
            "property" => self.properties.push(Entry {
                key: element.attribute("name").unwrap_or("").to_owned(),
                value: element.attribute("value").map(str::to_owned),
                is_final: element.attribute("final") == Some("true"),
                origin: element.origin,
            }),
            "name" => self.start_name(element.origin),
            "value" | "final" => self.text.clear(),
            "include" => {
                let missing = self.include(&element)?;
                self.includes.push(missing);
            }
            "fallback" => {
                let needed = self.includes.last_mut().and_then(Option::take).is_some();
                self.skipped_depth = usize::from(!needed);
            }
            _ => {}
        }
        Ok(())
    }

    fn text(&mut self, text: &str) {
        if self.skipped_depth == 0 {
            self.text.push_str(text);
        }
    }

    fn end(&mut self, name: &str) -> Result<(), Problem> {
        if self.skipped_depth > 0 {
            self.skipped_depth -= 1;
            return Ok(());
        }
        let text = &self.text;
        match (name, self.properties.last_mut()) {
            ("name", Some(entry)) if !text.is_empty() => entry.key = text.trim().to_owned(),
            ("value", Some(entry)) if !text.is_empty() => entry.value = Some(text.clone()),
            ("final", Some(entry)) => entry.is_final = text == "true",
            ("property", _) => self.end_property(),
            ("include", _) => return self.includes.pop().flatten().map_or(Ok(()), Err),
            _ => {}
        }
        if matches!(name, "name" | "value" | "final") {
            self.text.clear();
        }
        Ok(())
    }
}

impl Parser<'_> {
    fn start_name(&mut self, origin: Origin) {
        self.text.clear();
        let Some(entry) = self.properties.last_mut() else {
            let message = "ignored: a <name> outside a <property>";
            return self.content.notices.push(Problem::new(origin, message));
        };
        let earlier = std::mem::replace(&mut entry.origin, origin);
        if !entry.key.is_empty() {
            let notice = Problem::new(earlier, "ignored: its <property> has a second <name>");
            self.content.notices.push(notice.with_key(&entry.key));
        }
    }

    fn end_property(&mut self) {
        let Some(entry) = self.properties.pop() else {
            return;
        };
        // Hadoop follows one property at a time, so an inner one wipes out the one around it.
        if let Some(outer) = self.properties.last_mut().filter(|outer| !outer.key.is_empty()) {
            let notice =
                Problem::new(outer.origin.clone(), "ignored: its <property> holds another one");
            self.content.notices.push(notice.with_key(&std::mem::take(&mut outer.key)));
            outer.value = None;
        }
        if !entry.key.is_empty() {
            self.content.entries.push(entry);
        } else if entry.value.is_some() {
            let message = "ignored: a <property> without a <name>";
            self.content.notices.push(Problem::new(entry.origin, message));
        }
    }

    /// Reads the included file, or returns the error that its absence is without a fallback.
    fn include(&mut self, element: &Element<'_>) -> Result<Option<Problem>, Problem> {
        let Some(href) = element.attribute("href") else {
            return Ok(None);
        };
        let problem = |message| Problem::new(element.origin.clone(), message);
        let target = local_path(href).map_err(problem)?;
        let directories = [Some(self.conf_dir), self.path.parent()];
        let mut candidates =
            directories.into_iter().flatten().map(|directory| directory.join(&target));
        // A file that may exist but is out of reach must not lead to the fallback.
        let Some(path) = candidates.find(|path| path.try_exists().unwrap_or(true)) else {
            let message = format!(
                "the included file {} does not exist, and there is no fallback",
                quote(href)
            );
            return Ok(Some(problem(message)));
        };
        self.files
            .nested(&element.origin, || read(self.files, self.conf_dir, &path, self.content))?;
        Ok(None)
    }
}

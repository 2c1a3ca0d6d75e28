//! The files that speak of hosts: the include and exclude lists, and the rack topology.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::reader::{MAX_INT, Reader, items};
use crate::files::Files;
use crate::text::quote;
use crate::xml::{self, Element, Handler};
use crate::{Origin, Problem, Topology};

/// Hosts, each with its decommissioning timeout in seconds if it has one.
type Hosts = BTreeMap<String, Option<i32>>;

/// A missing list is an error here, since going on without it would admit every host.
pub(super) fn included(reader: &mut Reader<'_>) -> BTreeSet<String> {
    let key = "yarn.resourcemanager.nodes.include-path";
    let path = reader.string(key).map(PathBuf::from);
    let hosts = path.and_then(|path| read_file(reader, key, &path, host_list));
    hosts.unwrap_or_default().into_keys().collect()
}

/// The hosts, and the file's path if it is missing.
pub(super) fn excluded(reader: &mut Reader<'_>) -> (Hosts, Option<PathBuf>) {
    let key = "yarn.resourcemanager.nodes.exclude-path";
    let Some(named) = reader.string(key) else {
        return (Hosts::new(), None);
    };
    match existing_path(reader, key, "no host is excluded") {
        Some(path) => (read_file(reader, key, &path, host_list).unwrap_or_default(), None),
        None => (Hosts::new(), Some(named.into())),
    }
}

pub(super) fn topology(reader: &mut Reader<'_>) -> Topology {
    const ONE_RACK: &str = "every host is in /default-rack";
    let key = "net.topology.node.switch.mapping.impl";
    match reader.string(key).as_deref() {
        None | Some("org.apache.hadoop.net.ScriptBasedMapping") => script(reader),
        Some("org.apache.hadoop.net.TableMapping") => {
            let table_key = "net.topology.table.file.name";
            if !reader.is_set(table_key) {
                reader.notice(key, format!("{table_key} is not set: {ONE_RACK}"));
            }
            let path = existing_path(reader, table_key, ONE_RACK);
            let table = path.and_then(|path| rack_table(reader, table_key, &path));
            table.map_or(Topology::SingleRack, Topology::Table)
        }
        Some(_) => {
            reader.notice(key, format!("ignored: Java classes cannot be loaded; {ONE_RACK}"));
            Topology::SingleRack
        }
    }
}

fn script(reader: &mut Reader<'_>) -> Topology {
    let max_args = reader.integer("net.topology.script.number.args", 1..=MAX_INT).unwrap_or(100);
    match reader.string("net.topology.script.file.name") {
        Some(path) => Topology::Script { path: path.into(), max_args },
        None => Topology::SingleRack,
    }
}

/// The path in `key`. If nothing is there, a notice gives the `consequence`.
fn existing_path(reader: &mut Reader<'_>, key: &str, consequence: &str) -> Option<PathBuf> {
    let path = reader.string(key)?;
    if Path::new(&path).try_exists().unwrap_or(true) {
        return Some(path.into());
    }
    reader.notice(key, format!("{} does not exist: {consequence}", quote(&path)));
    None
}

fn read_file<T>(
    reader: &mut Reader<'_>,
    key: &str,
    path: &Path,
    read: impl FnOnce(&Files, &Path) -> Result<T, Problem>,
) -> Option<T> {
    read(&Files::default(), path).map_err(|problem| reader.error(key, problem.to_string())).ok()
}

fn rack_table(reader: &mut Reader<'_>, key: &str, path: &Path) -> Option<BTreeMap<String, String>> {
    let text = read_file(reader, key, path, Files::text)?;
    let (mut racks, mut skipped) = (BTreeMap::new(), Vec::new());
    for (index, line) in text.lines().enumerate() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [] => {}
            [first, ..] if first.starts_with('#') => {}
            [host, rack] => drop(racks.insert(host.to_owned(), rack.to_owned())),
            _ => skipped.push(index + 1),
        }
    }
    if let Some(first) = skipped.first() {
        let (place, count) = (Origin::line(&path.into(), *first), skipped.len());
        reader
            .notice(key, format!("{place}: ignored: not a host and a rack (such lines: {count})"));
    }
    Some(racks)
}

fn host_list(files: &Files, path: &Path) -> Result<Hosts, Problem> {
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("xml")) {
        let mut list = XmlHostList::default();
        xml::read(files, path, &mut list)?;
        return Ok(list.hosts);
    }
    let text = files.text(path)?;
    let names = text
        .lines()
        .flat_map(|line| line.split_whitespace().take_while(|word| !word.starts_with('#')));
    Ok(names.map(|name| (name.to_owned(), None)).collect())
}

/// `<host><name>a,b</name><timeout>60</timeout></host>`, any number of times.
#[derive(Default)]
struct XmlHostList {
    hosts: Hosts,
    /// Where the open `<host>` starts.
    origin: Option<Origin>,
    names: Option<String>,
    timeout: Option<String>,
    text: String,
}

impl Handler for XmlHostList {
    fn start(&mut self, element: Element<'_>) -> Result<(), Problem> {
        if element.name == "host" {
            (self.origin, self.names, self.timeout) = (Some(element.origin), None, None);
        }
        self.text.clear();
        Ok(())
    }

    fn text(&mut self, text: &str) {
        self.text.push_str(text);
    }

    fn end(&mut self, name: &str) -> Result<(), Problem> {
        let text = std::mem::take(&mut self.text);
        match name {
            "name" if self.names.is_none() => self.names = Some(text),
            "timeout" if self.timeout.is_none() => self.timeout = Some(text),
            "host" => return self.end_host(),
            _ => {}
        }
        Ok(())
    }
}

impl XmlHostList {
    fn end_host(&mut self) -> Result<(), Problem> {
        let Some(origin) = self.origin.take() else {
            return Ok(());
        };
        let fault = |message: String| Problem::new(origin.clone(), message);
        let names = self.names.take().ok_or_else(|| fault("a <host> has no <name>".into()))?;
        let seconds = |text: String| {
            text.trim()
                .parse()
                .map_err(|_| fault(format!("the timeout {} is not a whole number", quote(&text))))
        };
        let timeout = self.timeout.take().map(seconds).transpose()?;
        self.hosts.extend(items(&names).map(|name| (name.to_owned(), timeout)));
        Ok(())
    }
}

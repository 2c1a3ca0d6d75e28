//! Hosts' attributes: those that administrators give, and those that nodes report. The scheduler
//! is told of them, for placement constraints.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use super::MOST_NODES;
use crate::reports::PAGE_ROWS;
use crate::{
    AttributeOperation, CallError, Cluster, HostAttributes, ListAttributes, MapAttributes,
    NodeAttribute, Page, Record,
};

/// For each host and prefix.
const MOST_ATTRIBUTES: usize = 256;
const LONGEST_TEXT: usize = 255;

#[derive(Debug, Default)]
pub(crate) struct Attributes {
    /// No host has an empty list.
    by_host: BTreeMap<String, Arc<[NodeAttribute]>>,
    /// The hosts whose change the scheduler has yet to hear of.
    changed: BTreeSet<String>,
}

/// A host's attributes of one prefix: values by name.
type Values = BTreeMap<String, String>;

impl Cluster {
    pub(crate) fn map_attributes(&mut self, call: MapAttributes) -> Result<(), CallError> {
        let refuse = |fault| CallError::InvalidChange(format!("no attribute was changed: {fault}"));
        if call.fail_on_unknown_nodes {
            let known: HashSet<&str> = self.nodes.by_id.keys().map(|id| &*id.host).collect();
            if let Some((host, _)) = call.hosts.iter().find(|(host, _)| !known.contains(&**host)) {
                return Err(refuse(format!("no node has registered on {host}")));
            }
        }
        let attributes = &mut self.nodes.attributes;
        let changed = attributes.plan(call).map_err(refuse)?;
        for (host, values) in changed {
            attributes.set(&host, NodeAttribute::CENTRAL, values);
        }
        let record = Record::Attributes(attributes.central());
        self.store(record);
        self.share_attributes();
        Ok(())
    }

    /// Brings the scheduler's attributes up to date.
    #[inline]
    pub(crate) fn share_attributes(&mut self) {
        while !self.nodes.attributes.changed.is_empty()
            && let Some(host) = self.nodes.attributes.changed.pop_first()
        {
            let attributes = self.nodes.attributes.of(&host);
            self.scheduler.set_attributes(host, attributes);
        }
    }

    pub(crate) fn audit_attributes(&self) -> Result<(), String> {
        let (ledger, attributes) = (self.scheduler.ledger(), &self.nodes.attributes);
        for (key, node) in ledger.nodes.iter() {
            let host = &self.nodes.table[key].address.id.host;
            let own = attributes.of(host).unwrap_or_default();
            if *ledger.attributes_of(node) != *own && !attributes.changed.contains(host) {
                return Err(format!("the scheduler has other attributes for {host}"));
            }
        }
        Ok(())
    }

    pub(crate) fn list_attributes(&self, call: &ListAttributes) -> Page<HostAttributes, String> {
        let mut rest = self.nodes.attributes.by_host.range(call.from.clone().unwrap_or_default()..);
        let page = rest.by_ref().take(PAGE_ROWS);
        let rows = page.map(|(host, attributes)| (host.clone(), Arc::clone(attributes))).collect();
        Page { rows, next: rest.next().map(|(host, _)| host.clone()) }
    }
}

impl Attributes {
    pub fn of(&self, host: &str) -> Option<Arc<[NodeAttribute]>> {
        self.by_host.get(host).cloned()
    }

    pub fn restore(&mut self, hosts: Vec<HostAttributes>) {
        self.changed.extend(hosts.iter().map(|(host, _)| host.clone()));
        self.by_host.extend(hosts.into_iter().filter(|(_, attributes)| !attributes.is_empty()));
    }

    pub(super) fn take_reported(
        &mut self,
        host: &str,
        attributes: Vec<NodeAttribute>,
    ) -> Result<(), String> {
        let values = checked(attributes, NodeAttribute::REPORTED)?;
        self.check_room([host])?;
        self.set(host, NodeAttribute::REPORTED, values);
        Ok(())
    }

    pub(super) fn drop_reported(&mut self, host: &str) {
        self.set(host, NodeAttribute::REPORTED, Values::new());
    }

    /// The central attributes that each of the call's hosts would have.
    fn plan(&self, call: MapAttributes) -> Result<BTreeMap<String, Values>, String> {
        let mut changed = BTreeMap::new();
        for (host, attributes) in call.hosts {
            let mut given = checked(attributes, NodeAttribute::CENTRAL)?;
            let values = changed.entry(host.clone()).or_insert_with(|| {
                let central = self.with_prefix(&host, NodeAttribute::CENTRAL);
                central.map(|it| (it.name.clone(), it.value.clone())).collect::<Values>()
            });
            match call.operation {
                AttributeOperation::Replace => *values = given,
                AttributeOperation::Add => values.append(&mut given),
                AttributeOperation::Remove => {
                    if let Some(name) = given.keys().find(|name| values.remove(*name).is_none()) {
                        return Err(format!("{host} has no attribute {name}"));
                    }
                }
            }
            check_count(values.len())?;
        }
        self.check_room(changed.keys().map(String::as_str))?;
        Ok(changed)
    }

    fn check_room<'a>(&self, hosts: impl IntoIterator<Item = &'a str>) -> Result<(), String> {
        let new = hosts.into_iter().filter(|host| !self.by_host.contains_key(*host)).count();
        match self.by_host.len() + new > MOST_NODES {
            true => Err(format!("at most {MOST_NODES} hosts can have attributes")),
            false => Ok(()),
        }
    }

    fn central(&self) -> Vec<HostAttributes> {
        let of = |host: &String| {
            (host.clone(), self.with_prefix(host, NodeAttribute::CENTRAL).cloned().collect())
        };
        let hosts = self.by_host.keys().map(of);
        hosts.filter(|(_, attributes): &HostAttributes| !attributes.is_empty()).collect()
    }

    fn with_prefix(&self, host: &str, prefix: &str) -> impl Iterator<Item = &NodeAttribute> {
        let all = self.by_host.get(host).into_iter().flat_map(|all| all.iter());
        all.filter(move |attribute| attribute.prefix == prefix)
    }

    fn set(&mut self, host: &str, prefix: &str, values: Values) {
        let before = self.by_host.remove(host).unwrap_or_default();
        let mut all: Vec<_> = before.iter().filter(|it| it.prefix != prefix).cloned().collect();
        let attribute = |(name, value)| NodeAttribute { prefix: prefix.into(), name, value };
        all.extend(values.into_iter().map(attribute));
        all.sort();
        if *all != *before {
            self.changed.insert(host.into());
        }
        if !all.is_empty() {
            self.by_host.insert(host.into(), all.into());
        }
    }
}

fn checked(attributes: Vec<NodeAttribute>, prefix: &str) -> Result<Values, String> {
    check_count(attributes.len())?;
    let entry = |attribute: NodeAttribute| {
        check_text(&attribute.name, "name", "-_")?;
        if !attribute.value.is_empty() {
            check_text(&attribute.value, "value", "-_.")?;
        }
        match attribute.prefix == prefix {
            true => Ok((attribute.name, attribute.value)),
            false => Err(format!("the attribute {} must have the prefix {prefix}", attribute.name)),
        }
    };
    attributes.into_iter().map(entry).collect()
}

fn check_count(count: usize) -> Result<(), String> {
    match count > MOST_ATTRIBUTES {
        true => Err(format!("a host can have {MOST_ATTRIBUTES} attributes with one prefix")),
        false => Ok(()),
    }
}

fn check_text(text: &str, what: &str, signs: &str) -> Result<(), String> {
    if text.len() > LONGEST_TEXT {
        return Err(format!("an attribute's {what} can have {LONGEST_TEXT} characters"));
    }
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || signs.contains(c);
    if text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.chars().all(is_allowed) {
        return Ok(());
    }
    Err(format!(
        "{text:?} cannot be an attribute's {what}: it must start with a letter or digit, \
         and have only those and the signs {signs}"
    ))
}

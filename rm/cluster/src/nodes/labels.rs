//! Node labels: which there are, and which nodes have them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use ryarn_scheduler::{NodeKey, SchedulerEvent};

use crate::{
    AddLabels, CallError, Cluster, Label, LabelsRecord, NodeId, Record, RemoveLabels, ReplaceLabels,
};

/// Checked first, so that a call far beyond the scheduler's own limit uses up none of it.
const MOST_LABELS: usize = 256;
const LONGEST_LABEL: usize = 255;
/// The most hosts and nodes that have been given a label of their own.
const MOST_ASSIGNMENTS: usize = 500_000;
/// The port that stands for every node of a host.
const WHOLE_HOST: i32 = 0;

/// What administrators have said, by host and port. It holds for nodes that register later too.
/// An entry of `None` keeps one node of a labelled host in the default partition.
#[derive(Debug, Default)]
pub(super) struct HostLabels(BTreeMap<String, BTreeMap<i32, Option<Arc<str>>>>);

impl Cluster {
    pub(crate) fn add_labels(&mut self, call: &AddLabels) -> Result<(), CallError> {
        self.check_labels_enabled()?;
        let new = self.new_labels(&call.labels).map_err(CallError::InvalidChange)?;
        for (done, label) in new.iter().enumerate() {
            if let Err(fault) = self.scheduler.add_label(&label.name, label.is_exclusive) {
                for label in &new[..done] {
                    self.scheduler.remove_label(&label.name);
                }
                return Err(CallError::InvalidChange(fault));
            }
        }
        self.store_labels();
        Ok(())
    }

    pub(crate) fn remove_labels(&mut self, call: &RemoveLabels) -> Result<(), CallError> {
        self.check_labels_enabled()?;
        let known = self.label_names();
        let names: BTreeSet<&str> = call.names.iter().map(String::as_str).collect();
        for name in &names {
            known.get(*name).ok_or_else(|| unknown_label(name))?;
            let verdict = self.scheduler.check_label_removal(name);
            verdict.map_err(CallError::InvalidChange)?;
        }
        self.nodes.labels.remove(&names);
        self.relabel_nodes(&names);
        for name in names {
            self.scheduler.remove_label(name);
        }
        self.store_labels();
        Ok(())
    }

    pub(crate) fn replace_labels(&mut self, mut call: ReplaceLabels) -> Result<(), CallError> {
        self.check_labels_enabled()?;
        if self.settings.labels.is_distributed {
            let fault = "nodes report their own labels (yarn.node-labels.configuration-type)";
            return Err(CallError::InvalidChange(fault.into()));
        }
        if call.fail_on_unknown_nodes {
            self.check_nodes_known(&call)?;
        }
        let known = self.label_names();
        let mut labels = call.nodes.iter().map(|(_, label)| label.as_str());
        if let Some(label) = labels.find(|&label| !label.is_empty() && !known.contains(label)) {
            return Err(unknown_label(label));
        }
        let added = call.nodes.iter().filter(|(node, label)| {
            !self.nodes.labels.has_entry(node) && (node.port != WHOLE_HOST || !label.is_empty())
        });
        if self.nodes.labels.len() + added.count() > MOST_ASSIGNMENTS {
            let fault = format!("at most {MOST_ASSIGNMENTS} hosts and nodes can be labelled");
            return Err(CallError::InvalidChange(fault));
        }
        // A host's label clears those of its nodes, so it must come before any in this call.
        call.nodes.sort_by_key(|(node, _)| node.port != WHOLE_HOST);
        for (node, label) in call.nodes {
            self.nodes.labels.set(node, known.get(&*label).cloned());
        }
        self.relabel_nodes(&BTreeSet::new());
        self.store_labels();
        Ok(())
    }

    /// Gives a node the label that it reports. After an error it keeps the one that it had.
    pub(super) fn take_reported_labels(
        &mut self,
        key: NodeKey,
        labels: &[String],
    ) -> Result<(), String> {
        self.check_labels_enabled().map_err(|error| error.to_string())?;
        let label = match labels {
            [] => None,
            [name] => {
                check_name(name)?;
                let known = self.label_names().take(&**name);
                Some(known.ok_or_else(|| unknown_label(name).to_string())?)
            }
            _ => return Err(format!("a node can have one label, not {}", labels.len())),
        };
        self.set_label(key, label);
        Ok(())
    }

    /// Takes up stored labels, before any node has registered. With labels off they stay in the
    /// store, unused.
    pub(crate) fn restore_labels(&mut self, mut record: LabelsRecord) -> Result<(), String> {
        if !self.settings.labels.enabled {
            return Ok(());
        }
        for label in self.new_labels(&record.labels)? {
            self.scheduler.add_label(&label.name, label.is_exclusive)?;
        }
        if self.settings.labels.is_distributed {
            return Ok(());
        }
        let known = self.label_names();
        record.nodes.sort_by_key(|(node, _)| node.port != WHOLE_HOST);
        for (node, label) in record.nodes {
            self.nodes.labels.set(node, known.get(&*label).cloned());
        }
        Ok(())
    }

    pub(crate) fn list_labels(&self) -> Vec<Label> {
        let named = self.scheduler.labels();
        let label =
            |(name, is_exclusive): (&str, bool)| Label { name: name.to_owned(), is_exclusive };
        named.map(label).collect()
    }

    pub(crate) fn list_labelled_nodes(&self) -> Vec<(NodeId, Arc<str>)> {
        let nodes = self.nodes.table.iter().map(|(_, node)| node);
        let by_host = nodes
            .filter(|node| node.state.is_active() && !self.nodes.labels.has_entry(&node.address.id))
            .filter_map(|node| Some((node.address.id.clone(), node.label.clone()?)));
        self.nodes.labels.entries().chain(by_host).collect()
    }

    fn store_labels(&mut self) {
        let nodes = self.nodes.labels.all_entries();
        let nodes = nodes.map(|(node, label)| (node, label.as_deref().unwrap_or_default().into()));
        let record = LabelsRecord { labels: self.list_labels(), nodes: nodes.collect() };
        self.store(Record::Labels(record));
    }

    fn check_labels_enabled(&self) -> Result<(), CallError> {
        if self.settings.labels.enabled {
            return Ok(());
        }
        let fault = "node labels are off (yarn.node-labels.enabled)";
        Err(CallError::InvalidChange(fault.into()))
    }

    fn label_names(&self) -> BTreeSet<Arc<str>> {
        let labels = self.list_labels().into_iter();
        labels.map(|label| label.name.into()).collect()
    }

    /// Those of `labels` that the cluster lacks, if all are acceptable.
    fn new_labels<'a>(&self, labels: &'a [Label]) -> Result<Vec<&'a Label>, String> {
        let named = self.scheduler.labels();
        let (mut known, mut new): (BTreeMap<&str, bool>, _) = (named.collect(), Vec::new());
        for label in labels {
            check_name(&label.name)?;
            match known.insert(&label.name, label.is_exclusive) {
                None => new.push(label),
                Some(was_exclusive) if was_exclusive == label.is_exclusive => {}
                Some(_) => {
                    return Err(format!(
                        "whether the label {} is exclusive cannot be changed; remove it first",
                        label.name
                    ));
                }
            }
            if known.len() > MOST_LABELS {
                return Err(format!("a cluster can have {MOST_LABELS} labels"));
            }
        }
        Ok(new)
    }

    fn check_nodes_known(&self, call: &ReplaceLabels) -> Result<(), CallError> {
        const NAMED: usize = 20;
        let hosts: HashSet<&str> = self.nodes.by_id.keys().map(|id| &*id.host).collect();
        let is_known = |node: &NodeId| match node.port {
            WHOLE_HOST => hosts.contains(&*node.host),
            _ => self.nodes.by_id.contains_key(node),
        };
        let unknown = call.nodes.iter().filter(|(node, _)| !is_known(node));
        let names: Vec<_> = unknown.take(NAMED).map(|(node, _)| node.to_string()).collect();
        if names.is_empty() {
            return Ok(());
        }
        Err(CallError::InvalidChange(format!(
            "no label was changed, because these nodes are unknown: {}",
            names.join(", ")
        )))
    }

    /// Gives each node the label that it is now due, when those in `removed` are about to go.
    fn relabel_nodes(&mut self, removed: &BTreeSet<&str>) {
        for key in self.nodes.table.keys() {
            let node = &self.nodes.table[key];
            let label = match self.settings.labels.is_distributed {
                true => node.label.clone().filter(|label| !removed.contains(&**label)),
                false => self.nodes.labels.of(&node.address.id),
            };
            self.set_label(key, label);
        }
    }

    fn set_label(&mut self, key: NodeKey, label: Option<Arc<str>>) {
        let node = &mut self.nodes.table[key];
        let before = std::mem::replace(&mut node.label, label.clone());
        if before != label && node.state.holds_containers() {
            let label = label.as_deref().unwrap_or_default();
            self.schedule(SchedulerEvent::NodeLabelsUpdate { node: key, label });
        }
    }
}

impl HostLabels {
    pub fn of(&self, node: &NodeId) -> Option<Arc<str>> {
        let ports = self.0.get(&node.host)?;
        ports.get(&node.port).or(ports.get(&WHOLE_HOST))?.clone()
    }

    fn has_entry(&self, node: &NodeId) -> bool {
        let ports = self.0.get(&node.host);
        ports.is_some_and(|ports| ports.contains_key(&node.port))
    }

    fn len(&self) -> usize {
        self.0.values().map(BTreeMap::len).sum()
    }

    fn entries(&self) -> impl Iterator<Item = (NodeId, Arc<str>)> {
        self.all_entries().filter_map(|(node, label)| Some((node, label?)))
    }

    fn all_entries(&self) -> impl Iterator<Item = (NodeId, Option<Arc<str>>)> {
        self.0.iter().flat_map(|(host, ports)| {
            ports.iter().map(|(&port, label)| (NodeId { host: host.clone(), port }, label.clone()))
        })
    }

    fn set(&mut self, NodeId { host, port }: NodeId, label: Option<Arc<str>>) {
        if port == WHOLE_HOST {
            self.0.remove(&host);
        }
        if port != WHOLE_HOST || label.is_some() {
            self.0.entry(host).or_default().insert(port, label);
        }
    }

    fn remove(&mut self, names: &BTreeSet<&str>) {
        self.0.retain(|_, ports| {
            for label in ports.values_mut() {
                label.take_if(|label| names.contains(&**label));
            }
            ports.values().any(Option::is_some)
        });
    }
}

fn check_name(name: &str) -> Result<(), String> {
    if name.len() > LONGEST_LABEL {
        return Err(format!("a label can have {LONGEST_LABEL} characters"));
    }
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    if name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.chars().all(is_allowed) {
        return Ok(());
    }
    Err(format!(
        "{name:?} cannot be a label: it must start with a letter or digit, \
         and have only those, - and _"
    ))
}

fn unknown_label(name: &str) -> CallError {
    CallError::InvalidChange(format!(
        "the cluster has no label {name:?}; yarn cluster --list-node-labels lists them"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn node(port: i32) -> NodeId {
        let host = "host".to_owned();
        NodeId { host, port }
    }

    #[test]
    fn a_nodes_label_beats_its_hosts_until_the_host_is_labelled_again() {
        let mut labels = HostLabels::default();
        let of = |labels: &HostLabels| [1, 2, 3].map(|port| labels.of(&node(port)));
        let [a, b] = ["a", "b"].map(|name| Some(Arc::<str>::from(name)));
        labels.set(node(WHOLE_HOST), a.clone());
        labels.set(node(1), b.clone());
        labels.set(node(2), None);
        assert_eq!(of(&labels), [b.clone(), None, a.clone()]);
        labels.remove(&["b"].into());
        assert_eq!(of(&labels), [None, None, a]);
        labels.set(node(WHOLE_HOST), b.clone());
        assert_eq!(of(&labels), [b.clone(), b.clone(), b]);
        labels.set(node(WHOLE_HOST), None);
        assert_eq!(labels.len(), 0);
    }

    #[test]
    fn names_follow_yarns_rules() {
        for name in ["gpu", "9", "a-b_C", &"x".repeat(255)] {
            assert_eq!(check_name(name), Ok(()));
        }
        for name in ["", "-a", "_a", "a b", "a.b", "a&&b", "*", "é", &"x".repeat(256)] {
            assert!(check_name(name).is_err(), "{name}");
        }
    }
}

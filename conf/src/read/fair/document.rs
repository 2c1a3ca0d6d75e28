//! The allocation file as a tree of elements, and the values in them.

use std::collections::HashMap;
use std::path::Path;

use super::amounts::parse_resources;
use crate::files::Files;
use crate::read::known_keys::nearest;
use crate::read::preemption::FAIR_SWITCH;
use crate::read::reader::{MAX_INT, Reader, parse_float};
use crate::text::quote;
use crate::xml::{self, Element, Handler};
use crate::{Acl, FairPolicy, FairResources, MAX_AMOUNT, Origin, Problem, ResourceTypes};

const MAX_ELEMENTS: usize = 1_000_000;
const POLICY_PACKAGE: &str =
    "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.policies.";
/// The elements, by the one that they belong in.
const PLACES: [(&str, &str); 3] = [
    (
        "queue",
        "queue pool weight minResources maxResources maxChildResources maxContainerAllocation maxRunningApps \
        maxAMShare schedulingPolicy schedulingMode aclSubmitApps aclAdministerApps minSharePreemptionTimeout \
        fairSharePreemptionTimeout fairSharePreemptionThreshold allowPreemptionFrom reservation \
        accessibleNodeLabels defaultNodeLabelExpression",
    ),
    (
        "allocations",
        "user userMaxAppsDefault queueMaxAppsDefault queueMaxResourcesDefault queueMaxAMShareDefault \
        defaultQueueSchedulingPolicy defaultQueueSchedulingMode defaultMinSharePreemptionTimeout \
        defaultFairSharePreemptionTimeout defaultFairSharePreemptionThreshold queuePlacementPolicy",
    ),
    ("queuePlacementPolicy", "rule"),
];

/// An element with all that it holds.
pub(super) struct Node {
    pub name: String,
    pub origin: Origin,
    pub children: Vec<Node>,
    attributes: Vec<(String, String)>,
    text: String,
}

impl Node {
    pub fn attribute(&self, name: &str) -> Option<&str> {
        let (_, value) = self.attributes.iter().find(|(key, _)| key == name)?;
        Some(value)
    }

    fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(self.origin.clone(), message).with_key(&self.name)
    }
}

/// The file's outermost element.
pub(super) fn read(path: &Path) -> Result<Node, Problem> {
    let mut builder = Builder::default();
    xml::read(&Files::default(), path, &mut builder)?;
    (builder.open.pop())
        .ok_or_else(|| Problem::new(Origin::file(path), "the file holds no XML element"))
}

#[derive(Default)]
struct Builder {
    /// Outermost first. That one stays when it ends.
    open: Vec<Node>,
    count: usize,
}

impl Handler for Builder {
    fn start(&mut self, element: Element<'_>) -> Result<(), Problem> {
        self.count += 1;
        if self.count > MAX_ELEMENTS {
            return Err(Problem::new(
                element.origin,
                format!("the file has more than {MAX_ELEMENTS} elements"),
            ));
        }
        let known = ["name", "type", "create", "queue"].into_iter();
        self.open.push(Node {
            name: element.name.to_owned(),
            attributes: known
                .filter_map(|name| Some((name.to_owned(), element.attribute(name)?.to_owned())))
                .collect(),
            origin: element.origin,
            children: Vec::new(),
            text: String::new(),
        });
        Ok(())
    }

    fn text(&mut self, text: &str) {
        if let Some(node) = self.open.last_mut() {
            node.text.push_str(text);
        }
    }

    fn end(&mut self, _name: &str) -> Result<(), Problem> {
        if let [.., _, _] = self.open[..]
            && let (Some(node), Some(parent)) = (self.open.pop(), self.open.last_mut())
        {
            parent.children.push(node);
        }
        Ok(())
    }
}

/// Reads elements. Like [`Reader`], it notes an error and gives `None`.
pub(super) struct Values<'a, 'c> {
    pub reader: &'a mut Reader<'c>,
    pub types: &'a ResourceTypes,
}

impl Values<'_, '_> {
    pub fn error(&mut self, node: &Node, message: impl Into<String>) {
        self.reader.push_error(node.problem(message));
    }

    pub fn notice(&mut self, node: &Node, message: impl Into<String>) {
        self.reader.push_notice(node.problem(message));
    }

    /// The elements in `node`. Loose text, and a setting that a later one replaces, get notices.
    pub fn children<'n>(&mut self, node: &'n Node) -> &'n [Node] {
        if !node.text.trim().is_empty() {
            self.notice(node, format!("ignored: the loose text {}", quote(node.text.trim())));
        }
        let mut seen = HashMap::new();
        let is_setting =
            |child: &&Node| !["queue", "pool", "user", "rule"].contains(&child.name.as_str());
        for child in node.children.iter().filter(is_setting) {
            if let Some(earlier) = seen
                .insert(&child.name, child)
                .filter(|earlier| earlier.text != child.text && place(&child.name).is_some())
            {
                self.notice(earlier, format!("ignored: it is set again at {}", child.origin));
            }
        }
        &node.children
    }

    /// Reports an element that has no meaning where it stands.
    pub fn stray(&mut self, node: &Node) {
        let mut notice = node.problem(match place(&node.name) {
            Some(place) => format!("ignored here: it belongs directly in <{place}>"),
            None if node.name == "include" => {
                "ignored: the allocation file cannot include others".to_owned()
            }
            None => "ignored: the Fair Scheduler has no such element".to_owned(),
        });
        if place(&node.name).is_none() && self.reader.may_suggest() {
            let names = PLACES.iter().flat_map(|(_, names)| names.split_whitespace());
            notice.nearest_key = nearest(&node.name, names).map(str::to_owned);
        }
        self.reader.push_notice(notice);
    }

    /// Reads the trimmed text with `parse`, whose error completes the sentence `"text" ...`.
    pub fn parse<T>(
        &mut self,
        node: &Node,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Option<T> {
        node.children.iter().for_each(|child| self.stray(child));
        let text = node.text.trim();
        parse(text).map_err(|fault| self.error(node, format!("{} {fault}", quote(text)))).ok()
    }

    /// Types that `name=amount` leaves out get `missing`.
    pub fn resources(&mut self, node: &Node, missing: i64) -> Option<FairResources> {
        let types = self.types;
        self.parse(node, |text| parse_resources(text, types, missing))
    }

    /// A number of applications, or no limit.
    pub fn app_limit(&mut self, node: &Node) -> Option<Option<u32>> {
        let limit = self.parse(node, |text| {
            text.parse::<i32>().map_err(|_| format!("is not a whole number up to {MAX_INT}"))
        })?;
        if limit < 0 {
            self.notice(node, format!("{limit} is taken as 0, so no application runs"));
        }
        Some((limit < i32::MAX).then_some(limit.max(0) as u32))
    }

    /// A fraction, or no limit.
    pub fn am_share(&mut self, node: &Node) -> Option<Option<f32>> {
        self.parse(node, |text| match parse_float(text)? {
            -1.0 => Ok(None),
            ..0.0 => Err("is negative, and not -1".to_owned()),
            share => Ok(Some(share.min(1.0))),
        })
    }

    pub fn policy(&mut self, node: &Node) -> Option<FairPolicy> {
        self.parse(node, |text| {
            match (text.to_ascii_lowercase().as_str(), text.strip_prefix(POLICY_PACKAGE)) {
                ("fair", _) | (_, Some("FairSharePolicy")) => Ok(FairPolicy::Fair),
                ("drf", _) | (_, Some("DominantResourceFairnessPolicy")) => Ok(FairPolicy::Drf),
                ("fifo", _) | (_, Some("FifoPolicy")) => Ok(FairPolicy::Fifo),
                _ => Err("is not one of fair, drf, fifo".to_owned()),
            }
        })
    }

    pub fn acl(&mut self, node: &Node) -> Acl {
        if node.text.is_empty() {
            self.error(node, "it is empty; write one space for nobody, or * for everyone");
        }
        let acl = Acl::parse(&node.text);
        if acl.names_groups() {
            self.reader.needs_groups(&format!("<{}> at {}", node.name, node.origin));
            if node.text.starts_with('\n') {
                self.notice(
                    node,
                    "the text is indented, so the names after its first space count as groups",
                );
            }
        }
        acl
    }

    pub fn timeout_secs(&mut self, node: &Node) -> Option<u64> {
        let secs = self.parse(node, |text| {
            text.parse::<i64>().map_err(|_| "is not a whole number of seconds".to_owned())
        })?;
        if self.reader.flag(FAIR_SWITCH) != Some(true) {
            self.notice(node, format!("ignored: {FAIR_SWITCH} is not true"));
        }
        Some(secs.clamp(0, MAX_AMOUNT) as u64)
    }

    pub fn threshold(&mut self, node: &Node) -> f32 {
        self.parse(node, parse_float).unwrap_or(0.0).clamp(0.0, 1.0)
    }
}

fn place(element: &str) -> Option<&'static str> {
    let mut places = PLACES.iter();
    places
        .find(|(_, names)| names.split_whitespace().any(|name| name == element))
        .map(|&(place, _)| place)
}

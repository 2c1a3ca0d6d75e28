//! The `<queue>` elements.

use std::collections::HashMap;

use super::document::{Node, Values};
use crate::read::queue_limits::{InheritedBytes, MAX_QUEUES, name_fault};
use crate::read::reader::{items, parse_float};
use crate::read::reservations;
use crate::text::quote;
use crate::{
    FairAmount, FairDefaults, FairPolicy, FairQueue, FairResources, MAX_AMOUNT, MEMORY, Resource,
};

/// Far above any use, and low enough for sums of weights to stay finite.
const MAX_WEIGHT: f32 = 1e12;

/// The tree that the file's top-level `<queue>` elements give.
pub(super) fn read(
    values: &mut Values<'_, '_>,
    top_level: &[&Node],
    defaults: &FairDefaults,
) -> FairQueue {
    let mut tree = Tree { values, defaults, queue_count: 1, inherited: InheritedBytes::default() };
    let mut root = defaults.root();
    let is_root = |node: &&&Node| name(node).eq_ignore_ascii_case("root");
    let Some(&declared) = top_level.iter().find(is_root) else {
        tree.add_children(&mut root, top_level);
        return root;
    };
    if top_level.len() > 1 {
        tree.values
            .error(declared, "root must be the only top-level queue: move the others into it");
    }
    let children = tree.read_settings(&mut root, None, &[declared]);
    if root.policy == FairPolicy::Fifo {
        tree.values.error(declared, "root cannot have the policy fifo, which is for leaves");
    } else {
        tree.add_children(&mut root, &children);
    }
    root
}

struct Tree<'t, 'a, 'c> {
    values: &'t mut Values<'a, 'c>,
    defaults: &'t FairDefaults,
    queue_count: usize,
    inherited: InheritedBytes,
}

impl Tree<'_, '_, '_> {
    fn add_children(&mut self, parent: &mut FairQueue, nodes: &[&Node]) {
        let Some(first) = nodes.first() else {
            return;
        };
        let declarations = by_name(nodes);
        self.queue_count += declarations.len();
        if self.queue_count > MAX_QUEUES {
            return self.values.error(first, format!("there are more than {MAX_QUEUES} queues"));
        }
        let labels = parent.accessible_labels.iter().chain(&parent.default_label_expression);
        if let Err(fault) = self.inherited.charge(labels, declarations.len()) {
            return self.values.error(first, fault);
        }
        for nodes in declarations {
            let child = self.child(parent, &nodes);
            parent.children.extend(child);
        }
    }

    /// The queue that `nodes`, which have one name, declare together.
    fn child(&mut self, parent: &FairQueue, nodes: &[&Node]) -> Option<FairQueue> {
        let node = nodes[0];
        if let Some(fault) = name_fault(&parent.path, name(node)) {
            self.values.error(node, fault);
            return None;
        }
        let mut queue = self.defaults.child(parent, name(node));
        let children = self.read_settings(&mut queue, Some(parent), nodes);
        let fault = if queue.is_parent && queue.policy == FairPolicy::Fifo {
            Some("a parent cannot have the policy fifo")
        } else {
            (!parent.policy.allows_child(queue.policy))
                .then_some("a queue with the policy drf needs a parent with drf")
        };
        if let Some(fault) = fault {
            let message =
                format!("{} is left out with all below it, as in Hadoop: {fault}", queue.path);
            self.values.notice(node, message);
            // Its faults still stop the start.
            queue.policy = FairPolicy::Drf;
        }
        self.add_children(&mut queue, &children);
        fault.is_none().then_some(queue)
    }

    /// Returns the elements of the queue's children.
    fn read_settings<'n>(
        &mut self,
        queue: &mut FairQueue,
        parent: Option<&FairQueue>,
        nodes: &[&'n Node],
    ) -> Vec<&'n Node> {
        let mut children = Vec::new();
        for node in nodes {
            let declares_parent =
                node.attribute("type") == Some("parent") || node.children.iter().any(is_queue);
            queue.is_parent |= declares_parent;
            for field in self.values.children(node) {
                if is_queue(field) {
                    children.push(field);
                } else if declares_parent
                    && ["maxAMShare", "reservation"].contains(&field.name.as_str())
                {
                    self.values.error(
                        field,
                        format!("only a leaf can have it, and {} is a parent", queue.path),
                    );
                } else {
                    read_field(self.values, field, queue);
                }
            }
            check_labels(self.values, node, queue, parent);
        }
        nodes.iter().for_each(|node| read_reservation_acls(self.values, node, queue));
        let (minimum, maximum) =
            (queue.min_resources.of(Resource::ZERO), queue.max_resources.of(Resource::ZERO));
        if is_absolute(&queue.max_resources) && !minimum.fits_in(maximum) {
            let message = format!(
                "the minimum of {} is above its maximum, which is raised to it",
                queue.path
            );
            self.values.notice(nodes[0], message);
        }
        children
    }
}

fn read_field(values: &mut Values<'_, '_>, field: &Node, queue: &mut FairQueue) {
    match field.name.as_str() {
        "weight" => {
            queue.weight = values.parse(field, parse_float).unwrap_or(1.0).clamp(0.0, MAX_WEIGHT)
        }
        "minResources" => {
            queue.min_resources = absolute(values, field, 0).unwrap_or(FairResources::NOTHING)
        }
        "maxResources" => {
            queue.max_resources = values.resources(field, MAX_AMOUNT).unwrap_or(queue.max_resources)
        }
        "maxChildResources" => queue.max_child_resources = values.resources(field, MAX_AMOUNT),
        "maxContainerAllocation" => {
            let own = absolute(values, field, MAX_AMOUNT).map(|amounts| amounts.of(Resource::ZERO));
            queue.max_container_allocation = own.or(queue.max_container_allocation);
        }
        "maxRunningApps" => queue.max_running_apps = values.app_limit(field).flatten(),
        "maxAMShare" => queue.max_am_share = values.am_share(field).flatten(),
        "schedulingPolicy" | "schedulingMode" => {
            queue.policy = values.policy(field).unwrap_or(queue.policy)
        }
        "aclSubmitApps" => queue.submit_acl = values.acl(field),
        "aclAdministerApps" => queue.administer_acl = values.acl(field),
        "minSharePreemptionTimeout" => {
            queue.preemption.min_share_timeout_secs = values.timeout_secs(field)
        }
        "fairSharePreemptionTimeout" => {
            queue.preemption.fair_share_timeout_secs = values.timeout_secs(field)
        }
        "fairSharePreemptionThreshold" => {
            queue.preemption.fair_share_threshold = values.threshold(field)
        }
        "allowPreemptionFrom" => {
            queue.preemption.allow_from &=
                values.parse(field, |text| Ok(text.eq_ignore_ascii_case("true"))) == Some(true);
        }
        "reservation" if !reservations::is_enabled(values.reader) => {
            queue.is_parent = true;
            let enable = reservations::ENABLE;
            values.notice(
                field,
                format!("{enable} is off; as in Hadoop, the queue becomes a parent"),
            );
        }
        "reservation" => {
            reservations::path_fault(&queue.path).inspect(|&fault| values.error(field, fault));
            queue.reservable.get_or_insert_default();
        }
        // Read once it is known whether the queue is reservable.
        "aclSubmitReservations" | "aclListReservations" | "aclAdministerReservations" => {}
        "accessibleNodeLabels" if queue.path == "root" => {
            values.notice(field, "ignored: root can use every label")
        }
        "accessibleNodeLabels" => {
            let labels = values.parse(field, |text| Ok(items(text).map(str::to_owned).collect()));
            queue.accessible_labels = labels.unwrap_or_default();
            if queue.accessible_labels.contains("*") {
                queue.accessible_labels.retain(|label| label == "*");
            }
        }
        "defaultNodeLabelExpression" => {
            queue.default_label_expression =
                values.parse(field, |text| Ok(text.to_owned())).filter(|label| !label.is_empty());
        }
        _ => values.stray(field),
    }
}

fn read_reservation_acls(values: &mut Values<'_, '_>, node: &Node, queue: &mut FairQueue) {
    for field in node.children.iter().filter(|field| field.name.ends_with("Reservations")) {
        match (queue.reservable.as_mut(), field.name.as_str()) {
            (Some(rules), "aclSubmitReservations") => rules.submit_acl = values.acl(field),
            (Some(rules), "aclListReservations") => rules.list_acl = values.acl(field),
            (Some(rules), "aclAdministerReservations") => rules.administer_acl = values.acl(field),
            _ => values.notice(field, "ignored: the queue is not reservable"),
        }
    }
}

fn check_labels(
    values: &mut Values<'_, '_>,
    node: &Node,
    queue: &mut FairQueue,
    parent: Option<&FairQueue>,
) {
    let can_use = |queue: &FairQueue, label: &str| {
        queue.accessible_labels.contains("*") || queue.accessible_labels.contains(label)
    };
    let field = |name| node.children.iter().rfind(|field| field.name == name);
    if let Some((field, parent)) = field("accessibleNodeLabels").zip(parent)
        && let Some(label) = queue.accessible_labels.iter().find(|label| !can_use(parent, label))
    {
        values.error(field, format!("{} is not among the labels of {}", quote(label), parent.path));
    }
    if let Some(label) =
        queue.default_label_expression.as_deref().filter(|label| !can_use(queue, label))
    {
        if let Some(field) = field("defaultNodeLabelExpression") {
            values.error(
                field,
                format!("{} is not among the labels of {}", quote(label), queue.path),
            );
        }
        queue.default_label_expression = None;
    }
}

fn absolute(values: &mut Values<'_, '_>, field: &Node, missing: i64) -> Option<FairResources> {
    let resources = values.resources(field, missing)?;
    if !is_absolute(&resources) {
        values.notice(field, "ignored: as in Hadoop, a percentage has no value here");
        return None;
    }
    Some(resources)
}

fn is_absolute(resources: &FairResources) -> bool {
    matches!(resources.0[MEMORY], FairAmount::Absolute(_))
}

fn is_queue(node: &Node) -> bool {
    node.name == "queue" || node.name == "pool"
}

fn name(node: &Node) -> &str {
    node.attribute("name").unwrap_or("").trim()
}

/// Elements of one name, which Hadoop merges, in the order of the first of each.
fn by_name<'n>(nodes: &[&'n Node]) -> Vec<Vec<&'n Node>> {
    let (mut groups, mut positions) = (Vec::<Vec<_>>::new(), HashMap::new());
    for &node in nodes {
        let position = *positions.entry(name(node)).or_insert(groups.len());
        if position == groups.len() {
            groups.push(Vec::new());
        }
        groups[position].push(node);
    }
    groups
}

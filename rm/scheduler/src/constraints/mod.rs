//! Allocation tags and placement constraints.
//!
//! A SchedulingRequest is an ask with [`Wishes`], which its containers keep. Whatever puts an ask on
//! a node tests them at that moment: offers, reservations, claims and promised nodes. Such a
//! refusal is about one node, so it is never remembered for others.

mod batches;
mod check;
mod counts;
mod expression;
mod groups;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ryarn_conf::Settings;

pub use self::batches::BatchedRequest;
pub(crate) use self::counts::{Place, TagCounts};
pub use self::expression::*;
use self::groups::Groups;
use crate::{AppKey, ApplicationId, AskKey, Ledger, Node, NodeKey, Scheduler};

/// The tags of a container, or of an application.
pub type Tags = Arc<BTreeSet<String>>;

/// What a SchedulingRequest says besides its size and count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wishes {
    pub application: ApplicationId,
    pub application_tags: Tags,
    /// The allocation tags of its containers.
    pub tags: Tags,
    pub constraint: Constraint,
}

/// What constraints are tested against. It is empty while nobody uses them.
#[derive(Debug, Default)]
pub(crate) struct Constraints {
    pub counts: TagCounts,
    /// Containers that have ended and may still run. Like their room, their tags stay until the
    /// node has been sent the clean-up order.
    lingering: BTreeMap<NodeKey, Vec<Arc<Wishes>>>,
    /// By host.
    attributes: BTreeMap<String, Arc<[NodeAttribute]>>,
    names_have_ports: bool,
    groups: BTreeMap<ApplicationId, Groups>,
    next_survey_ms: u64,
    batches: BTreeMap<AppKey, Vec<BatchedRequest>>,
}

impl Constraints {
    pub fn new(settings: &Settings) -> Self {
        Self { names_have_ports: settings.scheduler.include_port_in_node_name, ..Self::default() }
    }
}

impl Scheduler {
    /// Replaces a host's attributes.
    pub fn set_attributes(&mut self, host: String, attributes: Option<Arc<[NodeAttribute]>>) {
        let all = &mut self.ledger.constraints.attributes;
        match attributes {
            Some(attributes) => all.insert(host, attributes),
            None => all.remove(&host),
        };
    }

    /// Forgets what is kept for an attempt's requests outside its ask table.
    pub fn forget_requests(&mut self, app: AppKey) {
        self.ledger.constraints.batches.remove(&app);
        self.ledger.constraints.groups.remove(&self.ledger.apps[app].id);
    }

    /// Makes SchedulingRequests of asks that have just been entered.
    #[cold]
    pub(crate) fn attach_wishes(&mut self, app: AppKey, wishes: &[(AskKey, Arc<Wishes>)]) {
        for (key, wishes) in wishes {
            self.ledger.apps[app].asks.set_wishes(*key, wishes);
        }
        if wishes.iter().any(|(_, wishes)| wishes.bond().is_some()) {
            self.survey_groups(app);
        }
    }
}

impl Ledger {
    /// The allocation tags on a node, in order, each with how many containers bear it.
    pub fn tags_on(&self, node: NodeKey) -> impl Iterator<Item = (&str, u32)> {
        self.constraints.counts.at(&Place::Node(node))
    }

    /// The attributes that constraints see on a node.
    pub fn attributes_of(&self, node: &Node) -> &[NodeAttribute] {
        let with_port = node.name.rsplit_once(':').filter(|_| self.constraints.names_have_ports);
        let host = with_port.map_or(&*node.name, |(host, _)| host);
        self.constraints.attributes.get(host).map_or(&[], |attributes| attributes)
    }

    /// Goes on counting the tags of a container that has left the ledger.
    #[cold]
    pub(crate) fn keep_tags(&mut self, wishes: &Arc<Wishes>, node: NodeKey) {
        self.constraints.counts.add(wishes, &self.nodes[node], 1);
        self.constraints.lingering.entry(node).or_default().push(Arc::clone(wishes));
    }

    /// Undoes [`keep_tags`](Self::keep_tags) for a whole node.
    #[inline]
    pub(crate) fn drop_kept_tags(&mut self, node: NodeKey) {
        if self.constraints.lingering.is_empty() {
            return;
        }
        for wishes in self.constraints.lingering.remove(&node).into_iter().flatten() {
            self.constraints.counts.add(&wishes, &self.nodes[node], -1);
        }
    }

    /// Recounts the tags, and checks that only attempts have requests.
    pub(crate) fn audit_constraints(&self) -> Result<(), String> {
        let Constraints { counts, lingering, groups, batches, .. } = &self.constraints;
        let live =
            self.containers.iter().filter_map(|(_, it)| Some((it.wishes.as_ref()?, it.node)));
        let ended = lingering.iter().flat_map(|(&node, all)| all.iter().map(move |it| (it, node)));
        let mut recount = TagCounts::default();
        for (wishes, node) in live.chain(ended) {
            recount.add(wishes, self.nodes.get(node).ok_or("a node that is gone has tags")?, 1);
        }
        if recount != *counts {
            return Err(format!("the ledger has the tags {counts:?}, a recount gives {recount:?}"));
        }
        let asking = self.apps.iter().filter(|(_, app)| app.attempt.is_some());
        let known = asking.map(|(key, app)| {
            usize::from(groups.contains_key(&app.id)) + usize::from(batches.contains_key(&key))
        });
        let is_owned = known.sum::<usize>() == groups.len() + batches.len();
        is_owned.then_some(()).ok_or("an attempt that is over has scheduling requests".into())
    }
}

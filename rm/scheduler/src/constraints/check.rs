//! Whether a node meets a request's constraint.

use super::counts::{Place, TagCounts};
use super::{Cardinality, Constraint, Namespace, Wishes};
use crate::{Container, Ledger, Node, Refusal};

/// One request on one node.
struct Check<'a> {
    ledger: &'a Ledger,
    wishes: &'a Wishes,
    node: &'a Node,
    planned: Option<&'a TagCounts>,
}

impl Ledger {
    /// What an offer asks: the constraint, and then where a group would rather start.
    #[cold]
    pub(crate) fn check_wishes(&self, wishes: &Wishes, node: &Node) -> Result<(), Refusal> {
        if !self.admits(wishes, node, None) {
            return Err(Refusal::Constraint);
        }
        self.suits_group(wishes, node).then_some(()).ok_or(Refusal::GroupRoom)
    }

    /// Whether the constraint holds, or would with the `planned` containers there too.
    #[cold]
    pub(crate) fn admits(&self, wishes: &Wishes, node: &Node, planned: Option<&TagCounts>) -> bool {
        Check { ledger: self, wishes, node, planned }.holds(&wishes.constraint)
    }

    /// The clause that keeps a request off all of `nodes`, or else its whole constraint.
    pub(crate) fn obstacle<'a>(&self, wishes: &'a Wishes, nodes: &[&Node]) -> &'a Constraint {
        let fails_everywhere = |clause: &&Constraint| {
            let check = |node| Check { ledger: self, wishes, node, planned: None };
            !nodes.iter().any(|node| check(node).holds(clause))
        };
        wishes.constraint.clauses().iter().find(fails_everywhere).unwrap_or(&wishes.constraint)
    }
}

impl Wishes {
    /// Whether the request wants to be near such containers, so that it gains nothing by their end.
    pub(crate) fn relies_on(&self, container: &Container) -> bool {
        container.wishes.as_ref().is_some_and(|other| {
            self.constraint.has_cardinality(&|bounds| {
                let shares_tag = bounds.tags.is_empty() || !bounds.tags.is_disjoint(&other.tags);
                bounds.least > 0 && shares_tag && self.counts(&bounds.namespace, other)
            })
        })
    }

    /// Whether the request's own containers count towards these bounds, under `tag`.
    pub(super) fn feeds(&self, bounds: &Cardinality, tag: &str) -> bool {
        self.tags.contains(tag) && self.counts(&bounds.namespace, self)
    }

    fn counts(&self, namespace: &Namespace, other: &Self) -> bool {
        match namespace {
            Namespace::Own => other.application == self.application,
            Namespace::Others => other.application != self.application,
            Namespace::All => true,
            Namespace::Application(id) => other.application == *id,
            Namespace::ApplicationTag(tag) => other.application_tags.contains(tag),
        }
    }
}

impl Check<'_> {
    fn holds(&self, constraint: &Constraint) -> bool {
        match constraint {
            Constraint::Cardinality(bounds) => self.is_within(bounds),
            Constraint::Attribute(test) => test.passes(self.ledger.attributes_of(self.node)),
            Constraint::Partition(label) => {
                *self.ledger.partitions[self.node.partition].label == **label
            }
            Constraint::And(parts) => parts.iter().all(|part| self.holds(part)),
            Constraint::Or(parts) => parts.iter().any(|part| self.holds(part)),
        }
    }

    fn is_within(&self, bounds: &Cardinality) -> bool {
        let place = Place::of(self.node, bounds.scope);
        let count = |place: &Place, tag: &str| -> u32 {
            let of =
                |it: &TagCounts| it.count(place, tag, &bounds.namespace, self.wishes.application);
            self.sources().map(of).sum()
        };
        if bounds.tags.is_empty() {
            let present = self.sources().flat_map(|counts| counts.at(&place));
            let mut counts =
                present.map(|(tag, _)| count(&place, tag)).filter(|&n| n > 0).peekable();
            return (bounds.least == 0 || counts.peek().is_some())
                && counts.all(|n| (bounds.least..=bounds.most).contains(&n));
        }
        bounds.tags.iter().all(|tag| {
            let here = count(&place, tag);
            // A request that wants to be near its own kind has to start somewhere.
            let is_starting =
                || self.wishes.feeds(bounds, tag) && here == count(&Place::Cluster, tag);
            here <= bounds.most && (here >= bounds.least || is_starting())
        })
    }

    fn sources(&self) -> impl Iterator<Item = &TagCounts> {
        std::iter::once(&self.ledger.constraints.counts).chain(self.planned)
    }
}

//! Why an application waits, in words. The text goes into its diagnostics, which every client
//! prints.

use ryarn_scheduler::{AppKey, Holdup, NodeKey, Purpose, QueueKey, Refusal, WaitingAsk};

use crate::{Cluster, Resource};

impl Cluster {
    /// A line for each thing that waits, or `None` if nothing does.
    pub(crate) fn why_waiting(&self, app: AppKey) -> Option<String> {
        if let Some(reason) = self.why_agreement_waits(app) {
            return Some(reason);
        }
        if !self.scheduler.is_granting() {
            return self.why_held(app);
        }
        if let Some(reason) = self.why_gang_waits(app) {
            return Some(reason);
        }
        let lines: Vec<_> =
            self.scheduler.explain(app).iter().map(|holdup| self.describe(holdup)).collect();
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    pub(crate) fn describe(&self, Holdup { ask, cause, setting }: &Holdup) -> String {
        let subject =
            ask.as_ref().map_or_else(|| "The application".into(), |ask| self.subject(ask));
        let can_never_fit = matches!(
            cause,
            Refusal::AboveEveryNode { .. }
                | Refusal::AboveQueueMaximum { .. }
                | Refusal::AboveOwnNode { .. }
        );
        let verb = if can_never_fit { "can never fit" } else { "waits" };
        let unmet = ask.as_ref().and_then(|ask| ask.constraint.as_ref());
        let unmet = unmet.filter(|_| *cause == Refusal::Constraint);
        let unmet = unmet.map(|clause| format!(" {clause}")).unwrap_or_default();
        let mut line = format!("{subject} {verb}: {}{unmet}.", self.cause(cause));
        line.extend(ask.as_ref().and_then(|ask| self.holds(ask)));
        line + &setting.as_ref().map(|setting| format!(" See {setting}.")).unwrap_or_default()
    }

    fn holds(&self, ask: &WaitingAsk) -> Option<String> {
        let (node, since_ms) = ask.oldest_hold?;
        let node = &self.nodes.table[node].address.id;
        let age_secs = self.clock.now.wall_ms.saturating_sub(since_ms) / 1000;
        let held = match ask.held_nodes {
            1 => format!(" The node {node} has been reserved for it for {age_secs} s."),
            nodes => format!(" {nodes} nodes are reserved for it, {node} for {age_secs} s."),
        };
        Some(match ask.victims {
            0 => held,
            1 => held + " A container is being preempted for it.",
            victims => format!("{held} {victims} containers are being preempted for it."),
        })
    }

    fn subject(&self, ask: &WaitingAsk) -> String {
        let size = self.settings.resource_types.format(ask.size);
        let label = if ask.label.is_empty() {
            String::new()
        } else {
            format!(" with the label {}", ask.label)
        };
        match ask.purpose {
            Purpose::Increase(id) => format!("The increase of {id} by {size}"),
            Purpose::Promotion(id) => format!("The promotion of {id}, which takes {size},"),
            Purpose::Opportunistic => format!(
                "The opportunistic request for {} x {size}{label} at priority {}",
                ask.count, ask.key.priority
            ),
            Purpose::Containers if ask.is_am => format!("The AM's container of {size}{label}"),
            Purpose::Containers => format!(
                "The request for {} x {size}{label} at priority {}",
                ask.count, ask.key.priority
            ),
        }
    }

    fn cause(&self, cause: &Refusal) -> String {
        use Refusal::*;
        let ledger = self.scheduler.ledger();
        // A limit can be far above the cluster's size, which is how "none" is kept.
        let amount =
            |amount: &Resource| self.settings.resource_types.format(amount.min_each(ledger.size));
        let of = |used, limit| format!("{} of {}", amount(used), amount(limit));
        let path = |queue: &QueueKey| &ledger.queues[*queue].path;
        let name = |node: &NodeKey| &self.nodes.table[*node].address.id;
        match cause {
            NoNodes => "there is no usable node for it".into(),
            QueueRunLimit { queue, limit } => {
                format!("the queue {} runs its limit of {limit} applications", path(queue))
            }
            UserRunLimit { limit } => format!("the user runs their limit of {limit} applications"),
            QueueAmLimit { used, limit } => {
                format!("the queue's AMs use {}, and one more would pass that", of(used, limit))
            }
            UserAmLimit { used, limit } => {
                format!("the user's AMs use {}, and one more would pass that", of(used, limit))
            }
            AwaitsActivation => {
                "the limit on AMs is tried again when an application or a node comes or goes".into()
            }
            AboveEveryNode { largest } => format!("no node has more than {}", amount(largest)),
            AboveQueueMaximum { queue, maximum } => {
                format!("the maximum of the queue {} is {}", path(queue), amount(maximum))
            }
            QueueMaximum { queue, used, maximum } => {
                format!("the queue {} uses {}, its maximum", path(queue), of(used, maximum))
            }
            ClusterFull { used, share } => {
                format!(
                    "the cluster is full; the queue uses {}, and its share is {}",
                    amount(used),
                    amount(share)
                )
            }
            ParentFull { .. } | QueueRoom { .. } => "the queues above it have nothing left".into(),
            UserLimit { used, limit } => {
                format!("the user holds {}, past their limit of {}", amount(used), amount(limit))
            }
            Blacklisted => "the nodes that have room are on its blacklist".into(),
            Constraint => "the nodes that have room do not meet its constraint".into(),
            GroupRoom => {
                "its containers keep together, and it waits for a place that can hold them all"
                    .into()
            }
            StrictLocality => {
                "it insists on hosts or racks that have no room, or are not there".into()
            }
            LocalityWait { .. } => {
                "it is passing up nodes in the hope of those that it prefers".into()
            }
            NodeRoom { .. } | NodeTooSmall | AllReserved { .. } | OtherPartition | LoanWait => {
                "no node has that much free".into()
            }
            OtherNode => "only the container's own node can give it more".into(),
            AboveOwnNode { node, total } => {
                format!("its node {} has {} in all", name(node), amount(total))
            }
            OwnNodeFull { node, free } => {
                format!("its node {} has {} free", name(node), amount(free))
            }
            OwnNodeHeld { node } => format!("its node {} is held for another request", name(node)),
            OwnNodeDraining { node } => format!("its node {} is being decommissioned", name(node)),
            NodeQueuesFull => "no node has a free place in its queue".into(),
            OpportunisticLimit { limit, is_own } => {
                let holder = if *is_own { "application" } else { "cluster" };
                format!("the {holder} has its limit of {limit} opportunistic containers")
            }
            AwaitsNextCall => "nodes have places for it, which its AM's next calls get".into(),
            AwaitsPromisedStart { start_ms } => format!(
                "its agreement is planned to start in {} s",
                start_ms.saturating_sub(self.clock.now.wall_ms).div_ceil(1000)
            ),
            PromisedNodesAway => "the nodes of its agreement are not there yet".into(),
            PromisedNodesFull => {
                "it runs only on the nodes of its agreement, and none has that much free".into()
            }
            AwaitsReservedRoom => "it is within its advance reservation, and is next".into(),
            KeptForGang { gang } => {
                format!("room is being gathered for the gang of {}", ledger.apps[*gang].id)
            }
            AwaitsTurn => {
                "no limit holds it back; it is served in its turn, as nodes report".into()
            }
        }
    }
}

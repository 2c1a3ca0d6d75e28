//! A container's way through the ledger.

use std::sync::Arc;

use crate::asks::{Origin, Row, Wait};
use crate::offer::Placement;
use crate::policy::Action;
use crate::{
    Adoption, Container, ContainerId, ContainerKey, ContainerState, Decision, EndCause,
    ExecutionType, Locality, NodeKey, PartitionKey, Scheduler,
};

impl Scheduler {
    /// Records that a granted container is now its AM's, and gives it. Gives `None` if it has
    /// ended meanwhile.
    #[inline]
    pub fn acquire(
        &mut self,
        key: ContainerKey,
        id: ContainerId,
        steady_ms: u64,
    ) -> Option<&Container> {
        let container =
            self.ledger.containers.get_mut(key).filter(|container| container.id == id)?;
        if let ContainerState::Allocated(_) = container.state {
            container.state = ContainerState::Acquired { at_ms: steady_ms };
        }
        Some(container)
    }

    /// Carries out a placement that has just been checked. The caller reorders the application.
    #[inline]
    pub(crate) fn commit(&mut self, placement: &Placement) {
        match placement.action {
            Action::Reserve => self.reserve(placement),
            Action::Grant { instead_of } => {
                instead_of.inspect(|&node| self.unreserve(node));
                match placement.key.grown() {
                    None => self.grant(placement),
                    Some(container) => self.grow(container, placement),
                }
            }
        }
    }

    #[inline]
    fn grant(&mut self, placement: &Placement) {
        let &Placement { app: app_key, node: node_key, key, locality, size, .. } = placement;
        let (app, node) = (&mut self.ledger.apps[app_key], &self.ledger.nodes[node_key]);
        let after_grant = |wait: Wait| {
            let unlabelled_offers =
                if node.partition == PartitionKey::DEFAULT { 0 } else { wait.unlabelled_offers };
            Wait { unlabelled_offers, ..self.policy.after_grant(wait, locality) }
        };
        let (met, origin, asked_ms, wishes) =
            app.asks.satisfy(key, locality, [&node.name, &node.rack], after_grant);
        self.ledger.grant_waits.record(self.now.steady_ms.saturating_sub(asked_ms));
        let attempt = app.attempt.as_mut().expect("only an attempt asks");
        attempt.granted += 1;
        let id =
            app.id.attempt(attempt.number).container(self.config.container_base + attempt.granted);
        let (is_first, is_am) = (attempt.granted == 1, attempt.awaits_am);
        let container = Container {
            id,
            app: app_key,
            node: node_key,
            partition: node.partition,
            size,
            key,
            is_on_loan: origin.partition != node.partition,
            state: ContainerState::Allocated(origin),
            is_am,
            was_updated: false,
            version: 0,
            execution_type: ExecutionType::Guaranteed,
            created_ms: self.now.wall_ms,
            wishes,
        };
        if is_am {
            // The hosts that the AM preferred say nothing about its own asks.
            app.asks = Default::default();
        }
        let leaf = app.queue;
        if is_am {
            self.change_attempt(app_key, |attempt| attempt.awaits_am = false);
        }
        if is_first {
            self.ledger.count_apps(leaf, |counts| counts.running += 1);
        }
        let container = self.ledger.add_container(container, Some(&met), self.now.steady_ms);
        if is_am {
            self.unreserve_all(app_key);
        }
        self.decisions.push(Decision::Granted { app: app_key, container, id, is_am });
    }

    /// Enters a running container without any check: it is there, whatever the limits say.
    pub(crate) fn adopt(&mut self, node: NodeKey, adoption: &Adoption) {
        let &Adoption { id, app, size, key, created_ms, version, execution_type, is_am, .. } =
            adoption;
        if self.ledger.container_of(app, id).is_some() {
            return;
        }
        let partition = self.ledger.nodes[node].partition;
        let state = ContainerState::Running;
        let container = Container {
            id,
            app,
            node,
            partition,
            size,
            key,
            state,
            is_am,
            is_on_loan: false,
            was_updated: false,
            version,
            execution_type,
            created_ms,
            wishes: adoption.wishes.clone(),
        };
        self.ledger.add_container(container, None, self.now.steady_ms);
        // An opportunistic one is granted whatever the limits on starting say.
        if execution_type == ExecutionType::Guaranteed {
            self.note_adoption(app);
        }
        if !is_am && execution_type == ExecutionType::Guaranteed {
            self.note_gang_adoption(app);
        }
        self.reorder(app);
    }

    #[inline]
    pub(crate) fn end_container(&mut self, key: ContainerKey, cause: EndCause) {
        let app = self.ledger.containers[key].app;
        self.remove_container(key, cause);
        self.reorder(app);
    }

    /// Ends a container. The caller reorders its application.
    #[inline]
    pub(crate) fn remove_container(&mut self, key: ContainerKey, cause: EndCause) {
        if self.ledger.containers[key].was_updated {
            self.forget_updates(key);
        }
        let container = self.ledger.remove_container(key, self.now.steady_ms);
        let needs_cleanup = match (container.state, cause) {
            (ContainerState::Allocated(origin), _) => {
                if !matches!(cause, EndCause::AttemptEnded | EndCause::Released) && !container.is_am
                {
                    self.ask_again(&container, origin);
                }
                // No AM has its token, so nothing runs in its room.
                self.ledger.nodes[container.node].free += container.guaranteed();
                self.ledger.file_node(container.node);
                false
            }
            (_, EndCause::Reported { .. }) => false,
            _ => true,
        };
        if let Some(wishes) = container.wishes.as_ref().filter(|_| needs_cleanup) {
            self.ledger.keep_tags(wishes, container.node);
        }
        self.decisions.push(Decision::Ended { container: container.ended(needs_cleanup), cause });
    }

    /// Puts back the rows of a container that its AM never got, and so will not ask for again.
    fn ask_again(&mut self, container: &Container, origin: Origin) {
        let (node, asks) =
            (&self.ledger.nodes[container.node], &mut self.ledger.apps[container.app].asks);
        let (key, size) = (container.key, container.size);
        if asks.get(key).is_some_and(|ask| ask.wishes != container.wishes) {
            // The AM has since used the key for another request.
            return;
        }
        let places: &[(&Arc<str>, bool)] = match origin.locality {
            Locality::NodeLocal => &[(&node.name, true), (&node.rack, origin.rack_relaxes)],
            Locality::RackLocal => &[(&node.rack, origin.rack_relaxes)],
            Locality::OffSwitch => &[],
        };
        for &(place, relax_locality) in places {
            let count = asks.count(key, Some(place)).saturating_add(1);
            asks.set_place(key, place, Row { size, count, relax_locality });
        }
        let count = asks.count(key, None).saturating_add(1);
        let row = Row { size, count, relax_locality: origin.any_relaxes };
        self.set_demand(container.app, key, row, origin.partition);
        if let Some(wishes) = &container.wishes {
            self.attach_wishes(container.app, &[(key, Arc::clone(wishes))]);
        }
    }
}

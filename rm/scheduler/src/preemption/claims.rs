//! Making claims, carrying them out and dropping them.

use super::victims::Trial;
use super::{Claim, ClaimId, Draft, Fate, Ground, Preemption, Request, Victim};
use crate::offer::Placement;
use crate::policy::Action;
use crate::{
    AppKey, Container, ContainerId, ContainerKey, Decision, EndCause, Ledger, NodeKey, Scheduler,
};

impl Scheduler {
    /// Holds the node, and warns the victims.
    pub(super) fn add_claim(
        &mut self,
        request: Request,
        node: NodeKey,
        victims: &[ContainerKey],
        wait_ms: u64,
    ) {
        let ledger = &mut self.ledger;
        let id = ledger.claims.last_key_value().map_or(0, |(last, _)| last + 1);
        let warn = |&key: &ContainerKey| {
            let container = &ledger.containers[key];
            ledger.apps[container.app].warned.insert(container.id, key);
            Victim { key, id: container.id, app: container.app }
        };
        let claim = Claim {
            request,
            node,
            since_ms: self.now.wall_ms,
            kill_at_ms: self.now.steady_ms + wait_ms,
            victims: victims.iter().map(warn).collect(),
            is_ripe: false,
        };
        ledger.claims.insert(id, claim);
        ledger.apps[request.app].claims.insert(id);
        ledger.nodes[node].claims.push(id);
        ledger.file_node(node);
        victims.iter().for_each(|&victim| self.announce(Fate::Warned, victim, request));
    }

    pub(crate) fn announce(&mut self, fate: Fate, victim: ContainerKey, request: Request) {
        let victim = self.ledger.containers[victim].clone();
        self.decisions.push(Decision::Preempted(Box::new(Preemption { fate, victim, request })));
    }

    /// Gives a heartbeat to the node's claims. Says whether others may have it too.
    #[cold]
    pub(crate) fn serve_claims(&mut self, node: NodeKey) -> bool {
        for id in self.ledger.nodes[node].claims.clone() {
            let claim = &self.ledger.claims[&id];
            let request = claim.request;
            let Some(Trial { locality, .. }) = Trial::new(self, &request, node) else {
                self.ledger.drop_claim(id);
                continue;
            };
            let mut draft = Draft::new(&self.ledger);
            draft.set_aside(self.ledger.nodes[node].claims.iter().copied());
            // A claim that fails here may count on another. The next round decides.
            let victims = self.confirm(&mut draft, id);
            if let Some(victims) = victims.filter(|victims| claim.is_ripe || victims.is_empty()) {
                self.ledger.drop_claim(id);
                victims.into_iter().for_each(|victim| self.kill(victim, request));
                let Request { app, key, size, .. } = request;
                let action = Action::Grant { instead_of: self.spare_reservation(&request, node) };
                // This heartbeat's reply carries the orders to kill.
                let held = &mut self.ledger.nodes[node];
                held.free = held.total - held.used;
                if request.ground == Ground::Reservation {
                    self.activate_promised(app);
                }
                self.commit(&Placement { app, node, key, locality, size, action });
                self.reorder(app);
            }
        }
        self.ledger.nodes[node].claims.is_empty()
    }

    pub(crate) fn kill(&mut self, victim: ContainerKey, request: Request) {
        self.announce(Fate::Killed, victim, request);
        self.ledger.count_preemption(self.ledger.containers[victim].app);
        self.end_container(victim, EndCause::Preempted);
    }

    /// The reservation that a container on `node` makes needless, if any.
    fn spare_reservation(&self, request: &Request, node: NodeKey) -> Option<NodeKey> {
        let app = &self.ledger.apps[request.app];
        let reserved = || app.reserved_nodes(request.key);
        reserved().find(|&reserved| reserved == node).or_else(|| reserved().next())
    }
}

impl Ledger {
    /// Lets the node go, and the victims off.
    pub(super) fn drop_claim(&mut self, id: ClaimId) {
        self.spare_victims(id, &[]);
        let Some(claim) = self.claims.remove(&id) else { return };
        self.apps[claim.request.app].claims.remove(&id);
        self.nodes[claim.node].claims.retain(|&other| other != id);
        self.file_node(claim.node);
    }

    /// Lets off a claim's victims, other than those that it still needs.
    pub(super) fn spare_victims(&mut self, id: ClaimId, needed: &[ContainerKey]) {
        let Some(claim) = self.claims.get_mut(&id) else { return };
        for victim in claim.victims.extract_if(.., |victim| !needed.contains(&victim.key)) {
            self.apps.get_mut(victim.app).map(|app| app.warned.remove(&victim.id));
        }
    }

    pub(crate) fn drop_claims_on(&mut self, node: NodeKey) {
        self.nodes[node].claims.clone().into_iter().for_each(|id| self.drop_claim(id));
    }

    pub(crate) fn drop_claims_of(&mut self, app: AppKey) {
        self.apps[app].claims.clone().into_iter().for_each(|id| self.drop_claim(id));
    }

    /// The claims that hold a node, oldest first.
    pub fn claims_on(&self, node: NodeKey) -> impl Iterator<Item = &Claim> {
        self.nodes[node].claims.iter().map(|id| &self.claims[id])
    }

    /// An application's containers that are about to be preempted, for claims and for agreements.
    #[inline]
    pub fn warned_of(&self, app: AppKey) -> impl Iterator<Item = &Container> {
        let claimed = &self.apps[app].warned;
        let evicted = self.evicted_of(app).into_iter().flatten();
        self.running(claimed.iter().chain(evicted.filter(|(id, _)| !claimed.contains_key(id))))
    }

    #[inline]
    fn running<'a>(
        &'a self,
        containers: impl Iterator<Item = (&'a ContainerId, &'a ContainerKey)>,
    ) -> impl Iterator<Item = &'a Container> {
        let live = containers.filter(|&(&id, &key)| self.is_running(key, id));
        live.map(|(_, &key)| &self.containers[key])
    }

    pub(super) fn is_running(&self, key: ContainerKey, id: ContainerId) -> bool {
        self.containers.get(key).is_some_and(|container| container.id == id)
    }

    /// Checks that claims, nodes and applications know of each other, and that no container is the
    /// victim of two claims.
    pub(crate) fn audit_claims(&self) -> Result<(), String> {
        let on_nodes: usize = self.nodes.iter().map(|(_, node)| node.claims.len()).sum();
        let of_apps: usize = self.apps.iter().map(|(_, app)| app.claims.len()).sum();
        let is_known = |(id, claim): (&ClaimId, &Claim)| {
            self.nodes.get(claim.node).is_some_and(|node| node.claims.contains(id))
                && self.apps.get(claim.request.app).is_some_and(|app| app.claims.contains(id))
        };
        if [on_nodes, of_apps] != [self.claims.len(); 2] || !self.claims.iter().all(is_known) {
            return Err("a claim is not known to its node or to its application".into());
        }
        let victims = self.claims.values().flat_map(|claim| claim.live_victims(self));
        let mut victims: Vec<_> = victims.map(|key| self.containers[key].id).collect();
        let warned = self.apps.iter().flat_map(|(_, app)| self.running(app.warned.iter()));
        let mut warned: Vec<_> = warned.map(|container| container.id).collect();
        victims.sort();
        warned.sort();
        (victims == warned).then_some(()).ok_or("the warned containers are not the victims".into())
    }
}

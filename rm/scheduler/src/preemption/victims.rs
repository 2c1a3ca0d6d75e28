//! Which containers must end before a request fits a node and the limits.

use ryarn_conf::{MAX_AMOUNT, Resource};

use super::{Claim, ClaimId, Draft, Ground, Request};
use crate::fit::Fit;
use crate::{Container, ContainerKey, Ledger, Locality, NodeKey, QueueKey, Scheduler, UserKey};

/// What a request has too little room in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Bound {
    Node(NodeKey),
    User(UserKey),
    Queue(QueueKey),
}

/// A request, tried on one node.
pub(super) struct Trial<'a> {
    scheduler: &'a Scheduler,
    request: &'a Request,
    node: NodeKey,
    user_ceiling: Option<Resource>,
    pub locality: Locality,
}

impl<'a> Trial<'a> {
    /// `None` if the application no longer wants such a container, or not on this node.
    pub fn new(scheduler: &'a Scheduler, request: &'a Request, key: NodeKey) -> Option<Self> {
        let ledger = &scheduler.ledger;
        let (app, node) = (&ledger.apps[request.app], &ledger.nodes[key]);
        let ask = app.asks.get(request.key).filter(|ask| ask.partition == request.partition)?;
        // A request that has waited for preemption has waited long enough for a better place.
        let fit = Fit { settles: Some(true), ..Fit::new(scheduler, node, app) };
        let (locality, size) =
            fit.check(request.key, ask, ask.wait, &Resource::ZERO.map(|_| MAX_AMOUNT)).ok()?;
        let user_ceiling = scheduler.policy.user_ceiling(ledger, app.user, request.partition);
        let is_open = scheduler.is_live(key) && !node.is_promised && !node.is_draining();
        (size == request.size && is_open).then_some(Self {
            scheduler,
            request,
            node: key,
            user_ceiling,
            locality,
        })
    }

    /// Each bound that keeps the container out, and by how much.
    pub fn lacks(&self, draft: &Draft<'_>) -> impl Iterator<Item = (Bound, Resource)> {
        let (ledger, &Request { app, size, partition, .. }) = (draft.ledger, self.request);
        let (app, calculator) = (&ledger.apps[app], ledger.calculator);
        // As in an offer, a user may pass their limit by one container.
        let user = self.user_ceiling.and_then(|ceiling| {
            let held = draft.held_by_user(app.user, partition);
            let is_over = calculator.compare(&ledger.partitions[partition].total, &held, &ceiling);
            is_over.is_gt().then_some((Bound::User(app.user), held - ceiling))
        });
        let queues = ledger.path_to_root(app.queue).map(move |queue| {
            let maximum = ledger.queues[queue].accounts[partition].share.maximum;
            (Bound::Queue(queue), draft.held_by_queue(queue, partition) + size - maximum)
        });
        let node = (Bound::Node(self.node), size - draft.spare(self.node));
        let is_limited = self.request.ground != Ground::Reservation;
        let all =
            [node].into_iter().chain(user.into_iter().chain(queues).filter(move |_| is_limited));
        all.filter(move |(_, lack)| !calculator.fits(lack, &Resource::ZERO))
    }

    pub fn is_clear(&self, draft: &Draft<'_>) -> bool {
        self.lacks(draft).next().is_none()
    }

    /// The first of the candidates that the policy gives up and that together make room, less any
    /// that can be done without. The draft is left as it was.
    pub fn select(
        &self,
        draft: &mut Draft<'_>,
        candidates: impl IntoIterator<Item = ContainerKey>,
    ) -> Option<Vec<ContainerKey>> {
        draft.admits(self.request, self.node).then_some(())?;
        let (mut victims, mut candidates) = (Vec::new(), candidates.into_iter());
        while !self.is_clear(draft)
            && let Some(key) = candidates.next()
        {
            if !draft.is_victim(key) && self.may_take(draft, &draft.ledger.containers[key]) {
                draft.kill(key, 1);
                victims.push(key);
            }
        }
        let is_clear = self.is_clear(draft);
        // A larger victim may have made the earlier ones needless.
        for index in (0..victims.len().saturating_sub(1)).rev().filter(|_| is_clear) {
            draft.kill(victims[index], -1);
            match self.is_clear(draft) {
                true => drop(victims.remove(index)),
                false => draft.kill(victims[index], 1),
            }
        }
        victims.iter().for_each(|&key| draft.kill(key, -1));
        is_clear.then_some(victims)
    }

    fn may_take(&self, draft: &Draft<'_>, victim: &Container) -> bool {
        let (ledger, request) = (draft.ledger, self.request);
        // An AM takes its application's other containers with it.
        let app = &ledger.apps[victim.app];
        let is_last =
            !victim.is_am || app.containers.len() as u64 - app.opportunistic_containers() == 1;
        if !is_last || victim.app == request.app || victim.partition != request.partition {
            return false;
        }
        if draft.wishes_of(request).is_some_and(|wishes| wishes.relies_on(victim)) {
            return false;
        }
        let relieved = self.lacks(draft).filter(|&(bound, _)| bound.counts(ledger, victim));
        let lack = relieved.fold(Resource::ZERO, |most, (_, lack)| most.max_each(lack));
        let lack = lack.min_each(victim.guaranteed());
        if ledger.calculator.fits(&lack, &Resource::ZERO)
            || self.scheduler.is_promised(draft, victim)
        {
            return false;
        }
        match request.ground {
            Ground::Reservation => self.scheduler.pays_for_pool(draft, request, victim),
            _ => self.scheduler.policy.may_take(draft, request, victim, &lack),
        }
    }
}

impl Bound {
    fn counts(self, ledger: &Ledger, container: &Container) -> bool {
        let app = &ledger.apps[container.app];
        match self {
            Self::Node(node) => container.node == node,
            Self::User(user) => app.user == user,
            Self::Queue(queue) => ledger.path_to_root(app.queue).any(|above| above == queue),
        }
    }
}

impl Scheduler {
    /// Whether the application still wants the container, may run it and is owed it.
    pub(super) fn is_owed(&self, draft: &Draft<'_>, request: &Request) -> bool {
        let Some(request) = &self.whole_request(draft, request) else { return false };
        let app = &self.ledger.apps[request.app];
        app.asks.count(request.key, None) > draft.gained(request.app, request.key)
            && match request.ground {
                Ground::Reservation => self.is_due_from_pool(draft, request),
                _ => {
                    !app.is_confined
                        && self.check_am_turn(app).is_ok()
                        && self.policy.is_due(draft, request)
                }
            }
    }

    /// Those of a claim's victims that it still needs; `None` if it no longer holds. The draft has
    /// every claim's [own room](Claim::own_room) set aside, and gets this one's back.
    pub(super) fn confirm(&self, draft: &mut Draft<'_>, id: ClaimId) -> Option<Vec<ContainerKey>> {
        let claim = &self.ledger.claims[&id];
        draft.take_back(id);
        let trial = Trial::new(self, &claim.request, claim.node)?;
        self.is_owed(draft, &claim.request).then_some(())?;
        trial.select(draft, claim.live_victims(&self.ledger))
    }
}

impl Claim {
    /// The victims that have not ended yet.
    pub fn live_victims(&self, ledger: &Ledger) -> impl Iterator<Item = ContainerKey> {
        let live = self.victims.iter().filter(|victim| ledger.is_running(victim.key, victim.id));
        live.map(|victim| victim.key)
    }

    /// The free room that it counts on, besides that of its victims.
    pub(super) fn own_room(&self, ledger: &Ledger) -> Resource {
        let victims = self.live_victims(ledger).map(|key| &ledger.containers[key]);
        let freed = victims.filter(|victim| victim.node == self.node).map(Container::guaranteed);
        (self.request.size - freed.sum()).max_each(Resource::ZERO)
    }
}

//! A gang's turn: what it takes, and what is kept from others meanwhile.
//!
//! Two things are kept. The *amount* that it lacks is taken off what others may have of each of its
//! limits, the whole partition included. And *nodes* are reserved for the members that fit nowhere
//! yet, since free room may be scattered.

use ryarn_conf::Resource;

use super::limits::Limit;
use super::packing::{Plan, Site};
use super::prospects::Bid;
use super::{GangCause, Shortage};
use crate::asks::Ask;
use crate::offer::Placement;
use crate::preemption::Draft;
use crate::{AppKey, AskKey, NodeKey, PartitionKey, Refusal, Request, Scheduler};

/// A reserved node may run a container that never ends. So each time that this passes without a new
/// member, twice as many are reserved.
const WIDENING_MS: u64 = 10_000;

/// What a turn is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Aim {
    Gathering,
    /// The gang holds nothing, and no AM starts, until enough of them have ended.
    ClearingAms,
}

#[derive(Debug)]
pub(super) struct Turn {
    pub aim: Aim,
    /// In wall time.
    since_ms: u64,
    /// The most members that it has had, and since when in steady time.
    pub progress: (usize, u64),
    /// For each partition, what its application holds when the gang is whole.
    goals: Vec<(PartitionKey, Resource)>,
    /// The asks that it lacks members of, in order.
    keys: Vec<AskKey>,
    limits: Vec<Limit>,
}

impl Turn {
    /// No other turn has any of these.
    pub fn places(&self) -> impl Iterator<Item = (Aim, PartitionKey)> {
        self.goals.iter().map(|&(partition, _)| (self.aim, partition))
    }

    /// Keeps the room of a member that has been given back.
    pub fn keep_also(&mut self, partition: PartitionKey, size: Resource) {
        let limits = self.limits.iter_mut().filter(|limit| limit.partition == partition);
        limits.for_each(|limit| limit.lacking += size);
    }
}

impl Scheduler {
    /// What an ordinary offer may give an application out of `room`; `None` if nothing.
    #[cold]
    pub(crate) fn room_beside_gangs(
        &self,
        app: AppKey,
        partition: PartitionKey,
        room: &Resource,
    ) -> Option<Resource> {
        let is_kept_out =
            self.gangs.is_waiting(app) || self.clearing_turn(app, partition).is_some();
        (!is_kept_out).then(|| self.room_beside_turns(app, partition, *room))
    }

    /// Names the gang whose turn holds an ask back, unless a limit of the ask's own does.
    pub(crate) fn blame_gang(
        &self,
        app: AppKey,
        ask: &Ask,
        limit: Option<Refusal>,
    ) -> Option<Refusal> {
        if !matches!(limit, None | Some(Refusal::ClusterFull { .. })) {
            return limit;
        }
        let mut rooms = self.rooms_left_by_turns(app, ask.partition);
        let gang = rooms.find(|(_, room)| !self.ledger.calculator.fits(&ask.any.size, room));
        let gang = gang.map(|(gang, _)| gang).or_else(|| self.clearing_turn(app, ask.partition));
        gang.map(|gang| Refusal::KeptForGang { gang }).or(limit)
    }

    /// Nothing is preempted for a part of a gang. Gives the request that must be owed for this one
    /// to be: itself, or all that its gang lacks.
    pub(crate) fn whole_request(&self, draft: &Draft<'_>, request: &Request) -> Option<Request> {
        if !self.gangs.is_waiting(request.app) {
            return Some(*request);
        }
        let turn = self.gangs.turns.get(&request.app)?;
        turn.keys.binary_search(&request.key).ok()?;
        let (_, goal) = turn.goals.iter().find(|(partition, _)| *partition == request.partition)?;
        let size = *goal - draft.held_by_app(request.app, request.partition);
        self.ledger.calculator.fits(&request.size, &size).then_some(Request { size, ..*request })
    }

    pub(super) fn room_beside_turns(
        &self,
        app: AppKey,
        partition: PartitionKey,
        room: Resource,
    ) -> Resource {
        self.rooms_left_by_turns(app, partition).fold(room, |room, (_, left)| room.min_each(left))
    }

    /// Begins a turn, or carries it on for what the gang lacks by now.
    pub(super) fn renew_turn(&mut self, Bid { app, need, limits }: &Bid, aim: Aim) {
        let (now, members) = (self.now, self.members(*app).len());
        let before = self.gangs.turns.get(app).filter(|turn| turn.aim == aim);
        let progress = before.map(|turn| turn.progress).filter(|&(most, _)| most >= members);
        let held = |partition| self.ledger.apps[*app].accounts[partition].usage.used;
        let goals = need.parts.iter().map(|it| (it.partition, held(it.partition) + it.amount));
        let is_gathering = aim == Aim::Gathering;
        let turn = Turn {
            aim,
            since_ms: before.map_or(now.wall_ms, |turn| turn.since_ms),
            progress: progress.unwrap_or((members, now.steady_ms)),
            goals: goals.collect(),
            keys: need.asks.iter().filter(|_| is_gathering).map(|&(key, _)| key).collect(),
            limits: limits.iter().filter(|_| is_gathering).copied().collect(),
        };
        self.gangs.turns.insert(*app, turn);
    }

    /// Lets go of all but the gang's members.
    pub(super) fn end_turn(&mut self, app: AppKey) {
        self.gangs.turns.remove(&app);
        self.unreserve_all(app);
        self.ledger.drop_claims_of(app);
    }

    /// Grants the members that have room, and keeps room for the others.
    pub(super) fn gather(&mut self, bid: &Bid, plan: Plan, sites: &[Site]) -> GangCause {
        let app = bid.app;
        self.drop_reservations_in_the_way(bid);
        for member in &plan.ready {
            let ledger = &self.ledger;
            let partition = ledger.nodes[member.node].partition;
            let mut limits = bid.limits.iter().filter(|limit| limit.partition == partition);
            let has_room = |limit: &Limit| {
                Limit { lacking: member.size, ..*limit }.admits(ledger, limit.used(ledger, app))
            };
            // It may be planned to be near a member that has no room yet.
            let wishes = ledger.apps[app].asks.get(member.key).and_then(|ask| ask.wishes.as_ref());
            let node = &ledger.nodes[member.node];
            if limits.all(has_room) && wishes.is_none_or(|it| ledger.admits(it, node, None)) {
                self.unreserve(member.node);
                self.commit(member);
            }
        }
        self.reorder(app);
        let Ok(need) = self.need_of(app) else {
            self.end_turn(app);
            return GangCause::Whole;
        };
        let rest = Bid { app, limits: self.limits_on(app, &need), need };
        self.renew_turn(&rest, Aim::Gathering);
        let cause = GangCause::Gathering(self.present_shortage(&rest));
        self.reserve_for(app, &plan.later, sites);
        cause
    }

    fn rooms_left_by_turns(
        &self,
        app: AppKey,
        partition: PartitionKey,
    ) -> impl Iterator<Item = (AppKey, Resource)> {
        let ledger = &self.ledger;
        let others = self.gangs.turns.iter().filter(move |&(&gang, _)| gang != app);
        let limits = others.flat_map(|(&gang, turn)| turn.limits.iter().map(move |it| (gang, it)));
        limits
            .filter(move |(_, it)| {
                it.partition == partition && it.covers(ledger, &ledger.apps[app])
            })
            .map(|(gang, limit)| {
                let left = limit.most - limit.used(ledger, gang) - limit.lacking;
                (gang, left.max_each(Resource::ZERO))
            })
    }

    fn clearing_turn(&self, app: AppKey, partition: PartitionKey) -> Option<AppKey> {
        self.ledger.apps[app].awaits_am().then_some(())?;
        self.turn_at((Aim::ClearingAms, partition))
    }

    pub(super) fn turn_at(&self, place: (Aim, PartitionKey)) -> Option<AppKey> {
        let mut turns = self.gangs.turns.iter();
        turns.find(|(_, turn)| turn.places().any(|it| it == place)).map(|(&gang, _)| gang)
    }

    /// A reservation may wait for room that members hold, while it takes up the limit that the gang
    /// waits for.
    fn drop_reservations_in_the_way(&mut self, bid: &Bid) {
        let ledger = &self.ledger;
        let is_short = |limit: &&Limit| !limit.admits(ledger, limit.used(ledger, bid.app));
        let short: Vec<_> = bid.limits.iter().filter(is_short).collect();
        let is_in_the_way = |&node: &NodeKey| {
            let owner = ledger.reservation_on(node).map(|held| &ledger.apps[held.app]);
            short.iter().any(|limit| {
                limit.partition == ledger.nodes[node].partition
                    && owner.is_some_and(|owner| limit.covers(ledger, owner))
            })
        };
        let nodes: Vec<_> = ledger.reserved_nodes.iter().copied().filter(is_in_the_way).collect();
        nodes.into_iter().for_each(|node| self.unreserve(node));
    }

    fn present_shortage(&self, bid: &Bid) -> Option<Shortage> {
        let used = |limit: &Limit| limit.used(&self.ledger, bid.app);
        let short = bid.limits.iter().rfind(|limit| !limit.admits(&self.ledger, used(limit)))?;
        Some(self.shortage_of(bid.app, short, used(short)))
    }

    /// Reserves the planned nodes, and then others that would do for the first of those members.
    fn reserve_for(&mut self, app: AppKey, later: &[Placement], sites: &[Site]) {
        let Some(first) = later.first() else { return };
        let Turn { since_ms, progress: (_, gained_ms), .. } = self.gangs.turns[&app];
        let most = later.len() << ((self.now.steady_ms - gained_ms) / WIDENING_MS).min(20);
        let (ledger, ask) = (&self.ledger, self.ledger.apps[app].asks.get(first.key));
        let would_do = |site: &&Site| {
            ledger.calculator.fits(&first.size, &site.eventual)
                && ask.is_some_and(|ask| self.fit_member(app, first.key, ask, site.node).is_some())
        };
        let spare = sites.iter().filter(would_do).take(most);
        let spare: Vec<_> = spare.map(|site| Placement { node: site.node, ..*first }).collect();
        let mut reserved = 0;
        for member in later.iter().chain(&spare) {
            let is_own = self.ledger.reservation_on(member.node).is_some_and(|it| it.app == app);
            if reserved < most && !is_own {
                self.unreserve(member.node);
                self.reserve(member);
                let held = self.ledger.nodes[member.node].reservation.iter_mut();
                held.for_each(|held| held.since_ms = since_ms);
                reserved += 1;
            }
        }
        self.reorder(app);
    }
}

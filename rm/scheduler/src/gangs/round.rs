//! A round: which gangs start at once, and who has the turn.

use ryarn_conf::{Pace, Resource};

use super::holding::Aim;
use super::packing::Plan;
use super::prospects::{Bid, Prospect, Standing};
use super::request::Need;
use super::{GangCause, Shortage};
use crate::{
    AppKey, Container, ContainerKey, ContainerState, Ground, PartitionKey, Queue, QueueKey,
    Request, Scheduler,
};

/// About the most nodes and applications that a round's plans look at.
const MOST_STEPS: usize = 200_000;

struct Round {
    /// The containers of all AMs, once they are needed.
    ams: Option<Vec<ContainerKey>>,
    /// The turns that those ahead have, or are next for.
    taken: Vec<((Aim, PartitionKey), AppKey)>,
    plans_left: usize,
    /// How long a gang that has been planned lets the others go first.
    pause_ms: u64,
}

impl Scheduler {
    /// Serves the gangs within an advance reservation, then those that have the turn, and then the
    /// others in the order of their submission.
    pub(crate) fn serve_gangs(&mut self) {
        if self.gangs.are_quiet() || !self.is_granting() {
            return;
        }
        self.settle();
        let mut line: Vec<_> = self.gangs.waits.keys().copied().collect();
        line.sort_by_cached_key(|&app| {
            let is_promised = self.ledger.promise_of(app).is_some()
                && self.need_of(app).is_ok_and(|need| self.is_within_pool(app, &need));
            (!is_promised, !self.gangs.turns.contains_key(&app), self.ledger.apps[app].id)
        });
        let apps = self.ledger.queues[QueueKey::ROOT].apps.live;
        let plans = (MOST_STEPS / (self.ledger.node_count + apps).max(1) as usize).max(1);
        let pause_ms = 1000 * (line.len() / plans) as u64;
        let mut round = Round { ams: None, taken: Vec::new(), plans_left: plans, pause_ms };
        for app in line {
            if let Some(cause) = self.serve_gang(app, &mut round) {
                self.gangs.wait_mut(app).cause = cause;
            }
        }
        // Offers that failed for what was kept may do better now.
        for partition in self.ledger.partitions.keys() {
            self.ledger.partitions[partition].smallest_wanted = None;
        }
    }

    /// Starts a gang in the call that completes its request, if that overtakes no other.
    pub(super) fn start_early(&mut self, app: AppKey) {
        let is_alone = self.gangs.waits.len() == 1 && self.gangs.turns.is_empty();
        if is_alone
            && self.config.pace == Pace::Early
            && self.is_granting()
            && let Ok(bid) = self.open_need_of(app).map(|need| self.bid_of(app, need))
            && self.is_within_limits_now(&bid)
            && let Some(plan) = self.plan_at_once(&bid)
        {
            self.start_at_once(app, &plan);
        }
    }

    /// Gives why the gang goes on waiting, unless it is left for a later round.
    fn serve_gang(&mut self, app: AppKey, round: &mut Round) -> Option<GangCause> {
        self.give_back(app, Self::has_lost_its_node);
        let need = match self.open_need_of(app) {
            Ok(need) => need,
            Err(cause) => {
                self.gangs.wait_mut(app).standing = Standing::Unknown;
                match cause == GangCause::Whole || self.ledger.apps[app].is_confined {
                    true => self.end_turn(app),
                    false => self.stand_down(app),
                }
                return Some(cause);
            }
        };
        let aim = self.gangs.turns.get(&app).map(|turn| turn.aim);
        let has_members = !self.members(app).is_empty();
        if aim.is_none() && !has_members {
            let wait = self.gangs.wait_mut(app);
            (self.now.steady_ms >= wait.next_plan_ms).then_some(())?;
            round.plans_left = round.plans_left.checked_sub(1)?;
            wait.next_plan_ms = self.now.steady_ms + round.pause_ms;
        }
        // Only now, since a user's limit looks at every other gang.
        let bid = self.bid_of(app, need);
        self.unreserve_all(app);
        if aim != Some(Aim::Gathering)
            && self.is_within_limits_now(&bid)
            && let Some(plan) = self.plan_at_once(&bid)
        {
            self.start_at_once(app, &plan);
            return Some(GangCause::Whole);
        }
        let served = self.hold_for(&bid, has_members, round);
        if served.is_err() {
            self.stand_down(app);
        }
        Some(served.unwrap_or_else(|cause| cause))
    }

    /// Holds what is of use to the gang. An error says why nothing is held.
    fn hold_for(
        &mut self,
        bid: &Bid,
        has_members: bool,
        round: &mut Round,
    ) -> Result<GangCause, GangCause> {
        let ams = round.ams.get_or_insert_with(|| {
            let ams = self.ledger.containers.iter().filter(|(_, container)| container.is_am);
            ams.map(|(key, _)| key).collect()
        });
        let prospect = self.prospect(bid, ams);
        let wait = self.gangs.wait_mut(bid.app);
        wait.standing = Standing::Unknown;
        match prospect {
            Prospect::Fits(plan, sites) => {
                self.take_turn(bid, Aim::Gathering, round)?;
                let cause = self.gather(bid, plan, &sites);
                if cause == GangCause::Whole {
                    round.taken.retain(|&(_, gang)| gang != bid.app);
                }
                Ok(cause)
            }
            // Its own members may be what is in the way. The next round starts afresh.
            _ if has_members => Err(GangCause::Next),
            Prospect::Never(shortage) => {
                wait.standing = Standing::Stuck;
                Err(GangCause::CannotFit(shortage))
            }
            Prospect::AfterAms { shortage, deadlocked } => {
                wait.standing = deadlocked.map_or(Standing::Crowded, |_| Standing::Stuck);
                self.clear_ams(bid, shortage, deadlocked, round)
            }
        }
    }

    fn clear_ams(
        &mut self,
        bid: &Bid,
        shortage: Shortage,
        deadlocked: Option<ContainerKey>,
        round: &mut Round,
    ) -> Result<GangCause, GangCause> {
        let cause = GangCause::AwaitsAms(shortage);
        self.take_turn(bid, Aim::ClearingAms, round).map_err(|_| cause.clone())?;
        self.ledger.drop_claims_of(bid.app);
        self.renew_turn(bid, Aim::ClearingAms);
        // A gang that merely waits for other AMs may start yet, and then end.
        let is_stuck = |&am: &ContainerKey| {
            let wait = self.gangs.waits.get(&self.ledger.containers[am].app);
            wait.is_some_and(|wait| wait.standing == Standing::Stuck)
        };
        if let Some(victim) = deadlocked.filter(is_stuck) {
            let (key, part) = (bid.need.asks[0].0, bid.need.parts[0]);
            let (size, partition) = (part.amount, part.partition);
            self.kill(victim, Request { app: bid.app, key, size, partition, ground: Ground::Gang });
        }
        Ok(cause)
    }

    /// Settles whether the gang has the turn in this round, in all its partitions.
    fn take_turn(&mut self, bid: &Bid, aim: Aim, round: &mut Round) -> Result<(), GangCause> {
        let (app, now_ms, hold_ms) = (bid.app, self.now.steady_ms, self.gangs.settings.hold_ms);
        let turn = self.gangs.turns.get(&app).filter(|turn| turn.aim == aim);
        let stalled_ms = turn.map(|turn| now_ms - turn.progress.1);
        let wait = self.gangs.wait_mut(app);
        // Each turn may last twice as long as the one before, so that long tasks cannot starve it.
        if stalled_ms >= Some(hold_ms << wait.lapsed_turns.min(20)) {
            (wait.lapsed_turns, wait.rests_until_ms) = (wait.lapsed_turns + 1, now_ms + hold_ms);
        }
        if now_ms < wait.rests_until_ms {
            return Err(GangCause::Rests { left_ms: wait.rests_until_ms - now_ms });
        }
        let is_promised = self.is_within_pool(app, &bid.need);
        if stalled_ms.is_none() && !is_promised && self.would_deprive_others(app, &bid.need) {
            return Err(GangCause::Yields);
        }
        let places = || bid.need.partitions().map(|partition| (aim, partition));
        let ahead = round.taken.iter().find(|(place, _)| places().any(|it| it == *place));
        let holder = || places().filter_map(|it| self.turn_at(it)).find(|&gang| gang != app);
        // A turn that a promised gang takes over ends later in this round.
        let ahead = ahead.map(|&(_, gang)| gang).or_else(|| holder().filter(|_| !is_promised));
        round.taken.extend(places().map(|place| (place, app)));
        ahead.map_or(Ok(()), |gang| Err(GangCause::Behind(self.ledger.apps[gang].id)))
    }

    /// A turn goes before every other request, so an endless line of gangs would starve those.
    /// While gangs of a leaf run, the next gives way to an earlier application there that has no
    /// task. If they hold the leaf's share, it also gives way to a leaf that is below its own.
    fn would_deprive_others(&self, key: AppKey, need: &Need) -> bool {
        let (ledger, gang) = (&self.ledger, &self.ledger.apps[key]);
        let neighbours = || ledger.queues[gang.queue].active.iter().map(|&(_, app)| app);
        need.partitions().any(|partition| {
            let usage = |app: AppKey| &ledger.apps[app].accounts[partition].usage;
            let runs = |&app: &AppKey| {
                self.is_gang(app) && !self.gangs.is_waiting(app) && self.holds_tasks(app)
            };
            let running: Resource = neighbours().filter(runs).map(|app| usage(app).used).sum();
            let is_starved = |app: AppKey| {
                ledger.apps[app].id < gang.id
                    && usage(app).pending_containers > 0
                    && !self.gangs.is_waiting(app)
                    && !self.holds_tasks(app)
            };
            let is_short = |queue: &Queue| {
                let account = &queue.accounts[partition];
                let least = account.usage.used + ledger.minimum_allocation;
                queue.is_leaf()
                    && account.usage.pending_containers > 0
                    && least.memory_mb() <= account.share.guarantee.memory_mb()
            };
            let share = &ledger.queues[gang.queue].accounts[partition].share;
            let total = &ledger.partitions[partition].total;
            let has_share = ledger.calculator.compare(total, &running, &share.guarantee).is_ge();
            !running.is_zero()
                && (neighbours().any(is_starved)
                    || has_share && ledger.queues.iter().any(|(_, queue)| is_short(queue)))
        })
    }

    fn open_need_of(&self, app: AppKey) -> Result<Need, GangCause> {
        let need = self.need_of(app)?;
        if !self.ledger.apps[app].takes_offers() {
            return Err(GangCause::HeldLikeAnyRequest);
        }
        Ok(need)
    }

    fn bid_of(&self, app: AppKey, need: Need) -> Bid {
        Bid { app, limits: self.limits_on(app, &need), need }
    }

    fn start_at_once(&mut self, app: AppKey, plan: &Plan) {
        self.end_turn(app);
        plan.ready.iter().for_each(|member| self.commit(member));
        self.reorder(app);
        self.gangs.wait_mut(app).standing = Standing::Unknown;
    }

    /// Lets go of all that the gang holds.
    fn stand_down(&mut self, app: AppKey) {
        self.end_turn(app);
        self.give_back(app, |_, _| true);
    }

    /// Whether a member's node has since come to be unfit for new containers of its ask.
    fn has_lost_its_node(&self, member: &Container) -> bool {
        let node = &self.ledger.nodes[member.node];
        let is_relabelled = matches!(
            member.state,
            ContainerState::Allocated(origin) if origin.partition != node.partition
        );
        let is_confined = self.ledger.apps[member.app].is_confined;
        node.is_draining() || !is_confined && (node.is_promised || is_relabelled)
    }
}

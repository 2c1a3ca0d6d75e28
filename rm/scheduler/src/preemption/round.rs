//! A round: confirming the claims that there are, and making new ones.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use super::search::{Found, Planner, Search};
use super::{Claim, ClaimId, Draft, Fate, Ground, Request};
use crate::policy::{Case, Shortfall, Survey};
use crate::{AppKey, AskKey, ContainerKey, NodeKey, Scheduler};

/// The most claims at once. With the planner's limit on steps, it keeps a round short.
const MOST_CLAIMS: usize = 10_000;

/// What a round has found. Finding it changes nothing.
#[derive(Default)]
struct Plan {
    /// `None` drops the claim.
    verdicts: Vec<(ClaimId, Option<Confirmed>)>,
    new: Vec<NewClaim>,
}

struct Confirmed {
    /// Those that are still needed.
    victims: Vec<ContainerKey>,
    is_ripe: bool,
}

struct NewClaim {
    request: Request,
    node: NodeKey,
    victims: Vec<ContainerKey>,
    wait_ms: u64,
}

/// A shortfall's applications, in the order of their next turn.
struct Line<'a> {
    shortfall: &'a Shortfall,
    /// By the memory that they hold, if they take turns, and then by their place in the shortfall.
    turns: BinaryHeap<Reverse<(i64, usize)>>,
    /// For each application, the ask that it has come to.
    searches: Vec<Option<Search>>,
}

impl Scheduler {
    pub(crate) fn preempt(&mut self) {
        let Some(interval_ms) = self.policy.round_interval_ms() else {
            return self.ledger.drop_policy_claims(|_, _| true);
        };
        if self.now.steady_ms < self.next_round_ms || !self.is_granting() {
            return;
        }
        self.next_round_ms = self.now.steady_ms + interval_ms;
        self.settle();
        let survey = self.policy.survey(&self.ledger, self.now);
        if survey.observes_only {
            self.ledger.drop_policy_claims(|_, _| true);
            for NewClaim { request, victims, .. } in self.plan(&survey).new {
                victims.into_iter().for_each(|key| self.announce(Fate::Observed, key, request));
            }
            return;
        }
        self.carry_out(&survey);
    }

    /// Confirms or drops the claims, and makes those that the survey calls for.
    pub(crate) fn carry_out(&mut self, survey: &Survey) {
        survey.overreaching.iter().for_each(|&app| self.unreserve_all(app));
        let plan = self.plan(survey);
        for (id, verdict) in plan.verdicts {
            let Some(Confirmed { victims, is_ripe }) = verdict else {
                self.ledger.drop_claim(id);
                continue;
            };
            self.ledger.spare_victims(id, &victims);
            self.ledger.claims.entry(id).and_modify(|claim| claim.is_ripe = is_ripe);
        }
        if survey.is_for_pools && !plan.new.is_empty() {
            // A victim of the policy's on such a node may be a victim of the pool's now.
            let nodes: BTreeSet<_> = plan.new.iter().map(|claim| claim.node).collect();
            self.ledger.drop_policy_claims(|ledger, claim| {
                let victims = claim.live_victims(ledger).map(|key| ledger.containers[key].node);
                victims.chain([claim.node]).any(|node| nodes.contains(&node))
            });
        }
        for NewClaim { request, node, victims, wait_ms } in plan.new {
            self.add_claim(request, node, &victims, wait_ms);
        }
    }

    fn plan(&self, survey: &Survey) -> Plan {
        let mut plan = Plan::default();
        if self.ledger.claims.is_empty() && survey.cases.is_empty() {
            return plan;
        }
        let mut planner = Planner::new(self, survey.limit);
        let claims = || {
            let claims = self.ledger.claims.iter();
            claims.filter(|(_, claim)| {
                !survey.is_for_pools || claim.request.ground == Ground::Reservation
            })
        };
        planner.draft.set_aside(claims().map(|(&id, _)| id));
        let mut search: Option<Search> = None;
        for (&id, claim) in claims() {
            let verdict = self.confirm(&mut planner.draft, id).map(|victims| {
                let known = search.take().filter(|search| search.request == claim.request);
                let search = search.insert(known.unwrap_or_else(|| Search::new(claim.request)));
                // Room that has come free elsewhere puts off the kills. The claim stands, since
                // another may get that room first. A promise does not wait on that chance.
                let may_wait = claim.request.ground != Ground::Reservation;
                let elsewhere = may_wait.then(|| planner.find_room(search)).flatten();
                elsewhere.inspect(|&node| planner.draft.free(node, claim.request.size.times(-1)));
                planner.enter(&claim.request, claim.node, &victims);
                let is_ripe = elsewhere.is_none() && self.now.steady_ms >= claim.kill_at_ms;
                Confirmed { victims, is_ripe }
            });
            plan.verdicts.push((id, verdict));
        }
        for case in &survey.cases {
            self.plan_case(&mut planner, case, &mut plan);
        }
        plan
    }

    /// Finds room for one container at a time, always for the leaf that is furthest from its share.
    fn plan_case<'a>(&self, planner: &mut Planner<'a>, case: &'a Case, plan: &mut Plan) {
        planner.open(case);
        let mut lines: Vec<_> =
            case.shortfalls.iter().map(|it| Line::new(&planner.draft, case, it)).collect();
        let turn =
            |draft: &Draft<'_>, line: &Line<'_>, index| Reverse((line.fill(draft, case), index));
        let mut turns: BinaryHeap<_> =
            lines.iter().zip(0..).map(|(line, index)| turn(&planner.draft, line, index)).collect();
        while plan.verdicts.len() + plan.new.len() < MOST_CLAIMS
            && planner.can_go_on()
            && let Some(Reverse((_, index))) = turns.pop()
        {
            let line: &mut Line<'_> = &mut lines[index];
            let Some(Reverse((_, place))) = line.turns.pop() else { continue };
            let app = line.shortfall.apps[place];
            if let Some((request, Found { node, victims, is_free })) =
                self.find_for(planner, case, app, &mut line.searches[place])
            {
                planner.enter(&request, node, &victims);
                // An ordinary offer knows nothing of what was promised, and gives way to gangs.
                if !is_free || case.ground == Ground::Reservation || self.gangs.hold_room() {
                    plan.new.push(NewClaim { request, node, victims, wait_ms: case.wait_ms });
                }
                line.enqueue(&planner.draft, case, place);
            }
            turns.push(turn(&planner.draft, line, index));
        }
    }

    /// Room for the first of an application's asks that is owed a container and can have one.
    fn find_for(
        &self,
        planner: &mut Planner<'_>,
        case: &Case,
        app: AppKey,
        search: &mut Option<Search>,
    ) -> Option<(Request, Found)> {
        loop {
            if let Some(search) = search
                && self.is_owed(&planner.draft, &search.request)
                && let Some(found) = planner.find(search)
            {
                return Some((search.request, found));
            }
            planner.step()?;
            let after = search.as_ref().map(|search| search.request.key);
            *search = Some(Search::new(self.next_request(case, app, after)?));
        }
    }

    fn next_request(&self, case: &Case, app: AppKey, after: Option<AskKey>) -> Option<Request> {
        let (asks, &Case { partition, ground, .. }) = (&self.ledger.apps[app].asks, case);
        let mut open =
            std::iter::successors(asks.next_after(after), |&(key, _)| asks.next_after(Some(key)));
        let (key, ask) = open.find(|(_, ask)| ask.partition == partition)?;
        Some(Request { app, key, size: ask.any.size, partition, ground })
    }
}

impl<'a> Line<'a> {
    fn new(draft: &Draft<'_>, case: &Case, shortfall: &'a Shortfall) -> Self {
        let searches = shortfall.apps.iter().map(|_| None).collect();
        let mut line = Self { shortfall, turns: BinaryHeap::new(), searches };
        (0..shortfall.apps.len()).for_each(|place| line.enqueue(draft, case, place));
        line
    }

    fn enqueue(&mut self, draft: &Draft<'_>, case: &Case, place: usize) {
        let held_mb = match self.shortfall.takes_turns {
            true => draft.held_by_app(self.shortfall.apps[place], case.partition).memory_mb(),
            false => 0,
        };
        self.turns.push(Reverse((held_mb, place)));
    }

    /// How much of its share the leaf holds. The bits of a float that is not negative sort as the
    /// float does.
    fn fill(&self, draft: &Draft<'_>, case: &Case) -> u32 {
        let (ledger, held) =
            (draft.ledger, draft.held_by_queue(self.shortfall.leaf, case.partition));
        let total = &ledger.partitions[case.partition].total;
        ledger.calculator.divide(total, &held, &self.shortfall.share).to_bits()
    }
}

impl crate::Ledger {
    /// Promises are kept whether or not the policy preempts.
    fn drop_policy_claims(&mut self, goes: impl Fn(&Self, &Claim) -> bool) {
        let claims = self.claims.iter().filter(|(_, it)| it.request.ground != Ground::Reservation);
        for id in claims.filter(|(_, it)| goes(self, it)).map(|(&id, _)| id).collect::<Vec<_>>() {
            self.drop_claim(id);
        }
    }
}

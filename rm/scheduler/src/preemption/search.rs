//! Finding a node for a request: one that has room, or else the one that is cheapest to clear.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use ryarn_conf::Resource;

use super::victims::{Bound, Trial};
use super::{Draft, Ground, Request};
use crate::policy::Case;
use crate::{AppKey, ContainerKey, Key, NodeKey, Scheduler};

/// The most nodes, containers and asks that a round looks at. What is left waits for the next.
const MOST_STEPS: usize = 200_000;
/// How many nodes that could be cleared are compared.
const MOST_CHOICES: usize = 16;
/// The most containers on other nodes that are tried, to free a limit for one request.
const MOST_ELSEWHERE: usize = 256;

/// What a round knows as it goes.
pub(super) struct Planner<'a> {
    scheduler: &'a Scheduler,
    pub draft: Draft<'a>,
    limit: Option<Resource>,
    steps_left: usize,
    /// Nodes that have room, or will have some left over from a claim.
    roomy: Vec<NodeKey>,
    case: Option<&'a Case>,
    /// By their place in the case: the payers that can still pay, each with its containers once
    /// they are needed, the last to go first.
    payers: BTreeMap<usize, (AppKey, Option<Vec<ContainerKey>>)>,
    places: FxHashMap<AppKey, usize>,
}

/// The search for one ask's containers. Room only gets scarcer in a round, so it never goes back.
pub(super) struct Search {
    pub request: Request,
    next_roomy: usize,
    hopeless: FxHashSet<NodeKey>,
}

/// Where a container can go.
pub(super) struct Found {
    pub node: NodeKey,
    pub victims: Vec<ContainerKey>,
    /// Whether an ordinary offer will put it there.
    pub is_free: bool,
}

/// What clearing a node costs, the weightiest part first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    ams: usize,
    kills: usize,
    is_reserved_by_another: bool,
    killed_mb: i64,
}

impl Search {
    pub fn new(request: Request) -> Self {
        Self { request, next_roomy: 0, hopeless: Default::default() }
    }
}

impl<'a> Planner<'a> {
    pub fn new(scheduler: &'a Scheduler, limit: Option<Resource>) -> Self {
        let ledger = &scheduler.ledger;
        Self {
            scheduler,
            draft: Draft::new(ledger),
            limit,
            steps_left: MOST_STEPS,
            roomy: ledger.partitions.values().flat_map(|it| it.idle.least_used()).collect(),
            case: None,
            payers: BTreeMap::new(),
            places: Default::default(),
        }
    }

    /// Turns to a case's payers.
    pub fn open(&mut self, case: &'a Case) {
        self.case = Some(case);
        self.payers = case.payers.iter().map(|&app| (app, None)).enumerate().collect();
        self.places = case.payers.iter().copied().zip(0..).collect();
    }

    pub fn can_go_on(&self) -> bool {
        self.steps_left > 0 && !self.payers.is_empty()
    }

    /// Counts one step, unless there are none left.
    pub fn step(&mut self) -> Option<()> {
        self.steps_left = self.steps_left.checked_sub(1)?;
        Some(())
    }

    /// Enters a container and its victims in the draft.
    pub fn enter(&mut self, request: &Request, node: NodeKey, victims: &[ContainerKey]) {
        self.draft.settle(request, node, victims);
        let ledger = self.draft.ledger;
        let has_room = ledger.calculator.fits(&ledger.minimum_allocation, &self.draft.spare(node));
        if has_room && !victims.is_empty() {
            self.roomy.push(node);
        }
    }

    pub fn find(&mut self, search: &mut Search) -> Option<Found> {
        match self.find_room(search) {
            Some(node) => Some(Found { node, victims: Vec::new(), is_free: true }),
            None => self.find_victims(search),
        }
    }

    /// A node where the container fits as things stand.
    pub fn find_room(&mut self, search: &mut Search) -> Option<NodeKey> {
        let (ledger, request) = (self.draft.ledger, &search.request);
        while let Some(&node) = self.roomy.get(search.next_roomy) {
            self.step()?;
            if ledger.calculator.fits(&request.size, &self.draft.spare(node))
                && self.draft.admits(request, node)
                && let Some(trial) = Trial::new(self.scheduler, request, node)
            {
                // If a limit is in the way, it is so on every node.
                return trial.is_clear(&self.draft).then_some(node);
            }
            search.next_roomy += 1;
        }
        None
    }

    /// Tries the nodes that the ask has reserved, and then those of the payers' containers.
    fn find_victims(&mut self, search: &mut Search) -> Option<Found> {
        let (ledger, request) = (self.draft.ledger, search.request);
        let mut reserved = ledger.apps[request.app].reserved_nodes(request.key);
        let (mut cursor, mut choices) = ((0, 0), Vec::<(Cost, Found)>::new());
        while choices.iter().filter(|(cost, _)| cost.ams == 0).count() < MOST_CHOICES
            && self.step().is_some()
            && let Some(node) = reserved
                .next()
                .or_else(|| self.next_candidate(&mut cursor).map(|key| ledger.containers[key].node))
        {
            if search.hopeless.contains(&node) || choices.iter().any(|(_, it)| it.node == node) {
                continue;
            }
            let Some(victims) = self.clear(&request, node) else {
                search.hopeless.insert(node);
                continue;
            };
            let cost = self.cost(&request, node, &victims);
            let is_plain = cost.ams == 0 && !cost.is_reserved_by_another;
            let is_best = is_plain && cost.kills <= 1 && cost.killed_mb <= request.size.memory_mb();
            if cost.ams == 0 || choices.len() < MOST_CHOICES {
                choices.push((cost, Found { node, victims, is_free: false }));
            }
            if is_best {
                break;
            }
        }
        // A search that was cut short may have missed a node without an AM.
        let choices = choices.into_iter().filter(|(cost, _)| cost.ams == 0 || self.steps_left > 0);
        let (_, found) = choices.min_by(|(one, _), (other, _)| one.cmp(other))?;
        if !self.keeps_pace(&request, &found.victims) {
            self.payers.clear();
            return None;
        }
        Some(found)
    }

    /// The first claim may pass the limit, or a large container would starve on a small cluster.
    fn keeps_pace(&self, request: &Request, victims: &[ContainerKey]) -> bool {
        let (ledger, warned) = (self.draft.ledger, self.draft.warned_up_to(request.ground));
        let added: Resource = victims.iter().map(|&key| ledger.containers[key].size).sum();
        self.limit.is_none_or(|limit| {
            warned.is_zero() && !limit.is_zero()
                || ledger.calculator.fits(&(warned + added), &limit)
        })
    }

    /// The payers' containers that are no victims yet, in the order in which they go. The cursor
    /// is a payer's place, and how many of its containers have been given.
    fn next_candidate(&mut self, cursor: &mut (usize, usize)) -> Option<ContainerKey> {
        let (case, ledger) = (self.case?, self.draft.ledger);
        loop {
            self.step()?;
            let (&place, (app, containers)) = self.payers.range_mut(cursor.0..).next()?;
            let given = if place == cursor.0 { cursor.1 } else { 0 };
            if !self.scheduler.can_pay(&self.draft, case, *app) {
                self.payers.remove(&place);
                continue;
            }
            let containers = containers.get_or_insert_with(|| {
                let mut all = ledger.apps[*app].containers.in_order(&ledger.containers);
                self.steps_left = self.steps_left.saturating_sub(all.len() / 8);
                all.retain(|&key| ledger.containers[key].partition == case.partition);
                all.sort_by_cached_key(|&key| Reverse(expendability(&ledger.containers[key], 0)));
                all
            });
            while given == 0 && containers.pop_if(|key| self.draft.is_victim(*key)).is_some() {}
            match containers.iter().rev().nth(given) {
                Some(&key) => {
                    *cursor = (place, given + 1);
                    return Some(key);
                }
                None if containers.is_empty() => drop(self.payers.remove(&place)),
                None => *cursor = (place + 1, 0),
            }
        }
    }

    /// The victims that would make room on a node.
    fn clear(&mut self, request: &Request, node: NodeKey) -> Option<Vec<ContainerKey>> {
        let (scheduler, case, ledger) = (self.scheduler, self.case?, self.draft.ledger);
        scheduler.policy.may_clear(ledger, request, node).then_some(())?;
        let trial =
            Trial::new(scheduler, request, node).filter(|_| self.draft.admits(request, node))?;
        let here = ledger.nodes[node].containers.in_order(&ledger.containers);
        self.steps_left = self.steps_left.saturating_sub(here.len());
        let ranked = here.into_iter().filter_map(|key| {
            let container = &ledger.containers[key];
            let &place = self.places.get(&container.app)?;
            let can_pay = scheduler.can_pay(&self.draft, case, container.app);
            can_pay.then(|| (expendability(container, place), key.index(), key))
        });
        let mut ranked: Vec<_> = ranked.collect();
        ranked.sort_unstable_by_key(|&(rank, index, _)| (rank, index));
        let mut candidates: Vec<_> = ranked.into_iter().map(|(_, _, key)| key).collect();
        let on_node = trial.select(&mut self.draft, candidates.iter().copied());
        if on_node.is_some() || trial.lacks(&self.draft).all(|(it, _)| it == Bound::Node(node)) {
            return on_node;
        }
        let mut cursor = (0, 0);
        let others = std::iter::from_fn(|| self.next_candidate(&mut cursor)).take(MOST_ELSEWHERE);
        candidates.extend(others.filter(|&key| ledger.containers[key].node != node));
        trial.select(&mut self.draft, candidates)
    }

    fn cost(&self, request: &Request, node: NodeKey, victims: &[ContainerKey]) -> Cost {
        let ledger = self.draft.ledger;
        let victims = || victims.iter().map(|&key| &ledger.containers[key]);
        Cost {
            ams: victims().filter(|victim| victim.is_am).count(),
            kills: victims().count(),
            is_reserved_by_another: ledger
                .reservation_on(node)
                .is_some_and(|it| it.app != request.app),
            killed_mb: victims().map(|victim| victim.size.memory_mb()).sum(),
        }
    }
}

impl Scheduler {
    /// The policy's pace does not hold back a promise.
    fn can_pay(&self, draft: &Draft<'_>, case: &Case, app: AppKey) -> bool {
        case.ground == Ground::Reservation || self.policy.can_pay(draft, case, app)
    }
}

/// The lowest goes first: containers on loan, then by payer, the least urgent ask and the newest.
/// AMs go last.
fn expendability(container: &crate::Container, payer: usize) -> impl Ord + Copy + use<> {
    let newest = Reverse((container.key.priority, container.id));
    (container.is_am, !container.is_on_loan, payer, newest)
}

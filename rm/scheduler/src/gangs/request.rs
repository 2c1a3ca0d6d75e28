//! A gang as its AM sees it: which asks make one, and when it is handed over.

use std::collections::BTreeMap;

use ryarn_conf::{MOST_GANG_MEMBERS, Resource};

use super::{GangCause, Shortage, Standing, Wait};
use crate::asks::Ask;
use crate::{
    AppKey, AskKey, AskUpdate, Container, ContainerKey, ContainerState, EndCause, Locality,
    PartitionKey, ResourceRequest, Scheduler,
};

/// The members that a gang still lacks.
#[derive(Clone, Debug, Default)]
pub(super) struct Need {
    /// How many of each ask, in the order of service.
    pub asks: Vec<(AskKey, u32)>,
    pub parts: Vec<Part>,
}

/// What a gang lacks of one partition.
#[derive(Clone, Copy, Debug)]
pub(super) struct Part {
    pub partition: PartitionKey,
    pub amount: Resource,
    pub smallest: Resource,
}

impl Need {
    pub fn partitions(&self) -> impl Iterator<Item = PartitionKey> + Clone {
        self.parts.iter().map(|part| part.partition)
    }

    fn add(&mut self, key: AskKey, ask: &Ask, count: u32) {
        let (partition, size) = (ask.partition, ask.any.size);
        // A member has the size of the row that it matches.
        let largest = ask.places.values().fold(size, |most, row| most.max_each(row.size));
        let amount = largest.times(count.into());
        self.asks.push((key, count));
        match self.parts.iter_mut().find(|part| part.partition == partition) {
            Some(part) => {
                part.amount += amount;
                part.smallest = part.smallest.min_each(size);
            }
            None => self.parts.push(Part { partition, amount, smallest: size }),
        }
    }
}

impl Scheduler {
    /// An AM knows nothing of its members, so its counts still include them. Gives its rows less
    /// the members, if it has any. If the call disowns a member, all are given back instead.
    #[inline]
    pub(crate) fn net_of_members(
        &mut self,
        app: AppKey,
        update: &AskUpdate<'_>,
    ) -> Option<Vec<ResourceRequest>> {
        let is_news = !update.asks.is_empty() || !update.blacklist_additions.is_empty();
        if !(self.gangs.is_waiting(app) && is_news) {
            return None;
        }
        let rows = self.rows_less_members(app, update);
        if rows.is_none() {
            self.give_back(app, |_, _| true);
        }
        rows
    }

    /// Follows an `allocate` whose asks have been entered: a gang begins, changes or is called off.
    #[inline]
    pub(crate) fn follow_gang_request(&mut self, app: AppKey) {
        if !self.gangs.are_unused() && (self.gangs.is_waiting(app) || self.begin_wait(app)) {
            self.recount_request(app);
        }
    }

    /// Ends a gang's wait if it is whole, so that its AM may be given the allocation buffer.
    pub fn release_gang(&mut self, app: AppKey) -> bool {
        let Some(wait) = self.gangs.waits.get(&app) else { return false };
        let has_size = self.gangs.size_of(app).is_some_and(|size| wait.asked >= size.into());
        let is_settled = has_size || !wait.has_grown;
        let is_released = is_settled && matches!(self.need_of(app), Err(GangCause::Whole));
        if is_released {
            self.end_wait(app);
            self.gangs.note_start(app);
        }
        is_released
    }

    /// Says once that an attempt has had its gang of a given size, which a restart must not expect
    /// again.
    #[inline]
    pub fn take_gang_start(&mut self, app: AppKey) -> bool {
        !self.gangs.unstored.is_empty() && self.gangs.unstored.remove(&app)
    }

    /// A live attempt's count of containers, for the store. Any beyond the AM's say that its gang
    /// has started, so members and opportunistic ones are left out until it has.
    pub fn grants_to_store(&self, app: AppKey) -> i64 {
        let held = &self.ledger.apps[app];
        let of_am = i64::from(held.attempt.as_ref().is_some_and(|it| it.is_managed));
        match self.gangs.size_of(app) {
            None => held.granted(),
            Some(_) if self.gangs.started.contains(&app) => held.granted().max(of_am + 1),
            Some(_) => held.granted().min(of_am),
        }
    }

    /// An attempt that inherits containers will ask only for what it lacks, even if they end before
    /// its first call.
    pub(crate) fn note_kept_gang(&mut self, app: AppKey) {
        if self.gangs.size_of(app).is_some() && self.holds_tasks(app) {
            self.gangs.note_start(app);
        }
    }

    /// A container from before a restart shows that the gang was handed over then.
    pub(crate) fn note_gang_adoption(&mut self, app: AppKey) {
        if self.gangs.is_waiting(app) {
            self.end_wait(app);
        }
        self.gangs.note_start(app);
    }

    /// So does one that has ended. The AM then holds nothing, so a new wait goes on.
    pub fn note_earlier_end(&mut self, app: AppKey) {
        self.gangs.note_start(app);
    }

    /// The containers of a gang that waits, in id order.
    pub(super) fn members(&self, app: AppKey) -> Vec<ContainerKey> {
        let all = &self.ledger.containers;
        let mut members = self.ledger.apps[app].containers.in_order(all);
        members.retain(|&key| {
            is_task(&all[key]) && matches!(all[key].state, ContainerState::Allocated(_))
        });
        members
    }

    /// Whether an application has a guaranteed container besides its AM's.
    pub(super) fn holds_tasks(&self, app: AppKey) -> bool {
        let held: u64 = self.ledger.apps[app].accounts.values().map(|it| it.usage.containers).sum();
        held > 1 || held == 1 && self.ledger.containers_of(app).any(is_task)
    }

    /// How many containers make the gang, as things stand.
    pub(super) fn gang_size(&self, app: AppKey) -> u64 {
        let asked = self.gangs.waits[&app].asked;
        match self.gangs.size_of(app).map(u64::from) {
            Some(size) if self.gangs.started.contains(&app) => size.min(asked),
            size => size.unwrap_or(asked),
        }
    }

    /// What a gang lacks, or why nothing is to be placed for it.
    pub(super) fn need_of(&self, app: AppKey) -> Result<Need, GangCause> {
        let (wait, size) = (&self.gangs.waits[&app], self.gang_size(app));
        if wait.asked < size {
            return Err(GangCause::TooFewAsks);
        }
        if !wait.was_steady && self.gangs.size_of(app).map(u64::from) != Some(size) {
            return Err(GangCause::StillAsking);
        }
        if size > MOST_GANG_MEMBERS.into() {
            return Err(GangCause::CannotFit(Shortage::TooManyMembers));
        }
        let mut missing = size.saturating_sub(self.members(app).len() as u64) as u32;
        let mut need = Need::default();
        for (key, ask) in self.member_asks(app) {
            if missing == 0 {
                break;
            }
            let count = ask.any.count.min(missing);
            need.add(key, ask, count);
            missing -= count;
        }
        match missing {
            0 if need.asks.is_empty() => Err(GangCause::Whole),
            0 => Ok(need),
            _ => Err(GangCause::TooFewAsks),
        }
    }

    /// Ends those members that `goes` picks. Their asks are open again.
    pub(super) fn give_back(&mut self, app: AppKey, goes: impl Fn(&Self, &Container) -> bool) {
        let mut members = self.members(app);
        members.retain(|&key| goes(self, &self.ledger.containers[key]));
        for &key in &members {
            let Container { partition, size, .. } = self.ledger.containers[key];
            self.gangs.turns.entry(app).and_modify(|turn| turn.keep_also(partition, size));
            self.remove_container(key, EndCause::Expired);
        }
        if !members.is_empty() {
            self.reorder(app);
        }
    }

    fn member_asks(&self, app: AppKey) -> impl Iterator<Item = (AskKey, &Ask)> {
        let asks = self.ledger.apps[app].asks.open();
        asks.filter(|(key, _)| key.grown().is_none()).map(|(&key, ask)| (key, ask))
    }

    /// A request is a gang only while its application holds nothing else. Otherwise it would hold
    /// and wait, which is how deadlocks come about.
    fn begin_wait(&mut self, app: AppKey) -> bool {
        let asks = self.member_asks(app).next().is_some() && !self.ledger.apps[app].awaits_am();
        if !asks || !self.is_gang(app) {
            return false;
        }
        if self.holds_tasks(app) {
            self.gangs.note_start(app);
            return false;
        }
        let wait = Wait {
            since_ms: self.now.steady_ms,
            asked: 0,
            has_grown: true,
            was_steady: false,
            cause: GangCause::Next,
            standing: Standing::Unknown,
            lapsed_turns: 0,
            rests_until_ms: 0,
            next_plan_ms: 0,
        };
        self.gangs.waits.insert(app, wait);
        self.end_turn(app);
        true
    }

    #[cold]
    fn recount_request(&mut self, app: AppKey) {
        let open: u64 = self.member_asks(app).map(|(_, ask)| u64::from(ask.any.count)).sum();
        let asked = open + self.members(app).len() as u64;
        if asked == 0 {
            return self.end_wait(app);
        }
        let wait = self.gangs.wait_mut(app);
        let before = (wait.asked, wait.was_steady);
        (wait.asked, wait.has_grown) = (asked, asked > wait.asked);
        wait.was_steady |= !wait.has_grown;
        if before != (wait.asked, wait.was_steady) {
            self.start_early(app);
        }
    }

    fn end_wait(&mut self, app: AppKey) {
        self.end_turn(app);
        self.gangs.waits.remove(&app);
        // What it asks for beyond the gang is worth an offer now.
        self.reorder(app);
    }

    fn rows_less_members(
        &self,
        app: AppKey,
        update: &AskUpdate<'_>,
    ) -> Option<Vec<ResourceRequest>> {
        let ledger = &self.ledger;
        let mut met = BTreeMap::<(AskKey, Option<&str>), (u32, &Container)>::new();
        for member in self.members(app).into_iter().map(|key| &ledger.containers[key]) {
            let (node, ContainerState::Allocated(origin)) =
                (&ledger.nodes[member.node], member.state)
            else {
                continue;
            };
            if ledger.apps[app].refuses(node) {
                return None;
            }
            let places: &[Option<&str>] = match origin.locality {
                Locality::NodeLocal => &[None, Some(&node.rack), Some(&node.name)],
                Locality::RackLocal => &[None, Some(&node.rack)],
                Locality::OffSwitch => &[None],
            };
            places.iter().for_each(|&at| met.entry((member.key, at)).or_insert((0, member)).0 += 1);
        }
        let wishes: BTreeMap<_, _> = update.wishes.iter().map(|(key, it)| (*key, it)).collect();
        let less_members = |row: &ResourceRequest| {
            let Some(&(count, member)) = met.get(&(row.key, row.place.as_deref())) else {
                return Some(row.clone());
            };
            let is_alike = member.size == row.size
                && member.partition == row.partition
                && member.wishes.as_ref() == wishes.get(&row.key).copied();
            let count = row.count.checked_sub(count).filter(|_| is_alike || row.place.is_some())?;
            Some(ResourceRequest { count, ..row.clone() })
        };
        update.asks.iter().map(less_members).collect()
    }
}

/// An opportunistic container takes no room that a gang could wait for.
pub(super) fn is_task(container: &Container) -> bool {
    !container.is_am && !container.is_opportunistic()
}

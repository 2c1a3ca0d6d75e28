//! Gangs: requests that their AM receives whole, or not at all.
//!
//! A gang's *members* are ordinary containers, which stay in the allocation buffer until all are
//! there. Offers pass a waiting gang over. It is served by a round at each tick (`round.rs`): it
//! starts at once if all of it fits the free room, and else waits for its *turn*, in which it
//! gathers members and others are kept from the room that it lacks. A partition has one turn at a
//! time, and a gang without one holds nothing, so gangs cannot wait for each other.

mod holding;
mod limits;
mod packing;
mod prospects;
mod request;
mod round;
mod status;

use std::collections::{BTreeMap, BTreeSet};

use ryarn_conf::{GangSettings, GangTags};

use self::holding::Turn;
use self::prospects::Standing;
use self::request::is_task;
pub use self::status::{GangCause, GangStatus, Shortage};
use crate::{AppKey, Scheduler};

/// All that is known of gangs. Applications that are none have no entry.
#[derive(Debug, Default)]
pub(crate) struct Gangs {
    settings: GangSettings,
    tags: BTreeMap<AppKey, GangTags>,
    /// Those with a size whose current attempt is past its first gang.
    started: BTreeSet<AppKey>,
    /// Those of them that a restart would not know of yet.
    unstored: BTreeSet<AppKey>,
    waits: BTreeMap<AppKey, Wait>,
    /// At most two for each partition: one that gathers, and one that keeps new AMs out.
    turns: BTreeMap<AppKey, Turn>,
}

/// A gang, from its first ask until its AM is given it.
#[derive(Debug)]
struct Wait {
    /// In steady time, as the others.
    since_ms: u64,
    /// The containers that its AM has asked for, members included.
    asked: u64,
    /// Whether the AM's last call asked for more.
    has_grown: bool,
    /// Whether one of its calls has not.
    was_steady: bool,
    /// What the last round found.
    cause: GangCause,
    standing: Standing,
    /// How many of its turns have run out, and when it may have another.
    lapsed_turns: u32,
    rests_until_ms: u64,
    /// With very many gangs and nodes, not each is planned in each round.
    next_plan_ms: u64,
}

impl Gangs {
    pub fn new(settings: &GangSettings) -> Self {
        Self { settings: settings.clone(), ..Self::default() }
    }

    /// A gang that waits stays one, and gets the new times.
    pub fn refresh(&mut self, settings: &GangSettings) {
        self.settings = settings.clone();
    }

    #[inline]
    pub fn is_waiting(&self, app: AppKey) -> bool {
        !self.waits.is_empty() && self.waits.contains_key(&app)
    }

    /// Whether offers can go on as if there were no gangs.
    #[inline]
    pub fn are_quiet(&self) -> bool {
        self.waits.is_empty()
    }

    /// Whether room is being kept from ordinary offers.
    pub fn hold_room(&self) -> bool {
        !self.turns.is_empty()
    }

    /// Notes that an attempt has had containers, so that it need not ask for its size again.
    fn note_start(&mut self, app: AppKey) {
        if self.size_of(app).is_some() && self.started.insert(app) {
            self.unstored.insert(app);
        }
    }

    /// The same from the store.
    pub fn restore_start(&mut self, app: AppKey) {
        self.note_start(app);
        self.unstored.remove(&app);
    }

    pub fn end_attempt(&mut self, app: AppKey) {
        self.waits.remove(&app);
        self.turns.remove(&app);
        self.started.remove(&app);
        self.unstored.remove(&app);
    }

    pub fn forget(&mut self, app: AppKey) {
        self.tags.remove(&app);
    }

    #[inline]
    fn are_unused(&self) -> bool {
        self.tags.is_empty() && self.settings.queues_enabled.is_empty() && self.waits.is_empty()
    }

    fn size_of(&self, app: AppKey) -> Option<u32> {
        match self.tags.get(&app)? {
            GangTags::On { size, .. } => *size,
            GangTags::Off => None,
        }
    }

    fn wait_mut(&mut self, app: AppKey) -> &mut Wait {
        self.waits.get_mut(&app).expect("only a gang that waits is served")
    }
}

impl Scheduler {
    /// Takes note of an application's tags. It comes before its first attempt.
    pub fn tag_gang(&mut self, app: AppKey, tags: GangTags) {
        self.gangs.tags.insert(app, tags);
    }

    /// Whether an application has a gang that its AM has not been given.
    #[inline]
    pub fn gang_waits(&self, app: AppKey) -> bool {
        self.gangs.is_waiting(app)
    }

    /// Whether an application's tags or its queue make gangs of its requests.
    pub fn is_gang(&self, app: AppKey) -> bool {
        match self.gangs.tags.get(&app) {
            Some(tags) => *tags != GangTags::Off,
            None => {
                let leaf = &self.ledger.queues[self.ledger.apps[app].queue];
                self.gangs.settings.is_enabled_in(&leaf.path)
            }
        }
    }

    /// Checks that no member has been handed over, and that only those with a turn hold nodes.
    pub(crate) fn audit_gangs(&self) -> Result<(), String> {
        let Gangs { tags, started, waits, turns, .. } = &self.gangs;
        let is_known = tags.keys().all(|&app| self.ledger.apps.get(app).is_some())
            && started.iter().all(|app| tags.contains_key(app))
            && turns.keys().all(|app| waits.contains_key(app));
        if !is_known {
            return Err("a gang's entry has outlived it".into());
        }
        for &key in waits.keys() {
            let app = self.ledger.apps.get(key).filter(|app| app.attempt.is_some());
            let app = app.ok_or("a gang waits without an attempt")?;
            // On the nodes of an agreement, an opportunistic container can be promoted meanwhile.
            let tasks = self.ledger.containers_of(key).filter(|it| is_task(it) && it.version == 0);
            if tasks.count() != self.members(key).len() {
                return Err(format!("{} has been given part of its gang", app.id));
            }
            if !turns.contains_key(&key) && (!app.reservations.is_empty() || !app.claims.is_empty())
            {
                return Err(format!("the gang of {} holds nodes out of turn", app.id));
            }
        }
        let mut taken = Vec::new();
        for place in turns.values().flat_map(Turn::places) {
            if taken.contains(&place) {
                return Err(format!("two gangs have the turn for {place:?}"));
            }
            taken.push(place);
        }
        Ok(())
    }
}

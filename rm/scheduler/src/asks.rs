//! The ask table: what one attempt still wants, and where.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use ryarn_conf::Resource;

use crate::{PartitionKey, Wishes};

/// One row of an AM's request. It replaces the row with the same key and place.
#[derive(Clone, Debug, PartialEq)]
pub struct ResourceRequest {
    pub key: AskKey,
    /// A host or a rack; `None` is `*`, the row that says how many containers are wanted.
    pub place: Option<Arc<str>>,
    pub size: Resource,
    pub count: u32,
    /// On a rack's row, whether any host of the rack will do; on `*`, whether any rack will.
    pub relax_locality: bool,
    pub partition: PartitionKey,
}

/// Names a group of alike containers. Lower keys are served first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AskKey {
    pub priority: i32,
    pub request_id: i64,
}

/// How close a container is to where it was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Locality {
    NodeLocal,
    RackLocal,
    OffSwitch,
}

/// The rows that a grant used up: enough to put them back if the AM never gets the container.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    pub locality: Locality,
    pub rack_relaxes: bool,
    pub any_relaxes: bool,
    /// The partition that was asked for. A container on loan is in another.
    pub partition: PartitionKey,
}

/// What is wanted at one place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row {
    pub size: Resource,
    pub count: u32,
    pub relax_locality: bool,
}

/// All the rows of one key.
#[derive(Clone, Debug)]
pub struct Ask {
    /// The real demand. The other rows are preferences within it.
    pub any: Row,
    pub partition: PartitionKey,
    pub wait: Wait,
    /// The mean of the steady times at which the containers that it still wants were asked for.
    asked_ms: u64,
    /// By host or rack name.
    pub places: Places,
    /// If it is a SchedulingRequest.
    pub wishes: Option<Arc<Wishes>>,
}

/// How long an ask has waited for a better place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wait {
    /// The offers that it has let pass.
    pub missed_offers: u32,
    /// Under a policy that relaxes in steps, how far it has come.
    pub allowed: Option<Locality>,
    /// For an ask without a label, the offers since its last grant on a node without one.
    pub unlabelled_offers: u32,
}

pub type Places = HashMap<Arc<str>, Row>;

/// A number of containers of one size: the demand of one key.
#[derive(Clone, Copy, Debug)]
pub struct Demand {
    pub partition: PartitionKey,
    pub size: Resource,
    pub count: u32,
}

#[derive(Debug, Default)]
pub struct AskTable {
    /// The keys with demand, so that an offer visits no others.
    open: BTreeMap<AskKey, Ask>,
    /// Host and rack rows of keys without demand. They count again when the key has some.
    leftovers: BTreeMap<AskKey, Places>,
    rows: usize,
}

impl AskTable {
    /// How many rows it holds, of every kind.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// How many keys have demand.
    pub fn keys(&self) -> usize {
        self.open.len()
    }

    /// Whether no key has demand.
    #[inline]
    pub fn is_met(&self) -> bool {
        self.open.is_empty()
    }

    /// The keys with demand, in the order of service.
    pub fn open(&self) -> impl Iterator<Item = (&AskKey, &Ask)> {
        self.open.iter()
    }

    /// The same, from `first` on.
    pub fn open_from(&self, first: AskKey) -> impl Iterator<Item = (&AskKey, &Ask)> {
        self.open.range(first..)
    }

    /// The host and rack rows of the keys without demand.
    pub fn leftovers(&self) -> impl Iterator<Item = (&AskKey, &Places)> {
        self.leftovers.iter()
    }

    /// The next key with demand after `key`, or the first.
    #[inline]
    pub fn next_after(&self, key: Option<AskKey>) -> Option<(AskKey, &Ask)> {
        use std::ops::Bound::{Excluded, Unbounded};
        let next = match key {
            None => self.open.first_key_value(),
            Some(key) => self.open.range((Excluded(key), Unbounded)).next(),
        };
        next.map(|(key, ask)| (*key, ask))
    }

    /// A key's rows, if it has demand.
    pub fn get(&self, key: AskKey) -> Option<&Ask> {
        self.open.get(&key)
    }

    #[inline]
    pub fn set_wait(&mut self, key: AskKey, wait: Wait) {
        if let Some(ask) = self.open.get_mut(&key) {
            ask.wait = wait;
        }
    }

    /// Makes a SchedulingRequest of a key with demand. It has no host or rack rows.
    pub fn set_wishes(&mut self, key: AskKey, wishes: &Arc<Wishes>) {
        if let Some(ask) = self.open.get_mut(&key) {
            self.rows -= std::mem::take(&mut ask.places).len();
            ask.wishes = Some(Arc::clone(wishes));
        }
    }

    /// How many containers a key wants at a place, or in all.
    pub fn count(&self, key: AskKey, place: Option<&str>) -> u32 {
        let ask = self.open.get(&key);
        let row = match place {
            None => ask.map(|ask| &ask.any),
            Some(place) => {
                let places = ask.map(|ask| &ask.places).or_else(|| self.leftovers.get(&key));
                places.and_then(|places| places.get(place))
            }
        };
        row.map_or(0, |row| row.count)
    }

    /// Replaces a host's or a rack's row.
    pub fn set_place(&mut self, key: AskKey, place: &Arc<str>, row: Row) {
        let places = match self.open.get_mut(&key) {
            Some(ask) => &mut ask.places,
            None => self.leftovers.entry(key).or_default(),
        };
        self.rows -= places.len();
        match row.count {
            0 => places.remove(place),
            _ => places.insert(Arc::clone(place), row),
        };
        self.rows += places.len();
        if places.is_empty() {
            self.leftovers.remove(&key);
        }
    }

    /// Replaces the `*` row, and returns the demand that it replaced. A count of 0 deletes the
    /// key with all its rows.
    pub fn set_any(
        &mut self,
        key: AskKey,
        any: Row,
        partition: PartitionKey,
        now_ms: u64,
    ) -> Option<Demand> {
        if any.count == 0 {
            self.rows -= self.leftovers.remove(&key).map_or(0, |places| places.len());
            let ask = self.open.remove(&key)?;
            self.rows -= 1 + ask.places.len();
            return Some(ask.demand());
        }
        if let Some(ask) = self.open.get_mut(&key) {
            let before = ask.demand();
            let added = u64::from(any.count.saturating_sub(before.count));
            let waited_ms = now_ms.saturating_sub(ask.asked_ms);
            ask.asked_ms += waited_ms.saturating_mul(added) / u64::from(any.count);
            (ask.any, ask.partition) = (any, partition);
            return Some(before);
        }
        let places = self.leftovers.remove(&key).unwrap_or_default();
        let wait = Wait::default();
        self.open.insert(key, Ask { any, partition, wait, asked_ms: now_ms, places, wishes: None });
        self.rows += 1;
        None
    }

    /// Counts a grant against `key`. Returns the demand that it met, the rows that it used, when it
    /// was asked for, and its wishes.
    #[inline]
    pub fn satisfy(
        &mut self,
        key: AskKey,
        locality: Locality,
        [host, rack]: [&str; 2],
        after_grant: impl FnOnce(Wait) -> Wait,
    ) -> (Demand, Origin, u64, Option<Arc<Wishes>>) {
        let ask = self.open.get_mut(&key).expect("a placement names an open key");
        let any_relaxes = ask.any.relax_locality;
        let mut origin =
            Origin { locality, rack_relaxes: true, any_relaxes, partition: ask.partition };
        if locality != Locality::OffSwitch {
            self.rows -= ask.places.len();
            origin.rack_relaxes = ask.lower(rack);
            if locality == Locality::NodeLocal {
                ask.lower(host);
            }
            self.rows += ask.places.len();
        }
        ask.wait = after_grant(ask.wait);
        let (met, asked_ms) = (Demand { count: 1, ..ask.demand() }, ask.asked_ms);
        let wishes = ask.wishes.clone();
        ask.any.count -= 1;
        if ask.any.count == 0 {
            self.rows -= 1;
            let places = self.open.remove(&key).map(|ask| ask.places);
            self.leftovers.extend(places.filter(|places| !places.is_empty()).map(|p| (key, p)));
        }
        (met, origin, asked_ms, wishes)
    }
}

impl Ask {
    #[inline]
    pub fn demand(&self) -> Demand {
        Demand { partition: self.partition, size: self.any.size, count: self.any.count }
    }

    /// Takes one from a place's row, and says whether the row relaxes locality.
    pub(crate) fn lower(&mut self, place: &str) -> bool {
        let Some(row) = self.places.get_mut(place) else {
            return true;
        };
        let relaxes = row.relax_locality;
        row.count -= 1;
        if row.count == 0 {
            self.places.remove(place);
        }
        relaxes
    }
}

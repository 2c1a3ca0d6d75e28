//! The ask table, kept as `AMRMClient` keeps it: a row is sent whenever it has changed, with the
//! absolute number of requests that are open.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use super::{Locality, NodeIndex, RackIndex, Request, Size, TaskId, Topology};

/// What a granted container echoes of its ask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AskKey {
    pub priority: i32,
    pub request_id: i64,
}

/// The resource name of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    Node(NodeIndex),
    Rack(RackIndex),
    Any,
}

/// One `ResourceRequest`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    pub key: AskKey,
    pub place: Place,
    pub size: Size,
    pub count: u32,
}

#[derive(Default)]
pub(super) struct AskTable {
    groups: BTreeMap<AskKey, Group>,
    /// Requests are numbered in the order of their making.
    next_number: u64,
    first_unsent: u64,
}

/// The request that a container meets.
pub(super) struct Match {
    pub task: TaskId,
    pub locality: Locality,
    pub sent_at: Option<Duration>,
}

struct Group {
    size: Size,
    open: BTreeMap<u64, Open>,
    /// The open requests that prefer each node and rack.
    preferring: HashMap<Place, BTreeSet<u64>>,
    changed: BTreeSet<Place>,
}

struct Open {
    task: TaskId,
    places: Vec<Place>,
    sent_at: Option<Duration>,
}

impl AskTable {
    pub fn add(&mut self, request: Request, topology: &Topology) {
        let group = self.groups.entry(request.key).or_insert_with(|| Group {
            size: request.size,
            open: BTreeMap::new(),
            preferring: HashMap::new(),
            changed: BTreeSet::new(),
        });
        let near = |&node| [Place::Node(node), Place::Rack(topology.rack(node))];
        let places: Vec<_> = request.nodes.iter().flat_map(near).collect();
        for &place in &places {
            let numbers = group.preferring.entry(place).or_default();
            numbers.insert(self.next_number);
            group.changed.insert(place);
        }
        group.changed.insert(Place::Any);
        let open = Open { task: request.task, places, sent_at: None };
        group.open.insert(self.next_number, open);
        self.next_number += 1;
    }

    /// Closes the oldest of the requests that are nearest to `node`, if one is open.
    pub fn meet(&mut self, key: AskKey, node: NodeIndex, topology: &Topology) -> Option<Match> {
        let group = self.groups.get_mut(&key)?;
        let oldest = |place, locality| Some((*group.preferring.get(&place)?.first()?, locality));
        let (number, locality) = oldest(Place::Node(node), Locality::NodeLocal)
            .or_else(|| oldest(Place::Rack(topology.rack(node)), Locality::RackLocal))
            .or_else(|| Some((*group.open.first_key_value()?.0, Locality::Any)))?;
        let open = group.close(number)?;
        Some(Match {
            task: open.task,
            locality: match open.places.is_empty() {
                true => Locality::NoPreference,
                false => locality,
            },
            sent_at: open.sent_at,
        })
    }

    /// The rows that have changed since the last call, which is taken to leave at `now`.
    pub fn take_changes(&mut self, now: Duration) -> Vec<Row> {
        let mut rows = Vec::new();
        for (&key, group) in &mut self.groups {
            for (_, open) in group.open.range_mut(self.first_unsent..) {
                open.sent_at = Some(now);
            }
            while let Some(place) = group.changed.pop_first() {
                let count = match place {
                    Place::Any => group.open.len(),
                    _ => group.preferring.get(&place).map_or(0, BTreeSet::len),
                };
                rows.push(Row { key, place, size: group.size, count: count as u32 });
            }
        }
        self.first_unsent = self.next_number;
        rows
    }

    /// Has every row sent again.
    pub fn resend(&mut self) {
        for group in self.groups.values_mut() {
            group.changed.extend(group.preferring.keys());
            group.changed.insert(Place::Any);
        }
    }

    /// Sets every row to zero.
    pub fn withdraw(&mut self) {
        self.resend();
        for group in self.groups.values_mut() {
            group.open.clear();
            group.preferring.clear();
        }
    }

    pub fn open_requests(&self) -> usize {
        self.groups.values().map(|group| group.open.len()).sum()
    }

    /// When the oldest open request was sent.
    pub fn waiting_since(&self) -> Option<Duration> {
        let oldest = |group: &Group| group.open.first_key_value()?.1.sent_at;
        self.groups.values().filter_map(oldest).min()
    }
}

impl Group {
    fn close(&mut self, number: u64) -> Option<Open> {
        let open = self.open.remove(&number)?;
        for place in &open.places {
            if let Some(numbers) = self.preferring.get_mut(place) {
                numbers.remove(&number);
                if numbers.is_empty() {
                    self.preferring.remove(place);
                }
            }
            self.changed.insert(*place);
        }
        self.changed.insert(Place::Any);
        Some(open)
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{SIZE, topology};
    use super::Place::{Any, Node, Rack};
    use super::*;

    const KEY: AskKey = AskKey { priority: 20, request_id: 0 };

    /// Even nodes are in rack 0 and odd ones in rack 1.
    fn table(preferences: &[&[NodeIndex]]) -> AskTable {
        let mut table = AskTable::default();
        for (task, nodes) in preferences.iter().enumerate() {
            let request = Request { task, key: KEY, size: SIZE, nodes: nodes.to_vec() };
            table.add(request, &topology(6, 2));
        }
        table
    }

    fn changes(table: &mut AskTable) -> Vec<(Place, u32)> {
        let rows = table.take_changes(Duration::ZERO);
        rows.iter().map(|row| (row.place, row.count)).collect()
    }

    fn meet(table: &mut AskTable, node: NodeIndex) -> Option<(TaskId, Locality)> {
        let met = table.meet(KEY, node, &topology(6, 2))?;
        Some((met.task, met.locality))
    }

    #[test]
    fn rows_are_absolute_and_sent_once_per_change() {
        let mut table = table(&[&[0, 2], &[2]]);
        let all = [(Node(0), 1), (Node(2), 2), (Rack(0), 2), (Any, 2)];
        assert_eq!(changes(&mut table), all);
        assert_eq!(changes(&mut table), []);
        table.resend();
        assert_eq!(changes(&mut table), all);
        meet(&mut table, 0);
        let fewer = [(Node(0), 0), (Node(2), 1), (Rack(0), 1), (Any, 1)];
        assert_eq!(changes(&mut table), fewer);
        table.withdraw();
        assert_eq!(changes(&mut table), [(Node(2), 0), (Rack(0), 0), (Any, 0)]);
    }

    #[test]
    fn a_container_goes_to_the_nearest_request() {
        let mut table = table(&[&[0], &[], &[2], &[1]]);
        assert_eq!(meet(&mut table, 2), Some((2, Locality::NodeLocal)));
        assert_eq!(meet(&mut table, 3), Some((3, Locality::RackLocal)));
        assert_eq!(meet(&mut table, 3), Some((0, Locality::Any)));
        assert_eq!(meet(&mut table, 3), Some((1, Locality::NoPreference)));
        assert_eq!(meet(&mut table, 3), None);
    }
}

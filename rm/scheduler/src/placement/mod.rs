//! Which queue an application goes to. These are pure functions of the rules and the queue tree.

use ryarn_conf::{CapacitySettings, FairSettings, Principal};

/// The queues that exist now, dynamic ones included.
pub trait QueueTree {
    /// A queue by its full path, or by its short name while that is unique.
    /// The Fair Scheduler's rules ask for full paths only.
    fn find(&self, name_or_path: &str) -> Found<'_>;
}

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Found<'a> {
    Missing,
    /// Several queues have this short name.
    Ambiguous,
    Queue {
        path: &'a str,
        is_leaf: bool,
        is_dynamic: bool,
        creates: Creates,
    },
}

/// How a Capacity Scheduler queue creates children on demand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Creates {
    No,
    V1,
    V2 { max_depth: u32 },
}

/// What the rules know of an application.
#[derive(Clone, Copy, Debug)]
pub struct PlacementRequest<'a> {
    pub user: &'a Principal,
    /// As submitted; `default` if none was named.
    pub queue: &'a str,
    pub application_name: &'a str,
}

/// The full path that the mapping rules give, maybe of a queue to be created. With `None` the
/// submitted queue stands. An error is a rejection.
pub fn capacity_queue(
    _settings: &CapacitySettings,
    _request: &PlacementRequest<'_>,
    _tree: &dyn QueueTree,
) -> Result<Option<String>, String> {
    Ok(None)
}

/// The full path that the placement rules give, maybe of a queue to be created. An error is a
/// rejection.
pub fn fair_queue(
    _settings: &FairSettings,
    request: &PlacementRequest<'_>,
    _tree: &dyn QueueTree,
) -> Result<String, String> {
    Err(format!("no rule places the queue {}", request.queue))
}

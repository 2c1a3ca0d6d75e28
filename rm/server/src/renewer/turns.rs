//! Bounds the calls to NameNodes, so that no silent one and no user can take all the turns.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use ryarn_conf::FileSystem;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Of one user to one file system.
const MOST_IN_A_LANE: usize = 8;
const MOST_OF_A_USER: usize = 64;
/// The whole has room for this many file systems at their limit, and for 1,024 calls at the least.
const FILE_SYSTEMS: usize = 16;

/// Calls of this user, to these NameNodes; `None` for any.
type Scope = (Option<Arc<str>>, Option<String>);

pub struct Turns {
    most_to_a_file_system: usize,
    scopes: Mutex<Scopes>,
}

#[derive(Default)]
struct Scopes {
    limits: HashMap<Scope, Arc<Semaphore>>,
    /// With this many, those that nobody uses are dropped.
    sweep_at: usize,
}

impl Turns {
    pub fn new(most_to_a_file_system: usize) -> Self {
        Self { most_to_a_file_system, scopes: Mutex::default() }
    }

    /// The turn lasts until it is dropped.
    pub async fn take(&self, user: &Arc<str>, target: &FileSystem) -> Vec<OwnedSemaphorePermit> {
        // By address, since `tokens_conf` can give any NameNodes the name of the site's own.
        let (user, target) = (Some(Arc::clone(user)), Some(format!("{:?}", target.name_nodes)));
        // Narrowest first: who waits then holds little of what others need.
        let scopes = [
            ((user.clone(), target.clone()), MOST_IN_A_LANE),
            ((user, None), MOST_OF_A_USER),
            ((None, target), self.most_to_a_file_system),
            ((None, None), (FILE_SYSTEMS * self.most_to_a_file_system).max(1024)),
        ];
        let mut turn = Vec::new();
        for (scope, most) in scopes {
            turn.extend(self.limit(scope, most).acquire_owned().await);
        }
        turn
    }

    fn limit(&self, scope: Scope, most: usize) -> Arc<Semaphore> {
        let mut scopes = self.scopes.lock().unwrap_or_else(PoisonError::into_inner);
        if scopes.limits.len() >= scopes.sweep_at {
            scopes.limits.retain(|_, limit| Arc::strong_count(limit) > 1);
            scopes.sweep_at = 2 * scopes.limits.len() + 64;
        }
        Arc::clone(scopes.limits.entry(scope).or_insert_with(|| Semaphore::new(most).into()))
    }
}

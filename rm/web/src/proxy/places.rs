//! How many requests may be under way, so that silent AMs cannot use up the port.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ryarn_cluster::ApplicationId;

const MOST_PER_APPLICATION: usize = 256;
const MOST: usize = 1024;

/// The requests under way, by application.
#[derive(Clone, Default)]
pub(super) struct Places(Arc<Mutex<HashMap<ApplicationId, usize>>>);

/// One request's place, until this is dropped.
pub(super) struct Place {
    places: Places,
    id: ApplicationId,
}

impl Places {
    /// A place, or the limit that is reached.
    pub fn take(&self, id: ApplicationId) -> Result<Place, String> {
        let mut taken = self.lock();
        if taken.get(&id).is_some_and(|&count| count >= MOST_PER_APPLICATION) {
            return Err(format!("{MOST_PER_APPLICATION} requests to {id} are under way"));
        }
        if taken.values().sum::<usize>() >= MOST {
            return Err(format!("{MOST} requests to applications are under way"));
        }
        *taken.entry(id).or_default() += 1;
        Ok(Place { places: self.clone(), id })
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<ApplicationId, usize>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut taken = self.places.lock();
        if let Some(count @ 2..) = taken.remove(&self.id) {
            taken.insert(self.id, count - 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_application_has_a_limit_and_so_have_all() {
        let places = Places::default();
        let id = |number| ApplicationId { cluster_timestamp: 1, number };
        let fill = |number| std::iter::from_fn(|| places.take(id(number)).ok()).collect::<Vec<_>>();
        let taken = [1, 2, 3, 4, 5].map(fill);
        assert_eq!(taken.each_ref().map(Vec::len), [256, 256, 256, 256, 0]);
        drop(taken);
        assert!(places.lock().is_empty());
    }
}

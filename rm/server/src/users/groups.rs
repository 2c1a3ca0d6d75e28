//! Users' groups: the static overrides, else the operating system's, remembered for a while.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use hadoop_proto::{Exception, RemoteError};
use ryarn_conf::GroupSettings;
use tokio::sync::Semaphore;

const MOST_CACHED_USERS: usize = 10_000;
/// No system has a longer name, so a user with one has no groups.
const LONGEST_USER: usize = 256;
/// A look-up cannot be cancelled, so a directory that hangs must not get every blocking thread.
const MOST_LOOKUPS: usize = 4;
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);

/// The primary group comes first.
type Names = Vec<Arc<str>>;
type Lookup = fn(&str) -> Result<Names, String>;

pub struct Groups {
    /// Shared with the look-ups, so that one which ends after its time limit still counts.
    cache: Arc<Mutex<Cache>>,
    lookups: Arc<Semaphore>,
    lookup: Lookup,
    timeout: Duration,
}

struct Cache {
    settings: GroupSettings,
    found: HashMap<String, (Instant, Names)>,
    /// Goes up with each refresh, which disowns the look-ups under way.
    generation: u64,
}

impl Groups {
    pub fn new(settings: GroupSettings) -> Self {
        let cache = Cache { settings, found: HashMap::new(), generation: 0 };
        Self {
            cache: Arc::new(Mutex::new(cache)),
            lookups: Arc::new(Semaphore::new(MOST_LOOKUPS)),
            lookup: system_groups,
            timeout: LOOKUP_TIMEOUT,
        }
    }

    /// An unknown user has none. If the system fails to answer, its last answer stands. Without
    /// one the call fails, since a guess could put an application in the wrong queue.
    pub async fn of(&self, user: &str) -> Result<Names, RemoteError> {
        if let Some(names) = lock(&self.cache).fresh(user) {
            return Ok(names);
        }
        let answer = tokio::time::timeout(self.timeout, self.look_up(user)).await;
        let answer = answer.unwrap_or_else(|_| Err(format!("no answer in {:?}", self.timeout)));
        answer.or_else(|cause| {
            let fault = format!("the groups of user {user:?} cannot be looked up: {cause}");
            tracing::warn!("{fault}");
            let last = lock(&self.cache).found.get(user).cloned();
            last.map(|(_, names)| names).ok_or_else(|| Exception::Yarn.with(fault))
        })
    }

    /// Forgets every answer, and takes new settings.
    pub fn refresh(&self, settings: GroupSettings) {
        let mut cache = lock(&self.cache);
        cache.settings = settings;
        cache.found.clear();
        cache.generation += 1;
    }

    async fn look_up(&self, user: &str) -> Result<Names, String> {
        let permit = Arc::clone(&self.lookups).acquire_owned().await;
        let (cache, lookup, user) = (Arc::clone(&self.cache), self.lookup, user.to_owned());
        let task = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            // Another call may have fetched them while this one waited for its turn.
            if let Some(names) = lock(&cache).fresh(&user) {
                return Ok(names);
            }
            let generation = lock(&cache).generation;
            let names = lookup(&user)?;
            lock(&cache).remember(generation, user, names.clone());
            Ok(names)
        });
        task.await.map_err(|error| error.to_string())?
    }
}

impl Cache {
    fn fresh(&self, user: &str) -> Option<Names> {
        if let Some(names) = self.settings.static_overrides.get(user) {
            return Some(names.iter().map(|name| name.as_str().into()).collect());
        }
        if user.len() > LONGEST_USER || user.contains('\0') {
            return Some(Names::new());
        }
        let (since, names) = self.found.get(user)?;
        let kept_s = match names.is_empty() {
            true => self.settings.negative_cache_secs,
            false => self.settings.cache_secs,
        };
        (since.elapsed().as_secs() < kept_s).then(|| names.clone())
    }

    fn remember(&mut self, generation: u64, user: String, names: Names) {
        if generation != self.generation {
            return;
        }
        if self.found.len() >= MOST_CACHED_USERS {
            // Unknown users go first: anyone can make up any number of them.
            self.found.retain(|_, (_, names)| !names.is_empty());
            if self.found.len() > MOST_CACHED_USERS * 9 / 10 {
                self.found.clear();
            }
        }
        self.found.insert(user, (Instant::now(), names));
    }
}

fn lock(cache: &Mutex<Cache>) -> MutexGuard<'_, Cache> {
    cache.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(not(target_vendor = "apple"))]
fn system_groups(name: &str) -> Result<Names, String> {
    use nix::errno::Errno;
    use nix::unistd::{Group, User, getgrouplist};

    let user = match User::from_name(name) {
        Ok(Some(user)) => user,
        // Some name services report an unknown user as an error.
        Ok(None) | Err(Errno::ENOENT | Errno::ESRCH) => return Ok(Names::new()),
        Err(error) => return Err(error.to_string()),
    };
    let name = std::ffi::CString::new(name).map_err(|error| error.to_string())?;
    let mut ids = getgrouplist(&name, user.gid).map_err(|error| error.to_string())?;
    ids.retain(|&id| id != user.gid);
    ids.insert(0, user.gid);
    let mut names = Names::new();
    for id in ids {
        match Group::from_gid(id) {
            Ok(Some(group)) => names.push(group.name.into()),
            Ok(None) | Err(Errno::ENOENT | Errno::ESRCH) => {}
            Err(error) => return Err(format!("group {id}: {error}")),
        }
    }
    Ok(names)
}

#[cfg(target_vendor = "apple")]
fn system_groups(_: &str) -> Result<Names, String> {
    Err("on macOS, list the user in hadoop.user.group.static.mapping.overrides".into())
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    fn groups(settings: GroupSettings, lookup: Lookup) -> Groups {
        Groups { lookup, ..Groups::new(settings) }
    }

    #[tokio::test]
    async fn an_answer_is_kept_until_a_refresh() {
        static CALLS: AtomicU32 = AtomicU32::new(0);
        let groups = groups(GroupSettings::default(), |_| {
            Ok(vec![CALLS.fetch_add(1, Ordering::Relaxed).to_string().into()])
        });
        assert_eq!(groups.of("dr.who").await, Ok(vec![]));
        assert_eq!(groups.of("ann").await, Ok(vec!["0".into()]));
        assert_eq!(groups.of("ann").await, Ok(vec!["0".into()]));
        groups.refresh(GroupSettings::default());
        assert_eq!(groups.of("ann").await, Ok(vec!["1".into()]));
    }

    #[tokio::test]
    async fn without_an_answer_the_last_one_stands_or_the_call_fails() {
        let settings = GroupSettings { cache_secs: 0, ..GroupSettings::default() };
        let mut groups = groups(settings, |_| Ok(vec!["staff".into()]));
        groups.of("ann").await.unwrap();
        // As if every look-up so far were hanging.
        groups.lookups = Arc::new(Semaphore::new(0));
        groups.timeout = Duration::from_millis(1);
        assert_eq!(groups.of("ann").await, Ok(vec!["staff".into()]));
        let error = groups.of("bob").await.unwrap_err();
        assert!(error.message.contains("cannot be looked up: no answer"));
    }

    #[test]
    fn unknown_users_do_not_crowd_out_known_ones() {
        let groups = Groups::new(GroupSettings::default());
        let mut cache = lock(&groups.cache);
        cache.remember(0, "ann".into(), vec!["staff".into()]);
        for number in 0..3 * MOST_CACHED_USERS {
            cache.remember(0, number.to_string(), Names::new());
        }
        assert!(cache.found.len() <= MOST_CACHED_USERS);
        assert_eq!(cache.fresh("ann"), Some(vec!["staff".into()]));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn the_system_knows_root_and_no_number_or_option() {
        assert_eq!(&*system_groups("root").unwrap()[0], "root");
        for name in ["0", "--help", "no such user"] {
            assert_eq!(system_groups(name), Ok(vec![]));
        }
    }
}

//! Why a gang waits, and for how long it may.

use std::sync::Arc;

use ryarn_conf::{GangTags, Resource};

use crate::{AppKey, ApplicationId, Scheduler};

/// A gang that its AM has not been given.
#[derive(Clone, Debug, PartialEq)]
pub struct GangStatus {
    /// How many containers make it.
    pub size: u64,
    pub asked: u64,
    /// The containers that are kept for it, and their sum.
    pub members: (usize, Resource),
    pub reserved_nodes: usize,
    /// The containers that are being preempted for it.
    pub victims: usize,
    pub cause: GangCause,
    pub waited_ms: u64,
    pub timeout_ms: u64,
    /// The tag or the key that sets that.
    pub timeout_setting: String,
}

/// Why a gang waits.
#[derive(Clone, Debug, PartialEq)]
pub enum GangCause {
    /// Its AM has asked for fewer containers than its tag says.
    TooFewAsks,
    /// It has no size, and each of its AM's calls has asked for more.
    StillAsking,
    /// Its attempt may not start yet, or it runs only on the nodes of its agreement.
    HeldLikeAnyRequest,
    /// It would not fit if all else ended, so nothing is held for it.
    CannotFit(Shortage),
    /// It fits only when some AMs have ended.
    AwaitsAms(Shortage),
    /// This application's gang has the turn, or is next.
    Behind(ApplicationId),
    /// Its queue's gangs have had their part, and others wait.
    Yields,
    /// Its turn ran out.
    Rests { left_ms: u64 },
    /// It has the turn. Without a shortage, the free room is too scattered.
    Gathering(Option<Shortage>),
    /// The next round looks at it.
    Next,
    /// Only its AM's next call is missing.
    Whole,
}

/// What a gang has too little room in. `lacking` is what it still needs, beside `used`.
#[derive(Clone, Debug, PartialEq)]
pub enum Shortage {
    Partition {
        label: Arc<str>,
        lacking: Resource,
        used: Resource,
        total: Resource,
    },
    Queue {
        path: Arc<str>,
        lacking: Resource,
        used: Resource,
        maximum: Resource,
        setting: Option<String>,
    },
    User {
        lacking: Resource,
        used: Resource,
        limit: Resource,
        setting: Option<String>,
    },
    /// `left_over` is the size of a member without a place, and `is_choosy` says that its ask rules
    /// out some nodes.
    Nodes {
        wanted: u32,
        placed: u32,
        left_over: Resource,
        is_choosy: bool,
    },
    TooManyMembers,
}

impl Scheduler {
    /// `None` unless the application has a gang that waits.
    pub fn gang_status(&self, key: AppKey, steady_ms: u64) -> Option<GangStatus> {
        let (ledger, wait) = (&self.ledger, self.gangs.waits.get(&key)?);
        let (app, members) = (&ledger.apps[key], self.members(key));
        let (timeout_ms, timeout_setting) = self.gang_timeout(key);
        let cause = match (self.need_of(key), &wait.cause) {
            (Err(cause), _) => cause,
            (_, GangCause::TooFewAsks | GangCause::StillAsking | GangCause::Whole) => {
                GangCause::Next
            }
            (_, cause) => cause.clone(),
        };
        let claims = app.claims.iter().map(|id| &ledger.claims[id]);
        Some(GangStatus {
            size: self.gang_size(key),
            asked: wait.asked,
            members: (members.len(), members.iter().map(|&it| ledger.containers[it].size).sum()),
            reserved_nodes: app.reservations.values().map(|held| held.nodes.len()).sum(),
            victims: claims.flat_map(|claim| claim.live_victims(ledger)).count(),
            cause,
            waited_ms: steady_ms.saturating_sub(wait.since_ms),
            timeout_ms,
            timeout_setting,
        })
    }

    /// The gangs whose time is up. The caller ends their applications.
    pub fn overdue_gangs(&self, steady_ms: u64) -> Vec<(AppKey, GangStatus)> {
        let is_late = |&app: &AppKey| {
            self.is_granting()
                && steady_ms >= self.gangs.waits[&app].since_ms + self.gang_timeout(app).0
        };
        let late = self.gangs.waits.keys().copied().filter(is_late);
        let late = late.filter_map(|app| Some((app, self.gang_status(app, steady_ms)?)));
        late.filter(|(_, status)| status.cause != GangCause::Whole).collect()
    }

    fn gang_timeout(&self, app: AppKey) -> (u64, String) {
        match self.gangs.tags.get(&app) {
            Some(&GangTags::On { timeout_ms: Some(ms), .. }) => (ms, "the tag gang.timeout".into()),
            _ => {
                let leaf = &self.ledger.queues[self.ledger.apps[app].queue];
                self.gangs.settings.timeout_in(&leaf.path)
            }
        }
    }
}

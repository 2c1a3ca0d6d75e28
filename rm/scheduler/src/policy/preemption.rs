//! What a policy decides about preemption: who is short, and who may lose a container for them.

use ryarn_conf::Resource;

use crate::preemption::{Draft, Request};
use crate::{AppKey, Container, Ground, Ledger, NodeKey, Now, PartitionKey, QueueKey, UserKey};

/// The tests read usage from a [`Draft`], and shares from the last [`survey`](Self::survey).
pub(crate) trait PreemptionPolicy {
    /// The time between rounds; `None` if nothing is preempted.
    fn round_interval_ms(&self) -> Option<u64> {
        None
    }

    /// Works out what everyone is due as things stand.
    fn survey(&mut self, _ledger: &Ledger, _now: Now) -> Survey {
        Survey::default()
    }

    /// Whether the request's application is owed one more such container.
    fn is_due(&self, _draft: &Draft<'_>, _request: &Request) -> bool {
        false
    }

    /// Whether the node may be cleared for the request.
    fn may_clear(&self, _ledger: &Ledger, _request: &Request, _node: NodeKey) -> bool {
        true
    }

    /// Whether the pace allows another of the application's containers to be warned. In a round,
    /// it never turns true again.
    fn can_pay(&self, _draft: &Draft<'_>, _case: &Case, _app: AppKey) -> bool {
        true
    }

    /// Whether the victim may be killed for the request, which is short of `lack`.
    fn may_take(
        &self,
        _draft: &Draft<'_>,
        _request: &Request,
        _victim: &Container,
        _lack: &Resource,
    ) -> bool {
        false
    }

    /// What a user may hold and still be given a container.
    fn user_ceiling(
        &self,
        _ledger: &Ledger,
        _user: UserKey,
        _partition: PartitionKey,
    ) -> Option<Resource> {
        None
    }
}

/// What a round has to work on.
#[derive(Debug, Default)]
pub(crate) struct Survey {
    /// The most pressing first.
    pub cases: Vec<Case>,
    /// Applications whose reservations keep others from their share.
    pub overreaching: Vec<AppKey>,
    /// How much may be under warning at once, on one ground and those before it.
    pub limit: Option<Resource>,
    pub observes_only: bool,
    /// Whether it is the engine's, for advance reservations. They go before the policy's claims.
    pub is_for_pools: bool,
}

/// Who is short on one ground in one partition, and who has too much.
#[derive(Debug)]
pub(crate) struct Case {
    pub ground: Ground,
    pub partition: PartitionKey,
    /// From the warning to the kill.
    pub wait_ms: u64,
    pub shortfalls: Vec<Shortfall>,
    /// In the order in which they give up containers.
    pub payers: Vec<AppKey>,
}

/// A leaf with applications that may be owed something.
#[derive(Debug)]
pub(crate) struct Shortfall {
    pub leaf: QueueKey,
    /// The leaf that holds the least of this is served first.
    pub share: Resource,
    /// In their order of service.
    pub apps: Vec<AppKey>,
    /// Whether the one that holds the least goes first instead.
    pub takes_turns: bool,
}

//! What goes into the core, and what comes out.

use std::sync::Arc;

use bytes::Bytes;

use crate::{
    ApplicationId, ApplicationState, AttemptId, AttemptState, Audited, CallError, CallId, Caller,
    ContainerId, Fate, Grant, KeyKind, MasterKey, NodeAddress, NodeState, Record, Reply, Request,
    SlaAnswer, SlaWork, Submission, Summary,
};

/// Something that has happened.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "nearly every event is a call")]
pub enum Event {
    /// Answered by one [`Effect::Reply`] with the same id, now or after a later event.
    Call {
        id: CallId,
        caller: Caller,
        request: Request,
    },
    /// The time that [`Effect::WakeIn`] asked for has come.
    Tick,
    /// Every write up to this one is durable.
    Stored {
        ticket: u64,
    },
    /// A write has failed. The driver tries it again, before all later ones; the next
    /// [`Event::Stored`] says that the store works.
    StoreFailed {
        cause: String,
    },
    KeyMade {
        kind: KeyKind,
        bytes: [u8; 8],
    },
    /// The NodeManager's answer, or why there was none.
    AmLaunched {
        attempt: AttemptId,
        result: Result<(), String>,
    },
    /// A new application's delegation tokens are in order, or why they are not.
    TokensRenewed {
        id: ApplicationId,
        result: Result<(), String>,
    },
    Sla(Box<SlaAnswer>),
}

/// Something that the core wants done.
#[derive(Debug)]
pub enum Effect {
    Reply {
        id: CallId,
        result: Result<Reply, CallError>,
    },
    /// Send [`Event::Tick`] after this long. One is outstanding at any time.
    WakeIn {
        ms: u64,
    },
    /// Write a record, after all earlier ones, then send [`Event::Stored`].
    Store {
        ticket: u64,
        record: Box<Record>,
    },
    /// Send [`Event::KeyMade`] with random bytes.
    MakeKey {
        kind: KeyKind,
    },
    /// Start an AM, then send [`Event::AmLaunched`].
    LaunchAm(Box<AmLaunch>),
    /// Stop an AM's container, or give up starting it. Failure needs no answer.
    StopAm(Box<AmContainer>),
    /// Do it off the loop, then send [`Event::Sla`].
    Sla(Box<SlaWork>),
    /// Only in a secure cluster.
    Renewal(Box<crate::RenewalWork>),
    Notice(Box<Notice>),
}

/// An AM's container, and the key that lets us call its node.
#[derive(Clone, Debug)]
pub struct AmContainer {
    pub submission: Arc<Submission>,
    pub container: Grant,
    pub nm_key: MasterKey,
}

/// All that it takes to start an AM.
#[derive(Clone, Debug)]
pub struct AmLaunch {
    pub am: AmContainer,
    /// The submission, as the client encoded it.
    pub context: Bytes,
    pub submit_ms: u64,
    pub container_key: MasterKey,
    pub am_rm_key: MasterKey,
    pub token_expiry_ms: u64,
}

/// A change that operators should be able to read about.
#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    Node {
        address: Arc<NodeAddress>,
        state: NodeState,
        cause: Arc<str>,
    },
    Application {
        id: ApplicationId,
        user: Arc<str>,
        queue: Arc<str>,
        state: ApplicationState,
        diagnostics: Arc<str>,
    },
    Attempt {
        id: AttemptId,
        state: AttemptState,
        diagnostics: Arc<str>,
    },
    /// A container is, or would be, preempted for `gainer`.
    Preemption {
        fate: Fate,
        victim: ContainerId,
        gainer: ApplicationId,
        diagnostics: Arc<str>,
    },
    /// Its queue's guarantee has shrunk, and no longer has room for it.
    ReservationDropped {
        id: crate::ReservationId,
        plan: Arc<str>,
    },
    /// The wait after a restart is over.
    SchedulingResumed {
        waited_ms: u64,
        /// The known nodes that are not back; `None` if they were not known.
        missing_nodes: Option<usize>,
    },
    /// Of agreements and rented nodes.
    Sla {
        is_warning: bool,
        text: String,
    },
    Audit(Box<Audited>),
    Summary(Box<Summary>),
    KeyRolled {
        kind: KeyKind,
        id: i32,
    },
}

//! What is stored, and what waits for the store.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use bytes::Bytes;

use crate::{
    ApplicationId, ApplicationState, AttemptId, AttemptState, CallError, CallId, Cluster, Effect,
    FinalStatus, Grant, HostAttributes, KeyKind, Label, MasterKey, NodeId, QueueConf, Reply,
    Resource, SlaWork, Submission, keep_end,
};

/// What a record takes beyond its texts and its context, at the most.
const FIXED_BYTES: usize = 2048;
/// What a submission must leave free in its record, for its queue's path and its diagnostics.
const SPARE_BYTES: usize = 4096;

/// One write to the state store.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "an effect carries it in a box")]
pub enum Record {
    Application(ApplicationRecord),
    Attempt(AttemptRecord),
    RemoveAttempt(AttemptId),
    /// With its attempts.
    RemoveApplication(ApplicationId),
    AmRmKeys {
        current: MasterKey,
        next: Option<MasterKey>,
    },
    Delegation(crate::DelegationRecord),
    Labels(LabelsRecord),
    /// Those that administrators have given.
    Attributes(Vec<HostAttributes>),
    KnownNodes(KnownNodesRecord),
    Reservation(Arc<crate::Reservation>),
    RemoveReservation {
        plan: Arc<str>,
        id: crate::ReservationId,
    },
    Sla(ryarn_sla::Record),
    QueueConf(QueueConf),
}

/// An application, as a restart needs it.
#[derive(Clone, Debug)]
pub struct ApplicationRecord {
    pub submission: Arc<Submission>,
    /// The submission, as the client encoded it.
    pub context: Bytes,
    /// The queue and the priority in force, which replace those of the context.
    pub queue: Arc<str>,
    pub priority: i32,
    pub submit_ms: u64,
    pub launch_ms: u64,
    pub finish_ms: u64,
    /// When its lifetime ends.
    pub deadline_ms: Option<u64>,
    /// Only a final state is stored.
    pub final_state: Option<ApplicationState>,
    pub diagnostics: Arc<str>,
}

/// An attempt, as a restart needs it.
#[derive(Clone, Debug)]
pub struct AttemptRecord {
    pub id: AttemptId,
    pub am: Option<Grant>,
    pub client_key: crate::ClientKey,
    pub start_ms: u64,
    pub finish_ms: u64,
    /// Only a final state is stored.
    pub final_state: Option<AttemptState>,
    pub final_status: Option<FinalStatus>,
    pub tracking_url: Option<Arc<str>>,
    pub diagnostics: Arc<str>,
    pub am_exit_status: i32,
    pub resource_seconds: Resource,
    /// The part of them that preempted containers had used.
    pub preempted_seconds: Resource,
    pub containers_granted: i64,
}

/// The node labels, and who has them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LabelsRecord {
    pub labels: Vec<Label>,
    /// As in [`ReplaceLabels`](crate::ReplaceLabels).
    pub nodes: Vec<(NodeId, String)>,
}

/// The nodes that a restart waits for.
#[derive(Clone, Debug, PartialEq)]
pub struct KnownNodesRecord {
    /// It holds only for the next activation: another ResourceManager would not keep it.
    pub epoch: u64,
    /// `None` while nodes are joining.
    pub nodes: Option<Vec<NodeId>>,
}

/// A step that promises something, and so waits until the writes before it are durable.
#[derive(Debug)]
pub(crate) enum AfterStore {
    Answer(CallId, Box<Reply>),
    /// The answer to a submission.
    Accept(CallId, ApplicationId),
    Admit(ApplicationId),
    Launch(AttemptId),
    ShowOutcome(ApplicationId),
    AnnounceAmKey(MasterKey),
    /// A machine must not be rented unless a restart would know of it.
    Errand(Box<ryarn_sla::Errand>),
}

#[derive(Debug, Default)]
pub(crate) struct Writes {
    issued: u64,
    stored: u64,
    waiting: VecDeque<(u64, AfterStore)>,
    /// Why the store fails, while it does.
    failure: Option<String>,
    /// The most that one record of an application or an attempt may take.
    pub most_record_bytes: Option<usize>,
}

impl Writes {
    /// Takes `step` once every write so far is durable.
    pub fn then(&mut self, step: AfterStore) {
        self.waiting.push_back((self.issued, step));
    }

    pub fn confirm(&mut self, ticket: u64) {
        self.stored = self.stored.max(ticket);
        self.failure = None;
    }
}

impl Cluster {
    pub(crate) fn store(&mut self, mut record: Record) {
        self.writes.most_record_bytes.inspect(|&most| record.cut_to(most));
        self.writes.issued += 1;
        self.effects.push(Effect::Store { ticket: self.writes.issued, record: Box::new(record) });
    }

    /// Refuses a submission that the store cannot take.
    pub(crate) fn check_storable(
        &self,
        submission: &Submission,
        context: &[u8],
    ) -> Result<(), CallError> {
        let (id, bytes) = (submission.id, application_bytes(submission, context) + SPARE_BYTES);
        if let Some(most) = self.writes.most_record_bytes.filter(|&most| bytes > most) {
            return Err(CallError::InvalidSubmission(format!(
                "{id} is too large to be stored: it needs {bytes} bytes, and a record can have \
                 {most} (yarn.resourcemanager.zk-max-znode-size.bytes)"
            )));
        }
        let failure = self.writes.failure.clone();
        failure.map_or(Ok(()), |cause| Err(CallError::StoreUnavailable { id, cause }))
    }

    /// Refuses the submissions that wait for the store. All else goes on waiting.
    pub(crate) fn store_failed(&mut self, cause: String) {
        let mut refused = BTreeSet::new();
        self.writes.waiting.retain(|(_, step)| {
            let &AfterStore::Accept(call, id) = step else { return true };
            if self.apps.is_stored(id) {
                return true;
            }
            let result = Err(CallError::StoreUnavailable { id, cause: cause.clone() });
            self.effects.push(Effect::Reply { id: call, result });
            refused.insert(id);
            false
        });
        self.writes.waiting.retain(|(_, step)| {
            !matches!(step, AfterStore::Admit(id) | AfterStore::ShowOutcome(id) if refused.contains(id))
        });
        for id in refused {
            self.apps.withdraw(id);
            self.end_agreement(id);
            self.store(Record::RemoveApplication(id));
        }
        self.writes.failure = Some(cause);
    }

    #[inline]
    pub(crate) fn resume_stored(&mut self) {
        let stored = self.writes.stored;
        while let Some((_, step)) =
            self.writes.waiting.pop_front_if(|(ticket, _)| *ticket <= stored)
        {
            match step {
                AfterStore::Answer(id, reply) => {
                    self.effects.push(Effect::Reply { id, result: Ok(*reply) });
                }
                AfterStore::Accept(id, application) => {
                    self.apps.mark_stored(application);
                    self.effects.push(Effect::Reply { id, result: Ok(Reply::Done(())) });
                }
                AfterStore::Admit(id) => self.renew_then_admit(id),
                AfterStore::Launch(attempt) => self.launch(attempt),
                AfterStore::ShowOutcome(id) => self.show_outcome(id),
                AfterStore::Errand(errand) => {
                    self.effects.push(Effect::Sla(Box::new(SlaWork::Run(*errand))));
                }
                AfterStore::AnnounceAmKey(key) => self.announce_key(KeyKind::AmRm, key),
            }
        }
    }
}

impl Record {
    /// Cuts the texts that peers have supplied, so that the encoded record has at most `most` bytes.
    fn cut_to(&mut self, most: usize) {
        let (diagnostics, taken) = match self {
            Self::Application(record) => {
                let bytes = application_bytes(&record.submission, &record.context);
                (&mut record.diagnostics, bytes + record.queue.len())
            }
            Self::Attempt(record) => {
                record.tracking_url.take_if(|url| FIXED_BYTES + url.len() > most / 2);
                let url_bytes = record.tracking_url.as_ref().map_or(0, |url| url.len());
                (&mut record.diagnostics, FIXED_BYTES + url_bytes)
            }
            _ => return,
        };
        let room = most.saturating_sub(taken);
        if diagnostics.len() > room {
            *diagnostics = keep_end(diagnostics, room).into();
        }
    }
}

/// The most that an application's record takes without its queue and its diagnostics.
fn application_bytes(submission: &Submission, context: &[u8]) -> usize {
    let real_user = submission.real_user.as_ref().map_or(0, String::len);
    let caller_context = submission.caller_context.as_ref().map_or(0, Bytes::len);
    FIXED_BYTES + context.len() + submission.user.len() + real_user + caller_context
}

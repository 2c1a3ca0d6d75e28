//! Reading records, be they ours or Hadoop's.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use hadoop_proto::Message;
use hadoop_proto::yarn::*;
use ryarn_cluster::{
    ApplicationId, ApplicationRecord, ApplicationState, AskKey, AttemptId, AttemptRecord,
    AttemptState, ExecutionType, FinalStatus, Grant, KnownNodesRecord, LabelsRecord, MasterKey,
    NodeAddress, QueueConf, Record, Resource, Submission, exit_status,
};
use ryarn_conf::{MAX_AMOUNT, Principal};
use ryarn_store::Key;

use super::{KnownNodesProto, QueueConfProto, RawContext, application_key, attempt_key, tokens};
use crate::wire::{NOT_AVAILABLE, Wire, attributes, ids, labels};

pub(super) type Decoded<T> = Result<T, Box<dyn Error>>;

/// Leaves room for the attempts that follow.
const LAST_ATTEMPT: i32 = i32::MAX / 2;

/// A record that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BadRecord {
    pub key: Key,
    pub fault: String,
}

impl fmt::Display for BadRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match &self.key {
            Key::Application { id, attempt } => attempt.as_ref().unwrap_or(id).as_str(),
            Key::Reservation { id, .. } => id,
            Key::AmRmKeys => "the AMRM keys",
            Key::DelegationKey(_) | Key::DelegationToken(_) | Key::DelegationSequence => {
                &self.key.to_string()
            }
            Key::Labels => "the node labels",
            Key::Attributes => "the node attributes",
            Key::QueueConf => "the queues",
            Key::KnownNodes => "the known nodes",
            Key::Sla(name) => name,
        };
        write!(f, "the record of {} cannot be read: {}", name.escape_debug(), self.fault)
    }
}

impl Wire {
    /// Decodes what a store has. `owner_of` gives a user's groups, for the placement rules.
    ///
    /// An attempt that cannot be read is also given as one that failed, so that its number is not
    /// used again while its AM may run.
    pub fn stored_records(
        &self,
        entries: Vec<(Key, Vec<u8>)>,
        mut owner_of: impl FnMut(&str) -> Arc<Principal>,
    ) -> (Vec<Record>, Vec<BadRecord>) {
        let (mut records, mut bad) = (Vec::with_capacity(entries.len()), Vec::new());
        for (key, value) in entries {
            let decoded = match &key {
                Key::Application { attempt: None, .. } => {
                    self.stored_application(&key, &value, &mut owner_of).map(Record::Application)
                }
                Key::Application { .. } => self.stored_attempt(&key, &value).map(Record::Attempt),
                Key::Reservation { plan, id } => self.reservation_record(plan, id, &value),
                Key::AmRmKeys => stored_keys(&value),
                Key::DelegationKey(id) => tokens::stored_key(*id, &value),
                Key::DelegationToken(number) => tokens::stored_token(*number, &value),
                Key::DelegationSequence => tokens::stored_last_number(&value),
                Key::Labels => stored_labels(&value).map(Record::Labels),
                Key::Attributes => stored_attributes(&value),
                Key::Sla(name) => stored_sla(name, &value),
                Key::QueueConf => stored_queue_conf(&value).map(Record::QueueConf),
                Key::KnownNodes => stored_nodes(&value).map(Record::KnownNodes),
            };
            match decoded {
                Ok(record) => records.push(record),
                Err(fault) => {
                    let record = BadRecord { key, fault: fault.to_string() };
                    records.extend(stand_in(&record).map(Record::Attempt));
                    bad.push(record);
                }
            }
        }
        (records, bad)
    }

    fn stored_application(
        &self,
        key: &Key,
        value: &[u8],
        owner_of: &mut impl FnMut(&str) -> Arc<Principal>,
    ) -> Decoded<ApplicationRecord> {
        let mut data = ApplicationStateDataProto::decode(value)?;
        let context = data.application_submission_context.take().ok_or("it has no context")?;
        let user = data.user.as_deref().filter(|user| !user.is_empty()).ok_or("it has no user")?;
        let final_state = data.application_state.map(final_state).transpose()?;
        let owner = if final_state.is_some() {
            Arc::new(Principal::new(user, &[]))
        } else {
            owner_of(user)
        };
        let submission =
            self.submission(context, owner, data.real_user.clone(), data.caller_context.as_ref())?;
        if application_key(submission.id) != *key {
            return Err(format!("it describes {}", submission.id).into());
        }
        if final_state.is_none() {
            check_am(&submission)?;
        }
        let submit_ms = millis(data.submit_time());
        // Hadoop stores the end of a lifetime only from the first launch on.
        let deadline_ms = (data.application_timeouts.last().map(|end| millis(end.timeout())))
            .or(submission.lifetime_ms.map(|lifetime_ms| submit_ms + lifetime_ms));
        Ok(ApplicationRecord {
            context: RawContext::decode(value)?.parts.concat().into(),
            queue: submission.queue.as_str().into(),
            priority: submission.priority.unwrap_or(0),
            submit_ms,
            launch_ms: millis(data.launch_time()),
            finish_ms: millis(data.finish_time()),
            deadline_ms,
            final_state,
            diagnostics: self.stored_diagnostics(data.diagnostics.as_deref()),
            submission: submission.into(),
        })
    }

    fn reservation_record(&self, plan: &str, name: &str, value: &[u8]) -> Decoded<Record> {
        let id: ryarn_cluster::ReservationId = name.parse()?;
        if id.to_string() != name {
            return Err(format!("it would be stored as {id}").into());
        }
        let state = ReservationAllocationStateProto::decode(value)?;
        Ok(Record::Reservation(self.stored_reservation(plan, id, state)?.into()))
    }

    fn stored_attempt(&self, key: &Key, value: &[u8]) -> Decoded<AttemptRecord> {
        let mut data = ApplicationAttemptStateDataProto::decode(value)?;
        let id = ids::attempt(data.attempt_id)?;
        if attempt_key(id) != *key || !(1..=LAST_ATTEMPT).contains(&id.number) {
            return Err(format!("it describes {id}").into());
        }
        let am = data.master_container.take().map(|am| self.stored_am(am)).transpose()?;
        if let Some(am) = am.as_ref().filter(|am| am.id.attempt() != id) {
            return Err(format!("its AM is {}", am.id).into());
        }
        let used = Resource::new(data.memory_seconds(), data.vcore_seconds());
        let preempted =
            Resource::new(data.preempted_memory_seconds(), data.preempted_vcore_seconds());
        let tracking_url = data.final_tracking_url.as_deref();
        Ok(AttemptRecord {
            id,
            am,
            client_key: tokens::stored_client_key(data.app_attempt_tokens()),
            start_ms: millis(data.start_time()),
            finish_ms: millis(data.finish_time()),
            final_state: data.app_attempt_state.map(final_attempt_state).transpose()?,
            final_status: (data.final_application_status)
                .map(|_| final_status(data.final_application_status())),
            tracking_url: tracking_url
                .filter(|url| !["", NOT_AVAILABLE].contains(url))
                .map(Into::into),
            diagnostics: self.stored_diagnostics(data.diagnostics.as_deref()),
            am_exit_status: data.am_container_exit_status(),
            resource_seconds: self.stored_seconds(used, &data.application_resource_usage_map),
            preempted_seconds: self.stored_seconds(preempted, &data.preempted_resource_usage_map),
            containers_granted: data.total_allocated_containers().into(),
        })
    }

    fn stored_am(&self, container: ContainerProto) -> Decoded<Grant> {
        let size = self.resource(container.resource.as_ref().ok_or("its AM has no size")?)?;
        check_size(size)?;
        let id = ids::node(container.node_id.clone())?;
        let node = NodeAddress {
            address: id.to_string(),
            http_address: container.node_http_address().to_owned(),
            token_service: id.to_string().to_lowercase(),
            id,
        };
        Ok(Grant {
            id: ids::container(container.id)?,
            node: node.into(),
            size,
            key: AskKey {
                priority: container.priority.unwrap_or_default().priority(),
                request_id: container.allocation_request_id(),
            },
            created_ms: 0,
            version: container.version(),
            execution_type: ExecutionType::Guaranteed,
            label: None,
            tags: None,
        })
    }

    /// Older records have only memory and vcores, in fields of their own.
    fn stored_seconds(&self, mut seconds: Resource, by_name: &[StringLongMapProto]) -> Resource {
        for entry in by_name {
            if let Some(index) = self.settings.resource_types.index_of(&entry.key) {
                seconds[index] = entry.value;
            }
        }
        seconds
    }

    fn stored_diagnostics(&self, text: Option<&str>) -> Arc<str> {
        self.diagnostics(text.unwrap_or_default()).into()
    }
}

fn stored_keys(value: &[u8]) -> Decoded<Record> {
    let key = |proto: MasterKeyProto| -> Decoded<MasterKey> {
        let bytes = proto.bytes().try_into();
        let bytes = bytes.map_err(|_| format!("a key has {} bytes, not 8", proto.bytes().len()))?;
        Ok(MasterKey { id: proto.key_id(), bytes })
    };
    let data = AmrmTokenSecretManagerStateProto::decode(value)?;
    Ok(Record::AmRmKeys {
        current: key(data.current_master_key.ok_or("it has no current key")?)?,
        next: data.next_master_key.map(key).transpose()?,
    })
}

fn stored_labels(mut value: &[u8]) -> Decoded<LabelsRecord> {
    let labels = labels::add(Message::decode_length_delimited(&mut value)?)?.labels;
    // Hadoop writes the nodes only if it is the one to label them.
    let nodes = match value.is_empty() {
        true => Vec::new(),
        false => labels::replace(Message::decode_length_delimited(value)?)?.nodes,
    };
    Ok(LabelsRecord { labels, nodes })
}

/// Recovery needs this record before all others, since the settings depend on it.
pub fn stored_queue_conf(value: &[u8]) -> Decoded<QueueConf> {
    let QueueConfProto { version, properties } = Message::decode(value)?;
    Ok(QueueConf { version, properties: properties.into() })
}

fn stored_attributes(value: &[u8]) -> Decoded<Record> {
    let stored = GetNodesToAttributesResponseProto::decode(value)?;
    let hosts = attributes::hosts(stored.nodes_to_attributes)?.into_iter();
    Ok(Record::Attributes(hosts.map(|(host, attributes)| (host, attributes.into())).collect()))
}

fn stored_sla(name: &str, value: &[u8]) -> Decoded<Record> {
    let entry: ryarn_sla::Entry = serde_json::from_slice(value)?;
    if entry.name() != name {
        return Err(format!("it describes {:?}", entry.name()).into());
    }
    Ok(Record::Sla(ryarn_sla::Record { name: name.into(), entry: Some(entry) }))
}

fn stored_nodes(value: &[u8]) -> Decoded<KnownNodesRecord> {
    let KnownNodesProto { epoch, is_listed, nodes } = Message::decode(value)?;
    let nodes = nodes.into_iter().map(|node| ids::node(Some(node))).collect::<Result<_, _>>()?;
    Ok(KnownNodesRecord { epoch, nodes: is_listed.then_some(nodes) })
}

/// What the core takes for granted about the AM of a live application.
fn check_am(submission: &Submission) -> Decoded<()> {
    let Some(asks) = &submission.am_asks else { return Ok(()) };
    let mut anywhere = asks.iter().filter(|ask| ask.place.is_none());
    match (anywhere.next(), anywhere.next()) {
        (Some(any), None) => check_size(any.size),
        _ => Err("its AM has neither a size nor exactly one request for *".into()),
    }
}

fn check_size(size: Resource) -> Decoded<()> {
    match size.0.iter().all(|amount| (0..=MAX_AMOUNT).contains(amount)) {
        true => Ok(()),
        false => Err("the size of its AM is negative, or impossibly large".into()),
    }
}

fn final_state(state: i32) -> Decoded<ApplicationState> {
    use RmAppStateProto::*;
    match state.try_into() {
        Ok(RmappFinished) => Ok(ApplicationState::Finished),
        Ok(RmappFailed) => Ok(ApplicationState::Failed),
        Ok(RmappKilled) => Ok(ApplicationState::Killed),
        _ => Err(format!("its state, {state}, is not a final one").into()),
    }
}

fn final_attempt_state(state: i32) -> Decoded<AttemptState> {
    use RmAppAttemptStateProto::*;
    match state.try_into() {
        Ok(RmattemptFinished) => Ok(AttemptState::Finished),
        Ok(RmattemptFailed) => Ok(AttemptState::Failed),
        Ok(RmattemptKilled) => Ok(AttemptState::Killed),
        _ => Err(format!("its state, {state}, is not a final one").into()),
    }
}

fn final_status(status: FinalApplicationStatusProto) -> FinalStatus {
    use FinalApplicationStatusProto::*;
    match status {
        AppUndefined => FinalStatus::Undefined,
        AppSucceeded => FinalStatus::Succeeded,
        AppFailed => FinalStatus::Failed,
        AppKilled => FinalStatus::Killed,
        AppEnded => FinalStatus::Ended,
    }
}

fn millis(time: i64) -> u64 {
    time.max(0) as u64
}

/// A failed attempt in place of one that cannot be read. It does not count against the limit.
fn stand_in(bad: &BadRecord) -> Option<AttemptRecord> {
    let Key::Application { attempt: Some(name), .. } = &bad.key else { return None };
    let mut parts = name.strip_prefix("appattempt_")?.split('_');
    let application = ApplicationId {
        cluster_timestamp: parts.next()?.parse().ok()?,
        number: parts.next()?.parse().ok()?,
    };
    let id: AttemptId = application.attempt(parts.next()?.parse().ok()?);
    (attempt_key(id) == bad.key && (1..=LAST_ATTEMPT).contains(&id.number)).then(|| AttemptRecord {
        id,
        am: None,
        client_key: ryarn_cluster::ClientKey::Derived,
        start_ms: 0,
        finish_ms: 0,
        final_state: Some(AttemptState::Failed),
        final_status: None,
        tracking_url: None,
        diagnostics: bad.to_string().into(),
        am_exit_status: exit_status::ABORTED,
        resource_seconds: Resource::ZERO,
        preempted_seconds: Resource::ZERO,
        containers_granted: 0,
    })
}

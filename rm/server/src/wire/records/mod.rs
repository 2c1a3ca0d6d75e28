//! The core's records as Hadoop's recovery messages.

mod read;
#[cfg(test)]
mod tests;
mod tokens;

use hadoop_proto::Message;
use hadoop_proto::yarn::*;
use prost::encoding::{decode_key, skip_field};
use ryarn_cluster::{
    ApplicationId, ApplicationRecord, ApplicationState, AttemptId, AttemptRecord, AttemptState,
    Label, LabelsRecord, NodeId, Record,
};
use ryarn_conf::QueueProperties;
use ryarn_store::{Key, Write};

pub use self::read::{BadRecord, stored_queue_conf};
use super::applications::{final_status, url};
use super::resources::saturate;
use super::tracker::key_proto;
use super::{Wire, attributes, ids};

/// `ApplicationStateDataProto`, for its submission context alone, which is kept as it came.
#[derive(prost::Message)]
struct RawContext {
    /// A message that is written in several parts is their concatenation.
    #[prost(bytes = "vec", repeated, tag = "2")]
    parts: Vec<Vec<u8>>,
}

/// `ApplicationSubmissionContextProto`, for the ACLs of its launch context alone.
#[derive(prost::Message)]
struct AclsOnly {
    #[prost(message, tag = "5")]
    spec: Option<LaunchAcls>,
}

#[derive(prost::Message)]
struct LaunchAcls {
    #[prost(message, repeated, tag = "6")]
    acls: Vec<ApplicationAclMapProto>,
}

/// The known nodes, for which Hadoop has no record.
#[derive(prost::Message)]
struct KnownNodesProto {
    #[prost(uint64, tag = "1")]
    epoch: u64,
    #[prost(bool, tag = "2")]
    is_listed: bool,
    #[prost(message, repeated, tag = "3")]
    nodes: Vec<NodeIdProto>,
}

/// Mutable queues, which Hadoop keeps in stores of their own.
#[derive(prost::Message)]
struct QueueConfProto {
    #[prost(uint64, tag = "1")]
    version: u64,
    #[prost(btree_map = "string, string", tag = "2")]
    properties: QueueProperties,
}

impl Wire {
    pub fn store_write(&self, record: &Record) -> Write {
        match record {
            Record::Application(record) => {
                Write::Put(application_key(record.submission.id), application(record))
            }
            Record::Attempt(record) => {
                Write::Put(attempt_key(record.id), self.attempt(record).encode_to_vec())
            }
            Record::RemoveAttempt(id) => Write::Remove(attempt_key(*id)),
            Record::RemoveApplication(id) => Write::Remove(application_key(*id)),
            Record::AmRmKeys { current, next } => {
                let keys = AmrmTokenSecretManagerStateProto {
                    current_master_key: Some(key_proto(*current)),
                    next_master_key: next.map(key_proto),
                };
                Write::Put(Key::AmRmKeys, keys.encode_to_vec())
            }
            Record::Delegation(record) => tokens::write(record),
            Record::Labels(record) => Write::Put(Key::Labels, labels(record)),
            Record::Attributes(hosts) => {
                Write::Put(Key::Attributes, attributes::by_host(hosts).encode_to_vec())
            }
            Record::Reservation(it) => {
                let state = self.reservation_state(it, true);
                Write::Put(reservation_key(&it.plan, it.id), state.encode_to_vec())
            }
            Record::RemoveReservation { plan, id } => Write::Remove(reservation_key(plan, *id)),
            Record::Sla(ryarn_sla::Record { name, entry }) => match entry {
                Some(entry) => {
                    let json = serde_json::to_vec(entry).expect("an entry is plain data");
                    Write::Put(Key::Sla(name.clone()), json)
                }
                None => Write::Remove(Key::Sla(name.clone())),
            },
            Record::QueueConf(conf) => {
                let (version, properties) = (conf.version, (*conf.properties).clone());
                Write::Put(Key::QueueConf, QueueConfProto { version, properties }.encode_to_vec())
            }
            Record::KnownNodes(record) => {
                let known = KnownNodesProto {
                    epoch: record.epoch,
                    is_listed: record.nodes.is_some(),
                    nodes: record.nodes.iter().flatten().map(ids::node_proto).collect(),
                };
                Write::Put(Key::KnownNodes, known.encode_to_vec())
            }
        }
    }

    fn attempt(&self, record: &AttemptRecord) -> ApplicationAttemptStateDataProto {
        let state = record.final_state.map(|state| match state {
            AttemptState::Killed => RmAppAttemptStateProto::RmattemptKilled,
            AttemptState::Failed => RmAppAttemptStateProto::RmattemptFailed,
            _ => RmAppAttemptStateProto::RmattemptFinished,
        });
        ApplicationAttemptStateDataProto {
            attempt_id: Some(ids::attempt_proto(record.id)),
            master_container: record.am.as_ref().map(|am| self.container(am)),
            app_attempt_tokens: Some(self.attempt_credentials(record)),
            app_attempt_state: state.map(Into::into),
            final_tracking_url: Some(url(record.tracking_url.as_ref())),
            diagnostics: Some(record.diagnostics.to_string()),
            start_time: Some(record.start_ms as i64),
            finish_time: Some(record.finish_ms as i64),
            final_application_status: record.final_status.map(final_status),
            am_container_exit_status: Some(record.am_exit_status),
            memory_seconds: Some(record.resource_seconds.memory_mb()),
            vcore_seconds: Some(record.resource_seconds.vcores()),
            application_resource_usage_map: self.seconds_map(&record.resource_seconds),
            preempted_memory_seconds: Some(record.preempted_seconds.memory_mb()),
            preempted_vcore_seconds: Some(record.preempted_seconds.vcores()),
            preempted_resource_usage_map: self.seconds_map(&record.preempted_seconds),
            total_allocated_containers: Some(saturate(record.containers_granted)),
        }
    }
}

fn application(record: &ApplicationRecord) -> Vec<u8> {
    let submission = &record.submission;
    let state = record.final_state.map(|state| match state {
        ApplicationState::Killed => RmAppStateProto::RmappKilled,
        ApplicationState::Failed => RmAppStateProto::RmappFailed,
        _ => RmAppStateProto::RmappFinished,
    });
    let lifetime = |ms: u64| ApplicationTimeoutMapProto {
        application_timeout_type: Some(ApplicationTimeoutTypeProto::AppTimeoutLifetime.into()),
        timeout: Some(ms as i64),
    };
    let rest = ApplicationStateDataProto {
        application_submission_context: None,
        submit_time: Some(record.submit_ms as i64),
        start_time: Some(record.submit_ms as i64),
        launch_time: Some(record.launch_ms as i64),
        finish_time: Some(record.finish_ms as i64),
        user: Some(submission.user.to_string()),
        real_user: submission.real_user.clone(),
        application_state: state.map(Into::into),
        diagnostics: Some(record.diagnostics.to_string()),
        caller_context: submission
            .caller_context
            .clone()
            .and_then(|bytes| Message::decode(bytes).ok()),
        application_timeouts: record.deadline_ms.map(lifetime).into_iter().collect(),
    };
    [RawContext { parts: vec![context(record)] }.encode_to_vec(), rest.encode_to_vec()].concat()
}

/// The submitted context with the queue and priority in force, and with the fields that we do not
/// know. An ended application's loses what only a launch needs, its credentials among that.
fn context(record: &ApplicationRecord) -> Vec<u8> {
    const PRIORITY: u32 = 4;
    const QUEUE: u32 = 3;
    const AM_CONTAINER_SPEC: u32 = 5;
    let has_ended = record.final_state.is_some();
    let mut kept = Vec::with_capacity(record.context.len());
    for (number, field) in fields(&record.context) {
        if !(matches!(number, PRIORITY | QUEUE) || has_ended && number == AM_CONTAINER_SPEC) {
            kept.extend_from_slice(field);
        }
    }
    let spec = has_ended.then(|| AclsOnly::decode(&*record.context).ok()?.spec).flatten();
    let has_spec = !has_ended && fields(&kept).any(|(number, _)| number == AM_CONTAINER_SPEC);
    // Hadoop's recovery fails on a context without one, even for an unmanaged AM.
    let am_container_spec = (!has_spec).then(|| ContainerLaunchContextProto {
        application_ac_ls: spec.map(|spec| spec.acls).unwrap_or_default(),
        ..Default::default()
    });
    let changes = ApplicationSubmissionContextProto {
        queue: Some(record.queue.to_string()),
        priority: Some(PriorityProto { priority: Some(record.priority) }),
        am_container_spec,
        ..Default::default()
    };
    kept.extend(changes.encode_to_vec());
    kept
}

/// The fields of a message that has been decoded before: each one's number, and all its bytes.
fn fields(mut message: &[u8]) -> impl Iterator<Item = (u32, &[u8])> {
    std::iter::from_fn(move || {
        let start = message;
        let (number, kind) = decode_key(&mut message).ok()?;
        skip_field(kind, number, &mut message, Default::default()).ok()?;
        Some((number, &start[..start.len() - message.len()]))
    })
}

/// As Hadoop's label store has them in its mirror file.
fn labels(record: &LabelsRecord) -> Vec<u8> {
    let label = |label: &Label| NodeLabelProto {
        name: Some(label.name.clone()),
        is_exclusive: Some(label.is_exclusive),
    };
    let node = |(node, label): &(NodeId, String)| NodeIdToLabelsProto {
        node_id: Some(ids::node_proto(node)),
        node_labels: Vec::from_iter((!label.is_empty()).then(|| label.clone())),
    };
    let add = AddToClusterNodeLabelsRequestProto {
        node_labels: record.labels.iter().map(label).collect(),
        ..Default::default()
    };
    let replace = ReplaceLabelsOnNodeRequestProto {
        node_to_labels: record.nodes.iter().map(node).collect(),
        ..Default::default()
    };
    [add.encode_length_delimited_to_vec(), replace.encode_length_delimited_to_vec()].concat()
}

fn application_key(id: ApplicationId) -> Key {
    Key::Application { id: id.to_string(), attempt: None }
}

fn reservation_key(plan: &str, id: ryarn_cluster::ReservationId) -> Key {
    Key::Reservation { plan: plan.to_owned(), id: id.to_string() }
}

fn attempt_key(id: AttemptId) -> Key {
    Key::Application { id: id.application.to_string(), attempt: Some(id.to_string()) }
}

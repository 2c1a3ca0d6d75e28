//! The core's records as Hadoop's recovery messages.

use hadoop_proto::Message;
use hadoop_proto::token::Credentials;
use hadoop_proto::yarn::*;
use ryarn_cluster::{
    ApplicationId, ApplicationRecord, ApplicationState, AttemptId, AttemptRecord, AttemptState,
    Record,
};
use ryarn_store::{Key, Write};

use super::applications::{final_status, url};
use super::resources::saturate;
use super::tracker::key_proto;
use super::{Wire, ids};

/// `ApplicationStateDataProto`, for its submission context alone, which is kept as it came.
#[derive(prost::Message)]
struct RawContext {
    #[prost(bytes = "vec", tag = "2")]
    context: Vec<u8>,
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
            // Hadoop does not let an attempt's AM back in unless this is there, be it empty.
            app_attempt_tokens: Some(Credentials::default().encode().into()),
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
            total_allocated_containers: Some(saturate(record.containers_granted)),
            ..Default::default()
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
    [
        RawContext {
            context: context(record),
        }
        .encode_to_vec(),
        rest.encode_to_vec(),
    ]
    .concat()
}

/// The submitted context with the queue and priority in force. An ended application's loses what
/// only a launch needs, its credentials among that.
fn context(record: &ApplicationRecord) -> Vec<u8> {
    let priority = Some(PriorityProto {
        priority: Some(record.priority),
    });
    let queue = Some(record.queue.to_string());
    let ended = record
        .final_state
        .and_then(|_| ApplicationSubmissionContextProto::decode(record.context.clone()).ok());
    let Some(context) = ended else {
        let changes = ApplicationSubmissionContextProto {
            queue,
            priority,
            ..Default::default()
        };
        return [&record.context[..], &changes.encode_to_vec()].concat();
    };
    let application_ac_ls = context
        .am_container_spec
        .map(|spec| spec.application_ac_ls)
        .unwrap_or_default();
    let am_container_spec = Some(ContainerLaunchContextProto {
        application_ac_ls,
        ..Default::default()
    });
    ApplicationSubmissionContextProto {
        queue,
        priority,
        am_container_spec,
        ..context
    }
    .encode_to_vec()
}

fn application_key(id: ApplicationId) -> Key {
    Key::Application {
        id: id.to_string(),
        attempt: None,
    }
}

fn attempt_key(id: AttemptId) -> Key {
    Key::Application {
        id: id.application.to_string(),
        attempt: Some(id.to_string()),
    }
}

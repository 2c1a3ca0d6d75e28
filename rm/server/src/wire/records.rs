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
    [RawContext { context: context(record) }.encode_to_vec(), rest.encode_to_vec()].concat()
}

/// The submitted context with the queue and priority in force. An ended application's loses what
/// only a launch needs, its credentials among that.
fn context(record: &ApplicationRecord) -> Vec<u8> {
    let priority = Some(PriorityProto { priority: Some(record.priority) });
    let queue = Some(record.queue.to_string());
    let ended = record
        .final_state
        .and_then(|_| ApplicationSubmissionContextProto::decode(record.context.clone()).ok());
    let Some(context) = ended else {
        let changes = ApplicationSubmissionContextProto { queue, priority, ..Default::default() };
        return [&record.context[..], &changes.encode_to_vec()].concat();
    };
    let application_ac_ls =
        context.am_container_spec.map(|spec| spec.application_ac_ls).unwrap_or_default();
    let am_container_spec =
        Some(ContainerLaunchContextProto { application_ac_ls, ..Default::default() });
    ApplicationSubmissionContextProto { queue, priority, am_container_spec, ..context }
        .encode_to_vec()
}

fn application_key(id: ApplicationId) -> Key {
    Key::Application { id: id.to_string(), attempt: None }
}

fn attempt_key(id: AttemptId) -> Key {
    Key::Application { id: id.application.to_string(), attempt: Some(id.to_string()) }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use hadoop_proto::ipc::server::{AuthMethod, Call, Caller};
    use hadoop_proto::methods::SubmitApplication;
    use ryarn_cluster::{FinalStatus, MasterKey, Resource};
    use ryarn_conf::{Principal, Settings};

    use super::*;

    fn wire() -> Wire {
        Wire::new(Arc::new(Settings::from_pairs([("a", "b")]).unwrap()), 7)
    }

    fn stored<M: Message + Default>(record: Record) -> (Key, M) {
        let Write::Put(key, value) = wire().store_write(&record) else { panic!("it is a removal") };
        (key, M::decode(&*value).unwrap())
    }

    fn stored_application(final_state: Option<ApplicationState>) -> ApplicationStateDataProto {
        let request = SubmitApplicationRequestProto {
            application_submission_context: Some(ApplicationSubmissionContextProto {
                application_id: Some(ApplicationIdProto::new(7, 1)),
                am_container_spec: Some(ContainerLaunchContextProto {
                    tokens: Some("secret".into()),
                    ..Default::default()
                }),
                ..Default::default()
            }),
        };
        let caller = Caller {
            user: "owner".into(),
            real_user: None,
            auth_method: AuthMethod::Simple,
            token_identifier: None,
            peer: ([127, 0, 0, 1], 1).into(),
        };
        let call = Call::new::<SubmitApplication>(caller.into(), request.encode_to_vec().into());
        let owner = Arc::new(Principal::new("owner", &[]));
        let submit = wire().submit(&call, owner).unwrap();
        let (key, data) = stored(Record::Application(ApplicationRecord {
            submission: submit.submission,
            context: submit.context,
            queue: "root.moved".into(),
            priority: 3,
            submit_ms: 10,
            launch_ms: 0,
            finish_ms: 0,
            deadline_ms: Some(99),
            final_state,
            diagnostics: "".into(),
        }));
        assert_eq!(key, Key::Application { id: "application_7_0001".into(), attempt: None });
        data
    }

    #[test]
    fn a_live_application_has_no_state_and_keeps_its_credentials() {
        let data = stored_application(None);
        assert_eq!((data.application_state, data.user(), data.submit_time()), (None, "owner", 10));
        assert_eq!(data.application_timeouts[0].timeout(), 99);
        let context = data.application_submission_context.unwrap();
        assert_eq!(context.priority.unwrap().priority(), 3);
        assert_eq!(context.queue(), "root.moved");
        assert_eq!(context.am_container_spec.unwrap().tokens(), b"secret");
    }

    #[test]
    fn an_ended_application_has_its_state_and_no_credentials() {
        let data = stored_application(Some(ApplicationState::Killed));
        assert_eq!(data.application_state(), RmAppStateProto::RmappKilled);
        let context = data.application_submission_context.unwrap();
        assert_eq!(context.queue(), "root.moved");
        assert_eq!(context.am_container_spec.unwrap().tokens, None);
    }

    #[test]
    fn an_attempt_has_a_state_only_once_it_has_ended() {
        let id = ApplicationId { cluster_timestamp: 7, number: 1 }.attempt(2);
        for (final_state, state) in [
            (None, None),
            (Some(AttemptState::Failed), Some(RmAppAttemptStateProto::RmattemptFailed.into())),
            (Some(AttemptState::Finished), Some(RmAppAttemptStateProto::RmattemptFinished.into())),
        ] {
            let (_, data): (_, ApplicationAttemptStateDataProto) =
                stored(Record::Attempt(AttemptRecord {
                    id,
                    am: None,
                    start_ms: 1,
                    finish_ms: 0,
                    final_state,
                    final_status: final_state.map(|_| FinalStatus::Failed),
                    tracking_url: None,
                    diagnostics: "".into(),
                    am_exit_status: -1000,
                    resource_seconds: Resource::new(5, 6),
                    preempted_seconds: Resource::ZERO,
                    containers_granted: 1,
                }));
            assert_eq!(data.app_attempt_state, state);
            assert_eq!(data.final_application_status.is_some(), state.is_some());
            assert_eq!((data.attempt_id, data.memory_seconds()), (Some(ids::attempt_proto(id)), 5));
            assert!(Credentials::decode(data.app_attempt_tokens()).is_ok());
        }
    }

    #[test]
    fn both_amrm_keys_are_stored() {
        let [current, next] = [-1, 0].map(|id| MasterKey { id, bytes: [9; 8] });
        let (key, data): (_, AmrmTokenSecretManagerStateProto) =
            stored(Record::AmRmKeys { current, next: Some(next) });
        assert_eq!(key, Key::AmRmKeys);
        assert_eq!(data.current_master_key.unwrap().bytes(), [9; 8]);
        assert_eq!(data.next_master_key.unwrap().key_id, Some(0));
    }
}

//! Records, written and read back.

use std::sync::Arc;

use hadoop_proto::ipc::server::{AuthMethod, Call, Caller};
use hadoop_proto::methods::SubmitApplication;
use hadoop_proto::token::Credentials;
use ryarn_cluster::{DelegationRecord, FinalStatus, KnownNodesRecord, MasterKey, Resource};
use ryarn_conf::{Principal, Settings};

use super::read::BadRecord;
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
        principal: None,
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
                client_key: ryarn_cluster::ClientKey::Derived,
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

const ID: ApplicationId = ApplicationId { cluster_timestamp: 7, number: 1 };
/// Field 99, which no Hadoop has yet.
const UNKNOWN_FIELD: &[u8] = b"\x9a\x06\x06future";

fn read(entries: Vec<(Key, Vec<u8>)>) -> (Vec<Record>, Vec<BadRecord>) {
    wire().stored_records(entries, |user| Arc::new(Principal::new(user, &[])))
}

fn entry(record: &Record) -> (Key, Vec<u8>) {
    let Write::Put(key, value) = wire().store_write(record) else { panic!("it is a removal") };
    (key, value)
}

fn read_one(entry: (Key, Vec<u8>)) -> Record {
    let (mut records, bad) = read(vec![entry]);
    assert_eq!((records.len(), bad), (1, Vec::new()));
    records.remove(0)
}

/// An application as Hadoop first stores it: no state, no launch time and no end of its lifetime.
fn hadoops_application(change: fn(&mut ApplicationSubmissionContextProto)) -> (Key, Vec<u8>) {
    let acl = ApplicationAclMapProto {
        access_type: Some(ApplicationAccessTypeProto::AppaccessViewApp.into()),
        acl: Some("ann".into()),
    };
    let mut context = ApplicationSubmissionContextProto {
        application_id: Some(ids::application_proto(ID)),
        queue: Some("etl".into()),
        priority: Some(PriorityProto { priority: Some(2) }),
        resource: Some(wire().resource_proto(&Resource::new(1024, 1))),
        am_container_spec: Some(ContainerLaunchContextProto {
            tokens: Some("secret".into()),
            application_ac_ls: vec![acl],
            ..Default::default()
        }),
        application_timeouts: vec![ApplicationTimeoutMapProto {
            application_timeout_type: Some(ApplicationTimeoutTypeProto::AppTimeoutLifetime.into()),
            timeout: Some(60),
        }],
        ..Default::default()
    };
    change(&mut context);
    let raw = RawContext { parts: vec![[&context.encode_to_vec(), UNKNOWN_FIELD].concat()] };
    let rest = ApplicationStateDataProto {
        submit_time: Some(1000),
        user: Some("owner".into()),
        ..Default::default()
    };
    (application_key(ID), [raw.encode_to_vec(), rest.encode_to_vec()].concat())
}

fn hadoops_attempt() -> (Key, Vec<u8>) {
    let data = ApplicationAttemptStateDataProto {
        attempt_id: Some(ids::attempt_proto(ID.attempt(2))),
        master_container: Some(ContainerProto {
            id: Some(ids::container_proto(ID.attempt(2).container(1))),
            node_id: Some(NodeIdProto::new("n1", 8041)),
            resource: Some(wire().resource_proto(&Resource::new(2048, 1))),
            ..Default::default()
        }),
        final_tracking_url: Some("N/A".into()),
        memory_seconds: Some(5),
        preempted_vcore_seconds: Some(2),
        ..Default::default()
    };
    (attempt_key(ID.attempt(2)), data.encode_to_vec())
}

fn has(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

#[test]
fn hadoops_records_are_read_with_its_defaults() {
    let Record::Application(app) = read_one(hadoops_application(|_| {})) else { panic!() };
    assert_eq!((&*app.queue, app.priority, app.final_state), ("etl", 2, None));
    assert_eq!((app.deadline_ms, &*app.diagnostics), (Some(61_000), ""));
    let Record::Attempt(attempt) = read_one(hadoops_attempt()) else { panic!() };
    assert_eq!(
        (attempt.final_state, attempt.final_status, attempt.tracking_url),
        (None, None, None)
    );
    assert_eq!((attempt.am_exit_status, attempt.resource_seconds.memory_mb()), (-1000, 5));
    assert_eq!(attempt.preempted_seconds, Resource::new(0, 2));
    assert_eq!(attempt.am.unwrap().node.address, "n1:8041");
}

#[test]
fn a_context_keeps_unknown_fields_and_does_not_grow_from_restart_to_restart() {
    let Record::Application(live) = read_one(hadoops_application(|_| {})) else { panic!() };
    let ended = ApplicationRecord { final_state: Some(ApplicationState::Failed), ..live.clone() };
    for (record, has_secret) in [(live, true), (ended, false)] {
        let first = entry(&Record::Application(record));
        assert_eq!((has(&first.1, UNKNOWN_FIELD), has(&first.1, b"secret")), (true, has_secret));
        let again = read_one(first.clone());
        assert_eq!(entry(&again), first);
        let Record::Application(again) = again else { panic!() };
        assert_eq!(again.submission.view_acl.as_ref().unwrap().text, "ann");
    }
}

#[test]
fn an_unmanaged_application_is_given_the_launch_context_that_hadoop_expects() {
    let record = read_one(hadoops_application(|context| {
        (context.unmanaged_am, context.am_container_spec) = (Some(true), None);
    }));
    let (_, data): (_, ApplicationStateDataProto) = stored(record);
    assert!(data.application_submission_context.unwrap().am_container_spec.is_some());
}

#[test]
fn the_other_records_come_back_as_they_were() {
    let node = |port| NodeId { host: "n1".into(), port };
    let key = MasterKey { id: -5, bytes: [3; 8] };
    let [prefix, name, value] = ["rm.yarn.io", "os", ""].map(String::from);
    let attribute = ryarn_cluster::NodeAttribute { prefix, name, value };
    let properties = ryarn_conf::QueueProperties::from([("key".into(), " value".into())]);
    for record in [
        read_one(hadoops_attempt()),
        Record::AmRmKeys { current: key, next: Some(key) },
        Record::Labels(LabelsRecord {
            labels: vec![Label { name: "gpu".into(), is_exclusive: false }],
            nodes: vec![(node(0), "gpu".into()), (node(1), String::new())],
        }),
        Record::Delegation(DelegationRecord::LastNumber(300)),
        Record::Delegation(DelegationRecord::Key { key: MasterKey { id: 5, ..key }, expiry_ms: 9 }),
        Record::Labels(LabelsRecord::default()),
        Record::Attributes(vec![("n1".into(), [attribute].into())]),
        Record::QueueConf(ryarn_cluster::QueueConf { version: 2, properties: properties.into() }),
        Record::KnownNodes(KnownNodesRecord { epoch: 3, nodes: Some(vec![node(1)]) }),
        Record::KnownNodes(KnownNodesRecord { epoch: 3, nodes: Some(Vec::new()) }),
        Record::KnownNodes(KnownNodesRecord { epoch: 3, nodes: None }),
    ] {
        assert_eq!(format!("{:?}", read_one(entry(&record))), format!("{record:?}"));
    }
}

#[test]
fn a_bad_record_is_named_and_the_rest_are_read() {
    let other = Key::Application { id: "application_7_0002".into(), attempt: None };
    for (bad, fault) in [
        (
            (other.clone(), b"\xff\xff".to_vec()),
            "application_7_0002 cannot be read: failed to decode",
        ),
        ((other.clone(), Vec::new()), "it has no context"),
        ((other, hadoops_application(|_| {}).1), "it describes application_7_0001"),
        (hadoops_application(|context| context.resource = None), "neither a size nor"),
        ((Key::AmRmKeys, Vec::new()), "the AMRM keys cannot be read: it has no current key"),
        (
            (Key::DelegationKey(1), b"\x01\x05\x02ab".to_vec()),
            "DelegationKey_1 cannot be read: it has 2",
        ),
        ((Key::DelegationToken(3), b"\x0a\x03\x0a\x01a".to_vec()), "it describes the token 0"),
        ((Key::DelegationSequence, vec![1]), "it has 1 bytes, not 4"),
    ] {
        let (records, bad) = read(vec![bad, hadoops_attempt()]);
        assert_eq!((records.len(), bad.len()), (1, 1));
        assert!(bad[0].to_string().contains(fault), "{}", bad[0]);
    }
}

#[test]
fn an_unreadable_attempt_counts_as_over() {
    let (records, bad) = read(vec![(hadoops_attempt().0, b"\xff".to_vec())]);
    let [Record::Attempt(attempt)] = &records[..] else { panic!("{records:?}") };
    assert_eq!((attempt.id, attempt.final_state), (ID.attempt(2), Some(AttemptState::Failed)));
    assert_eq!(*attempt.diagnostics, bad[0].to_string());
}

#[test]
fn no_damage_to_a_record_makes_the_recovery_panic() {
    let settings = Arc::new(Settings::from_pairs([("a", "b")]).unwrap());
    let whole = [hadoops_application(|context| context.queue = None), hadoops_attempt()];
    for (which, (_, value)) in whole.iter().enumerate() {
        for (at, byte) in (0..value.len()).flat_map(|at| [0, 1, 0x7f, 0xff].map(|byte| (at, byte)))
        {
            let mut entries = whole.to_vec();
            entries[which].1[at] = byte;
            let recovery = ryarn_cluster::Recovery {
                epoch: 1,
                records: read(entries).0,
                is_work_preserving: true,
                fails_fast: false,
                most_record_bytes: None,
            };
            let activation = crate::active::activation(&settings).unwrap();
            let cluster =
                ryarn_cluster::Cluster::recover(Arc::clone(&settings), activation, recovery);
            cluster.unwrap().audit().unwrap();
        }
    }
}

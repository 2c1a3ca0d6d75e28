//! A ResourceManager on its own, with either store.

use hadoop_proto::methods;
use hadoop_proto::yarn::*;
use rlimit::{INFINITY, Resource, prlimit};
use ryarn_peers::pretend::User;
use ryarn_rig::{Implementation, ResourceManager, STEP_DEADLINE, Setup, ZooKeeper, wait_for};
use ryarn_store::{EmbeddedStore, Epochs, Key, Write};

use crate::support::{Job, RYARN, setup, wait_for_log};
use crate::tokens::Tokens;

/// Runs `test` with the embedded store and with ZooKeeper's.
fn with_each_store(name: &str, test: impl Fn(Setup)) {
    let mut embedded = setup(name);
    embedded.recover_from_disk();
    test(embedded);
    let mut shared = setup(name);
    let zookeeper = ZooKeeper::start(&shared.sandbox);
    shared.recover_from(&zookeeper);
    test(shared);
}

fn listed(rm: &ResourceManager) -> Vec<ApplicationIdProto> {
    let reports = User::connect(rm.addresses()).observer.applications();
    let mut ids: Vec<_> = reports.iter().map(|report| report.application_id.unwrap()).collect();
    ids.sort_by_key(|id| (id.cluster_timestamp, id.id));
    ids
}

#[test]
fn tokens_stay_and_applications_return_to_leaves_of_one_name_and_to_created_queues() {
    with_each_store("queues", |mut setup| {
        for word in "queues=a,b,users a.capacity=1w b.capacity=1w users.capacity=1w a.queues=etl
            b.queues=etl a.etl.capacity=1w b.etl.capacity=1w
            users.auto-queue-creation-v2.enabled=true"
            .split_whitespace()
        {
            let (key, value) = word.split_once('=').unwrap();
            setup.conf.capacity.set(&format!("yarn.scheduler.capacity.root.{key}"), value);
        }
        setup.conf.capacity.remove("yarn.scheduler.capacity.root.default.capacity");
        let mut rm = ResourceManager::start(setup);
        let queues = ["root.a.etl", "root.b.etl", "root.users.alice"];
        let start = |(queue, node)| Job::start(rm.addresses(), queue, node);
        let jobs: Vec<_> = queues.into_iter().zip(1..).map(start).collect();
        let tokens = Tokens::issue(rm.addresses());

        rm.restart();
        tokens.assert_carry_on(rm.addresses());
        let observer = User::connect(rm.addresses()).observer;
        for (mut job, queue) in jobs.into_iter().zip(queues) {
            job.resync(rm.addresses());
            assert_eq!(observer.application(&job.id()).queue(), queue);
            assert_eq!(observer.queue(queue).queue_statistics.unwrap().allocated_containers(), 1);
        }
    });
}

#[test]
fn an_am_that_ends_with_20_mb_of_diagnostics_does_no_harm() {
    with_each_store("diagnostics", |mut setup| {
        // With the default limit the store would never see them.
        setup.conf.yarn.set("yarn.app.attempt.diagnostics.limit.kc", 100_000);
        setup.conf.yarn.set("yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms", 0);
        let mut rm = ResourceManager::start(setup);
        let [talker, mut other] = [1, 2].map(|node| Job::start(rm.addresses(), "default", node));
        let request = FinishApplicationMasterRequestProto {
            final_application_status: Some(FinalApplicationStatusProto::AppFailed.into()),
            diagnostics: Some("é".repeat(10 << 20) + "the end"),
            ..Default::default()
        };
        talker.master.rpc.call::<methods::FinishApplicationMaster>(&request).unwrap();
        assert!(!rm.log().contains("ERROR"));

        rm.restart();
        let report = User::connect(rm.addresses()).observer.application(&talker.id());
        assert_eq!(report.final_application_status(), FinalApplicationStatusProto::AppFailed);
        assert!(report.diagnostics().contains("ééthe end"));
        other.assert_carries_on(rm.addresses());
    });
}

#[test]
fn bad_records_are_set_aside_and_named_and_the_rest_recover() {
    let mut setup = setup("bad-record");
    let dir = setup.sandbox.path("store");
    setup.recover_from_disk();
    setup.conf.yarn.set("ryarn.store.dir", dir.display());
    let mut rm = ResourceManager::start(setup);
    let mut job = Job::start(rm.addresses(), "default", 1);
    rm.kill();
    let bad = Key::Application { id: "application_1_0001".into(), attempt: None };
    let writes = [bad, Key::Labels].map(|key| Write::Put(key, b"\xff garbage".to_vec()));
    EmbeddedStore::open(&dir, Epochs::default()).unwrap().store.commit(&writes).unwrap();

    rm.restart();
    job.assert_carries_on(rm.addresses());
    wait_for_log(&rm, "the record of application_1_0001 cannot be read");
    assert_eq!(std::fs::read(dir.join("set-aside/application_1_0001")).unwrap(), b"\xff garbage");
    rm.restart();
    wait_for_log(&rm, "applications=1 set_aside=0");
}

#[test]
fn a_second_process_cannot_share_the_embedded_store() {
    let mut first = setup("lock");
    first.recover_from_disk();
    let mut second = Setup::new(&first.sandbox, first.implementation.clone());
    second.name = "second".to_owned();
    second.recover_from_disk();
    let first = ResourceManager::start(first);
    wait_for_log(&first, "the state is recovered");
    assert!(first.log().contains("FileSystemRMStateStore is not read"));
    let outcome = second.spawn().wait(STEP_DEADLINE);
    assert!(!outcome.status.success());
    assert!(outcome.stderr.contains("another process is using it"), "{}", outcome.stderr);
}

/// Submits until one is refused, and gives those that were not.
fn submit_until_refused(user: &User, cause: &str) -> Vec<ApplicationIdProto> {
    let mut acknowledged = Vec::new();
    let refusal = loop {
        let application_name = Some("n".repeat(20_000));
        match user.submit(&ApplicationSubmissionContextProto {
            application_name,
            ..user.new_application()
        }) {
            Ok(id) if acknowledged.len() < 1000 => acknowledged.push(id),
            result => break result.unwrap_err().to_string(),
        }
    };
    assert!(refusal.contains(cause), "{refusal}");
    acknowledged
}

fn submit_when_possible(user: &User) -> ApplicationIdProto {
    wait_for("a submission", || {
        user.submit(&user.new_application()).map_err(|error| error.to_string())
    })
}

#[test]
fn a_full_disk_refuses_submissions_and_loses_none_that_it_acknowledged() {
    let mut setup = setup("full-disk");
    setup.recover_from_disk();
    // A limit on file sizes then fails writes as a full disk does.
    let script = setup.sandbox.script("ryarn", &format!("trap '' XFSZ; exec {RYARN} \"$@\""));
    setup.implementation = Implementation::Ryarn(script);
    let mut rm = ResourceManager::start(setup);
    let mut job = Job::start(rm.addresses(), "default", 1);
    let limit =
        |bytes| prlimit(rm.pid() as i32, Resource::FSIZE, Some((bytes, INFINITY)), None).unwrap();
    let user = User::connect(rm.addresses());

    limit(300_000);
    let mut acknowledged = vec![job.master.application];
    acknowledged.extend(submit_until_refused(&user, "File too large"));
    assert!(acknowledged.len() > 1);
    job.master.allocate(Default::default()).unwrap();
    limit(INFINITY);
    acknowledged.push(submit_when_possible(&user));

    rm.restart();
    assert_eq!(listed(&rm), acknowledged);
    job.assert_carries_on(rm.addresses());
}

#[test]
fn without_zookeeper_submissions_are_refused_and_a_start_waits() {
    let mut setup = setup("outage");
    let mut zookeeper = ZooKeeper::start(&setup.sandbox);
    setup.recover_from(&zookeeper);
    setup.conf.core.set("hadoop.zk.timeout-ms", 1000);
    setup.ready_when_listening = vec![setup.addresses.admin];
    let mut rm = ResourceManager::start(setup);
    wait_for_log(&rm, "the state is recovered");
    let mut job = Job::start(rm.addresses(), "default", 1);
    let user = User::connect(rm.addresses());

    zookeeper.kill();
    assert_eq!(submit_until_refused(&user, &format!("ZooKeeper at {}", zookeeper.address())), []);
    job.master.allocate(Default::default()).unwrap();
    zookeeper.restart();
    let later = submit_when_possible(&user);

    zookeeper.kill();
    rm.restart();
    wait_for_log(&rm, "not active yet");
    zookeeper.restart();
    wait_for_log(&rm, "the state is recovered");
    assert_eq!(listed(&rm), [job.master.application, later]);
    job.assert_carries_on(rm.addresses());
}

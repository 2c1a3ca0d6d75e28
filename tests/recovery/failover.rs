//! A highly available pair of ryarns.

use std::net::TcpStream;

use hadoop_proto::common::HaRequestSource::{RequestByUser, RequestByUserForced, RequestByZkfc};
use hadoop_proto::common::HaServiceStateProto;
use hadoop_proto::yarn::*;
use hadoop_proto::{Exception, methods};
use ryarn_peers::pretend::{User, ask};
use ryarn_rig::{ResourceManager, Rpc, STEP_DEADLINE, wait_until};

use crate::support::{Job, RYARN, admin, pair_setup, start_pair, transition, wait_for_log};

const CURATOR: &str = "yarn.resourcemanager.ha.curator-leader-elector.enabled";

#[track_caller]
fn assert_standby(rm: &ResourceManager) {
    rm.wait_until_standby();
    let addresses = rm.addresses();
    let open = || {
        [addresses.client, addresses.scheduler, addresses.tracker]
            .map(|port| TcpStream::connect(port).is_ok())
    };
    wait_until("its ports to close", open, |open| *open == [false; 3]);
    let refusal = admin::<methods::RefreshQueues>(rm, Default::default()).unwrap_err();
    assert_eq!(refusal.exception(), Some(Exception::Standby));
    admin::<methods::MonitorHealth>(rm, Default::default()).unwrap();
}

#[test]
fn a_clean_stop_and_a_forced_standby_hand_over_without_waiting_for_the_session() {
    for is_curator in [false, true] {
        let (_zookeeper, mut setup) = pair_setup("hand-over");
        setup.conf.yarn.set(CURATOR, is_curator);
        setup.conf.core.set("hadoop.zk.timeout-ms", 60_000);
        let [mut first, second] = start_pair(setup);
        let mut job = Job::start(first.addresses(), "default", 1);
        assert_standby(&second);
        let start = std::time::Instant::now();

        assert!(first.stop().status.success());
        second.wait_until_active();
        job.assert_carries_on(second.addresses());

        first.restart();
        wait_for_log(&first, "in the election");
        let refusal = transition(&second, false, RequestByUser).unwrap_err();
        assert_eq!(refusal.exception(), Some(Exception::AccessControl));
        transition(&second, false, RequestByUserForced).unwrap();
        first.wait_until_active();
        assert_standby(&second);
        job.assert_carries_on(first.addresses());
        assert!(start.elapsed().as_secs() < 55, "a session had to expire");
    }
}

#[test]
fn a_standby_takes_over_after_a_queue_was_removed_and_one_added_on_the_active() {
    let (_zookeeper, mut setup) = pair_setup("queue-removed");
    let key = |name| format!("yarn.scheduler.capacity.root.{name}");
    setup.conf.core.set("hadoop.zk.timeout-ms", 3000);
    setup.conf.capacity.set(&key("queues"), "default,old");
    setup.conf.capacity.set(&key("default.capacity"), 50).set(&key("old.capacity"), 50);
    let [mut first, second] = start_pair(setup.clone());
    let user = User::connect(first.addresses());
    let in_old =
        ApplicationSubmissionContextProto { queue: Some("old".into()), ..user.new_application() };
    let ended = user.submit(&in_old).unwrap();
    user.kill(ended);

    let mut capacity = setup.conf.capacity;
    let mut refresh = |words: &[(&'static str, &str)]| {
        for (name, value) in words {
            capacity.set(&key(name), value);
        }
        for rm in [&first, &second] {
            std::fs::write(rm.conf_dir().join("capacity-scheduler.xml"), capacity.to_xml())
                .unwrap();
        }
        admin::<methods::RefreshQueues>(&first, Default::default()).unwrap();
    };
    refresh(&[("old.state", "STOPPED")]);
    refresh(&[("queues", "default,new"), ("new.capacity", "50")]);
    let mut job = Job::start(first.addresses(), "new", 1);

    first.kill();
    second.wait_until_active();
    job.assert_carries_on(second.addresses());
    let observer = User::connect(second.addresses()).observer;
    let queues = observer.queue("root").child_queues;
    assert_eq!(
        queues.iter().map(|queue| queue.queue_name()).collect::<Vec<_>>(),
        ["default", "new"]
    );
    observer.wait_for_application(&ended.to_string(), YarnApplicationStateProto::Killed);

    let mut why = std::process::Command::new(RYARN);
    why.args(["why", &job.id(), "--conf"]).arg(first.conf_dir());
    let outcome = setup.sandbox.spawn("why", &mut why).succeed(STEP_DEADLINE);
    assert!(outcome.stdout.contains("Queue: root.new"), "{}", outcome.stdout);
}

#[test]
fn an_active_that_was_frozen_past_its_session_answers_nothing_more() {
    let (_zookeeper, mut setup) = pair_setup("frozen");
    setup.conf.core.set("hadoop.zk.timeout-ms", 3000);
    let [first, second] = start_pair(setup);
    let mut job = Job::start(first.addresses(), "default", 1);
    let user = User::connect(first.addresses());
    let context = user.new_application();

    first.freeze();
    second.wait_until_active();
    // These wait in its sockets, and are the first thing that it sees.
    let request = AllocateRequestProto { ask: vec![ask(1024, 1)], ..Default::default() };
    std::thread::scope(|scope| {
        let calls = [
            scope.spawn(|| job.master.allocate(request).map(drop)),
            scope.spawn(|| user.submit(&context).map(drop)),
        ];
        std::thread::sleep(std::time::Duration::from_millis(200));
        first.resume();
        for call in calls {
            let error = call.join().unwrap().unwrap_err();
            assert!(
                error.is_connection_failure() || error.exception() == Some(Exception::Standby),
                "{error}"
            );
        }
    });
    assert_standby(&first);
    job.assert_carries_on(second.addresses());

    transition(&second, false, RequestByUserForced).unwrap();
    first.wait_until_active();
    assert_eq!(User::connect(first.addresses()).observer.applications().len(), 1);
}

#[test]
fn an_active_steps_down_while_zookeeper_is_away_and_then_carries_on() {
    let (mut zookeeper, mut setup) = pair_setup("no-zookeeper");
    setup.conf.core.set("hadoop.zk.timeout-ms", 3000);
    let rm = ResourceManager::start(setup);
    rm.wait_until_active();
    let mut job = Job::start(rm.addresses(), "default", 1);
    zookeeper.kill();
    assert_standby(&rm);
    zookeeper.restart();
    rm.wait_until_active();
    job.assert_carries_on(rm.addresses());
}

#[test]
fn by_hand_only_administrators_choose_and_a_new_active_fences_the_old() {
    let (_zookeeper, mut setup) = pair_setup("manual");
    setup.conf.yarn.set("yarn.resourcemanager.ha.automatic-failover.enabled", false);
    setup.conf.yarn.set("yarn.admin.acl", "admin");
    let [first, second] =
        [setup.partner(setup.implementation.clone()), setup].map(ResourceManager::start);
    assert_standby(&first);
    let stranger = Rpc::simple(first.addresses().admin, methods::HA_SERVICE, "stranger");
    let refusals = [
        stranger.call::<methods::TransitionToActive>(&Default::default()).unwrap_err(),
        transition(&first, true, RequestByZkfc).unwrap_err(),
    ];
    assert_eq!(refusals.map(|refusal| refusal.exception()), [Some(Exception::AccessControl); 2]);

    transition(&first, true, RequestByUser).unwrap();
    let mut job = Job::start(first.addresses(), "default", 1);
    let file = second.conf_dir().join("capacity-scheduler.xml");
    let queues = std::fs::read(&file).unwrap();
    std::fs::write(&file, "<configuration>").unwrap();
    let refusal = transition(&second, true, RequestByUser).unwrap_err();
    assert!(refusal.to_string().contains("capacity-scheduler.xml"), "{refusal}");
    assert_eq!(first.ha_state(), Ok(HaServiceStateProto::Active));

    std::fs::write(&file, queues).unwrap();
    transition(&second, true, RequestByUser).unwrap();
    assert_standby(&first);
    wait_for_log(&first, "another ResourceManager has taken over");
    job.assert_carries_on(second.addresses());
}

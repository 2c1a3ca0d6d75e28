//! Sizes that administrators give nodes.

use crate::harness::*;

fn resize(host: &str, gb: i64, overcommit_timeout_ms: Option<u64>) -> NodeResize {
    let node = Node::new(host, gb);
    NodeResize { node: node.id, total: node.size, overcommit_timeout_ms }
}

fn apply(w: &mut World, change: NodeResize) {
    w.call(UpdateNodeResource { nodes: vec![change] }).unwrap();
}

#[test]
fn a_node_hears_of_its_new_size_once() {
    let (mut w, mut am) = World::with_am(&[], 1);
    apply(&mut w, resize("n1", 16, None));
    assert_eq!(w.beat("n1").news.unwrap().size, Some(Resource::new(16_384, 8)));
    assert_eq!(w.beat("n1").news, None);
    assert_eq!(w.pull(&mut am).headroom.memory_mb(), 16_384);
}

#[test]
fn one_unknown_node_or_impossible_size_fails_the_whole_call() {
    let mut w = World::with_nodes(&[], 1, 8);
    for bad in [resize("n2", 4, None), resize("n1", -1, None)] {
        let nodes = vec![resize("n1", 4, None), bad];
        assert!(matches!(w.call(UpdateNodeResource { nodes }), Err(CallError::InvalidChange(_))));
        assert_eq!(w.node_report("n1").capability.memory_mb(), 8192);
    }
}

#[test]
fn without_a_timeout_containers_stay_and_headroom_is_zero() {
    for policy in [ANY_NUMBER_OF_AMS, DOMINANT, FAIR, FIFO] {
        for gb in [2, 0] {
            let (mut w, mut am) = World::with_am(&[policy], 1);
            (0..4).for_each(|_| drop(w.task(&mut am)));
            apply(&mut w, resize("n1", gb, None));
            w.pass(5000);
            w.beat("n1");
            let reply = w.pull(&mut am);
            assert_eq!((reply.headroom.memory_mb(), &reply.preemption), (0, &None), "{policy:?}");
            assert!(reply.headroom.vcores() >= 0);
            assert_eq!(w.used_gb("root"), 4);
        }
    }
}

#[test]
fn the_newest_containers_are_named_in_a_warning_and_then_killed() {
    let mut w = World::with_nodes(&[], 1, 8);
    let mut am = w.start(job(1));
    let tasks = [(); 3].map(|()| w.task(&mut am).id);
    apply(&mut w, resize("n1", 2, Some(3000)));
    assert_eq!(w.pull(&mut am).preemption.as_ref().unwrap().containers, [tasks[2], tasks[1]]);

    // Giving up another container saves one of them.
    w.allocate(&mut am, releasing(tasks[0]));
    w.pass(2000);
    assert_eq!(w.pull(&mut am).preemption.as_ref().unwrap().containers, [tasks[2]]);
    w.pass(1000);
    let reply = w.pull(&mut am);
    assert_eq!(exits(&reply), [(tasks[2], exit_status::PREEMPTED)]);
    assert_eq!(reply.preemption, None);
    assert_eq!(w.beat("n1").kill_containers, [tasks[0], tasks[2]]);
    assert_eq!(w.report(am.id()).preempted.containers, 1);
}

#[test]
fn an_am_goes_last_and_gets_another_attempt() {
    let mut w = World::with_nodes(&[], 1, 8);
    let mut am = w.start(job(1));
    w.task(&mut am);
    apply(&mut w, resize("n1", 1, Some(0)));
    assert_eq!((w.used_gb("root"), w.state(am.id())), (1, ApplicationState::Running));
    apply(&mut w, resize("n1", 0, Some(0)));
    assert_eq!(w.attempt_states(am.id()), [AttemptState::Failed, AttemptState::Scheduled]);
}

#[test]
fn configured_sizes_hold_at_registration_and_after_a_refresh() {
    let sized = |mb| {
        [("yarn.resource.dynamic.nodes", "n1:8041"), ("yarn.resource.dynamic.n1:8041.memory", mb)]
    };
    let mut w = World::with_nodes(&sized("4096"), 2, 16);
    let sizes_mb = |w: &mut World| ["n1", "n2"].map(|it| w.node_report(it).capability.memory_mb());
    assert_eq!(sizes_mb(&mut w), [4096, 16_384]);
    w.call(RefreshNodeSizes { sizes: settings(&sized("2048")).nodes.sizes }).unwrap();
    assert_eq!(sizes_mb(&mut w), [2048, 16_384]);
    assert_eq!(w.try_register("n1").unwrap().unwrap().size, Some(Resource::new(2048, 8)));
}

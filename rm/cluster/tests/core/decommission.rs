//! The host lists, and graceful decommission.

use crate::harness::*;

const FOR_EVER: Option<i32> = Some(-1);

fn exclude(w: &mut World, hosts: &[&str], drain_timeout_s: Option<i32>) {
    let exclude = hosts.iter().map(|&host| (host.into(), None)).collect();
    w.call(RefreshNodes { exclude, drain_timeout_s, ..RefreshNodes::default() }).unwrap();
}

fn is_told_to_stop(w: &mut World, host: &str) -> bool {
    let call = w.node(host).heartbeat();
    let reply = w.call_as(Caller::Node, call).unwrap();
    if let HeartbeatReply::Normal(reply) = &reply {
        w.node(host).completed.clear();
        w.node(host).response_id = reply.response_id;
    }
    matches!(reply, HeartbeatReply::Shutdown { .. })
}

fn state(w: &mut World, host: &str) -> NodeState {
    w.node_report(host).state
}

fn updates(reply: &Allocation) -> Vec<(NodeState, Option<u32>)> {
    reply.updated_nodes.iter().map(|node| (node.state, node.decommissioning_timeout_s)).collect()
}

#[test]
fn an_excluded_node_leaves_at_once_and_may_return_when_it_is_allowed_again() {
    let (mut w, mut am) = World::with_am(&[], 1);
    let task = w.task(&mut am);
    exclude(&mut w, &["n1"], None);
    let reply = w.pull(&mut am);
    assert_eq!(exits(&reply), [(task.id, exit_status::ABORTED)]);
    assert_eq!(updates(&reply), [(NodeState::Decommissioned, None)]);
    assert!(is_told_to_stop(&mut w, "n1"));
    assert!(w.try_register("n1").unwrap_err().contains("exclude-path"));

    exclude(&mut w, &[], None);
    w.resync("n1");
    assert_eq!(state(&mut w, "n1"), NodeState::Running);
}

#[test]
fn a_node_that_is_merely_not_included_is_shut_down_and_then_forgotten() {
    let mut w = World::with_nodes(&[], 2, 8);
    w.call(RefreshNodes { include: ["n1".into()].into(), ..RefreshNodes::default() }).unwrap();
    assert_eq!(state(&mut w, "n2"), NodeState::Shutdown);
    assert!(is_told_to_stop(&mut w, "n2"));
    w.pass(62_000);
    assert_eq!(w.call(ListNodes::default()).unwrap().rows.len(), 1);
    assert_eq!(w.call(CountNodes).unwrap().of(NodeState::Shutdown), 0);
}

#[test]
fn the_lists_match_a_nodes_address_too() {
    let mut w = World::new(&[]);
    let mut call = Node::new("n1", 8).registration();
    call.about.ip = Some([10, 0, 0, 1].into());
    w.call_as(Caller::Node, call).unwrap();
    let exclude = [("10.0.0.1".into(), Some(7))].into();
    w.call(RefreshNodes { exclude, drain_timeout_s: FOR_EVER, ..Default::default() }).unwrap();
    assert_eq!(w.node_report("n1").decommissioning_timeout_s, Some(7));
}

#[test]
fn a_host_that_is_excluded_at_the_start_shows_until_a_node_registers_there() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "n1\n").unwrap();
    let path = file.path().to_str().unwrap();
    let mut w = World::new(&[("yarn.resourcemanager.nodes.exclude-path", path)]);
    let report = w.node_report("n1");
    assert_eq!((report.state, report.address.id.port), (NodeState::Decommissioned, -1));
    exclude(&mut w, &[], None);
    w.join(Node::new("n1", 8));
    assert_eq!(w.call(CountNodes).unwrap().of(NodeState::Decommissioned), 0);
}

#[test]
fn a_draining_node_gets_nothing_and_waits_for_its_containers_and_their_applications() {
    for policy in [DOMINANT, FAIR, FIFO] {
        let (mut w, mut am) = World::with_am(&[policy], 1);
        let (first, second) = (w.task(&mut am), w.task(&mut am));
        exclude(&mut w, &["n1"], Some(600));
        assert_eq!(updates(&w.pull(&mut am)), [(NodeState::Decommissioning, Some(600))]);
        assert_eq!(w.call(ListDrainingNodes).unwrap(), [Node::new("n1", 8).id]);

        // The room that a container leaves is not offered, and a large ask stays valid.
        w.pass(20_000);
        assert_eq!(w.ask(&mut am, [sized(Resource::new(4096, 1), 1), at("n1", 1)]), []);
        w.exit(&first, 0);
        w.rounds(3);
        let reply = w.pull(&mut am);
        assert_eq!((ids(&reply.grants), reply.headroom.memory_mb()), (vec![], 0));
        assert_eq!(w.node_report("n1").capability, second.size);

        w.exit(&second, 0);
        w.rounds(3);
        assert_eq!(state(&mut w, "n1"), NodeState::Decommissioning);
        w.kill(am.id());
        assert_eq!(w.beat("n1").finish_applications, [am.id()]);
        assert!(is_told_to_stop(&mut w, "n1"));
        assert_eq!(state(&mut w, "n1"), NodeState::Decommissioned);
        assert_eq!(w.call(ListDrainingNodes).unwrap(), []);
    }
}

#[test]
fn a_node_waits_for_an_am_that_is_being_launched() {
    let mut w = World::with_nodes(&[], 1, 8);
    w.hold_store();
    w.send(user(OWNER), submit(job(1)));
    w.confirm_write();
    // The AM has its container, and its launch waits for the store.
    assert_eq!((w.node_report("n1").containers, w.launches.len()), (1, 0));
    exclude(&mut w, &["n1"], FOR_EVER);
    w.rounds(3);
    w.release_store();
    w.rounds(3);
    let am = w.launch();
    w.register_am(&am).unwrap();
    w.call_as(am.caller(), finish(FinalStatus::Succeeded)).unwrap();
    w.exit(am.container(), 0);
    assert_eq!(w.attempt_states(am.id()), [AttemptState::Finished]);
    assert!(is_told_to_stop(&mut w, "n1"));
}

#[test]
fn a_node_waits_for_a_container_that_its_am_has_yet_to_pull_or_start() {
    let (mut w, mut am) = World::with_am(&[AT_HEARTBEATS], 1);
    w.ask(&mut am, [anywhere(1)]);
    w.beat("n1");
    exclude(&mut w, &["n1"], FOR_EVER);
    w.rounds(3);
    let task = w.pull(&mut am).grants.containers[0].clone();
    w.rounds(3);
    w.run(&task);
    assert_eq!(w.exit(&task, 0).kill_containers, []);
    assert_eq!(exits(&w.pull(&mut am)), [(task.id, 0)]);
}

#[test]
fn a_drain_ends_at_its_timeout_or_by_force() {
    let (mut w, mut am) = World::with_am(&[], 2);
    let tasks = [w.task(&mut am), w.task(&mut am)];
    let exclude = [("n1".into(), Some(5)), ("n2".into(), None)].into();
    w.call(RefreshNodes { exclude, drain_timeout_s: FOR_EVER, ..Default::default() }).unwrap();
    w.pass(4000);
    assert_eq!(state(&mut w, "n1"), NodeState::Decommissioning);
    w.pass(1000);
    assert_eq!(state(&mut w, "n1"), NodeState::Decommissioned);
    w.pass(60_000);
    assert_eq!(state(&mut w, "n2"), NodeState::Decommissioning);
    w.call(EndDraining).unwrap();
    assert!(is_told_to_stop(&mut w, "n2"));
    assert_eq!(w.pull(&mut am).completed.len(), tasks.len());
}

#[test]
fn a_recommissioned_node_has_its_size_back_unless_it_is_unwell() {
    let (mut w, mut am) = World::with_am(&[], 1);
    w.task(&mut am);
    exclude(&mut w, &["n1"], Some(5));
    w.beat("n1");
    exclude(&mut w, &[], None);
    assert_eq!(updates(&w.pull(&mut am)), [(NodeState::Running, None)]);
    w.pass(10_000);
    w.beat("n1");
    assert_eq!(w.node_report("n1").capability.memory_mb(), 8192);
    w.task(&mut am);

    exclude(&mut w, &["n1"], FOR_EVER);
    w.node("n1").is_healthy = false;
    w.beat("n1");
    assert_eq!((state(&mut w, "n1"), w.used_gb("root")), (NodeState::Decommissioning, 2));
    exclude(&mut w, &[], FOR_EVER);
    assert_eq!(state(&mut w, "n1"), NodeState::Unhealthy);
}

#[test]
fn a_draining_node_may_register_again_only_with_work_to_finish() {
    let (mut w, mut am) = World::with_am(&[], 1);
    w.task(&mut am);
    exclude(&mut w, &["n1"], FOR_EVER);
    w.register("n1");
    w.beat("n1");
    assert_eq!((state(&mut w, "n1"), w.used_gb("root")), (NodeState::Decommissioning, 1));
    w.node("n1").running.clear();
    assert!(w.try_register("n1").is_err());
    assert_eq!(state(&mut w, "n1"), NodeState::Decommissioned);
}

#[test]
fn only_administrators_change_nodes() {
    let mut w = World::with_nodes(&[("yarn.admin.acl", "root")], 1, 8);
    let requests: [Request; 4] = [
        RefreshNodes::default().into(),
        EndDraining.into(),
        UpdateNodeResource { nodes: Vec::new() }.into(),
        RefreshNodeSizes { sizes: Default::default() }.into(),
    ];
    for request in requests {
        let id = w.send(user(OWNER), request);
        assert!(matches!(w.answer(id), Some(Err(CallError::AccessDenied(_)))));
    }
}

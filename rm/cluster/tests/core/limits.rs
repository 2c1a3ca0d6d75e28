//! Capacities, maxima, and the limits on users, AMs and applications.

use crate::harness::*;

/// 100 GB, of which `default` is guaranteed 20.
fn cluster(pairs: Pairs) -> World {
    let queues = [
        ("root.queues", "default,other"),
        ("root.default.capacity", "20"),
        ("root.other.capacity", "80"),
        AT_HEARTBEATS,
        ANY_NUMBER_OF_AMS,
    ];
    World::with_nodes(&[&queues, pairs].concat(), 10, 10)
}

/// An application that wants more than there is.
fn greedy(w: &mut World, number: i32, user: &str, queue: &str) -> Am {
    let mut am = w.start(Submission {
        user: user.into(),
        owner: principal(user),
        queue: queue.into(),
        ..unmanaged(number)
    });
    w.ask(&mut am, [anywhere(1000)]);
    am
}

#[test]
fn a_lone_user_passes_the_guarantee_by_one_container() {
    let mut w = cluster(&[]);
    let mut am = greedy(&mut w, 1, "a", "default");
    assert_eq!(w.pull(&mut am).headroom.memory_mb(), 20 * 1024);
    w.rounds(10);
    assert_eq!(w.used_gb("default"), 21);
    assert_eq!(w.pull(&mut am).headroom.memory_mb(), 0);
}

#[test]
fn a_queue_borrows_up_to_its_maximum() {
    let mut w = cluster(&[
        ("root.default.user-limit-factor", "10"),
        ("root.default.maximum-capacity", "50"),
    ]);
    greedy(&mut w, 1, "a", "default");
    w.rounds(10);
    assert_eq!(w.used_gb("default"), 50);
}

#[test]
fn busy_queues_share_by_capacity() {
    let mut w = cluster(&[
        ("root.default.user-limit-factor", "10"),
        ("root.other.user-limit-factor", "10"),
    ]);
    greedy(&mut w, 1, "a", "default");
    greedy(&mut w, 2, "b", "other");
    w.rounds(5);
    assert_eq!([w.used_gb("default"), w.used_gb("other")], [10, 40]);
    w.rounds(6);
    assert_eq!([w.used_gb("default"), w.used_gb("other")], [20, 80]);
}

#[test]
fn users_share_a_queue_under_a_minimum_user_limit() {
    let mut w = cluster(&[
        ("root.other.minimum-user-limit-percent", "50"),
        ("root.other.maximum-capacity", "80"),
    ]);
    let ams = [greedy(&mut w, 1, "a", "other"), greedy(&mut w, 2, "b", "other")];
    w.rounds(10);
    assert_eq!(ams.map(|am| w.report(am.id()).usage.unwrap().containers), [41, 39]);
}

#[test]
fn ams_wait_at_the_am_limit_and_say_so() {
    let mut w = World::with_nodes(&[], 2, 10);
    let [first, _, third] = [1, 2, 3].map(|number| w.submit(job(number)));
    w.rounds(3);
    // A tenth of 20 GB.
    assert_eq!(w.launches.len(), 2);
    assert!(w.report(third).diagnostics.contains("maximum-am-resource-percent"));
    w.kill(first);
    w.rounds(1);
    assert_eq!(w.take_launch().id(), third);
}

#[test]
fn an_application_that_no_queue_takes_fails_with_the_reason() {
    let mut w =
        cluster(&[("root.default.maximum-applications", "1"), ("root.other.state", "STOPPED")]);
    w.submit(job(1));
    let cases = [
        ("none", "unknown queue"),
        ("root", "non-leaf"),
        ("other", "STOPPED"),
        ("default", "already has 1"),
    ];
    for (number, (queue, reason)) in (2..).zip(cases) {
        let id = w.submit(Submission { queue: queue.into(), ..job(number) });
        let report = w.report(id);
        assert_eq!(report.state, ApplicationState::Failed);
        assert!(report.diagnostics.contains(reason), "{}", report.diagnostics);
    }
}

#[test]
fn only_the_dominant_calculator_counts_vcores() {
    for (pairs, count, vcores) in [(&[][..], 8, 1), (&[DOMINANT], 2, 3)] {
        let (mut w, mut am) = World::with_am(pairs, 1);
        let granted = w.ask(&mut am, [sized(Resource::new(1024, 3), 20)]);
        w.rounds(10);
        assert_eq!((w.used_gb("root"), granted[0].size.vcores()), (count, vcores));
    }
}

#[test]
fn a_custom_resource_is_granted_only_where_there_is_some() {
    let with_gpus = |mut size: Resource, gpus| {
        size[2] = gpus;
        size
    };
    let (mut w, mut am) = World::with_am(&[DOMINANT, ("yarn.resource-types", "yarn.io/gpu")], 2);
    w.join(Node { size: with_gpus(Resource::new(8192, 8), 2), ..Node::new("gpu", 0) });
    let size = with_gpus(Resource::new(1024, 1), 1);
    w.ask(&mut am, [sized(size, 5)]);
    w.rounds(5);
    assert_eq!((w.node_report("gpu").used, w.pending()), (size.times(2), 3));
}

#[test]
fn the_largest_node_caps_containers_once_nodes_have_had_time_to_register() {
    let mut w = World::with_nodes(&[], 1, 4);
    let largest_mb =
        |w: &mut World| w.call(GetNewApplication).unwrap().maximum_allocation.memory_mb();
    assert_eq!(largest_mb(&mut w), 8192);
    w.pass(11_000);
    assert_eq!(largest_mb(&mut w), 4096);
}

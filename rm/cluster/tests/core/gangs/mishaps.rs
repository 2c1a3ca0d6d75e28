//! What befalls a gang while it gathers.

use super::*;

/// A host that has one of the gang's members.
fn host_of_member(w: &mut World) -> String {
    let members =
        w.call(ListContainers { attempt: application(2).attempt(1), from: None }).unwrap().rows;
    members[0].container.node.id.host.clone()
}

#[test]
fn a_member_whose_node_is_lost_or_drains_is_replaced_unseen() {
    for (pairs, drains) in both(&[]).into_iter().flat_map(|it| [(it.clone(), false), (it, true)]) {
        let (mut w, mut jobs) = gathering(World::with_nodes(&pairs, 2, 8));
        let host = host_of_member(&mut w);
        if drains {
            let exclude = [(host.as_str().into(), None)].into();
            w.call(RefreshNodes { exclude, drain_timeout_s: Some(600), ..Default::default() })
                .unwrap();
        } else {
            w.unregister(&host);
        }
        jobs[0].wanted = 0;
        w.join(Node::new("n3", 8));
        w.pass(1000);
        let reply = w.pull(&mut jobs[1].am);
        assert!(reply.completed.is_empty());
        assert!(hosts(&reply.grants).len() == 6 && !hosts(&reply.grants).contains(&&*host));
    }
}

#[test]
fn a_whole_gang_that_loses_a_member_before_its_am_calls_is_not_handed_over() {
    for pairs in both(&[AT_HEARTBEATS]) {
        let mut w = World::with_nodes(&pairs, 2, 8);
        let mut am = w.start(tagged(unmanaged(2), "default", "gang=12"));
        w.ask(&mut am, [anywhere(12)]);
        w.work(1, &mut []);
        w.assert_says(am.id(), &["it is whole"]);
        w.unregister("n2");
        assert!(w.pull(&mut am).grants.containers.is_empty());
        w.work(1, &mut []);
        assert_eq!(w.kept_gb(am.id()), 0);
        w.join(Node::new("n2", 8));
        w.work(1, &mut []);
        assert_eq!(w.pull(&mut am).grants.containers.len(), 12);
    }
}

#[test]
fn asks_that_are_cancelled_or_changed_give_their_members_back() {
    for pairs in both(&[]) {
        for (wanted, size_gb) in [(0, 1), (3, 1), (5, 1), (6, 8)] {
            let (mut w, mut jobs) = gathering(World::with_nodes(&pairs, 2, 8));
            (jobs[1].wanted, jobs[1].size) = (wanted, gb(size_gb));
            w.work(2, &mut jobs);
            assert_eq!((w.kept_gb(application(2)), w.held_nodes(), jobs[1].granted), (0, 0, 0));
            assert_eq!(w.pending(), wanted as u64);
        }
    }
}

#[test]
fn a_member_on_a_node_that_is_blacklisted_later_is_not_handed_over() {
    for pairs in both(&[]) {
        let (mut w, mut jobs) = gathering(World::with_nodes(&pairs, 2, 8));
        let host = host_of_member(&mut w);
        let blacklist_additions = vec![host.as_str().into()];
        jobs[1].call(&mut w, Allocate { blacklist_additions, ..Allocate::default() });
        w.shrink(&mut jobs[0], 12);
        w.until_started(&mut jobs, 1, 3);
        assert!(jobs[1].held.iter().all(|it| it.node.id.host != host));
    }
}

#[test]
fn an_application_that_ends_leaves_nothing_held() {
    for pairs in both(&[]) {
        for is_killed in [false, true] {
            let (mut w, mut jobs) = gathering(World::with_nodes(&pairs, 2, 8));
            let am = jobs.pop().unwrap().am;
            match is_killed {
                true => w.kill(am.id()),
                false => w.call_as(am.caller(), finish(FinalStatus::Failed)).unwrap(),
            }
            assert_eq!((w.used_gb("default"), w.held_nodes()), (0, 0));
            jobs[0].wanted = 16;
            w.work(5, &mut jobs);
            assert_eq!(jobs[0].held_gb(), 16);
        }
    }
}

#[test]
fn a_restart_in_mid_gathering_begins_it_anew() {
    for pairs in both(&[]) {
        let (mut w, mut jobs) = gathering(World::durable(&pairs, 2));
        w.restart(&pairs);
        w.resync_all();
        jobs.iter_mut().for_each(|job| drop(w.rejoin(&mut job.am)));
        w.work(5, &mut jobs);
        assert_eq!((jobs[1].held_gb(), w.kept_gb(application(2))), (0, 4));
        w.shrink(&mut jobs[0], 2);
        w.until_started(&mut jobs, 1, 3);
    }
}

#[test]
fn after_a_restart_the_size_is_awaited_only_if_the_gang_has_never_started() {
    for pairs in both(&[]) {
        let mut w = World::durable(&pairs, 2);
        let mut jobs = [w.gang(1, "default", 6, 1), w.gang(2, "default", 6, 1)];
        jobs[1].wanted = 2;
        w.until_started(&mut jobs, 0, 2);
        w.shrink(&mut jobs[0], 6);
        w.work(3, &mut jobs);
        w.restart(&pairs);
        w.resync_all();
        jobs.iter_mut().for_each(|job| drop(w.rejoin(&mut job.am)));
        jobs[0].wanted = 2;
        w.until_started(&mut jobs, 0, 3);
        w.assert_says(application(2), &["asked for only 2"]);
    }
}

#[test]
fn a_start_whose_record_a_crash_took_is_stored_again() {
    let pairs = &capacity(&[]);
    let mut w = World::durable(pairs, 2);
    let mut jobs = [w.gang(1, "default", 6, 1)];
    w.hold_store();
    w.until_started(&mut jobs, 0, 2);
    for ended in [6, 0] {
        w.restart(pairs);
        w.resync_all();
        w.rejoin(&mut jobs[0].am);
        w.shrink(&mut jobs[0], ended);
        w.work(3, &mut jobs);
    }
    jobs[0].wanted = 2;
    w.until_started(&mut jobs, 0, 3);
}

#[test]
fn an_opportunistic_container_does_not_pass_for_a_start_after_a_restart() {
    let pairs = &capacity(&[OPPORTUNISTIC]);
    let mut w = World::durable(pairs, 2);
    w.report_queue("n1", 0, 4);
    let mut jobs = [w.gang(1, "default", 6, 1)];
    let reply = w.allocate(&mut jobs[0].am, opportunistically([anywhere(1)]));
    assert_eq!(reply.grants.containers.len(), 1);
    let tracking_url = Some("http://am:1".into());
    w.allocate(&mut jobs[0].am, Allocate { tracking_url, ..Allocate::default() });
    w.restart(pairs);
    w.resync_all();
    w.rejoin(&mut jobs[0].am);
    jobs[0].wanted = 2;
    w.work(3, &mut jobs);
    w.assert_says(application(1), &["asked for only 2"]);
}

#[test]
fn an_am_that_is_back_before_its_containers_gets_single_replacements() {
    for pairs in both(&[("ryarn.gang.timeout", "5s")]) {
        let mut w = World::durable(&pairs, 2);
        let mut jobs = [w.gang(1, "default", 12, 1)];
        w.until_started(&mut jobs, 0, 2);
        w.restart(&pairs);
        w.rejoin(&mut jobs[0].am);
        jobs[0].wanted = 20;
        jobs[0].step(&mut w);
        w.pass(7000);
        w.resync_all();
        w.work(10, &mut jobs);
        assert_eq!(jobs[0].held_gb(), 16);
    }
}

#[test]
fn the_next_attempt_has_a_gang_of_its_own() {
    for pairs in both(&[]) {
        let mut w = World::with_nodes(&pairs, 2, 8);
        let mut am = w.start(tagged(job(1), "default", "gang=4"));
        assert_eq!(w.ask(&mut am, [anywhere(4)]).len(), 4);
        w.exit(am.container(), 1);
        let mut am = w.launch();
        w.register_am(&am).unwrap();
        w.ask(&mut am, [anywhere(3)]);
        w.work(3, &mut []);
        assert!(w.pull(&mut am).grants.containers.is_empty());
        assert_eq!(w.ask(&mut am, [anywhere(4)]).len(), 4);
    }
}

#[test]
fn an_attempt_that_has_kept_containers_is_not_made_to_ask_for_the_size() {
    let mut w = World::with_nodes(&capacity(&[]), 2, 8);
    let keeping = Submission { keeps_containers: true, ..job(1) };
    let mut am = w.start(tagged(keeping, "default", "gang=2"));
    let tasks = w.ask(&mut am, [anywhere(2)]);
    tasks.iter().for_each(|task| w.run(task));
    w.exit(am.container(), 1);
    let mut am = w.launch();
    w.register_am(&am).unwrap();
    tasks.iter().for_each(|task| drop(w.exit(task, 1)));
    assert!(w.ask(&mut am, [anywhere(1)]).is_empty());
    assert_eq!(w.pull(&mut am).grants.containers.len(), 1);
}

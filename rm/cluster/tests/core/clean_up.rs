//! What nodes are told to kill, forget and finish, and the status of their logs.

use crate::harness::*;

#[test]
fn a_released_container_is_killed_once_and_forgotten_when_it_has_ended() {
    let (mut w, mut am) = World::with_am(&[], 1);
    let task = w.task(&mut am);
    let reply = w.allocate(&mut am, releasing(task.id));
    assert_eq!(exits(&reply), [(task.id, exit_status::ABORTED)]);
    assert_eq!(w.beat("n1").kill_containers, [task.id]);
    assert_eq!(w.beat("n1"), Orders::default());
    assert_eq!(w.exit(&task, 143).forget_containers, [task.id]);
    assert_eq!(exits(&w.pull(&mut am)), []);
}

#[test]
fn a_completion_is_forgotten_only_when_the_am_has_provably_seen_it() {
    let (mut w, mut am) = World::with_am(&[], 1);
    let task = w.task(&mut am);
    assert_eq!(w.exit(&task, 0), Orders::default());
    assert_eq!(exits(&w.pull(&mut am)), [(task.id, 0)]);
    am.response_id -= 1;
    w.pull(&mut am);
    assert_eq!(w.beat("n1"), Orders::default());
    assert_eq!(exits(&w.pull(&mut am)), []);
    assert_eq!(w.beat("n1").forget_containers, [task.id]);
    assert_eq!(w.beat("n1"), Orders::default());
}

#[test]
fn an_applications_end_reaches_its_nodes_and_no_others() {
    let (mut w, mut am) = World::with_am(&[], 1);
    let (running, unseen) = (w.task(&mut am), w.task(&mut am));
    w.exit(&unseen, 0);
    w.join(Node::new("n2", 8));
    w.kill(am.id());
    let orders = Orders {
        kill_containers: vec![running.id],
        forget_containers: vec![unseen.id],
        finish_applications: vec![am.id()],
        news: None,
    };
    assert_eq!(w.beat("n1"), orders);
    assert_eq!([w.beat("n1"), w.beat("n2")], [Orders::default(), Orders::default()]);
}

#[test]
fn a_stray_container_is_killed_and_its_unknown_application_finished() {
    let (mut w, mut am) = World::with_am(&[], 1);
    let elsewhere = w.task(&mut am).id;
    let unknown = application(9).attempt(1).container(1);
    w.join(Node::new("n2", 8));
    w.node("n2").running.extend([elsewhere, unknown]);
    let orders = w.beat("n2");
    assert_eq!(orders.kill_containers, [elsewhere, unknown]);
    assert_eq!(orders.finish_applications, [application(9)]);
    w.node("n2").end(elsewhere, 1);
    w.beat("n2");
    assert_eq!(w.used_gb("root"), 1, "only a container's own node can end it");
}

const LOGS: Pairs =
    &[("yarn.log-aggregation-enable", "true"), ("yarn.log-aggregation-status.time-out.ms", "5000")];

/// An application that has run on both nodes.
fn with_logs(pairs: Pairs) -> World {
    let (mut w, mut am) = World::with_am(pairs, 2);
    w.task(&mut am);
    w.task(&mut am);
    w
}

fn status(w: &mut World) -> LogStatus {
    w.report(application(1)).log_status.unwrap()
}

fn status_after(w: &mut World, host: &str, reported: LogStatus) -> LogStatus {
    w.node(host).log_reports.push((application(1), reported));
    w.beat(host);
    status(w)
}

#[test]
fn the_log_status_combines_the_nodes_reports() {
    use LogStatus::*;
    assert_eq!(status_after(&mut with_logs(&[]), "n1", Running), Disabled);
    for last in [Succeeded, Failed] {
        let w = &mut with_logs(LOGS);
        assert_eq!(status(w), NotStarted);
        assert_eq!(status_after(w, "n1", Running), Running);
        assert_eq!(status_after(w, "n1", RunningWithFailure), RunningWithFailure);
        assert_eq!(status_after(w, "n1", Running), RunningWithFailure);
        w.kill(application(1));
        assert_eq!(status_after(w, "n1", Succeeded), Running);
        assert_eq!(status_after(w, "n2", last), last);
        w.pass(6000);
        assert_eq!(status(w), last);
    }
}

#[test]
fn logs_time_out_counting_from_the_applications_end() {
    let w = &mut with_logs(LOGS);
    w.pass(6000);
    w.kill(application(1));
    w.pass(5000);
    assert_eq!(status_after(w, "n1", LogStatus::Succeeded), LogStatus::Running);
    w.pass(1000);
    assert_eq!(status(w), LogStatus::TimedOut);
}

//! The queue that a recovered application returns to.

use crate::harness::*;

const TWO_CALLED_ETL: Pairs = &[
    ("root.queues", "a,b"),
    ("root.a.capacity", "50"),
    ("root.b.capacity", "50"),
    ("root.a.queues", "etl"),
    ("root.b.queues", "etl"),
    ("root.a.etl.capacity", "100"),
    ("root.b.etl.capacity", "100"),
];
const ON_DEMAND: Pairs = &[
    ("root.queues", "etl,teams"),
    ("root.etl.capacity", "1w"),
    ("root.teams.capacity", "1w"),
    ("root.teams.auto-queue-creation-v2.enabled", "true"),
];
const BY_USER: Pairs = &[
    ("root.queues", "users"),
    ("root.users.capacity", "100"),
    ("root.users.auto-create-child-queue.enabled", "true"),
    ("root.users.leaf-queue-template.capacity", "50"),
    ("yarn.scheduler.capacity.queue-mappings", "u:%user:users.%user"),
];

fn job_in(number: i32, queue: &str) -> Submission {
    Submission { queue: queue.into(), ..job(number) }
}

/// Hadoop stores a queue's name as it was submitted.
fn stored_as(recovery: &mut Recovery, id: ApplicationId, name: &str) {
    for record in &mut recovery.records {
        if let Record::Application(record) = record
            && record.submission.id == id
        {
            record.queue = name.into();
        }
    }
}

#[test]
fn an_application_returns_to_its_own_queue() {
    for (pairs, submitted, path) in [
        (TWO_CALLED_ETL, "root.b.etl", "root.b.etl"),
        (ON_DEMAND, "root.teams.x.etl", "root.teams.x.etl"),
        (BY_USER, "default", "root.users.owner"),
        (&[FAIR], "x.y", "root.x.y"),
        (&[FAIR], "default", "root.owner"),
    ] {
        let mut w = World::durable(pairs, 1);
        let id = w.submit(job_in(1, submitted));
        w.rounds(1);
        let mut am = w.launch();
        w.restart(pairs);
        w.resync_all();
        assert_eq!(&*w.rejoin(&mut am).queue, path);
        assert_eq!((&*w.report(id).queue, w.used_gb(path)), (path, 1));
    }
}

#[test]
fn a_short_name_that_hadoop_stored_finds_its_queue() {
    let mut w = World::durable(ON_DEMAND, 1);
    let [declared, dynamic] =
        [job_in(1, "etl"), job_in(2, "root.teams.etl")].map(|job| w.submit(job));
    w.try_restart(ON_DEMAND, |recovery| stored_as(recovery, declared, "etl")).unwrap();
    assert_eq!(
        [declared, dynamic].map(|id| w.report(id).queue),
        ["root.etl".into(), "root.teams.etl".into()]
    );

    let pairs =
        &[BY_USER, &[("yarn.scheduler.capacity.queue-mappings-override.enable", "true")]].concat();
    let mut w = World::durable(pairs, 1);
    let id = w.submit(job_in(1, OWNER));
    w.try_restart(pairs, |recovery| stored_as(recovery, id, OWNER)).unwrap();
    assert_eq!(&*w.report(id).queue, "root.users.owner");
}

#[test]
fn no_acl_or_limit_is_applied_again() {
    let strict = &[
        ("yarn.acl.enable", "true"),
        ("root.acl_submit_applications", "nobody"),
        ("root.acl_administer_queue", "nobody"),
        ("root.default.state", "STOPPED"),
        ("root.default.maximum-applications", "1"),
        ("root.default.max-parallel-apps", "1"),
        ("yarn.scheduler.maximum-allocation-mb", "1024"),
    ];
    let mut w = World::durable(&[ANY_NUMBER_OF_AMS], 1);
    let mut ams = [1, 2].map(|number| w.start(job(number)));
    let large = Some(vec![sized(Resource::new(7168, 1), 1)]);
    let waiting = w.submit(Submission { am_asks: large, ..job(3) });
    w.restart(strict);
    w.resync_all();
    for am in &mut ams {
        w.rejoin(am);
        assert_eq!(w.ask(am, [anywhere(1)]).len(), 1);
    }
    assert_eq!(w.state(waiting), ApplicationState::Accepted);
    assert!(w.report(waiting).diagnostics.contains("runs its limit of 1"));
}

#[test]
fn an_application_whose_queue_is_gone_is_killed_or_stops_the_recovery() {
    let mut w = World::durable(TWO_QUEUES, 1);
    let (am, other) = (w.start(job_in(1, "other")), w.submit(job(2)));
    let fault = w.try_restart(&[], |recovery| recovery.fails_fast = true).unwrap_err();
    assert!(
        fault
            .to_string()
            .starts_with(&format!("{} cannot return to the queue \"root.other\"", am.id()))
    );
    // The kill is stored, so the queue's return changes nothing.
    for pairs in [&[], TWO_QUEUES] {
        w.restart(pairs);
        let report = w.report(am.id());
        assert_eq!(
            (report.state, w.state(other)),
            (ApplicationState::Killed, ApplicationState::Accepted)
        );
        assert!(report.diagnostics.ends_with("root.other: there is no such queue"));
        assert_eq!(w.attempt_states(am.id()), [AttemptState::Killed]);
    }
    w.resync_all();
    assert_eq!(w.beat("n1").kill_containers, [am.container().id]);
}

#[test]
fn an_am_whose_label_is_gone_waits_for_it() {
    let pairs = &[LABELS, ("root.accessible-node-labels", "*")];
    let mut w = World::durable(pairs, 1);
    w.call(AddLabels { labels: vec![Label { name: "gpu".into(), is_exclusive: true }] }).unwrap();
    let id = w.submit(Submission { label: Some("gpu".into()), ..job(1) });
    w.try_restart(pairs, |recovery| {
        recovery.records.retain(|record| !matches!(record, Record::Labels(_)))
    })
    .unwrap();
    w.resync_all();
    w.rounds(1);
    assert!(w.report(id).diagnostics.contains("with the label gpu"));
    assert!(w.launches.is_empty() && w.call(ListLabels).unwrap().is_empty());
}

//! The queue tree: inheritance, and the rules on capacities.

use ryarn_conf::{
    Capacity, Errors, Loaded, MaximumCapacity, Portion, QueueOrdering, QueueSettings, QueueState,
    Resource,
};

use crate::{assert_has, keys, load, load_words, xml};

fn tree(words: &str) -> Result<Loaded, Errors> {
    load_words("yarn.scheduler.capacity.", words)
}

fn queue(loaded: &Loaded, path: &str) -> QueueSettings {
    let mut queues = loaded.settings.scheduler.capacity.root.walk();
    queues.find(|queue| queue.path == path).unwrap().clone()
}

#[test]
fn some_settings_are_inherited_and_others_are_not() {
    let loaded = tree(
        "user-limit-factor=4 minimum-user-limit-percent=25 root.queues=p root.ordering-policy=priority-utilization
         root.user-settings.ann.lee.weight=2 root.user-settings.bob.weight=3
         root.p.capacity=100 root.p.maximum-capacity=80 root.p.queues=a,b root.p.state=stopped root.p.priority=2
         root.p.maximum-allocation=memory-mb=4G,vcores=2 root.p.user-limit-factor=9 root.p.accessible-node-labels=x,y
         root.p.a.capacity=100 root.p.a.maximum-allocation-vcores=3 root.p.a.user-settings.bob.weight=0.5
         root.p.a.maximum-applications=7 root.p.b.user-limit-factor=-1",
    )
    .unwrap();
    assert_eq!(keys(&loaded.notices), ["yarn.scheduler.capacity.root.p.user-limit-factor"]);
    let [p, a, b] = ["root.p", "root.p.a", "root.p.b"].map(|path| queue(&loaded, path));
    assert_eq!(p.queue_ordering, QueueOrdering::PriorityUtilization);
    assert_eq!((p.priority, a.priority), (2, 0));
    assert_eq!(a.state, QueueState::Stopped);
    assert_eq!(a.maximum_capacity, MaximumCapacity::Percent(100.0));
    assert_eq!(a.maximum_allocation, Resource::new(4096, 3));
    assert_eq!(b.maximum_allocation, Resource::new(4096, 2));
    assert_eq!(
        (a.user_weights["ann.lee"], a.user_weights["bob"], b.user_weights["bob"]),
        (2.0, 0.5, 3.0)
    );
    assert_eq!((a.user_limit_factor, b.user_limit_factor), (4.0, -1.0));
    assert_eq!(a.minimum_user_limit_percent, 25.0);
    assert_eq!((a.maximum_applications, b.maximum_applications), (Some(7), None));
    assert_eq!(a.accessible_labels, p.accessible_labels);
}

#[test]
fn reads_each_form_of_capacity() {
    for (text, capacity) in [
        ("100.0f", Capacity::Percent(100.0)),
        ("2.5w", Capacity::Weight(2.5)),
        ("[memory=2Gi,vcores=3]", Capacity::Absolute(Resource::new(2048, 3))),
        ("[memory-mb=10,gpu=1]", Capacity::Absolute(Resource::new(10, 0))),
    ] {
        let loaded = tree(&format!("root.queues=a root.a.capacity={text}")).unwrap();
        assert_eq!(queue(&loaded, "root.a").capacity, capacity);
        assert_eq!(loaded.notices.len(), usize::from(text.contains("gpu")));
    }
    let loaded = tree("root.queues=a,b root.a.capacity=1w").unwrap();
    assert_eq!(queue(&loaded, "root.b").capacity, Capacity::Weight(0.0));
}

#[test]
fn outside_legacy_mode_forms_mix_and_brackets_are_vectors() {
    let loaded = tree("legacy-queue-mode.enabled=false root.queues=a,b,c root.a.capacity=[memory=1Gi,vcores=2.5w] root.b.capacity=30").unwrap();
    let portions = queue(&loaded, "root.a").capacity.vector().0;
    assert_eq!(
        portions[..3],
        [Portion::Absolute(1024), Portion::Weight(2.5), Portion::Absolute(0)]
    );
    assert_eq!(queue(&loaded, "root.c").capacity, Capacity::Percent(0.0));
}

#[test]
fn lifetimes_and_parallel_limits() {
    let loaded = tree(
        "root.queues=a,b,c,d root.a.capacity=100 root.maximum-application-lifetime=100 root.default-application-lifetime=60
         root.b.maximum-application-lifetime=30 root.c.maximum-application-lifetime=0 root.d.default-application-lifetime=0
         max-parallel-apps=5 root.a.max-parallel-apps=2 user.max-parallel-apps=3 user.ann.lee.max-parallel-apps=1",
    )
    .unwrap();
    let capacity = &loaded.settings.scheduler.capacity;
    let limits = |queue: &QueueSettings| {
        (queue.maximum_lifetime_secs, queue.default_lifetime_secs, queue.max_parallel_apps.unwrap())
    };
    assert_eq!(
        capacity.root.children.iter().map(limits).collect::<Vec<_>>(),
        [
            (Some(100), Some(60), 2),
            (Some(30), Some(30), 5),
            (None, None, 5),
            (Some(100), Some(100), 5)
        ]
    );
    assert_eq!(
        ["ann.lee", "bob"].map(|user| capacity.max_parallel_apps_of(user)),
        [Some(1), Some(3)]
    );
}

#[test]
fn accepts_what_hadoop_accepts() {
    for words in [
        "root.queues=a,b,c root.a.capacity=33.33 root.b.capacity=33.33 root.c.capacity=33.33",
        "root.queues=a root.a.capacity=100 root.a.maximum-capacity=50",
        "root.queues=a root.allow-zero-capacity-sum=true",
        "root.queues=a,b root.a.capacity=100 root.b.queues=c",
        "root.queues=a root.a.capacity=1w root.a.queues=b",
        "root.queues=a root.a.capacity=[memory=2] root.a.queues=b root.a.b.capacity=[memory=2,vcores=9]",
    ] {
        assert_eq!(tree(words).unwrap().notices, [], "{words}");
    }
}

#[test]
fn refuses_a_faulty_tree_with_one_error() {
    let cases = [
        (
            "root.a.capacity=60",
            "root.queues: the children of root have capacities that add up to 60, not 100",
        ),
        ("root.a.capacity=0", "add up to 0, not 100"),
        ("root.a.capacity=101", "root.a.capacity: \"101\" is not between 0 and 100"),
        ("root.a.capacity=100%", "is not a number"),
        ("root.a.capacity=10001w", "is not between 0 and 10000"),
        ("root.a.capacity=[memory=50%]", "capacity vector"),
        ("root.a.capacity=[memory=9999Pi]", "has more than"),
        ("root.b.capacity=1w", "mix forms of capacity (a and b)"),
        ("root.b.queues=c root.b.c.capacity=100", "its own is 0"),
        ("root.a.queues=c root.a.c.capacity=[memory=1]", "need an absolute parent"),
        (
            "root.a.capacity=[memory=1] root.a.queues=c root.a.c.capacity=100",
            "an absolute parent needs",
        ),
        (
            "root.a.capacity=[memory=1] root.a.queues=c root.a.c.capacity=[memory=2]",
            "more than its own",
        ),
        (
            "root.a.capacity=[memory=2] root.a.maximum-capacity=[memory=1]",
            "above the queue's maximum",
        ),
        (
            "root.maximum-capacity=[memory=1] root.a.maximum-capacity=[memory=2]",
            "above the parent's maximum",
        ),
        ("root.a.maximum-capacity=-2", "negative"),
        ("root.state=STOPPED root.a.state=RUNNING", "cannot be RUNNING under root"),
        ("root.a.state=DRAINING", "not one of RUNNING, STOPPED"),
        ("root.ordering-policy=fifo", "not one of utilization"),
        ("root.a.ordering-policy=lifo", "not one of fifo, fair"),
        ("root.a.maximum-allocation-mb=8193", "the cluster's maximum, 8192"),
        ("root.a.maximum-allocation=memory-mb=1024", "needs both"),
        ("root.a.user-limit-factor=-2", "nor -1"),
        ("root.a.user-settings.u.weight=2", "root.a.user-settings.u.weight: 2 is above 1"),
        (
            "root.a.accessible-node-labels=x root.a.default-node-label-expression=y",
            "\"y\" is not among",
        ),
        ("root.queues=a,a", "listed twice"),
        (
            "root.a.accessible-node-labels.x.capacity=60",
            "add up to 60, not 100, for the label \"x\"",
        ),
        ("root.a.accessible-node-labels.x.capacity=-1", "is not between 0 and 100"),
        ("root.a.accessible-node-labels.x.capacity=1w", "mix forms"),
        ("root.maximum-application-lifetime=5 root.a.default-application-lifetime=6", "6 is above"),
        ("root.a.acl_application_max_priority=[user=u]", "without max_priority"),
        ("queue-mappings=u:ann", "is not u:user:queue"),
        ("queue-mappings=u:ann:c", "no queue is called \"c\""),
        ("queue-mappings=u:ann:root", "is not a leaf"),
        ("queue-mappings=u:ann:root.c", "root cannot create it"),
        ("queue-mappings=u:%user:a.%user", "root.a, which is a leaf"),
        ("mapping-rule-format=json mapping-rule-json={", "malformed JSON"),
        (
            r#"mapping-rule-format=json mapping-rule-json={"rules":[{"type":"user","matches":"*"}]}"#,
            "rule 1 needs the field policy",
        ),
        (
            "legacy-queue-mode.enabled=false root.a.maximum-capacity=[memory=1w]",
            "cannot be a weight",
        ),
        ("root.queues=a.b", "holds a dot"),
    ];
    for (words, message) in cases {
        let errors = tree(&format!("root.queues=a,b root.a.capacity=100 {words}")).unwrap_err();
        assert_has(&errors.to_string(), message);
        assert_eq!(errors.0.len(), 1, "{errors}");
    }
}

#[test]
fn a_schedulers_file_must_list_queues() {
    let errors = load(&[("capacity-scheduler.xml", xml(&[]))]).unwrap_err();
    assert_has(&errors, "capacity-scheduler.xml: yarn.scheduler.capacity.root.queues: root needs");
}

#[test]
fn the_implied_default_queue_takes_settings() {
    let loaded = tree(
        "root.default.user-limit-factor=2 per-node-heartbeat.maximum-container-assignments=-1",
    )
    .unwrap();
    assert_eq!(queue(&loaded, "root.default").user_limit_factor, 2.0);
    assert_eq!(loaded.settings.scheduler.capacity.maximum_container_assignments, None);
}

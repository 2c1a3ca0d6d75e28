//! The Fair Scheduler's keys and allocation file.

use ryarn_conf::{
    Acl, FairAmount, FairPolicy, FairResources, FairRuleKind, Loaded, Resource, SchedulerKind,
};

use crate::{FAIR, assert_has, keys, load, load_words, xml};

/// Loads an allocation file whose line 2 starts with `body`.
fn allocations(body: &str) -> Result<Loaded, String> {
    load(&[
        ("yarn-site.xml", xml(&[FAIR])),
        ("capacity-scheduler.xml", "is not read".to_owned()),
        ("fair-scheduler.xml", format!("<allocations>\n{body}</allocations>")),
    ])
}

#[test]
fn the_keys_work_without_a_file() {
    let words = "minimum-allocation-mb=0 increment-allocation-mb=128 fair.max.assign=3 fair.allow-undeclared-pools=false
        capacity.root.queues=a,a";
    let words: Vec<_> =
        words.split_whitespace().map(|word| format!("yarn.scheduler.{word}")).collect();
    let loaded = load_words("", &format!("{}={} {}", FAIR.0, FAIR.1, words.join(" "))).unwrap();
    assert_eq!(keys(&loaded.notices), ["yarn.scheduler.capacity.root.queues"]);
    let scheduler = loaded.settings.scheduler;
    assert_eq!(
        (scheduler.kind, scheduler.minimum_allocation),
        (SchedulerKind::Fair, Resource::new(0, 1))
    );
    assert_eq!(
        (scheduler.fair.increment, scheduler.fair.max_assign),
        (Resource::new(128, 1), Some(3))
    );
    let creates: Vec<_> = scheduler.fair.placement_rules.iter().map(|rule| rule.create).collect();
    assert_eq!(creates, [false, false, true]);
}

#[test]
fn defaults_and_inheritance_reach_declared_and_dynamic_queues() {
    let loaded = allocations(
        r#"<queue name="p"><maxContainerAllocation>2048 mb, 2 vcores</maxContainerAllocation>
          <maxChildResources>25%</maxChildResources><schedulingPolicy>DRF</schedulingPolicy>
          <accessibleNodeLabels>gpu, ssd</accessibleNodeLabels><defaultNodeLabelExpression>gpu</defaultNodeLabelExpression>
          <pool name="a"><maxAMShare>-1.0f</maxAMShare><aclSubmitApps> ops</aclSubmitApps></pool>
          <queue name="b"><accessibleNodeLabels>ssd</accessibleNodeLabels></queue></queue>
        <queue name="p"><weight>2</weight></queue>
        <queueMaxAppsDefault>7</queueMaxAppsDefault><defaultQueueSchedulingMode>drf</defaultQueueSchedulingMode>
        <user name="ann"><maxRunningApps>2</maxRunningApps></user>"#,
    )
    .unwrap();
    assert_eq!(loaded.notices, []);
    let fair = loaded.settings.scheduler.fair;
    let [root, p, a, b] = fair.root.walk().collect::<Vec<_>>()[..] else { panic!("{fair:?}") };
    assert_eq!((root.max_running_apps, root.policy, p.weight), (Some(7), FairPolicy::Drf, 2.0));
    assert_eq!((a.max_am_share, b.max_am_share), (None, Some(0.5)));
    assert_eq!((&a.submit_acl, &b.submit_acl), (&Acl::parse(" ops"), &Acl::nobody()));
    assert_eq!(
        (a.default_label_expression.as_deref(), b.default_label_expression.as_deref()),
        (Some("gpu"), None)
    );
    assert_eq!(a.max_resources, FairResources::UNLIMITED);
    assert_eq!((fair.max_apps_of("ann"), fair.max_apps_of("bob")), (Some(2), None));
    let dynamic = fair.dynamic_queue(p, "c", true);
    assert_eq!(dynamic.max_resources.0[0], FairAmount::Percent(25.0));
    assert_eq!(dynamic.max_container_allocation, Some(Resource::new(2048, 2)));
    assert_eq!((dynamic.path.as_str(), dynamic.is_leaf()), ("root.p.c", true));
}

#[test]
fn reads_nested_rules() {
    let loaded = allocations(
        r#"<queuePlacementPolicy><rule name="nestedUserQueue"><rule name="primaryGroup" create="false"/></rule>
        <rule name="default" queue="rest"/></queuePlacementPolicy>"#,
    );
    let rules = loaded.unwrap().settings.scheduler.fair.placement_rules;
    assert_eq!(rules[0].parent.as_ref().unwrap().kind, FairRuleKind::PrimaryGroup);
    assert_eq!(rules[1].kind, FairRuleKind::Default("root.rest".into()));
}

#[test]
fn a_fault_is_one_error_with_its_line_and_element() {
    let queue = |inside: &str| format!("<queue name='a'>{inside}</queue>");
    let rules = |inside: &str| format!("<queuePlacementPolicy>{inside}</queuePlacementPolicy>");
    for (body, message) in [
        (queue("<weight/>"), "weight: \"\" is not a number"),
        (queue("<maxResources>4 gb</maxResources>"), "maxResources: \"4 gb\" is not like"),
        (queue("<aclSubmitApps/>"), "aclSubmitApps: it is empty"),
        (queue("<maxAMShare>1</maxAMShare><queue name='b'/>"), "maxAMShare: only a leaf"),
        (
            queue("<schedulingPolicy>lifo</schedulingPolicy>"),
            "schedulingPolicy: \"lifo\" is not one of",
        ),
        (
            queue(
                "<accessibleNodeLabels/><defaultNodeLabelExpression>x</defaultNodeLabelExpression>",
            ),
            "defaultNodeLabelExpression: \"x\" is not among",
        ),
        ("<queue name='a.b'/>".into(), "queue: \"a.b\" cannot be"),
        ("<queue/>".into(), "queue: \"\" cannot be"),
        ("<queue name='root'/><queue name='a'/>".into(), "queue: root must be the only"),
        (rules(""), "queuePlacementPolicy: the last rule"),
        (rules("<rule name='specified'/>"), "rule: the last rule"),
        (rules("<rule name='user'/><rule name='reject'/>"), "rule: it can never be reached"),
        (rules("<rule name='nestedUserQueue'/>"), "rule: nestedUserQueue needs"),
        (
            rules("<rule name='nestedUserQueue'><rule name='user'/></rule>"),
            "rule: an inner rule must",
        ),
        (rules("<rule name='group'/>"), "rule: the name \"group\""),
    ] {
        let errors = allocations(&body).unwrap_err();
        assert!(errors.starts_with(&format!("fair-scheduler.xml:2: {message}")), "{errors}");
        assert_eq!(errors.lines().count(), 1, "{errors}");
    }
}

#[test]
fn what_has_no_effect_gets_a_notice() {
    for (inside, message) in [
        ("<wieght>2</wieght>", "the nearest known one is weight"),
        ("<userMaxAppsDefault>2</userMaxAppsDefault>", "belongs directly in <allocations>"),
        ("<weight>2</weight><weight>3</weight>", "set again"),
        ("<minResources>50%</minResources>", "a percentage has no value"),
        ("<minSharePreemptionTimeout>5</minSharePreemptionTimeout>", "fair.preemption is not true"),
        ("<schedulingPolicy>drf</schedulingPolicy>", "root.a is left out"),
        ("<xi:include href='fair-scheduler.xml'/>", "cannot include"),
    ] {
        let notices = allocations(&format!("<queue name='a'>{inside}</queue>")).unwrap().notices;
        assert_eq!(notices.len(), 1, "{notices:?}");
        assert_has(&notices[0].to_string(), message);
    }
}

#[test]
fn the_tree_is_limited() {
    let deep = |levels| "<queue name='q'>".repeat(levels) + &"</queue>".repeat(levels);
    assert!(allocations(&deep(31)).is_ok());
    assert_has(&allocations(&deep(32)).unwrap_err(), "more than 32 levels");
    let flat: String = (0..50_000).map(|n| format!("<queue name='q{n}'/>")).collect();
    assert_has(&allocations(&flat).unwrap_err(), "more than 50000 queues");
}

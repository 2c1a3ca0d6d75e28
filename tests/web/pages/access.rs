//! What needs no browser: who sees and does what, refusals, and the other policies' queues.

use hadoop_proto::yarn::{ResourceRequestProto, YarnApplicationStateProto};
use ryarn_peers::http::Http;
use ryarn_peers::pretend::{Node, User, ask, first_attempt};

use super::scene::{gather, named, run};
use crate::start;

#[test]
fn acls_decide_what_is_shown_and_who_kills() {
    let manager = start("pages-acls", |setup| {
        setup.conf.yarn.set("yarn.acl.enable", true).set("yarn.admin.acl", "boss");
        setup.conf.yarn.set("yarn.webapp.filter-entity-list-by-user", true);
        setup.conf.capacity.set("yarn.scheduler.capacity.root.acl_administer_queue", " ");
    });
    let (addresses, http) = (manager.addresses(), Http::new(manager.addresses().web));
    let (user, mut nodes) = (User::connect(addresses), [Node::new(addresses, 1)]);
    nodes[0].register();
    let mut master = run(addresses, &user, named(&user, "mine", "default"), "");
    let container = gather(&mut master, &mut nodes, ask(1024, 1), 1)[0].id.unwrap().to_string();
    let (id, attempt) = (master.application, first_attempt(master.application));

    for (who, may) in [("alice", true), ("boss", true), ("mallory", false)] {
        let get = |path: String| http.get(&format!("/cluster/{path}?user.name={who}"));
        let page = get(format!("app/{id}")).expect(200).body;
        assert!(page.contains("mine"));
        assert_eq!([page.contains(&container), page.contains("/kill")], [may, may], "{who}");
        assert_eq!(get("apps".into()).body.contains("mine"), may);
        assert_eq!(get(format!("node/{}", nodes[0].id)).body.contains(&container), may);
        get(format!("appattempt/{attempt}")).expect(if may { 200 } else { 403 });
        get(format!("container/{container}")).expect(if may { 200 } else { 403 });
    }

    let kill = |who, headers: &[_]| {
        http.call("POST", &format!("/cluster/app/{id}/kill?user.name={who}"), headers, "")
    };
    let own = [("Origin", &*http.base)];
    kill("mallory", &own).expect(403);
    kill("alice", &[]).expect(403);
    kill("alice", &[("Origin", "http://127.0.0.1:9")]).expect(403);
    http.get(&format!("/cluster/app/{id}/kill?user.name=alice")).expect(405);
    user.observer.wait_for_application(&id.to_string(), YarnApplicationStateProto::Running);
    let answer = kill("alice", &own).expect(303);
    assert_eq!(answer.header("location"), format!("/cluster/app/{id}"));
    user.observer.wait_for_application(&id.to_string(), YarnApplicationStateProto::Killed);
}

#[test]
fn with_actions_off_there_is_no_button_and_no_kill() {
    let manager = start("pages-no-actions", |setup| {
        setup.conf.yarn.set("yarn.resourcemanager.webapp.ui-actions.enabled", false);
    });
    let (user, http) = (User::connect(manager.addresses()), Http::new(manager.addresses().web));
    let id = user.submit(&user.new_application()).unwrap();
    assert!(!http.get(&format!("/cluster/app/{id}")).expect(200).body.contains("<form"));
    let answer =
        http.call("POST", &format!("/cluster/app/{id}/kill"), &[("Origin", &http.base)], "");
    assert!(answer.expect(403).body.contains("ui-actions.enabled"));
    user.observer.wait_for_application(&id.to_string(), YarnApplicationStateProto::Accepted);
}

#[test]
fn an_empty_cluster_has_pages_and_a_bad_address_says_what_is_wrong() {
    let manager = start("pages-empty", |_| ());
    let http = Http::new(manager.addresses().web);
    assert_eq!(http.get("/?user.name=a").header("location"), "/cluster?user.name=a");
    for (path, status, words) in [
        ("/", 200, "Nothing runs"),
        ("/apps/NEW,submitted/", 200, "No applications"),
        ("/apps?page=1000000&q=%ff", 200, "No applications"),
        ("/nodes/?node.label=", 200, "No nodes"),
        ("/scheduler?queue=default", 200, "0 running"),
        ("/nodelabels", 200, "Labels are off"),
        ("/plan", 200, "Nothing can be promised"),
        ("?range=2h", 400, "no range"),
        ("/apps/ASLEEP", 400, "ACCEPTED, RUNNING"),
        ("/apps?sort=colour", 400, "name, user, queue"),
        ("/apps?page=0", 400, "from 1 to"),
        ("/app/12", 400, "application_TIMESTAMP_NUMBER"),
        ("/app/%ff", 400, "UTF-8"),
        ("/app/application_1_0001", 404, "application_1_0001"),
        ("/node/n1", 400, "HOST:PORT"),
        ("/node/n1:1", 404, "no node"),
        ("/scheduler?queue=none", 404, "no queue"),
        ("/scheduler?page=2", 404, "page 2"),
        ("/scheduler?resource=gpu", 400, "resource type"),
    ] {
        let answer = http.get(&format!("/cluster{path}")).expect(status);
        assert!(answer.body.contains(words) && !answer.body.contains("NaN"), "{path}: {answer:?}");
        assert!(answer.header("content-security-policy").starts_with("default-src 'none'"));
    }
}

#[test]
fn the_queues_have_their_figures_under_fair_and_fifo() {
    let allocations = r#"<allocations><queue name="default"/><queue name="a">
        <weight>3</weight><maxResources>7168 mb, 8 vcores</maxResources></queue></allocations>"#;
    for (class, figures) in [
        ("fair.FairScheduler", "Uses 7 GB, guarantee 6 GB, maximum 7 GB, demand 10 GB"),
        ("fifo.FifoScheduler", "Uses 7 GB, guarantee 8 GB, maximum 8 GB, demand 10 GB"),
    ] {
        let manager = start("pages-policies", |setup| {
            let class = format!("org.apache.hadoop.yarn.server.resourcemanager.scheduler.{class}");
            setup.conf.yarn.set("yarn.resourcemanager.scheduler.class", class);
            setup.conf.files.insert("fair-scheduler.xml".into(), allocations.into());
        });
        let addresses = manager.addresses();
        let (user, mut nodes) = (User::connect(addresses), [Node::new(addresses, 1)]);
        nodes[0].register();
        let mut master = run(addresses, &user, named(&user, "job", "a"), "");
        gather(&mut master, &mut nodes, ask(7168, 1), 1);
        gather(
            &mut master,
            &mut nodes,
            ResourceRequestProto { allocation_request_id: Some(1), ..ask(3072, 1) },
            0,
        );
        for path in ["/cluster", "/cluster/scheduler"] {
            let page = Http::new(addresses.web).get(path).expect(200).body.replace('\u{a0}', " ");
            assert!(page.contains(figures), "{class}: {page}");
        }
    }
}

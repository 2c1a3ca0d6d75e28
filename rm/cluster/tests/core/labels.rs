//! Node labels: under the policies in which the stock ResourceManager has none, and in moves.

use crate::harness::*;

/// Two nodes of 4 GB, of which n2 has the label `gpu`, and an application.
fn labelled(policy: (&str, &str), is_exclusive: bool) -> (World, Am) {
    let mut w = World::with_nodes(&[policy, LABELS, AT_HEARTBEATS], 2, 4);
    let labels = vec![Label { name: "gpu".into(), is_exclusive }];
    w.call(AddLabels { labels }).unwrap();
    let nodes = vec![(w.node("n2").id.clone(), "gpu".into())];
    w.call(ReplaceLabels { nodes, fail_on_unknown_nodes: true }).unwrap();
    let am = w.start(unmanaged(1));
    (w, am)
}

fn hosts_granted(w: &mut World, am: &mut Am, ask: Ask) -> Vec<String> {
    w.allocate(am, asking([ask]));
    w.rounds(10);
    let mut hosts: Vec<_> = hosts(&w.pull(am).grants).into_iter().map(String::from).collect();
    hosts.sort();
    hosts
}

#[test]
fn an_exclusive_label_serves_those_who_name_it_and_nobody_else() {
    for policy in [FAIR, FIFO] {
        let (mut w, mut am) = labelled(policy, true);
        assert_eq!(hosts_granted(&mut w, &mut am, anywhere(10)), ["n1"; 4]);
        let on_gpu = Ask { label: Some("gpu".into()), ..anywhere(10) };
        assert_eq!(hosts_granted(&mut w, &mut am, on_gpu), ["n2"; 4]);
    }
}

#[test]
fn a_shared_label_lends_its_idle_nodes() {
    for policy in [FAIR, FIFO] {
        let (mut w, mut am) = labelled(policy, false);
        let hosts = hosts_granted(&mut w, &mut am, anywhere(10));
        assert_eq!(hosts, [["n1"; 4], ["n2"; 4]].concat(), "{policy:?}");
    }
}

#[test]
fn an_application_is_not_moved_to_where_its_next_am_could_not_run() {
    let access = &[
        LABELS,
        ("root.accessible-node-labels.gpu.capacity", "100"),
        ("root.default.accessible-node-labels.gpu.capacity", "100"),
        ("root.other.accessible-node-labels", " "),
    ];
    let mut w = World::with_nodes(&[TWO_QUEUES, access].concat(), 2, 4);
    w.call(AddLabels { labels: vec![Label { name: "gpu".into(), is_exclusive: true }] }).unwrap();
    let nodes = vec![(w.node("n2").id.clone(), "gpu".into())];
    w.call(ReplaceLabels { nodes, fail_on_unknown_nodes: true }).unwrap();
    let am = w.start(Submission { label: Some("gpu".into()), ..job(1) });
    let refusal = w.call(Move { id: am.id(), queue: "other".into() }).unwrap_err();
    assert!(refusal.to_string().contains("the label gpu"), "{refusal}");
}

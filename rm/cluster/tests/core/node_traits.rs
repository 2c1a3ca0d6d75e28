//! Labels that nodes report, and attributes.

use crate::harness::*;

const DISTRIBUTED: Pairs = &[LABELS, ("yarn.node-labels.configuration-type", "distributed")];

fn attribute(prefix: &str, name: &str, value: &str) -> NodeAttribute {
    NodeAttribute { prefix: prefix.into(), name: name.into(), value: value.into() }
}

fn report_labels(w: &mut World, labels: &[&str]) {
    let labels = Some(labels.iter().map(|&label| label.into()).collect());
    w.node("n1").traits = Some(Box::new(NodeTraits { labels, attributes: None }));
}

fn map(w: &mut World, operation: AttributeOperation, pairs: Pairs) -> Result<(), CallError> {
    let central = |(name, value): &(&str, &str)| attribute(NodeAttribute::CENTRAL, name, value);
    let hosts = vec![("n1".into(), pairs.iter().map(central).collect())];
    w.call(MapAttributes { operation, hosts, fail_on_unknown_nodes: false })
}

fn listed(w: &mut World) -> Vec<String> {
    let rows = w.call(ListAttributes::default()).unwrap().rows;
    let all = rows.iter().flat_map(|(_, attributes)| attributes.iter());
    all.map(|it| format!("{}/{}={}", it.prefix, it.name, it.value)).collect()
}

#[test]
fn a_node_has_the_label_that_it_reports_if_the_cluster_has_that() {
    let mut w = World::with_nodes(DISTRIBUTED, 1, 8);
    let label = |w: &mut World| w.node_report("n1").label.map(|label| label.to_string());
    report_labels(&mut w, &["gpu"]);
    assert!(w.beat("n1").news.unwrap().labels.unwrap().unwrap_err().contains("no label \"gpu\""));
    w.call(AddLabels { labels: vec![Label { name: "gpu".into(), is_exclusive: true }] }).unwrap();
    assert_eq!(w.try_register("n1").unwrap().unwrap().labels, Some(Ok(())));
    assert_eq!(label(&mut w).as_deref(), Some("gpu"));
    assert_eq!(w.call(ListLabelledNodes).unwrap().len(), 1);

    report_labels(&mut w, &["gpu", "ssd"]);
    assert!(w.beat("n1").news.unwrap().labels.unwrap().is_err());
    let nodes = vec![(w.node("n1").id.clone(), String::new())];
    assert!(w.call(ReplaceLabels { nodes, fail_on_unknown_nodes: false }).is_err());
    assert_eq!(label(&mut w).as_deref(), Some("gpu"));
    w.call(RemoveLabels { names: vec!["gpu".into()] }).unwrap();
    assert_eq!(label(&mut w), None);
}

#[test]
fn reported_labels_do_not_count_where_administrators_give_them() {
    let mut w = World::with_nodes(&[LABELS], 1, 8);
    w.call(AddLabels { labels: vec![Label { name: "gpu".into(), is_exclusive: true }] }).unwrap();
    report_labels(&mut w, &["gpu"]);
    assert_eq!((w.beat("n1").news, w.node_report("n1").label), (None, None));
}

#[test]
fn central_attributes_are_changed_whole_or_not_at_all_and_outlast_a_restart() {
    use AttributeOperation::*;
    let mut w = World::durable(&[], 1);
    map(&mut w, Add, &[("os", "6.1"), ("gpu", "")]).unwrap();
    map(&mut w, Add, &[("os", "6.2")]).unwrap();
    assert!(map(&mut w, Remove, &[("gpu", ""), ("ssd", "")]).is_err());
    assert!(map(&mut w, Replace, &[("os", "<b>")]).is_err());
    w.restart(&[]);
    assert_eq!(listed(&mut w), ["rm.yarn.io/gpu=", "rm.yarn.io/os=6.2"]);
    map(&mut w, Remove, &[("gpu", "")]).unwrap();
    map(&mut w, Replace, &[("java", "17")]).unwrap();
    assert_eq!(listed(&mut w), ["rm.yarn.io/java=17"]);
}

#[test]
fn a_node_replaces_only_the_attributes_that_are_its_own() {
    let mut w = World::durable(&[], 1);
    let report = |w: &mut World, prefix, value| {
        let attributes = Some(vec![attribute(prefix, "os", value)]);
        w.node("n1").traits = Some(Box::new(NodeTraits { labels: None, attributes }));
        w.beat("n1").news.unwrap().attributes.unwrap()
    };
    report(&mut w, NodeAttribute::REPORTED, "1").unwrap();
    map(&mut w, AttributeOperation::Replace, &[("os", "2")]).unwrap();
    report(&mut w, NodeAttribute::REPORTED, "3").unwrap();
    assert!(report(&mut w, NodeAttribute::CENTRAL, "4").is_err());
    assert_eq!(listed(&mut w), ["nm.yarn.io/os=3", "rm.yarn.io/os=2"]);
    assert_eq!(w.node_report("n1").attributes.unwrap().len(), 2);
    w.restart(&[]);
    assert_eq!(listed(&mut w), ["rm.yarn.io/os=2"]);
}

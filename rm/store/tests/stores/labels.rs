use std::fs;

use hadoop_proto::Message;
use hadoop_proto::yarn::*;
use ryarn_store::label_files::{self, Labels};

fn add(names: &[&str]) -> AddToClusterNodeLabelsRequestProto {
    let label = |name: &&str| NodeLabelProto { name: Some(name.to_string()), is_exclusive: None };
    let node_labels = names.iter().map(label).collect();
    AddToClusterNodeLabelsRequestProto { node_labels, ..Default::default() }
}

fn replace(nodes: &[(&str, i32, &str)]) -> ReplaceLabelsOnNodeRequestProto {
    let entry = |&(host, port, label): &(&str, i32, &str)| NodeIdToLabelsProto {
        node_id: Some(NodeIdProto::new(host, port)),
        node_labels: label.split_whitespace().map(Into::into).collect(),
    };
    let node_to_labels = nodes.iter().map(entry).collect();
    ReplaceLabelsOnNodeRequestProto { node_to_labels, ..Default::default() }
}

fn edit(code: i32, request: impl Message) -> Vec<u8> {
    [code.to_be_bytes().to_vec(), request.encode_length_delimited_to_vec()].concat()
}

#[test]
fn edits_are_applied_to_the_mirror_up_to_one_that_is_cut_short() {
    let dir = tempfile::tempdir().unwrap();
    let dir = dir.path();
    assert_eq!(label_files::read(dir).unwrap(), None);
    let nodes = replace(&[("a", 1, "gpu"), ("b", 1, "old")]);
    label_files::write(dir, &Labels { labels: add(&["gpu", "old"]), nodes }).unwrap();
    let removal = RemoveFromClusterNodeLabelsRequestProto {
        node_labels: vec!["old".into()],
        sub_cluster_id: None,
    };
    let edits = [
        edit(0, add(&["ssd", "gpu"])),
        edit(1, replace(&[("a", 0, "ssd"), ("a", 2, "gpu")])),
        edit(2, removal),
        edit(0, add(&["half"]))[..8].to_vec(),
    ];
    fs::write(dir.join("nodelabel.editlog"), edits.concat()).unwrap();

    let nodes = replace(&[("a", 0, "ssd"), ("b", 1, ""), ("a", 2, "gpu")]);
    assert_eq!(
        label_files::read(dir).unwrap(),
        Some(Labels { labels: add(&["gpu", "ssd"]), nodes })
    );
    fs::write(dir.join("nodelabel.mirror"), [9, 9]).unwrap();
    assert!(
        label_files::read(dir).unwrap_err().to_string().contains("nodelabel.mirror is damaged")
    );
}

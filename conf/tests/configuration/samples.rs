//! The examples that ship, and other people's files.

use std::path::{Path, PathBuf};

use ryarn_conf::{Acl, ApplicationOrdering, Calculator, Capacity, Resource, Settings};

use crate::{FAIR, assert_has, load, xml};

fn example(name: &str) -> Settings {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(name);
    let loaded = ryarn_conf::load(Some(&directory), &[]).unwrap();
    assert_eq!(loaded.notices, []);
    assert_eq!(loaded.settings.addresses.client.bind.host, "127.0.0.1");
    loaded.settings
}

#[test]
fn the_single_node_example_loads() {
    let scheduler = example("single-node").scheduler;
    assert_eq!(scheduler.maximum_allocation, Resource::new(4096, 4));
    assert_eq!(scheduler.capacity.root.children[0].maximum_am_resource_percent, 0.5);
}

#[test]
fn the_queues_example_loads() {
    let capacity = example("queues").scheduler.capacity;
    let queues: Vec<_> = capacity.root.walk().collect();
    let names: Vec<_> = queues.iter().map(|queue| queue.name.as_str()).collect();
    assert_eq!(names, ["root", "production", "etl", "reports", "research", "default"]);
    assert_eq!(capacity.calculator, Calculator::Dominant);
    assert_eq!(queues[2].capacity, Capacity::Weight(2.0));
    assert_eq!(
        queues[4].application_ordering,
        ApplicationOrdering::Fair { size_based_weight: false }
    );
}

#[test]
fn the_sla_example_loads() {
    let sla = example("sla").sla.unwrap();
    let types: Vec<_> = sla.node_types.iter().map(|it| (&*it.name, it.renting.is_some())).collect();
    assert_eq!(types, [("cloud", true), ("own", false)]);
    assert_eq!(sla.job_kinds["etl"].run_times["cloud"].per_gb_ms, 10_000.0);
    assert_eq!(sla.provisioning.command[..2], ["ryarn", "provision"]);
}

/// The names and contents of the files in a folder of `../shared/conf-corpus`.
fn corpus(folder: &str) -> Vec<(String, Vec<u8>)> {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/conf-corpus");
    let paths = corpus.join(folder).read_dir().unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| {
        (path.file_stem().unwrap().display().to_string(), std::fs::read(&path).unwrap())
    };
    let files: Vec<_> = paths.map(read).collect();
    assert!(!files.is_empty());
    files
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "../shared/conf-corpus is not there")]
fn the_corpus_of_scheduler_files_fares_as_on_hadoop() {
    for (name, content) in corpus("capacity") {
        let loaded = load(&[("capacity-scheduler.xml", content)]);
        match name.as_str() {
            "acl-tree-stopped-default" => {
                assert_has(&loaded.unwrap_err(), "ordering-policy: \"fifo\"")
            }
            "extracted-weights-auto-queues" => {
                assert_has(&loaded.unwrap_err(), "root.production.ordering-policy")
            }
            "hdp22-label-minus-one" => {
                assert_has(&loaded.unwrap_err(), "add up to 0, not 100, for the label \"default\"")
            }
            "hadoop-stock" => {
                let loaded = loaded.unwrap();
                assert_eq!(loaded.notices, []);
                let mut expected = Settings::default().scheduler;
                let default = &mut expected.capacity.root.children[0];
                default.state_is_explicit = true;
                (default.submit_acl, default.administer_acl) = (Acl::everyone(), Acl::everyone());
                assert_eq!(loaded.settings.scheduler, expected);
            }
            _ => assert!(loaded.is_ok(), "{name}: {}", loaded.unwrap_err()),
        }
    }
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "../shared/conf-corpus is not there")]
fn the_corpus_of_site_files_is_refused_only_for_a_reason() {
    for (name, content) in corpus("site") {
        let loaded = load(&[("yarn-site.xml", content)]);
        let reason = match name.as_str() {
            "cdh-cloudera-manager" => "nodes_allow.txt: cannot be read",
            "hdp-ambari" => "its rules would not be enforced",
            "ha-kerberos-fusioninsight" => "needs ssl.server.keystore.location",
            "dynoyarn-variables" => "\"${rmHost}\", which is not defined",
            "resource-types-gpu" | "resource-types-units-tags" => "DominantResourceCalculator",
            _ => {
                assert!(loaded.is_ok(), "{name}: {}", loaded.unwrap_err());
                continue;
            }
        };
        assert_has(&loaded.unwrap_err(), reason);
    }
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "../shared/conf-corpus is not there")]
fn the_corpus_of_allocation_files_fares_as_on_hadoop() {
    for (name, content) in corpus("fair") {
        let loaded =
            load(&[("yarn-site.xml", xml(&[FAIR]).into_bytes()), ("fair-scheduler.xml", content)]);
        let reason = match name.as_str() {
            "cm-percent" => "can never be reached",
            "doc-example-nested-rules" => "maxAMShare: only a leaf can have it",
            "min-share-preemption" => "fifo cannot be the default",
            _ => {
                assert!(loaded.is_ok(), "{name}: {}", loaded.unwrap_err());
                continue;
            }
        };
        assert_has(&loaded.unwrap_err(), reason);
    }
}

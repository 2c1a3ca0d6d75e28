//! Refreshes, the reload of the Fair file, and `ryarn why`. These need no Java.

use std::fs;
use std::process::Command;

use hadoop_proto::yarn::*;
use hadoop_proto::{Exception, methods, resource};
use ryarn_rig::{
    Implementation, Observer, Outcome, ResourceManager, Rpc, STEP_DEADLINE, Sandbox, Setup,
    wait_until,
};
use ryarn_server::{ConfSource, Server};

const RYARN: &str = env!("CARGO_BIN_EXE_ryarn");
const FAIR: &str = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler";

fn setup(name: &str) -> Setup {
    Setup::new(&Sandbox::new(name), Implementation::Ryarn(RYARN.into()))
}

fn admin(manager: &ResourceManager) -> Rpc {
    Rpc::simple(manager.addresses().admin, methods::ADMINISTRATION, "admin")
}

/// The text of the error, which must be one that `yarn rmadmin` does not retry.
#[track_caller]
fn failed_refresh(manager: &ResourceManager) -> String {
    let result = admin(manager).call::<methods::RefreshQueues>(&Default::default());
    let error = result.unwrap_err();
    assert_eq!(error.exception(), Some(Exception::Yarn));
    error.to_string()
}

#[track_caller]
fn assert_names(text: &str, words: &[&str]) {
    assert!(words.iter().all(|word| text.contains(word)), "{words:?} not in:\n{text}");
}

#[test]
fn a_refresh_keeps_the_overrides_and_names_a_fault() {
    let key = |rest| format!("yarn.scheduler.capacity.root.{rest}");
    let mut setup = setup("refresh");
    setup.args.push(format!("-D{}=3", key("default.max-parallel-apps")));
    let (mut conf, manager) = (setup.conf.clone(), ResourceManager::start(setup));
    let observer = Observer::connect(manager.addresses().client);
    conf.capacity
        .set(&key("queues"), "default,b")
        .set(&key("default.capacity"), 75)
        .set(&key("b.capacity"), 25);
    conf.write(manager.conf_dir());
    admin(&manager).call::<methods::RefreshQueues>(&Default::default()).unwrap();
    assert_eq!(observer.queue("b").capacity(), 0.25);
    assert_eq!(observer.queue("default").max_parallel_apps(), 3);

    conf.capacity.set(&key("b.capacity"), "much");
    conf.write(manager.conf_dir());
    assert_names(&failed_refresh(&manager), &["capacity-scheduler.xml:3", &key("b.capacity")]);
    conf.yarn.set("yarn.resourcemanager.scheduler.class", FAIR);
    conf.write(manager.conf_dir());
    assert_names(&failed_refresh(&manager), &["scheduler.class", "restart"]);
    assert_eq!(observer.queue("b").capacity(), 0.25);
}

#[test]
fn a_refresh_of_the_nodes_needs_the_exclude_file() {
    let mut setup = setup("no-exclude-file");
    let path = setup.sandbox.path("excluded-hosts");
    setup.conf.yarn.set("yarn.resourcemanager.nodes.exclude-path", path.display());
    let manager = ResourceManager::start(setup);
    let refresh = || admin(&manager).call::<methods::RefreshNodes>(&Default::default());
    assert_names(&refresh().unwrap_err().to_string(), &["excluded-hosts", "missing"]);
    fs::write(path, "").unwrap();
    refresh().unwrap();
}

#[test]
fn the_fair_file_is_reloaded_unless_it_is_bad_or_gone() {
    let allocations = |weight| {
        format!(
            "<allocations>\n<queue name=\"a\">\n<weight>{weight}</weight></queue></allocations>"
        )
    };
    let mut setup = setup("fair-reload");
    setup.conf.yarn.set("yarn.resourcemanager.scheduler.class", FAIR);
    setup.conf.files.insert("fair-scheduler.xml".into(), allocations("2"));
    let manager = ResourceManager::start(setup);
    let file = manager.conf_dir().join("fair-scheduler.xml");
    let observer = Observer::connect(manager.addresses().client);
    let weight = || observer.queue("root.a").weight();

    fs::write(&file, allocations("heavy")).unwrap();
    let is_logged = |log: &String| log.contains("the queues stay as they were");
    let log = wait_until("the fault in the log", || manager.log(), is_logged);
    assert_names(&log, &["fair-scheduler.xml:3", "heavy"]);
    assert_names(&failed_refresh(&manager), &["fair-scheduler.xml:3", "heavy"]);
    fs::remove_file(&file).unwrap();
    assert_names(&failed_refresh(&manager), &["fair-scheduler.xml"]);
    assert_eq!(weight(), 2.0);

    fs::write(&file, allocations("5")).unwrap();
    wait_until("the new weight", weight, |&weight| weight == 5.0);
}

#[test]
fn a_fair_file_that_changes_during_the_start_is_reloaded() {
    let queue = |weight| {
        format!("<allocations><queue name='a'><weight>{weight}</weight></queue></allocations>")
    };
    let mut setup = setup("fair-early-change");
    setup.conf.yarn.set("yarn.resourcemanager.scheduler.class", FAIR);
    setup.conf.files.insert("fair-scheduler.xml".into(), queue(2));
    setup.conf.write(&setup.conf_dir());
    let source = ConfSource { dir: Some(setup.conf_dir()), overrides: Vec::new() };
    let settings = source.load().unwrap().settings;
    fs::write(setup.conf_dir().join("fair-scheduler.xml"), queue(5)).unwrap();

    let server = Server::start_from(settings, source).unwrap();
    let observer = Observer::connect(server.addresses().client);
    wait_until("the new weight", || observer.queue("root.a").weight(), |&weight| weight == 5.0);
}

#[test]
fn why_prints_the_reason_or_a_clear_error() {
    let setup = setup("why");
    let mut manager = ResourceManager::start(setup.clone());
    let why = |id: &str| -> Outcome {
        let mut command = Command::new(RYARN);
        command.args(["why", id, "--conf"]).arg(setup.conf_dir());
        setup.sandbox.spawn("why", &mut command).wait(STEP_DEADLINE)
    };
    let fails_with = |id: &str, words: &[&str]| {
        let outcome = why(id);
        assert!(!outcome.status.success());
        assert_names(&outcome.stderr, words);
    };
    let observer = Observer::connect(setup.addresses.client);

    let id = submit(&manager, 1, "default");
    let report = observer.wait_for_application(&id, YarnApplicationStateProto::Accepted);
    assert!(!report.diagnostics().is_empty());
    let expected =
        format!("State: ACCEPTED\nQueue: root.default\n{}\n", report.diagnostics().trim());
    assert_eq!(why(&id).stdout, expected);

    let id = submit(&manager, 2, "a\x1b[2J\r\u{9b}b");
    observer.wait_for_application(&id, YarnApplicationStateProto::Failed);
    let printed = why(&id).stdout;
    assert_names(&printed, &["State: FAILED", r"a\u{1b}[2J", "nothing waits"]);
    assert!(!printed.contains(|c: char| c.is_control() && c != '\n'), "{printed:?}");

    fails_with("job_1_0001", &["job_1_0001", "application_"]);
    fails_with("application_1_0009", &["does not know application_1_0009"]);
    manager.stop();
    fails_with(&id, &["cannot reach", &setup.addresses.client.to_string()]);
}

fn submit(manager: &ResourceManager, number: i32, queue: &str) -> String {
    let id = ApplicationIdProto::new(1, number);
    let context = ApplicationSubmissionContextProto {
        application_id: Some(id),
        queue: Some(queue.to_owned()),
        resource: Some(resource(1024, 1)),
        am_container_spec: Some(Default::default()),
        ..Default::default()
    };
    let request = SubmitApplicationRequestProto { application_submission_context: Some(context) };
    let client = Rpc::simple(manager.addresses().client, methods::APPLICATION_CLIENT, "alice");
    client.call::<methods::SubmitApplication>(&request).unwrap();
    id.to_string()
}

//! Administration, ACLs and changes to applications, by the real `yarn` classes and by calls.

mod capacity;
mod fair_and_fifo;
mod labels;
mod log_lines;
mod nodes;
mod policy;
mod scheduler_conf;

use std::fmt::{Debug, Write};
use std::path::Path;

use hadoop_proto::ipc::client::Error;
use hadoop_proto::yarn::*;
use hadoop_proto::{Method, methods};
use regex::Regex;
use ryarn_peers::pretend::{Node, User};
use ryarn_rig::{
    Addresses, Cluster, Conf, Driver, Implementation, Rpc, Sandbox, Setup, assert_same,
};

/// What differs between two runs, or carries no meaning.
const NOISE: [(&str, &str); 4] = [
    (r"_\d{13}_", "_<cluster>_"),
    (r"\d{4}-\d\d-\d\dT[\d:.]+[+-]\d{4}", "<time>"),
    (r"(127\.1\.0\.\d+):[1-9]\d*", "$1:<port>"),
    (r"resource_value_map: \[(\w+ \{[^}]*\}(, )?)*\]", ""),
];

#[test]
#[ignore = "long: left out to keep CI short"]
fn administration_and_acls_work_as_on_stock() {
    compare("admin", capacity::configure, |run| {
        capacity::play(run);
        fair_and_fifo::play(run);
    });
}

#[test]
fn nodes_mutable_queues_service_acls_and_log_lines_work_as_on_stock() {
    let configure = |conf: &mut Conf| {
        policy::configure(conf);
        scheduler_conf::configure(conf);
        conf.yarn.set("ryarn.log.audit", "containers");
    };
    compare("operations", configure, |run| {
        nodes::play(run);
        log_lines::play(run);
        scheduler_conf::play(run);
        policy::play(run);
    });
}

fn compare(name: &str, configure: impl Fn(&mut Conf), play: impl Fn(&mut Run)) {
    let sandbox = Sandbox::exclusive(name);
    let tested = Implementation::from_env(env!("CARGO_BIN_EXE_ryarn"));
    let [expected, actual] =
        [("stock", Implementation::Stock), ("tested", tested)].map(|(side, implementation)| {
            let mut setup = Setup::new(&sandbox, implementation);
            setup.name = side.to_owned();
            configure(&mut setup.conf);
            let mut run = Run::start(setup);
            play(&mut run);
            let transcript = NOISE.iter().fold(run.transcript, |text, (noise, mark)| {
                Regex::new(noise).unwrap().replace_all(&text, *mark).into()
            });
            let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{side}.txt"));
            std::fs::write(kept, &transcript).unwrap();
            transcript
        });
    assert_same(&expected, &actual);
}

/// One side of the comparison. Applications are submitted by alice.
struct Run {
    cluster: Cluster,
    driver: Driver,
    conf: Conf,
    addresses: Addresses,
    transcript: String,
}

impl Run {
    fn start(mut setup: Setup) -> Self {
        let store = setup.sandbox.dir(&format!("{}-labels", setup.name));
        setup
            .conf
            .yarn
            .set("yarn.node-labels.fs-store.root-dir", format!("file://{}", store.display()));
        let store = setup.sandbox.dir(&format!("{}-attributes", setup.name));
        let key = "yarn.node-attribute.fs-store.root-dir";
        setup.conf.yarn.set(key, format!("file://{}", store.display()));
        setup.ready_when_listening.push(setup.addresses.web);
        let (conf, addresses) = (setup.conf.clone(), setup.addresses);
        let cluster = Cluster::start(setup, &[]);
        Self {
            driver: Driver::start(&cluster, "alice"),
            cluster,
            conf,
            addresses,
            transcript: String::new(),
        }
    }

    fn change_files(&mut self, change: impl FnOnce(&mut Conf)) {
        change(&mut self.conf);
        self.conf.write(self.cluster.resource_manager.conf_dir());
    }

    /// Notes what a command prints, or only that it failed: the wording of errors is our own.
    fn yarn(&mut self, user: &str, command: &str) {
        let printed = self.driver.yarn(&format!("as {user} {command}"));
        let ending = printed.lines().last().unwrap_or_default();
        let shown = match ending {
            "[exit 0]" => &printed,
            _ => ending.split(':').next().unwrap_or_default(),
        };
        writeln!(self.transcript, "{user}$ yarn {command}\n{}", shown.trim_end()).unwrap();
    }

    /// The same for a command whose lines come in no order.
    fn yarn_sorted(&mut self, user: &str, command: &str) {
        let printed = self.driver.yarn(&format!("as {user} {command}"));
        let mut lines: Vec<_> = printed.lines().map(str::trim).collect();
        lines.sort_unstable();
        writeln!(self.transcript, "{user}$ yarn {command}\n{}", lines.join("\n")).unwrap();
    }

    fn note(&mut self, case: &str, value: impl Debug) {
        writeln!(self.transcript, "{case}: {value:?}").unwrap();
    }

    /// A client's call. An exception becomes its class.
    fn call<M: Method>(&self, user: &str, request: &M::Request) -> Result<M::Response, String> {
        let address = match M::PROTOCOL {
            methods::ADMINISTRATION => self.addresses.admin,
            _ => self.addresses.client,
        };
        let result = Rpc::simple(address, M::PROTOCOL, user).call::<M>(request);
        result.map_err(|error| match error {
            Error::Remote { class_name, .. } => class_name,
            other => panic!("{}: {other}", M::NAME),
        })
    }

    fn alice(&self) -> User {
        User::connect(self.addresses)
    }

    /// A registered node of 8 GiB that the ResourceManager lists.
    fn node(&self, number: u8) -> Node {
        let mut node = Node::new(self.addresses, number);
        node.register();
        let observer = self.cluster.observer();
        observer.wait_for_node(&node.id.to_string(), NodeStateProto::NsRunning);
        node
    }

    fn queue(&self, name: &str) -> Option<QueueInfoProto> {
        let request =
            GetQueueInfoRequestProto { queue_name: Some(name.to_owned()), ..Default::default() };
        let response = self.call::<methods::GetQueueInfo>("alice", &request);
        response.unwrap().queue_info
    }

    /// Every field of a queue's report, one part to a line.
    fn note_queue(&mut self, name: &str) {
        let Some(mut queue) = self.queue(name) else {
            return self.note(name, "no such queue");
        };
        let mut partitions = std::mem::take(&mut queue.queue_configurations_map);
        partitions.sort_by(|a, b| a.partition_name.cmp(&b.partition_name));
        queue.accessible_node_labels.sort();
        self.note(name, queue.queue_statistics.take());
        self.note(name, queue);
        for partition in partitions {
            self.note(name, partition);
        }
    }

    fn note_rights(&mut self, user: &str) {
        let response = self.call::<methods::GetQueueUserAcls>(user, &Default::default());
        let queues = response.unwrap().queue_user_acls.into_iter();
        let mut rights: Vec<_> = queues.map(|queue| (queue.queue_name, queue.user_acls)).collect();
        rights.sort();
        self.note(&format!("rights of {user}"), rights);
    }

    fn report(&self, user: &str, id: ApplicationIdProto) -> ApplicationReportProto {
        let request = GetApplicationReportRequestProto { application_id: Some(id) };
        let response = self.call::<methods::GetApplicationReport>(user, &request);
        response.unwrap().application_report.unwrap()
    }

    fn note_place(&mut self, id: ApplicationIdProto) {
        let report = self.report("alice", id);
        let timeout = report.app_timeouts[0].application_timeout.clone().unwrap();
        // Rounded up, as some seconds have passed since the lifetime was set.
        let hours = (timeout.remaining_time() + 3599) / 3600;
        self.note("queue, priority, hours left", (report.queue, report.priority, hours));
    }
}

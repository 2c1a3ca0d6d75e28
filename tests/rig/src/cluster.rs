//! A ResourceManager with real NodeManagers, and the clients that run against them.

use std::path::Path;
use std::process::Command;

use crate::sandbox::MARKER;
use crate::{
    Conf, Hadoop, NodeManager, NodeSetup, Observer, Process, ResourceManager, Sandbox, Setup,
};
use crate::{REFERENCE_VERSION, java, procfs, quick_jvm_flags, wait_until};

/// Each node's memory, unless the setup says otherwise.
pub const NODE_MEMORY_MB: i64 = 4096;

/// The interval of node heartbeats, unless the setup says otherwise.
pub const HEARTBEAT_MS: u64 = 200;

/// A running cluster. Dropping it kills every process in it.
pub struct Cluster {
    /// The NodeManagers, in the order in which they were started.
    pub nodes: Vec<NodeManager>,
    /// The ResourceManager. After a failover, swap the active one in.
    pub resource_manager: ResourceManager,
    hadoop: Hadoop,
    jvm_flags: Vec<String>,
    sandbox: Sandbox,
}

impl Cluster {
    /// Starts the ResourceManager and the nodes, and waits until it lists them all. Settings for
    /// nodes and clients that `setup` lacks get values that suit a test.
    pub fn start(setup: Setup, nodes: &[NodeSetup]) -> Self {
        let hadoop = Hadoop::fetch(&setup.hadoop_version);
        let jvm_flags = quick_jvm_flags(&setup.sandbox);
        Self::launch(setup, nodes, hadoop, jvm_flags)
    }

    /// [`start`](Self::start), with the shuffle service and MapReduce's settings. Nodes must be
    /// on 127.0.0.1.
    pub fn start_for_mapreduce(mut setup: Setup, nodes: &[NodeSetup]) -> Self {
        let hadoop = Hadoop::fetch(&setup.hadoop_version);
        // The shuffle service and MapReduce's AM have no setting for the address they listen on.
        let mut jvm_flags = quick_jvm_flags(&setup.sandbox);
        jvm_flags.push(format!("-javaagent:{}", hadoop.test_programs().display()));
        // The agent's library, which Spark's JVMs do not have.
        jvm_flags.push(format!("-Xbootclasspath/a:{}", hadoop.jar("asm").display()));
        let class_path = class_path(&setup, &hadoop);
        mapreduce_defaults(&mut setup.conf, &setup.sandbox, &class_path);
        Self::launch(setup, nodes, hadoop, jvm_flags)
    }

    fn launch(
        mut setup: Setup,
        nodes: &[NodeSetup],
        hadoop: Hadoop,
        jvm_flags: Vec<String>,
    ) -> Self {
        let class_path = class_path(&setup, &hadoop);
        yarn_defaults(&mut setup.conf, &setup.sandbox, &class_path);
        let mut cluster = Self {
            nodes: Vec::new(),
            sandbox: setup.sandbox.clone(),
            resource_manager: ResourceManager::start(setup),
            hadoop,
            jvm_flags,
        };
        if cluster.resource_manager.setup().partner_addresses.is_some() {
            cluster.resource_manager.wait_until_active();
        }
        if !nodes.is_empty() {
            cluster.add_nodes(nodes);
        }
        cluster
    }

    /// Starts more nodes, and waits until the ResourceManager lists them.
    pub fn add_nodes(&mut self, setups: &[NodeSetup]) {
        let spawn = |setup| {
            NodeManager::spawn(&self.sandbox, &self.hadoop, self.conf_dir(), &self.jvm_flags, setup)
        };
        let mut nodes: Vec<NodeManager> = setups.iter().map(spawn).collect();
        let observer = self.observer();
        for node in &mut nodes {
            node.wait_until_registered();
            wait_until("the node to be listed", || observer.node(&node.id()), Option::is_some);
        }
        self.nodes.extend(nodes);
    }

    /// A new connection for reading the ResourceManager's reports.
    pub fn observer(&self) -> Observer {
        let setup = self.resource_manager.setup();
        Observer::connect_as(setup.addresses.client, setup.auth("observer"))
    }

    /// Starts a `yarn` command, such as `["node", "-list"]`.
    pub fn yarn(&self, args: &[&str]) -> Process {
        let (class, args) = match args {
            ["application" | "app" | "applicationattempt" | "container", ..] => {
                ("ApplicationCLI", args)
            }
            ["node", rest @ ..] => ("NodeCLI", rest),
            ["queue", rest @ ..] => ("QueueCLI", rest),
            ["rmadmin", rest @ ..] => ("RMAdminCLI", rest),
            ["top", rest @ ..] => ("TopCLI", rest),
            ["logs", rest @ ..] => ("LogsCLI", rest),
            ["cluster", rest @ ..] => ("ClusterCLI", rest),
            ["nodeattributes", rest @ ..] => ("NodeAttributesCLI", rest),
            _ => panic!("the rig knows no class for `yarn {}`", args.join(" ")),
        };
        let mut command = self.java(&format!("org.apache.hadoop.yarn.client.cli.{class}"));
        self.sandbox.spawn("yarn", command.args(args))
    }

    /// Starts DistributedShell's client, which runs until the job ends. No release after the
    /// reference has it, so to their nodes it brings the reference's jars.
    pub fn distributed_shell(&self, args: &[&str]) -> Process {
        const CLIENT: &str = "org.apache.hadoop.yarn.applications.distributedshell.Client";
        let setup = self.resource_manager.setup();
        let (mut hadoop, mut conf_dir) = (self.hadoop.clone(), self.conf_dir().to_owned());
        if setup.hadoop_version.as_str() > REFERENCE_VERSION {
            hadoop = Hadoop::fetch(REFERENCE_VERSION);
            let mut conf = setup.conf.clone();
            conf.yarn.set("yarn.application.classpath", class_path(setup, &hadoop));
            conf_dir = self.sandbox.path(&format!("shell-conf-{}", fastrand::u32(..)));
            conf.write(&conf_dir);
        }
        let mut command = hadoop.java(&conf_dir, &self.jvm_flags, CLIENT);
        command.arg("-jar").arg(hadoop.jar("hadoop-yarn-applications-distributedshell"));
        command.args(["-master_memory", "512"]).args(args);
        self.sandbox.spawn("distributed-shell", &mut command)
    }

    /// Starts one of MapReduce's example programs, such as `wordcount`.
    pub fn mapreduce_example(&self, program: &str, args: &[&str]) -> Process {
        let mut command = self.java("org.apache.hadoop.examples.ExampleDriver");
        // There is no history server, and a file cannot set a value to nothing.
        command.args([program, "-Dmapreduce.jobhistory.address="]).args(args);
        self.sandbox.spawn(program, &mut command)
    }

    /// `java` for any client of this cluster: a class of Hadoop's, or of `tests/java/hadoop`.
    pub fn java(&self, class: &str) -> Command {
        self.hadoop.java(self.conf_dir(), &self.jvm_flags, class)
    }

    /// The same for a class in the jars of `lib`.
    pub(crate) fn java_with(&self, lib: &Path, class: &str) -> Command {
        self.hadoop.clone().with_jars(lib).java(self.conf_dir(), &self.jvm_flags, class)
    }

    /// The live processes of a container.
    pub fn container_pids(&self, container_id: &str) -> Vec<u32> {
        let mut pids = self.sandbox.pids();
        pids.retain(|&pid| procfs::has_variable(pid, "CONTAINER_ID", container_id));
        pids
    }

    /// The directory that the cluster lives in.
    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// The configuration that all its processes share.
    pub fn conf_dir(&self) -> &Path {
        self.resource_manager.conf_dir()
    }

    pub(crate) fn jvm_flags(&self) -> &[String] {
        &self.jvm_flags
    }
}

fn class_path(setup: &Setup, hadoop: &Hadoop) -> String {
    format!("{},{}", setup.conf_dir().display(), hadoop.class_path())
}

fn yarn_defaults(conf: &mut Conf, sandbox: &Sandbox, class_path: &str) {
    let passed_to_containers = format!(
        "JAVA_HOME,JAVA_TOOL_OPTIONS,HADOOP_CONF_DIR,HADOOP_HOME,HADOOP_YARN_HOME,PATH,{MARKER}"
    );
    conf.yarn
        .set_default("yarn.application.classpath", class_path)
        .set_default("yarn.client.application-client-protocol.poll-interval-ms", 50)
        .set_default("yarn.resourcemanager.connect.retry-interval.ms", 250)
        .set_default("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", HEARTBEAT_MS)
        .set_default("yarn.nodemanager.env-whitelist", passed_to_containers)
        .set_default("yarn.nodemanager.resource.memory-mb", NODE_MEMORY_MB)
        .set_default("yarn.nodemanager.resource.cpu-vcores", 4)
        .set_default("yarn.nodemanager.vmem-check-enabled", false)
        .set_default("yarn.nodemanager.disk-health-checker.enable", false)
        // Even then a node checks once, at its start, and would not use a disk that is 90% full.
        .set_default(
            "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage",
            100,
        )
        .set_default(
            "yarn.nodemanager.remote-app-log-dir",
            sandbox.path("aggregated-logs").display(),
        );
    // The default of a tenth leaves room for one AM on so small a cluster.
    conf.capacity.set_default("yarn.scheduler.capacity.maximum-am-resource-percent", 1);
}

fn mapreduce_defaults(conf: &mut Conf, sandbox: &Sandbox, class_path: &str) {
    conf.yarn.set_default("yarn.nodemanager.aux-services", "mapreduce_shuffle");
    conf.mapred
        .set_default("mapreduce.framework.name", "yarn")
        .set_default("mapreduce.application.classpath", class_path)
        .set_default("mapreduce.client.completion.pollinterval", 200)
        .set_default("mapreduce.client.progressmonitor.pollinterval", 200)
        .set_default(
            "yarn.app.mapreduce.am.staging-dir",
            sandbox.dir("mapreduce-staging").display(),
        )
        .set_default("yarn.app.mapreduce.am.admin-command-opts", java::ADD_OPENS)
        .set_default("yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms", 200);
}

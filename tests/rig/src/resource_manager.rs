//! A ResourceManager on its own: ryarn or the stock one.

use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Conf, Hadoop, Kdc, Outcome, Process, REFERENCE_VERSION, Sandbox};
use crate::{free_address, quick_jvm_flags, wait_for};

const STOCK_CLASS: &str = "org.apache.hadoop.yarn.server.resourcemanager.ResourceManager";

/// Which ResourceManager to run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Implementation {
    /// ryarn, with the path of its binary.
    Ryarn(PathBuf),
    /// Hadoop's own.
    Stock,
}

/// Where a ResourceManager listens.
#[derive(Clone, Copy, Debug)]
pub struct Addresses {
    /// For AMs; 8030 by default.
    pub scheduler: SocketAddr,
    /// For NodeManagers; 8031 by default.
    pub tracker: SocketAddr,
    /// For clients; 8032 by default.
    pub client: SocketAddr,
    /// For administrators; 8033 by default.
    pub admin: SocketAddr,
    /// For HTTP; 8088 by default.
    pub web: SocketAddr,
}

/// How to start a ResourceManager. Change the fields, then call [`ResourceManager::start`] or
/// [`Cluster::start`](crate::Cluster::start).
#[derive(Clone)]
pub struct Setup {
    /// Where its files go.
    pub sandbox: Sandbox,
    /// Names its log and its configuration directory; unique within the sandbox.
    pub name: String,
    /// ryarn or stock.
    pub implementation: Implementation,
    /// The release of the stock ResourceManager, and of a cluster's NodeManagers and clients.
    pub hadoop_version: String,
    /// Starts with the addresses, logging at INFO, and one queue, `default`.
    pub conf: Conf,
    /// The addresses that are in `conf`.
    pub addresses: Addresses,
    /// Those of the other member, in a highly available pair.
    pub partner_addresses: Option<Addresses>,
    /// The ports that accept once it has started: the four RPC ports, unless it is a standby.
    pub ready_when_listening: Vec<SocketAddr>,
    /// Heap and other flags of the stock ResourceManager. Replace them when it is being timed.
    pub stock_jvm_flags: Vec<String>,
    /// More arguments, such as `-Dkey=value`.
    pub args: Vec<String>,
    /// More environment variables.
    pub env: Vec<(String, String)>,
    /// Set by [`secure`](Self::secure).
    pub kdc: Option<Kdc>,
}

/// A running ResourceManager. Dropping it kills it.
pub struct ResourceManager {
    process: Process,
    setup: Setup,
    conf_dir: PathBuf,
}

impl Implementation {
    /// Stock if `RYARN_TEST_RM` is `stock`, else the given ryarn binary.
    pub fn from_env(ryarn: impl Into<PathBuf>) -> Self {
        match std::env::var("RYARN_TEST_RM").unwrap_or_default().as_str() {
            "" | "ryarn" => Self::Ryarn(ryarn.into()),
            "stock" => Self::Stock,
            other => panic!("RYARN_TEST_RM is {other:?}; it must be ryarn or stock"),
        }
    }
}

impl Addresses {
    /// Free ports on 127.0.0.1.
    pub fn free() -> Self {
        let [scheduler, tracker, client, admin, web] = std::array::from_fn(|_| free_address());
        Self { scheduler, tracker, client, admin, web }
    }

    /// The four RPC addresses.
    pub fn rpc(&self) -> [SocketAddr; 4] {
        [self.scheduler, self.tracker, self.client, self.admin]
    }

    /// Each address with its key in `yarn-site.xml`.
    pub fn by_key(&self) -> [(&'static str, SocketAddr); 5] {
        [
            ("yarn.resourcemanager.scheduler.address", self.scheduler),
            ("yarn.resourcemanager.resource-tracker.address", self.tracker),
            ("yarn.resourcemanager.address", self.client),
            ("yarn.resourcemanager.admin.address", self.admin),
            ("yarn.resourcemanager.webapp.address", self.web),
        ]
    }
}

impl Setup {
    /// The smallest setup that works, on free loopback ports.
    pub fn new(sandbox: &Sandbox, implementation: Implementation) -> Self {
        let addresses = Addresses::free();
        let mut conf = Conf::default();
        conf.log_level("INFO");
        conf.core.set("hadoop.tmp.dir", sandbox.dir("tmp").display());
        for (key, address) in addresses.by_key() {
            conf.yarn.set(key, address);
        }
        conf.capacity
            .set("yarn.scheduler.capacity.root.queues", "default")
            .set("yarn.scheduler.capacity.root.default.capacity", 100);
        let name = match implementation {
            Implementation::Ryarn(_) => "ryarn",
            Implementation::Stock => "stock",
        };
        Self {
            sandbox: sandbox.clone(),
            name: name.to_owned(),
            implementation,
            hadoop_version: REFERENCE_VERSION.to_owned(),
            conf,
            addresses,
            partner_addresses: None,
            ready_when_listening: addresses.rpc().to_vec(),
            stock_jvm_flags: quick_jvm_flags(sandbox),
            args: Vec::new(),
            env: Vec::new(),
            kdc: None,
        }
    }

    /// The directory that `conf` is written to.
    pub fn conf_dir(&self) -> PathBuf {
        self.sandbox.path(&format!("{}-conf", self.name))
    }

    /// Writes the configuration and starts the process, without waiting for it to listen.
    pub fn spawn(&self) -> Process {
        self.conf.write(&self.conf_dir());
        self.sandbox.spawn(&self.name, &mut self.command())
    }

    fn command(&self) -> Command {
        let mut command = match &self.implementation {
            Implementation::Ryarn(binary) => {
                let mut ryarn = Command::new(binary);
                ryarn.args(["serve", "--conf"]).arg(self.conf_dir());
                ryarn
            }
            Implementation::Stock => Hadoop::fetch(&self.hadoop_version).java(
                &self.conf_dir(),
                &self.stock_jvm_flags,
                STOCK_CLASS,
            ),
        };
        command.args(&self.args).envs(self.env.iter().cloned());
        command
    }
}

impl ResourceManager {
    /// Starts it and waits until it listens.
    pub fn start(setup: Setup) -> Self {
        let mut process = setup.spawn();
        wait_until_listening(&mut process, &setup.ready_when_listening);
        let conf_dir = setup.conf_dir();
        Self { process, setup, conf_dir }
    }

    /// Where it listens.
    pub fn addresses(&self) -> Addresses {
        self.setup.addresses
    }

    /// How it was started.
    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// Its configuration directory.
    pub fn conf_dir(&self) -> &Path {
        &self.conf_dir
    }

    /// Its process id.
    pub fn pid(&self) -> u32 {
        self.process.pid()
    }

    /// What it has logged since its latest start.
    pub fn log(&self) -> String {
        self.process.log()
    }

    /// Stops it with SIGTERM.
    pub fn stop(&mut self) -> Outcome {
        self.process.terminate()
    }

    /// Kills it with SIGKILL.
    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Stops it from running with SIGSTOP.
    pub fn freeze(&self) {
        self.process.freeze();
    }

    /// Lets it run again.
    pub fn resume(&self) {
        self.process.resume();
    }

    /// Kills it if it still runs, and starts it on the same ports with the files that are then in
    /// its configuration directory.
    pub fn restart(&mut self) {
        self.kill();
        self.process = self.setup.sandbox.spawn(&self.setup.name, &mut self.setup.command());
        wait_until_listening(&mut self.process, &self.setup.ready_when_listening);
    }
}

/// Waits until each address accepts a connection; panics as soon as the process exits.
pub fn wait_until_listening(process: &mut Process, addresses: &[SocketAddr]) {
    for address in addresses {
        wait_for(&format!("{} to listen on {address}", process.name), || {
            process.assert_running();
            TcpStream::connect(address).map_err(|error| error.to_string())
        });
    }
}

//! A real, unmodified NodeManager.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;

use crate::{Hadoop, Process, Properties, Sandbox, free_address_on, wait_for};

const CLASS: &str = "org.apache.hadoop.yarn.server.nodemanager.NodeManager";

/// What sets one NodeManager apart from the others.
#[derive(Clone, Debug)]
pub struct NodeSetup {
    /// Its loopback address. Nodes that share one are on one host to YARN.
    pub host: Ipv4Addr,
    /// Settings that override the cluster's.
    pub settings: Properties,
}

/// A running NodeManager. Dropping it kills it and its containers.
pub struct NodeManager {
    process: Process,
    address: SocketAddr,
    web_address: SocketAddr,
}

impl Default for NodeSetup {
    fn default() -> Self {
        Self::on(Ipv4Addr::LOCALHOST)
    }
}

impl NodeSetup {
    /// A node on the given loopback address.
    pub fn on(host: Ipv4Addr) -> Self {
        Self { host, settings: Properties::default() }
    }
}

impl NodeManager {
    /// Starts one without waiting for it. Its containers' JVMs get `jvm_flags` too.
    pub fn spawn(
        sandbox: &Sandbox,
        hadoop: &Hadoop,
        conf_dir: &Path,
        jvm_flags: &[String],
        setup: &NodeSetup,
    ) -> Self {
        let [address, web_address, localizer, shuffle] =
            std::array::from_fn(|_| free_address_on(setup.host));
        let name = format!("node-{}", address.port());
        let mut settings = setup.settings.clone();
        settings
            .set("yarn.nodemanager.hostname", setup.host)
            .set("yarn.nodemanager.address", address)
            .set("yarn.nodemanager.webapp.address", web_address)
            .set("yarn.nodemanager.localizer.address", localizer)
            .set("yarn.nodemanager.local-dirs", sandbox.dir(&name).display())
            .set("yarn.nodemanager.log-dirs", sandbox.dir(&format!("logs/{name}")).display())
            .set("mapreduce.shuffle.port", shuffle.port());
        let mut command = hadoop.java(conf_dir, &[], CLASS);
        command.args(settings.to_arguments()).env("JAVA_TOOL_OPTIONS", jvm_flags.join(" "));
        let process = sandbox.spawn(&name, &mut command);
        Self { process, address, web_address }
    }

    /// Waits until it says that it has registered, which it logs at level INFO.
    pub fn wait_until_registered(&mut self) {
        wait_for(&format!("{} to register", self.id()), || {
            self.process.assert_running();
            match self.process.log().contains("Registered with ResourceManager as") {
                true => Ok(()),
                false => Err("no such line in its log".to_owned()),
            }
        });
    }

    /// Its node id, `host:port`. Java calls 127.0.0.1 `localhost`.
    pub fn id(&self) -> String {
        match self.address.ip() == Ipv4Addr::LOCALHOST {
            true => format!("localhost:{}", self.address.port()),
            false => self.address.to_string(),
        }
    }

    /// Where AMs and the ResourceManager call it.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Where it serves HTTP.
    pub fn web_address(&self) -> SocketAddr {
        self.web_address
    }

    /// Its process id.
    pub fn pid(&self) -> u32 {
        self.process.pid()
    }

    /// What it has logged.
    pub fn log(&self) -> String {
        self.process.log()
    }

    /// Sends it SIGTERM. It unregisters at once, but may take 20 s to exit, which this does not
    /// wait for.
    pub fn shut_down(&mut self) {
        self.process.send_sigterm();
    }

    /// Kills it and its containers, as the loss of its machine would.
    pub fn kill(&mut self) {
        self.process.kill();
    }
}

//! A real HDFS with Kerberos: a NameNode and a DataNode, or a pair of NameNodes.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;

use hadoop_proto::common::{
    GetDelegationTokenRequestProto, HaRequestSource, HaStateChangeRequestInfoProto, TokenProto,
    TransitionToActiveRequestProto,
};
use hadoop_proto::methods::{GetHdfsToken, HA_SERVICE, NAME_NODE, TransitionToActive};

use crate::{Conf, Hadoop, Kdc, Process, Properties, REFERENCE_VERSION, Rpc, Sandbox, Setup};
use crate::{STEP_DEADLINE, free_address, quick_jvm_flags, wait_for};

const NAME_NODE_CLASS: &str = "org.apache.hadoop.hdfs.server.namenode.NameNode";
const DATA_NODE_CLASS: &str = "org.apache.hadoop.hdfs.server.datanode.DataNode";
/// Both daemons run as it, and it is the superuser.
const SERVICE: &str = "nn/localhost";
const NAMESERVICE: &str = "rig";

/// A running HDFS. Dropping it kills it.
pub struct Hdfs {
    name_nodes: Vec<(SocketAddr, Process)>,
    data_node: Option<Process>,
}

/// What the daemons are started from.
struct Daemons {
    sandbox: Sandbox,
    /// `core-site.xml` and `log4j.properties`.
    conf: Conf,
    site: Properties,
}

impl Hdfs {
    /// Starts a NameNode and a DataNode without waiting for them, and makes them the default file
    /// system of `setup`, which must be secure. `site` has more keys of `hdfs-site.xml`.
    pub fn spawn(setup: &mut Setup, kdc: &Kdc, mut site: Properties) -> Self {
        let address = free_address();
        site.set("dfs.namenode.http-address", free_address())
            .set("dfs.datanode.address", free_address())
            .set("dfs.datanode.ipc.address", free_address())
            .set("dfs.datanode.http.address", free_address())
            .set("dfs.datanode.hostname", "localhost");
        let daemons = Daemons::new(setup, kdc, site, &format!("localhost:{}", address.port()));
        daemons.run("nn", &["-format"]);
        Self {
            name_nodes: vec![(address, daemons.spawn("nn", NAME_NODE_CLASS, &[]))],
            data_node: Some(daemons.spawn("dn", DATA_NODE_CLASS, &[])),
        }
    }

    /// Starts two NameNodes of the nameservice `rig`, and no DataNode. The second is active.
    pub fn start_pair(setup: &mut Setup, kdc: &Kdc, mut site: Properties) -> Self {
        let members = ["nn1", "nn2"].map(|id| (id, free_address()));
        let edits = format!("file://{}", setup.sandbox.dir("hdfs-edits").display());
        site.set("dfs.nameservices", NAMESERVICE)
            .set(&format!("dfs.ha.namenodes.{NAMESERVICE}"), "nn1,nn2")
            .set("dfs.namenode.shared.edits.dir", edits);
        for (id, address) in members {
            site.set(&format!("dfs.namenode.rpc-address.{NAMESERVICE}.{id}"), address)
                .set(&format!("dfs.namenode.http-address.{NAMESERVICE}.{id}"), free_address());
        }
        let daemons = Daemons::new(setup, kdc, site, NAMESERVICE);
        daemons.run("nn1", &["-format", "-force"]);
        let mut copy = Command::new("cp");
        copy.arg("-rT").arg(daemons.data_dir("nn1")).arg(daemons.data_dir("nn2"));
        setup.sandbox.spawn("cp", &mut copy).succeed(STEP_DEADLINE);
        let spawn = |(id, address)| (address, daemons.spawn(id, NAME_NODE_CLASS, &[]));
        let mut hdfs = Self { name_nodes: members.map(spawn).into(), data_node: None };
        hdfs.wait_until_ready();
        let req_info =
            HaStateChangeRequestInfoProto { req_source: HaRequestSource::RequestByUser.into() };
        Rpc::connect(hdfs.address(), HA_SERVICE, kdc.auth_to("nn", SERVICE))
            .and_then(|rpc| {
                rpc.call::<TransitionToActive>(&TransitionToActiveRequestProto { req_info })
            })
            .expect("the second NameNode becomes active");
        hdfs
    }

    /// Waits until it can be used.
    pub fn wait_until_ready(&mut self) {
        for (_, name_node) in &mut self.name_nodes {
            wait_for_line(name_node, "NameNode RPC up at");
        }
        if let Some(data_node) = &mut self.data_node {
            wait_for_line(data_node, "Successfully sent block report");
        }
    }

    /// Where the active NameNode listens.
    pub fn address(&self) -> SocketAddr {
        self.active().0
    }

    /// What the active NameNode has logged.
    pub fn log(&self) -> String {
        self.active().1.log()
    }

    /// A token of `user`'s that the ResourceManager may renew.
    pub fn token(&self, kdc: &Kdc, user: &str) -> TokenProto {
        let request = GetDelegationTokenRequestProto { renewer: "rm".to_owned() };
        let reply = Rpc::connect(self.address(), NAME_NODE, kdc.auth_to(user, SERVICE))
            .and_then(|rpc| rpc.call::<GetHdfsToken>(&request));
        let service = match self.name_nodes.len() {
            1 => self.address().to_string(),
            _ => format!("ha-hdfs:{NAMESERVICE}"),
        };
        TokenProto { service, ..reply.expect("the NameNode answers").token.expect("a token") }
    }

    fn active(&self) -> &(SocketAddr, Process) {
        self.name_nodes.last().expect("a NameNode")
    }
}

impl Daemons {
    fn new(setup: &mut Setup, kdc: &Kdc, mut site: Properties, authority: &str) -> Self {
        for daemon in ["namenode", "datanode"] {
            site.set(&format!("dfs.{daemon}.kerberos.principal"), kdc.principal(SERVICE))
                .set(&format!("dfs.{daemon}.keytab.file"), kdc.keytab(SERVICE).display());
        }
        site.set("dfs.block.access.token.enable", true)
            .set("dfs.data.transfer.protection", "privacy")
            .set("ignore.secure.ports.for.testing", true)
            .set("dfs.permissions.enabled", false)
            .set("dfs.replication", 1)
            .set("dfs.namenode.resource.du.reserved", 0);
        setup.conf.core.set("fs.defaultFS", format!("hdfs://{authority}"));
        setup.conf.files.insert("hdfs-site.xml".to_owned(), site.to_xml());
        let mut conf = Conf { core: setup.conf.core.clone(), ..Conf::default() };
        conf.log_level("INFO");
        Self { sandbox: setup.sandbox.clone(), conf, site }
    }

    fn run(&self, name: &str, args: &[&str]) {
        self.spawn(name, NAME_NODE_CLASS, args).succeed(STEP_DEADLINE);
    }

    fn spawn(&self, name: &str, class: &str, args: &[&str]) -> Process {
        let (mut conf, mut site) = (self.conf.clone(), self.site.clone());
        let data_dir = format!("file://{}", self.data_dir(name).display());
        site.set("dfs.namenode.name.dir", &data_dir).set("dfs.datanode.data.dir", &data_dir);
        // One that is on its own pays no heed to this.
        site.set("dfs.ha.namenode.id", name);
        conf.files.insert("hdfs-site.xml".to_owned(), site.to_xml());
        let conf_dir = self.sandbox.dir(&format!("hdfs-{name}-conf"));
        conf.write(&conf_dir);
        // The jar has no web pages, and a daemon does not start without their folders.
        for pages in ["hdfs", "datanode", "static"] {
            self.sandbox.dir(&format!("hdfs-{name}-conf/webapps/{pages}"));
        }
        let hadoop = Hadoop::fetch(REFERENCE_VERSION).with_hdfs_servers();
        let mut command = hadoop.java(&conf_dir, &quick_jvm_flags(&self.sandbox), class);
        self.sandbox.spawn(&format!("hdfs-{name}"), command.args(args))
    }

    fn data_dir(&self, name: &str) -> PathBuf {
        self.sandbox.path(&format!("hdfs-{name}"))
    }
}

fn wait_for_line(process: &mut Process, part: &str) {
    wait_for(&format!("{} to log {part:?}", process.name), || {
        process.assert_running();
        process.log().contains(part).then_some(()).ok_or_else(|| "no such line".to_owned())
    });
}

//! The ResourceManagers that are played against over RPC.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};

use ryarn_rig::{
    Addresses, Conf, Hadoop, Process, REFERENCE_VERSION, Sandbox, is_alive, quick_jvm_flags,
    wait_for,
};

use super::{RpcManager, Stepping};
use crate::{Backend, Configuration, Manager};

/// What makes stock quick to start and leaves its timers out of play.
const STOCK_SETTINGS: [(&str, &str); 6] = [
    ("yarn.resourcemanager.client.thread-count", "1"),
    ("yarn.resourcemanager.scheduler.client.thread-count", "1"),
    ("yarn.resourcemanager.resource-tracker.client.thread-count", "1"),
    ("yarn.resourcemanager.application-timeouts.monitor.interval-ms", "200"),
    ("yarn.scheduler.fair.update-interval-ms", "86400000"),
    ("hadoop.security.group.mapping", "org.apache.hadoop.security.NullGroupsMapping"),
];

/// The settings that make a ResourceManager listen on `addresses`.
pub fn address_settings(addresses: Addresses) -> Vec<(String, String)> {
    addresses.by_key().map(|(key, address)| (key.to_owned(), address.to_string())).into()
}

/// The stock ResourceManager, started anew for each scenario in a JVM that stays.
pub struct Stock {
    /// The port in the nodes' names, on which stock's hash order depends. Records are made with 8041.
    pub node_port: u16,
    host: Option<Host>,
    sandbox: Sandbox,
}

/// The program `ryarn.StockHost`.
struct Host {
    child: Child,
    answers: BufReader<ChildStdout>,
    resource_types: Vec<(String, String)>,
    log: PathBuf,
}

impl Stock {
    /// The JVM starts with the first scenario.
    pub fn new(sandbox: &Sandbox) -> Self {
        let mut conf = Conf::default();
        conf.log_level("WARN");
        conf.write(&sandbox.dir("stock-conf"));
        Self { node_port: 8041, host: None, sandbox: sandbox.clone() }
    }
}

impl Backend for Stock {
    fn start(&mut self, configuration: &Configuration) -> Result<Box<dyn Manager + '_>, String> {
        let (dir, addresses) = (self.sandbox.dir("stock-conf"), Addresses::free());
        let mut site = address_settings(addresses);
        site.extend(STOCK_SETTINGS.map(|(key, value)| (key.to_owned(), value.to_owned())));
        let _ = fs::remove_dir_all(dir.join("labels"));
        configuration.write(&dir, &site);

        let types = configuration.resource_types();
        self.host.take_if(|host| {
            host.resource_types != types || !matches!(host.child.try_wait(), Ok(None))
        });
        let host = self.host.get_or_insert_with(|| Host::start(&self.sandbox, types));
        host.order("init")?;
        host.order("start").expect("stock to start");
        let order = Box::new(move |command: &str| host.order(command).expect("stock to obey"));
        Ok(Box::new(RpcManager {
            stock: Some(Stepping { order, node_port: self.node_port }),
            ..RpcManager::new(addresses, dir, site)
        }))
    }
}

impl Host {
    fn start(sandbox: &Sandbox, resource_types: Vec<(String, String)>) -> Self {
        let hadoop = Hadoop::fetch(REFERENCE_VERSION);
        let log = sandbox.dir("logs").join("stock.log");
        let mut child = hadoop
            .java(&sandbox.dir("stock-conf"), &quick_jvm_flags(sandbox), "ryarn.StockHost")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::options().create(true).append(true).open(&log).expect("a log file"))
            .spawn()
            .expect("java to start");
        let answers = BufReader::new(child.stdout.take().expect("a pipe"));
        Self { child, answers, resource_types, log }
    }

    fn order(&mut self, command: &str) -> Result<(), String> {
        let mut answer = String::new();
        let input = self.child.stdin.as_mut().expect("a pipe");
        let _ = input
            .write_all(format!("{command}\n").as_bytes())
            .and_then(|()| self.answers.read_line(&mut answer));
        match answer.trim() {
            "" => panic!("stock's JVM has ended; see {}", self.log.display()),
            "ok" => Ok(()),
            why => Err(why.to_owned()),
        }
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The ryarn binary, at the pace of heartbeats.
pub struct Ryarn {
    process: Option<Process>,
    binary: PathBuf,
    sandbox: Sandbox,
}

impl Ryarn {
    /// A process starts with each scenario.
    pub fn new(sandbox: &Sandbox, binary: PathBuf) -> Self {
        Self { process: None, binary, sandbox: sandbox.clone() }
    }
}

impl Backend for Ryarn {
    fn start(&mut self, configuration: &Configuration) -> Result<Box<dyn Manager + '_>, String> {
        self.process = None;
        let (dir, addresses) = (self.sandbox.dir("ryarn-conf"), Addresses::free());
        let mut site = address_settings(addresses);
        site.push(("ryarn.scheduler.pace".to_owned(), "heartbeat".to_owned()));
        let _ = fs::remove_dir_all(dir.join("labels"));
        configuration.write(&dir, &site);

        let mut serve = Command::new(&self.binary);
        let process = self
            .process
            .insert(self.sandbox.spawn("ryarn", serve.args(["serve", "--conf"]).arg(&dir)));
        let has_ended = wait_for("ryarn to listen or end", || {
            match addresses
                .rpc()
                .iter()
                .try_for_each(|address| TcpStream::connect(address).map(drop))
            {
                Ok(()) => Ok(false),
                Err(_) if !is_alive(process.pid()) => Ok(true),
                Err(error) => Err(error.to_string()),
            }
        });
        if has_ended {
            return Err(process.log());
        }
        Ok(Box::new(RpcManager::new(addresses, dir, site)))
    }
}

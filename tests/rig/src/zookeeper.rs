//! A real ZooKeeper server, from Hadoop's jars.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::Command;
use std::time::Duration;

use crate::{Conf, Hadoop, Kdc, Process, REFERENCE_VERSION, Sandbox};
use crate::{free_address, quick_jvm_flags, wait_for};

const CLASS: &str = "org.apache.zookeeper.server.ZooKeeperServerMain";

/// A running server. Dropping it kills it.
pub struct ZooKeeper {
    process: Process,
    address: SocketAddr,
    command: Command,
    sandbox: Sandbox,
}

impl ZooKeeper {
    /// Starts one, and waits until it serves. It grants sessions of 0.2 s to 60 s.
    pub fn start(sandbox: &Sandbox) -> Self {
        Self::start_with(sandbox, &quick_jvm_flags(sandbox))
    }

    /// One that serves only clients that authenticate with Kerberos, and knows them by the first
    /// part of their principal. It is `zookeeper/localhost`, so they must call it `localhost`.
    pub fn start_secure(sandbox: &Sandbox, kdc: &Kdc) -> Self {
        let name = "zookeeper/localhost";
        let jaas = format!(
            "Server {{ com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true \
             storeKey=true keyTab=\"{}\" principal=\"{}\"; }};\n",
            kdc.keytab(name).display(),
            kdc.principal(name)
        );
        let jaas = sandbox.file("kerberos/zookeeper.jaas", jaas);
        let mut flags = quick_jvm_flags(sandbox);
        flags.push(format!("-Djava.security.auth.login.config={}", jaas.display()));
        let settings = [
            "authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
            "sessionRequireClientSASLAuth=true",
            "kerberos.removeHostFromPrincipal=true",
            "kerberos.removeRealmFromPrincipal=true",
        ];
        flags.extend(settings.map(|setting| format!("-Dzookeeper.{setting}")));
        Self::start_with(sandbox, &flags)
    }

    /// One with other JVM flags, as when it is being timed.
    pub fn start_with(sandbox: &Sandbox, jvm_flags: &[String]) -> Self {
        let address = free_address();
        let name = format!("zookeeper-{}", address.port());
        let settings = format!(
            "dataDir={}\nclientPortAddress={}\nclientPort={}\ntickTime=100\n\
             maxSessionTimeout=60000\nadmin.enableServer=false\npreAllocSize=4096\n",
            sandbox.dir(&name).display(),
            address.ip(),
            address.port()
        );
        let mut conf = Conf::default();
        conf.log_level("WARN");
        conf.files.insert("zoo.cfg".to_owned(), settings);
        let conf_dir = sandbox.dir(&format!("{name}-conf"));
        conf.write(&conf_dir);
        let mut command = Hadoop::fetch(REFERENCE_VERSION).java(&conf_dir, jvm_flags, CLASS);
        command.arg(conf_dir.join("zoo.cfg"));
        let process = sandbox.spawn("zookeeper", &mut command);
        let mut server = Self { process, address, command, sandbox: sandbox.clone() };
        server.wait_until_serving();
        server
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Kills it with SIGKILL.
    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Kills it if it still runs, and starts it on the same port and data.
    pub fn restart(&mut self) {
        self.kill();
        let mut command = Command::new(self.command.get_program());
        self.process = self.sandbox.spawn("zookeeper", command.args(self.command.get_args()));
        self.wait_until_serving();
    }

    fn wait_until_serving(&mut self) {
        let status = |address| {
            let mut stream = TcpStream::connect(address)?;
            stream.set_read_timeout(Some(Duration::from_secs(1)))?;
            stream.write_all(b"srvr")?;
            let mut text = String::new();
            stream.read_to_string(&mut text).map(|_| text)
        };
        wait_for("ZooKeeper to serve", || {
            self.process.assert_running();
            match status(self.address) {
                Ok(text) if text.contains("Mode: standalone") => Ok(()),
                other => Err(format!("{other:?}")),
            }
        });
    }
}

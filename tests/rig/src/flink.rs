//! Flink, from the `apache-flink-libraries` package.

use std::path::PathBuf;

use crate::{Cluster, Process, java, python_packages};

const PACKAGE: &str = "apache-flink-libraries==1.20.1";

/// A Flink installation.
pub struct Flink {
    lib: PathBuf,
}

impl Flink {
    /// Fetches Flink, unless it is in the cache.
    pub fn fetch() -> Self {
        Self { lib: python_packages("flink", &[PACKAGE]).join("pyflink/lib") }
    }

    /// Submits a class of `tests/java/flink` as a YARN application called `name`. The client ends
    /// before the job does. `cluster` must be one for MapReduce, whose JVMs stay on loopback.
    pub fn submit(&self, cluster: &Cluster, name: &str, class: &str, args: &[&str]) -> Process {
        let opened = ["lang", "util", "net", "nio", "util.concurrent.atomic"]
            .map(|package| format!("--add-opens=java.base/java.{package}=ALL-UNNAMED"));
        let settings = [
            ("env.java.opts.all", &*opened.join(" ")),
            ("jobmanager.memory.process.size", "1024m"),
            ("taskmanager.memory.process.size", "1024m"),
            ("taskmanager.network.netty.transport", "nio"),
            ("taskmanager.host", "localhost"),
            ("parallelism.default", "2"),
            ("yarn.application.name", name),
            ("yarn.application-attempts", "1"),
        ]
        .map(|(key, value)| format!("{key}: {value}\n"));
        let sandbox = cluster.sandbox();
        sandbox.file("flink-conf/config.yaml", settings.concat());
        let mut command = cluster.java_with(&self.lib, "org.apache.flink.client.cli.CliFrontend");
        command.args(["run-application", "--target", "yarn-application", "--class", class]);
        command.arg(java::compile("flink", &self.lib, "")).args(args);
        command.env("FLINK_LIB_DIR", &self.lib).env("FLINK_CONF_DIR", sandbox.path("flink-conf"));
        sandbox.spawn("flink", &mut command)
    }
}

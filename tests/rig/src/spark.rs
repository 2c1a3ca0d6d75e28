//! Spark, from the `pyspark` package.

use std::path::PathBuf;
use std::process::Command;

use crate::{Cluster, Process, cache, java};

const VERSION: &str = "4.0.1";

/// A Spark installation.
pub struct Spark {
    home: PathBuf,
}

impl Spark {
    /// Fetches Spark, unless it is in the cache.
    pub fn fetch() -> Self {
        let entry = cache::entry(&format!("spark-{VERSION}"), |dir| {
            let mut pip = Command::new("python3");
            pip.args(["-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--target"]);
            cache::run_tool(pip.arg(dir).arg(format!("pyspark=={VERSION}")), "Python 3 with pip");
        });
        Self { home: entry.join("pyspark") }
    }

    /// Starts `spark-submit` for a class of `tests/java/spark`. `options` go to `spark-submit`,
    /// and `args` to the class.
    pub fn submit(
        &self,
        cluster: &Cluster,
        options: &[&str],
        class: &str,
        args: &[&str],
    ) -> Process {
        let mut command = Command::new(self.home.join("bin/spark-submit"));
        command.args(["--master", "yarn", "--class", class]);
        for (key, value) in self.settings(cluster) {
            command.arg("--conf").arg(format!("spark.{key}={value}"));
        }
        let jar = java::compile("spark", &self.home.join("jars"), "");
        command.args(options).arg(jar).args(args);
        command
            .env("JAVA_HOME", java::home())
            .env("JAVA_TOOL_OPTIONS", cluster.jvm_flags().join(" "))
            .env("SPARK_HOME", &self.home)
            .env("SPARK_LOCAL_IP", "127.0.0.1")
            .env("HADOOP_CONF_DIR", cluster.conf_dir())
            .env_remove("YARN_CONF_DIR");
        cluster.sandbox().spawn("spark-submit", &mut command)
    }

    fn settings(&self, cluster: &Cluster) -> Vec<(&'static str, String)> {
        let staging = cluster.sandbox().dir("spark-staging");
        let fixed = [
            ("yarn.populateHadoopClasspath", "false"),
            ("yarn.appMasterEnv.SPARK_LOCAL_IP", "127.0.0.1"),
            ("executorEnv.SPARK_LOCAL_IP", "127.0.0.1"),
            ("ui.enabled", "false"),
            ("driver.memory", "512m"),
            ("executor.memory", "512m"),
            ("yarn.report.interval", "200ms"),
            ("yarn.scheduler.heartbeat.interval-ms", "200ms"),
        ];
        let mut settings = Vec::from(fixed.map(|(key, value)| (key, value.to_owned())));
        // `local:` saves the upload of 300 MB.
        settings.push(("yarn.jars", format!("local:{}/jars/*", self.home.display())));
        settings.push(("yarn.stagingDir", format!("file://{}", staging.display())));
        settings
    }
}

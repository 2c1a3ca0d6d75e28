//! Tez, fetched with Maven.

use std::fs;
use std::path::PathBuf;

use crate::hadoop::{dependency, fetch_jars, project};
use crate::{Cluster, Process, Properties, Setup, cache, files_under, java};

const VERSION: &str = "0.10.4";
/// The starts of the names of the jars that Hadoop does not bring, in some release.
const KEPT: [&str; 9] = [
    "commons-collections4",
    "commons-lang-",
    "tez-",
    "hadoop-shim",
    "protobuf-java",
    "RoaringBitmap",
    "shims-",
    "async-http",
    "jsr305",
];

/// Tez's jars.
pub struct Tez {
    lib: PathBuf,
}

impl Tez {
    /// Fetches Tez, unless it is in the cache.
    pub fn fetch() -> Self {
        let artifacts = ["tez-dag", "tez-examples"];
        let dependencies = artifacts.map(|name| dependency("org.apache.tez", name, VERSION, ""));
        let all = fetch_jars(&format!("tez-all-{VERSION}"), &project(&dependencies.concat()));
        let lib = cache::entry(&format!("tez-{VERSION}-{}", cache::fingerprint(KEPT)), |dir| {
            for jar in files_under(&all) {
                let name = jar.file_name().unwrap_or_default().to_string_lossy();
                if KEPT.iter().any(|start| name.starts_with(start)) {
                    fs::copy(&jar, dir.join(&*name)).expect("a file in the cache");
                }
            }
        });
        Self { lib }
    }

    /// Adds `tez-site.xml`. The cluster must then be started for MapReduce, for its shuffle service.
    pub fn configure(&self, setup: &mut Setup) {
        let mut site = Properties::default();
        site.set("tez.ignore.lib.uris", true)
            .set("tez.use.cluster.hadoop-libs", true)
            .set("tez.cluster.additional.classpath.prefix", self.lib.join("*").display())
            .set("tez.staging-dir", setup.sandbox.dir("tez-staging").display())
            .set("tez.am.launch.cmd-opts", java::ADD_OPENS)
            .set("tez.task.launch.cmd-opts", java::ADD_OPENS)
            .set("tez.am.launch.cluster-default.cmd-opts", "-server")
            .set("tez.task.launch.cluster-default.cmd-opts", "-server")
            .set("tez.am.sleep.time.before.exit.millis", 500);
        setup.conf.files.insert("tez-site.xml".into(), site.to_xml());
    }

    /// Starts one of Tez's example programs, such as `orderedwordcount`.
    pub fn example(&self, cluster: &Cluster, program: &str, args: &[&str]) -> Process {
        let mut command = cluster.java_with(&self.lib, "org.apache.tez.examples.ExampleDriver");
        cluster.sandbox().spawn(program, command.arg(program).args(args))
    }
}

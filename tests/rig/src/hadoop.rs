//! Hadoop's jars, fetched with Maven.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::sandbox::{files_under, write_file};
use crate::{cache, java};

/// The release that ryarn is compared with.
pub const REFERENCE_VERSION: &str = "3.4.2";

const HADOOP: &str = "org.apache.hadoop";
/// Leaves out an artifact's own dependencies.
const ALONE: &str = "<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>";

const PLATFORM: [&str; 8] = [
    "hadoop-common",
    "hadoop-hdfs-client",
    "hadoop-yarn-client",
    "hadoop-yarn-server-resourcemanager",
    "hadoop-yarn-server-nodemanager",
    "hadoop-yarn-server-timelineservice",
    "hadoop-mapreduce-client-app",
    "hadoop-mapreduce-client-jobclient",
];

/// Few releases have these, so they are of an earlier one, without their dependencies.
const APPLICATIONS: [&str; 2] =
    ["hadoop-yarn-applications-distributedshell", "hadoop-mapreduce-examples"];

/// The jars of one Hadoop release.
#[derive(Clone, Debug)]
pub struct Hadoop {
    lib: PathBuf,
    /// The jars of a program that needs more than these, such as a NameNode.
    more_lib: Option<PathBuf>,
}

impl Hadoop {
    /// Fetches a release, unless it is in the cache.
    pub fn fetch(version: &str) -> Self {
        Self { lib: fetch_jars(&format!("hadoop-{version}"), &pom(version)), more_lib: None }
    }

    /// Adds the NameNode and the DataNode of the reference release, for [`java`](Self::java).
    pub(crate) fn with_hdfs_servers(self) -> Self {
        let pom = project(&dependency(HADOOP, "hadoop-hdfs", REFERENCE_VERSION, ALONE));
        self.with_jars(&fetch_jars(&format!("hdfs-{REFERENCE_VERSION}"), &pom))
    }

    /// The same for any other jars.
    pub(crate) fn with_jars(self, lib: &Path) -> Self {
        Self { more_lib: Some(lib.to_owned()), ..self }
    }

    /// The class path entry for all the jars.
    pub fn class_path(&self) -> String {
        format!("{}/*", self.lib.display())
    }

    /// The jar of one artifact, such as `hadoop-mapreduce-examples`.
    pub fn jar(&self, artifact: &str) -> PathBuf {
        let is_it = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let version = name.strip_prefix(&format!("{artifact}-"));
            version.is_some_and(|version| version.starts_with(|first: char| first.is_ascii_digit()))
        };
        let jar = files_under(&self.lib).into_iter().find(is_it);
        jar.unwrap_or_else(|| panic!("{} has no {artifact}", self.lib.display()))
    }

    /// The programs of `tests/java/hadoop`, compiled against this release. The jar is also the
    /// agent that keeps a JVM's servers on loopback.
    pub fn test_programs(&self) -> PathBuf {
        let manifest = "Premain-Class: ryarn.LoopbackAgent\nCan-Retransform-Classes: true\n";
        java::compile("hadoop", &self.lib, manifest)
    }

    /// `java`, set up as Hadoop's own scripts would, to run `class`. The caller adds its arguments.
    pub fn java(&self, conf_dir: &Path, jvm_flags: &[String], class: &str) -> Command {
        // A program's own jars go first: Hadoop 3.3's libraries are too old for Flink and Tez.
        let own = self.more_lib.iter().map(|lib| format!("{}/*:", lib.display()));
        let mut class_path =
            format!("{}:{}{}", conf_dir.display(), String::from_iter(own), self.class_path());
        if class.starts_with("ryarn.") {
            class_path += &format!(":{}", self.test_programs().display());
        }
        let home = java::home();
        let mut command = Command::new(home.join("bin/java"));
        command.arg(java::ADD_OPENS).args(jvm_flags).args(["-cp", &class_path, class]);
        command.env("JAVA_HOME", home).env_remove("HADOOP_TOKEN_FILE_LOCATION");
        for variable in ["HADOOP_CONF_DIR", "HADOOP_HOME", "HADOOP_YARN_HOME"] {
            command.env(variable, conf_dir);
        }
        command
    }
}

/// The folder with the jars that `pom` depends on.
pub(crate) fn fetch_jars(name: &str, pom: &str) -> PathBuf {
    let entry = cache::entry(&format!("{name}-{}", cache::fingerprint(pom)), |dir| {
        write_file(&dir.join("pom.xml"), pom);
        let mut maven = Command::new("mvn");
        maven.args(["--batch-mode", "--quiet", "dependency:copy-dependencies"]);
        maven.args(["-DincludeScope=runtime", "-DoutputDirectory=lib"]);
        cache::run_tool(maven.env("JAVA_HOME", java::home()).current_dir(dir), "Maven");
    });
    entry.join("lib")
}

fn pom(version: &str) -> String {
    let platform = PLATFORM.map(|artifact| dependency(HADOOP, artifact, version, "")).concat();
    let earlier = if version.starts_with("3.3.") { "3.3.1" } else { REFERENCE_VERSION };
    let applications = APPLICATIONS.map(|it| dependency(HADOOP, it, earlier, ALONE)).concat();
    let for_loopback_agent = dependency("org.ow2.asm", "asm", "9.7.1", "");
    project(&format!("{platform}{applications}{for_loopback_agent}"))
}

pub(crate) fn dependency(group: &str, artifact: &str, version: &str, more: &str) -> String {
    format!(
        "<dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId>\
         <version>{version}</version>{more}</dependency>\n"
    )
}

pub(crate) fn project(dependencies: &str) -> String {
    format!(
        "<project><modelVersion>4.0.0</modelVersion>\n\
         <groupId>ryarn</groupId><artifactId>rig</artifactId><version>1</version>\n\
         <dependencies>\n{dependencies}</dependencies></project>\n"
    )
}

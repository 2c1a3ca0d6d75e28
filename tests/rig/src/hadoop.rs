//! Hadoop's jars, fetched with Maven.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::sandbox::{files_under, write_file};
use crate::{cache, java};

/// The release that ryarn is compared with.
pub const REFERENCE_VERSION: &str = "3.4.2";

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

/// Always of the reference release, without their dependencies: other releases may lack them.
const APPLICATIONS: [&str; 2] =
    ["hadoop-yarn-applications-distributedshell", "hadoop-mapreduce-examples"];

/// The jars of one Hadoop release.
#[derive(Clone, Debug)]
pub struct Hadoop {
    lib: PathBuf,
}

impl Hadoop {
    /// Fetches a release, unless it is in the cache.
    pub fn fetch(version: &str) -> Self {
        let pom = pom(version);
        let name = format!("hadoop-{version}-{}", cache::fingerprint(&pom));
        let entry = cache::entry(&name, |dir| {
            write_file(&dir.join("pom.xml"), &pom);
            let mut maven = Command::new("mvn");
            maven.args(["--batch-mode", "--quiet", "dependency:copy-dependencies"]);
            maven.args(["-DincludeScope=runtime", "-DoutputDirectory=lib"]);
            cache::run_tool(maven.env("JAVA_HOME", java::home()).current_dir(dir), "Maven");
        });
        Self { lib: entry.join("lib") }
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
        let mut class_path = format!("{}:{}", conf_dir.display(), self.class_path());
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

fn pom(version: &str) -> String {
    const ALONE: &str = "<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>";
    let dependency = |group: &str, artifact: &str, version: &str, more: &str| {
        format!(
            "<dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId>\
             <version>{version}</version>{more}</dependency>\n"
        )
    };
    let hadoop = "org.apache.hadoop";
    let platform = PLATFORM.map(|artifact| dependency(hadoop, artifact, version, "")).concat();
    let applications = APPLICATIONS
        .map(|artifact| dependency(hadoop, artifact, REFERENCE_VERSION, ALONE))
        .concat();
    let for_loopback_agent = dependency("org.ow2.asm", "asm", "9.7.1", "");
    format!(
        "<project><modelVersion>4.0.0</modelVersion>\n\
         <groupId>ryarn</groupId><artifactId>rig</artifactId><version>1</version>\n\
         <dependencies>\n{platform}{applications}{for_loopback_agent}</dependencies></project>\n"
    )
}

//! The JDK, and the Java test programs in `tests/java`.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::sandbox::{files_under, write_file};
use crate::{Sandbox, cache, kdc};

const JDK: &str = "a JDK, version 17 or 21";

/// Hadoop's web applications and MapReduce's AM reach into `java.lang`.
pub(crate) const ADD_OPENS: &str = "--add-opens=java.base/java.lang=ALL-UNNAMED";

/// `$JAVA_HOME`, or else the JDK of the `javac` on the path.
pub(crate) fn home() -> PathBuf {
    let on_path = || {
        let mut candidates: Vec<PathBuf> = env::split_paths(&env::var_os("PATH")?).collect();
        candidates.retain(|dir| dir.join("javac").is_file());
        let javac = candidates.first()?.join("javac").canonicalize().ok()?;
        Some(javac.parent()?.parent()?.to_owned())
    };
    let given = env::var_os("JAVA_HOME").filter(|home| !home.is_empty());
    let home = given.map(PathBuf::from).or_else(on_path);
    let home = home.unwrap_or_else(|| {
        panic!("javac is not on the path and JAVA_HOME is not set: install {JDK}")
    });
    assert!(
        home.join("bin/javac").is_file(),
        "JAVA_HOME ({}) has no bin/javac: it must be {JDK}",
        home.display()
    );
    home
}

/// Flags for a short-lived JVM: it starts quickly, writes only in the sandbox, and resolves this
/// machine's name to loopback without asking a name server. Not for a JVM that is being timed.
pub fn quick_jvm_flags(sandbox: &Sandbox) -> Vec<String> {
    let hosts = sandbox.path("hosts");
    if !hosts.exists() {
        let name = fs::read_to_string("/proc/sys/kernel/hostname").expect("this machine's name");
        write_file(&hosts, format!("127.0.0.1 localhost\n127.0.0.1 {}\n", name.trim()));
    }
    let flags = [
        "-XX:TieredStopAtLevel=1".to_owned(),
        "-XX:+UseSerialGC".to_owned(),
        "-XX:-UsePerfData".to_owned(),
        "-Djava.net.preferIPv4Stack=true".to_owned(),
        format!("-Djdk.net.hosts.file={}", hosts.display()),
        format!("-Djava.io.tmpdir={}", sandbox.dir("tmp").display()),
        format!("-Duser.home={}", sandbox.dir("home").display()),
    ];
    flags.into_iter().chain(kdc::jvm_flag(sandbox)).collect()
}

/// Compiles `tests/java/<folder>` against the jars in `lib`, and returns the jar.
pub(crate) fn compile(folder: &str, lib: &Path, manifest: &str) -> PathBuf {
    let sources = files_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../java").join(folder));
    let texts: Vec<_> = sources.iter().map(|path| fs::read(path).expect("a Java source")).collect();
    let jdk = home();
    let name = format!("programs-{folder}-{}", cache::fingerprint((texts, lib, manifest, &jdk)));
    let entry = cache::entry(&name, |dir| {
        let mut javac = Command::new(jdk.join("bin/javac"));
        // `path` and `classfile` would report faults in the jars, not in our sources.
        javac.args(["-Xlint:all,-path,-classfile", "-Werror", "-proc:none", "-encoding", "UTF-8"]);
        javac.arg("-cp").arg(lib.join("*")).arg("-d").arg(dir.join("classes"));
        cache::run_tool(javac.args(&sources), JDK);

        write_file(&dir.join("manifest"), manifest);
        let mut jar = Command::new(jdk.join("bin/jar"));
        jar.args(["--create", "--file=programs.jar", "--manifest=manifest", "-C", "classes", "."]);
        cache::run_tool(jar.current_dir(dir), JDK);
    });
    entry.join("programs.jar")
}

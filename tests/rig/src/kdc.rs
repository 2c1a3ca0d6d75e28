//! A real MIT KDC, on loopback and with private files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use hadoop_proto::ipc::client::Auth;
use hadoop_proto::kerberos::{Initiator, ServerPrincipal};

use crate::{Process, STEP_DEADLINE, Sandbox, Setup, free_address, wait_until_listening};

/// The realm of every test.
pub const REALM: &str = "RYARN.TEST";
/// The services that a user's cache has tickets for. The test's own process cannot get others: it
/// does not know where the KDC is.
const SERVICES: [&str; 3] = ["rm/localhost", "nn/localhost", "HTTP/localhost"];
const CONF: &str = "kerberos/krb5.conf";
const DEFAULT_USER: &str = "alice";

/// A running KDC. Clones share it, and it is killed with the last of them.
#[derive(Clone)]
pub struct Kdc {
    sandbox: Sandbox,
    process: Arc<Mutex<Process>>,
    /// The principals that exist. It is held while one is made.
    known: Arc<Mutex<BTreeSet<String>>>,
}

impl Kdc {
    /// Starts it. Each process that the sandbox starts from now on uses it, with the tickets of
    /// `alice` unless its command sets `KRB5CCNAME`.
    pub fn start(sandbox: &Sandbox) -> Self {
        let (address, dir) = (free_address(), sandbox.dir("kerberos"));
        let dir = dir.display();
        sandbox.file(
            CONF,
            format!(
                "[libdefaults]\ndefault_realm = {REALM}\ndns_lookup_kdc = false\n\
                 dns_lookup_realm = false\ndns_canonicalize_hostname = false\nrdns = false\n\
                 qualify_shortname = \"\"\nudp_preference_limit = 1\n\
                 [realms]\n{REALM} = {{\nkdc = {address}\n}}\n"
            ),
        );
        sandbox.file(
            "kerberos/kdc.conf",
            format!(
                "[kdcdefaults]\nkdc_listen = {address}\nkdc_tcp_listen = {address}\n\
                 [realms]\n{REALM} = {{\ndatabase_name = {dir}/principals\n\
                 key_stash_file = {dir}/stash\nacl_file = {dir}/acl\n\
                 supported_enctypes = aes256-cts:normal\n}}\n[logging]\nkdc = STDERR\n"
            ),
        );
        run(sandbox, tool("kdb5_util").args(["create", "-s", "-P", "throw-away"]));
        let mut process = sandbox.spawn("kdc", tool("krb5kdc").arg("-n"));
        wait_until_listening(&mut process, &[address]);
        let (process, known) = (Arc::new(Mutex::new(process)), Arc::default());
        let kdc = Self { sandbox: sandbox.clone(), process, known };
        for service in SERVICES {
            kdc.keytab(service);
        }
        kdc.tickets(DEFAULT_USER);
        kdc
    }

    /// `name`, such as `bob` or `nn/localhost`, with the realm.
    pub fn principal(&self, name: &str) -> String {
        format!("{name}@{REALM}")
    }

    /// A keytab with this principal alone, which is made if it is new.
    pub fn keytab(&self, name: &str) -> PathBuf {
        let (path, mut known) = (file(&self.sandbox, name, "keytab"), lock(&self.known));
        if known.insert(name.to_owned()) {
            self.admin(&["add_principal", "-randkey", name]);
            self.admin(&["ktadd", "-k", &path.to_string_lossy(), name]);
        }
        path
    }

    /// The principal's ticket cache, for `KRB5CCNAME`.
    pub fn tickets(&self, name: &str) -> PathBuf {
        let (keytab, cache) = (self.keytab(name), file(&self.sandbox, name, "tickets"));
        let _one_at_a_time = lock(&self.known);
        if !cache.exists() {
            let mut kinit = tool("kinit");
            run(&self.sandbox, kinit.arg("-kt").arg(keytab).arg(name).env("KRB5CCNAME", &cache));
            run(&self.sandbox, tool("kvno").args(SERVICES).env("KRB5CCNAME", &cache));
        }
        cache
    }

    /// For calls from the test's own process.
    pub fn initiator(&self, name: &str) -> Initiator {
        Initiator::from_cache(Some(&self.tickets(name))).unwrap_or_else(|error| panic!("{error}"))
    }

    /// `name`, calling the ResourceManager.
    pub fn auth(&self, name: &str) -> Auth {
        self.auth_to(name, SERVICES[0])
    }

    /// `name`, calling a service such as `nn/localhost`.
    pub fn auth_to(&self, name: &str, service: &str) -> Auth {
        let server = ServerPrincipal::new(Some(&self.principal(service)), None);
        Auth::kerberos(self.initiator(name), server.expect("a service's principal"))
    }

    /// Runs one command of `kadmin.local`.
    pub fn admin(&self, words: &[&str]) {
        run(&self.sandbox, tool("kadmin.local").args(words));
    }

    /// What it has logged: a line for each request.
    pub fn log(&self) -> String {
        lock(&self.process).log()
    }

    /// Kills it.
    pub fn kill(&self) {
        lock(&self.process).kill();
    }
}

impl Setup {
    /// Turns on Kerberos, privacy and service authorisation, for this ResourceManager and for the
    /// NodeManagers and clients of its cluster.
    pub fn secure(&mut self, kdc: &Kdc) {
        self.conf
            .core
            .set("hadoop.security.authentication", "kerberos")
            .set("hadoop.security.authorization", true)
            .set("hadoop.rpc.protection", "privacy");
        for (daemon, name) in [("resourcemanager", "rm"), ("nodemanager", "nm")] {
            let keytab = kdc.keytab(&format!("{name}/localhost"));
            self.conf
                .yarn
                .set(&format!("yarn.{daemon}.principal"), kdc.principal(&format!("{name}/_HOST")))
                .set(&format!("yarn.{daemon}.keytab"), keytab.display());
        }
        self.stock_jvm_flags.extend(jvm_flag(&self.sandbox));
        // It must get by on its keytab.
        let no_tickets = file(&self.sandbox, "nobody", "missing");
        self.env.push(("KRB5CCNAME".to_owned(), no_tickets.display().to_string()));
        self.kdc = Some(kdc.clone());
    }

    /// How `user` calls this ResourceManager: with Kerberos if it is secure.
    pub fn auth(&self, user: &str) -> Auth {
        self.kdc.as_ref().map_or_else(|| Auth::simple(user), |kdc| kdc.auth(user))
    }
}

/// The flag that shows a JVM the sandbox's KDC, if it has one.
pub(crate) fn jvm_flag(sandbox: &Sandbox) -> Option<String> {
    let conf = sandbox.path(CONF);
    conf.exists().then(|| format!("-Djava.security.krb5.conf={}", conf.display()))
}

/// Shows a command the sandbox's KDC, if it has one. What the command sets itself stays.
pub(crate) fn add_variables(sandbox: &Sandbox, command: &mut Command) {
    if !sandbox.path(CONF).exists() {
        return;
    }
    for (variable, path) in [
        ("KRB5_CONFIG", sandbox.path(CONF)),
        ("KRB5_KDC_PROFILE", sandbox.path("kerberos/kdc.conf")),
        ("KRB5RCACHEDIR", sandbox.path("kerberos")),
        ("KRB5CCNAME", file(sandbox, DEFAULT_USER, "tickets")),
    ] {
        if !command.get_envs().any(|(set, _)| set == variable) {
            command.env(variable, path);
        }
    }
}

fn file(sandbox: &Sandbox, principal: &str, ending: &str) -> PathBuf {
    sandbox.path(&format!("kerberos/{}.{ending}", principal.replace('/', "_")))
}

/// A user's path often lacks the folder of the KDC's tools.
fn tool(name: &str) -> Command {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut dirs = std::env::split_paths(&path).chain([PathBuf::from("/usr/sbin")]);
    let found = dirs.find_map(|dir| Some(dir.join(name)).filter(|tool| Path::is_file(tool)));
    Command::new(found.unwrap_or_else(|| {
        panic!("{name} is missing: install krb5-kdc, krb5-admin-server and krb5-user")
    }))
}

fn run(sandbox: &Sandbox, command: &mut Command) {
    sandbox.spawn("kerberos-tool", command).succeed(STEP_DEADLINE);
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().expect("no other user of the KDC has panicked")
}

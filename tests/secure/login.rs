//! ryarn's own keys and tickets: `ryarn check`, the start, new keys, and logging in again.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use hadoop_proto::kerberos::{Acceptor, Initiator};
use hadoop_proto::methods::APPLICATION_CLIENT;
use ryarn_rig::{
    Implementation, JOB_DEADLINE, Kdc, Outcome, ResourceManager, Rpc, STEP_DEADLINE, Sandbox, Setup,
};

use crate::support::{RYARN, secure};

const KEYTAB: &str = "yarn.resourcemanager.keytab";
const TICKET_LIFE: Duration = Duration::from_secs(8);

fn ryarn(name: &str) -> (Kdc, Setup) {
    let (kdc, setup) = secure(&Sandbox::new(name));
    (kdc, Setup { implementation: Implementation::Ryarn(RYARN.into()), ..setup })
}

fn check(setup: &Setup, prepare: impl FnOnce(&mut Command) -> &mut Command) -> Outcome {
    setup.conf.write(&setup.conf_dir());
    let mut check = Command::new(RYARN);
    check.args(["check", "--conf"]).arg(setup.conf_dir());
    setup.sandbox.spawn("check", prepare(&mut check)).wait(STEP_DEADLINE)
}

#[test]
fn check_names_what_this_machine_lacks() {
    let (kdc, setup) = ryarn("secure-check");
    let sandbox = &setup.sandbox;
    assert!(check(&setup, |it| it).status.success());
    let assert_refused = |outcome: Outcome, parts: &[&str]| {
        let has_all = parts.iter().all(|part| outcome.stdout.contains(part));
        assert!(has_all && !outcome.status.success(), "{parts:?}: {outcome:?}");
    };
    for (keytab, cause) in [
        (sandbox.path("missing"), "No such file"),
        (sandbox.file("empty", ""), "not a keytab"),
        (sandbox.dir("folder"), "not a keytab"),
        (kdc.keytab("nn/localhost"), "has no key for rm/localhost@RYARN.TEST"),
    ] {
        let mut setup = setup.clone();
        setup.conf.yarn.set(KEYTAB, keytab.display());
        assert_refused(check(&setup, |it| it), &["yarn-site.xml:", KEYTAB, cause]);
    }
    let rules = "-Dhadoop.security.auth_to_local=RULE:[1:$1]";
    assert_refused(check(&setup, |it| it.arg(rules)), &["has no rule for \"rm/localhost@"]);
    let no_realm = sandbox.file("empty.conf", "");
    assert_refused(check(&setup, |it| it.env("KRB5_CONFIG", no_realm)), &["default_realm"]);
    let zookeeper = [
        "-Dyarn.resourcemanager.recovery.enabled=true",
        "-Dyarn.resourcemanager.store.class=\
         org.apache.hadoop.yarn.server.resourcemanager.recovery.ZKRMStateStore",
        "-Dhadoop.zk.address=localhost:1",
        "-Dhadoop.zk.acl=sasl:rm:rwcda",
    ];
    let with_sasl = check(&setup, |it| it.args(zookeeper));
    if cfg!(feature = "zookeeper-sasl") {
        // This build is linked to the library, and does not run without it.
        return assert!(with_sasl.status.success());
    }
    assert_refused(with_sasl, &["hadoop.zk.acl", "--features zookeeper-sasl"]);
    sandbox.file("lib/libgssapi_krb5.so.2", "");
    let no_library = check(&setup, |it| it.env("LD_LIBRARY_PATH", sandbox.path("lib")));
    assert_refused(no_library, &["cannot load libgssapi_krb5.so.2", "install"]);
}

#[test]
fn new_keys_count_at_once_stale_ones_stop_the_start_and_a_kdc_that_is_away_does_not() {
    let (kdc, setup) = ryarn("secure-keys");
    let (keytab, stale) = (kdc.keytab("rm/localhost"), setup.sandbox.path("stale.keytab"));
    std::fs::copy(&keytab, &stale).unwrap();
    let mut rm = ResourceManager::start(setup.clone());
    let is_admitted =
        |user| Rpc::connect(setup.addresses.client, APPLICATION_CLIENT, kdc.auth(user)).is_ok();

    // Alice's ticket is for the old key, and Bob's will be for the new one.
    kdc.admin(&["ktadd", "-k", keytab.to_str().unwrap(), "rm/localhost"]);
    assert!(is_admitted("alice") && is_admitted("bob"));
    std::fs::copy(&keytab, setup.sandbox.path("new.keytab")).unwrap();
    std::fs::copy(&stale, &keytab).unwrap();
    assert!(!is_admitted("bob"));
    rm.kill();
    let outcome = setup.spawn().wait(STEP_DEADLINE);
    assert!(outcome.stderr.contains(&format!("{KEYTAB}: cannot log in as rm/")), "{outcome:?}");

    std::fs::copy(setup.sandbox.path("new.keytab"), &keytab).unwrap();
    kdc.kill();
    rm.restart();
    assert!(rm.log().contains("Cannot contact any KDC"), "{}", rm.log());
    assert!(is_admitted("bob"));
}

/// Only a process that starts in the sandbox knows its KDC, so the test runs itself there.
#[test]
fn an_initiator_logs_in_again_and_its_connections_outlive_their_tickets() {
    const INSIDE: &str = "RYARN_TEST_KEYTAB";
    if let Some(keytab) = std::env::var_os(INSIDE) {
        return authenticate_past_the_first_ticket(keytab.as_ref());
    }
    let sandbox = Sandbox::new("secure-login");
    let kdc = Kdc::start(&sandbox);
    let keytab = kdc.keytab("brief/localhost");
    let life = format!("{}s", TICKET_LIFE.as_secs());
    kdc.admin(&["modify_principal", "-maxlife", &life, "brief/localhost"]);
    let mut test = Command::new(std::env::current_exe().unwrap());
    test.args(["--exact", std::thread::current().name().unwrap()]).env(INSIDE, keytab);
    sandbox.spawn("inside", &mut test).succeed(JOB_DEADLINE);

    let is_login = |line: &&str| line.contains("AS_REQ") && line.contains("brief/localhost");
    let logins = kdc.log().lines().filter(is_login).count();
    assert!((2..10).contains(&logins), "{logins} logins");
}

#[tokio::main(flavor = "current_thread")]
async fn authenticate_past_the_first_ticket(keytab: &Path) {
    let initiator = Initiator::from_keytab("brief/localhost", keytab).unwrap();
    let acceptor = Acceptor::new(initiator.principal(), keytab).unwrap();
    let authenticate = async || {
        let (token, initiation) = initiator.start(initiator.principal()).await.unwrap();
        let accepted = acceptor.accept(token.clone()).await.unwrap();
        assert_eq!(accepted.client, "brief/localhost@RYARN.TEST");
        assert!(acceptor.accept(token).await.is_err(), "a token was taken twice");
        (initiation.finish(accepted.reply).unwrap(), accepted.context)
    };
    let (mut client, mut server) = authenticate().await;
    let expiry = Instant::now() + TICKET_LIFE + Duration::from_secs(1);
    while Instant::now() < expiry {
        tokio::time::sleep(Duration::from_millis(300)).await;
        authenticate().await;
    }
    let wrapped = client.wrap(b"late", true).unwrap();
    assert_eq!(server.unwrap(wrapped.clone()), Ok((b"late".to_vec(), true)));
    assert!(server.unwrap(wrapped).is_err(), "a message was taken twice");
}

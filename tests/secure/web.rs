//! Kerberos on the HTTP port, with curl and the `yarn` command as callers.

use ryarn_rig::{Cluster, Curl, Driver, Fetched, Implementation, Kdc, KeyStore, ResourceManager};
use ryarn_rig::{Sandbox, Setup, wait_until};
use serde_json::Value;

use crate::scene::{sandbox_for_one, spnego};
use crate::support::{RYARN, secure, under_test};

const USER_INFO: &str = "/ws/v1/cluster/userinfo";
const TOKENS: &str = "/ws/v1/cluster/delegation-token";
const NEW_APPLICATION: &str = "/ws/v1/cluster/apps/new-application";

fn negotiating(curl: &Curl, kdc: &Kdc, user: &str) -> Curl {
    let mut curl = curl.clone();
    curl.args.extend(["--negotiate", "-u", ":"].map(String::from));
    curl.env.push(("KRB5CCNAME".into(), kdc.tickets(user).display().to_string()));
    curl
}

#[track_caller]
fn json(fetched: Fetched) -> Value {
    serde_json::from_str(&fetched.expect(200).body).unwrap()
}

/// Stock's port listens before it has its routes.
fn curl(rm: &ResourceManager, keystore: Option<&KeyStore>) -> Curl {
    let curl = Curl::new(&rm.setup().sandbox, rm.addresses().web.port(), keystore);
    wait_until(
        "the port",
        || curl.call(USER_INFO, &[]).status,
        |status| [200, 401].contains(status),
    );
    curl
}

/// With HTTPS and SPNEGO. alice is the administrator, and `hue/localhost` may act for bob.
fn guarded(sandbox: &Sandbox) -> (Kdc, KeyStore, Setup) {
    let (kdc, mut setup) = secure(sandbox);
    let keystore = KeyStore::make(sandbox, "rm", "jks", "RSA");
    setup.serve_https(&keystore);
    setup.trust(&keystore.path);
    spnego(&mut setup, &kdc);
    (setup.conf.core.set("hadoop.http.authentication.kerberos.endpoint.whitelist", "/isActive"))
        .set("hadoop.security.auth_to_local", "RULE:[2:$1](hue)s/.*/gateway/\nDEFAULT")
        .set("hadoop.proxyuser.gateway.users", "bob")
        .set("hadoop.proxyuser.gateway.hosts", "127.0.0.1");
    (setup.conf.yarn.set("yarn.scheduler.configuration.store.class", "memory"))
        .set("yarn.acl.enable", true)
        .set("yarn.admin.acl", "alice");
    (kdc, keystore, setup)
}

#[test]
fn callers_come_by_https_with_tickets_cookies_and_tokens() {
    let (kdc, keystore, setup) = guarded(&sandbox_for_one("spnego"));
    let rm = ResourceManager::start(setup);
    let nobody = curl(&rm, Some(&keystore));
    let [alice, bob, hue] =
        ["alice", "bob", "hue/localhost"].map(|user| negotiating(&nobody, &kdc, user));
    let user = |curl: &Curl, query: &str, args: &[&str]| {
        json(curl.call(&format!("{USER_INFO}{query}"), args))["requestedUser"].clone()
    };

    assert_eq!(json(alice.call(USER_INFO, &[]))["rmLoginUser"], "rm");
    let challenge = nobody.call("/cluster?user.name=alice", &[]).expect(401);
    assert_eq!(challenge.header("WWW-Authenticate"), "Negotiate");
    assert!(nobody.call("/isActive", &[]).body.contains(" Active!"));
    nobody.call("/cluster", &["-H", "Authorization: Negotiate AAAA"]).expect(403);
    let greeting = alice.call("/cluster", &[]).expect(200);
    assert!(greeting.header("WWW-Authenticate").starts_with("Negotiate "), "{greeting:?}");
    let (cookie, attributes) = greeting.header("Set-Cookie").split_once("; ").unwrap();
    assert!(
        cookie.starts_with("hadoop.auth=\"u=alice&p=alice@RYARN.TEST&t=kerberos-dt&e="),
        "{cookie}"
    );
    assert!(attributes.contains("Secure; HttpOnly"), "{attributes}");
    assert_eq!(user(&nobody, "?user.name=bob", &["-H", &format!("Cookie: {cookie}")]), "alice");
    assert_eq!([user(&hue, "", &[]), user(&hue, "?doAs=bob", &[])], ["gateway", "bob"]);
    hue.call(&format!("{USER_INFO}?doAs=alice"), &[]).expect(403);

    let request = ["-H", "Content-Type: application/json", "-d", r#"{"renewer":"bob"}"#];
    let issued = json(alice.call(TOKENS, &request));
    assert_eq!(
        [&issued["owner"], &issued["renewer"], &issued["kind"]],
        ["alice@RYARN.TEST", "bob", "RM_DELEGATION_TOKEN"]
    );
    let (token, expiry) = (issued["token"].as_str().unwrap(), issued["expiration-time"].as_u64());
    assert!(expiry.is_some() && expiry < issued["max-validity"].as_u64(), "{issued}");
    let [shown, older, named] = [
        "X-Hadoop-Delegation-Token",
        "Hadoop-YARN-Auth-Delegation-Token",
        "Hadoop-YARN-RM-Delegation-Token",
    ]
    .map(|header| format!("{header}: {token}"));
    assert_eq!(user(&nobody, "?doAs=bob", &["-H", &shown]), "alice");
    assert_eq!(user(&nobody, "", &["-H", &older]), "alice");
    assert_eq!(user(&nobody, &format!("?delegation={token}"), &[]), "alice");
    // A cookie would outlive the token.
    let written = nobody.call(NEW_APPLICATION, &["-H", &shown, "-XPOST"]).expect(200);
    assert_eq!(written.header("Set-Cookie"), "");
    nobody.call(TOKENS, &[&["-H", &shown], &request[..]].concat()).expect(403);
    let renew = |curl: &Curl, header: &str| {
        curl.call(&format!("{TOKENS}/expiration"), &[&["-H", header], &request[..]].concat())
    };
    renew(&alice, &named).expect(403);
    renew(&bob, "Hadoop-YARN-RM-Delegation-Token: AAA").expect(400);
    assert!(json(renew(&bob, &named))["expiration-time"].as_u64() > expiry);
    alice.call(TOKENS, &["-H", &named, "-XDELETE"]).expect(200);
    alice.call(TOKENS, &["-H", &named, "-XDELETE"]).expect(400);
    nobody.call(USER_INFO, &["-H", &shown]).expect(403);
    assert_eq!(json(hue.call(&format!("{TOKENS}?doAs=bob"), &request))["owner"], "bob");
}

#[test]
fn the_yarn_command_comes_by_https_with_a_ticket() {
    let (_kdc, _keystore, setup) = guarded(&Sandbox::exclusive("spnego-cli"));
    let cluster = Cluster::start(setup, &[]);
    let mut driver = Driver::start(&cluster, "alice");
    let web = format!("localhost:{}", cluster.resource_manager.addresses().web.port());
    for (command, expected) in [
        ("schedulerconf -update root.default:maximum-applications=77", "[exit 0]"),
        ("schedulerconf -getconf", "<value>77</value>"),
        (
            &format!("daemonlog -setlevel {web} org.apache.hadoop.ipc WARN -protocol https"),
            "Effective Level: WARN",
        ),
    ] {
        let printed = driver.yarn(command);
        assert!(printed.contains(expected), "{command}: {printed}");
    }
}

#[test]
fn with_kerberos_for_rpc_alone_everyone_is_a_static_user_who_only_reads() {
    let (_kdc, mut setup) = secure(&sandbox_for_one("static-user"));
    setup.ready_when_listening.push(setup.addresses.web);
    let rm = ResourceManager::start(setup);
    let curl = curl(&rm, None);
    assert_eq!(
        json(curl.call(&format!("{USER_INFO}?user.name=rm"), &[]))["requestedUser"],
        "dr.who"
    );
    curl.call(&format!("{NEW_APPLICATION}?user.name=rm"), &["-XPOST"]).expect(403);
    curl.call("/ws/v1/cluster/scheduler-conf/format", &[]).expect(403);
    if under_test() != Implementation::Stock {
        curl.call("/logLevel?log=root&level=OFF", &[]).expect(403);
        let kill = "/cluster/app/application_1_0001/kill";
        curl.call(kill, &["-XPOST", "-H", "Sec-Fetch-Site: same-origin"]).expect(403);
    }
}

#[test]
fn check_names_a_wrong_keytab_and_a_port_that_kerberos_leaves_open() {
    let sandbox = Sandbox::new("spnego-check");
    let (kdc, mut setup) = secure(&sandbox);
    spnego(&mut setup, &kdc);
    setup.conf.yarn.set("yarn.resourcemanager.bind-host", "0.0.0.0");
    setup.conf.write(&setup.conf_dir());
    let others = format!("kerberos.keytab={}", kdc.keytab("rm/localhost").display());
    for (change, code, words) in [
        ("type=kerberos", 0, "0 notices."),
        ("kerberos.principal=*", 0, "0 notices."),
        ("type=simple", 0, "can submit a job by REST"),
        (&others, 1, "HTTP/localhost@RYARN.TEST"),
        ("kerberos.keytab=nowhere", 1, "authentication.kerberos.keytab: "),
        (
            "type=org.apache.hadoop.security.authentication.server.JWTRedirectAuthenticationHandler",
            1,
            "cannot be honoured",
        ),
    ] {
        let mut check = std::process::Command::new(RYARN);
        check.args(["check", "--conf"]).arg(setup.conf_dir());
        check.arg(format!("-Dhadoop.http.authentication.{change}"));
        let checked = sandbox.spawn("check", &mut check).wait(ryarn_rig::STEP_DEADLINE);
        let text = checked.stdout;
        assert_eq!(checked.status.code(), Some(code), "{change}: {text}");
        assert!(text.contains(words) && !text.contains("by RPC"), "{change}: {text}");
    }
}

#[test]
#[ignore = "long: starts a stock ResourceManager"]
fn stock_and_ryarn_take_each_others_cookies() {
    let sandbox = Sandbox::exclusive("cookies");
    let kdc = Kdc::start(&sandbox);
    // As from /dev/urandom, with each way in which bytes can fail to be UTF-8.
    let secret = sandbox.file(
        "secret",
        b" a\xed\xa0\x80b\xed\xa0c\xff\xe2\x82\xc3\xa9\xf4\x90\x80\xc0\x80\xf0\x9f\n\xe2",
    );
    let managers =
        [Implementation::Stock, Implementation::Ryarn(RYARN.into())].map(|implementation| {
            let mut setup = Setup::new(&sandbox, implementation);
            setup.secure(&kdc);
            spnego(&mut setup, &kdc);
            setup
                .conf
                .core
                .set("hadoop.http.authentication.signature.secret.file", secret.display());
            ResourceManager::start(setup)
        });
    let [stock, ryarn] = managers.each_ref().map(|rm| curl(rm, None));
    for (from, to) in [(&stock, &ryarn), (&ryarn, &stock)] {
        let greeting = negotiating(from, &kdc, "hue/localhost").call(USER_INFO, &[]).expect(200);
        let cookie =
            format!("Cookie: {}", greeting.header("Set-Cookie").split(';').next().unwrap());
        assert_eq!(json(to.call(USER_INFO, &["-H", &cookie]))["requestedUser"], "hue");
    }
}

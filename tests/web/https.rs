//! HTTPS, with stores that keytool makes and curl as the caller.

use std::io::Read;
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use hadoop_proto::methods;
use hadoop_proto::yarn::RegisterApplicationMasterRequestProto;
use ryarn_peers::pretend::{Master, User, registration};
use ryarn_rig::{Addresses, Curl, Implementation, KeyStore, ResourceManager, STEP_DEADLINE};
use ryarn_rig::{Sandbox, Setup, wait_until};

const RYARN: &str = env!("CARGO_BIN_EXE_ryarn");

fn setup(sandbox: &Sandbox, keystore: &KeyStore, overrides: &[&str]) -> Setup {
    let mut setup = Setup::new(sandbox, Implementation::Ryarn(RYARN.into()));
    setup.ready_when_listening.push(setup.addresses.web);
    setup.serve_https(keystore);
    setup.args.extend(overrides.iter().map(|pair| format!("-D{pair}")));
    setup
}

fn curl(rm: &ResourceManager, trusted: &KeyStore) -> Curl {
    Curl::new(&rm.setup().sandbox, rm.addresses().web.port(), Some(trusted))
}

/// One test, because each store takes two runs of keytool.
#[test]
fn the_port_speaks_https_as_the_site_says() {
    let sandbox = Sandbox::new("https");
    let jks = KeyStore::make(&sandbox, "one", "jks", "RSA");
    let pkcs12 = KeyStore::make(&sandbox, "two", "pkcs12", "EC");
    serves_and_renews(&sandbox, &jks, &pkcs12);
    limits_versions_ciphers_and_callers(&sandbox, &jks, &pkcs12);
    a_standby_redirects(&sandbox, &jks);
    names_what_is_wrong(&sandbox, &jks, &pkcs12);
}

fn serves_and_renews(sandbox: &Sandbox, jks: &KeyStore, pkcs12: &KeyStore) {
    let live = sandbox.file("live", std::fs::read(&jks.path).unwrap());
    let location = format!("ssl.server.keystore.location={}", live.display());
    let overrides =
        [&location, "ssl.server.stores.reload.interval=50", "hadoop.http.idle_timeout.ms=3000"];
    let mut setup = setup(sandbox, jks, &overrides);
    setup.trust(&jks.truststore("pkcs12"));
    let rm = ResourceManager::start(setup);
    let (addresses, first) = (rm.addresses(), curl(&rm, jks));
    let mut silent = TcpStream::connect(addresses.web).unwrap();
    let greeting = first.call("/cluster?user.name=ann", &[]).expect(200);
    assert!(greeting.header("Set-Cookie").contains("; Secure; HttpOnly"), "{greeting:?}");
    first.call("/isActive", &["--tls-max", "1.2"]).expect(200);
    Curl::new(sandbox, addresses.web.port(), None).call("/isActive", &[]).expect(0);

    // The port itself stands in for an AM, whose URL has no scheme and so gets the cluster's.
    let user = User::connect(addresses);
    let master = Master::connect(addresses, &user, &user.new_application());
    let tracking_url = Some(format!("{}/isActive", addresses.web));
    let request = RegisterApplicationMasterRequestProto { tracking_url, ..registration() };
    master.rpc.call::<methods::RegisterApplicationMaster>(&request).unwrap();
    let proxy = format!("/proxy/{}/", master.application);
    let row = first.call(&format!("/ws/v1/cluster/apps/{}", master.application), &[]).body;
    assert!(row.contains(&format!("\"https://{}/isActive\"", addresses.web)), "{row}");
    assert_eq!(first.call(&proxy, &[]).expect(200).body, "I am Active!");

    std::fs::write(&live, "half a keystore").unwrap();
    wait_until("a warning", || rm.log(), |log| log.contains("the former keystore stays in use"));
    first.call("/isActive", &[]).expect(200);
    std::fs::copy(&pkcs12.path, &live).unwrap();
    let second = curl(&rm, pkcs12);
    wait_until("the new key", || second.call("/isActive", &[]), |reply| reply.status == 200);
    first.call("/isActive", &[]).expect(0);
    assert!(second.call(&proxy, &[]).expect(502).body.contains("certificate"));

    silent.set_read_timeout(Some(STEP_DEADLINE)).unwrap();
    assert_eq!(silent.read(&mut [0]).unwrap(), 0, "a handshake has a time limit");
}

fn limits_versions_ciphers_and_callers(sandbox: &Sandbox, jks: &KeyStore, pkcs12: &KeyStore) {
    let trust = format!("ssl.server.truststore.location={}", pkcs12.truststore("jks").display());
    let overrides = [
        &trust,
        "hadoop.ssl.require.client.cert=true",
        "hadoop.ssl.enabled.protocols=TLSv1.1,TLSv1.2",
        "ssl.server.exclude.cipher.list=.*_AES_128_.*,\n  TLS_RSA_WITH_RC4_128_MD5",
    ];
    let rm = ResourceManager::start(setup(sandbox, jks, &overrides));
    assert!(rm.log().contains("\"TLSv1.1\" is not spoken"), "{}", rm.log());
    let certificate = format!("{}:{}", pkcs12.path.display(), KeyStore::PASSWORD);
    let status = |args: &[&str]| {
        let args = [&["--cert-type", "P12", "--cert", &certificate], args].concat();
        curl(&rm, jks).call("/isActive", &args).status
    };
    assert_eq!(status(&["--ciphers", "ECDHE-RSA-AES256-GCM-SHA384"]), 200);
    assert_eq!(status(&["--ciphers", "ECDHE-RSA-AES128-GCM-SHA256"]), 0);
    assert_eq!(status(&["--tlsv1.3"]), 0);
    curl(&rm, jks).call("/isActive", &[]).expect(0);
}

fn a_standby_redirects(sandbox: &Sandbox, keystore: &KeyStore) {
    let ha = "yarn.resourcemanager.ha";
    let mut setup = setup(sandbox, keystore, &[]);
    let other = Addresses::free();
    for (id, addresses) in [("rm1", setup.addresses), ("rm2", other)] {
        for (key, address) in addresses.by_key() {
            let key = key.replace("webapp", "webapp.https");
            setup.conf.yarn.set(&format!("{key}.{id}"), address);
        }
    }
    (setup.conf.yarn.set(&format!("{ha}.enabled"), true))
        .set(&format!("{ha}.automatic-failover.enabled"), false)
        .set(&format!("{ha}.rm-ids"), "rm1,rm2")
        .set(&format!("{ha}.id"), "rm1");
    setup.ready_when_listening = vec![setup.addresses.admin, setup.addresses.web];
    let rm = ResourceManager::start(setup);
    let ask = || curl(&rm, keystore).call("/cluster?a=1", &[]);
    ask().expect(503);
    let _active = TcpListener::bind(other.client).unwrap();
    let answer = wait_until("a redirect", ask, |answer| answer.status == 307);
    assert_eq!(answer.header("Location"), format!("https://{}/cluster?a=1", other.web));
}

fn names_what_is_wrong(sandbox: &Sandbox, jks: &KeyStore, pkcs12: &KeyStore) {
    let cut = sandbox.file("cut", &std::fs::read(&jks.path).unwrap()[..200]);
    let [pem, cut, trust] = [&jks.certificate, &cut, &jks.path.with_extension("trust.pkcs12")]
        .map(|path| format!("ssl.server.keystore.location={}", path.display()));
    for (keystore, change, words) in [
        (jks, "ssl.server.keystore.password=wrong-one", "password: it is not the password of"),
        (pkcs12, "ssl.server.keystore.password=wrong-one", "password: it is not the password of"),
        (jks, "ssl.server.keystore.password=", "ssl-server.xml:4: ssl.server.keystore.location"),
        (jks, "ssl.server.keystore.keypassword=wrong-one", "does not open the key \"own\""),
        (jks, "ssl.server.keystore.keypassword=", "keypassword must be that key's password"),
        (jks, "ssl.server.keystore.location=nowhere", "\"nowhere\" cannot be read"),
        (jks, &pem, "is neither a JKS nor a PKCS12 keystore"),
        (jks, &cut, "is a damaged JKS file"),
        (jks, &trust, "holds no private key"),
        (jks, "ssl.server.include.cipher.list=.*ECDSA.*", "leaves none of these cipher suites"),
        (jks, "hadoop.ssl.enabled.protocols=TLSv1", "must have TLSv1.2 or TLSv1.3"),
        (jks, "ssl.server.need.client.auth=true", "needs ssl.server.truststore.location"),
    ] {
        let setup = setup(sandbox, keystore, &[change]);
        let started = setup.spawn().wait(STEP_DEADLINE);
        let mut check = Command::new(RYARN);
        check.args(["check", "--conf"]).arg(setup.conf_dir()).args(&setup.args);
        let checked = sandbox.spawn("check", &mut check).wait(STEP_DEADLINE);
        for (status, text) in [(started.status, started.stderr), (checked.status, checked.stdout)] {
            assert_eq!(status.code(), Some(1), "{change}: {text}");
            assert!(text.contains(words), "{change}: {text}");
            assert!(!text.contains("wrong-one") && !text.contains(KeyStore::PASSWORD), "{text}");
        }
    }
}

//! No key, token or password shows in the most verbose log, or in anything that HTTP serves.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use hadoop_proto::common::TokenProto;
use hadoop_proto::ipc::client::Auth;
use hadoop_proto::methods as m;
use hadoop_proto::token::{Credentials, Signer, url_text};
use hadoop_proto::yarn::*;
use ryarn_peers::pretend::{Master, first_attempt};
use ryarn_rig::{Curl, Implementation, Kdc, KeyStore, ResourceManager, Rpc, Sandbox, Setup};
use ryarn_rig::{ZooKeeper, files_under};
use ryarn_store::{EmbeddedStore, Epochs};

use crate::scene::{Scene, guard};
use crate::support::RYARN;

const COOKIE_SECRET: &str = "cookie-secret-9d41e7";
const DIGEST: &str = "zk-secret-60c3aa";
const USERS_PASSWORD: &[u8] = b"hdfs-password-17be52";
const USERS_SECRET: &[u8] = b"shuffle-secret-a80f36";

/// The secrets by name, and the texts that must not have them.
#[derive(Default)]
struct Search {
    secrets: Vec<(&'static str, Vec<u8>)>,
    texts: Vec<(String, String)>,
}

#[test]
fn no_secret_is_logged_or_served_and_the_store_is_private() {
    let sandbox = Sandbox::new("secrets");
    let (kdc, keystore) = (Kdc::start(&sandbox), KeyStore::make(&sandbox, "rm", "jks", "EC"));
    let mut setup = verbose(&sandbox);
    setup.secure(&kdc);
    setup.serve_https(&keystore);
    guard(&mut setup, &kdc);
    setup.recover_from_disk();
    let (store, secret) = (sandbox.dir("store"), sandbox.file("cookie-secret", COOKIE_SECRET));
    (setup.conf.core.set("hadoop.http.authentication.signature.secret.file", secret.display()))
        .set("ssl.server.keystore.keypassword", keystore.key_password);
    setup.conf.yarn.set("ryarn.store.dir", store.display());
    let mut search = Search::default();
    for text in [KeyStore::PASSWORD, keystore.key_password, COOKIE_SECRET] {
        search.add("a password of the site", text);
    }

    let mut scene = Scene::new(kdc, ResourceManager::start(setup), |it| search.add_credentials(it));
    let signed = search.use_tokens(&mut scene);
    search.read_pages(&scene, &keystore);
    // Recovery reads all of it again.
    scene.rm.restart();
    scene.rm.stop();

    for entry in fs::read_dir(&store).unwrap().map(Result::unwrap) {
        assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o077, 0, "{entry:?}");
    }
    let records = EmbeddedStore::open(&store, Epochs::default()).unwrap().store.load().unwrap();
    for token in signed {
        search.add("a stored master key", key_of(&token, records.iter().map(|(_, record)| record)));
    }
    search.read_logs(&sandbox);
    search.assert_none_is_found();
}

#[test]
fn zookeepers_digest_is_neither_logged_nor_served() {
    let sandbox = Sandbox::new("zookeeper-secret");
    let (zookeeper, mut setup) = (ZooKeeper::start(&sandbox), verbose(&sandbox));
    setup.recover_from(&zookeeper);
    setup.conf.yarn.set("yarn.resourcemanager.zk-auth", format!("digest:rm:{DIGEST}"));
    setup.ready_when_listening.push(setup.addresses.web);
    let (mut rm, mut search) = (ResourceManager::start(setup), Search::default());
    search.add("ZooKeeper's digest", DIGEST);
    let user = ryarn_peers::pretend::User::connect(rm.addresses());
    let mut context = user.new_application();
    search.add_credentials(&mut context);
    user.submit(&context).unwrap();
    for path in ["/conf", "/jmx", "/cluster/cluster", "/ws/v1/cluster/info"] {
        let page = ryarn_peers::http::Http::new(rm.addresses().web).get(path).expect(200).body;
        search.texts.push((path.into(), page));
    }
    rm.restart();
    rm.stop();
    search.read_logs(&sandbox);
    search.assert_none_is_found();
}

fn verbose(sandbox: &Sandbox) -> Setup {
    let mut setup = Setup::new(sandbox, Implementation::Ryarn(RYARN.into()));
    let levels = "trace,ryarn::audit=trace,ryarn::container_audit=trace,ryarn::summary=trace";
    setup.env.push(("RYARN_LOG".into(), levels.into()));
    setup
}

/// The bytes of the records that have signed `token`, whatever the records' format.
fn key_of<'a>(token: &TokenProto, records: impl Iterator<Item = &'a Vec<u8>>) -> &'a [u8] {
    let mut candidates =
        records.flat_map(|it| [8, 20, 32, 64].map(|size| it.windows(size))).flatten();
    let key = candidates.find(|key| Signer::new(key).verify(&token.identifier, &token.password));
    key.unwrap_or_else(|| panic!("no record has the key of a {}", token.kind))
}

impl Search {
    fn add(&mut self, name: &'static str, secret: impl AsRef<[u8]>) {
        assert!(secret.as_ref().len() >= 8, "{name} is missing");
        self.secrets.push((name, secret.as_ref().to_vec()));
    }

    /// Gives a submission a token that nobody renews, and a secret.
    fn add_credentials(&mut self, context: &mut ApplicationSubmissionContextProto) {
        let token = TokenProto {
            password: USERS_PASSWORD.into(),
            kind: "OTHER".into(),
            ..Default::default()
        };
        let credentials = Credentials {
            tokens: vec![("token".into(), token)],
            secrets: vec![("secret".into(), USERS_SECRET.into())],
        };
        context.am_container_spec.get_or_insert_default().tokens =
            Some(credentials.encode().into());
        self.add("a submission's token", USERS_PASSWORD);
        self.add("a submission's secret", USERS_SECRET);
    }

    /// Gets each kind of key and token, and has some refused. Gives those whose keys are stored.
    fn use_tokens(&mut self, scene: &mut Scene) -> [TokenProto; 2] {
        let (addresses, alice) = (scene.rm.addresses(), &scene.alice);
        let keys = scene.node.registration.clone();
        for key in [keys.container_token_master_key, keys.nm_token_master_key] {
            self.add("a node's master key", key.unwrap().bytes());
        }
        let mut context = alice.new_application();
        self.add_credentials(&mut context);
        let mut master = Master::connect(addresses, alice, &context);
        let am_token = alice.token(master.application);
        self.add("a client-to-AM key", master.register().unwrap().client_to_am_token_master_key());
        let mut granted = master.obtain(&mut scene.node, ryarn_peers::pretend::ask(1024, 1));
        let request = GetApplicationReportRequestProto { application_id: Some(master.application) };
        let report =
            alice.rpc.call::<m::GetApplicationReport>(&request).unwrap().application_report;
        let (delegation, cancelled) = (scene.token(), scene.token());
        scene.cancel(&cancelled).unwrap();
        for token in [
            Some(am_token.clone()),
            Some(scene.am_token.clone()),
            Some(delegation.clone()),
            Some(cancelled),
            report.unwrap().client_to_am_token,
            scene.container.container_token.clone(),
            granted.allocated_containers.remove(0).container_token,
            granted.nm_tokens.remove(0).token,
        ] {
            let token = token.unwrap();
            self.add("a token's password", &token.password);
            for protocol in [m::APPLICATION_CLIENT, m::APPLICATION_MASTER] {
                let refusal =
                    Rpc::connect(scene.port(protocol), protocol, Auth::Token(token.clone())).err();
                self.texts.push(("a refusal".into(), format!("{refusal:?}")));
            }
        }
        // Credentials that cannot be read are where an error would quote them.
        let mut damaged = alice.new_application();
        let cut = context.am_container_spec.unwrap().tokens.map(|it| it.slice(..it.len() - 1));
        damaged.am_container_spec.get_or_insert_default().tokens = cut;
        self.texts.push(("a refusal".into(), format!("{:?}", alice.submit(&damaged))));
        alice.kill(master.application);
        [am_token, delegation]
    }

    /// As an administrator, who sees the most.
    fn read_pages(&mut self, scene: &Scene, keystore: &KeyStore) {
        let curl =
            Curl::new(&scene.rm.setup().sandbox, scene.rm.addresses().web.port(), Some(keystore));
        let ticket = scene.ticket("admin");
        let greeting =
            curl.call("/cluster", &["-H", &format!("Authorization: {ticket}")]).expect(200);
        let cookie = greeting.header("Set-Cookie").split(';').next().unwrap();
        self.add("a ticket", &ticket[ticket.len() - 40..]);
        self.add("a cookie's signature", cookie.rsplit("&s=").next().unwrap().trim_matches('"'));
        let (id, container) = (scene.master.application, scene.container.id.unwrap());
        let (attempt, node, token) = (first_attempt(id), &scene.node.id, scene.token());
        self.add("a token's password", &token.password);
        let text = url_text(&token);
        let paths = format!(
            "/conf /jmx /metrics /logLevel /cluster /cluster/cluster /cluster/apps /cluster/scheduler \
             /cluster/app/{id} /cluster/appattempt/{attempt} /cluster/container/{container} \
             /cluster/node/{node} ~/info ~/nodes ~/scheduler ~/apps ~/apps/{id} ~/apps/{id}/appattempts \
             ~/apps/{id}/appattempts/{attempt}/containers /cluster/apps?delegation={text}"
        );
        for path in paths.replace('~', "/ws/v1/cluster").split_whitespace() {
            let page = curl.call(path, &["-H", &format!("Cookie: {cookie}")]).expect(200);
            self.texts.push((path.chars().take(60).collect(), page.body));
        }
        let as_json = ["-H", &format!("Cookie: {cookie}"), "-H", "Accept: application/json"];
        self.texts.push(("/conf as JSON".into(), curl.call("/conf", &as_json).expect(200).body));
        scene.cancel(&token).unwrap();
        let refusal = curl.call("/cluster", &["-H", &format!("X-Hadoop-Delegation-Token: {text}")]);
        self.texts.push(("a refusal".into(), refusal.expect(403).body));
    }

    fn read_logs(&mut self, sandbox: &Sandbox) {
        let mut logs = files_under(&sandbox.path("logs"));
        logs.retain(|path| path.to_string_lossy().contains("-ryarn."));
        let text = String::from_iter(logs.iter().map(|path| fs::read_to_string(path).unwrap()));
        assert!(text.contains(" DEBUG ") && text.contains("OPERATION=Submit"), "{text}");
        self.texts.push(("the log".into(), text));
    }

    fn assert_none_is_found(&self) {
        for (name, secret) in &self.secrets {
            for form in forms(secret) {
                for (place, text) in &self.texts {
                    let line = || text.lines().find(|line| line.contains(&form));
                    assert!(
                        !text.contains(&form),
                        "{place} has {name} as {form}: {:.400}",
                        line().unwrap()
                    );
                }
            }
        }
    }
}

/// Raw, as `Debug` shows bytes, in hex, and in Base64 at each offset within something longer.
fn forms(secret: &[u8]) -> Vec<String> {
    let hex = hex::encode(secret);
    let bytes = format!(
        "{:?}",
        TokenProto { password: secret.to_vec().into(), ..Default::default() }.password
    );
    let mut forms = vec![
        String::from_utf8_lossy(secret).into_owned(),
        format!("{secret:?}").trim_matches(['[', ']']).to_owned(),
        bytes[2..bytes.len() - 1].to_owned(),
        hex.to_uppercase(),
        hex,
    ];
    for offset in 0..3 {
        let whole = &secret[offset..][..(secret.len() - offset) / 3 * 3];
        forms.extend([STANDARD_NO_PAD.encode(whole), URL_SAFE_NO_PAD.encode(whole)]);
    }
    forms
}

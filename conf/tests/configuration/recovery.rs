//! Recovery, ZooKeeper and high availability.

use ryarn_conf::{Configuration, Elector, Loaded, StoreSettings};

use crate::{assert_has, directory, keys, load_words};

const RM: &str = "yarn.resourcemanager.";
const IN_ZOOKEEPER: &str = "recovery.enabled=true zk-address=127.0.0.1,127.0.0.2:7/yarn/
    store.class=org.apache.hadoop.yarn.server.resourcemanager.recovery.ZKRMStateStore";
const PAIR: &str = "ha.enabled=true ha.rm-ids=a,b ha.id=b cluster-id=c
    hostname.a=127.0.0.1 hostname.b=127.0.0.2 admin.address.b=127.0.0.3:9";

fn pair(more: &str) -> Result<Loaded, String> {
    load_words(RM, &format!("{IN_ZOOKEEPER} {PAIR} {more}")).map_err(|errors| errors.to_string())
}

#[test]
fn a_member_of_a_pair_takes_the_keys_of_its_id() {
    let Loaded { settings, notices, configuration } = pair("").unwrap();
    assert_eq!(notices, []);
    assert_eq!(settings.addresses.client.bind.to_string(), "127.0.0.2:8032");
    assert_eq!(settings.addresses.admin.bind.to_string(), "127.0.0.3:9");
    assert_eq!(settings.zookeeper.address, "127.0.0.1:2181,127.0.0.2:7/yarn");
    let election = settings.ha.unwrap().election.unwrap();
    assert_eq!(
        (election.elector, &*election.path),
        (Elector::ActiveStandby, "/yarn-leader-election/c")
    );
    let members = configuration.all_addresses().unwrap();
    let hosts: Vec<_> = members.iter().map(|member| &member.tracker.advertised.host).collect();
    assert_eq!(hosts, ["127.0.0.1", "127.0.0.2"]);
    assert_eq!(configuration.takeover_blockers(), []);
}

#[test]
fn a_pair_that_cannot_work_is_refused_with_the_cause() {
    for (word, cause) in [
        ("ha.rm-ids=b", "2 to 64 different ids"),
        ("ha.rm-ids=b,b", "2 to 64 different ids"),
        ("ha.rm-ids=a,b,c", "neither yarn.resourcemanager.hostname.c nor"),
        ("ha.id=z", "\"z\" is not in"),
        ("ha.id=", "more than one of them has its address on this machine"),
        ("cluster-id=", "needs a name"),
        ("ha.automatic-failover.embedded=false", "no elector"),
        ("store.class=a.FileSystemRMStateStore", "only in ZooKeeper"),
        ("zk-address=", "is not a list of host:port"),
        ("zk-client-ssl.enabled=true", "without TLS"),
        ("zk-state-store.parent-path=rmstore", "is not a path"),
        ("zk-acl=world:anyone:rx", "entry 1 has a permission"),
        ("zk-auth=@/no/such/file", "cannot read \"/no/such/file\""),
    ] {
        let errors = pair(word).unwrap_err();
        assert_has(&errors, cause);
        assert_eq!(errors.lines().count(), 1, "{errors}");
    }
}

#[test]
fn credentials_come_from_a_file_and_are_never_shown() {
    let files = directory(&[("auth", "\u{feff}digest:yarn:hunter2\r\n")]);
    let settings = pair(&format!("zk-auth=@{}/auth", files.path().display())).unwrap().settings;
    let auth = &settings.zookeeper.auth[0];
    assert_eq!((&*auth.scheme, &*auth.secret), ("digest", "yarn:hunter2"));
    assert!(!format!("{settings:?}").contains("hunter2"));
    assert!(!pair("zk-auth=hunter2").unwrap_err().contains("hunter2"));
}

#[test]
fn another_store_class_gives_the_embedded_store_and_says_what_is_not_read() {
    let words = "hadoop.tmp.dir=/data yarn.resourcemanager.recovery.enabled=true
        yarn.resourcemanager.store.class=a.LeveldbRMStateStore";
    let loaded = load_words("", words).unwrap();
    let expected = StoreSettings::Embedded("/data/yarn/system/ryarn-store".into());
    assert_eq!(loaded.settings.recovery.store, expected);
    assert_has(&loaded.notices[0].message, "LeveldbRMStateStore is not read");
}

#[test]
fn what_blocks_a_takeover_is_named() {
    let blockers = |words: &str| {
        let pairs = words.split_whitespace().map(|word| word.split_once('=').unwrap());
        let pairs: Vec<_> = pairs.map(|(key, value)| (key.into(), value.into())).collect();
        keys(&Configuration::read(None, &pairs).unwrap().takeover_blockers()).join(" ")
    };
    assert_eq!(blockers(""), "yarn.resourcemanager.recovery.enabled");
    let site = "yarn.resourcemanager.recovery.enabled=true yarn.node-labels.enabled=true
        fs.defaultFS=hdfs://nn yarn.node-labels.fs-store.root-dir=/labels
        yarn.scheduler.configuration.store.class=zk";
    assert_eq!(
        blockers(site),
        "yarn.resourcemanager.store.class yarn.node-labels.fs-store.root-dir yarn.scheduler.configuration.store.class"
    );
}

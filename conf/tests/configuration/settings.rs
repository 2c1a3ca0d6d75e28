//! The site's keys: their defaults, their values, and those that cannot be honoured.

use std::collections::BTreeMap;

use ryarn_conf::{MAX_AMOUNT, MinimumVersion, Pace, Resource, Settings, Topology};

use crate::{assert_has, directory, keys, load, load_words, xml};

const DOMINANT: &str = "yarn.scheduler.capacity.resource-calculator=org.apache.hadoop.yarn.util.resource.DominantResourceCalculator";

fn settings(words: &str) -> Settings {
    let loaded = load_words("", words).unwrap();
    assert_eq!(loaded.notices, []);
    loaded.settings
}

#[test]
fn no_configuration_gives_the_defaults_on_loopback() {
    assert_eq!(settings(""), Settings::default());
    assert_eq!(settings("").addresses.client.bind.to_string(), "127.0.0.1:8032");
}

#[test]
fn a_directory_brings_hadoops_addresses() {
    let addresses = load(&[("yarn-site.xml", xml(&[]))]).unwrap().settings.addresses;
    assert_eq!(addresses.tracker.bind.to_string(), "0.0.0.0:8031");
}

#[test]
fn addresses_follow_the_host_name_and_the_bind_host() {
    let addresses = settings(
        "yarn.resourcemanager.hostname=rm yarn.resourcemanager.bind-host=127.0.0.2
         yarn.resourcemanager.admin.address=other:0 yarn.web-proxy.address=proxy",
    )
    .addresses;
    assert_eq!(addresses.scheduler.advertised.to_string(), "rm:8030");
    assert_eq!(addresses.scheduler.bind.to_string(), "127.0.0.2:8030");
    assert_eq!(addresses.admin.advertised.to_string(), "other:0");
    assert_eq!(addresses.webapp.advertised.to_string(), "rm:8088");
    assert_eq!(addresses.web_proxy.unwrap().to_string(), "proxy:9099");
}

#[test]
fn the_http_port_does_not_open_without_the_guard_that_a_site_asks_for() {
    for (key, value, cause) in [
        ("yarn.http.policy", "HTTPS_ONLY", "needs ssl.server.keystore.location"),
        ("hadoop.http.authentication.type", "kerberos", "not be authenticated"),
        ("hadoop.http.filter.initializers", "com.example.SignOn", "guards the port"),
    ] {
        let errors = ryarn_conf::Settings::from_pairs([(key, value)]).unwrap_err().to_string();
        assert!(errors.contains(key) && errors.contains(cause), "{errors}");
    }
}

#[test]
fn values_arrive_in_the_settings_units() {
    let settings = settings(
        "yarn.am.liveness-monitor.expiry-interval-ms=2m yarn.resourcemanager.am.max-attempts=5
         yarn.app.attempt.diagnostics.limit.kc=2 ipc.client.connection.maxidletime=0x10
         yarn.resourcemanager.nm-tokens.master-key-rolling-interval-secs=1801
         yarn.client.nodemanager-connect.max-wait-ms=-1 yarn.log-aggregation-enable=TRUE
         yarn.resourcemanager.nodemanager.minimum.version=EqualToRM ryarn.scheduler.pace=heartbeat",
    );
    let applications = settings.applications;
    assert_eq!(applications.am_expiry_ms, 120_000);
    assert_eq!((applications.max_attempts, applications.global_max_attempts), (5, 5));
    assert_eq!(applications.diagnostics_limit_chars, 2048);
    assert_eq!(applications.launcher.connect_max_wait_ms, None);
    assert!(applications.log_aggregation.enabled);
    assert_eq!(settings.ipc.max_idle_ms, 32);
    assert_eq!(settings.tokens.nm_key_rolling_ms, 1_801_000);
    assert_eq!(settings.nodes.minimum_version, MinimumVersion::EqualToRm);
    assert_eq!(settings.ryarn.pace, Pace::Heartbeat);
}

#[test]
fn every_error_is_listed_with_its_file_line_and_key() {
    let file = xml(&[
        ("yarn.scheduler.minimum-allocation-mb", "0"),
        ("yarn.resourcemanager.address", "${rm}:8032"),
        ("ryarn.scheduler.pace", "fast"),
    ]);
    let expected = [
        r#"yarn-site.xml:2: yarn.scheduler.minimum-allocation-mb: "0" is not between 1 and 1099511627776"#,
        r#"yarn-site.xml:3: yarn.resourcemanager.address: "${rm}:8032" refers to "${rm}", which is not defined"#,
        r#"yarn-site.xml:4: ryarn.scheduler.pace: "fast" is not one of early, heartbeat"#,
    ];
    assert_eq!(load(&[("yarn-site.xml", file)]).unwrap_err(), expected.join("\n"));
}

#[test]
fn a_wrong_or_unsafe_value_stops_the_start_and_is_the_one_blamed() {
    for word in [
        "yarn.resourcemanager.hostname=rm:8032",
        "yarn.scheduler.maximum-allocation-mb=512",
        "yarn.scheduler.maximum-allocation-mb=1099511627777",
        "yarn.scheduler.minimum-allocation-vcores=5",
        "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms=0",
        "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms=600001",
        "yarn.am.liveness-monitor.expiry-interval-ms=8h",
        "yarn.resourcemanager.container-tokens.master-key-rolling-interval-secs=1800",
        "yarn.resourcemanager.am-scheduling.node-blacklisting-disable-threshold=NaN",
        "yarn.resourcemanager.epoch=8388608",
        "yarn.resourcemanager.nodes.include-path=no-such-file",
        "yarn.resource-types=yarn.io/gpu",
        "hadoop.security.authentication=Kerberos",
        "yarn.resource.dynamic.nodes=no-port",
        "hadoop.rpc.protection=authentication,secrecy",
        "hadoop.security.sasl.mechanism=SCRAM-SHA-256",
        "hadoop.security.secret-manager.key-generator.algorithm=HmacSHA256",
        "hadoop.proxyuser.a.hosts=10.0.0.0/99",
        "yarn.federation.enabled=true",
        "yarn.resourcemanager.scheduler.class=a.FairScheduler",
        "yarn.scheduler.queue-placement-rules=a.B",
    ] {
        let errors = load_words("", word).unwrap_err();
        assert_eq!(keys(&errors.0), [word.split('=').next().unwrap()]);
    }
}

#[test]
fn what_is_not_honoured_gets_a_notice() {
    for word in [
        "yarn.resourcemanager.recovery.enabled=true",
        "yarn.node-labels.fs-store.root-dir=hdfs:///labels",
        "yarn.node-labels.fs-store.root-dir=file:///labels",
        "yarn.timeline-service.enabled=true",
        "yarn.scheduler.capacity.workflow-priority-mappings=w:root.default:1",
        "yarn.scheduler.capacity.root.auto-queue-creation-v2.enabled=true",
        "yarn.scheduler.fair.assignmultiple=true",
        "yarn.scheduler.capacity.root.missing.capacity=3",
        "net.topology.node.switch.mapping.impl=com.example.Racks",
        "yarn.resourcemanager.nodes.exclude-path=no-such-file",
        "yarn.log-aggregation-enable=yes",
        "yarn.resourcemanager.adress=rm",
        "ryarn.unknown.enabled=false",
    ] {
        let loaded = load_words("", word).unwrap();
        assert_eq!(keys(&loaded.notices), [word.split('=').next().unwrap()]);
    }
}

#[test]
fn other_daemons_keys_and_switches_that_are_off_get_none() {
    let words = "yarn.nodemanager.resource.memory-mb=1 yarn.resourcemanager.connect.max-wait.ms=1 fs.defaultFS=x
        yarn.resourcemanager.recovery.enabled=false yarn.acl.enable=FALSE hadoop.security.authentication=simple
        yarn.scheduler.capacity.root.acl_submit_applications=* yarn.resourcemanager.resource-profiles.enabled=false";
    assert_eq!(settings(words), Settings::default());
}

#[test]
fn a_typo_is_told_from_a_key_that_is_not_supported() {
    let notice = |key: &str| load_words("", &format!("{key}=7")).unwrap().notices.remove(0);
    for (key, meant) in [
        ("resourcemanager.am.max-attemps", "resourcemanager.am.max-attempts"),
        ("resourcemanger.hostname", "resourcemanager.hostname"),
        ("acl.enabled", "acl.enable"),
        ("scheduler.capacity.root.default.capacty", "scheduler.capacity.root.default.capacity"),
        ("scheduler.capacity.root.defualt.state", "scheduler.capacity.root.default.state"),
        ("scheduler.capacity.default.priority", "scheduler.capacity.root.default.priority"),
    ] {
        assert_eq!(notice(&format!("yarn.{key}")).nearest_key, Some(format!("yarn.{meant}")));
    }
    let known = notice("yarn.resourcemanager.configuration.file-system-based-store");
    assert_has(&known.message, "Hadoop has this key");
    assert_eq!(known.nearest_key, None);
}

#[test]
fn reads_resource_types() {
    let settings = settings(&format!(
        "{DOMINANT} yarn.resource-types=yarn.io/gpu,disk yarn.resource-types.disk.units=G
         yarn.resource-types.yarn.io/gpu.maximum-allocation=2 yarn.resource-types.memory-mb.minimum-allocation=256"
    ));
    assert_eq!(settings.resource_types.index_of("disk"), Some(3));
    assert_eq!(settings.resource_types.convert(3, 2, "T"), Ok(2000));
    assert_eq!(settings.scheduler.minimum_allocation, Resource::new(256, 1));
    assert_eq!(settings.scheduler.maximum_allocation.0[..5], [8192, 4, 2, MAX_AMOUNT, 0]);
    for (names, message) in [
        ("a,b,c,d,e,f,g", "the limit is 6"),
        ("a,a", "twice"),
        ("memory", "always exists"),
        ("1a", "not a resource name"),
        ("a yarn.resource-types.a.units=GB", "not one of"),
    ] {
        let errors =
            load_words("", &format!("{DOMINANT} yarn.resource-types={names}")).unwrap_err();
        assert_has(&errors.to_string(), message);
    }
}

#[test]
fn reads_host_lists_and_the_rack_table() {
    let directory = directory(&[
        ("include", "\u{feff}a b\t10.0.0.3 # not d\r\n\r\n#e\r\n"),
        (
            "exclude.XML",
            "<hosts><host><name>b, x</name><timeout> 5 </timeout></host><host><name>y</name></host></hosts>",
        ),
        ("racks", "# host rack\r\na\t/r1\r\nalone\r\n"),
    ]);
    let path = |name: &str| directory.path().join(name).display().to_string();
    let settings = Settings::from_pairs([
        ("yarn.resourcemanager.nodes.include-path", path("include")),
        ("yarn.resourcemanager.nodes.exclude-path", path("exclude.XML")),
        ("net.topology.node.switch.mapping.impl", "org.apache.hadoop.net.TableMapping".into()),
        ("net.topology.table.file.name", path("racks")),
    ])
    .unwrap();
    let nodes = settings.nodes;
    assert_eq!(
        ["a", "b", "c", "d"].map(|host| nodes.allows(host, None)),
        [true, false, false, false]
    );
    assert!(nodes.allows("c", Some("10.0.0.3")));
    assert_eq!((nodes.exclude["x"], nodes.exclude["y"]), (Some(5), None));
    assert_eq!(settings.topology, Topology::Table(BTreeMap::from([("a".into(), "/r1".into())])));
}

#[test]
fn reads_the_rack_script() {
    let topology =
        settings("net.topology.script.file.name=racks.sh net.topology.script.number.args=7")
            .topology;
    assert_eq!(topology, Topology::Script { path: "racks.sh".into(), max_args: 7 });
}

//! Kerberos, the protection of RPC, and password stores.

use ryarn_conf::RpcProtection::{Integrity, Privacy};

use crate::{assert_has, directory, keys, load_words};

const SECURE: &str = "hadoop.security.authentication=KERBEROS yarn.resourcemanager.principal=rm/_HOST@R \
                      yarn.resourcemanager.keytab=/rm.keytab yarn.nodemanager.principal=nm/_HOST@R";
const ZOOKEEPER: &str = "yarn.resourcemanager.recovery.enabled=true hadoop.zk.address=localhost \
    yarn.resourcemanager.store.class=org.apache.hadoop.yarn.server.resourcemanager.recovery.ZKRMStateStore";

#[test]
fn a_secure_cluster_knows_only_its_own_realm_by_default() {
    let loaded =
        load_words("", &format!("{SECURE} hadoop.rpc.protection=PRIVACY,integrity,privacy"))
            .unwrap();
    assert_eq!(loaded.notices, []);
    let security = loaded.settings.security;
    assert_eq!(security.protection, [Privacy, Integrity]);
    assert_eq!(security.auth_to_local.short_name("ann@R", "R").as_deref(), Ok("ann"));
    assert!(security.auth_to_local.short_name("ann@OTHER", "R").is_err());
}

#[test]
fn each_bad_value_is_one_error_at_its_key() {
    for word in [
        "hadoop.security.authentication=token",
        "yarn.resourcemanager.principal=rm@R",
        "yarn.resourcemanager.principal=rm/a/b@R",
        "yarn.nodemanager.principal=nm/@R",
        "hadoop.security.auth_to_local=RULE:[1:$1",
        "hadoop.security.auth_to_local.mechanism=heimdal",
        "hadoop.zk.kerberos.keytab=/zk.keytab",
        "hadoop.zk.server.principal=zookeeper/_HOST@R",
    ] {
        let errors = load_words("", &format!("{SECURE} {ZOOKEEPER} {word}")).unwrap_err();
        assert_eq!(keys(&errors.0), [word.split('=').next().unwrap()]);
    }
}

#[test]
fn zookeeper_is_reached_with_sasl_where_the_files_show_that_stock_does() {
    for (words, principal) in [
        ("", None),
        ("hadoop.zk.acl=sasl:rm:rwcda", Some("rm/_HOST@R")),
        ("hadoop.zk.acl=auth::rwcda", Some("rm/_HOST@R")),
        ("hadoop.zk.acl=auth::rwcda hadoop.zk.auth=digest:a:b", None),
        ("yarn.resourcemanager.zk-state-store.root-node.acl=sasl:rm:rwcda", Some("rm/_HOST@R")),
        ("hadoop.zk.server.principal=zk", Some("rm/_HOST@R")),
        ("hadoop.zk.kerberos.principal=own@R hadoop.zk.kerberos.keytab=/own", Some("own@R")),
    ] {
        let settings = load_words("", &format!("{SECURE} {ZOOKEEPER} {words}")).unwrap().settings;
        assert_eq!(
            settings.zookeeper.kerberos.map(|it| it.principal).as_deref(),
            principal,
            "{words}"
        );
    }
}

#[test]
fn a_credential_provider_stops_the_start_if_it_has_a_password_that_is_needed() {
    let store = |alias: &str| [&[0xce; 4][..], &[0, alias.len() as u8], alias.as_bytes()].concat();
    let stores = directory(&[("zk", store("hadoop.zk.auth")), ("s3", store("fs.s3a.secret.key"))]);
    let local = |name| format!("localjceks://file{}", stores.path().join(name).display());
    for (provider, more, is_refused) in [
        (local("zk"), "", true),
        (local("zk"), "hadoop.zk.auth=digest:a:b", false),
        (local("s3"), "hadoop.zk.acl=digest:a:c:rwcda", false),
        ("jceks://hdfs/all.jceks".to_owned(), "", false),
        ("jceks://hdfs/all.jceks".to_owned(), "hadoop.zk.acl=digest:a:c:rwcda", true),
    ] {
        let words =
            format!("{ZOOKEEPER} hadoop.security.credential.provider.path={provider} {more}");
        match load_words("", &words) {
            Err(errors) if is_refused => {
                assert_has(&errors.to_string(), "set hadoop.zk.auth itself")
            }
            outcome => assert!(outcome.is_ok() && !is_refused, "{provider} {more}"),
        }
    }
}

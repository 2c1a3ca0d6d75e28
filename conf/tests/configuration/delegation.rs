//! The keys of token renewal, and `hdfs-site.xml`.

use ryarn_conf::{Loaded, NameNodePrincipal};

use crate::{assert_has, keys, load, load_words, xml};

const PRIVILEGES: &str = "yarn.resourcemanager.proxy-user-privileges.enabled";

fn secure(default_fs: &str, hdfs_site: String) -> Result<Loaded, String> {
    let site = xml(&[
        ("hadoop.security.authentication", "kerberos"),
        ("yarn.resourcemanager.principal", "rm/localhost@R"),
        ("yarn.resourcemanager.keytab", "/dev/null"),
        ("fs.defaultFS", default_fs),
        ("domain", "example.org"),
        (PRIVILEGES, "true"),
    ]);
    load(&[("core-site.xml", site), ("hdfs-site.xml", hdfs_site)])
}

#[test]
fn name_nodes_come_from_hdfs_site_and_nothing_else_of_it_is_taken() {
    let hdfs_site = xml(&[
        ("dfs.ha.namenodes.prod", " a,\r\n b "),
        ("dfs.namenode.rpc-address.prod.a", "one.${domain}:9000"),
        ("dfs.namenode.rpc-address.prod.b", "[::1]"),
        ("dfs.ha.namenodes.half", "a"),
        ("yarn.resourcemanager.hostname", "elsewhere"),
    ]);
    let loaded = secure("hdfs://prod/", format!("\u{feff}{hdfs_site}")).unwrap();
    assert!(loaded.configuration.property("dfs.ha.namenodes.prod").is_none());
    assert_ne!(loaded.settings.addresses.client.advertised.host, "elsewhere");
    let renewal = loaded.settings.delegation.renewal.unwrap();
    let source = renewal.new_tokens_from.unwrap();
    let addresses: Vec<_> = source.name_nodes.iter().map(ToString::to_string).collect();
    assert_eq!(addresses, ["one.example.org:9000", "[::1]:8020"]);
    assert_eq!(source.service, "ha-hdfs:prod");
    assert_eq!(source.principal, NameNodePrincipal::Pattern("*".into()));

    let fault = |service| renewal.hdfs.of_service(service).unwrap_err();
    assert_has(&fault("ha-hdfs:test"), "dfs.ha.namenodes.test");
    assert_has(&fault("ha-hdfs:half"), "dfs.namenode.rpc-address.half.a");
    for service in ["", "host:port", "a b:1", "host:99999"] {
        assert_has(&fault(service), "not an address");
    }
}

#[test]
fn a_submission_cannot_widen_the_sites_pattern() {
    let pattern = |glob: &str| [("dfs.namenode.kerberos.principal.pattern".into(), glob.into())];
    let keys = ryarn_conf::HdfsKeys::default().with(pattern("nn/*@R")).with(pattern("*"));
    let principal = keys.of_service("nn:1").unwrap().principal;
    assert_eq!(principal, NameNodePrincipal::Pattern("nn/*@R".into()));
}

#[test]
fn what_keeps_tokens_from_being_renewed_or_got_is_named() {
    assert_has(&secure("hdfs://prod", "<configuration><a>".into()).unwrap_err(), "hdfs-site.xml");
    let loaded = secure("viewfs://all/", xml(&[])).unwrap();
    let notice = loaded.notices.iter().find(|notice| notice.key.as_deref() == Some(PRIVILEGES));
    assert_has(&notice.unwrap().message, "not an hdfs:// URI");
    let insecure = load_words("", &format!("{PRIVILEGES}=true")).unwrap();
    assert_eq!(keys(&insecure.notices), [PRIVILEGES]);
}

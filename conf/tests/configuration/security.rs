//! ACLs, proxy users and groups.

use ryarn_conf::{Principal, Settings};

use crate::{assert_has, load_words};

#[test]
fn proxy_rules_need_both_the_user_and_the_host() {
    let settings = Settings::from_pairs([
        ("hadoop.proxyuser.oozie.groups", "staff"),
        ("hadoop.proxyuser.oozie.hosts", "*"),
        ("yarn.resourcemanager.proxyuser.oozie.hosts", "127.1.0.9/16, 127.0.0.5"),
        ("hadoop.proxyuser.hive.users", "*"),
    ]);
    let proxies = settings.unwrap().security.proxy_users;
    let may = |real, groups: &[&str], ip: &str| {
        proxies.may_impersonate(real, &Principal::new("ann", groups), ip.parse().unwrap())
    };
    assert!(may("oozie", &["staff"], "127.1.2.3"));
    assert!(may("oozie", &["x", "staff"], "::ffff:127.0.0.5"));
    assert!(!may("oozie", &["staff"], "127.0.0.6"));
    assert!(!may("oozie", &["x"], "127.0.0.5"));
    assert!(!may("hive", &["staff"], "127.0.0.5"));
    assert!(!may("other", &["staff"], "127.0.0.5"));
}

#[test]
fn reads_static_groups_and_leaves_acls_untrimmed() {
    let settings = Settings::from_pairs([
        ("hadoop.user.group.static.mapping.overrides", "ann=staff,ops;bob=;"),
        ("yarn.admin.acl", " ops"),
    ]);
    let security = settings.unwrap().security;
    assert_eq!(security.groups.static_overrides["ann"], ["staff", "ops"]);
    assert!(security.groups.static_overrides["bob"].is_empty());
    assert!(security.admin_acl.allows(&Principal::new("ann", &["ops"])));
    assert!(!security.admin_acl.allows(&Principal::new("ops", &[])));
}

#[test]
fn another_group_mapping_stops_the_start_and_the_alternative_is_named() {
    let ldap = "hadoop.security.group.mapping=org.apache.hadoop.security.LdapGroupsMapping";
    assert_has(&load_words("", ldap).unwrap_err().to_string(), "SSSD");
    let composite = |second: &str| {
        let words = format!(
            "=*CompositeGroupsMapping .providers=a,b .provider.a=*ShellBasedUnixGroupsMapping .provider.b=*{second}"
        );
        load_words(
            "hadoop.security.group.mapping",
            &words.replace('*', "org.apache.hadoop.security."),
        )
    };
    assert!(composite("JniBasedUnixGroupsMapping").is_ok());
    assert_has(&composite("LdapGroupsMapping").unwrap_err().to_string(), "SSSD");
    let errors =
        load_words("", &format!("{ldap} yarn.scheduler.capacity.queue-mappings=g:ops:default"));
    assert_has(&errors.unwrap_err().to_string(), "queue-mappings depends on them");
}

#[test]
fn priority_acls_are_cut_and_sorted() {
    let settings = Settings::from_pairs([
        ("yarn.cluster.max-application-priority", "5"),
        (
            "yarn.scheduler.capacity.root.default.acl_application_max_priority",
            "[user=ann group=ops max_priority=9 default_priority=2] [user=* max_priority=1]",
        ),
    ]);
    let root = settings.unwrap().scheduler.capacity.root;
    let entries = root.children[0].priority_acls.iter();
    let entries: Vec<_> = entries
        .map(|entry| (entry.acl.to_string(), entry.max_priority, entry.default_priority))
        .collect();
    assert_eq!(entries, [("ann ops".into(), 5, 2), ("*".into(), 1, 0)]);
}

#[test]
fn a_password_that_breaks_its_file_is_not_quoted() {
    for password in ["a&hidden;b", "a<hidden", "a<hidden>b"] {
        let files = [
            ("yarn-site.xml", crate::xml(&[("yarn.http.policy", "HTTPS_ONLY")])),
            ("ssl-server.xml", crate::xml(&[("ssl.server.keystore.password", password)])),
        ];
        let error = crate::load(&files).unwrap_err();
        assert!(error.starts_with("ssl-server.xml:2: malformed XML"), "{error}");
        assert!(!error.contains("hidden"), "{error}");
    }
}

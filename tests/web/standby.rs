//! The ports of a highly available pair.

use ryarn_peers::http::Http;
use ryarn_rig::{Implementation, ResourceManager, Sandbox, Setup, ZooKeeper, wait_until};

#[test]
fn a_standby_answers_for_itself_and_sends_the_rest_to_whichever_is_active() {
    let (sandbox, ryarn) =
        (Sandbox::new("standby"), Implementation::Ryarn(env!("CARGO_BIN_EXE_ryarn").into()));
    let zookeeper = ZooKeeper::start(&sandbox);
    let mut setup = Setup::new(&sandbox, ryarn.clone());
    setup.make_highly_available(&zookeeper);
    let partner = setup.partner(ryarn);
    let mut first = ResourceManager::start(setup);
    first.wait_until_active();
    let mut second = ResourceManager::start(partner);
    let [one, two] = [&first, &second].map(|rm| Http::new(rm.addresses().web));
    let about = two.get("/cluster/cluster").expect(200).body;
    assert!(about.contains("Standby") && one.get("/cluster/cluster").body.contains("Active"));
    two.get("/static/ryarn.css").expect(200);
    let leads_to = |from: &Http, to: &Http, path: &str| {
        let answer = wait_until("a redirect", || from.get(path), |answer| answer.status == 307);
        assert_eq!(answer.header("Location"), format!("{}{path}", to.base));
    };

    for path in ["/ws/v1/cluster/userinfo?user.name=a%20b", "/cluster", "/proxy/application_1_1/x"]
    {
        leads_to(&two, &one, path);
    }
    assert_eq!(two.call("PUT", "/ws/v1/cluster/apps/x/state", &[], "").status, 307);
    assert_eq!([&one, &two].map(|http| http.get("/isActive").status), [200, 405]);
    assert_eq!(two.json("/ws/v1/cluster/info")["clusterInfo"]["haState"], "STANDBY");
    assert!(two.get("/conf?name=yarn.resourcemanager.ha.id").expect(200).body.contains("rm2"));

    assert!(two.get("/metrics").expect(200).body.contains("\nryarn_active 0\n"));
    assert_eq!(two.json("/jmx?qry=*:name=RMInfo,*")["beans"][0]["State"], "standby");

    first.stop();
    second.wait_until_active();
    two.get("/ws/v1/cluster/userinfo").expect(200);
    first.restart();
    leads_to(&one, &two, "/cluster");

    drop(zookeeper);
    second.kill();
    let alone = wait_until("no active", || one.get("/cluster"), |answer| answer.status == 503);
    assert_eq!(alone.header("Retry-After"), "5");
}

//! Who gets in at each RPC port of a secure cluster, and as whom.

use std::net::SocketAddr;
use std::process::Command;

use hadoop_proto::ipc::client::{Auth, ClientOptions, Error};
use hadoop_proto::kerberos::ServerPrincipal;
use hadoop_proto::methods::*;
use hadoop_proto::sasl::Qop;
use hadoop_proto::yarn::*;
use hadoop_proto::{Exception, Method};
use ryarn_rig::{Kdc, Properties, ResourceManager, Rpc, STEP_DEADLINE, Sandbox};

use crate::support::{RYARN, secure, submit_unmanaged};

/// Nobody but these has a short name.
const RULES: &str = "RULE:[2:$1@$0](rm@RYARN.TEST)s/.*/yarn/\n\
                     RULE:[2:$1](nm|oozie)\n\
                     RULE:[1:$1](alice|Bob|mallory)/L";

#[test]
fn each_port_admits_whom_it_should() {
    let (kdc, mut setup) = secure(&Sandbox::exclusive("secure-ports"));
    setup.conf.core.set("hadoop.security.auth_to_local", RULES);
    setup.conf.core.set("hadoop.rpc.protection", "privacy,integrity");
    setup.conf.core.set("hadoop.proxyuser.oozie.users", "bob");
    setup.conf.core.set("hadoop.proxyuser.oozie.hosts", "127.0.0.1");
    setup.conf.yarn.set("yarn.admin.acl", "bob");
    let mut policy = Properties::default();
    policy.set("security.applicationclient.protocol.acl.blocked", "mallory");
    setup.conf.files.insert("hadoop-policy.xml".to_owned(), policy.to_xml());
    let rm = ResourceManager::start(setup);

    no_port_takes_a_callers_word(&rm, &kdc);
    users_are_known_by_their_short_names(&rm, &kdc);
    only_node_managers_reach_the_tracker(&rm, &kdc);
    a_client_checks_the_server(&rm, &kdc);
    large_calls_pass_at_each_level_that_is_offered(&rm, &kdc);
    why_uses_the_users_tickets(&rm, &kdc);
}

#[test]
fn without_service_authorisation_the_tracker_still_wants_the_node_managers_service() {
    let (kdc, mut setup) = secure(&Sandbox::new("secure-tracker"));
    setup.implementation = ryarn_rig::Implementation::Ryarn(RYARN.into());
    setup.conf.core.set("hadoop.security.authorization", false);
    let rm = ResourceManager::start(setup);
    assert_eq!(heartbeat(&rm, kdc.auth("nm/elsewhere")), Ok(()));
    for other in ["alice", "nm", "nn/localhost"] {
        assert_eq!(heartbeat(&rm, kdc.auth(other)), Err(Exception::Authorization), "{other}");
    }
}

fn no_port_takes_a_callers_word(rm: &ResourceManager, kdc: &Kdc) {
    let (addresses, word) = (rm.addresses(), || Auth::simple("yarn"));
    let refusals = [
        ("[TOKEN, KERBEROS]", call::<GetNewApplication>(addresses.client, word()).err()),
        ("[TOKEN]", call::<Allocate>(addresses.scheduler, word()).err()),
        ("[KERBEROS]", call::<NodeHeartbeat>(addresses.tracker, word()).err()),
        ("[KERBEROS]", call::<RefreshQueues>(addresses.admin, word()).err()),
    ];
    for (offered, refusal) in refusals {
        let refusal = refusal.expect("a refusal");
        assert_eq!(refusal.exception(), Some(Exception::AccessControl));
        assert!(refusal.to_string().ends_with(&format!("Available:{offered}")), "{refusal}");
    }
    let with_ticket = call::<Allocate>(addresses.scheduler, kdc.auth("alice"));
    assert!(matches!(with_ticket, Err(Error::Authentication(_))), "{with_ticket:?}");
}

fn users_are_known_by_their_short_names(rm: &ResourceManager, kdc: &Kdc) {
    let addresses = rm.addresses();
    let oozie = || kdc.auth("oozie/localhost");
    for auth in
        [kdc.auth("Bob"), oozie().acting_for("bob"), oozie().acting_for(kdc.principal("Bob"))]
    {
        let rpc = Rpc::connect(addresses.client, APPLICATION_CLIENT, auth).unwrap();
        assert_eq!(submit_unmanaged(&rpc, "mine").user(), "bob");
    }
    for auth in
        [kdc.auth("mallory"), oozie().acting_for("alice"), kdc.auth("alice").acting_for("bob")]
    {
        let refusal = call::<GetNewApplication>(addresses.client, auth).unwrap_err();
        assert_eq!(refusal.exception(), Some(Exception::Authorization), "{refusal}");
    }
    assert!(call::<GetNewApplication>(addresses.client, kdc.auth("unmapped")).is_err());

    for (user, is_admin) in [("Bob", true), ("rm/localhost", true), ("alice", false)] {
        let answer = call::<RefreshQueues>(addresses.admin, kdc.auth(user));
        assert_eq!(answer.is_ok(), is_admin, "{user}: {answer:?}");
    }
}

fn only_node_managers_reach_the_tracker(rm: &ResourceManager, kdc: &Kdc) {
    assert_eq!(heartbeat(rm, kdc.auth("nm/localhost")), Ok(()));
    for other in ["alice", "rm/localhost", "nm/elsewhere"] {
        assert_eq!(heartbeat(rm, kdc.auth(other)), Err(Exception::Authorization), "{other}");
    }
}

fn a_client_checks_the_server(rm: &ResourceManager, kdc: &Kdc) {
    for (principal, pattern, is_it) in [
        (Some("rm/_HOST@RYARN.TEST"), None, true),
        (Some("nn/_HOST@RYARN.TEST"), None, false),
        (Some("nn/_HOST@RYARN.TEST"), Some("{rm,yarn}/*"), true),
        (None, Some("rm/*.example.org@*"), false),
    ] {
        let server = ServerPrincipal::new(principal, pattern).unwrap();
        let auth = Auth::kerberos(kdc.initiator("alice"), server);
        match call::<GetNewApplication>(rm.addresses().client, auth) {
            Ok(_) if is_it => {}
            Err(Error::Authentication(cause)) if !is_it && cause.contains("rm/localhost") => {}
            other => panic!("{principal:?}, {pattern:?}: {other:?}"),
        }
    }
}

fn large_calls_pass_at_each_level_that_is_offered(rm: &ResourceManager, kdc: &Kdc) {
    let addresses = rm.addresses();
    let connect = |address, protocol, auth, qop| {
        let options = ClientOptions { protection: vec![qop], ..Default::default() };
        Rpc::connect_with(address, protocol, auth, options)
    };
    for qop in [Qop::Integrity, Qop::Privacy] {
        let client = connect(addresses.client, APPLICATION_CLIENT, kdc.auth("alice"), qop).unwrap();
        let report = submit_unmanaged(&client, "large");
        let token = Auth::Token(report.am_rm_token.unwrap());
        for (address, protocol, auth) in [
            (addresses.client, APPLICATION_CLIENT, kdc.auth("alice")),
            (addresses.scheduler, APPLICATION_MASTER, token.clone()),
        ] {
            let refusal = connect(address, protocol, auth, Qop::Authentication).err().unwrap();
            assert!(refusal.to_string().contains("hadoop.rpc.protection"), "{refusal}");
        }

        // Nearly the most that is kept. The call and the report then take two wraps each.
        let diagnostics = "x".repeat(65_500);
        let master = connect(addresses.scheduler, APPLICATION_MASTER, token, qop).unwrap();
        let (host, rpc_port) = (Some("localhost".to_owned()), Some(0));
        let registration = RegisterApplicationMasterRequestProto {
            host,
            rpc_port,
            tracking_url: None,
            ..Default::default()
        };
        master.call::<RegisterApplicationMaster>(&registration).unwrap();
        let finish = FinishApplicationMasterRequestProto {
            diagnostics: Some(diagnostics.clone()),
            final_application_status: Some(FinalApplicationStatusProto::AppSucceeded.into()),
            ..Default::default()
        };
        master.call::<FinishApplicationMaster>(&finish).unwrap();
        let request = GetApplicationReportRequestProto { application_id: report.application_id };
        let shown = || {
            let report = client.call::<GetApplicationReport>(&request).unwrap().application_report;
            report.unwrap().diagnostics().contains(&diagnostics)
        };
        ryarn_rig::wait_until("the diagnostics", shown, |&is_shown| is_shown);
    }
}

fn why_uses_the_users_tickets(rm: &ResourceManager, kdc: &Kdc) {
    let client =
        Rpc::connect(rm.addresses().client, APPLICATION_CLIENT, kdc.auth("alice")).unwrap();
    let id = submit_unmanaged(&client, "asked about").application_id.unwrap().to_string();
    let sandbox = &rm.setup().sandbox;
    let why = |tickets| {
        let mut why = Command::new(RYARN);
        why.args(["why", &id, "--conf"]).arg(rm.conf_dir()).env("KRB5CCNAME", tickets);
        sandbox.spawn("why", &mut why).wait(STEP_DEADLINE)
    };
    let outcome = why(kdc.tickets("alice"));
    assert!(outcome.stdout.starts_with("State: ACCEPTED"), "{outcome:?}");
    let outcome = why(sandbox.path("no-tickets"));
    assert!(!outcome.status.success() && outcome.stderr.contains("kinit"), "{outcome:?}");
}

fn call<M: Method>(address: SocketAddr, auth: Auth) -> Result<M::Response, Error>
where
    M::Request: Default,
{
    Rpc::connect(address, M::PROTOCOL, auth)?.call::<M>(&Default::default())
}

/// That of a node which has not registered, so that it changes nothing.
fn heartbeat(rm: &ResourceManager, auth: Auth) -> Result<(), Exception> {
    let node_id = Some(NodeIdProto { host: Some("localhost".to_owned()), port: Some(1) });
    let node_status = Some(NodeStatusProto { node_id, ..Default::default() });
    let request = NodeHeartbeatRequestProto { node_status, ..Default::default() };
    let rpc = Rpc::connect(rm.addresses().tracker, RESOURCE_TRACKER, auth);
    let answer = rpc.and_then(|rpc| rpc.call::<NodeHeartbeat>(&request));
    answer.map(drop).map_err(|error| error.exception().unwrap_or_else(|| panic!("{error}")))
}

//! The tokens that the ResourceManager issues.

use hadoop_proto::common::TokenProto;
use hadoop_proto::ipc::client::{Auth, Error};
use hadoop_proto::token::Signer;
use hadoop_proto::yarn::{YarnApplicationStateProto as State, *};
use hadoop_proto::{Exception, Message, methods as m};
use ryarn_rig::{Implementation, ResourceManager, Rpc, Sandbox, Setup, ZooKeeper, wait_until};

use super::client::Client;
use crate::support::{RYARN, secure};

#[track_caller]
fn assert_refused<T>(result: Result<T, Error>, class: Exception) {
    let error = result.err().expect("a refusal");
    assert_eq!(error.exception(), Some(class), "{error}");
}

fn guard_applications(setup: &mut Setup) {
    setup.conf.yarn.set("yarn.acl.enable", true).set("yarn.admin.acl", "admin");
    setup.conf.capacity.set("yarn.scheduler.capacity.root.acl_administer_queue", "admin");
}

fn client_token(client: &Client, id: ApplicationIdProto) -> TokenProto {
    let look = || client.report(id).client_to_am_token;
    wait_until("a token for the AM", look, Option::is_some).unwrap()
}

#[test]
fn only_kerberos_gets_a_token_and_it_stands_for_its_owner_until_their_job_ends() {
    let (kdc, mut setup) = secure(&Sandbox::new("delegation"));
    setup
        .conf
        .core
        .set("hadoop.proxyuser.oozie.users", "alice")
        .set("hadoop.proxyuser.oozie.hosts", "*");
    let rm = ResourceManager::start(setup);
    let [alice, bob, own] = ["alice", "bob", "rm/localhost"].map(|user| Client::of(&rm, user));
    let as_alice = Client::connect(&rm, kdc.auth("oozie").acting_for("alice")).unwrap();
    let service = rm.addresses().client.to_string();
    let [direct, by_proxy] = [&alice, &as_alice].map(|client| TokenProto {
        service: service.clone(),
        ..client.get_token(&kdc.principal("bob")).unwrap()
    });
    let names = |token: &TokenProto| {
        let claim = YarnDelegationTokenIdentifierProto::decode(token.identifier.clone()).unwrap();
        format!("{},{},{}", claim.owner(), claim.renewer(), claim.real_user())
    };
    assert_eq!(names(&direct), "alice@RYARN.TEST,bob,");
    assert_eq!(names(&by_proxy), "alice,bob,oozie@RYARN.TEST");

    for token in [&direct, &by_proxy] {
        assert_refused(alice.renew_token(token), Exception::Yarn);
        bob.renew_token(token).unwrap();
        own.renew_token(token).unwrap();
        let holder = Client::connect(&rm, Auth::Token(token.clone())).unwrap();
        assert_refused(holder.get_token("bob"), Exception::Yarn);
        assert_refused(holder.renew_token(token), Exception::Yarn);
        assert_refused(holder.cancel_token(token), Exception::Yarn);

        let wrong = TokenProto { password: vec![0; 20].into(), ..token.clone() };
        bob.assert_becomes(bob.submit(&[&wrong]), State::Failed);
        let id = holder.submit(&[token]);
        assert_eq!(alice.assert_becomes(id, State::Accepted).user(), "alice");
        holder.kill(id);
        let connect = || Client::connect(&rm, Auth::Token(token.clone())).err();
        let refusal = wait_until("the token to be cancelled", connect, Option::is_some);
        assert_eq!(refusal.unwrap().exception(), Some(Exception::InvalidToken));
    }
}

#[test]
fn an_am_can_check_the_token_of_whoever_may_view_it_also_after_a_restart() {
    let (kdc, mut setup) = secure(&Sandbox::new("client-tokens"));
    guard_applications(&mut setup);
    setup.recover_from_disk();
    let mut rm = ResourceManager::start(setup);
    let alice = Client::of(&rm, "alice");
    let [id, other] = [(); 2].map(|()| alice.submit(&[]));
    let am_token = wait_until("the AM's token", || alice.report(id).am_rm_token, Option::is_some);
    let [token, for_other] = [id, other].map(|id| client_token(&alice, id));
    let claim = ClientToAmTokenIdentifierProto::decode(token.identifier.clone()).unwrap();
    assert_eq!(claim.client_name(), kdc.principal("alice"));
    assert_eq!(Client::of(&rm, "bob").report(id).client_to_am_token, None);

    let register = |rm: &ResourceManager| {
        let auth = Auth::Token(am_token.clone().unwrap());
        let am = Rpc::connect(rm.addresses().scheduler, m::APPLICATION_MASTER, auth).unwrap();
        let reply = am.call::<m::RegisterApplicationMaster>(&Default::default()).unwrap();
        let key = Signer::new(reply.client_to_am_token_master_key());
        [&token, &for_other].map(|token| key.verify(&token.identifier, &token.password))
    };
    assert_eq!(register(&rm), [true, false]);
    rm.restart();
    assert_eq!(client_token(&Client::of(&rm, "alice"), id), token);
    assert_eq!(register(&rm), [true, false]);
}

#[test]
#[ignore = "long: two starts of stock"]
fn client_keys_and_delegation_tokens_go_from_stock_to_ryarn_and_back() {
    let (_kdc, mut setup) = secure(&Sandbox::exclusive("secure-takeover"));
    let zookeeper = ZooKeeper::start(&setup.sandbox);
    setup.recover_from(&zookeeper);
    let mut issued: Vec<(ApplicationIdProto, TokenProto, TokenProto)> = Vec::new();
    for implementation in
        [Implementation::Stock, Implementation::Ryarn(RYARN.into()), Implementation::Stock]
    {
        let mut rm = ResourceManager::start(Setup { implementation, ..setup.clone() });
        let alice = Client::of(&rm, "alice");
        for (id, for_am, delegation) in &issued {
            assert_eq!(client_token(&alice, *id), *for_am);
            Client::connect(&rm, Auth::Token(delegation.clone())).unwrap().report(*id);
        }
        let id = alice.submit(&[]);
        issued.push((id, client_token(&alice, id), alice.get_token("bob").unwrap()));
        rm.stop();
    }
}

//! The ResourceManager's delegation tokens, in a cluster without Kerberos.

use hadoop_proto::common::*;
use hadoop_proto::ipc::client::{Auth, Error};
use hadoop_proto::yarn::*;
use hadoop_proto::{Message, methods as m};
use ryarn_peers::pretend::User;
use ryarn_rig::{Addresses, Rpc};

use crate::compare::Transcript;

/// It shares the servers of the test of AMRM tokens.
pub fn note_all(addresses: Addresses, transcript: &mut Transcript) {
    let connect = |auth| Rpc::connect(addresses.client, m::APPLICATION_CLIENT, auth);
    let [alice, bob, oozie] = ["alice", "bob", "oozie"].map(|u| connect(Auth::simple(u)).unwrap());
    let get = |rpc: &Rpc, renewer: &str| {
        let request = GetDelegationTokenRequestProto { renewer: renewer.into() };
        rpc.call::<m::GetDelegationToken>(&request).map(|reply| reply.token.unwrap())
    };
    let renew = |rpc: &Rpc, token: &TokenProto| {
        rpc.call::<m::RenewDelegationToken>(&RenewDelegationTokenRequestProto {
            token: token.clone(),
        })
    };
    let cancel = |rpc: &Rpc, token: &TokenProto| {
        rpc.call::<m::CancelDelegationToken>(&CancelDelegationTokenRequestProto {
            token: token.clone(),
        })
    };
    let user = User::connect(addresses);
    let submitter = |token: &TokenProto| -> Result<String, Error> {
        let holder = User { rpc: connect(Auth::Token(token.clone()))?, ..User::connect(addresses) };
        let id = holder.submit(&user.new_application())?;
        Ok(user.observer.application(&id.to_string()).user().to_owned())
    };

    let [token, second, lasting] =
        ["oozie/host@REALM", "oozie", ""].map(|r| get(&alice, r).unwrap());
    for token in [&token, &lasting] {
        transcript.note("a delegation token", describe(token));
    }
    let wrong = TokenProto { password: vec![0; 20].into(), ..token.clone() };
    let mut claim = YarnDelegationTokenIdentifierProto::decode(token.identifier.clone()).unwrap();
    claim.owner = Some("bob".into());
    let forged = TokenProto { identifier: claim.encode_to_vec().into(), ..token.clone() };
    let garbage = TokenProto { identifier: vec![0xff; 3].into(), ..token.clone() };

    transcript.result("who submits with it", submitter(&token));
    transcript.result("with the wrong password", submitter(&wrong));
    transcript.result("with another owner", submitter(&forged));
    transcript
        .outcome("a token for a token", get(&connect(Auth::Token(token.clone())).unwrap(), ""));
    for (case, rpc, token) in [
        ("the renewer", &oozie, &token),
        ("the owner", &alice, &token),
        ("the renewer, with the wrong password", &oozie, &wrong),
        ("the renewer, with garbage", &oozie, &garbage),
        ("the owner, of one without a renewer", &alice, &lasting),
    ] {
        transcript.outcome(&format!("renewal by {case}"), renew(rpc, token));
    }
    for (case, rpc, token) in [
        ("another", &bob, &token),
        ("another, who claims to own it", &bob, &forged),
        ("the owner, with garbage", &alice, &garbage),
        ("the owner, with the wrong password", &alice, &wrong),
        ("the owner again", &alice, &token),
        ("the renewer", &oozie, &second),
    ] {
        transcript.outcome(&format!("cancellation by {case}"), cancel(rpc, token));
    }
    transcript.outcome("renewal of a cancelled token", renew(&oozie, &token));
    transcript.result("who submits with a cancelled token", submitter(&token));

    let tokens_conf = Some(vec![0; 12_801].into());
    let am_container_spec = Some(ContainerLaunchContextProto { tokens_conf, ..Default::default() });
    let context = ApplicationSubmissionContextProto { am_container_spec, ..user.new_application() };
    transcript.outcome("a tokens_conf that is too long", user.submit(&context));
}

/// All but what differs from run to run.
fn describe(token: &TokenProto) -> String {
    let claim = YarnDelegationTokenIdentifierProto::decode(token.identifier.clone()).unwrap();
    let life_ms = claim.max_date() - claim.issue_date();
    let YarnDelegationTokenIdentifierProto { owner, renewer, real_user, sequence_number, .. } =
        claim;
    let TokenProto { kind, service, password, .. } = token;
    format!(
        "{kind} for {service:?}, {owner:?} {renewer:?} {real_user:?}, number {sequence_number:?}, \
         {life_ms} ms, a password of {} bytes",
        password.len()
    )
}

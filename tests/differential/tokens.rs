//! Wrong, forged and revoked AMRM tokens.

use hadoop_proto::Message;
use hadoop_proto::common::TokenProto;
use hadoop_proto::yarn::{AmrmTokenIdentifierProto, ApplicationIdProto};
use ryarn_peers::pretend::{User, first_attempt};
use ryarn_rig::wait_until;

use crate::compare::compare;
use crate::frames::Port;
use crate::wire::{Wire, context_frame};

#[test]
fn bad_tokens_get_hadoops_refusals_and_other_connections_carry_on() {
    compare(
        "tokens",
        |_| (),
        |addresses, transcript| {
            let [am_port, other_ports @ ..] = Port::all(addresses);
            let user = User::connect(addresses);
            let good = am_port.token.clone().unwrap();
            let neighbour = user.submit(&user.new_application()).unwrap();
            let neighbours_token = user.token(neighbour);

            let mut bystander = am_port.ready();
            for (case, token) in variations(&good, neighbour) {
                transcript.note(&format!("AM port, {case}"), present(&am_port, &token));
                am_port.assert_serves(&mut bystander, case);
            }

            user.kill(neighbour);
            let attempt = || present(&am_port, &neighbours_token);
            let refusal = wait_until("the token to be revoked", attempt, |outcome| {
                !outcome.starts_with("authenticated")
            });
            transcript.note("AM port, token of a killed application", refusal);

            // A client that holds any token opens every port with SASL.
            for port in other_ports {
                let mut bystander = port.ready();
                transcript
                    .note(&format!("{} port, an AM's token", port.name), present(&port, &good));
                let disguised =
                    TokenProto { kind: "RM_DELEGATION_TOKEN".to_owned(), ..good.clone() };
                transcript.note(
                    &format!("{} port, an AM's token as a delegation token", port.name),
                    present(&port, &disguised),
                );
                port.assert_serves(&mut bystander, "an AM's token");
            }
            crate::delegation::note_all(addresses, transcript);
        },
    );
}

fn variations(good: &TokenProto, neighbour: ApplicationIdProto) -> Vec<(&'static str, TokenProto)> {
    let identifier = AmrmTokenIdentifierProto::decode(good.identifier.clone()).unwrap();
    let with_bytes = |bytes: Vec<u8>| TokenProto { identifier: bytes.into(), ..good.clone() };
    let for_application = |application| {
        let app_attempt_id = Some(first_attempt(application));
        with_bytes(AmrmTokenIdentifierProto { app_attempt_id, ..identifier }.encode_to_vec())
    };
    let other_key = AmrmTokenIdentifierProto {
        key_id: Some(identifier.key_id().wrapping_add(100)),
        ..identifier
    };
    let mut wrong_password = good.password.to_vec();
    wrong_password[0] ^= 1;
    vec![
        ("right token", good.clone()),
        ("wrong password", TokenProto { password: wrong_password.into(), ..good.clone() }),
        ("identifier of another application", for_application(neighbour)),
        ("identifier of an unknown application", for_application(ApplicationIdProto::new(1, 1))),
        ("unknown key", with_bytes(other_key.encode_to_vec())),
        ("garbage identifier", with_bytes(vec![0xff; 24])),
    ]
}

/// Describes the exchange, and what a first call then gets.
fn present(port: &Port, token: &TokenProto) -> String {
    let mut wire = Wire::connect(port.address);
    match wire.authenticate(token) {
        Ok(ending) => {
            let user = (ending != "authenticated").then_some("alice");
            wire.send(&[context_frame(port.protocol, user), port.probe.frame()].concat());
            format!("{ending}; then {}", wire.receive())
        }
        Err(refusal) => wire.describe_aftermath(&refusal, &port.probe),
    }
}

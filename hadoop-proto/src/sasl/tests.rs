//! The two sides against each other.

use super::*;
use crate::common::TokenProto;
use crate::token::Signer;

const BOTH: &[AuthMethod] = &[AuthMethod::Simple, AuthMethod::Token];
const PLAIN: &[Qop] = &[Qop::Authentication];

/// Stands in for Kerberos: a message's first byte says whether it counts as encrypted.
struct Marked;

impl SecurityContext for Marked {
    fn wrap(&mut self, plain: &[u8], encrypt: bool) -> Option<Vec<u8>> {
        Some([&[u8::from(encrypt)], plain].concat())
    }

    fn unwrap(&mut self, wrapped: &[u8]) -> Option<(Vec<u8>, bool)> {
        wrapped.split_first().map(|(&mark, plain)| (plain.to_vec(), mark == 1))
    }
}

fn new_server(methods: &[AuthMethod], protection: &[Qop], nonce: &str) -> SaslServer {
    SaslServer::new(&Offer { methods, protection, kerberos: Some(("rm", "head")) }, nonce.into())
}

/// Runs a negotiation to its end, and gives the client's and the server's layers.
fn negotiate(
    method: AuthMethod,
    wanted: &[Qop],
    offered: &[Qop],
) -> Result<[Layer; 2], RemoteError> {
    let (mut client, mut request) = match method {
        AuthMethod::Token => SaslClient::start(token(), "cnonce".into(), wanted),
        _ => SaslClient::start_kerberos(wanted),
    };
    let mut server = new_server(&[AuthMethod::Kerberos, AuthMethod::Token], offered, "nonce");
    loop {
        let (reply, servers) = match server.step(request)? {
            ServerStep::Reply(reply) => (reply, None),
            ServerStep::Verify(proof) => proof.verify(&token().password)?,
            ServerStep::Accept(_) => {
                (server.accepted("ann@R".into(), vec![1], Box::new(Marked))?, None)
            }
            ServerStep::Authenticated { success, layer, .. } => (success, layer),
            ServerStep::Simple(_) => panic!("SIMPLE is not offered"),
        };
        request = match client.step(reply)? {
            ClientStep::Send(request) => request,
            ClientStep::Ticket { .. } => {
                client.present(vec![1], Box::new(|_| Ok(Box::new(Marked))))?
            }
            ClientStep::Authenticated(clients) => return Ok([clients, servers]),
            ClientStep::Simple(_) => panic!("SIMPLE is not offered"),
        };
    }
}

fn token() -> TokenProto {
    Signer::new(b"key").token("kind", "identifier", "")
}

/// Both sides, at the point where the client's INITIATE is on its way.
fn initiated() -> (SaslClient, SaslServer, RpcSaslProto) {
    let (mut client, negotiate) = SaslClient::start(token(), "cnonce".into(), PLAIN);
    let mut server = new_server(BOTH, PLAIN, "nonce");
    let Ok(ServerStep::Reply(offer)) = server.step(negotiate) else { panic!("no offer") };
    assert_eq!(offer.auths[0].method, "TOKEN");
    let Ok(ClientStep::Send(initiate)) = client.step(offer) else { panic!("no INITIATE") };
    (client, server, initiate)
}

fn verify(
    server: &mut SaslServer,
    initiate: RpcSaslProto,
    password: &[u8],
) -> Result<RpcSaslProto, RemoteError> {
    let ServerStep::Verify(proof) = server.step(initiate)? else { panic!("no proof") };
    Ok(proof.verify(password)?.0)
}

#[test]
fn each_side_proves_that_it_knows_the_password() {
    let (mut client, mut server, initiate) = initiated();
    let success = verify(&mut server, initiate, &token().password).unwrap();
    assert!(matches!(client.step(success), Ok(ClientStep::Authenticated(None))));

    let (_, mut server, initiate) = initiated();
    let refusal = verify(&mut server, initiate, b"other").unwrap_err();
    assert_eq!(refusal.class, Exception::Sasl);

    for rspauth in [None, Some("rspauth=00000000000000000000000000000000".into())] {
        let (mut client, ..) = initiated();
        assert!(client.step(message(SaslState::Success, rspauth, vec![])).is_err());
    }
}

#[test]
fn a_response_cannot_be_replayed() {
    let (.., initiate) = initiated();
    let mut server = new_server(BOTH, PLAIN, "another nonce");
    server.step(message(SaslState::Negotiate, None, vec![])).unwrap();
    assert!(verify(&mut server, initiate, &token().password).is_err());
}

#[test]
fn simple_needs_an_offer_and_gets_no_reply() {
    let simple = || message(SaslState::Initiate, None, vec![AuthMethod::Simple.entry()]);
    let (_, mut server, _) = initiated();
    assert!(matches!(server.step(simple()), Ok(ServerStep::Simple(None))));

    let mut server = new_server(&[AuthMethod::Token], PLAIN, "nonce");
    assert!(matches!(server.step(simple()), Ok(ServerStep::Reply(_))));
    assert_eq!(server.step(simple()).err().unwrap().class, Exception::AccessControl);
}

#[test]
fn a_damaged_response_never_passes_without_the_password() {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..3000 {
        let (_, mut server, mut initiate) = initiated();
        let mut text = initiate.token().to_vec();
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..text.len());
            text[at] = rng.choice(*b"\"\\,= a\xff\0").unwrap();
        }
        if rng.bool() {
            text.truncate(rng.usize(..text.len()));
        }
        initiate.token = Some(text.into());
        assert!(verify(&mut server, initiate, b"other").is_err());
    }
}

#[test]
fn the_client_gets_its_first_protection_that_the_server_has_or_none() {
    use Qop::{Authentication, Integrity, Privacy};
    let lists: [&[Qop]; 5] =
        [PLAIN, &[Integrity], &[Privacy], &[Privacy, Integrity], &[Authentication, Privacy]];
    for method in [AuthMethod::Token, AuthMethod::Kerberos] {
        for (wanted, offered) in
            lists.iter().flat_map(|wanted| lists.map(|offered| (*wanted, offered)))
        {
            let outcome = negotiate(method, wanted, offered);
            let Some(&expected) = wanted.iter().find(|qop| offered.contains(qop)) else {
                assert!(outcome.err().unwrap().message.contains("hadoop.rpc.protection"));
                continue;
            };
            let agreed = match outcome.unwrap() {
                [None, None] => Authentication,
                [Some(mut client), Some(mut server)] => {
                    let wrapped = client.wrap(b"in the clear").unwrap();
                    assert_eq!(server.unwrap(wrapped.clone()).unwrap(), "in the clear");
                    let is_readable =
                        wrapped.starts_with(b"in the") || wrapped.starts_with(b"\0in the");
                    if is_readable { Integrity } else { Privacy }
                }
                _ => panic!("only one side wraps"),
            };
            assert_eq!(agreed, expected, "{method:?}, {wanted:?} of {offered:?}");
        }
    }
}

#[test]
fn a_client_cannot_take_less_protection_than_is_offered() {
    let (.., initiate) = initiated();
    let mut server = new_server(BOTH, &[Qop::Privacy], "nonce");
    server.step(message(SaslState::Negotiate, None, vec![])).unwrap();
    let refusal = verify(&mut server, initiate, &token().password).unwrap_err();
    assert!(refusal.message.contains("hadoop.rpc.protection"), "{refusal}");

    let agree = |answer: &[u8]| gssapi::agree(Box::new(Marked), answer, &[Qop::Privacy], "ann@R");
    for answer in
        [&b"\0\x01\0\0\0"[..], b"\0\x02\x01\0\0", b"\0\x07\x01\0\0", b"\0\x04\x01\0\0bob@R"]
    {
        assert!(agree(answer).is_err(), "{answer:?}");
    }
    let mut layer = agree(b"\0\x04\x01\0\0ann@R").unwrap().unwrap();
    assert_eq!(layer.unwrap("\0only signed".into()), None);
}

#[test]
fn a_kerberos_server_cannot_skip_its_proof() {
    let (mut client, negotiate) = SaslClient::start_kerberos(PLAIN);
    let mut server = new_server(&[AuthMethod::Kerberos], PLAIN, "nonce");
    let Ok(ServerStep::Reply(offer)) = server.step(negotiate) else { panic!("no offer") };
    let Ok(ClientStep::Ticket { service, host }) = client.step(offer) else { panic!("no entry") };
    assert_eq!([service, host], ["rm", "head"]);
    client.present(vec![1], Box::new(|_| Ok(Box::new(Marked)))).unwrap();
    assert!(client.step(message(SaslState::Success, None, vec![])).is_err());
}

//! SASL, on both sides. An input is the peer's messages, and then bytes for the layer, if any.

use hadoop_proto::Message;
use hadoop_proto::common::{RpcSaslProto, TokenProto};
use hadoop_proto::sasl::*;
use hadoop_proto::token::Signer;

use crate::fields::{from_steps, steps};

const TO_SERVER: u32 = 1;
const TO_TOKEN_CLIENT: u32 = 2;
const TO_KERBEROS_CLIENT: u32 = 3;

/// Stands in for Kerberos, whose tokens the system's library reads.
struct Clear;

impl SecurityContext for Clear {
    fn wrap(&mut self, plain: &[u8], _: bool) -> Option<Vec<u8>> {
        Some(plain.to_vec())
    }

    fn unwrap(&mut self, wrapped: &[u8]) -> Option<(Vec<u8>, bool)> {
        Some((wrapped.to_vec(), true))
    }
}

/// What one side says next, and its layer once it has one.
type Turn = (Option<RpcSaslProto>, Layer);

pub fn run(input: &[u8]) {
    let mut server = server();
    let mut clients = [token_client(&Qop::ALL).0, SaslClient::start_kerberos(&Qop::ALL).0];
    let mut layer: Layer = None;
    for (side, bytes) in steps(input) {
        if let Some(layer) = &mut layer {
            let plain = layer.unwrap(bytes.into()).unwrap_or_default();
            assert!(layer.wrap(&plain[..plain.len().min(layer.max_plain_bytes())]).is_some());
            continue;
        }
        let Ok(message) = RpcSaslProto::decode(&bytes[..]) else { continue };
        let turn = match side {
            TO_TOKEN_CLIENT => client_turn(&mut clients[0], message),
            TO_KERBEROS_CLIENT => client_turn(&mut clients[1], message),
            _ => server_turn(&mut server, message),
        };
        let Some(turn) = turn else { return };
        layer = turn.1;
    }
}

fn server_turn(server: &mut SaslServer, message: RpcSaslProto) -> Option<Turn> {
    Some(match server.step(message).ok()? {
        ServerStep::Reply(reply) => (Some(reply), None),
        ServerStep::Simple(reply) => (reply, None),
        ServerStep::Verify(proof) => {
            let (success, layer) = proof.verify(&token().password).ok()?;
            assert_eq!(*proof.identifier(), token().identifier, "the digest covers the name");
            (Some(success), layer)
        }
        ServerStep::Accept(ticket) => {
            (Some(server.accepted("alice@R".into(), ticket.into(), Box::new(Clear)).ok()?), None)
        }
        ServerStep::Authenticated { success, layer, .. } => (Some(success), layer),
    })
}

fn client_turn(client: &mut SaslClient, message: RpcSaslProto) -> Option<Turn> {
    Some(match client.step(message).ok()? {
        ClientStep::Send(request) => (Some(request), None),
        ClientStep::Simple(request) => (request, None),
        ClientStep::Ticket { .. } => {
            (Some(client.present(vec![1], Box::new(|_| Ok(Box::new(Clear)))).ok()?), None)
        }
        ClientStep::Authenticated(layer) => (None, layer),
    })
}

fn server() -> SaslServer {
    let methods = &[AuthMethod::Token, AuthMethod::Kerberos, AuthMethod::Simple];
    let offer = Offer { methods, protection: &Qop::ALL, kerberos: Some(("rm", "head")) };
    SaslServer::new(&offer, "nonce".into())
}

fn token_client(protection: &[Qop]) -> (SaslClient, RpcSaslProto) {
    SaslClient::start(token(), "cnonce".into(), protection)
}

fn token() -> TokenProto {
    Signer::new(b"key").token("kind", "identifier", "")
}

/// Each side of a sound negotiation, for each method and protection.
pub fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (qop, side) in
        Qop::ALL.iter().flat_map(|&qop| [(qop, TO_TOKEN_CLIENT), (qop, TO_KERBEROS_CLIENT)])
    {
        let start = if side == TO_TOKEN_CLIENT { token_client } else { SaslClient::start_kerberos };
        let ((mut client, first), mut server) = (start(&[qop]), server());
        let (mut requests, mut replies, mut turn) = (Vec::new(), Vec::new(), (Some(first), None));
        while let Some(request) = turn.0 {
            requests.push((TO_SERVER, request.encode_to_vec()));
            let reply = server_turn(&mut server, request).unwrap().0.unwrap();
            replies.push((side, reply.encode_to_vec()));
            turn = client_turn(&mut client, reply).unwrap();
        }
        requests
            .extend(turn.1.map(|mut layer| (TO_SERVER, layer.wrap(b"a frame").unwrap().into())));
        seeds.extend([from_steps(requests), from_steps(replies)]);
    }
    seeds
}

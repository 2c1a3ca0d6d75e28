//! Broken preambles, frames and calls on each RPC port, while another connection carries on.

use std::net::SocketAddr;

use hadoop_proto::common::rpc_request_header_proto::OperationProto;
use hadoop_proto::common::rpc_sasl_proto::SaslState;
use hadoop_proto::common::{GetProtocolSignatureRequestProto, RpcSaslProto, TokenProto};
use hadoop_proto::ipc::DEFAULT_MAX_FRAME_BYTES;
use hadoop_proto::ipc::client::Auth;
use hadoop_proto::yarn::NodeHeartbeatRequestProto;
use hadoop_proto::{Message, methods};
use ryarn_peers::pretend::{Node, User, registration};
use ryarn_rig::{Addresses, Rpc};

use crate::compare::{Transcript, compare};
use crate::wire::*;

const ADMIN_PROTOCOL: &str =
    "org.apache.hadoop.yarn.server.api.ResourceManagerAdministrationProtocolPB";
const GARBAGE: &[u8] = &[0xff; 24];

#[test]
fn bad_bytes_get_hadoops_refusals_and_other_connections_carry_on() {
    compare(
        "frames",
        |_| (),
        |addresses, transcript| {
            for port in Port::all(addresses) {
                let mut case = Cases { bystander: port.ready(), port, transcript };
                case.other_protocols();
                case.before_authentication();
                case.before_the_context();
                case.broken_frames();
                case.broken_headers();
                case.broken_calls();
            }
        },
    );
}

/// A port, and how to use it properly.
pub struct Port {
    pub name: &'static str,
    pub address: SocketAddr,
    pub protocol: &'static str,
    pub token: Option<TokenProto>,
    /// A call that succeeds any number of times.
    pub probe: Call,
}

impl Port {
    /// The AM port comes first.
    pub fn all(addresses: Addresses) -> [Self; 4] {
        let user = User::connect(addresses);
        let token = user.token(user.submit(&user.new_application()).unwrap());
        let master = Rpc::connect(
            addresses.scheduler,
            methods::APPLICATION_MASTER,
            Auth::Token(token.clone()),
        );
        master.unwrap().call::<methods::RegisterApplicationMaster>(&registration()).unwrap();
        let heartbeat = NodeHeartbeatRequestProto {
            node_status: Some(Node::new(addresses, 1).status(0)),
            ..Default::default()
        };
        // Every port answers this. Stock fails on the protocol's other method.
        let signature = GetProtocolSignatureRequestProto {
            protocol: ADMIN_PROTOCOL.to_owned(),
            rpc_kind: "RPC_PROTOCOL_BUFFER".to_owned(),
        };

        let port =
            |name, address, protocol, probe| Self { name, address, protocol, token: None, probe };
        let allocate = Call::new::<methods::Allocate>(&Default::default());
        let metrics = Call::new::<methods::GetClusterMetrics>(&Default::default());
        [
            Self {
                token: Some(token),
                ..port("AM", addresses.scheduler, methods::APPLICATION_MASTER.name, allocate)
            },
            port(
                "tracker",
                addresses.tracker,
                methods::RESOURCE_TRACKER.name,
                Call::new::<methods::NodeHeartbeat>(&heartbeat),
            ),
            port("client", addresses.client, methods::APPLICATION_CLIENT.name, metrics),
            port(
                "admin",
                addresses.admin,
                ADMIN_PROTOCOL,
                Call::new::<methods::GetProtocolSignature>(&signature),
            ),
        ]
    }

    /// A connection that is ready for calls.
    pub fn ready(&self) -> Wire {
        let mut wire = self.authenticated();
        wire.send(&self.context());
        wire
    }

    #[track_caller]
    pub fn assert_serves(&self, wire: &mut Wire, after: &str) {
        wire.send(&self.probe.frame());
        let answer = wire.receive();
        assert!(
            answer.is_success(),
            "after {after}, another connection to the {} port got: {answer}",
            self.name
        );
    }

    fn authenticated(&self) -> Wire {
        let mut wire = Wire::connect(self.address);
        match &self.token {
            Some(token) => assert_eq!(wire.authenticate(token).ok(), Some("authenticated")),
            None => wire.send(SIMPLE_PREAMBLE),
        }
        wire
    }

    fn context(&self) -> Vec<u8> {
        context_frame(self.protocol, self.token.is_none().then_some("alice"))
    }
}

struct Cases<'a> {
    port: Port,
    bystander: Wire,
    transcript: &'a mut Transcript,
}

impl Cases<'_> {
    /// These are not answered in frames of version 9.
    fn other_protocols(&mut self) {
        let mut wire = self.fresh();
        wire.send(b"GET /cluster HTTP/1.1\r\nHost: localhost\r\n\r\n");
        let (bytes, closed) = wire.receive_all();
        let text = String::from_utf8_lossy(&bytes);
        self.note("HTTP GET", format!("{:?}, closed {closed}", text.lines().next()));

        for version in [1, 2, 3, 8] {
            let mut wire = self.fresh();
            wire.send(&[b"hrpc", &[version, 0, 0][..]].concat());
            let (bytes, closed) = wire.receive_all();
            self.note(
                &format!("IPC version {version}"),
                format!("{}, closed {closed}", up_to_the_message(&bytes)),
            );
        }
    }

    fn before_authentication(&mut self) {
        let simple = [
            SIMPLE_PREAMBLE,
            &context_frame(self.port.protocol, Some("alice")),
            &self.port.probe.frame(),
        ]
        .concat();
        let sasl = |frame: &[u8]| [SASL_PREAMBLE, frame].concat();
        let out_of_place = RpcSaslProto { state: SaslState::Response.into(), ..Default::default() };
        let cases = [
            ("SIMPLE", simple),
            ("text", b"hello, is anybody there?\r\n".to_vec()),
            ("IPC version 10", b"hrpc\x0a\x00\x00".to_vec()),
            ("unknown authentication protocol", b"hrpc\x09\x00\x05".to_vec()),
            ("garbage in place of SASL", sasl(&frame(GARBAGE))),
            ("context in place of SASL", sasl(&self.port.context())),
            ("call in place of SASL", sasl(&self.port.probe.frame())),
            ("SASL response to nothing", sasl(&sasl_frame(&out_of_place))),
        ];
        for (case, bytes) in cases {
            self.send(case, self.fresh(), &bytes);
        }
        self.send_and_hang_up("truncated preamble", self.fresh(), b"hrp");
    }

    fn before_the_context(&mut self) {
        let garbage_context =
            frame(&[&header(CONTEXT_CALL_ID).encode_length_delimited_to_vec(), GARBAGE].concat());
        self.send("call before the context", self.port.authenticated(), &self.port.probe.frame());
        self.send("garbage context", self.port.authenticated(), &garbage_context);
    }

    fn broken_frames(&mut self) {
        let too_long = u32::try_from(DEFAULT_MAX_FRAME_BYTES + 1).unwrap();
        self.send_each([
            ("oversized frame", too_long.to_be_bytes().to_vec()),
            ("largest length", i32::MAX.to_be_bytes().to_vec()),
            ("negative length", (-2i32).to_be_bytes().to_vec()),
            ("empty frame", frame(&[])),
            ("garbage frame", frame(GARBAGE)),
        ]);
        let call = self.port.probe.frame();
        self.send_and_hang_up("truncated length", self.port.ready(), &call[..2]);
        self.send_and_hang_up("truncated frame", self.port.ready(), &call[..call.len() - 5]);
    }

    fn broken_headers(&mut self) {
        let probe = self.port.probe.clone();
        let bare = |call_id| frame(&header(call_id).encode_length_delimited_to_vec());
        let negotiate = RpcSaslProto { state: SaslState::Negotiate.into(), ..Default::default() };
        let continuation = OperationProto::RpcContinuationPacket;
        self.send_each([
            ("ping, then a call", [bare(PING_CALL_ID), probe.changed(|_| ())].concat()),
            ("second context", self.port.context()),
            ("SASL after the context", sasl_frame(&negotiate)),
            ("unknown negative call id", bare(-9)),
            ("no RPC kind", probe.changed(|call| call.header.rpc_kind = None)),
            ("no operation", probe.changed(|call| call.header.rpc_op = None)),
            ("continuation packet", probe.changed(|call| call.header.set_rpc_op(continuation))),
        ]);
    }

    fn broken_calls(&mut self) {
        let probe = self.port.probe.clone();
        let garbage = [&[u8::try_from(GARBAGE.len()).unwrap()], GARBAGE].concat();
        let protocol = |name: &str| {
            probe.changed(|call| call.method.declaring_class_protocol_name = name.to_owned())
        };
        self.send_each([
            ("garbage body", probe.changed(|call| call.body = garbage)),
            ("body shorter than it says", probe.changed(|call| call.body = vec![100, 0])),
            (
                "unknown method",
                probe.changed(|call| call.method.method_name = "makeCoffee".to_owned()),
            ),
            ("unknown protocol", protocol("org.example.KitchenProtocol")),
            ("a NodeManager's protocol", protocol(methods::CONTAINER_MANAGEMENT.name)),
            (
                "unknown protocol version",
                probe.changed(|call| call.method.client_protocol_version = 2),
            ),
        ]);
    }

    fn fresh(&self) -> Wire {
        Wire::connect(self.port.address)
    }

    fn send_each(&mut self, cases: impl IntoIterator<Item = (&'static str, Vec<u8>)>) {
        for (case, bytes) in cases {
            self.send(case, self.port.ready(), &bytes);
        }
    }

    fn send(&mut self, case: &str, mut wire: Wire, bytes: &[u8]) {
        wire.send(bytes);
        let answer = wire.receive();
        self.note(case, wire.describe_aftermath(&answer, &self.port.probe));
    }

    fn send_and_hang_up(&mut self, case: &str, mut wire: Wire, bytes: &[u8]) {
        wire.send(bytes);
        self.port.assert_serves(&mut self.bystander, &format!("the start of a {case}"));
        wire.stop_sending();
        self.note(case, wire.receive().to_string());
    }

    fn note(&mut self, case: &str, outcome: String) {
        self.transcript.note(&format!("{} port, {case}", self.port.name), outcome);
        self.port.assert_serves(&mut self.bystander, case);
    }
}

/// An old client's error reply ends with the exception's class and then its message.
fn up_to_the_message(reply: &[u8]) -> String {
    let text = reply.escape_ascii().to_string();
    let class_end = text.find("VersionMismatch").map(|start| start + "VersionMismatch".len());
    format!("\"{}\"", &text[..class_end.unwrap_or(text.len())])
}

//! Hadoop IPC: an input is all that a peer sends on one connection to a real port.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicU32, Ordering};

use hadoop_proto::common::rpc_sasl_proto::SaslState;
use hadoop_proto::common::*;
use hadoop_proto::ipc::frame::{Framer, Part, Raw, Side};
use hadoop_proto::ipc::server::{self, AuthMethod, Call, ServerOptions, Service};
use hadoop_proto::methods::{APPLICATION_CLIENT, GetQueueInfo, PROTOCOL_INFO};
use hadoop_proto::yarn::GetQueueInfoRequestProto;
use hadoop_proto::{Message, Method, Protocol, RemoteError};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::runtime::{Builder, Runtime};

struct Echo;

impl Service for Echo {
    async fn call(&self, call: Call) -> Result<Vec<u8>, RemoteError> {
        call.caller_context();
        Ok(call.decode::<GetQueueInfo>()?.encode_to_vec())
    }
}

thread_local! {
    static PORT: (Runtime, SocketAddr) = {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let entered = runtime.enter();
        let listener = server::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let address = listener.local_addr().unwrap();
        let methods = [AuthMethod::Token, AuthMethod::Simple];
        tokio::spawn(server::serve(listener, ServerOptions::new(&[APPLICATION_CLIENT], &methods), Echo));
        drop(entered);
        (runtime, address)
    };
}

pub fn run(input: &[u8]) {
    let answer = PORT.with(|(runtime, address)| {
        runtime.block_on(async {
            let mut stream = connect(*address).await;
            let mut answer = Vec::new();
            // The server may close at any byte.
            let _ = stream.write_all(input).await;
            let _ = stream.shutdown().await;
            stream.read_to_end(&mut answer).await.map(|_| answer)
        })
    });
    if let (Ok(answer), true) = (answer, input.starts_with(b"hrpc\x09")) {
        let mut framer = Framer::new(Side::Client, usize::MAX);
        framer.receive(&answer);
        while framer.next_frame().unwrap().is_some() {}
        assert_eq!(framer.held_bytes(), 0, "the answer is not whole frames");
    }
}

/// From a new loopback address each time: closed connections would use up the machine's ports.
async fn connect(address: SocketAddr) -> TcpStream {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    loop {
        let [_, b, c, d] = COUNT.fetch_add(1, Ordering::Relaxed).to_be_bytes();
        let socket = TcpSocket::new_v4().unwrap();
        if socket.bind(([127, 128 | b & 63, c, d], address.port()).into()).is_ok() {
            return socket.connect(address).await.unwrap();
        }
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let user = UserInformationProto { effective_user: Some("alice".into()), real_user: None };
    let context = IpcConnectionContextProto {
        user_info: Some(user),
        protocol: Some(APPLICATION_CLIENT.name.into()),
    };
    let context = frame(-3, &[&context]);
    let queue = GetQueueInfoRequestProto { queue_name: Some("root".into()), ..Default::default() };
    let about = GetProtocolSignatureRequestProto {
        protocol: APPLICATION_CLIENT.name.into(),
        rpc_kind: "RPC_PROTOCOL_BUFFER".into(),
    };
    let calls = [
        call(APPLICATION_CLIENT, GetQueueInfo::NAME, &queue.encode_to_vec()),
        frame(-4, &[]),
        call(PROTOCOL_INFO, "getProtocolSignature", &about.encode_to_vec()),
        call(PROTOCOL_INFO, "getProtocolVersions", &about.encode_to_vec()),
    ];
    let sasl = |state: SaslState, method: &str| {
        let auths = vec![rpc_sasl_proto::SaslAuth { method: method.into(), ..Default::default() }];
        frame(-33, &[&RpcSaslProto { state: state.into(), auths, ..Default::default() }])
    };
    let negotiation =
        [sasl(SaslState::Negotiate, ""), sasl(SaslState::Initiate, "SIMPLE")].concat();
    vec![
        [&b"hrpc\x09\x00\x00"[..], &context, &calls.concat()].concat(),
        [&b"hrpc\x09\x00\xdf"[..], &negotiation, &context, &calls[0]].concat(),
        b"hrpc\x04\x00\x00".to_vec(),
        b"GET / HTTP/1.1\r\n\r\n".to_vec(),
    ]
}

fn call(protocol: Protocol, method: &str, body: &[u8]) -> Vec<u8> {
    let method = RequestHeaderProto {
        method_name: method.into(),
        declaring_class_protocol_name: protocol.name.into(),
        client_protocol_version: protocol.version,
    };
    frame(0, &[&method, &Raw(body)])
}

fn frame(call_id: i32, parts: &[&dyn Part]) -> Vec<u8> {
    let header = RpcRequestHeaderProto {
        rpc_kind: Some(2),
        rpc_op: Some(0),
        call_id,
        client_id: vec![7; 16].into(),
        caller_context: Some(RpcCallerContextProto { context: "job".into(), signature: None }),
        ..Default::default()
    };
    let mut framer = Framer::new(Side::Client, 0);
    framer.send(&[&[&header as &dyn Part], parts].concat());
    framer.unsent().to_vec()
}

//! Bytes for a raw socket, and a summary of what comes back.

use std::net::SocketAddr;

use bytes::Bytes;
use hadoop_proto::Message;
use hadoop_proto::common::rpc_response_header_proto::RpcStatusProto;
use hadoop_proto::common::rpc_sasl_proto::{SaslAuth, SaslState};
use hadoop_proto::common::*;
use hadoop_proto::ipc::frame::{Framer, Part, Raw, Side, take_message};
use hadoop_proto::methods::APPLICATION_CLIENT;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

pub const PLAIN: &[u8] = b"hrpc\x09\x00\x00";
pub const SASL: &[u8] = b"hrpc\x09\x00\xdf";

pub fn frame(parts: &[&dyn Part]) -> Vec<u8> {
    let mut framer = Framer::new(Side::Client, 0);
    framer.send(parts);
    framer.unsent().to_vec()
}

pub fn header(call_id: i32) -> RpcRequestHeaderProto {
    RpcRequestHeaderProto {
        rpc_kind: Some(2),
        rpc_op: Some(0),
        call_id,
        client_id: vec![7; 16].into(),
        retry_count: Some(3),
        ..Default::default()
    }
}

pub fn method(name: &str) -> RequestHeaderProto {
    RequestHeaderProto {
        method_name: name.into(),
        declaring_class_protocol_name: APPLICATION_CLIENT.name.into(),
        client_protocol_version: 1,
    }
}

pub fn context(user: Option<&str>, real_user: Option<&str>) -> Vec<u8> {
    let context = IpcConnectionContextProto {
        user_info: Some(UserInformationProto {
            effective_user: user.map(Into::into),
            real_user: real_user.map(Into::into),
        }),
        protocol: Some(APPLICATION_CLIENT.name.into()),
    };
    frame(&[&header(-3), &context])
}

/// A whole SIMPLE handshake.
pub fn hello() -> Vec<u8> {
    [PLAIN, &context(Some("alice"), None)].concat()
}

pub fn call(call_id: i32, name: &str, body: &[u8]) -> Vec<u8> {
    frame(&[&header(call_id), &method(name), &Raw(body)])
}

pub fn sasl(state: SaslState, auths: Vec<SaslAuth>, token: Option<&'static str>) -> Vec<u8> {
    let message =
        RpcSaslProto { state: state.into(), auths, token: token.map(Into::into), version: None };
    frame(&[&header(-33), &message])
}

/// Sends `bytes`, ends the output, and reads until the server closes.
pub async fn converse(address: SocketAddr, bytes: &[u8]) -> Vec<u8> {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(bytes).await.unwrap();
    stream.shutdown().await.unwrap();
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer).await.unwrap();
    answer
}

/// Each reply's header, and what follows it.
pub fn replies(answer: &[u8]) -> Vec<(RpcResponseHeaderProto, Bytes)> {
    let mut framer = Framer::new(Side::Client, usize::MAX);
    framer.receive(answer);
    let frames = std::iter::from_fn(|| framer.next_frame().unwrap());
    frames.map(|mut frame| (take_message(&mut frame).unwrap(), frame)).collect()
}

/// The call id of each reply and, for a failure, its code and class.
pub fn summary(answer: &[u8]) -> String {
    let describe = |(header, rest): (RpcResponseHeaderProto, Bytes)| {
        let id = header.call_id.cast_signed();
        if id == -33 && header.status() == RpcStatusProto::Success {
            let message = RpcSaslProto::decode_length_delimited(rest).unwrap();
            return message.state().as_str_name().to_owned();
        }
        if header.status() == RpcStatusProto::Success {
            return format!("{id} ok");
        }
        let code = header.error_detail().as_str_name();
        assert!(rest.is_empty() && code.starts_with(header.status().as_str_name()));
        let class = header.exception_class_name().rsplit('.').next().unwrap();
        format!("{id} {code} {class}")
    };
    replies(answer).into_iter().map(describe).collect::<Vec<_>>().join("; ")
}

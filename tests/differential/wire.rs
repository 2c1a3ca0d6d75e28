//! A connection that sends any bytes, and describes what comes back.

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::time::Duration;

use hadoop_proto::common::rpc_request_header_proto::OperationProto;
use hadoop_proto::common::rpc_response_header_proto::RpcStatusProto;
use hadoop_proto::common::*;
use hadoop_proto::sasl::{ClientStep, SaslClient};
use hadoop_proto::{Message, Method};

pub const SIMPLE_PREAMBLE: &[u8] = b"hrpc\x09\x00\x00";
pub const SASL_PREAMBLE: &[u8] = b"hrpc\x09\x00\xdf";
pub const CONTEXT_CALL_ID: i32 = -3;
pub const PING_CALL_ID: i32 = -4;
pub const SASL_CALL_ID: i32 = -33;

const CLIENT_ID: &[u8] = b"sixteen bytes id";

/// Only a server that neither answers nor closes makes a test wait this long.
const PATIENCE: Duration = Duration::from_secs(15);

pub struct Wire(TcpStream);

pub enum Received {
    Reply(RpcResponseHeaderProto, Vec<u8>),
    Closed,
    Silence,
}

/// A call, as the parts of its frame.
#[derive(Clone)]
pub struct Call {
    pub header: RpcRequestHeaderProto,
    pub method: RequestHeaderProto,
    pub body: Vec<u8>,
}

impl Wire {
    pub fn connect(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(stream)
    }

    /// If the server has closed already, the next read says so.
    pub fn send(&mut self, bytes: &[u8]) {
        let _ = self.0.write_all(bytes);
    }

    pub fn stop_sending(&mut self) {
        let _ = self.0.shutdown(Shutdown::Write);
    }

    pub fn receive(&mut self) -> Received {
        let mut read_frame = || {
            let mut length = [0; 4];
            self.0.read_exact(&mut length)?;
            let mut frame = vec![0; u32::from_be_bytes(length) as usize];
            self.0.read_exact(&mut frame).map(|()| frame)
        };
        match read_frame() {
            Ok(frame) => {
                let mut rest = &frame[..];
                let header = RpcResponseHeaderProto::decode_length_delimited(&mut rest).unwrap();
                Received::Reply(header, rest.to_vec())
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => Received::Silence,
            Err(_) => Received::Closed,
        }
    }

    /// Everything up to the end of the stream, and whether that end came.
    pub fn receive_all(&mut self) -> (Vec<u8>, bool) {
        let mut bytes = Vec::new();
        let end = self.0.read_to_end(&mut bytes);
        (bytes, !end.is_err_and(|error| error.kind() == ErrorKind::WouldBlock))
    }

    /// Sends the SASL preamble and presents a token. `Ok` tells how the exchange ended, and `Err`
    /// holds a refusal.
    pub fn authenticate(&mut self, token: &TokenProto) -> Result<&'static str, Box<Received>> {
        let (mut client, first) = SaslClient::start(
            token.clone(),
            "Y2xpZW50IG5vbmNl".to_owned(),
            &[hadoop_proto::sasl::Qop::Authentication],
        );
        self.send(&[SASL_PREAMBLE, &sasl_frame(&first)].concat());
        loop {
            let message = match self.receive() {
                Received::Reply(header, body) if header.status() == RpcStatusProto::Success => {
                    RpcSaslProto::decode_length_delimited(&body[..]).unwrap()
                }
                refusal => return Err(Box::new(refusal)),
            };
            match client.step(message) {
                Ok(ClientStep::Send(next)) => self.send(&sasl_frame(&next)),
                Ok(ClientStep::Authenticated(_)) => return Ok("authenticated"),
                Ok(ClientStep::Simple(last)) => {
                    self.send(&last.as_ref().map(sasl_frame).unwrap_or_default());
                    return Ok("carries on as SIMPLE");
                }
                Ok(ClientStep::Ticket { .. }) | Err(_) => return Ok("the client gives up"),
            }
        }
    }

    /// Describes an answer, and then whether the connection still serves `probe`.
    pub fn describe_aftermath(&mut self, answer: &Received, probe: &Call) -> String {
        let Received::Reply(header, _) = answer else {
            return answer.to_string();
        };
        // After a fatal error the server must close without being prompted.
        if header.status() != RpcStatusProto::Fatal {
            self.send(&probe.frame());
        }
        format!("{answer}; then {}", self.receive())
    }
}

impl Received {
    pub fn is_success(&self) -> bool {
        matches!(self, Self::Reply(header, _) if header.status() == RpcStatusProto::Success)
    }
}

/// All that a Java client acts on, save the wording of the message.
impl std::fmt::Display for Received {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (header, body) = match self {
            Self::Reply(header, body) => (header, body),
            Self::Closed => return f.write_str("closed"),
            Self::Silence => return f.write_str("silence"),
        };
        write!(f, "{:?} for call {}", header.status(), header.call_id.cast_signed())?;
        if self.is_success() {
            return Ok(());
        }
        write!(f, ", {}, {:?}", header.exception_class_name(), header.error_detail())?;
        if !header.client_id().is_empty() && header.client_id() != CLIENT_ID {
            f.write_str(", for another client")?;
        }
        if !body.is_empty() {
            f.write_str(", with a body")?;
        }
        Ok(())
    }
}

impl Call {
    pub fn new<M: Method>(request: &M::Request) -> Self {
        Self {
            header: header(7),
            method: RequestHeaderProto {
                method_name: M::NAME.to_owned(),
                declaring_class_protocol_name: M::PROTOCOL.name.to_owned(),
                client_protocol_version: M::PROTOCOL.version,
            },
            body: request.encode_length_delimited_to_vec(),
        }
    }

    pub fn frame(&self) -> Vec<u8> {
        let [header, method] = [
            self.header.encode_length_delimited_to_vec(),
            self.method.encode_length_delimited_to_vec(),
        ];
        frame(&[header, method, self.body.clone()].concat())
    }

    /// The frame of a changed copy, under a call id of its own.
    pub fn changed(&self, change: impl FnOnce(&mut Self)) -> Vec<u8> {
        let mut call = self.clone();
        call.header.call_id = 5;
        change(&mut call);
        call.frame()
    }
}

pub fn frame(payload: &[u8]) -> Vec<u8> {
    [&u32::try_from(payload.len()).unwrap().to_be_bytes(), payload].concat()
}

pub fn header(call_id: i32) -> RpcRequestHeaderProto {
    RpcRequestHeaderProto {
        rpc_kind: Some(RpcKindProto::RpcProtocolBuffer.into()),
        rpc_op: Some(OperationProto::RpcFinalPacket.into()),
        call_id,
        client_id: CLIENT_ID.into(),
        retry_count: Some(0),
        ..Default::default()
    }
}

/// The connection context. Under a token there is no user in it.
pub fn context_frame(protocol: &str, user: Option<&str>) -> Vec<u8> {
    let context = IpcConnectionContextProto {
        user_info: Some(UserInformationProto {
            effective_user: user.map(str::to_owned),
            real_user: None,
        }),
        protocol: Some(protocol.to_owned()),
    };
    control_frame(CONTEXT_CALL_ID, &context)
}

pub fn sasl_frame(message: &RpcSaslProto) -> Vec<u8> {
    control_frame(SASL_CALL_ID, message)
}

fn control_frame(call_id: i32, message: &impl Message) -> Vec<u8> {
    frame(
        &[
            header(call_id).encode_length_delimited_to_vec(),
            message.encode_length_delimited_to_vec(),
        ]
        .concat(),
    )
}

//! Python's gRPC as the peer, for the suites that test the gRPC port.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;

use hadoop_proto::common::TokenProto;
use hadoop_proto::{Message, Method};
use ryarn_rig::{STEP_DEADLINE, Sandbox, Setup, free_address, python_packages};
use serde_json::{Value, json};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/calls.py");

pub struct Peer {
    pub address: SocketAddr,
    /// For TLS.
    pub certificate: Option<PathBuf>,
    sandbox: Sandbox,
}

/// A call, as `calls.py` reads it.
#[derive(Clone)]
pub struct Call(Value);

impl Peer {
    /// Gives `setup` a gRPC port.
    pub fn of(setup: &mut Setup) -> Self {
        let address = free_address();
        setup.conf.yarn.set("ryarn.grpc.address", address);
        setup.ready_when_listening.push(address);
        Self { address, certificate: None, sandbox: setup.sandbox.clone() }
    }

    /// Each call's `code`, with its `response`, or its `exception` and `message`.
    pub fn outcomes(&self, calls: impl IntoIterator<Item = Call>) -> Vec<Value> {
        let calls: Value = calls.into_iter().map(|call| call.0).collect();
        let file = self.sandbox.file("calls.json", calls.to_string());
        let mut python = python();
        python.args([SCRIPT, &format!("localhost:{}", self.address.port())]);
        python.arg(file).args(&self.certificate);
        let printed = self.sandbox.spawn("python", &mut python).succeed(STEP_DEADLINE).stdout;
        serde_json::from_str(&printed).unwrap()
    }

    /// The response to a call that must succeed.
    pub fn answer<R: Message + Default>(&self, call: Call) -> R {
        let outcome = self.outcomes([call]).remove(0);
        let text = outcome["response"].as_str().unwrap_or_else(|| panic!("{outcome}"));
        R::decode(&hex::decode(text).unwrap()[..]).unwrap()
    }

    /// Checks each call's code, and the end of the name of its exception.
    #[track_caller]
    pub fn assert_outcomes(&self, table: &[(Call, &str, &str)]) {
        let outcomes = self.outcomes(table.iter().map(|(call, ..)| call.clone()));
        for ((call, code, exception), outcome) in table.iter().zip(outcomes) {
            let class = outcome["exception"].as_str().unwrap_or_default();
            assert!(
                outcome["code"] == *code && class.ends_with(exception),
                "{}: {outcome}",
                call.0
            );
        }
    }
}

impl Call {
    pub fn new<M: Method>(request: M::Request) -> Self {
        let service = M::PROTOCOL.name.rsplit('.').next().unwrap().trim_end_matches("PB");
        Self::raw(&format!("/hadoop.yarn.{service}Service/{}", M::NAME), &request.encode_to_vec())
    }

    pub fn raw(path: &str, request: &[u8]) -> Self {
        Self(json!({"path": path, "request": hex::encode(request), "metadata": []}))
    }

    pub fn with(&self, key: &str, value: &str) -> Self {
        let mut call = self.clone();
        call.0["metadata"].as_array_mut().unwrap().push(json!([key, value]));
        call
    }

    pub fn by(&self, user: &str) -> Self {
        self.with("hadoop-user", user)
    }

    pub fn holding(&self, token: &TokenProto) -> Self {
        self.with("hadoop-token-bin", &hex::encode(token.encode_to_vec()))
    }
}

/// `python3` with gRPC's packages.
pub fn python() -> Command {
    let packages = ["grpcio==1.86.1", "grpcio-reflection==1.86.0", "protobuf==7.37.1"];
    let mut python = Command::new("python3");
    python.arg("-B").env("PYTHONPATH", python_packages("grpc", &packages)).env("no_proxy", "*");
    python
}

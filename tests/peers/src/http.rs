//! A small HTTP client. It uses no proxy, follows no redirect, and takes any status as an answer.

use std::net::SocketAddr;

use ryarn_rig::STEP_DEADLINE;
use serde_json::Value;
use ureq::Agent;
use ureq::http::{HeaderMap, Request};

pub const JSON: &str = "application/json";
pub const XML: &str = "application/xml";

/// A client of one server.
#[derive(Clone)]
pub struct Http {
    agent: Agent,
    /// What every path is appended to.
    pub base: String,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Http {
    pub fn new(address: SocketAddr) -> Self {
        let config = Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(STEP_DEADLINE));
        Self { agent: config.build().into(), base: format!("http://{address}") }
    }

    /// One whose paths are below `/ws/v1/cluster`.
    pub fn rest(address: SocketAddr) -> Self {
        Self { base: format!("http://{address}/ws/v1/cluster"), ..Self::new(address) }
    }

    pub fn get(&self, path: &str) -> Answer {
        self.call("GET", path, &[], "")
    }

    /// The body of a GET that must succeed.
    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        self.get(path).expect(200).json()
    }

    /// Sends a JSON body.
    pub fn send(&self, method: &str, path: &str, body: &Value) -> Answer {
        self.call(method, path, &[("Content-Type", JSON)], &body.to_string())
    }

    pub fn call(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Answer {
        let request = Request::builder().method(method).uri(format!("{}{path}", self.base));
        let request =
            headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let response = match method {
            "PUT" | "POST" => self.agent.run(request.body(body).unwrap()),
            _ => self.agent.run(request.body(()).unwrap()),
        };
        let response = response.unwrap_or_else(|error| panic!("{method} {path}: {error}"));
        let (head, body) = response.into_parts();
        let bytes = body.into_with_config().read_to_vec().unwrap();
        let body = String::from_utf8_lossy(&bytes).into_owned();
        Answer { status: head.status.as_u16(), headers: head.headers, body }
    }
}

impl Answer {
    #[track_caller]
    pub fn expect(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.body);
        self
    }

    /// A header's value, or nothing.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.body) {
            Ok(value) => value,
            Err(error) => panic!("{error} in {}", self.body),
        }
    }
}

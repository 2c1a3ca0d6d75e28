//! curl, whose TLS and SPNEGO owe nothing to ours.

use std::process::Command;

use crate::{KeyStore, STEP_DEADLINE, Sandbox};

/// Calls one server.
#[derive(Clone)]
pub struct Curl {
    sandbox: Sandbox,
    /// What every path is appended to.
    pub base: String,
    /// For every call.
    pub args: Vec<String>,
    /// More environment variables.
    pub env: Vec<(String, String)>,
}

/// The last reply that curl got.
#[derive(Debug)]
pub struct Fetched {
    /// 0 if there was none.
    pub status: u16,
    /// The first line and the headers.
    pub head: String,
    /// Or else curl's complaint.
    pub body: String,
}

impl Curl {
    /// For `localhost` on `port`: by HTTPS if there is a `keystore`, whose certificate it trusts.
    pub fn new(sandbox: &Sandbox, port: u16, keystore: Option<&KeyStore>) -> Self {
        let scheme = if keystore.is_some() { "https" } else { "http" };
        let trust = keystore.map(|it| ["--cacert".into(), it.certificate.display().to_string()]);
        let (base, args) = (format!("{scheme}://localhost:{port}"), trust.into_iter().flatten());
        Self { sandbox: sandbox.clone(), base, args: args.collect(), env: Vec::new() }
    }

    /// Runs curl on `path`, with more arguments.
    pub fn call(&self, path: &str, args: &[&str]) -> Fetched {
        let mut curl = Command::new("curl");
        curl.args(["-q", "-4", "-sS", "--noproxy", "*", "--dump-header", "/dev/stderr"]);
        curl.args(&self.args).args(args).arg(format!("{}{path}", self.base));
        let outcome = self.sandbox.spawn("curl", curl.envs(self.env.clone())).wait(STEP_DEADLINE);
        if !outcome.status.success() {
            return Fetched { status: 0, head: String::new(), body: outcome.stderr };
        }
        let head = outcome.stderr.trim_end().rsplit("\r\n\r\n").next().unwrap_or_default();
        let status = head.split(' ').nth(1).and_then(|status| status.parse().ok());
        Fetched { status: status.unwrap_or(0), head: head.to_owned(), body: outcome.stdout }
    }
}

impl Fetched {
    /// Panics unless it has `status`.
    #[track_caller]
    pub fn expect(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}\n{}", self.head, self.body);
        self
    }

    /// The last value of a header, or nothing.
    pub fn header(&self, name: &str) -> &str {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(':'));
        headers.rfind(|(key, _)| key.eq_ignore_ascii_case(name)).map_or("", |(_, it)| it.trim())
    }
}

//! A small service to call.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use hadoop_proto::common::TokenProto;
use hadoop_proto::ipc::client::{Auth, Client, ClientOptions, Error};
use hadoop_proto::ipc::server::{self, AuthMethod, Call, ServerOptions, Service, TokenGrant};
use hadoop_proto::methods::{APPLICATION_CLIENT, GetQueueInfo};
use hadoop_proto::token::Signer;
use hadoop_proto::yarn::{AmrmTokenIdentifierProto, GetQueueInfoResponseProto};
use hadoop_proto::{Exception, Message, Method, RemoteError};
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

/// Real method names, for which [`Handler`] has meanings of its own.
pub const ECHO: &str = "getApplications";
pub const HOLD: &str = "submitApplication";
pub const WHO_AM_I: &str = "getQueueUserAcls";

pub const KEY: &[u8] = b"key";
pub const ATTEMPT: &str = "appattempt_5_0001_000001";

pub struct Handler {
    /// [`HOLD`] echoes once it gets a permit.
    pub gate: Semaphore,
    pub started: AtomicUsize,
    pub finished: AtomicUsize,
}

pub struct TestServer {
    pub address: SocketAddr,
    pub handler: Arc<Handler>,
    pub task: JoinHandle<()>,
}

impl Service for Handler {
    async fn call(&self, call: Call) -> Result<Vec<u8>, RemoteError> {
        self.started.fetch_add(1, Ordering::SeqCst);
        if call.method() == HOLD {
            self.gate.acquire().await.unwrap().forget();
        }
        self.finished.fetch_add(1, Ordering::SeqCst);
        match call.method() {
            ECHO | HOLD => Ok(call.body.to_vec()),
            WHO_AM_I => {
                let context = call.caller_context().unwrap_or_default().context;
                let (user, method) = (&call.caller.user, call.caller.auth_method.name());
                Ok(format!("{user} {method} {context}").trim_end().into())
            }
            GetQueueInfo::NAME => {
                call.decode::<GetQueueInfo>()?;
                Ok(GetQueueInfoResponseProto::default().encode_to_vec())
            }
            _ => Err(Exception::ApplicationNotFound.with("no such application")),
        }
    }

    async fn authenticate(&self, identifier: &[u8]) -> Result<TokenGrant, RemoteError> {
        if identifier != token(KEY).identifier {
            return Err(Exception::InvalidToken.with("unknown token"));
        }
        let password = Signer::new(KEY).sign(identifier).to_vec();
        Ok(TokenGrant { password, user: ATTEMPT.into(), real_user: None })
    }
}

pub fn token(key: &[u8]) -> TokenProto {
    Signer::new(key).amrm_token(&AmrmTokenIdentifierProto {
        app_attempt_id: Some(ATTEMPT.parse().unwrap()),
        key_id: Some(-2),
    })
}

pub fn options() -> ServerOptions {
    ServerOptions::new(&[APPLICATION_CLIENT], &[AuthMethod::Token, AuthMethod::Simple])
}

impl TestServer {
    pub fn start(options: ServerOptions) -> Self {
        let listener = server::bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let handler = Arc::new(Handler {
            gate: Semaphore::new(0),
            started: AtomicUsize::new(0),
            finished: AtomicUsize::new(0),
        });
        Self {
            address: listener.local_addr().unwrap(),
            task: tokio::spawn(server::serve(listener, options, Arc::clone(&handler))),
            handler,
        }
    }

    pub fn offering(auth_methods: &[AuthMethod]) -> Self {
        Self::start(ServerOptions::new(&[APPLICATION_CLIENT], auth_methods))
    }

    pub async fn connect(&self, auth: Auth) -> Result<Client, Error> {
        Client::connect(self.address, APPLICATION_CLIENT, auth, ClientOptions::default()).await
    }

    pub async fn client(&self) -> Client {
        self.connect(Auth::simple("alice")).await.unwrap()
    }

    pub fn started(&self) -> usize {
        self.handler.started.load(Ordering::SeqCst)
    }
}

pub async fn until(condition: impl Fn() -> bool) {
    for _ in 0..6000 {
        if condition() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    panic!("the condition never came true");
}

//! Hadoop IPC calls for code that is not async.

use std::net::SocketAddr;

use hadoop_proto::ipc::client::{Auth, Client, ClientOptions, Error};
use hadoop_proto::sasl::Qop;
use hadoop_proto::{Method, Protocol};
use tokio::runtime::{Builder, Runtime};

/// One connection, whose calls block.
pub struct Rpc {
    client: Client,
    runtime: Runtime,
}

impl Rpc {
    /// Connects and authenticates, with the strongest protection that the server offers.
    pub fn connect(address: SocketAddr, protocol: Protocol, auth: Auth) -> Result<Self, Error> {
        let options = ClientOptions { protection: Qop::ALL.to_vec(), ..ClientOptions::default() };
        Self::connect_with(address, protocol, auth, options)
    }

    /// The same with other options.
    pub fn connect_with(
        address: SocketAddr,
        protocol: Protocol,
        auth: Auth,
        options: ClientOptions,
    ) -> Result<Self, Error> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let client = runtime.block_on(Client::connect(address, protocol, auth, options))?;
        Ok(Self { client, runtime })
    }

    /// Connects as `user`, without a token. Panics if nothing listens.
    #[track_caller]
    pub fn simple(address: SocketAddr, protocol: Protocol, user: &str) -> Self {
        let rpc = Self::connect(address, protocol, Auth::simple(user));
        rpc.unwrap_or_else(|error| panic!("cannot connect to {address}: {error}"))
    }

    /// Calls `M` and waits for the answer.
    pub fn call<M: Method>(&self, request: &M::Request) -> Result<M::Response, Error> {
        self.runtime.block_on(self.client.call::<M>(request))
    }

    /// Calls a method by its name, with an encoded request.
    pub fn call_raw(&self, method: &str, request: &[u8]) -> Result<Vec<u8>, Error> {
        self.runtime.block_on(self.client.call_raw(method, request)).map(Vec::from)
    }
}

//! Delegation tokens that one ResourceManager issues, for the next to be tested with.

use hadoop_proto::common::*;
use hadoop_proto::ipc::client::Auth;
use hadoop_proto::yarn::YarnDelegationTokenIdentifierProto;
use hadoop_proto::{Exception, Message, methods as m};
use ryarn_peers::pretend::User;
use ryarn_rig::{Addresses, Rpc};

pub struct Tokens {
    /// Its owner, alice, is also its renewer.
    renewable: TokenProto,
    without_renewer: TokenProto,
    cancelled: TokenProto,
}

impl Tokens {
    pub fn issue(addresses: Addresses) -> Self {
        let rpc = User::connect(addresses).rpc;
        let [renewable, without_renewer, cancelled] = ["alice", "", "alice"].map(|r| get(&rpc, r));
        cancel(&rpc, &cancelled);
        Self { renewable, without_renewer, cancelled }
    }

    /// Cancels one more, which the ResourceManager at `addresses` did not issue.
    pub fn cancel_one(&mut self, addresses: Addresses) {
        let rpc = User::connect(addresses).rpc;
        cancel(&rpc, &self.without_renewer);
        self.cancelled = std::mem::replace(&mut self.without_renewer, get(&rpc, ""));
    }

    pub fn assert_carry_on(&self, addresses: Addresses) {
        let connect = |token: &TokenProto| {
            Rpc::connect(addresses.client, m::APPLICATION_CLIENT, Auth::Token(token.clone()))
        };
        for token in [&self.renewable, &self.without_renewer] {
            connect(token).unwrap().call::<m::GetNewApplication>(&Default::default()).unwrap();
        }
        let refusal = connect(&self.cancelled).err().expect("a cancelled token is refused");
        assert_eq!(refusal.exception(), Some(Exception::InvalidToken));

        let rpc = User::connect(addresses).rpc;
        let request = RenewDelegationTokenRequestProto { token: self.renewable.clone() };
        rpc.call::<m::RenewDelegationToken>(&request).unwrap();
        assert!(number(&get(&rpc, "")) > number(&self.cancelled));
    }
}

fn get(rpc: &Rpc, renewer: &str) -> TokenProto {
    let request = GetDelegationTokenRequestProto { renewer: renewer.into() };
    rpc.call::<m::GetDelegationToken>(&request).unwrap().token.unwrap()
}

fn cancel(rpc: &Rpc, token: &TokenProto) {
    let request = CancelDelegationTokenRequestProto { token: token.clone() };
    rpc.call::<m::CancelDelegationToken>(&request).unwrap();
}

fn number(token: &TokenProto) -> i32 {
    YarnDelegationTokenIdentifierProto::decode(token.identifier.clone()).unwrap().sequence_number()
}

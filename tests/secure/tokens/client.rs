//! A client whose applications bring tokens, and have no AM.

use hadoop_proto::common::*;
use hadoop_proto::ipc::client::{Auth, Error};
use hadoop_proto::methods as m;
use hadoop_proto::token::Credentials;
use hadoop_proto::yarn::{YarnApplicationStateProto as State, *};
use ryarn_rig::{ResourceManager, Rpc, wait_until};

pub struct Client(Rpc);

impl Client {
    pub fn connect(rm: &ResourceManager, auth: Auth) -> Result<Self, Error> {
        Rpc::connect(rm.addresses().client, m::APPLICATION_CLIENT, auth).map(Self)
    }

    pub fn of(rm: &ResourceManager, user: &str) -> Self {
        Self::connect(rm, rm.setup().auth(user)).unwrap()
    }

    pub fn submit(&self, tokens: &[&TokenProto]) -> ApplicationIdProto {
        self.submit_with(tokens, &[])
    }

    /// `keys` become its `tokens_conf`. There are few, and they are short.
    pub fn submit_with(&self, tokens: &[&TokenProto], keys: &[(&str, &str)]) -> ApplicationIdProto {
        let mut credentials = Credentials::default();
        for (index, &token) in tokens.iter().enumerate() {
            credentials.add_token(index.to_string(), token.clone());
        }
        let text = |text: &str| [&[text.len() as u8], text.as_bytes()].concat();
        let entries = keys.iter().flat_map(|(key, value)| [text(key), text(value), vec![0xff; 4]]);
        let conf: Vec<u8> = [keys.len() as u8].into_iter().chain(entries.flatten()).collect();
        let id = self.0.call::<m::GetNewApplication>(&Default::default()).unwrap().application_id;
        let context = ApplicationSubmissionContextProto {
            application_id: id,
            unmanaged_am: Some(true),
            am_container_spec: Some(ContainerLaunchContextProto {
                tokens: Some(credentials.encode().into()),
                tokens_conf: (!keys.is_empty()).then(|| conf.into()),
                ..Default::default()
            }),
            ..Default::default()
        };
        let request =
            SubmitApplicationRequestProto { application_submission_context: Some(context) };
        self.0.call::<m::SubmitApplication>(&request).unwrap();
        id.unwrap()
    }

    pub fn report(&self, id: ApplicationIdProto) -> ApplicationReportProto {
        let request = GetApplicationReportRequestProto { application_id: Some(id) };
        self.0.call::<m::GetApplicationReport>(&request).unwrap().application_report.unwrap()
    }

    /// Waits until it is in its queue or has been rejected, and checks which.
    #[track_caller]
    pub fn assert_becomes(&self, id: ApplicationIdProto, state: State) -> ApplicationReportProto {
        let is_settled =
            |it: &ApplicationReportProto| it.yarn_application_state() >= State::Accepted;
        let report = wait_until("its tokens to be judged", || self.report(id), is_settled);
        assert_eq!(report.yarn_application_state(), state, "{}", report.diagnostics());
        report
    }

    pub fn kill(&self, id: ApplicationIdProto) {
        let request = KillApplicationRequestProto { application_id: Some(id), diagnostics: None };
        self.0.call::<m::ForceKillApplication>(&request).unwrap();
    }

    pub fn get_token(&self, renewer: &str) -> Result<TokenProto, Error> {
        let request = GetDelegationTokenRequestProto { renewer: renewer.into() };
        Ok(self.0.call::<m::GetDelegationToken>(&request)?.token.unwrap())
    }

    pub fn renew_token(&self, token: &TokenProto) -> Result<(), Error> {
        let request = RenewDelegationTokenRequestProto { token: token.clone() };
        self.0.call::<m::RenewDelegationToken>(&request).map(drop)
    }

    pub fn cancel_token(&self, token: &TokenProto) -> Result<(), Error> {
        let request = CancelDelegationTokenRequestProto { token: token.clone() };
        self.0.call::<m::CancelDelegationToken>(&request).map(drop)
    }
}

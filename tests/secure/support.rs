//! What the tests of this binary share.

use hadoop_proto::ipc::client::Error;
use hadoop_proto::methods::{GetApplicationReport, GetNewApplication, SubmitApplication};
use hadoop_proto::yarn::*;
use ryarn_rig::{Implementation, Kdc, Rpc, Sandbox, Setup, wait_for};

pub const RYARN: &str = env!("CARGO_BIN_EXE_ryarn");

pub fn under_test() -> Implementation {
    Implementation::from_env(RYARN)
}

/// A new KDC in `sandbox`, and a ResourceManager's setup with Kerberos and privacy.
pub fn secure(sandbox: &Sandbox) -> (Kdc, Setup) {
    let kdc = Kdc::start(sandbox);
    let mut setup = Setup::new(sandbox, under_test());
    setup.secure(&kdc);
    (kdc, setup)
}

/// Submits an application with an unmanaged AM.
pub fn submit(client: &Rpc, name: &str) -> Result<ApplicationIdProto, Error> {
    let application_id = client.call::<GetNewApplication>(&Default::default())?.application_id;
    let context = ApplicationSubmissionContextProto {
        application_id,
        application_name: Some(name.to_owned()),
        queue: Some("default".to_owned()),
        unmanaged_am: Some(true),
        am_container_spec: Some(Default::default()),
        ..Default::default()
    };
    let request = SubmitApplicationRequestProto { application_submission_context: Some(context) };
    client.call::<SubmitApplication>(&request).map(|_| application_id.unwrap())
}

/// The same, and waits for the report with the AM's token.
pub fn submit_unmanaged(client: &Rpc, name: &str) -> ApplicationReportProto {
    let application_id = Some(submit(client, name).unwrap());
    wait_for("the AM's token", || {
        let reply = client
            .call::<GetApplicationReport>(&GetApplicationReportRequestProto { application_id });
        let report = reply.unwrap().application_report.unwrap();
        if report.am_rm_token.is_some() { Ok(report) } else { Err(format!("{report:?}")) }
    })
}

//! `ryarn why`.

use std::io::Write;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, anyhow};
use hadoop_proto::Exception;
use hadoop_proto::ipc::client::{Auth, Client, ClientOptions, Error};
use hadoop_proto::kerberos::{Initiator, ServerPrincipal};
use hadoop_proto::methods::{APPLICATION_CLIENT, GetApplicationReport};
use hadoop_proto::yarn::{
    ApplicationIdProto, ApplicationReportProto, GetApplicationReportRequestProto,
    YarnApplicationStateProto as State,
};
use ryarn_conf::text::printable;
use ryarn_conf::{ClientSecurity, Configuration, HostPort};

use crate::conf_args::ConfArgs;

const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(clap::Args, Debug)]
pub struct Args {
    /// Such as application_1700000000000_0001
    #[arg(value_name = "APPLICATION_ID")]
    application: ApplicationIdProto,
    #[command(flatten)]
    conf: ConfArgs,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(args: &Args) -> anyhow::Result<ExitCode> {
    // Only addresses and security are judged: a client's copy of the queues may be stale or broken.
    let (addresses, security) = Configuration::read(args.conf.dir(), &args.conf.overrides)
        .and_then(|found| Ok((found.all_addresses()?, found.client_security()?)))
        .map_err(|errors| anyhow!("cannot read this configuration:\n{errors}"))?;
    let auth = auth(&security)?;
    let (id, mut faults) = (args.application, Vec::new());
    for address in addresses.iter().map(|member| &member.client.advertised) {
        let error = match fetch(address, auth.clone(), &security, id).await {
            Ok(report) => {
                std::io::stdout().write_all(describe(&report).as_bytes())?;
                return Ok(ExitCode::SUCCESS);
            }
            Err(error) => error,
        };
        let fault = printable(&explain(&error, address, id));
        if !error.is_connection_failure() && error.exception() != Some(Exception::Standby) {
            return Err(anyhow!(fault));
        }
        faults.push(fault);
    }
    Err(anyhow!(faults.join("\n")))
}

fn auth(security: &ClientSecurity) -> anyhow::Result<Auth> {
    if !security.uses_kerberos {
        let user = ryarn_server::own_user();
        return Ok(Auth::simple(user.context("cannot tell who you are; set HADOOP_USER_NAME")?));
    }
    let server =
        ServerPrincipal::new(security.principal.as_deref(), security.principal_pattern.as_deref())
            .map_err(|fault| anyhow!("yarn.resourcemanager.principal: {fault}"))?;
    Ok(Auth::kerberos(Initiator::from_cache(None)?, server))
}

async fn fetch(
    address: &HostPort,
    auth: Auth,
    security: &ClientSecurity,
    id: ApplicationIdProto,
) -> Result<ApplicationReportProto, Error> {
    // To a client, "every interface" means this machine.
    let host = match address.host.parse() {
        Ok(IpAddr::V4(ip)) if ip.is_unspecified() => Ipv4Addr::LOCALHOST.to_string(),
        Ok(IpAddr::V6(ip)) if ip.is_unspecified() => Ipv6Addr::LOCALHOST.to_string(),
        _ => address.host.clone(),
    };
    let options = ClientOptions {
        connect_timeout: TIMEOUT,
        call_timeout: Some(TIMEOUT),
        protection: security.protection.iter().copied().map(ryarn_server::qop).collect(),
        allow_simple_fallback: security.allows_simple_fallback,
        ..ClientOptions::default()
    };
    let client = Client::connect((host, address.port), APPLICATION_CLIENT, auth, options).await?;
    let request = GetApplicationReportRequestProto { application_id: Some(id) };
    let response = client.call::<GetApplicationReport>(&request).await?;
    let report = response.application_report;
    report.ok_or_else(|| Error::Protocol("the answer has no report".into()))
}

fn explain(error: &Error, address: &HostPort, id: ApplicationIdProto) -> String {
    let server = format!("the ResourceManager at {address}");
    if error.exception() == Some(Exception::ApplicationNotFound) {
        return format!("{server} does not know {id}");
    }
    // A Java server adds its stack trace.
    let text = error.to_string();
    let cause = text.lines().next().unwrap_or_default();
    match error.is_connection_failure() {
        true => format!("cannot reach {server} (yarn.resourcemanager.address): {cause}"),
        false => format!("{server} gave no report: {cause}"),
    }
}

fn describe(report: &ApplicationReportProto) -> String {
    let (state, diagnostics) = (report.yarn_application_state(), report.diagnostics().trim());
    let has_ended = matches!(state, State::Finished | State::Failed | State::Killed);
    let attempt = report.current_application_attempt_id.unwrap_or_default();
    let reason = match diagnostics {
        "N/A" if attempt.attempt_id() < 0 => "You may not view this application's details.".into(),
        _ if has_ended => format!("It has ended, so nothing waits.\n{diagnostics}"),
        "" if state == State::Running => "Nothing waits.".into(),
        "" => "No reason is given yet; ask again in a moment.".into(),
        _ => diagnostics.to_owned(),
    };
    let reason: String = reason.lines().map(|line| printable(line) + "\n").collect();
    let queue = printable(report.queue());
    format!("State: {}\nQueue: {queue}\n{reason}", state.as_str_name())
}

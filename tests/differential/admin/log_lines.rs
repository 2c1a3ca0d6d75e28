//! The audit lines and the summary that the calls so far have left in the log.

use regex::Regex;
use ryarn_rig::wait_until;

use super::Run;

/// The start of each is looked for.
const AUDITED: [&str; 9] = [
    "Submit Application Request",
    "Register App Master",
    "AM Allocated Container",
    "Signal Container Request",
    "AM Released Container",
    "Fail Attempt Request",
    "Application Finished - Failed",
    "refreshNodes\t",
    "refreshNodesResources\tTARGET=AdminService\tRESULT=SUCCESS",
];

pub fn play(run: &mut Run) {
    let has_both = |log: &String| log.contains("Summary: ") && log.contains("Application Finished");
    let log = wait_until("the last lines", || run.cluster.resource_manager.log(), has_both);
    let lines = |logger| log.lines().filter_map(move |line| Some(line.split_once(logger)?.1));
    // Stock gives an address wherever the line is written on a caller's thread.
    let unlike = Regex::new(r"\tIP=[^\t]*|(PERMISSIONS=)[^\t]*").unwrap();
    for operation in AUDITED {
        let mut audited = lines("RMAuditLogger: ");
        let line = audited.find(|line| line.contains(&format!("OPERATION={operation}")));
        run.note("audit", unlike.replace_all(line.expect(operation), "$1"));
    }
    let unlike = Regex::new(r"(Time|Seconds|trackingUrl|diagnostics)=(\\.|[^,])*").unwrap();
    let summary = lines("RMAppManager$ApplicationSummary: ").next().unwrap();
    run.note("summary", unlike.replace_all(summary, "$1="));
}

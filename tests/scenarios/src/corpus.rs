//! Scenarios that show the queues of the public scheduler files in `../shared/conf-corpus`.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use ryarn_rig::files_under;

use crate::Case;

pub fn cases() -> Result<Vec<Case>> {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/conf-corpus");
    let mut cases = Vec::new();
    for policy in ["capacity", "fair"] {
        for path in files_under(&corpus.join(policy)) {
            let file = fs::read(&path).with_context(|| path.display().to_string())?;
            let name =
                format!("corpus/{policy}/{}", path.file_stem().unwrap_or_default().display());
            let mut case = Case::parse(&name, &scenario(policy, &String::from_utf8_lossy(&file)))?;
            case.scenario.configuration.scheduler_file = Some(file);
            cases.push(case);
        }
    }
    Ok(cases)
}

/// Four nodes, and one more for each label that the file gives a capacity.
fn scenario(policy: &str, file: &str) -> String {
    let mut text = format!("policy {policy}\n");
    let mut size = "262144/64".to_owned();
    if file.contains("gpu=") {
        text += "yarn.resource-types = yarn.io/gpu\n";
        size += ",yarn.io/gpu=4";
    }
    let after_prefix = file.split(".accessible-node-labels.").skip(1);
    let labels: BTreeSet<_> = after_prefix
        .filter_map(|rest| rest.split_once('.').filter(|(_, key)| key.starts_with("capacity")))
        .map(|(label, _)| label)
        .filter(|label| label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)))
        .collect();
    if !labels.is_empty() {
        text += "yarn.node-labels.enabled = true\n";
    }
    text += &format!("start\nnodes 4 {size}\nshow queues\n");
    for label in labels {
        text +=
            &format!("label {label}\nnodes 1 {size} label={label}\nshow queues label={label}\n");
    }
    text
}

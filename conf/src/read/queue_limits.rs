//! The limits on a queue tree, whichever the policy.

use crate::text::quote;

pub(super) const MAX_QUEUES: usize = 50_000;
/// Levels, root included.
pub(super) const MAX_DEPTH: usize = 32;
const MAX_NAME_BYTES: usize = 255;
const MAX_PATH_BYTES: usize = 1024;
const MAX_INHERITED_BYTES: usize = 64 << 20;

/// Why no queue under `parent_path` can be called `name`, if none can.
pub fn name_fault(parent_path: &str, name: &str) -> Option<String> {
    let fault = if name.trim().is_empty() {
        "cannot be a queue's name: it is blank".to_owned()
    } else if name.contains(|c: char| c == '.' || c.is_control()) {
        "cannot be a queue's name: it holds a dot or a control character".to_owned()
    } else if name.len() > MAX_NAME_BYTES {
        format!("is longer than {MAX_NAME_BYTES} bytes")
    } else if parent_path.len() + 1 + name.len() > MAX_PATH_BYTES {
        format!("makes a path longer than {MAX_PATH_BYTES} bytes")
    } else if parent_path.split('.').count() >= MAX_DEPTH {
        format!("gives the tree more than {MAX_DEPTH} levels")
    } else {
        return None;
    };
    Some(format!("{} {fault}", quote(name)))
}

/// Counts the user weights and labels, which are copied to each queue that inherits them.
#[derive(Default)]
pub(super) struct InheritedBytes(usize);

impl InheritedBytes {
    pub fn charge<'a>(
        &mut self,
        names: impl Iterator<Item = &'a String>,
        heirs: usize,
    ) -> Result<(), String> {
        let bytes: usize = names.map(|name| name.len() + size_of::<String>()).sum();
        let total = self.0.saturating_add(bytes.saturating_mul(heirs));
        if total > MAX_INHERITED_BYTES {
            let limit_mb = MAX_INHERITED_BYTES >> 20;
            return Err(format!(
                "queues inherit more than {limit_mb} MiB of user weights and labels"
            ));
        }
        self.0 = total;
        Ok(())
    }
}

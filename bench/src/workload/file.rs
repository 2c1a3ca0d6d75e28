//! Workload files in TOML.

use toml::de::DeTable;

use super::apps::Misfit;
use super::{Budget, Fault, Flags, MAX_TOML_BYTES, Settings, Workload};

pub(super) fn parse(text: &str, flags: &Flags) -> Result<Workload, Fault> {
    if text.len() > MAX_TOML_BYTES {
        let limit_mb = MAX_TOML_BYTES >> 20;
        return Err(Fault::anywhere(format!("TOML is limited to {limit_mb} MiB")));
    }
    let mut settings: Settings = toml::from_str(text).map_err(|error| Fault {
        offset: error.span().map(|span| span.start),
        message: error.message().to_owned(),
    })?;
    if settings.apps.is_empty() {
        return Err(Fault::anywhere("there is no [[apps]] table"));
    }
    let (mut groups, mut budget) = (Vec::new(), Budget::default());
    for (table, apps) in std::mem::take(&mut settings.apps).into_iter().enumerate() {
        let group = apps.into_group(&flags.apps).map_err(|misfit| Fault {
            offset: locate(text, table, Some(&misfit)),
            message: format!("`{}`: {}", misfit.key, misfit.message),
        })?;
        budget
            .charge(&group)
            .map_err(|message| Fault { offset: locate(text, table, None), message })?;
        groups.push(group);
    }
    Ok(settings.into_workload(&flags.settings, groups))
}

/// Where a key stands in an `[[apps]]` table, or else the table: a flag may have set the key.
fn locate(text: &str, table: usize, misfit: Option<&Misfit>) -> Option<usize> {
    let document = DeTable::parse(text).ok()?;
    let table = document.get_ref().get("apps")?.get_ref().get(table)?;
    let value = misfit.and_then(|misfit| {
        let value = table.get_ref().get(misfit.key)?;
        misfit.item.map_or(Some(value), |i| value.get_ref().get(i))
    });
    Some(value.unwrap_or(table).span().start)
}

//! The report for people.

use super::shares::{Cell, Row, Tree};
use super::{Report, policy_name};
use ryarn_conf::text::{counted, printable};

pub fn report(report: &Report) -> String {
    let mut lines = Vec::new();
    if let Some(settings) = &report.settings {
        lines.push(format!("Scheduler: {}", policy_name(settings.scheduler.kind)));
        let tree = Tree::new(settings);
        for rows in tree.rows.chunk_by(|a, b| a.label == b.label) {
            lines.push(String::new());
            if !rows[0].label.is_empty() {
                lines.push(format!("Label {}", rows[0].label.escape_debug()));
            }
            lines.extend(table(tree.columns, rows));
        }
        lines.push(String::new());
    }
    lines.extend(report.notices.iter().map(|notice| format!("notice: {notice}")));
    lines.extend(report.warnings.iter().map(|warning| format!("warning: {warning}")));
    lines.extend(report.errors.iter().map(|error| format!("error: {error}")));
    lines.extend(takeover(report));
    let verdict = if report.errors.is_empty() { "would start" } else { "would not start" };
    let (errors, notices) =
        (counted(report.errors.len(), "error"), counted(report.notices.len(), "notice"));
    let warnings = match report.warnings.len() {
        0 => String::new(),
        number => format!(", {}", counted(number, "warning")),
    };
    lines.push(format!("ryarn {verdict}: {errors}, {notices}{warnings}.\n"));
    lines.join("\n")
}

fn takeover(report: &Report) -> Vec<String> {
    let Some(blockers) = &report.blockers else { return Vec::new() };
    let mut lines: Vec<_> = blockers.iter().map(|problem| format!("takeover: {problem}")).collect();
    let stored = report.stored.iter().flat_map(|stored| &stored.blockers);
    lines.extend(stored.map(|cause| format!("takeover: {}", printable(cause))));
    lines.push(match &report.stored {
        _ if report.blocks_takeover() => "A takeover with jobs running is blocked.".to_owned(),
        Some(stored) => format!(
            "Nothing blocks a takeover of {}, {} of them running.",
            counted(stored.applications, "application"),
            stored.running
        ),
        None => {
            "Nothing in the files blocks a takeover; --takeover looks at ZooKeeper too.".to_owned()
        }
    });
    lines
}

fn table(columns: &[&str], rows: &[Row]) -> Vec<String> {
    let headings =
        ["queue"].iter().chain(columns).map(|name| name.replace('_', " ").to_uppercase());
    let table: Vec<Vec<_>> =
        std::iter::once(headings.collect()).chain(rows.iter().map(cells)).collect();
    let width =
        |column: usize| table.iter().map(|cells| cells[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..=columns.len()).map(width).collect();
    let line = |cells: &Vec<String>| {
        let padded = cells.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  "));
        padded.collect::<String>().trim_end().to_owned()
    };
    table.iter().map(line).collect()
}

fn cells(row: &Row) -> Vec<String> {
    let name = row.path.rsplit('.').next().unwrap_or("");
    let indent = "  ".repeat(row.path.matches('.').count());
    let cells = row.cells.iter().map(|cell| match cell {
        Cell::Text(text) => text.clone(),
        Cell::Number(number) => number.to_string(),
        Cell::Fraction(Some(fraction)) => format!("{}%", (fraction * 1e6).round() / 1e4),
        Cell::Fraction(None) => "-".to_owned(),
    });
    std::iter::once(indent + name).chain(cells).collect()
}

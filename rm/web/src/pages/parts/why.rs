//! Why an application waits: the core's words, made easier to read.

use maud::{Markup, html};

use super::text;

/// What comes before the setting that a line names.
const SEE: &str = " See ";

/// All the causes, each with the setting that would change it.
pub fn card(why: &str) -> Markup {
    html! {
        section.card.notice {
            h2 { "Why it waits" }
            ul.reasons { @for line in why.lines() {
                li {
                    @let (cause, setting) = line.rsplit_once(SEE).unwrap_or((line, ""));
                    p { (with_sizes(cause)) }
                    @if !setting.is_empty() { p.soft { "See " code { (setting.trim_end_matches('.')) } } }
                }
            } }
        }
    }
}

pub fn first_cause(why: &str) -> Markup {
    let line = why.lines().next().unwrap_or_default();
    with_sizes(line.rsplit_once(SEE).map_or(line, |(cause, _)| cause))
}

/// Shows each `<memory:2048, vCores:1>` as `2 GB, 1 vcore`, and the exact text to the pointer.
fn with_sizes(line: &str) -> Markup {
    html! {
        @for part in line.split_inclusive('>') {
            @let (before, exact) = part.split_at(part.rfind('<').unwrap_or(part.len()));
            (before)
            @if let Some(size) = size(exact) { b title=(exact) { (size) } } @else { (exact) }
        }
    }
}

fn size(exact: &str) -> Option<String> {
    let (mb, rest) = exact.strip_prefix("<memory:")?.strip_suffix('>')?.split_once(", vCores:")?;
    let (vcores, others) = rest.split_at(rest.find(',').unwrap_or(rest.len()));
    let (memory, vcores) = (text::memory(mb.parse().ok()?), vcores.parse::<i64>().ok()?);
    Some(format!("{memory}, {}{others}", text::counted(vcores, "vcore")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_shortened_and_other_brackets_stay_text() {
        let line = "a <i> uses <memory:2048, vCores:1, gpu: 2> of <memory:x>. See a.key.\nmore";
        assert_eq!(
            first_cause(line).into_string(),
            "a &lt;i&gt; uses <b title=\"&lt;memory:2048, vCores:1, gpu: 2&gt;\">2\u{a0}GB, 1 vcore, gpu: 2</b> \
             of &lt;memory:x&gt;."
        );
    }
}

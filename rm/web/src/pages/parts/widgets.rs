//! Small pieces that several pages have.

use maud::{Markup, Render, html};
use ryarn_cluster::Resource;
use ryarn_conf::{MEMORY, ResourceTypes, VCORES};

use super::address::Address;
use super::text;

/// What a badge's colour says. The words always say it too.
#[derive(Clone, Copy, Debug)]
pub enum Tone {
    Plain,
    Busy,
    Good,
    Warn,
    Bad,
    Held,
}

pub fn badge(tone: Tone, words: impl Render) -> Markup {
    html! { span class={ "badge " (format!("{tone:?}").to_lowercase()) } { (words) } }
}

/// A user's text in a list: cut short, and unable to turn the text around it right to left.
pub fn brief(words: &str) -> Markup {
    html! { bdi { (text::clipped(words, 100)) } }
}

/// A fraction, as a length or a position in an SVG.
pub fn along(fraction: f64) -> String {
    format!("{:.1}%", if fraction.is_nan() { 0.0 } else { fraction.clamp(0.0, 1.0) * 100.0 })
}

/// A thin bar. It goes beside a text that says the same.
pub fn meter(fraction: f64) -> Markup {
    html! { svg.meter aria-hidden="true" { rect.used width=(along(fraction)) height="100%" {} } }
}

/// A table's cell with how much of a type is in use.
pub fn use_of(index: usize, used: i64, total: i64) -> Markup {
    html! {
        (text::amount(index, used)) span.soft.minor { " of " (text::amount(index, total)) }
        (meter(text::fraction(used, total)))
    }
}

/// A large figure with a note below it.
pub fn tile(title: &str, figure: impl Render, note: impl Render) -> Markup {
    html! { section.card.tile { h2 { (title) } p { strong { (figure) } } div.soft { (note) } } }
}

/// A tile for each resource type, with how much of it is in use.
pub fn use_tiles(types: &ResourceTypes, used: &Resource, total: &Resource) -> Markup {
    html! {
        @for index in 0..types.types.len() {
            @let fraction = text::fraction(used[index], total[index]);
            (tile(type_name(types, index), text::percent(fraction), html! {
                (meter(fraction))
                (text::amount(index, used[index])) " of " (text::amount(index, total[index]))
            }))
        }
    }
}

pub fn type_name(types: &ResourceTypes, index: usize) -> &str {
    match index {
        MEMORY => "Memory",
        VCORES => "Vcores",
        _ => &types.types[index].name,
    }
}

pub fn partition_name(label: &str) -> &str {
    if label.is_empty() { "(default)" } else { label }
}

/// An id that leads to its page. On a narrow screen it breaks between its parts.
pub fn id_link(kind: &str, id: impl ToString) -> Markup {
    let id = id.to_string();
    html! { a href=(Address::page_of(kind, &id)) { @for part in id.split_inclusive(['_', ':']) { (part) wbr; } } }
}

/// An entry of a `dl`.
pub fn fact(name: &str, value: impl Render) -> Markup {
    html! { dt { (name) } dd { (value) } }
}

/// An entry of a legend, for what is filled as `class` is.
pub fn swatch(class: &str, meaning: &str) -> Markup {
    html! { li { svg { rect class=(class) width="12" height="12" {} } (meaning) } }
}

/// One of a row of links, of which one is chosen.
pub fn tab(address: Address, is_chosen: bool, words: impl Render) -> Markup {
    html! { a href=(address) aria-current=[is_chosen.then_some("true")] { (words) } }
}

/// A card with a peer's own words, if there are any.
pub fn diagnostics(title: &str, is_bad: bool, words: &str) -> Markup {
    html! {
        @if !words.trim().is_empty() {
            section.card.notice[is_bad].bad[is_bad] { h2 { (title) } pre tabindex="0" { (words.trim()) } }
        }
    }
}

/// A link to an address that a peer gave. Only a web address becomes one.
pub fn outside_link(url: &str, words: &str) -> Markup {
    match is_web_address(url) {
        true => html! { a href=(url) rel="noreferrer" { (brief(words)) } },
        false => brief(url),
    }
}

pub fn is_web_address(url: &str) -> bool {
    let scheme = url.split_once("://").unwrap_or_default().0;
    scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_web_addresses_become_links() {
        let is_link = |url| outside_link(url, "it").into_string().contains("<a ");
        assert!(is_link("http://host/") && is_link("HTTPS://host/\"><"));
        for url in
            ["javascript:alert(1)//http://", " http://host", "//host", "data:,", "N/A", "ééééé"]
        {
            assert!(!is_link(url), "{url}");
        }
    }
}

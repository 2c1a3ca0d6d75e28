//! Narrowing a list: by words, by state, and by one field's value.

use std::fmt::{self, Write};

use maud::{Markup, html};

use super::address::Address;
use super::frame::Section;
use super::text;
use super::widgets::{brief, tab};
use crate::WebError;

const MOST_WORDS: usize = 16;

/// The words of `q=`, all of which a row must have.
pub struct Search {
    words: Vec<String>,
    /// Kept for its capacity.
    text: String,
}

impl Search {
    pub fn new(here: &Address) -> Self {
        let words = here.get("q").unwrap_or_default().split_whitespace().take(MOST_WORDS);
        Self { words: words.map(str::to_lowercase).collect(), text: String::new() }
    }

    /// Whether each word is somewhere in `texts`, in any case.
    pub fn finds(&mut self, texts: fmt::Arguments<'_>) -> bool {
        if self.words.is_empty() {
            return true;
        }
        self.text.clear();
        let _ = self.text.write_fmt(texts);
        match self.text.is_ascii() {
            true => self.text.make_ascii_lowercase(),
            false => self.text = self.text.to_lowercase(),
        }
        self.words.iter().all(|word| self.text.contains(word))
    }

    pub fn form(here: &Address, label: &str, hint: &str) -> Markup {
        html! {
            form.search role="search" action=(here.path()) {
                (here.without("q").hidden_fields())
                input type="search" name="q" value=[here.get("q")] aria-label=(label) placeholder=(hint);
                button { "Search" }
            }
        }
    }
}

/// The filters in force, out of these parameters and their titles. Each is a link that lifts it.
pub fn in_force(here: &Address, parameters: &[(&str, &str)]) -> Markup {
    html! {
        @for (name, title) in parameters {
            @if let Some(value) = here.get(name) {
                a.chip href=(here.without(name)) title="Remove this filter" {
                    (title) ": " @if value.is_empty() { "none" } @else { (brief(value)) } " ×"
                }
            }
        }
    }
}

/// The states that a path names, as in `accepted,RUNNING`; `None` for all. `known` has each of
/// YARN's names, with our state if we have one.
pub fn states<State: Copy>(
    names: &str,
    known: &[(&str, Option<State>)],
) -> Result<Option<Vec<State>>, WebError> {
    let state = |name: &str| {
        let found = known.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|&(_, state)| state).ok_or_else(|| {
            let known: Vec<_> = known.iter().map(|&(name, _)| name).collect();
            WebError::BadRequest(format!("{name:?} is not one of {}", known.join(", ")))
        })
    };
    let states = names.split(',').filter_map(|name| state(name).transpose());
    (!names.is_empty()).then(|| states.collect()).transpose()
}

/// A link to each state that has rows or is chosen, with how many it has.
pub fn state_tabs<State: Copy + PartialEq + fmt::Debug>(
    here: &Address,
    Section { path, .. }: Section,
    known: &[(&str, Option<State>)],
    chosen: Option<&[State]>,
    count: impl Fn(State) -> usize,
) -> Markup {
    let states = || known.iter().filter_map(|&(name, state)| Some((name, state?)));
    let words = |words: &str, count: usize| html! { (words) " " small { (text::count(count)) } };
    html! {
        nav.tabs aria-label="States" {
            (tab(here.at(path), chosen.is_none(), words("All", states().map(|(_, state)| count(state)).sum())))
            @for (name, state) in states() {
                @let is_chosen = chosen.is_some_and(|chosen| chosen.contains(&state));
                @if is_chosen || count(state) > 0 {
                    (tab(here.at(&format!("{path}/{name}")), is_chosen, words(&text::words(state), count(state))))
                }
            }
        }
    }
}

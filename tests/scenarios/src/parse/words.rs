//! The words of one step.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Display;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail};

/// Plain words in order, and `name=value` options in any order. Each is taken once.
pub struct Words<'a> {
    plain: VecDeque<&'a str>,
    options: BTreeMap<&'a str, &'a str>,
}

impl<'a> Words<'a> {
    pub fn new(line: &'a str) -> Self {
        let mut words = Self { plain: VecDeque::new(), options: BTreeMap::new() };
        for word in line.split_whitespace() {
            // A size may hold `=` too, but starts with a digit.
            match word.split_once('=').filter(|_| word.starts_with(char::is_alphabetic)) {
                Some((name, value)) => drop(words.options.insert(name, value)),
                None => words.plain.push_back(word),
            }
        }
        words
    }

    pub fn word(&mut self, what: &str) -> Result<&'a str> {
        self.plain.pop_front().with_context(|| format!("{what} is missing"))
    }

    pub fn value<T: FromStr<Err: Display>>(&mut self, what: &str) -> Result<T> {
        read(self.word(what)?, what)
    }

    pub fn rest(&mut self) -> Vec<&'a str> {
        self.plain.drain(..).collect()
    }

    pub fn flag(&mut self, name: &str) -> bool {
        let at = self.plain.iter().position(|word| *word == name);
        at.and_then(|at| self.plain.remove(at)).is_some()
    }

    pub fn text(&mut self, name: &str) -> Option<String> {
        self.options.remove(name).map(str::to_owned)
    }

    pub fn list(&mut self, name: &str) -> Vec<&'a str> {
        self.options.remove(name).map_or(Vec::new(), |list| list.split(',').collect())
    }

    pub fn option<T: FromStr<Err: Display>>(&mut self, name: &str) -> Result<Option<T>> {
        self.options.remove(name).map(|text| read(text, name)).transpose()
    }

    /// Refuses what was not taken.
    pub fn end(self) -> Result<()> {
        match self.plain.front().or(self.options.keys().next()) {
            Some(word) => bail!("{word:?} has no meaning here"),
            None => Ok(()),
        }
    }
}

fn read<T: FromStr<Err: Display>>(text: &str, what: &str) -> Result<T> {
    text.parse().map_err(|error| anyhow!("{what} cannot be {text:?}: {error}"))
}

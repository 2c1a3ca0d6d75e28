//! A page's path and parameters, from which its links are made.

use std::fmt;

use axum::extract::Query;
use axum::http::Uri;
use maud::{Markup, Render, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::auth::TOKEN_PARAMETER;

/// Says who the visitor is. A cookie remembers that, so no link passes it on; nor a token.
const USER: &str = "user.name";
/// The number of a listing's page. Any other change starts from the first again.
pub const PAGE: &str = "page";
/// Every link repeats the parameters, so only this many are kept, and those cut to this length.
const MOST_PARAMETERS: usize = 10;
const MOST_CHARACTERS: usize = 1024;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.').remove(b':');

#[derive(Clone, Debug)]
pub struct Address {
    path: String,
    parameters: Vec<(String, String)>,
}

impl Address {
    pub fn new(path: &str) -> Self {
        Self { path: path.to_owned(), parameters: Vec::new() }
    }

    /// That of the page of one `kind` of thing, such as `app`, with this id.
    pub fn page_of(kind: &str, id: impl ToString) -> Self {
        Self::new(&format!("/cluster/{kind}/{}", encoded(&id.to_string())))
    }

    pub fn of(uri: &Uri) -> Self {
        let given = Query::<Vec<(String, String)>>::try_from_uri(uri).unwrap_or_default().0;
        let parameters = given
            .into_iter()
            .filter(|(key, _)| key != USER && !key.eq_ignore_ascii_case(TOKEN_PARAMETER))
            .take(MOST_PARAMETERS)
            .map(|(k, v)| (cut(k), cut(v)));
        Self { path: uri.path().to_owned(), parameters: parameters.collect() }
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.parameters.iter().find(|(key, _)| key == name).map(|(_, value)| &**value)
    }

    /// The same parameters at another path.
    pub fn at(&self, path: &str) -> Self {
        Self { path: path.to_owned(), ..self.without(PAGE) }
    }

    pub fn with(&self, name: &str, value: impl ToString) -> Self {
        let mut address = self.without(name);
        address.parameters.push((name.to_owned(), cut(value.to_string())));
        address
    }

    pub fn without(&self, name: &str) -> Self {
        let mut address = self.clone();
        address.parameters.retain(|(key, _)| key != name && key != PAGE);
        address
    }

    /// The parameters, for a form that is to keep them.
    pub fn hidden_fields(&self) -> Markup {
        html! { @for (name, value) in &self.parameters { input type="hidden" name=(name) value=(value); } }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)?;
        for (index, (name, value)) in self.parameters.iter().enumerate() {
            let separator = if index == 0 { '?' } else { '&' };
            write!(f, "{separator}{}={}", encoded(name), encoded(value))?;
        }
        Ok(())
    }
}

impl Render for Address {
    fn render_to(&self, buffer: &mut String) {
        self.to_string().render_to(buffer);
    }
}

fn cut(text: String) -> String {
    text.chars().take(MOST_CHARACTERS).collect()
}

/// A text as one part of a path, or as a parameter.
fn encoded(text: &str) -> impl fmt::Display {
    utf8_percent_encode(text, RESERVED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_keep_the_parameters_and_start_from_the_first_page() {
        let here = Address::of(&Uri::from_static("/a?user.name=me&u=x%26y&q=b+c&page=3"));
        assert_eq!(here.get("q"), Some("b c"));
        assert_eq!(here.with("q", "<\n#").to_string(), "/a?u=x%26y&q=%3C%0A%23");
        assert_eq!(here.with(PAGE, 4).to_string(), "/a?u=x%26y&q=b%20c&page=4");
    }
}

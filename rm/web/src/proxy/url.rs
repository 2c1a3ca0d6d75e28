//! Tracking URLs, which are whatever text an AM has given.

use std::fmt;

use axum::http::uri::Authority;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use ryarn_conf::HostPort;

const BARRED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`').add(b'\\');

/// An `http` or `https` URL, all in ASCII.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Url {
    pub is_https: bool,
    pub server: HostPort,
    /// It starts with a slash.
    pub path: String,
    query: String,
    fragment: String,
}

impl Url {
    /// Without a scheme it is `http`, unless `https_by_default`.
    pub fn parse(text: &str, https_by_default: bool) -> Option<Self> {
        let text = utf8_percent_encode(text.trim(), BARRED).to_string();
        let (is_https, rest) = match scheme(&text) {
            None => (https_by_default, &*text),
            Some((name, rest)) if name.eq_ignore_ascii_case("http") => (false, rest),
            Some((name, rest)) if name.eq_ignore_ascii_case("https") => (true, rest),
            Some(_) => return None,
        };
        let (rest, fragment) = rest.split_once('#').unwrap_or((rest, ""));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let authority: Authority = authority.rsplit('@').next()?.parse().ok()?;
        let port = match authority.port_u16() {
            None if authority.as_str() == authority.host() => Some(if is_https { 443 } else { 80 }),
            port => port,
        };
        let host = authority.host().trim_matches(['[', ']']).to_ascii_lowercase();
        let server = HostPort { host: Some(host).filter(|host| !host.is_empty())?, port: port? };
        let (path, query, fragment) = (format!("/{path}"), query.into(), fragment.into());
        Some(Self { is_https, server, path, query, fragment })
    }

    /// With what a visitor has put after the application's id.
    pub fn extended(mut self, path: &str, query: &str) -> Self {
        let ascii = |text| utf8_percent_encode(text, BARRED);
        if !path.is_empty() {
            self.path = format!("{}/{}", self.path.trim_end_matches('/'), ascii(path));
        }
        let joint = if self.query.is_empty() || query.is_empty() { "" } else { "&" };
        self.query = format!("{}{joint}{}", self.query, ascii(query));
        self
    }

    /// Where a `Location` in the reply to this URL leads.
    pub fn follow(&self, location: &str) -> Option<Self> {
        let (origin, path) = (self.origin(), &self.path);
        let whole = match location.as_bytes() {
            _ if scheme(location).is_some() => location.to_owned(),
            [b'/', b'/', ..] => location[2..].to_owned(),
            [b'/', ..] => format!("{origin}{location}"),
            [] | [b'#', ..] => format!("{origin}{}{location}", self.target()),
            [b'?', ..] => format!("{origin}{path}{location}"),
            _ => format!("{origin}{}/{location}", path.rsplit_once('/')?.0),
        };
        let url = Self::parse(&whole, self.is_https)?;
        Some(Self { path: without_dot_segments(&url.path), ..url })
    }

    /// The scheme, host and port.
    pub fn origin(&self) -> String {
        format!("{}://{}", if self.is_https { "https" } else { "http" }, self.server)
    }

    /// What a request's first line names.
    pub fn target(&self) -> String {
        let joint = if self.query.is_empty() { "" } else { "?" };
        format!("{}{joint}{}", self.path, self.query)
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joint = if self.fragment.is_empty() { "" } else { "#" };
        write!(f, "{}{}{joint}{}", self.origin(), self.target(), self.fragment)
    }
}

/// As in RFC 3986, section 5.2.4.
fn without_dot_segments(path: &str) -> String {
    let mut kept = Vec::new();
    for segment in path.split('/').skip(1) {
        match segment {
            "." => {}
            ".." => drop(kept.pop()),
            _ => kept.push(segment),
        }
    }
    if path.ends_with("/.") || path.ends_with("/..") {
        kept.push("");
    }
    format!("/{}", kept.join("/"))
}

fn scheme(text: &str) -> Option<(&str, &str)> {
    text.split_once("://").filter(|(name, _)| !name.contains(['/', '?', '#']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_visitors_path_and_query_go_after_the_registered_ones() {
        for (registered, path, query, expected) in [
            ("am:4040", "", "", "http://am:4040/"),
            (" HTTP://AM/ui ", "", "a=1", "http://am:80/ui?a=1"),
            ("am:1/ui/?k=v", "jobs/a%2Fb/", "a=1", "http://am:1/ui/jobs/a%2Fb/?k=v&a=1"),
            ("https://u:p@[::1]/ui#/app/1", "", "", "https://[::1]:443/ui#/app/1"),
            ("am:1", "@other/", "", "http://am:1/@other/"),
            (
                "am:1/é x\r\nSet: y?to=http://z",
                "",
                "",
                "http://am:1/%C3%A9%20x%0D%0ASet:%20y?to=http://z",
            ),
        ] {
            assert_eq!(
                Url::parse(registered, false).unwrap().extended(path, query).to_string(),
                expected
            );
        }
        for text in ["", "/ui", "file:///etc", "javascript:alert(1)", "am:65536", "a m:1", ":1"] {
            assert_eq!(Url::parse(text, false), None, "{text}");
        }
    }

    #[test]
    fn a_location_may_be_relative() {
        let url = Url::parse("am:1/a/b?q", false).unwrap();
        for (location, expected) in [
            ("c", "http://am:1/a/c"),
            ("../c/./d/", "http://am:1/c/d/"),
            ("../../..", "http://am:1/"),
            (".", "http://am:1/a/"),
            ("#f", "http://am:1/a/b?q#f"),
            ("?r", "http://am:1/a/b?r"),
            ("/c?to=http://z", "http://am:1/c?to=http://z"),
            ("//other/c", "http://other:80/c"),
            ("https://am:1/", "https://am:1/"),
        ] {
            assert_eq!(url.follow(location).unwrap().to_string(), expected);
        }
    }
}

//! JMX's object names, such as `domain:key=value,key=value`, and patterns of them.

use std::fmt;

const LONGEST_PATTERN: usize = 4096;

/// A bean's name.
#[derive(Clone)]
pub(super) struct Name {
    domain: &'static str,
    /// The values are quoted where they must be.
    properties: Vec<(String, String)>,
}

/// What `qry` selects.
#[derive(Debug)]
pub(super) struct Pattern {
    domain: String,
    properties: Vec<(String, String)>,
    /// Whether a name may have further keys.
    is_open: bool,
}

impl Name {
    pub fn new(domain: &'static str, key: &str, value: &str) -> Self {
        Self { domain, properties: Vec::new() }.with(key, value)
    }

    /// One of the ResourceManager's own.
    pub fn hadoop(name: &str) -> Self {
        Self::new("Hadoop", "service", "ResourceManager").with("name", name)
    }

    pub fn with(mut self, key: &str, value: &str) -> Self {
        let mut value = value.to_owned();
        if value.contains([',', '=', ':', '"', '*', '?', '\n']) {
            for special in ['\\', '"', '*', '?'] {
                value = value.replace(special, &format!("\\{special}"));
            }
            value = format!("\"{}\"", value.replace('\n', "\\n"));
        }
        self.properties.push((key.into(), value));
        self
    }

    /// What Hadoop gives as the `modelerType` of a source of metrics.
    pub fn source(&self) -> String {
        self.to_string().split_once("name=").map(|(_, rest)| rest.into()).unwrap_or_default()
    }

    fn value(&self, key: &str) -> Option<&str> {
        self.properties.iter().find(|(own, _)| own == key).map(|(_, value)| value.as_str())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<_> = self.properties.iter().map(|(key, it)| format!("{key}={it}")).collect();
        write!(f, "{}:{}", self.domain, pairs.join(","))
    }
}

impl Pattern {
    pub fn parse(text: &str) -> Option<Self> {
        let text = if text.is_empty() { "*:*" } else { text };
        let (domain, list) = text.split_once(':').filter(|_| text.len() <= LONGEST_PATTERN)?;
        let mut pattern = Self { domain: domain.into(), properties: Vec::new(), is_open: false };
        let (mut is_quoted, mut is_escaped) = (false, false);
        let is_joint = |c| {
            is_quoted ^= c == '"' && !is_escaped;
            is_escaped = c == '\\' && is_quoted && !is_escaped;
            c == ',' && !is_quoted
        };
        for item in list.split(is_joint) {
            match item.split_once('=') {
                None if item == "*" => pattern.is_open = true,
                Some((key, value)) if is_property(key, value) => {
                    pattern.properties.push((key.into(), value.into()))
                }
                _ => return None,
            }
        }
        (!is_quoted).then_some(pattern)
    }

    pub fn matches(&self, name: &Name) -> bool {
        self.may_match_below(name)
            && self.properties.iter().all(|(key, _)| name.value(key).is_some())
    }

    /// Whether it could match this name with further keys, or without.
    pub fn may_match_below(&self, name: &Name) -> bool {
        let fits = |(key, value): &(String, String)| {
            let wanted = self.properties.iter().find(|(wanted, _)| wanted == key);
            wanted.map_or(self.is_open, |(_, wanted)| is_like(value, wanted))
        };
        is_like(name.domain, &self.domain) && name.properties.iter().all(fits)
    }
}

fn is_property(key: &str, value: &str) -> bool {
    let is_value = value.starts_with('"') || !value.contains(['=', ':']);
    !key.is_empty() && !key.contains([':', '*', '?']) && is_value
}

/// `*` is any text, and `?` any character.
fn is_like(text: &str, pattern: &str) -> bool {
    if !pattern.contains(['*', '?']) {
        return text == pattern;
    }
    let [text, pattern] = [text, pattern].map(|it| it.chars().collect::<Vec<_>>());
    let (mut at, mut wanted, mut last_star) = (0, 0, None);
    while at < text.len() {
        match (pattern.get(wanted), &mut last_star) {
            (Some('*'), _) => (wanted, last_star) = (wanted + 1, Some((at, wanted + 1))),
            (Some(&c), _) if c == '?' || c == text[at] => (at, wanted) = (at + 1, wanted + 1),
            (_, Some((covered, after))) => {
                *covered += 1;
                (at, wanted) = (*covered, *after);
            }
            (_, None) => return false,
        }
    }
    pattern[wanted..].iter().all(|&c| c == '*')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_select_as_in_jmx() {
        let name = Name::hadoop("QueueMetrics").with("q0", "root").with("q1", "a,\"b");
        for (pattern, matches) in [
            ("", true),
            (&*name.to_string(), true),
            ("H?d*p:name=Queue*,*", true),
            ("*:*,q0=root", true),
            ("Hadoop:q1=*,q0=root,name=QueueMetrics,service=*", true),
            ("Hadoop:service=ResourceManager,name=QueueMetrics,q0=root", false),
            ("Hadoop:q2=*,*", false),
            ("Hadoop:name=*Metric,*", false),
            ("java.lang:*", false),
        ] {
            assert_eq!(Pattern::parse(pattern).unwrap().matches(&name), matches, "{pattern}");
        }
        for text in ["Hadoop", "Hadoop:", "a:b", "a:b=c,", "a:=c", "a:b=\"c", "a:b=c=d"] {
            assert!(Pattern::parse(text).is_none(), "{text}");
        }
    }
}

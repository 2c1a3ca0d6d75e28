//! `hadoop.security.auth_to_local`: from a principal to a user's short name.

use std::sync::{Arc, LazyLock};

use regex::{Captures, Regex, RegexBuilder};

use crate::text::quote;

const MAX_RULES: usize = 10_000;
const MAX_RULE_BYTES: usize = 4096;
const MAX_REGEX_BYTES: usize = 1 << 20;

/// One rule, at the start of a text.
static RULE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x) ^(?: DEFAULT
        | RULE:\[ (?<parts>[0-9]+) : (?<format>[^\]]*) \]
          (?: \( (?<filter>[^)]*) \) )?
          (?: s/ (?<from>[^/]*) / (?<to>[^/]*) / (?<all>g)? )?
        ) /? (?<lower>L)?";
    Regex::new(pattern).expect("a valid pattern")
});

/// The rules, of which the first that matches decides. Clones share them.
#[derive(Clone, Debug)]
pub struct AuthToLocal {
    text: Arc<str>,
    rules: Arc<[Rule]>,
    /// The mechanism `MIT`: a name that no rule matches stays whole, and `@` and `/` may remain.
    pub is_lenient: bool,
}

#[derive(Debug)]
enum Rule {
    /// The first part of a name in the default realm.
    Default,
    Rewrite(Rewrite),
}

#[derive(Debug)]
struct Rewrite {
    /// Those of the names that it is for, without the realm.
    parts: usize,
    format: Vec<Piece>,
    filter: Option<Regex>,
    substitution: Option<Substitution>,
    to_lower_case: bool,
}

#[derive(Debug)]
struct Substitution {
    from: Regex,
    to: Vec<Piece>,
    everywhere: bool,
}

#[derive(Debug)]
enum Piece {
    Char(char),
    /// `$1`: a part of the name, or a group of a match.
    Numbered(usize),
}

impl AuthToLocal {
    /// Reads rules that are apart by white space.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (mut rules, mut rest) = (Vec::new(), text.trim());
        while !rest.is_empty() {
            if rules.len() == MAX_RULES {
                return Err(format!("there are more than {MAX_RULES} rules"));
            }
            let line = quote(rest.lines().next().unwrap_or_default());
            let fault = |cause| format!("rule {}, {line}, {cause}", rules.len() + 1);
            let found = RULE.captures(rest).ok_or_else(|| {
                fault("is neither DEFAULT nor RULE:[n:format](regex)s/from/to/".to_owned())
            })?;
            let rule = Rule::new(&found).map_err(fault)?;
            rules.push(rule);
            rest = rest[found[0].len()..].trim_start();
        }
        Ok(Self { text: text.into(), rules: rules.into(), is_lenient: false })
    }

    /// Whether a name's fate can depend on the default realm.
    pub fn needs_default_realm(&self) -> bool {
        self.rules.iter().any(|rule| matches!(rule, Rule::Default))
    }

    /// The short name, or why there is none. One that is no principal stays as it is.
    pub fn short_name(&self, name: &str, default_realm: &str) -> Result<String, String> {
        let (local, realm) = name.split_once('@').map_or((name, None), |(a, b)| (a, Some(b)));
        // `$0` is the realm.
        let parts: Vec<_> =
            [realm.unwrap_or_default()].into_iter().chain(local.split('/')).collect();
        let is_principal = parts.len() <= 3
            && !parts[1..].contains(&"")
            && realm.is_none_or(|realm| !realm.is_empty() && !realm.contains(['/', '@']));
        match (is_principal, realm) {
            (false, Some(_)) => return Err(format!("{} is not a Kerberos name", quote(name))),
            (_, None) if !is_principal || parts.len() == 2 => return Ok(name.to_owned()),
            _ => {}
        }
        let apply = |rule: &Rule| match rule {
            Rule::Default => (realm == Some(default_realm)).then(|| parts[1].to_owned()),
            Rule::Rewrite(rewrite) => rewrite.apply(&parts),
        };
        let fault = |what| Err(format!("hadoop.security.auth_to_local {what} {}", quote(name)));
        match self.rules.iter().find_map(apply) {
            None if self.is_lenient => Ok(name.to_owned()),
            None => fault("has no rule for".to_owned()),
            Some(short) if short.is_empty() || !self.is_lenient && short.contains(['/', '@']) => {
                fault(format!("gives {}, which is no user's name, for", quote(&short)))
            }
            Some(short) => Ok(short),
        }
    }
}

/// Hadoop's rules without Kerberos: the first part of any name.
impl Default for AuthToLocal {
    fn default() -> Self {
        Self::parse("RULE:[1:$1] RULE:[2:$1]").expect("valid rules")
    }
}

impl PartialEq for AuthToLocal {
    fn eq(&self, other: &Self) -> bool {
        (&self.text, self.is_lenient) == (&other.text, other.is_lenient)
    }
}

impl Eq for AuthToLocal {}

impl Rule {
    fn new(found: &Captures<'_>) -> Result<Self, String> {
        let text = |name| found.name(name).map(|part| part.as_str());
        let Some(parts) = text("parts") else {
            return Ok(Self::Default);
        };
        if found[0].len() > MAX_RULE_BYTES {
            return Err(format!("is longer than {MAX_RULE_BYTES} bytes"));
        }
        let parts = parts.parse().map_err(|_| "is for names of too many parts")?;
        let substitution = |from| {
            let from = compile(from, false)?;
            let to = pieces(&found["to"], from.captures_len() - 1, true)?;
            Ok::<_, String>(Substitution { from, to, everywhere: text("all").is_some() })
        };
        Ok(Self::Rewrite(Rewrite {
            parts,
            format: pieces(&found["format"], parts, false)?,
            filter: text("filter").map(|filter| compile(filter, true)).transpose()?,
            substitution: text("from").map(substitution).transpose()?,
            to_lower_case: text("lower").is_some(),
        }))
    }
}

impl Rewrite {
    fn apply(&self, parts: &[&str]) -> Option<String> {
        let name =
            (parts.len() - 1 == self.parts).then(|| fill(&self.format, |index| parts[index]));
        let mut name =
            name.filter(|name| self.filter.as_ref().is_none_or(|it| it.is_match(name)))?;
        if let Some(Substitution { from, to, everywhere }) = &self.substitution {
            let replace = |found: &Captures<'_>| {
                fill(to, |index| found.get(index).map_or("", |it| it.as_str()))
            };
            name = from.replacen(&name, usize::from(!everywhere), replace).into_owned();
        }
        Some(if self.to_lower_case { name.to_lowercase() } else { name })
    }
}

/// A text with `$0` to `$highest`. As in Java's replacements, a further digit belongs to a number
/// only if that stays in range.
fn pieces(text: &str, highest: usize, has_escapes: bool) -> Result<Vec<Piece>, String> {
    let (mut pieces, mut chars) = (Vec::new(), text.chars().peekable());
    while let Some(next) = chars.next() {
        pieces.push(match next {
            '\\' if has_escapes => Piece::Char(chars.next().ok_or("ends in a backslash")?),
            '$' => {
                let mut number = None::<usize>;
                while let Some(digit) = chars.peek().and_then(|next| next.to_digit(10))
                    && let longer =
                        number.unwrap_or(0).saturating_mul(10).saturating_add(digit as usize)
                    && longer <= highest
                {
                    number = chars.next().map(|_| longer);
                }
                Piece::Numbered(
                    number.ok_or(format!("has a $ that is not one of $0 to ${highest}"))?,
                )
            }
            other => Piece::Char(other),
        });
    }
    Ok(pieces)
}

fn fill<'a>(pieces: &[Piece], numbered: impl Fn(usize) -> &'a str) -> String {
    let mut text = String::new();
    for piece in pieces {
        match *piece {
            Piece::Char(plain) => text.push(plain),
            Piece::Numbered(index) => text.push_str(numbered(index)),
        }
    }
    text
}

/// Java's syntax, with `\Q...\E` but without look-around and back-references.
fn compile(java: &str, must_match_whole: bool) -> Result<Regex, String> {
    let (mut pattern, mut rest) = (String::new(), java);
    while let Some((plain, escaped)) = rest.split_once('\\') {
        pattern += plain;
        let (sign, after) = escaped.split_at(escaped.chars().next().map_or(0, char::len_utf8));
        rest = after;
        match sign {
            "Q" => {
                let quoted;
                (quoted, rest) = after.split_once("\\E").unwrap_or((after, ""));
                pattern += &regex::escape(quoted);
            }
            // Java's classes are of ASCII alone.
            "w" => pattern += "[0-9A-Za-z_]",
            "d" => pattern += "[0-9]",
            _ if sign.chars().all(|sign| sign.is_ascii_alphanumeric()) => {
                pattern += &format!("\\{sign}")
            }
            _ => pattern += &regex::escape(sign),
        }
    }
    pattern += rest;
    if must_match_whole {
        pattern = format!("^(?:{pattern})$");
    }
    RegexBuilder::new(&pattern).size_limit(MAX_REGEX_BYTES).build().map_err(|error| {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("has the regular expression {}: {cause}", quote(java))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const RULES: &str = r"
        RULE:[2:$1@$0](nm@HOME)s/.*/yarn/
        RULE:[1:$1@$0](.*@\QAD.EXAMPLE\E$)s/@\QAD.EXAMPLE\E$///L
        RULE:[2:$1;$2](^.*;admin$)s/(.)(.*);admin$/$2$10\$/
        RULE:[1:$1@$0](.*\@DOTS)s/[.@]/_/g RULE:[1:$1@$0](.*@WHOLE)
        RULE:[1:$0](GONE)s/.*//
        DEFAULT";

    #[test]
    fn the_first_rule_that_matches_decides() {
        let rules = AuthToLocal::parse(&RULES.replace('\n', "\r\n")).unwrap();
        for (name, short) in [
            ("nm/host@HOME", "yarn"),
            ("xnm/host@HOME", "xnm"),
            ("Ann@AD.EXAMPLE", "ann"),
            ("joe/admin@ANY", "oej0$"),
            ("a.b.c@DOTS", "a_b_c_DOTS"),
            ("Bob@HOME", "Bob"),
            ("plain", "plain"),
            ("a/b/c", "a/b/c"),
        ] {
            assert_eq!(rules.short_name(name, "HOME").as_deref(), Ok(short));
        }
        for name in [
            "ann@ADxEXAMPLE",
            "ann@AWAY",
            "a/b",
            "a@WHOLE",
            "a@GONE",
            "a@b@HOME",
            "@HOME",
            "a/b/c@HOME",
        ] {
            assert!(rules.short_name(name, "HOME").is_err(), "{name}");
        }
        let lenient = AuthToLocal { is_lenient: true, ..rules };
        for name in ["ann@AWAY", "a@WHOLE"] {
            assert_eq!(lenient.short_name(name, "HOME").as_deref(), Ok(name));
        }
    }

    #[test]
    fn a_bad_rule_is_named() {
        for bad in [
            "default",
            "RULE:[1:$2]",
            "RULE:[1:$1]([)",
            "RULE:[1:$1]s/a/$1/",
            "RULE:[1:$1]s/a(?=b)//",
        ] {
            let error = AuthToLocal::parse(&format!("DEFAULT\n{bad}\nDEFAULT")).unwrap_err();
            assert!(error.starts_with(&format!("rule 2, {bad:?}")), "{error}");
        }
    }
}

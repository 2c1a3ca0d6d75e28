//! Other people's text, as messages and terminals show it.

const SHOWN_CHARS: usize = 200;

/// For a message: in quotes, escaped, and cut short.
pub fn quote(text: &str) -> String {
    format!("{:?}", shorten(text))
}

pub(crate) fn shorten(text: &str) -> String {
    match text.char_indices().nth(SHOWN_CHARS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// Escapes what could drive a terminal, or reorder the text around it.
pub fn printable(text: &str) -> String {
    let mut shown = String::new();
    for c in text.chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || c.is_control() && c != '\t' {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Such as `1 node` and `2 nodes`.
pub fn counted(number: impl ToString, noun: &str) -> String {
    let number = number.to_string();
    let ending = if number == "1" { "" } else { "s" };
    format!("{number} {noun}{ending}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        assert_eq!(printable("é\u{1b}[2J\u{202e}\n"), r"é\u{1b}[2J\u{202e}\n");
        assert_eq!(quote(&"é".repeat(201)), format!("\"{}...\"", "é".repeat(200)));
    }
}

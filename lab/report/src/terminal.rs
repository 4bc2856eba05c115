//! Users' text on a terminal, where a control character could move the cursor, hide a line or forge one.

/// For text that must stay on one line.
pub fn line(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() }).collect()
}

/// For a message of several lines.
pub fn lines(text: &str) -> String {
    Vec::from_iter(text.split('\n').map(|one| line(&one.replace('\t', "    ")))).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelt_out() {
        assert_eq!(line("é\x1b[2J\r\nMet\u{9b}"), r"é\u{1b}[2J\r\nMet\u{9b}");
        assert_eq!(lines("a\x07\nb"), "a\\u{7}\nb");
    }
}

//! Cuts SQL into statements without compiling it, which is impossible before the earlier ones have run.

/// Each statement with its semicolon, and the offset at which it starts. Comments between them are left out.
pub fn statements(script: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut tokens = tokens(script);
    std::iter::from_fn(move || {
        let (start, first) = tokens.find(|&(_, token)| token != ";")?;
        let (mut opening, mut last_two, mut end) = (vec![first], ["", first], start + first.len());
        for (offset, token) in tokens.by_ref() {
            end = offset + token.len();
            // The body of a trigger has semicolons of its own.
            let closed = last_two[0] == ";" && last_two[1].eq_ignore_ascii_case("end");
            if token == ";" && (closed || !is_trigger(&opening)) {
                break;
            }
            if opening.len() < 4 {
                opening.push(token);
            }
            last_two = [last_two[1], token];
        }
        Some((start, &script[start..end]))
    })
}

fn is_trigger(opening: &[&str]) -> bool {
    let optional = |word: &&&str| ["explain", "temp", "temporary"].iter().any(|known| known.eq_ignore_ascii_case(word));
    let mut words = opening.iter().filter(|word| !optional(word));
    ["create", "trigger"].iter().all(|known| words.next().is_some_and(|word| known.eq_ignore_ascii_case(word)))
}

/// Each with its offset. Spaces and comments are left out.
pub(crate) fn tokens(script: &str) -> impl Iterator<Item = (usize, &str)> {
    let in_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || !byte.is_ascii();
    let mut offset = 0;
    std::iter::from_fn(move || {
        loop {
            let rest = &script[offset..];
            let through =
                |from: usize, close: &str| rest[from..].find(close).map_or(rest.len(), |at| from + at + close.len());
            let run = |from: usize, fits: &dyn Fn(u8) -> bool| {
                from + rest.bytes().skip(from).take_while(|&byte| fits(byte)).count()
            };
            // A quote that is doubled stands for itself.
            let quoted = |quote: &str| {
                let mut end = through(1, quote);
                while rest[end..].starts_with(quote) {
                    end = through(end + 1, quote);
                }
                end
            };
            let (length, matters) = match rest.as_bytes() {
                [] => return None,
                [b'-', b'-', ..] => (through(2, "\n"), false),
                [b'/', b'*', ..] => (through(2, "*/"), false),
                [0xef, 0xbb, 0xbf, ..] => (3, false),
                [b'\'' | b'"' | b'`', ..] => (quoted(&rest[..1]), true),
                [b'[', ..] => (through(1, "]"), true),
                [first, ..] if in_word(*first) => (run(0, &in_word), true),
                [b'?', ..] => (run(1, &|byte| byte.is_ascii_digit()), true),
                [b':' | b'@', ..] => (run(1, &in_word), true),
                [first, ..] => (1, !first.is_ascii_whitespace()),
            };
            offset += length;
            if matters {
                return Some((offset - length, &rest[..length]));
            }
        }
    })
}

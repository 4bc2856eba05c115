//! What an edit may hold.
//!
//! Statements such as `log`, `mrtdump` and `protocol` name files, and change more than a router's policy. BIRD's filter
//! language does neither. So an edit is cut into its top-level statements, and each must be of that language.

use edgelab_control::filter::{MAX_BYTES, Refusal};

const ALLOWED: [&str; 3] = ["function", "filter", "define"];

/// A word, a string or a sign, with the number of its line.
type Token<'a> = (usize, &'a str);

/// Refuses all but functions, filters, definitions, and the statements that `original` has word for word.
pub fn screen(edit: &str, original: &str) -> Result<(), Refusal> {
    if edit.len() > MAX_BYTES {
        return Err(Refusal {
            line: None,
            column: None,
            message: format!("it is larger than {} KiB", MAX_BYTES >> 10),
        });
    }
    let (edit, original) = (tokens(edit)?, tokens(original).unwrap_or_default());
    // BIRD takes it anywhere, even inside a function.
    if let Some(&(line, _)) = edit.iter().find(|(_, word)| word.eq_ignore_ascii_case("include")) {
        return refuse(line, "an edit cannot `include` another file");
    }
    let known = statements(&original);
    let is_known = |new: &[Token]| known.iter().any(|old| old.iter().map(|t| t.1).eq(new.iter().map(|t| t.1)));
    for statement in statements(&edit) {
        let (line, first) = statement[0];
        if first == "}" {
            return refuse(line, "this `}` closes nothing");
        } else if first != ";" && !ALLOWED.contains(&first) && !is_known(statement) {
            return refuse(
                line,
                &format!(
                    "an edit may hold only `function`, `filter` and `define`, and this starts with `{first}`. Other \
                     statements belong in the topology's `bird:` file; a rule for routes \
                     belongs inside on_import or on_export"
                ),
            );
        } else if length(statement).is_none() {
            let end = if first == "define" { ";" } else { "}" };
            return refuse(line, &format!("the `{first}` that starts here lacks its closing `{end}`"));
        } else if let Some((line, name)) = call_to_itself(statement) {
            return refuse(line, &format!("`{name}` calls itself, and BIRD would crash if that went too deep"));
        }
    }
    Ok(())
}

/// BIRD knows a function only from its definition on, so there is no other kind of recursion.
fn call_to_itself<'a>(statement: &[Token<'a>]) -> Option<Token<'a>> {
    let [(_, "function"), (_, name), rest @ ..] = statement else { return None };
    rest.windows(2).find(|pair| pair[0].1 == *name && pair[1].1 == "(").map(|pair| pair[0])
}

fn refuse<T>(line: usize, message: &str) -> Result<T, Refusal> {
    Err(Refusal { line: Some(line), column: None, message: message.into() })
}

fn statements<'a>(mut tokens: &'a [Token<'a>]) -> Vec<&'a [Token<'a>]> {
    let mut statements = Vec::new();
    while !tokens.is_empty() {
        let statement;
        (statement, tokens) = tokens.split_at(length(tokens).unwrap_or(tokens.len()));
        statements.push(statement);
    }
    statements
}

/// How many tokens the first statement has, if it ends.
fn length(tokens: &[Token]) -> Option<usize> {
    let first = tokens.first()?.1;
    if first == "define" {
        // Its braces are those of a prefix pattern, and end nothing.
        return tokens.iter().position(|&(_, token)| token == ";").map(|at| at + 1);
    }
    // These declare their variables, each with a semicolon, before their body.
    let needs_body = ["function", "filter"].contains(&first);
    let mut depth = 0;
    let is_last = |&(_, token): &Token| {
        depth += i32::from(token == "{") - i32::from(token == "}");
        depth <= 0 && (token == "}" || (token == ";" && !needs_body))
    };
    tokens.iter().position(is_last).map(|at| at + 1)
}

/// Cuts the text where BIRD does. Whatever the two might read differently is refused.
fn tokens(text: &str) -> Result<Vec<Token<'_>>, Refusal> {
    let is_letter = |c: char| c.is_ascii_alphanumeric() || c == '_';
    if let Some(at) = text.find(|c: char| c.is_control() && !matches!(c, '\n' | '\t')) {
        return refuse(1 + text[..at].matches('\n').count(), "this line holds a control character");
    }
    let (mut tokens, mut rest, mut line) = (Vec::new(), text, 1);
    while let Some(first) = rest.chars().next() {
        let is_comment = first == '#' || rest.starts_with("/*");
        let length = match first {
            '#' => rest.find('\n').unwrap_or(rest.len()),
            '/' if is_comment => match rest[2..].find("*/") {
                Some(at) => at + 4,
                None => return refuse(line, "the comment that starts here never ends"),
            },
            '"' => match rest[1..].find(['"', '\n']) {
                Some(at) if rest[1 + at..].starts_with('"') => at + 2,
                _ => return refuse(line, "a string must end on the line where it starts"),
            },
            _ if is_letter(first) => rest.find(|c| !is_letter(c)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        let token;
        (token, rest) = rest.split_at(length);
        if !is_comment && !first.is_ascii_whitespace() {
            tokens.push((line, token));
        }
        line += token.matches('\n').count();
    }
    Ok(tokens)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_filter_language_passes() {
        let text = "define SMALL = [ 192.0.2.0/24{25,32} ]; # log \"x\" all;\n\
                    function f(int a; int b) int c; { if net ~ SMALL then { print \"} include\"; } };\n\
                    /* protocol } */ filter g int n; { case n { 1: accept; else: reject; } }";
        assert_eq!(screen(text, ""), Ok(()));
    }

    #[test]
    fn all_else_is_refused_at_its_line() {
        for second_line in [
            "log \"out\" all;",
            "mrtdump \"out\";",
            "protocol mrt { filename \"out\"; }",
            "define A = 1; log \"out\" all;",
            "define A = [ 10.0.0.0/8{8,9} ]; log \"out\" all;",
            "function f() { print \"{\"; } log \"out\" all;",
            "function f() { /* { */ } log \"out\" all;",
            "function f() { print \"#\"; } log \"out\" all;",
            "function f() { print \"\\\"; } log \"out\" all; # \"; }",
            "function f() { include \"other\"; }",
            "function f() { } }",
            "function f() { f(); }",
            "function f() {",
            "define A = 1",
            "define A = \"open\n\";",
            "/*/ open",
            "# \r log \"out\" all;",
        ] {
            let refusal = screen(&format!("define FINE = 1;\n{second_line}"), "").expect_err(second_line);
            assert_eq!(refusal.line, Some(2), "{second_line}");
        }
    }

    #[test]
    fn a_statement_of_the_topologys_may_stay_but_not_change() {
        let original = "protocol static extra { ipv4; route 203.0.113.0/24 blackhole; }\nlog \"a\" all;";
        assert_eq!(screen(&original.replace("; ", ";\n  "), original), Ok(()));
        assert!(screen(&original.replace("/24", "/25"), original).is_err());
        assert!(screen(&original.replace("\"a\"", "\"b\""), original).is_err());
    }
}

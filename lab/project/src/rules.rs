//! Which imported files are Wasm, text or bytes, and not code.

use std::path::Path;

use edgelab_bundle::ModuleKind;
use glob::{Pattern, PatternError};

const DEFAULTS: [(ModuleKind, &[&str]); 3] = [
    (ModuleKind::Text, &["*.txt", "*.html", "*.sql"]),
    (ModuleKind::Data, &["*.bin"]),
    (ModuleKind::Wasm, &["*.wasm"]),
];

/// One of the config's `rules`.
#[derive(Clone, Debug)]
pub struct Rule {
    pub kind: ModuleKind,
    pub globs: Vec<Pattern>,
    /// Whether later rules of this kind still count, the default one among them.
    pub fallthrough: bool,
}

/// A pattern for the end of a path. As in wrangler, one `*` crosses folders too.
pub fn glob(text: &str) -> Result<Pattern, PatternError> {
    let text = text.trim_start_matches("./").trim_end_matches("?module");
    Pattern::new(&format!("*/{}", text.replace("**/", "").replace("**", "*")))
}

/// The config's rules, and then the default ones.
pub struct Rules(Vec<Rule>);

impl Rules {
    pub fn new(own: &[Rule]) -> Self {
        let defaults = DEFAULTS.map(|(kind, globs)| {
            let globs = globs.iter().map(|text| glob(text).expect("the pattern is valid")).collect();
            Rule { kind, globs, fallthrough: true }
        });
        Self([own, &defaults].concat())
    }

    /// `None` for a file that no rule names.
    pub fn kind_of(&self, path: &Path) -> Result<Option<ModuleKind>, &'static str> {
        let mut hidden = false;
        for (index, rule) in self.0.iter().enumerate() {
            if rule.globs.iter().any(|glob| glob.matches_path(path)) {
                if self.0[..index].iter().all(|earlier| earlier.kind != rule.kind || earlier.fallthrough) {
                    return Ok(Some(rule.kind));
                }
                hidden = true;
            }
        }
        if hidden {
            Err("an earlier rule of the same type hides its rule: give that `fallthrough = true`")
        } else {
            Ok(None)
        }
    }
}

//! Taking values out of a config's tree, and gathering all that is wrong with them.

use std::collections::HashSet;
use std::fmt::Display;
use std::ops::RangeInclusive;

use edgelab_base::suggest::nearest;
use edgelab_topology::Source;
use edgelab_topology::yaml::quote;
use serde_json::Value as Json;

use super::Config;
use super::tree::{Node, Value};
use crate::{Error, Options, files};

/// A config that is being read. A method that finds the wrong kind of value records that, and gives none.
pub struct Reader<'a> {
    pub config: Config,
    pub options: &'a Options,
    /// The names of the bindings so far.
    pub claimed: HashSet<String>,
    source: &'a Source,
    errors: Vec<(usize, String)>,
    warnings: Vec<(usize, String)>,
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a Source, options: &'a Options) -> Self {
        let config = Config { is_from_a_file: true, ..Config::default() };
        Self { config, options, claimed: HashSet::new(), source, errors: Vec::new(), warnings: Vec::new() }
    }

    pub fn finish(self) -> Result<Config, Error> {
        let in_order = |mut found: Vec<(usize, String)>| -> Vec<String> {
            found.sort();
            found.iter().map(|(offset, text)| format!("{}: {text}", files::place(self.source, *offset))).collect()
        };
        if !self.errors.is_empty() {
            return Err(Error::BadInput(in_order(self.errors).join("\n")));
        }
        Ok(Config { warnings: in_order(self.warnings), ..self.config })
    }

    pub fn place(&self, node: &Node) -> String {
        files::place(self.source, node.offset)
    }

    /// `what` continues a sentence that begins with the setting's name.
    pub fn refuse(&mut self, node: &Node, what: impl Display) {
        self.errors.push((node.offset, format!("{} {what}", quote(&node.path))));
    }

    pub fn warn(&mut self, node: &Node, what: impl Display) {
        self.warnings.push((node.offset, format!("{} {what}", quote(&node.path))));
    }

    /// A near miss is a typo. Anything else may be newer than this program, and wrangler only warns too.
    pub fn unknown<'k>(&mut self, node: &Node, known: impl IntoIterator<Item = &'k str>) {
        match nearest(&node.key, known) {
            Some(meant) => self.refuse(node, format_args!("is not a setting; did you mean `{meant}`?")),
            None => self.warn(node, "is not a setting that edgelab knows, and is ignored"),
        }
    }

    fn expect<T>(&mut self, node: &Node, found: Option<T>, kind: impl Display) -> Option<T> {
        if found.is_none() {
            self.refuse(node, format_args!("must be {kind}"));
        }
        found
    }

    pub fn text<'n>(&mut self, node: &'n Node) -> Option<&'n str> {
        self.expect(node, scalar(node).and_then(Json::as_str), "a string")
    }

    /// A string that names something, and so has a length that any store can hold.
    pub fn name<'n>(&mut self, node: &'n Node) -> Option<&'n str> {
        let name = Some(self.text(node)?).filter(|name| (1..=255).contains(&name.len()));
        self.expect(node, name, "from 1 to 255 bytes long")
    }

    /// One of a few words.
    pub fn choice<'n>(&mut self, node: &'n Node, words: &[&str]) -> Option<&'n str> {
        let word = Some(self.text(node)?).filter(|word| words.contains(word));
        self.expect(node, word, format_args!("one of `{}`", words.join("`, `")))
    }

    pub fn flag(&mut self, node: &Node) -> Option<bool> {
        self.expect(node, scalar(node).and_then(Json::as_bool), "true or false")
    }

    pub fn number(&mut self, node: &Node, range: RangeInclusive<u32>) -> Option<u32> {
        let whole = scalar(node).and_then(Json::as_f64).filter(|number| number.fract() == 0.0);
        let found = whole.and_then(|number| u32::try_from(number as i64).ok()).filter(|number| range.contains(number));
        self.expect(node, found, format_args!("a whole number from {} to {}", range.start(), range.end()))
    }

    /// Any number from 0 to `most`.
    pub fn seconds(&mut self, node: &Node, most: u32) -> Option<f64> {
        let found = scalar(node).and_then(Json::as_f64).filter(|number| (0.0..=most.into()).contains(number));
        self.expect(node, found, format_args!("a number of seconds from 0 to {most}"))
    }

    pub fn list<'n>(&mut self, node: &'n Node) -> &'n [Node] {
        let found = if let Value::List(items) = &node.value { Some(&items[..]) } else { None };
        self.expect(node, found, "a list").unwrap_or_default()
    }

    pub fn texts(&mut self, node: &Node) -> Vec<String> {
        self.list(node).iter().filter_map(|item| self.text(item).map(str::to_owned)).collect()
    }

    /// The entries of a table whose keys are the user's own.
    pub fn table<'n>(&mut self, node: &'n Node) -> &'n [Node] {
        let found = if let Value::Table(entries) = &node.value { Some(&entries[..]) } else { None };
        self.expect(node, found, "a table of keys and values").unwrap_or_default()
    }

    /// The entries with these keys. Any other is reported.
    pub fn fields<'n, const N: usize>(&mut self, node: &'n Node, keys: [&str; N]) -> [Option<&'n Node>; N] {
        for entry in self.table(node).iter().filter(|entry| !keys.contains(&&*entry.key)) {
            self.unknown(entry, keys);
        }
        keys.map(|key| node.get(key))
    }

    /// The names under these keys, which `table` cannot do without.
    pub fn names<'n, const N: usize>(&mut self, table: &'n Node, keys: [&str; N]) -> [Option<&'n str>; N] {
        keys.map(|key| self.required(table, key).and_then(|node| self.name(node)))
    }

    /// An entry that `table` cannot do without.
    pub fn required<'n>(&mut self, table: &'n Node, key: &str) -> Option<&'n Node> {
        if table.get(key).is_none() && matches!(table.value, Value::Table(_)) {
            self.refuse(table, format_args!("needs a `{key}`"));
        }
        table.get(key)
    }
}

fn scalar(node: &Node) -> Option<&Json> {
    if let Value::Scalar(scalar) = &node.value { Some(scalar) } else { None }
}

pub fn lacking_on_deploy(reader: &mut Reader, node: &Node, what: &str) {
    if reader.options.dev {
        reader.warn(node, format_args!("does nothing under `dev`, and `deploy` refuses it: edgelab has no {what}"));
    } else {
        reader.refuse(node, format_args!("is not supported: edgelab has no {what}"));
    }
}

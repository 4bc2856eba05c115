//! TOML and JSON as one kind of tree, in which every value knows where it was written.

use edgelab_topology::Source;
use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use serde_json::Value as Json;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::Error;
use crate::files::place;

#[derive(Debug)]
pub struct Node {
    /// The keys that lead to it, as in `limits.cpu_ms`.
    pub path: String,
    /// The last of them.
    pub key: String,
    /// Of its key in the text, or of itself in a list.
    pub offset: usize,
    pub value: Value,
}

#[derive(Debug)]
pub enum Value {
    Scalar(Json),
    List(Vec<Node>),
    Table(Vec<Node>),
}

/// Where and why the text is not a tree.
type SyntaxError = (usize, String);

impl Node {
    pub fn parse(source: &Source) -> Result<Self, Error> {
        let root = Self { path: String::new(), key: String::new(), offset: 0, value: Value::Table(Vec::new()) };
        let is_toml = source.name().to_lowercase().ends_with(".toml");
        let parsed = if is_toml { root.parse_toml(source.text()) } else { root.parse_json(source.text()) };
        parsed.map_err(|(offset, why)| {
            let line_start = source.text().bytes().take(offset).rposition(|byte| byte == b'\n').map_or(0, |at| at + 1);
            // Text that is pasted from a web page has them, and no editor shows them.
            let is_pasted = source.text()[line_start..].lines().next().is_some_and(|line| line.contains('\u{a0}'));
            let hint = if is_pasted { "; the line has a no-break space" } else { "" };
            Error::BadInput(format!("{}: {why}{hint}", place(source, offset)))
        })
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        let Value::Table(entries) = &self.value else { return None };
        entries.iter().find(|entry| entry.key == key)
    }

    /// Whether it asks for nothing, as `kv_namespaces = []` does.
    pub fn is_empty(&self) -> bool {
        match &self.value {
            Value::Scalar(scalar) => scalar.is_null(),
            Value::List(items) => items.is_empty(),
            Value::Table(entries) => entries.iter().all(Self::is_empty),
        }
    }

    pub fn to_json(&self) -> Json {
        match &self.value {
            Value::Scalar(scalar) => scalar.clone(),
            Value::List(items) => items.iter().map(Self::to_json).collect(),
            Value::Table(entries) => entries.iter().map(|entry| (entry.key.clone(), entry.to_json())).collect(),
        }
    }

    /// An item has no key, and goes by the path of its list.
    fn child(&self, key: Option<&str>, offset: usize) -> Self {
        let path = match key {
            Some(key) if self.path.is_empty() => key.to_owned(),
            Some(key) => format!("{}.{key}", self.path),
            None => self.path.clone(),
        };
        Self { path, key: key.unwrap_or_default().to_owned(), offset, value: Value::Scalar(Json::Null) }
    }

    fn parse_toml(self, text: &str) -> Result<Self, SyntaxError> {
        let flaw = |error: toml::de::Error| (error.span().map_or(0, |span| span.start), error.message().to_owned());
        self.with_toml(&DeValue::Table(DeTable::parse(text).map_err(flaw)?.into_inner()))
    }

    fn with_toml(self, value: &DeValue) -> Result<Self, SyntaxError> {
        let number = |number: Option<serde_json::Number>| {
            let flaw = || (self.offset, format!("`{}` is not a number that JSON can hold", self.path));
            number.map(|number| Value::Scalar(number.into())).ok_or_else(flaw)
        };
        let value = match value {
            DeValue::String(text) => Value::Scalar(text.as_ref().into()),
            DeValue::Boolean(flag) => Value::Scalar((*flag).into()),
            DeValue::Datetime(date) => Value::Scalar(date.to_string().into()),
            DeValue::Integer(n) => number(i64::from_str_radix(n.as_str(), n.radix()).ok().map(Into::into))?,
            DeValue::Float(n) => number(n.as_str().parse().ok().and_then(serde_json::Number::from_f64))?,
            DeValue::Array(items) => {
                let item = |item: &Spanned<DeValue>| self.child(None, item.span().start).with_toml(item.get_ref());
                Value::List(items.iter().map(item).collect::<Result<_, _>>()?)
            }
            DeValue::Table(table) => {
                let entries = table
                    .iter()
                    .map(|(key, value)| self.child(Some(key.get_ref()), key.span().start).with_toml(value.get_ref()));
                let mut entries: Vec<Self> = entries.collect::<Result<_, _>>()?;
                entries.sort_by_key(|entry| entry.offset);
                Value::Table(entries)
            }
        };
        Ok(Self { value, ..self })
    }

    /// Like wrangler, it takes comments and trailing commas in `.json` too, and nothing else beyond JSON.
    fn parse_json(self, text: &str) -> Result<Self, SyntaxError> {
        let options = jsonc_parser::ParseOptions {
            allow_comments: true,
            allow_trailing_commas: true,
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_unary_plus_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_non_finite_numbers: false,
            allow_extended_string_escapes: false,
        };
        let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &options);
        match parsed.map_err(|error| (error.range().start, error.kind().to_string()))?.value {
            Some(value @ ast::Value::Object(_)) => self.with_json(&value),
            _ => Err((0, "a config is one JSON object".to_owned())),
        }
    }

    fn with_json(self, value: &ast::Value) -> Result<Self, SyntaxError> {
        let value = match value {
            ast::Value::NullKeyword(_) => Value::Scalar(Json::Null),
            ast::Value::StringLit(text) => Value::Scalar(text.value.as_ref().into()),
            ast::Value::BooleanLit(flag) => Value::Scalar(flag.value.into()),
            ast::Value::NumberLit(number) => {
                Value::Scalar(number.value.parse().map_err(|_| (number.start(), "this number is too large".into()))?)
            }
            ast::Value::Array(list) => {
                let items = list.elements.iter().map(|item| self.child(None, item.start()).with_json(item));
                Value::List(items.collect::<Result<_, _>>()?)
            }
            ast::Value::Object(object) => {
                let mut keys = std::collections::HashSet::new();
                let entries = object.properties.iter().map(|property| {
                    let entry = self.child(Some(property.name.as_str()), property.start());
                    if !keys.insert(entry.key.clone()) {
                        return Err((
                            entry.offset,
                            format!("{} is set twice", edgelab_topology::yaml::quote(&entry.path)),
                        ));
                    }
                    entry.with_json(&property.value)
                });
                Value::Table(entries.collect::<Result<_, _>>()?)
            }
        };
        Ok(Self { value, ..self })
    }
}

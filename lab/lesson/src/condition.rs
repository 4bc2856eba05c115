//! Conditions on what a command prints.

use edgelab_topology::yaml::Value;
use serde_json::Value as Json;

const KEYS: &[&str] = &["where", "field", "is", "is_not", "contains", "lacks", "below", "above"];
const MAX_SHOWN: usize = 200;

pub struct Condition {
    /// The fields of the rows that it is about, and their values.
    rows: Vec<(String, String)>,
    field: Option<String>,
    tests: Vec<Test>,
}

enum Test {
    Is(String),
    IsNot(String),
    Contains(String),
    Lacks(String),
    Below(f64),
    Above(f64),
}

impl Condition {
    pub fn read(value: Value) -> Option<Self> {
        // A key with no value would count as absent, and the condition would ask less than it seems to.
        let map = value.filled_map(KEYS)?;
        let text = |value: Value| value.text().map(str::to_owned);
        let part = |value: Value| text(value).filter(|text| !text.is_empty()).or_else(|| value.expected("some text"));
        let number = |value: Value| value.convert("a number", number);
        let rows = map.get("where").map(Value::entries).unwrap_or_default();
        let rows: Vec<_> = rows.into_iter().map(|(field, wanted)| text(field).zip(text(wanted))).collect();
        let field = map.get("field").map_or(Some(None), |value| text(value).map(Some));
        let tests = [
            map.get("is").map(|value| text(value).map(Test::Is)),
            map.get("is_not").map(|value| text(value).map(Test::IsNot)),
            map.get("contains").map(|value| part(value).map(Test::Contains)),
            map.get("lacks").map(|value| part(value).map(Test::Lacks)),
            map.get("below").map(|value| number(value).map(Test::Below)),
            map.get("above").map(|value| number(value).map(Test::Above)),
        ];
        let tests: Vec<Test> = tests.into_iter().flatten().collect::<Option<_>>()?;
        if tests.is_empty() {
            return value.reject("a condition needs a test: `is`, `is_not`, `contains`, `lacks`, `below` or `above`");
        }
        Some(Self { rows: rows.into_iter().collect::<Option<_>>()?, field: field?, tests })
    }

    /// The error says what was found instead.
    pub fn test(&self, output: &str) -> Result<(), String> {
        let subject = self.subject();
        let values = self.pick(output)?;
        if values.is_empty() {
            return Err(format!("nothing was found for {subject}"));
        }
        for value in &values {
            if self.tests.iter().any(|test| !test.applies_to(value)) {
                return Err(format!("{subject} is {}, which leaves nothing to test", shown(value)));
            }
            if let Some(test) = self.tests.iter().find(|test| !test.holds(value)) {
                return Err(format!("{subject} is {}, and should {}", shown(value), test.demand()));
            }
        }
        Ok(())
    }

    fn subject(&self) -> String {
        let rows: Vec<String> = self.rows.iter().map(|(field, value)| format!("{field} {value}")).collect();
        match (&self.field, rows.join(" and ").as_str()) {
            (None, "") => "the output".into(),
            (None, rows) => format!("the row of {rows}"),
            (Some(field), "") => format!("`{field}`"),
            (Some(field), rows) => format!("`{field}` of {rows}"),
        }
    }

    fn pick(&self, output: &str) -> Result<Vec<String>, String> {
        if self.rows.is_empty() && self.field.is_none() {
            return Ok(vec![output.trim().to_owned()]);
        }
        let json = serde_json::from_str(output).map_err(|_| format!("the output is not JSON: {}", shown(output)))?;
        let is_wanted = |row: &&Json| {
            self.rows.iter().all(|(field, wanted)| {
                follow(row, field).is_some_and(|found| found.iter().any(|found| same(&as_text(found), wanted)))
            })
        };
        let names_a_row =
            |field: &str| field.split('.').next().is_some_and(|step| step == "*" || number(step).is_some());
        let rows = match &json {
            Json::Array(rows) if !(self.rows.is_empty() && self.field.as_deref().is_some_and(names_a_row)) => &rows[..],
            whole => std::slice::from_ref(whole),
        };
        let mut values = Vec::new();
        for row in rows.iter().filter(is_wanted) {
            let found = self.field.as_ref().map_or(Some(vec![row]), |field| follow(row, field));
            values.extend(found.ok_or_else(|| format!("there is no {}", self.subject()))?.into_iter().map(as_text));
        }
        Ok(values)
    }
}

impl Test {
    /// Whether the value is evidence. One that is missing has nothing in it, and a list differs from every word.
    fn applies_to(&self, value: &str) -> bool {
        let is_missing = value.is_empty() || value == "null";
        let is_nested =
            |text: &str| serde_json::from_str(text).is_ok_and(|json: Json| json.is_array() || json.is_object());
        match self {
            _ if !self.holds(value) => true,
            Self::IsNot(unwanted) => !is_missing && (!is_nested(value) || is_nested(unwanted) || unwanted == "null"),
            Self::Contains(_) | Self::Lacks(_) => !is_missing,
            Self::Is(_) | Self::Below(_) | Self::Above(_) => true,
        }
    }

    fn holds(&self, value: &str) -> bool {
        match self {
            Self::Is(wanted) => same(value, wanted),
            Self::IsNot(unwanted) => !same(value, unwanted),
            Self::Contains(part) => value.contains(part),
            Self::Lacks(part) => !value.contains(part),
            Self::Below(bound) => number(value).is_some_and(|value| value < *bound),
            Self::Above(bound) => number(value).is_some_and(|value| value > *bound),
        }
    }

    fn demand(&self) -> String {
        match self {
            Self::Is(wanted) => format!("be {}", shown(wanted)),
            Self::IsNot(_) => "be something else".into(),
            Self::Contains(part) => format!("contain {}", shown(part)),
            Self::Lacks(part) => format!("not contain {}", shown(part)),
            Self::Below(bound) => format!("be below {bound}"),
            Self::Above(bound) => format!("be above {bound}"),
        }
    }
}

/// The values at a path such as `servers.*.name`, unless one of them is missing.
fn follow<'a>(json: &'a Json, path: &str) -> Option<Vec<&'a Json>> {
    path.split('.').try_fold(vec![json], |values, step| {
        let children = values.into_iter().map(|value| match (value, step) {
            (Json::Array(items), "*") => Some(items.iter().collect()),
            (Json::Object(fields), "*") => Some(fields.values().collect()),
            (Json::Array(items), _) => Some(vec![items.get(step.parse::<usize>().ok()?)?]),
            _ => Some(vec![value.get(step)?]),
        });
        Some(children.collect::<Option<Vec<Vec<_>>>>()?.concat())
    })
}

fn as_text(json: &Json) -> String {
    json.as_str().map_or_else(|| json.to_string(), str::to_owned)
}

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

fn same(found: &str, wanted: &str) -> bool {
    found == wanted || number(found).is_some_and(|found| Some(found) == number(wanted))
}

/// On one line, and cut short.
fn shown(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(MAX_SHOWN) {
        Some((end, _)) => format!("`{}…`", &line[..end]),
        None if line.is_empty() => "empty".into(),
        None => format!("`{line}`"),
    }
}

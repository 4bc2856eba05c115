//! The SQL functions that a Worker has: SQLite's harmless ones, and the mathematics that our build of it lacks.

use std::f64::consts::PI;

use rusqlite::Connection;
use rusqlite::functions::{Context, FunctionFlags, SubType};
use rusqlite::types::{Value, ValueRef};

use crate::rows::owned;
use crate::{Result, allowance};

const BUILT_IN: &str = "\
    abs changes char coalesce concat concat_ws format glob hex if ifnull iif instr last_insert_rowid length like \
    likelihood likely lower ltrim max min nullif octet_length printf quote random randomblob replace round rtrim sign \
    soundex substr substring total_changes trim typeof unhex unicode unistr unistr_quote unlikely upper zeroblob \
    date time datetime julianday unixepoch strftime timediff current_date current_time current_timestamp \
    avg count group_concat string_agg sum total \
    row_number rank dense_rank percent_rank cume_dist ntile lag lead first_value last_value nth_value \
    -> ->> match highlight bm25 snippet rtreecheck pi \
    sqlite_rename_column sqlite_rename_table sqlite_rename_test sqlite_rename_quotefix sqlite_drop_column \
    sqlite_add_constraint sqlite_drop_constraint sqlite_find_constraint sqlite_fail";

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

#[rustfmt::skip]
const UNARY: [(&str, Unary); 20] = [
    ("acos", f64::acos), ("acosh", f64::acosh), ("asin", f64::asin), ("asinh", f64::asinh), ("atan", f64::atan),
    ("atanh", f64::atanh), ("cos", f64::cos), ("cosh", f64::cosh), ("sin", f64::sin), ("sinh", f64::sinh),
    ("tan", f64::tan), ("tanh", f64::tanh), ("degrees", f64::to_degrees), ("radians", f64::to_radians),
    ("exp", f64::exp), ("sqrt", f64::sqrt), ("ln", |x| positive(x).ln()), ("log", |x| positive(x).log10()),
    ("log10", |x| positive(x).log10()), ("log2", |x| positive(x).log2()),
];
/// These leave an integer as it is.
const ROUNDING: [(&str, Unary); 4] =
    [("ceil", f64::ceil), ("ceiling", f64::ceil), ("floor", f64::floor), ("trunc", f64::trunc)];
#[rustfmt::skip]
const BINARY: [(&str, Binary); 5] = [
    ("atan2", f64::atan2), ("pow", f64::powf), ("power", f64::powf), ("mod", |x, y| x % y),
    ("log", |base, x| positive(x).ln() / positive(base.ln())),
];

/// Functions whose time is the product of their first two arguments' lengths. SQLite cannot interrupt a call, and
/// one on the longest strings would take minutes.
#[rustfmt::skip]
const QUADRATIC: [(&str, i32); 8] = [
    ("instr", 2), ("replace", 3), ("trim", 2), ("ltrim", 2), ("rtrim", 2), ("unhex", 2), ("json_patch", 2),
    ("jsonb_patch", 2),
];
const LARGEST_PRODUCT: usize = 1 << 28;
/// How SQLite marks text as JSON, so that another JSON function does not quote it.
const JSON: SubType = Some(b'J' as u32);

pub(crate) fn is_allowed(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let mathematics = UNARY.iter().chain(&ROUNDING).map(|entry| entry.0).chain(BINARY.iter().map(|entry| entry.0));
    name.starts_with("json") || BUILT_IN.split(' ').chain(mathematics).any(|known| known == name)
}

pub(crate) fn register(connection: &Connection) -> Result<()> {
    let pure = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC | FunctionFlags::SQLITE_INNOCUOUS;
    connection.create_scalar_function("pi", 0, pure, |_| Ok(PI))?;
    for (name, function) in UNARY {
        connection.create_scalar_function(name, 1, pure, move |call| Ok(function(number(call, 0))))?;
    }
    for (name, function) in ROUNDING {
        connection.create_scalar_function(name, 1, pure, move |call| match call.get_raw(0) {
            ValueRef::Integer(whole) => Ok(Value::Integer(whole)),
            _ => Ok(Value::Real(function(number(call, 0)))),
        })?;
    }
    for (name, function) in BINARY {
        connection.create_scalar_function(name, 2, pure, move |call| Ok(function(number(call, 0), number(call, 1))))?;
    }
    for (name, arguments) in QUADRATIC {
        let (flags, subtype) =
            if name == "json_patch" { (pure | FunctionFlags::SQLITE_RESULT_SUBTYPE, JSON) } else { (pure, None) };
        connection.create_scalar_function(name, arguments, flags, move |call| Ok((bounded(name, call)?, subtype)))?;
    }
    Ok(())
}

/// SQLite turns a result of NaN into NULL.
fn number(call: &Context, index: usize) -> f64 {
    match call.get_raw(index) {
        ValueRef::Integer(whole) => whole as f64,
        ValueRef::Real(real) => real,
        ValueRef::Text(text) => String::from_utf8_lossy(text).trim().parse().unwrap_or(f64::NAN),
        ValueRef::Null | ValueRef::Blob(_) => f64::NAN,
    }
}

fn positive(x: f64) -> f64 {
    if x > 0.0 { x } else { f64::NAN }
}

/// Has SQLite's own function of that name do the work, on a connection where it is not replaced.
fn bounded(name: &str, call: &Context) -> rusqlite::Result<Value> {
    thread_local! {
        static PLAIN: rusqlite::Result<Connection> = Connection::open_in_memory().and_then(|plain| {
            plain.set_limit(rusqlite::limits::Limit::SQLITE_LIMIT_LENGTH, crate::rows::LONGEST_VALUE).map(|_| plain)
        });
    }
    let refuse = |why: String| Err(rusqlite::Error::UserFunctionError(why.into()));
    let length = |index| call.get_raw(index).as_bytes().map_or(1, <[u8]>::len);
    if length(0) * length(1) > LARGEST_PRODUCT || allowance::is_spent() {
        return refuse(format!("the arguments of {name}() are too long"));
    }
    PLAIN.with(|plain| {
        let Ok(plain) = plain else { return refuse("out of memory".into()) };
        let places = if call.len() == 2 { "?, ?" } else { "?, ?, ?" };
        let arguments = (0..call.len()).map(|index| call.get_raw(index));
        let mut statement = plain.prepare_cached(&format!("SELECT {name}({places})"))?;
        statement.query_row(rusqlite::params_from_iter(arguments), |row| row.get_ref(0).map(owned))
    })
}

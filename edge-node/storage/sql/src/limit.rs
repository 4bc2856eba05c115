//! `DELETE` and `UPDATE` with `ORDER BY` and `LIMIT`.
//!
//! SQLite parses these only if its parser was generated for them, which that of its released source was not. So we
//! make the change that it would make itself:
//!
//! ```sql
//! DELETE FROM jobs WHERE done ORDER BY age LIMIT 2
//! DELETE FROM jobs WHERE (rowid) IN (SELECT rowid FROM jobs WHERE done ORDER BY age LIMIT 2)
//! ```

use std::borrow::Cow;
use std::collections::HashMap;

use rusqlite::Connection;

use crate::guard::is_among;
use crate::script::tokens;
use crate::{Error, Result};

/// The words that start the clauses, in the order that they must have.
const CLAUSES: [&str; 6] = ["SET", "FROM", "WHERE", "RETURNING", "ORDER", "LIMIT"];

type Token<'a> = (usize, &'a str);

/// A statement's text, in parts.
struct Parts<'a> {
    verb: &'a str,
    /// All that comes before the first clause.
    head: &'a str,
    table: &'a str,
    /// The table with its alias and its `INDEXED BY`.
    source: &'a str,
    /// What the statement calls the table.
    alias: &'a str,
    /// What follows each of the `CLAUSES`.
    clauses: [Option<&'a str>; 6],
}

/// Any other statement comes back as it is, as does one that is malformed, for SQLite to say how.
pub(crate) fn rewrite<'a>(connection: &Connection, sql: &'a str) -> Result<Cow<'a, str>> {
    if parse(sql).is_none() {
        return Ok(sql.into());
    }
    let numbered = number_parameters(sql);
    let Some(Parts { verb, head, table, source, alias, clauses }) = parse(&numbered) else { return Ok(sql.into()) };
    let [set, from, filter, returning, order, limit] = clauses;
    let verb = verb.to_uppercase();
    let limit = limit.ok_or_else(|| Error::Sql(format!("ORDER BY without LIMIT on {verb}: SQLITE_ERROR")))?;
    let key: Vec<_> = key_of(connection, table)?.iter().map(|column| format!("{alias}.{column}")).collect();
    let (key, filter) = (key.join(", "), filter.unwrap_or("1"));
    let clause = |word: &str, text: Option<&str>| text.map(|text| format!(" {word} {text}")).unwrap_or_default();
    // A join can find a row several times, and the outer statement needs its condition too.
    let (joined, once, condition) = match from {
        Some(from) => (format!(", {from}"), format!(" GROUP BY {key}"), format!("({filter}) AND ")),
        None => Default::default(),
    };
    let (set, from, order) = (clause("SET", set), clause("FROM", from), clause("ORDER", order));
    // `main` keeps a common table expression of the same name from taking the table's place.
    let chosen = format!("SELECT {key} FROM main.{source}{joined} WHERE ({filter}){once}{order} LIMIT {limit}");
    Ok(format!("{head}{set}{from} WHERE {condition}({key}) IN ({chosen}){}", clause("RETURNING", returning)).into())
}

/// `None` unless it is a `DELETE` or an `UPDATE` with `ORDER BY` or `LIMIT`.
fn parse(sql: &str) -> Option<Parts<'_>> {
    tokens(sql).next().filter(|(_, first)| is_among(first, ["DELETE", "UPDATE", "WITH", "EXPLAIN"]))?;
    let all = outermost(sql)?;
    let is = |at: usize, word: &str| all.get(at).is_some_and(|(_, token)| token.eq_ignore_ascii_case(word));
    let text = |from: usize, to: usize| (from < to).then(|| &sql[all[from].0..all[to - 1].0 + all[to - 1].1.len()]);
    let verb = all
        .iter()
        .position(|(_, token)| is_among(token, ["DELETE", "UPDATE", "SELECT", "INSERT", "INTO", "CREATE"]))?;
    let mut table = match verb {
        _ if is(verb, "DELETE") && is(verb + 1, "FROM") => verb + 2,
        _ if is(verb, "UPDATE") && is(verb + 1, "OR") => verb + 3,
        _ if is(verb, "UPDATE") => verb + 1,
        _ => return None,
    };
    if is(table + 1, ".") {
        table += 2;
    }
    let (mut clauses, mut end, mut later) = ([None; 6], all.len(), CLAUSES.len());
    for at in (table + 1..all.len()).rev().filter(|&at| !is(at - 1, "DISTINCT")) {
        if let Some(clause) = CLAUSES.iter().position(|word| is(at, word)) {
            *clauses[..later].get_mut(clause)? = Some(text(at + 1, end)?);
            (end, later) = (at, clause);
        }
    }
    let [.., order, limit] = clauses;
    order.or(limit)?;
    let alias = all.get(if is(table + 1, "AS") { table + 2 } else { table })?.1;
    Some(Parts {
        verb: all[verb].1,
        head: text(0, end)?,
        table: all[table].1,
        source: text(table, end)?,
        alias,
        clauses,
    })
}

/// The tokens that are not between parentheses. `None` if those do not match.
fn outermost(sql: &str) -> Option<Vec<Token<'_>>> {
    let (mut found, mut depth) = (Vec::new(), 0_usize);
    for (offset, token) in tokens(sql).filter(|&(_, token)| token != ";") {
        depth = depth.checked_sub(usize::from(token == ")"))?;
        if depth == 0 {
            found.push((offset, token));
        }
        depth += usize::from(token == "(");
    }
    (depth == 0).then_some(found)
}

/// Writes each parameter as `?N`, so that it keeps its number when its clause is moved or repeated.
fn number_parameters(sql: &str) -> String {
    let (mut numbered, mut copied, mut highest, mut named) = (String::new(), 0, 0_u64, HashMap::new());
    for (offset, token) in tokens(sql) {
        let number = match token.as_bytes() {
            [b'?'] => highest + 1,
            [b'?', ..] => token[1..].parse().unwrap_or(u32::MAX).into(),
            [b':' | b'@' | b'$', _, ..] => *named.entry(token).or_insert(highest + 1),
            _ => continue,
        };
        numbered += &format!("{}?{number}", &sql[copied..offset]);
        (copied, highest) = (offset + token.len(), highest.max(number));
    }
    numbered + &sql[copied..]
}

/// The columns that tell a table's rows apart. `table` is as the statement spells it.
fn key_of(connection: &Connection, table: &str) -> Result<Vec<String>> {
    let refused = |why: &str| Error::Sql(format!("{why}: {table}: SQLITE_ERROR"));
    let mut tables = connection.prepare(&format!("PRAGMA main.table_list({table})"))?;
    let about = tables.query_map([], |row| Ok((row.get::<_, String>("type")?, row.get::<_, bool>("wr")?)))?.next();
    let (kind, is_without_rowid) = about.ok_or_else(|| refused("no such table"))??;
    if kind == "view" {
        return Err(refused("LIMIT is not supported in a change to a view"));
    }
    let mut columns = connection.prepare(&format!("PRAGMA main.table_xinfo({table})"))?;
    let columns = columns.query_map([], |row| Ok((row.get::<_, String>("name")?, row.get::<_, bool>("pk")?)))?;
    let columns = columns.collect::<Result<Vec<_>, _>>()?;
    if is_without_rowid {
        let primary = columns.iter().filter(|(_, is_primary)| *is_primary);
        return Ok(primary.map(|(name, _)| format!("\"{}\"", name.replace('"', "\"\""))).collect());
    }
    let is_free = |name: &&str| !columns.iter().any(|(column, _)| column.eq_ignore_ascii_case(name));
    let rowid = ["rowid", "_rowid_", "oid"].into_iter().find(is_free);
    Ok(vec![rowid.ok_or_else(|| refused("LIMIT needs a rowid, and columns have all of its names"))?.into()])
}

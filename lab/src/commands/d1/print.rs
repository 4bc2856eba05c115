//! D1's cells and counts as text for the terminal.

use edge_d1::wire::Cell;
use edge_sql::Value;
/// Stored text must not act on the terminal.
pub use edgelab_report::terminal::line as printable;

pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn text(Cell(value): &Cell) -> String {
    match value {
        Value::Null => "NULL".into(),
        Value::Integer(whole) => whole.to_string(),
        Value::Real(real) => format!("{real:?}"),
        Value::Text(text) => printable(text),
        Value::Blob(bytes) => format!("x'{}'", bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>()),
    }
}

//! The ops of `ctx.storage`. Each names its object, and all but `sync` answer at once.

use std::rc::Rc;

use deno_core::{OpState, op2, v8};
use deno_error::JsErrorBox;

use super::calls::own;
use super::object::Object;
use super::output::OutputGate;
use super::storage::{KeyRange, SqlValue};
use crate::body_ops::bytes_of;
use crate::turn::{self, Turns};

type Result<T> = std::result::Result<T, JsErrorBox>;
type Value<'s> = v8::Local<'s, v8::Value>;

/// As [`own`], for an op whose writes are to be committed when the turn ends.
fn writing(state: &mut OpState, id: u32) -> Result<Rc<Object>> {
    let object = own(state, id)?;
    let written = &mut state.borrow_mut::<Turns>().written;
    if !written.iter().any(|other| other.id == object.id) {
        written.push(object.clone());
    }
    Ok(object)
}

fn text<'s>(scope: &v8::PinScope<'s, '_>, text: &str) -> Value<'s> {
    v8::String::new(scope, text).map_or_else(|| v8::undefined(scope).into(), Into::into)
}

fn buffer<'s>(scope: &v8::PinScope<'s, '_>, bytes: Vec<u8>) -> Value<'s> {
    v8::ArrayBuffer::with_backing_store(scope, &v8::ArrayBuffer::new_backing_store_from_vec(bytes).make_shared()).into()
}

fn array<'s>(scope: &v8::PinScope<'s, '_>, values: impl IntoIterator<Item = Value<'s>>) -> Value<'s> {
    v8::Array::new_with_elements(scope, &values.into_iter().collect::<Vec<_>>()).into()
}

/// The stored bytes, or undefined.
#[op2]
pub fn op_storage_get<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &mut OpState,
    object: u32,
    #[string] key: String,
) -> std::result::Result<v8::Local<'s, v8::Value>, JsErrorBox> {
    let bytes = own(state, object)?.storage.get(&key).map_err(JsErrorBox::generic)?;
    Ok(bytes.map_or_else(|| v8::undefined(scope).into(), |bytes| buffer(scope, bytes)))
}

#[op2(fast)]
pub fn op_storage_put(state: &mut OpState, object: u32, #[string] key: &str, #[buffer] value: &[u8]) -> Result<()> {
    writing(state, object)?.storage.put(key, value).map_err(JsErrorBox::generic)
}

#[op2(fast)]
pub fn op_storage_delete(state: &mut OpState, object: u32, #[string] key: &str) -> Result<bool> {
    writing(state, object)?.storage.delete(key).map_err(JsErrorBox::generic)
}

/// Pairs of a key and its bytes.
#[op2]
pub fn op_storage_list<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &mut OpState,
    object: u32,
    #[serde] range: KeyRange,
) -> std::result::Result<v8::Local<'s, v8::Value>, JsErrorBox> {
    let entries = own(state, object)?.storage.list(&range).map_err(JsErrorBox::generic)?;
    Ok(array(scope, entries.into_iter().map(|(key, bytes)| array(scope, [text(scope, &key), buffer(scope, bytes)]))))
}

#[op2(fast)]
pub fn op_storage_clear(state: &mut OpState, object: u32) -> Result<()> {
    writing(state, object)?.storage.clear().map_err(JsErrorBox::generic)
}

#[op2(fast)]
pub fn op_storage_size(state: &mut OpState, object: u32) -> Result<f64> {
    Ok(own(state, object)?.storage.size() as f64)
}

/// A wait starts once its turn is over, so this one covers the turn's own writes.
#[op2]
pub fn op_storage_sync<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &mut OpState,
    object: u32,
) -> std::result::Result<v8::Local<'s, v8::Promise>, JsErrorBox> {
    let gate = OutputGate(own(state, object)?.storage.clone());
    turn::wait(scope, state, async move { gate.pass().await.map(|()| turn::Done).map_err(JsErrorBox::generic) })
}

/// Here and below, 0 stands for no alarm.
#[op2(fast)]
pub fn op_alarm_get(state: &mut OpState, object: u32) -> Result<f64> {
    Ok(own(state, object)?.storage.alarm().unwrap_or(0) as f64)
}

#[op2(fast)]
pub fn op_alarm_set(state: &mut OpState, object: u32, time: f64) -> Result<()> {
    writing(state, object)?.storage.set_alarm((time > 0.0).then_some(time as u64));
    Ok(())
}

#[op2(fast)]
pub fn op_transaction_begin(state: &mut OpState, object: u32) -> Result<()> {
    writing(state, object)?.storage.begin().map_err(JsErrorBox::generic)
}

#[op2(fast)]
pub fn op_transaction_end(state: &mut OpState, object: u32, keep: bool) -> Result<()> {
    writing(state, object)?.storage.finish(keep).map_err(JsErrorBox::generic)
}

fn parameter(scope: &v8::PinScope, value: Value) -> SqlValue {
    if let Ok(number) = value.try_cast::<v8::Number>() {
        SqlValue::Number(number.value())
    } else if let Ok(text) = value.try_cast::<v8::String>() {
        SqlValue::Text(text.to_rust_string_lossy(scope))
    } else if let Ok(view) = value.try_cast::<v8::ArrayBufferView>() {
        SqlValue::Blob(bytes_of(view))
    } else {
        SqlValue::Null
    }
}

/// Gives `[columns, values, rowsRead, rowsWritten]`.
#[op2]
pub fn op_sql<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &mut OpState,
    object: u32,
    #[string] statements: String,
    parameters: v8::Local<'s, v8::Array>,
) -> std::result::Result<v8::Local<'s, v8::Value>, JsErrorBox> {
    let parameters = (0..parameters.length()).filter_map(|index| parameters.get_index(scope, index));
    let parameters = parameters.map(|value| parameter(scope, value)).collect();
    let object = writing(state, object)?;
    let rows = object.storage.sql(&statements, parameters).map_err(JsErrorBox::generic)?;
    let number = |number: f64| Value::from(v8::Number::new(scope, number));
    let values = rows.values.into_iter().map(|value| match value {
        SqlValue::Null => v8::null(scope).into(),
        SqlValue::Number(value) => number(value),
        SqlValue::Text(value) => text(scope, &value),
        SqlValue::Blob(bytes) => buffer(scope, bytes),
    });
    let columns = array(scope, rows.columns.iter().map(|name| text(scope, name)));
    Ok(array(scope, [columns, array(scope, values), number(rows.read as f64), number(rows.written as f64)]))
}

//! The protocol that esbuild speaks with its JavaScript API, on its standard streams.
//!
//! Unlike its command line, this has plugins, errors as data and output in memory, and it needs no Node.js.
//! It may change in any release, so esbuild is pinned. A packet is its length, its id and a tagged value.

use std::io::{self, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use serde_json::{Map, Value};

const NULL: u8 = 0;
const BOOLEAN: u8 = 1;
const NUMBER: u8 = 2;
const STRING: u8 = 3;
const BYTES: u8 = 4;
const ARRAY: u8 = 5;
const OBJECT: u8 = 6;
/// The lowest bit of an id.
const IS_RESPONSE: u32 = 1;

/// A running esbuild. It also ends by itself when its input closes.
pub struct Service {
    process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Service {
    pub fn start(program: &Path) -> io::Result<Self> {
        let version = Command::new(program).arg("--version").output()?.stdout;
        let flag = format!("--service={}", String::from_utf8_lossy(&version).trim());
        let mut process = Command::new(program).arg(flag).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (input, output) = process.stdin.take().zip(process.stdout.take()).expect("both are piped");
        let mut service = Self { process, input, output: BufReader::new(output) };
        // It begins with its version.
        read_bytes(&mut service.output)?;
        Ok(service)
    }

    /// Makes a request. Until its response comes, `answer` gets the requests that esbuild makes of a plugin.
    pub fn call(&mut self, request: &Value, mut answer: impl FnMut(&Value) -> Value) -> io::Result<Value> {
        self.send(0, request)?;
        loop {
            let packet = read_bytes(&mut self.output)?;
            let mut packet = packet.as_slice();
            let (id, value) = (read_number(&mut packet)?, read_value(&mut packet)?);
            if id & IS_RESPONSE == 0 {
                self.send(id | IS_RESPONSE, &answer(&value))?;
            } else {
                return Ok(value);
            }
        }
    }

    fn send(&mut self, id: u32, value: &Value) -> io::Result<()> {
        let (mut body, mut packet) = (id.to_le_bytes().to_vec(), Vec::new());
        write_value(&mut body, value, false);
        write_bytes(&mut packet, &body);
        self.input.write_all(&packet)
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

fn write_number(to: &mut Vec<u8>, number: usize) {
    to.extend((number as u32).to_le_bytes());
}

fn write_bytes(to: &mut Vec<u8>, bytes: &[u8]) {
    write_number(to, bytes.len());
    to.extend(bytes);
}

/// JSON has no bytes, and esbuild wants them for the `contents` of a file.
fn write_value(to: &mut Vec<u8>, value: &Value, as_bytes: bool) {
    match value {
        Value::Null => to.push(NULL),
        Value::Bool(flag) => to.extend([BOOLEAN, u8::from(*flag)]),
        Value::Number(number) => {
            to.push(NUMBER);
            write_number(to, number.as_i64().unwrap_or_default() as usize);
        }
        Value::String(text) => {
            to.push(if as_bytes { BYTES } else { STRING });
            write_bytes(to, text.as_bytes());
        }
        Value::Array(items) => {
            to.push(ARRAY);
            write_number(to, items.len());
            items.iter().for_each(|item| write_value(to, item, false));
        }
        Value::Object(entries) => {
            to.push(OBJECT);
            write_number(to, entries.len());
            for (key, value) in entries {
                write_bytes(to, key.as_bytes());
                write_value(to, value, key == "contents");
            }
        }
    }
}

fn read_array<const N: usize>(from: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    from.read_exact(&mut bytes).map(|()| bytes)
}

fn read_number(from: &mut impl Read) -> io::Result<u32> {
    read_array(from).map(u32::from_le_bytes)
}

fn read_bytes(from: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; read_number(from)? as usize];
    from.read_exact(&mut bytes).map(|()| bytes)
}

fn read_text(from: &mut impl Read) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&read_bytes(from)?).into_owned())
}

fn read_value(from: &mut impl Read) -> io::Result<Value> {
    Ok(match read_array(from)? {
        [NULL] => Value::Null,
        [BOOLEAN] => (read_array(from)? != [0]).into(),
        [NUMBER] => read_number(from)?.cast_signed().into(),
        [STRING | BYTES] => read_text(from)?.into(),
        [ARRAY] => (0..read_number(from)?).map(|_| read_value(from)).collect::<io::Result<Vec<_>>>()?.into(),
        [OBJECT] => {
            let entries = (0..read_number(from)?).map(|_| Ok((read_text(from)?, read_value(from)?)));
            entries.collect::<io::Result<Map<_, _>>>()?.into()
        }
        [tag] => return Err(io::Error::other(format!("it sent a value of the unknown kind {tag}"))),
    })
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

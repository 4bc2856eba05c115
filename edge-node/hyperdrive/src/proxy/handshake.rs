//! A connection's start, which takes no trip to the database.

use bytes::BytesMut;
use percent_encoding::percent_decode_str;
use pgwire::messages::startup::{Authentication, ParameterStatus, Startup};
use pgwire::messages::{DecodeContext, Message};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};

use super::Fatal;
use crate::protocol::{Frame, Parameters, is_utf8};

/// What a first message has in place of a version.
const CANCEL: [u8; 4] = 80877102u32.to_be_bytes();
const TLS: [u8; 4] = 80877103u32.to_be_bytes();
const GSSAPI: [u8; 4] = 80877104u32.to_be_bytes();

/// What a driver needs to know before it can write a query.
const STATUS: [(&str, &str); 3] =
    [("client_encoding", "UTF8"), ("integer_datetimes", "on"), ("standard_conforming_strings", "on")];

/// The binding's `user` and `password`. They are no secret: its host is.
const USER: &str = "hyperdrive";
const PASSWORD: &[u8] = b"hyperdrive\0";

/// What a client has come for.
pub enum Opening {
    Session(Parameters),
    /// To cancel the statements of the session that has this secret.
    Cancel(u64),
}

/// Reads the client's first message. `None` if it has left.
pub async fn hear(client: &mut DuplexStream, input: &mut BytesMut) -> Result<Option<Opening>, Fatal> {
    loop {
        match input.get(4..).and_then(<[u8]>::first_chunk) {
            Some(&CANCEL) => {
                if let Some(&secret) = input[8..].first_chunk() {
                    return Ok(Some(Opening::Cancel(u64::from_be_bytes(secret))));
                }
            }
            Some(&(TLS | GSSAPI)) => {
                _ = input.split_to(8);
                // The connection never leaves this process.
                client.write_all(b"N").await.map_err(Fatal::violation)?;
                continue;
            }
            Some(_) => {
                if let Some(startup) = Startup::decode(input, &DecodeContext::default()).map_err(Fatal::violation)? {
                    return parameters(startup).map(Opening::Session).map(Some);
                }
            }
            None => {}
        }
        if client.read_buf(input).await.unwrap_or(0) == 0 {
            return Ok(None);
        }
    }
}

fn parameters(startup: Startup) -> Result<Parameters, Fatal> {
    let unsupported = |what: &str| Err(Fatal { code: "0A000", message: format!("Hyperdrive speaks only {what}") });
    if (startup.protocol_number_major, startup.protocol_number_minor) != (3, 0) {
        return unsupported("version 3.0 of the protocol");
    }
    if !startup.parameters.get("client_encoding").is_none_or(|name| is_utf8(name)) {
        return unsupported("the client_encoding UTF8");
    }
    Ok(startup.parameters)
}

/// Takes `user` and `database` out of the parameters. The pool has one login, so a client can ask for no other.
pub async fn log_in(
    client: &mut DuplexStream,
    input: &mut BytesMut,
    parameters: &mut Parameters,
    database: &str,
) -> Result<(), Fatal> {
    let user = parameters.remove("user").unwrap_or_default();
    if user != USER {
        let message = format!("Hyperdrive cannot log in as `{user}`: give the binding's `user`, and then run SET ROLE");
        return Err(Fatal { code: "28000", message });
    }
    // Some drivers do not decode the path of the connection string.
    let is_other = |name: &String| name != database && percent_decode_str(name).decode_utf8_lossy() != database;
    if let Some(other) = parameters.remove("database").filter(is_other) {
        let message = format!("this Hyperdrive binding leads to `{database}`, not to `{other}`: give its `database`");
        return Err(Fatal { code: "3D000", message });
    }
    client.write_all(Frame::encode(&Authentication::CleartextPassword)?.bytes()).await.map_err(Fatal::violation)?;
    loop {
        match Frame::take(input)? {
            Some(answer) if (answer.tag(), answer.body()) == (b'p', PASSWORD) => return Ok(()),
            None if client.read_buf(input).await.unwrap_or(0) > 0 => {}
            _ => return Err(Fatal { code: "28P01", message: "Hyperdrive takes only the binding's `password`".into() }),
        }
    }
}

pub fn welcome(secret: u64) -> Result<Vec<Frame>, Fatal> {
    let mut frames = vec![Frame::encode(&Authentication::Ok)?];
    for (name, value) in STATUS {
        frames.push(Frame::encode(&ParameterStatus::new(name.into(), value.into()))?);
    }
    // No process of the database belongs to this client, so the secret takes the place of a process id too.
    frames.extend([Frame::new(b'K', &secret.to_be_bytes()), Frame::new(b'Z', b"I")]);
    Ok(frames)
}

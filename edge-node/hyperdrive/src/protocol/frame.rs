//! One message of PostgreSQL's protocol, kept as the bytes that it came in, since most are only passed on.

use bytes::{BufMut, Bytes, BytesMut};
use pgwire::error::{ErrorInfo, PgWireError};
use pgwire::messages::response::ErrorResponse;
use pgwire::messages::{DecodeContext, Message};
use postgres_protocol::message::backend::Header;

/// A tag and a length.
const HEAD: usize = 5;
/// A Worker has no room for a longer message.
const LONGEST: usize = 128 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Malformed {
    #[error("a message has an invalid length")]
    Length,
    #[error("a message has {0} bytes, and the limit is {LONGEST}")]
    TooLong(usize),
    #[error(transparent)]
    Content(#[from] PgWireError),
    #[error("a session's state cannot be read: {0}")]
    State(#[from] serde_json::Error),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame(Bytes);

impl Frame {
    /// Our own tags. A proxy must not pass on a client's frame that has one.
    pub const PARAMETERS: u8 = 1;
    pub const RECALL: u8 = 2;
    pub const STATE: u8 = 3;
    pub const CACHEABLE: u8 = 4;

    pub fn new(tag: u8, body: &[u8]) -> Self {
        let mut bytes = BytesMut::with_capacity(HEAD + body.len());
        bytes.put_u8(tag);
        bytes.put_u32(body.len() as u32 + 4);
        bytes.put_slice(body);
        Self(bytes.freeze())
    }

    pub fn encode(message: &impl Message) -> Result<Self, Malformed> {
        let mut bytes = BytesMut::new();
        message.encode(&mut bytes)?;
        Ok(Self(bytes.freeze()))
    }

    /// An `ErrorResponse`, of severity `ERROR` or `FATAL`, with an SQLSTATE.
    pub fn error(severity: &str, code: &str, message: &str) -> Self {
        let error = ErrorInfo::new(severity.into(), code.into(), message.replace('\0', " "));
        Self::encode(&ErrorResponse::from(error)).expect("an error's length is as good as unlimited")
    }

    /// Has the pool prepare the statement of this `Parse` again, in silence.
    pub fn recall(&self) -> Self {
        Self::new(Self::RECALL, self.body())
    }

    /// Takes the first frame out of `buffer`, if it is whole.
    pub fn take(buffer: &mut BytesMut) -> Result<Option<Self>, Malformed> {
        let Some(header) = Header::parse(buffer).map_err(|_| Malformed::Length)? else { return Ok(None) };
        let length = header.len() as usize + 1;
        if length > LONGEST {
            return Err(Malformed::TooLong(length));
        }
        Ok((buffer.len() >= length).then(|| Self(buffer.split_to(length).freeze())))
    }

    pub fn tag(&self) -> u8 {
        self.0[0]
    }

    pub fn body(&self) -> &[u8] {
        &self.0[HEAD..]
    }

    pub fn bytes(&self) -> &Bytes {
        &self.0
    }

    pub fn into_bytes(self) -> Bytes {
        self.0
    }

    /// The caller has looked at the tag.
    pub fn decode<M: Message>(&self) -> Result<M, Malformed> {
        M::decode(&mut BytesMut::from(&self.0[..]), &DecodeContext::default())?.ok_or(Malformed::Length)
    }

    /// Whether this frame from a database or a pool is an error after which it hangs up.
    pub fn is_fatal(&self) -> bool {
        let ends = |(field, value): &(u8, String)| b"SV".contains(field) && matches!(&**value, "FATAL" | "PANIC");
        self.tag() == b'E' && self.decode::<ErrorResponse>().is_ok_and(|error| error.fields.iter().any(ends))
    }
}

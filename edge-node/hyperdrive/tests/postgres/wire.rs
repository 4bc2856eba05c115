//! A client that sends single messages, and reads the answers as short lines of text.

use bytes::{Bytes, BytesMut};
use edge_calls::{Answer, Body};
use edge_hyperdrive::pool::Pool;
use edge_hyperdrive::protocol::{self, Frame, Frames};
use futures::channel::mpsc::{UnboundedSender, unbounded};
use futures::{StreamExt, stream};
use http_body_util::StreamBody;
use pgwire::messages::data::DataRow;
use pgwire::messages::extendedquery::{Bind, Close, Describe, Execute, Parse};
use pgwire::messages::response::ErrorResponse;
use pgwire::messages::simplequery::Query;
use postgres_protocol::message::frontend;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream};
use tokio::net::TcpStream;

fn named(name: &str) -> Option<String> {
    Some(name.into())
}

pub fn query(sql: &str) -> Frame {
    Frame::encode(&Query::new(sql.into())).unwrap()
}

pub fn parse(name: &str, sql: &str) -> Frame {
    Frame::encode(&Parse::new(named(name), sql.into(), vec![])).unwrap()
}

pub fn describe(name: &str) -> Frame {
    Frame::encode(&Describe::new(b'S', named(name))).unwrap()
}

pub fn close(name: &str) -> Frame {
    Frame::encode(&Close::new(b'S', named(name))).unwrap()
}

pub fn bind(name: &str, values: &[&'static str]) -> Frame {
    let values = values.iter().map(|&value| Some(value.into())).collect();
    Frame::encode(&Bind::new(None, named(name), vec![], values, vec![])).unwrap()
}

pub fn execute(rows: i32) -> Frame {
    Frame::encode(&Execute::new(None, rows)).unwrap()
}

pub fn flush() -> Frame {
    Frame::new(b'H', b"")
}

pub fn sync() -> Frame {
    Frame::new(b'S', b"")
}

pub struct Wire {
    to: UnboundedSender<Bytes>,
    from: Frames,
}

impl Wire {
    pub async fn to(pool: &Pool) -> Self {
        Self::with(pool, &[]).await
    }

    pub async fn with(pool: &Pool, parameters: &[(&str, &str)]) -> Self {
        let parameters = parameters.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let (to, frames) = unbounded();
        let response = pool.answer("sin-1".parse().unwrap(), protocol::request("shop", &parameters, frames)).await;
        Self { to, from: Frames::new(response.into_body()) }
    }

    /// Starts a session with a proxy.
    pub async fn over(socket: DuplexStream) -> Self {
        let mut wire = Self::start(socket, "hyperdrive", "shop");
        wire.send([Frame::new(b'p', b"hyperdrive\0")]);
        assert_eq!(wire.until(b'Z').await, "R R K ZI");
        wire
    }

    /// Starts a session with the database itself.
    pub async fn direct(port: u16) -> Self {
        let socket = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
        socket.set_nodelay(true).unwrap();
        let mut wire = Self::start(socket, "trusted", "postgres");
        assert_eq!(wire.until(b'Z').await, "R K ZI");
        wire
    }

    fn start(socket: impl AsyncRead + AsyncWrite + Send + 'static, user: &str, database: &str) -> Self {
        let (reader, mut writer) = tokio::io::split(socket);
        let (to, mut pieces) = unbounded::<Bytes>();
        tokio::spawn(async move {
            while let Some(piece) = pieces.next().await {
                _ = writer.write_all(&piece).await;
            }
        });
        let arriving = stream::unfold(reader, |mut reader| async {
            let mut piece = BytesMut::with_capacity(16 << 10);
            reader.read_buf(&mut piece).await.ok().filter(|&length| length > 0)?;
            Some((Ok(http_body::Frame::data(piece.freeze())), reader))
        });
        let mut startup = BytesMut::new();
        frontend::startup_message([("user", user), ("database", database)], &mut startup).unwrap();
        to.unbounded_send(startup.freeze()).unwrap();
        Self { to, from: Frames::new(Body::new(StreamBody::new(arriving.fuse()))) }
    }

    pub fn send(&self, frames: impl IntoIterator<Item = Frame>) {
        // If the other side has hung up, the answers say so.
        _ = self.to.unbounded_send(frames.into_iter().flat_map(Frame::into_bytes).collect());
    }

    pub fn end(&self) {
        self.to.close_channel();
    }

    /// The answers up to one with the tag `last`, or to the end: tags, but a row's first value and an error's code.
    pub async fn until(&mut self, last: u8) -> String {
        let mut words = Vec::new();
        while let Some(frame) = self.from.next().await.unwrap() {
            words.push(match frame.tag() {
                b'D' => format!("[{}]", String::from_utf8_lossy(&frame.decode::<DataRow>().unwrap().data[4..])),
                b'E' => {
                    let fields = frame.decode::<ErrorResponse>().unwrap().fields;
                    let field = |wanted| &fields.iter().find(|(field, _)| *field == wanted).unwrap().1;
                    format!("{}:{}", field(b'S'), field(b'C'))
                }
                b'Z' => format!("Z{}", char::from(frame.body()[0])),
                b'S' | Frame::STATE | Frame::CACHEABLE => continue,
                tag => char::from(tag).into(),
            });
            if frame.tag() == last {
                break;
            }
        }
        words.join(" ")
    }

    pub async fn ask(&mut self, sql: &str) -> String {
        self.send([query(sql)]);
        self.until(b'Z').await
    }

    pub async fn value(&mut self, expression: &str) -> String {
        let answer = self.ask(&format!("SELECT {expression}")).await;
        let value = answer.strip_prefix("T [").and_then(|rest| rest.rsplit_once("] C Z"));
        value.unwrap_or_else(|| panic!("{expression}: {answer}")).0.into()
    }
}

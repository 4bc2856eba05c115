//! One client's connection: moving bytes between it, the ledger and the line, in both directions at once.

use std::future::pending;
use std::rc::Rc;

use bytes::BytesMut;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::task::spawn_local;

use super::handshake::{self, Opening};
use super::ledger::Ledger;
use super::line::{Line, Loss};
use super::{BUFFER, Fatal, Proxy, Route};
use crate::protocol::{self, Frame, Parameters};

pub async fn serve(proxy: Rc<Proxy>, route: Result<Route, String>, mut client: DuplexStream) {
    let (mut input, mut unsent) = (BytesMut::new(), BytesMut::new());
    let outcome = async {
        let mut parameters = match handshake::hear(&mut client, &mut input).await? {
            Some(Opening::Session(parameters)) => parameters,
            Some(Opening::Cancel(secret)) => {
                let route = proxy.cancellers.borrow().get(&secret).cloned();
                if let Some(Route { peers, node, id, .. }) = route {
                    peers.call(&node, protocol::cancellation(&id, secret)).await.ok();
                }
                return Ok(());
            }
            None => return Ok(()),
        };
        let route = route.map_err(|message| Fatal { code: "3D000", message })?;
        handshake::log_in(&mut client, &mut input, &mut parameters, &route.database).await?;
        let secret = rand::random();
        proxy.cancellers.borrow_mut().insert(secret, route.clone());
        let mut ledger = Ledger::new(proxy.clone(), &route.id, &parameters, route.cache);
        ledger.to_client.extend(handshake::welcome(secret)?.into_iter().map(Frame::into_bytes));
        let mut session = Session {
            route,
            secret,
            parameters,
            ledger,
            line: None,
            input,
            held: Vec::new(),
            held_bytes: 0,
            has_left: false,
        };
        let outcome = session.run(&mut client).await;
        proxy.cancellers.borrow_mut().remove(&secret);
        unsent = session.ledger.to_client;
        outcome
    };
    if let Err(Fatal { code, message }) = outcome.await {
        unsent.extend_from_slice(Frame::error("FATAL", code, &message).bytes());
    }
    client.write_all(&unsent).await.ok();
}

struct Session {
    route: Route,
    secret: u64,
    parameters: Parameters,
    ledger: Ledger,
    line: Option<Line>,
    input: BytesMut,
    /// PostgreSQL owes no answer before a `Sync` or a `Flush`, so messages wait for one, and are judged together.
    held: Vec<Frame>,
    held_bytes: usize,
    /// The client has sent `Terminate`. What it sent before is still carried out.
    has_left: bool,
}

impl Session {
    async fn run(&mut self, client: &mut DuplexStream) -> Result<(), Fatal> {
        let (mut reader, mut writer) = tokio::io::split(client);
        loop {
            self.take_input().await?;
            if self.has_left && !self.ledger.owes() {
                return Ok(());
            }
            if !self.ledger.to_pool.is_empty() && self.line.is_none() {
                self.line = Some(Line::open(&self.route, &self.parameters, &self.ledger.state, self.secret));
            }
            let has_room = self.has_room();
            let Ledger { to_client, to_pool, .. } = &mut self.ledger;
            let (has_request, takes_replies) = (!to_pool.is_empty(), to_client.len() < BUFFER);
            let (to, from) = self.line.as_mut().map(|line| (&line.to, &mut line.from)).unzip();
            let send = async {
                match async { to?.reserve().await.ok() }.await {
                    Some(permit) => permit.send(to_pool.split().freeze()),
                    // The replies say why.
                    None => pending().await,
                }
            };
            let reply = async { if let Some(from) = from { from.next().await } else { pending().await } };
            self.input.reserve(1 << 10);
            tokio::select! {
                biased;
                () = send, if has_request => {}
                written = writer.write_buf(to_client), if !to_client.is_empty() => match written {
                    Ok(_) => {}
                    // It may have sent `Terminate` before it went.
                    Err(_) if self.has_left || has_room => self.ledger.to_client.clear(),
                    Err(_) => return Ok(()),
                },
                reply = reply, if takes_replies => if !self.hear(reply)? {
                    return Ok(());
                },
                read = reader.read_buf(&mut self.input), if has_room && !self.has_left => if read.unwrap_or(0) == 0 {
                    return Ok(());
                },
            }
        }
    }

    fn has_room(&self) -> bool {
        self.ledger.to_client.len() < BUFFER && self.ledger.to_pool.len() < BUFFER
    }

    async fn take_input(&mut self) -> Result<(), Fatal> {
        while self.has_room()
            && !self.has_left
            && let Some(frame) = Frame::take(&mut self.input)?
        {
            let tag = frame.tag();
            if tag == b'X' {
                self.has_left = true;
                // A copy that is still waiting for rows would wait for ever. At any other time this is ignored.
                return self.ledger.ask(vec![Frame::new(b'f', b"the client has left\0")]).await;
            }
            self.held_bytes += frame.bytes().len();
            self.held.push(frame);
            if !b"PBDEC".contains(&tag) || self.held_bytes > BUFFER {
                self.held_bytes = 0;
                self.ledger.ask(std::mem::take(&mut self.held)).await?;
            }
        }
        Ok(())
    }

    /// Takes `first`, and all that came with it. False if that ends the session.
    fn hear(&mut self, first: Result<Frame, Loss>) -> Result<bool, Fatal> {
        let mut next = Some(first);
        while let Some(reply) = next {
            match reply {
                Ok(frame) => self.ledger.hear(frame)?,
                Err(loss) => return self.lose(&loss),
            }
            let has_room = self.ledger.to_client.len() < BUFFER;
            next = self.line.as_mut().filter(|_| has_room).and_then(|line| line.from.arrived());
        }
        Ok(true)
    }

    /// Outside a transaction only the queries fail: some drivers answer a closed connection by dialling without end.
    fn lose(&mut self, Loss { code, message }: &Loss) -> Result<bool, Fatal> {
        self.line = None;
        let goes_on = self.ledger.lose(&Frame::error("ERROR", code, message))?;
        if !goes_on {
            self.ledger.to_client.extend_from_slice(Frame::error("FATAL", code, message).bytes());
        }
        Ok(goes_on)
    }
}

impl Proxy {
    /// A connection for a driver. If it leads nowhere, the driver is told why as it starts up.
    pub fn connect(self: &Rc<Self>, route: Result<Route, String>) -> DuplexStream {
        let (ours, theirs) = tokio::io::duplex(BUFFER);
        spawn_local(serve(self.clone(), route, ours));
        theirs
    }
}

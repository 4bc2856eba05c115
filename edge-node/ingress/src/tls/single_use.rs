//! Single-use tickets, good at any server of one PoP.
//!
//! Early data can be replayed, so a ticket must work once. The server that issued one keeps the only
//! copy of its session, and gives it up to the first that asks.
//!
//! ```text
//! serving thread ── question: number, ticket ────────▶ every other server's keeper thread
//!                ◀─ answer: number, session or none ──
//! ```
//!
//! rustls cannot suspend a handshake, so the asking thread blocks for the LAN's round trip. The keeper
//! has a thread of its own so that two servers which ask each other at once both get an answer.

use std::collections::HashSet;
use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustls::server::{ServerSessionMemoryCache, StoresServerSessions};

use super::secrets::{Seal, Secrets};

/// The oldest sessions make way for new ones.
const CAPACITY: usize = 65_536;
const LARGEST_MESSAGE: usize = 2048;

type Number = [u8; 16];

/// A server's place on its PoP's LAN.
pub struct Lan {
    /// Where the others ask this server.
    pub socket: UdpSocket,
    /// Where this server asks the others.
    pub neighbours: Vec<SocketAddr>,
}

#[derive(Debug)]
pub struct SingleUse {
    own: Arc<dyn StoresServerSessions>,
    asker: Mutex<Asker>,
}

/// A key for each direction, so that a question sent back is not taken for an answer.
#[derive(Clone, Debug)]
struct Seals {
    question: Seal,
    answer: Seal,
}

impl SingleUse {
    pub fn start(lan: Lan, secrets: &Secrets, patience: Duration) -> io::Result<Self> {
        let seals = Seals { question: secrets.seal("ticket question 1"), answer: secrets.seal("ticket answer 1") };
        let own = ServerSessionMemoryCache::new(CAPACITY);
        let socket = UdpSocket::bind((lan.socket.local_addr()?.ip(), 0))?;
        let asker =
            Asker { socket, neighbours: lan.neighbours, silent: HashSet::new(), seals: seals.clone(), patience };
        let sessions = own.clone();
        std::thread::Builder::new()
            .name("ticket-keeper".into())
            .spawn(move || keep(&lan.socket, &*sessions, &seals))?;
        Ok(Self { own, asker: asker.into() })
    }
}

impl StoresServerSessions for SingleUse {
    fn put(&self, ticket: Vec<u8>, session: Vec<u8>) -> bool {
        self.own.put(ticket, session)
    }

    /// Only TLS 1.2 uses this, and it has no early data.
    fn get(&self, id: &[u8]) -> Option<Vec<u8>> {
        self.own.get(id)
    }

    fn take(&self, ticket: &[u8]) -> Option<Vec<u8>> {
        self.own.take(ticket).or_else(|| self.asker.lock().unwrap_or_else(PoisonError::into_inner).ask(ticket))
    }

    fn can_cache(&self) -> bool {
        true
    }
}

fn keep(socket: &UdpSocket, sessions: &dyn StoresServerSessions, seals: &Seals) {
    loop {
        if let Ok((asker, Some((number, ticket)))) = receive(socket, &seals.question) {
            let answer = seals.answer.close(&[&number, &sessions.take(&ticket).unwrap_or_default()]);
            if let Err(error) = socket.send_to(&answer, asker) {
                tracing::debug!("cannot answer {asker} about a ticket: {error}");
            }
        }
    }
}

/// A message is `None` unless a server of this lab sealed it.
type Message = Option<(Number, Vec<u8>)>;

fn receive(socket: &UdpSocket, seal: &Seal) -> io::Result<(SocketAddr, Message)> {
    let mut buffer = [0; LARGEST_MESSAGE];
    let (length, sender) = socket.recv_from(&mut buffer)?;
    let plain = seal.open(&buffer[..length]).unwrap_or_default();
    Ok((sender, plain.split_first_chunk().map(|(number, rest)| (*number, rest.to_vec()))))
}

#[derive(Debug)]
struct Asker {
    socket: UdpSocket,
    neighbours: Vec<SocketAddr>,
    /// Still asked, but not waited for until they speak again, so that a dead server costs one wait.
    silent: HashSet<SocketAddr>,
    seals: Seals,
    patience: Duration,
}

impl Asker {
    fn ask(&mut self, ticket: &[u8]) -> Option<Vec<u8>> {
        let deadline = Instant::now() + self.patience;
        self.socket.set_nonblocking(true).ok()?;
        while Instant::now() < deadline
            && let Ok((late, message)) = receive(&self.socket, &self.seals.answer)
        {
            if message.is_some() {
                self.silent.remove(&late);
            }
        }
        let number: Number = rand::random();
        let question = self.seals.question.close(&[&number, ticket]);
        if question.len() > LARGEST_MESSAGE {
            return None;
        }
        let mut awaited: HashSet<_> = self.neighbours.iter().copied().collect();
        awaited
            .retain(|neighbour| self.socket.send_to(&question, neighbour).is_ok() && !self.silent.contains(neighbour));

        self.socket.set_nonblocking(false).ok()?;
        while !awaited.is_empty()
            && let Some(left) = deadline.checked_duration_since(Instant::now())
        {
            self.socket.set_read_timeout(Some(left)).ok()?;
            let Ok((sender, Some((answered, session)))) = receive(&self.socket, &self.seals.answer) else { continue };
            self.silent.remove(&sender);
            if answered == number {
                if !session.is_empty() {
                    return Some(session);
                }
                awaited.remove(&sender);
            }
        }
        self.silent.extend(awaited);
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lan(size: usize) -> Vec<Lan> {
        let sockets: Vec<_> = (0..size).map(|_| UdpSocket::bind("127.0.0.1:0").unwrap()).collect();
        let all: Vec<_> = sockets.iter().map(|socket| socket.local_addr().unwrap()).collect();
        let others = |own| all.iter().copied().filter(|&other| other != own).collect();
        sockets.into_iter().map(|socket| Lan { neighbours: others(socket.local_addr().unwrap()), socket }).collect()
    }

    fn start(lan: Lan, patience: Duration) -> SingleUse {
        SingleUse::start(lan, &Secrets::new(b"lab"), patience).unwrap()
    }

    #[test]
    fn of_servers_that_race_for_a_ticket_exactly_one_wins() {
        let servers: Vec<_> = lan(3).into_iter().map(|lan| start(lan, Duration::from_secs(60))).collect();
        for ticket in 0..200u8 {
            servers[usize::from(ticket) % 3].put(vec![ticket], vec![ticket, 1]);
        }
        let mut won: Vec<_> = std::thread::scope(|scope| {
            let race =
                |server| scope.spawn(move || Vec::from_iter((0..200).filter_map(|n| SingleUse::take(server, &[n]))));
            Vec::from_iter(servers.iter().map(race)).into_iter().flat_map(|racer| racer.join().unwrap()).collect()
        });
        won.sort();
        assert_eq!(won, Vec::from_iter((0..200).map(|ticket| vec![ticket, 1])));
    }

    #[test]
    fn a_silent_server_is_waited_for_once_and_again_when_it_speaks() {
        let [first, second] = lan(2).try_into().ok().unwrap();
        let first = start(first, Duration::from_millis(10));
        let mut asker = first.asker.lock().unwrap();
        while asker.silent.is_empty() {
            assert_eq!(asker.ask(b"ticket"), None);
        }
        // A second wait would hang the test.
        asker.patience = Duration::from_secs(3600);
        assert_eq!(asker.ask(b"ticket"), None);

        start(second, Duration::ZERO).put(b"new".into(), b"session".into());
        asker.socket.set_read_timeout(None).unwrap();
        asker.socket.peek_from(&mut [0]).unwrap();
        assert_eq!(asker.ask(b"new").unwrap(), b"session");
    }
}

//! One kept HTTP/1.1 connection, with as little as can be between the clock and the socket.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use crate::server::Server;

pub struct Client(BufReader<TcpStream>);

impl Client {
    pub fn of(server: &Server) -> Self {
        let stream = TcpStream::connect(server.address).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        Self(BufReader::new(stream))
    }

    /// The milliseconds that a Worker takes to answer, which it must do with `expected`.
    pub fn time(&mut self, worker: &str, path: &str, expected: &str) -> f64 {
        let request = format!("GET {path} HTTP/1.1\r\nHost: {worker}.edge.test\r\n\r\n");
        let (began, mut head) = (Instant::now(), String::new());
        self.0.get_mut().write_all(request.as_bytes()).unwrap();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(self.0.read_line(&mut head).unwrap(), 0, "the server hung up");
        }
        let length = head.to_lowercase().lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        // Deno sends some answers as one chunk. What follows it is left unread, since it is asked only once.
        let mut chunk_length = || {
            let mut line = String::new();
            self.0.read_line(&mut line).unwrap();
            usize::from_str_radix(line.trim(), 16).unwrap()
        };
        let mut body = vec![0; length.unwrap_or_else(&mut chunk_length)];
        self.0.read_exact(&mut body).unwrap();
        let took = began.elapsed();
        assert_eq!(String::from_utf8_lossy(&body), expected, "from {worker}:\n{head}");
        took.as_secs_f64() * 1e3
    }
}

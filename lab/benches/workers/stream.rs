//! A large body through a TransformStream. Memory is constant if ten times the bytes need no more of it.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::process::Command;
use std::thread;
use std::time::Instant;

use crate::server::{Bench, Server};
use crate::{report, script};

const BLOCK: usize = 1_000_000;

pub fn compare(bench: &Bench) {
    let source = script("transform.js");
    let (ours, theirs) = (bench.edgelab(&source, &[]), bench.workerd(&source));
    let servers = [&ours.server, &theirs];
    println!("A body from an origin on loopback, through a TransformStream");
    for megabytes in [1, 100, 1000] {
        let rates = servers.map(|server| pass(server, megabytes));
        report(&format!("peak MB after {megabytes} MB"), 0, &[servers.map(|server| server.megabytes("VmHWM"))]);
        if megabytes == 1000 {
            report("MB/s", 0, &[rates]);
        }
    }
}

/// Returns the megabytes a second.
fn pass(server: &Server, megabytes: usize) -> f64 {
    let origin = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let url = format!("http://{}/?from=http://{}/", server.address, origin.local_addr().unwrap());
    thread::spawn(move || {
        let (mut stream, _) = origin.accept().unwrap();
        BufReader::new(&stream).lines().map(Result::unwrap).find(String::is_empty);
        let length = megabytes * BLOCK;
        write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n").unwrap();
        let block = vec![b'x'; BLOCK];
        (0..megabytes).for_each(|_| stream.write_all(&block).unwrap());
    });
    let began = Instant::now();
    let mut curl = Command::new("curl");
    curl.args(["--disable", "--silent", "--show-error", "--fail", "--noproxy", "*", "--max-time", "120"]);
    let output = curl.args(["--output", "/dev/null", "--write-out", "%{size_download}", &url]).output().unwrap();
    assert_eq!(output.stdout, (megabytes * BLOCK).to_string().as_bytes(), "{output:?}");
    megabytes as f64 / began.elapsed().as_secs_f64()
}

//! Who is at the other end of a TCP connection on loopback, which any local user can make.

use std::io;
use std::net::{IpAddr, SocketAddr};

use tokio::net::TcpStream;

/// The user whose socket it is, by the kernel's word. `None` if no process holds it any more.
pub fn uid(stream: &TcpStream) -> io::Result<Option<u32>> {
    let ends = [stream.peer_addr()?, stream.local_addr()?].map(|end| (end.ip().to_canonical(), end.port()).into());
    // The kernel lists a page at a time, and can skip a row while other sockets close.
    for table in ["tcp", "tcp6"].repeat(3) {
        let rows = match std::fs::read_to_string(format!("/proc/self/net/{table}")) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            rows => rows?,
        };
        if let Some(uid) = rows.lines().find_map(|row| owner(row, ends)) {
            return Ok(Some(uid));
        }
    }
    Ok(None)
}

fn owner(row: &str, ends: [SocketAddr; 2]) -> Option<u32> {
    let [_, local, remote, _, _, _, _, uid, _, inode, ..] = row.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    // A socket that has been closed has no inode, and is listed as root's.
    ([address(local)?, address(remote)?] == ends && inode != "0").then(|| uid.parse().ok())?
}

/// An address is written as 32-bit words in the machine's byte order.
fn address(text: &str) -> Option<SocketAddr> {
    let (words, port) = text.split_once(':')?;
    let word = |at: usize| Some(u32::from_str_radix(words.get(at..at + 8)?, 16).ok()?.to_ne_bytes());
    let bytes = (0..words.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let v4 = <[u8; 4]>::try_from(&bytes[..]).map(IpAddr::from);
    let ip = v4.or_else(|_| <[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from)).ok()?;
    Some((ip.to_canonical(), u16::from_str_radix(port, 16).ok()?).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_connection_is_its_makers_until_it_is_closed() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let (server, _) = listener.accept().await.unwrap();
        assert_eq!(uid(&server).unwrap(), Some(nix::unistd::geteuid().as_raw()));
        drop(client);
        assert_eq!(uid(&server).unwrap(), None);
    }
}

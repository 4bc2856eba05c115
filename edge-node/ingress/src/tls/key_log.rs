//! The secrets of each handshake, in the NSS key log format, for as long as a capture listens.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;

/// How many lines wait for a slow listener. It loses any more, so that no handshake waits for it.
const BACKLOG: usize = 8192;

/// With no listener, a secret is neither formatted nor kept.
#[derive(Debug, Default)]
pub struct KeyLog(Mutex<Vec<mpsc::Sender<String>>>);

impl KeyLog {
    /// Sends each new secret to everyone who is connected.
    pub async fn serve(self: Arc<Self>, listener: UnixListener) {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => {
                    let (sender, lines) = mpsc::channel(BACKLOG);
                    self.listeners().push(sender);
                    tokio::spawn(pass_on(lines, stream));
                }
                // Out of descriptors, most likely. The listener waits in the backlog.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }

    fn listeners(&self) -> MutexGuard<'_, Vec<mpsc::Sender<String>>> {
        let mut listeners = self.0.lock().expect("nothing panics while it holds the listeners");
        listeners.retain(|listener| !listener.is_closed());
        listeners
    }
}

async fn pass_on(mut lines: mpsc::Receiver<String>, mut stream: UnixStream) -> io::Result<()> {
    loop {
        tokio::select! {
            Some(line) = lines.recv() => stream.write_all(line.as_bytes()).await?,
            // A listener says nothing, so this is its end.
            _ = stream.read_u8() => return Ok(()),
        }
    }
}

impl rustls::KeyLog for KeyLog {
    fn log(&self, label: &str, client_random: &[u8], secret: &[u8]) {
        for listener in self.listeners().iter() {
            listener.try_send(format!("{label} {} {}\n", hex(client_random), hex(secret))).ok();
        }
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use rustls::KeyLog as _;

    use super::*;

    #[tokio::test]
    async fn only_a_connected_listener_hears_secrets() {
        let folder = tempfile::tempdir().unwrap();
        let (log, path) = (Arc::new(KeyLog::default()), folder.path().join("keys.sock"));
        tokio::spawn(log.clone().serve(UnixListener::bind(&path).unwrap()));
        let until_there_are = async |count| {
            while log.listeners().len() != count {
                tokio::task::yield_now().await;
            }
        };
        log.log("BEFORE", &[1], &[2]);
        let mut stream = UnixStream::connect(&path).await.unwrap();
        until_there_are(1).await;
        log.log("DURING", &[0x0a, 0xbc], &[0xff]);
        let mut line = [0; 15];
        stream.read_exact(&mut line).await.unwrap();
        assert_eq!(&line, b"DURING 0abc ff\n");
        drop(stream);
        until_there_are(0).await;
    }
}

//! TLS over TCP. tokio-rustls yields a stream only after the handshake, which is too late for early data.

use std::io::{self, BufRead, IoSlice, Read, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use rustls::{HandshakeKind, ProtocolVersion, ServerConfig, ServerConnection};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use super::{Handshake, TlsVersion};

/// Reading it drives the handshake.
pub struct TlsStream {
    socket: TcpStream,
    tls: ServerConnection,
    greeted: Option<Greeted>,
}

/// Is told the host that a ClientHello names, once that has been answered.
type Greeted = Box<dyn FnOnce(&str)>;

impl TlsStream {
    pub fn new(socket: TcpStream, config: Arc<ServerConfig>, greeted: Greeted) -> io::Result<Self> {
        Ok(Self { socket, tls: ServerConnection::new(config).map_err(io::Error::other)?, greeted: Some(greeted) })
    }

    pub fn version(&self) -> TlsVersion {
        if self.tls.protocol_version() == Some(ProtocolVersion::TLSv1_2) { TlsVersion::V1_2 } else { TlsVersion::V1_3 }
    }

    /// How a request that has just been read was secured.
    pub fn handshake(&self) -> Handshake {
        Handshake::of(self.tls.handshake_kind() == Some(HandshakeKind::Resumed), !self.tls.is_handshaking())
    }

    fn poll_send(&mut self, cx: &mut Context) -> Poll<io::Result<()>> {
        while self.tls.wants_write() {
            ready!(to_poll(self.tls.write_tls(&mut Polled(&mut self.socket, cx))))?;
        }
        Poll::Ready(Ok(()))
    }

    /// Takes in what has arrived, and returns its length.
    fn poll_receive(&mut self, cx: &mut Context) -> Poll<io::Result<usize>> {
        // The client may be waiting for our part of the handshake. A full socket must not stop us reading.
        let _ = self.poll_send(cx)?;
        let length = ready!(to_poll(self.tls.read_tls(&mut Polled(&mut self.socket, cx))))?;
        let processed = self.tls.process_new_packets();
        // This sends the alert that explains a failure, too.
        let sent = self.poll_send(cx);
        processed.map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))?;
        let _ = sent?;
        if let Some(name) = self.tls.server_name()
            && let Some(greeted) = self.greeted.take()
        {
            greeted(name);
        }
        Poll::Ready(Ok(length))
    }
}

impl AsyncRead for TlsStream {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        loop {
            if let Some(mut early) = self.tls.early_data()
                && let length @ 1.. = early.read(buffer.initialize_unfilled())?
            {
                buffer.advance(length);
                return Poll::Ready(Ok(()));
            }
            let mut reader = self.tls.reader();
            if let Poll::Ready(plain) = to_poll(reader.fill_buf())? {
                let length = plain.len().min(buffer.remaining());
                buffer.put_slice(&plain[..length]);
                reader.consume(length);
                return Poll::Ready(Ok(()));
            }
            ready!(self.poll_receive(cx))?;
        }
    }
}

impl AsyncWrite for TlsStream {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(mut self: Pin<&mut Self>, cx: &mut Context, slices: &[IoSlice]) -> Poll<io::Result<usize>> {
        ready!(self.poll_send(cx))?;
        let length = self.tls.writer().write_vectored(slices)?;
        let _ = self.poll_send(cx)?;
        Poll::Ready(Ok(length))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.poll_send(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        // A client that was answered early gets its next tickets only when the handshake ends.
        while self.tls.is_handshaking() && self.tls.early_data().is_some() && ready!(self.poll_receive(cx))? > 0 {}
        self.tls.send_close_notify();
        ready!(self.poll_send(cx))?;
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}

/// The socket as rustls wants it: `WouldBlock` stands for `Pending`.
struct Polled<'a, 'b>(&'a mut TcpStream, &'a mut Context<'b>);

impl Read for Polled<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut buffer = ReadBuf::new(buffer);
        from_poll(Pin::new(&mut self.0).poll_read(self.1, &mut buffer)).map(|()| buffer.filled().len())
    }
}

impl Write for Polled<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, slices: &[IoSlice]) -> io::Result<usize> {
        from_poll(Pin::new(&mut self.0).poll_write_vectored(self.1, slices))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn from_poll<T>(poll: Poll<io::Result<T>>) -> io::Result<T> {
    match poll {
        Poll::Ready(result) => result,
        Poll::Pending => Err(io::ErrorKind::WouldBlock.into()),
    }
}

fn to_poll<T>(result: io::Result<T>) -> Poll<io::Result<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Poll::Pending,
        result => Poll::Ready(result),
    }
}

//! The conductor's connections to its servers.

use std::io;
use std::net::{IpAddr, SocketAddr};

use anyhow::{Context, Result};
use edgelab_control::steering::{Channel, Order, Report, ServerIndex};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

/// What happened on a server's connection.
pub enum News {
    Joined,
    Said(Report),
    Left,
}

/// A task for each connection, so that a server that is cut off or frozen holds up no other.
pub struct Servers {
    listener: TcpListener,
    addresses: Vec<IpAddr>,
    orders: Vec<Option<UnboundedSender<Order>>>,
    news_sender: UnboundedSender<(ServerIndex, News)>,
    news: UnboundedReceiver<(ServerIndex, News)>,
}

impl Servers {
    /// Listens `on` the LAN for the servers that have these `addresses`.
    pub async fn listen(on: SocketAddr, addresses: Vec<IpAddr>) -> Result<Self> {
        let listener = TcpListener::bind(on).await.with_context(|| format!("cannot listen on {on}"))?;
        let (news_sender, news) = unbounded_channel();
        Ok(Self { listener, orders: vec![None; addresses.len()], addresses, news_sender, news })
    }

    /// Waits for news. Loses nothing if it is cancelled.
    pub async fn next(&mut self) -> Result<(ServerIndex, News)> {
        loop {
            let (stream, peer) = tokio::select! {
                Some(news) = self.news.recv() => return Ok(news),
                accepted = self.listener.accept() => accepted.context("cannot accept a server's connection")?,
            };
            // Any node of the lab can reach the port, but only a server has a say.
            if let Some(index) = self.addresses.iter().position(|&address| address == peer.ip()) {
                let (server, news) = (ServerIndex(index as u8), self.news_sender.clone());
                let (sender, orders) = unbounded_channel();
                // Dropping the old sender ends the server's old connection.
                self.orders[index] = Some(sender);
                tokio::spawn(async move {
                    let tell = |item| drop(news.send((server, item)));
                    // However it ends, the server connects again.
                    relay(stream, orders, tell).await.ok();
                    tell(News::Left);
                });
                return Ok((server, News::Joined));
            }
        }
    }

    /// A server that is not connected misses the order, and gets the newest table when it joins.
    pub fn send(&self, server: ServerIndex, order: Order) {
        if let Some(orders) = &self.orders[usize::from(server.0)] {
            orders.send(order).ok();
        }
    }
}

async fn relay(stream: TcpStream, mut orders: UnboundedReceiver<Order>, tell: impl Fn(News)) -> io::Result<()> {
    let mut channel = Channel::new(stream)?;
    loop {
        tokio::select! {
            // So that a connection that has been replaced reports nothing more.
            biased;
            order = orders.recv() => match order {
                Some(order) => channel.send(order).await?,
                None => return Ok(()),
            },
            report = channel.receive() => tell(News::Said(report?)),
        }
    }
}

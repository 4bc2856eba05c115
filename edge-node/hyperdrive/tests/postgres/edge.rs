//! A proxy and a pool on two nodes, joined in memory.

use std::rc::Rc;
use std::time::Duration;

use edge_calls::{Peers, Switchboard};
use edge_hyperdrive::pool::{Pool, Pools, Settings};
use edge_hyperdrive::protocol::PREFIX;
use edge_hyperdrive::proxy::{Proxy, Route};
use tokio::io::DuplexStream;
use tokio_postgres::{Client, Config, Error, NoTls};

pub struct Edge {
    pub board: Switchboard,
    pub origin: Peers,
    proxy: Rc<Proxy>,
    route: Route,
}

impl Edge {
    pub fn uncached(settings: Settings) -> Self {
        let board = Switchboard::new();
        let [server, origin] = ["sin-1", "virginia"].map(|name| board.join(&name.parse().unwrap(), None, None));
        origin.serve(PREFIX, Rc::new(Pools::from_iter([("shop".into(), Pool::new(settings))])));
        let route = Route {
            peers: server,
            node: origin.own().clone(),
            id: "shop".into(),
            database: "shop".into(),
            cache: None,
        };
        Self { board, origin, proxy: Proxy::new(edge_cache::Cache::alone(16 << 20)), route }
    }

    pub fn cached(settings: Settings) -> Self {
        let mut edge = Self::uncached(settings);
        edge.route.cache = Some(Duration::from_secs(600));
        edge
    }

    pub fn socket(&self) -> DuplexStream {
        self.proxy.connect(Ok(self.route.clone()))
    }

    pub async fn client(&self) -> Client {
        self.client_with("").await.unwrap()
    }

    /// `changes` are the words of a connection string that differ from the binding's.
    pub async fn client_with(&self, changes: &str) -> Result<Client, Error> {
        let config: Config = format!("user=hyperdrive password=hyperdrive dbname=shop {changes}").parse()?;
        let (client, connection) = config.connect_raw(self.socket(), NoTls).await?;
        tokio::spawn(connection);
        Ok(client)
    }
}

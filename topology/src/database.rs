//! Origins that are PostgreSQL servers, and the Hyperdrive configurations that lead to them.

use std::time::Duration;

use edgelab_base::Name;
use serde::{Deserialize, Serialize};

use crate::plan::{NodeId, Plan, Role};

/// A PostgreSQL server, with one database and the ordinary role that owns it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Postgres {
    /// A file of SQL that fills a new database: its path as written, relative to the topology file.
    pub seed: Option<String>,
    /// All of them are open to `user`: none is kept for a superuser.
    pub max_connections: u16,
    pub database: String,
    pub user: String,
    pub password: String,
}

impl Postgres {
    pub const PORT: u16 = 5432;
}

impl Default for Postgres {
    fn default() -> Self {
        Self { seed: None, max_connections: 100, database: "app".into(), user: "app".into(), password: "app".into() }
    }
}

/// A pool of connections beside a database, and a cache of its reads in each PoP.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hyperdrive {
    /// What a Worker's binding names it by.
    pub id: String,
    /// Always a PostgreSQL origin.
    pub origin: Name,
    /// The most connections that it holds to the database.
    pub pool: u16,
    /// How long the answer to a read is kept. `None` turns the cache off.
    pub cache: Option<Duration>,
}

impl Hyperdrive {
    const USUAL_POOL: u16 = 10;
    /// As at Cloudflare.
    const USUAL_CACHE: Duration = Duration::from_secs(60);

    /// The one that an origin has under its own name.
    pub(crate) fn usual(origin: &Name, postgres: &Postgres) -> Self {
        let pool = Self::USUAL_POOL.min(postgres.max_connections);
        Self { id: origin.to_string(), origin: origin.clone(), pool, cache: Some(Self::USUAL_CACHE) }
    }
}

impl Plan {
    /// The server that a node runs, if it is a PostgreSQL origin.
    pub fn postgres(&self, node: NodeId) -> Option<&Postgres> {
        match &self[node].role {
            Role::Origin { postgres, .. } => postgres.as_deref(),
            _ => None,
        }
    }

    /// The PostgreSQL origins, in the file's order.
    pub fn databases(&self) -> impl Iterator<Item = (NodeId, &Postgres)> {
        self.each_node().filter_map(|(id, _)| Some((id, self.postgres(id)?)))
    }

    /// Each origin that has a seed, with the seed's path as written.
    pub fn seeds(&self) -> impl Iterator<Item = (&Name, &str)> {
        self.databases().filter_map(|(id, postgres)| Some((&self[id].name, postgres.seed.as_deref()?)))
    }
}

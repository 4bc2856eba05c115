//! Which database a pool serves, and its limits.

use std::time::Duration;

use super::Tls;

#[derive(Clone)]
pub struct Database {
    pub host: String,
    pub port: u16,
    pub name: String,
    pub user: String,
    pub password: String,
    pub tls: Tls,
}

#[derive(Clone)]
pub struct Settings {
    pub database: Database,
    /// The most connections that are open at once.
    pub size: usize,
    /// How long a borrower may stand in the queue.
    pub wait: Duration,
    /// How long a borrower may hold a connection and neither speak nor read. It is less than `wait`, so that the
    /// queue outlasts those who dawdle.
    pub idle: Duration,
    /// How long a live database may take to greet a new connection.
    pub patience: Duration,
}

impl Settings {
    pub fn new(database: Database, size: usize) -> Self {
        let [wait, idle, patience] = [15, 10, 2].map(Duration::from_secs);
        Self { database, size, wait, idle, patience }
    }
}

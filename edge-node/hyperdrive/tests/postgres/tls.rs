//! TLS between the pool and the database.

use std::sync::Arc;

use edge_hyperdrive::pool::Tls;
use rustls::RootCertStore;

use crate::cluster::Cluster;
use crate::edge::Edge;

/// Whether the pool's connection has TLS. `None` if it makes none.
async fn is_secure(cluster: &Cluster, host: &str, tls: Tls) -> Option<bool> {
    let mut settings = cluster.settings(1);
    (settings.database.host, settings.database.tls) = (host.into(), tls);
    let edge = Edge::uncached(settings);
    let sql = "SELECT ssl, repeat($1, 2) FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
    let row = edge.client().await.query_one(sql, &[&"x".repeat(1 << 20)]).await.ok()?;
    assert_eq!(row.get::<_, &str>(1).len(), 2 << 20);
    row.get(0)
}

pub async fn each_mode_checks_what_it_says(cluster: &Cluster) {
    assert_eq!(is_secure(cluster, "127.0.0.1", Tls::Prefer).await, Some(false));
    assert_eq!(is_secure(cluster, "127.0.0.1", Tls::Require).await, None);

    let mut own = RootCertStore::empty();
    own.add(cluster.offer_tls().await).unwrap();
    let (own, none) = (Arc::new(own), Arc::new(RootCertStore::empty()));
    for (host, tls, expected) in [
        ("127.0.0.1", Tls::Disable, Some(false)),
        ("127.0.0.1", Tls::Prefer, Some(true)),
        ("127.0.0.1", Tls::Require, Some(true)),
        ("127.0.0.1", Tls::VerifyCa(own.clone()), Some(true)),
        ("127.0.0.1", Tls::VerifyCa(none), None),
        ("127.0.0.1", Tls::VerifyFull(own.clone()), None),
        ("localhost", Tls::VerifyFull(own), Some(true)),
    ] {
        assert_eq!(is_secure(cluster, host, tls.clone()).await, expected, "{host} {tls:?}");
    }
}

//! Where Workers' Hyperdrive bindings lead: to the lab's pools, or under `dev` to pools in this process.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use edge_cache::Cache;
use edge_calls::{Peers, Switchboard};
use edge_hyperdrive::pool::{Database, Pool, Settings, Tls};
use edge_hyperdrive::protocol::PREFIX;
use edge_hyperdrive::proxy::{Proxy, Route};
use edge_outbound::Roots;
use edge_runtime::Connection;
use edgelab_base::Name;
use edgelab_base::suggest::did_you_mean;
use edgelab_bundle::{Binding, Bundle};
use edgelab_topology::plan::{self, Plan, Postgres};
use percent_encoding::percent_decode_str;
use tokio_postgres::config::{ChannelBinding, Config, Host};

pub const DOMAIN: &str = ".hyperdrive.local";
const DEV_POOL: usize = 10;

/// Gives each binding a host that cannot be guessed, so that a Worker which dials what its clients name does not
/// lead them to its database. The next version has the same, which lets the requests of this one finish.
pub fn name_hosts(mut bundle: Arc<Bundle>) -> Arc<Bundle> {
    static SECRET: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    if bundle.bindings.values().any(|binding| matches!(binding, Binding::Hyperdrive { .. })) {
        let Bundle { name, bindings, .. } = Arc::make_mut(&mut bundle);
        for binding in bindings.values_mut() {
            if let Binding::Hyperdrive { id, local, host } = binding {
                let [high, low] = [0, 1].map(|half| SECRET.hash_one((half, &*name, &*id, &*local)));
                *host = Some(format!("{high:016x}{low:016x}{DOMAIN}"));
            }
        }
    }
    bundle
}

pub struct Hyperdrive {
    proxy: Rc<Proxy>,
    pools: Pools,
}

enum Pools {
    InLab(Peers, Vec<plan::Hyperdrive>),
    /// By their databases' URLs.
    Local(RefCell<HashMap<String, Route>>),
}

impl Hyperdrive {
    pub fn in_lab(cache: Cache, peers: Peers, plan: &Plan) -> Rc<Self> {
        Rc::new(Self { proxy: Proxy::new(cache), pools: Pools::InLab(peers, plan.hyperdrive.clone()) })
    }

    pub fn local(cache: Cache) -> Rc<Self> {
        Rc::new(Self { proxy: Proxy::new(cache), pools: Pools::Local(RefCell::default()) })
    }

    /// `None` unless `host` is that of one of the Worker's own bindings.
    pub fn connect(&self, worker: &Bundle, host: &str) -> Option<Connection> {
        Some(Box::new(self.proxy.connect(self.route(worker, host)?)))
    }

    /// The node whose pool [`Self::connect`] leads to.
    pub fn origin(&self, worker: &Bundle, host: &str) -> Option<Name> {
        Some(self.route(worker, host)?.ok()?.node)
    }

    fn route(&self, worker: &Bundle, wanted: &str) -> Option<Result<Route, String>> {
        let (id, local) = worker.bindings.values().find_map(|binding| match binding {
            Binding::Hyperdrive { id, local, host: Some(host) } if host == wanted => Some((id, local)),
            _ => None,
        })?;
        Some(match (&self.pools, local) {
            (Pools::InLab(peers, known), _) => in_lab(peers, known, id),
            (Pools::Local(routes), Some(url)) => {
                local_route(&mut routes.borrow_mut(), url).map(|route| Route { database: id.clone(), ..route })
            }
            (Pools::Local(_), None) => Err(format!("the Hyperdrive `{id}` has no `localConnectionString`")),
        })
    }
}

fn in_lab(peers: &Peers, known: &[plan::Hyperdrive], id: &str) -> Result<Route, String> {
    let Some(found) = known.iter().find(|known| known.id.eq_ignore_ascii_case(id)) else {
        let hint = did_you_mean(id, known.iter().map(|known| &*known.id));
        return Err(format!("the lab has no PostgreSQL origin, and nothing under `hyperdrive:`, named `{id}`{hint}"));
    };
    Ok(Route {
        peers: peers.clone(),
        node: found.origin.clone(),
        id: found.id.clone(),
        database: id.into(),
        cache: found.cache,
    })
}

fn local_route(routes: &mut HashMap<String, Route>, url: &str) -> Result<Route, String> {
    if let Some(route) = routes.get(url) {
        return Ok(route.clone());
    }
    let database = database(url).map_err(|cause| format!("the local connection string cannot be used: {cause}"))?;
    let node: Name = "dev".parse().expect("it is a valid name");
    let peers = Switchboard::new().join(&node, None, None);
    peers.serve(PREFIX, Rc::new(Pool::new(Settings::new(database, DEV_POOL))));
    // As under wrangler, no rows are cached.
    let route = Route { peers, node, id: routes.len().to_string(), database: String::new(), cache: None };
    routes.insert(url.to_owned(), route.clone());
    Ok(route)
}

fn database(url: &str) -> anyhow::Result<Database> {
    // The parser knows only some of the modes, and no file of roots.
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    let (of_tls, others): (Vec<_>, Vec<_>) =
        query.split('&').partition(|it| it.starts_with("sslmode=") || it.starts_with("sslrootcert="));
    let setting = |key| of_tls.iter().find_map(|pair| pair.strip_prefix(key));
    let config: Config = format!("{address}?{}", others.join("&"))
        .parse()
        .map_err(|error| anyhow::anyhow!("{:#}", anyhow::Error::new(error)))?;
    let [Host::Tcp(host)] = config.get_hosts() else { anyhow::bail!("it must name one host") };
    let Some(user) = config.get_user() else { anyhow::bail!("it names no user") };
    anyhow::ensure!(
        config.get_channel_binding() != ChannelBinding::Require,
        "it requires channel binding, which the pool lacks: use `sslmode=verify-full`"
    );
    anyhow::ensure!(config.get_options().is_none(), "it has `options`, which belong among the driver's own");
    Ok(Database {
        host: host.clone(),
        port: config.get_ports().first().copied().unwrap_or(Postgres::PORT),
        name: config.get_dbname().unwrap_or(user).to_owned(),
        user: user.to_owned(),
        password: String::from_utf8_lossy(config.get_password().unwrap_or_default()).into_owned(),
        tls: tls(setting("sslmode="), setting("sslrootcert="))?,
    })
}

fn tls(mode: Option<&str>, roots: Option<&str>) -> anyhow::Result<Tls> {
    let read = || {
        let roots =
            match roots.filter(|file| *file != "system").map(|file| percent_decode_str(file).decode_utf8_lossy()) {
                Some(file) => {
                    Roots::Pem(std::fs::read(&*file).map_err(|cause| anyhow::anyhow!("cannot read {file}: {cause}"))?)
                }
                None => Roots::System,
            };
        anyhow::Ok(Arc::new(roots.read()?))
    };
    Ok(match (mode, roots) {
        (Some("disable"), _) => Tls::Disable,
        (Some("verify-full"), _) | (None | Some("require"), Some("system")) => Tls::VerifyFull(read()?),
        (Some("verify-ca"), _) | (None | Some("allow" | "prefer" | "require"), Some(_)) => Tls::VerifyCa(read()?),
        (Some("require"), None) => Tls::Require,
        (None | Some("allow" | "prefer"), None) => Tls::Prefer,
        (Some(other), _) => anyhow::bail!("`{other}` is not an `sslmode`"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_local_connection_string_is_read_or_refused_with_the_cause() {
        let Database { host, port, name, user, password, .. } = database("postgres://me:p%40ss@[::1]/shop").unwrap();
        assert_eq!(format!("{user} {password} {host} {port} {name}"), "me p@ss ::1 5432 shop");
        let refusal = |url| database(url).err().unwrap().to_string();
        assert!(refusal("postgres://localhost/shop").contains("no user"));
        assert!(refusal("postgres://me@localhost:high/shop").contains("port"));
        assert!(refusal("postgres://me@localhost/shop?sslmode=surely").contains("`surely`"));
        let tls = |query| database(&format!("postgres://me@localhost/shop?{query}")).unwrap().tls;
        assert!(matches!([tls(""), tls("sslmode=require&application_name=a")], [Tls::Prefer, Tls::Require]));
        assert!(matches!(tls("sslmode=verify-full"), Tls::VerifyFull(_)));
        assert!(refusal("postgres://me@localhost/shop?options=-crole%3Dreader").contains("`options`"));
    }
}

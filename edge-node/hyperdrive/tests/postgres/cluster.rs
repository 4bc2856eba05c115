//! A PostgreSQL of the test's own, on loopback.

use std::cell::RefCell;
use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use edge_hyperdrive::pool::{Database, Settings, Tls};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, Uid, User};
use rustls::pki_types::CertificateDer;
use tempfile::TempDir;
use tokio_postgres::{Client, NoTls};

const ACCESS: &str = "
host all admin,trusted 127.0.0.1/32 trust
host all hashed 127.0.0.1/32 md5
host all plain 127.0.0.1/32 password
host all all 127.0.0.1/32 scram-sha-256
";

const ROLES: &str = "
CREATE ROLE reader;
CREATE ROLE app LOGIN PASSWORD 'secret' IN ROLE reader;
CREATE ROLE trusted LOGIN IN ROLE app;
CREATE ROLE plain LOGIN PASSWORD 'secret';
CREATE ROLE scarce LOGIN PASSWORD 'secret' CONNECTION LIMIT 1;
SET password_encryption = md5;
CREATE ROLE hashed LOGIN PASSWORD 'secret';
GRANT ALL ON SCHEMA public TO app;
";

pub struct Cluster {
    folder: TempDir,
    pub port: u16,
    server: RefCell<Option<Child>>,
}

/// PostgreSQL refuses to run as root.
fn unprivileged() -> Option<User> {
    Uid::effective().is_root().then(|| User::from_name("nobody").unwrap().unwrap())
}

fn program(name: &str, folder: &Path) -> Command {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
    let debians = versions.map(|version| version.unwrap().path().join("bin").join(name)).filter(|path| path.exists());
    let mut command = Command::new(debians.max().unwrap_or(name.into()));
    if let Some(user) = unprivileged() {
        command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
    }
    command.current_dir(folder).arg("-D").arg(folder).stdout(Stdio::null());
    command
}

impl Cluster {
    pub async fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::os::unix::fs::chown(&folder, unprivileged().map(|user| user.uid.as_raw()), None).unwrap();
        let made = program("initdb", folder.path()).args(["-Uadmin", "-EUTF8", "--no-locale", "--no-sync"]).output();
        let made = made.expect("these tests need PostgreSQL's server: apt-get install postgresql");
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        fs::write(folder.path().join("pg_hba.conf"), ACCESS).unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let cluster = Self { folder, port, server: RefCell::default() };
        cluster.launch().await;
        cluster.admin().await.batch_execute(ROLES).await.unwrap();
        cluster
    }

    pub async fn launch(&self) {
        let log = self.folder.path().join("log");
        let mut server = program("postgres", self.folder.path());
        server.args(["-F", "-h127.0.0.1", "--unix_socket_directories=", "--autovacuum=off", "--shared_buffers=8MB"]);
        server.arg(format!("-p{}", self.port)).stderr(fs::File::create(&log).unwrap());
        self.server.replace(Some(server.spawn().unwrap()));
        while self.connect().await.is_err() {
            let ended = self.server.borrow_mut().as_mut().unwrap().try_wait().unwrap();
            assert!(ended.is_none(), "{}", fs::read_to_string(&log).unwrap());
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    /// Starts again with TLS, and gives its certificate, which is for `localhost`.
    pub async fn offer_tls(&self) -> CertificateDer<'static> {
        let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
        let key = made.signing_key.serialize_pem();
        for (name, text) in
            [("server.crt", made.cert.pem()), ("server.key", key), ("postgresql.auto.conf", "ssl = on".into())]
        {
            let path = self.folder.path().join(name);
            fs::write(&path, text).unwrap();
            fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
            std::os::unix::fs::chown(&path, unprivileged().map(|user| user.uid.as_raw()), None).unwrap();
        }
        self.stop(Signal::SIGINT);
        self.launch().await;
        made.cert.into()
    }

    /// `SIGINT` is a fast shutdown, and `SIGQUIT` as good as a crash.
    pub fn stop(&self, signal: Signal) {
        self.signal(Signal::SIGCONT);
        if let Some(mut server) = self.server.take() {
            _ = kill(Pid::from_raw(server.id() as i32), signal);
            server.wait().unwrap();
        }
    }

    /// Signals the server and its children, each of which has a process group of its own.
    pub fn signal(&self, signal: Signal) {
        let Some(server) = self.server.borrow().as_ref().map(Child::id) else { return };
        _ = kill(Pid::from_raw(server as i32), signal);
        for process in fs::read_dir("/proc").unwrap().flatten() {
            let status = fs::read_to_string(process.path().join("status")).unwrap_or_default();
            if status.contains(&format!("\nPPid:\t{server}\n")) {
                _ = kill(Pid::from_raw(process.file_name().to_str().unwrap().parse().unwrap()), signal);
            }
        }
    }

    async fn connect(&self) -> Result<Client, tokio_postgres::Error> {
        let address = format!("host=127.0.0.1 port={} user=admin dbname=postgres", self.port);
        let (client, connection) = tokio_postgres::connect(&address, NoTls).await?;
        tokio::spawn(connection);
        Ok(client)
    }

    pub async fn admin(&self) -> Client {
        self.connect().await.unwrap()
    }

    /// Waits until `count` of the database's processes meet a condition on `pg_stat_activity`.
    pub async fn until(&self, count: i64, condition: &str) {
        let (admin, sql) = (self.admin().await, format!("SELECT count(*) FROM pg_stat_activity WHERE {condition}"));
        while admin.query_one(&sql, &[]).await.unwrap().get::<_, i64>(0) != count {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    /// With limits that a busy machine does not reach. A case shortens the one that it is about.
    pub fn settings(&self, size: usize) -> Settings {
        let [host, name, user, password] = ["127.0.0.1", "postgres", "app", "secret"].map(String::from);
        let long = Duration::from_secs(100);
        let database = Database { host, port: self.port, name, user, password, tls: Tls::Prefer };
        Settings { database, size, wait: long, idle: long, patience: long }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.stop(Signal::SIGQUIT);
    }
}

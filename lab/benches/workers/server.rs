//! The servers, each a process on the servers' core that speaks plain HTTP on loopback.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use edgelab_bundle::feed::{Feed, Order, Receipt};
use edgelab_bundle::{Bundle, Version};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;
use tokio::runtime::Runtime;

const COMPATIBILITY_DATE: &str = "2026-12-01";

pub struct Bench {
    core: usize,
    workerd: PathBuf,
    deno: PathBuf,
    runtime: Runtime,
}

/// It is ended when dropped.
pub struct Server {
    child: Child,
    pub address: SocketAddr,
    _files: Option<TempDir>,
}

/// `edge-node dev`, with its feed.
pub struct Edgelab<'a> {
    pub server: Server,
    feed: Feed<Order, Receipt>,
    /// `edge-node check`, which compiles for `edgelab deploy`.
    compiler: (Server, Feed<Order, Receipt>),
    runtime: &'a Runtime,
    version: Version,
}

impl Bench {
    pub fn new(core: usize) -> Self {
        let platform = if cfg!(target_arch = "aarch64") { "arm64" } else { "64" };
        let workerd = format!("../node_modules/@cloudflare/workerd-linux-{platform}/bin/workerd");
        let workerd = Path::new(env!("CARGO_MANIFEST_DIR")).join(workerd);
        assert!(workerd.exists(), "{} is missing: run `make bench`", workerd.display());
        let deno = Path::new(&std::env::var_os("EDGELAB_CACHE").expect("run `make bench`")).join("deno/bin/deno");
        Self {
            core,
            workerd,
            deno,
            runtime: tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap(),
        }
    }

    pub fn workerd_version(&self) -> String {
        let output = Command::new(&self.workerd).arg("--version").output().unwrap();
        String::from_utf8_lossy(&output.stdout).lines().next().unwrap().into()
    }

    fn pinned(&self, program: &Path) -> Command {
        let mut command = Command::new("taskset");
        command.args(["--cpu-list", &self.core.to_string()]).arg(program).stdout(Stdio::piped());
        command
    }

    /// `edgelab dev`, with its output discarded.
    pub fn dev(&self, source: &str) -> Server {
        self.on_a_free_port(Path::new(env!("CARGO_BIN_EXE_edgelab")), &["dev", "--listen"], source)
    }

    pub fn deno(&self, source: &str) -> Server {
        self.on_a_free_port(&self.deno, &["serve", "--quiet", "--host", "127.0.0.1", "--port"], source)
    }

    /// The port and the script follow the arguments.
    fn on_a_free_port(&self, program: &Path, arguments: &[&str], source: &str) -> Server {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("main.js"), source).unwrap();
        let mut command = self.pinned(program);
        command.args(arguments).args([&address.port().to_string(), "main.js"]).current_dir(&folder);
        let mut child = command.env("DENO_NO_UPDATE_CHECK", "1").stdout(Stdio::null()).spawn().unwrap();
        while TcpStream::connect(address).is_err() {
            assert!(child.try_wait().unwrap().is_none(), "{} exited before it listened", program.display());
            std::thread::sleep(Duration::from_millis(10));
        }
        Server { child, address, _files: Some(folder) }
    }

    /// It serves `source` at any host, until another is put.
    pub fn edgelab(&self, source: &str, flags: &[&str]) -> Edgelab<'_> {
        let start = |arguments: &[&str]| {
            let (feed, theirs) = self.runtime.block_on(async { Feed::new() }).unwrap();
            let mut command = self.pinned(&Path::new(env!("CARGO_BIN_EXE_edgelab")).with_file_name("edge-node"));
            command.args(arguments).stdin(theirs);
            (Server::spawn(command), feed)
        };
        let (server, feed) = start(&[&["dev", "--quiet", "--listen", "127.0.0.1:0"], flags].concat());
        let mut edgelab =
            Edgelab { server, feed, compiler: start(&["check"]), runtime: &self.runtime, version: Version(0) };
        edgelab.put("main", source);
        edgelab.order(&Order::Serve);
        edgelab.server.address = edgelab.server.first_line().trim().parse().unwrap();
        edgelab
    }

    pub fn workerd(&self, source: &str) -> Server {
        self.workerd_with(source, "", "")
    }

    /// It starts a Worker of `source` for each host that it is asked for.
    pub fn workerd_loader(&self, source: &str) -> Server {
        let bindings = format!(
            r#"(name = "LOADER", workerLoader = ()), (name = "SOURCE", text = embed "loaded.js"),
               (name = "DATE", text = "{COMPATIBILITY_DATE}")"#
        );
        self.workerd_with(include_str!("loader.js"), &bindings, source)
    }

    fn workerd_with(&self, source: &str, bindings: &str, loaded: &str) -> Server {
        let config = format!(
            r#"using Workerd = import "/workerd/workerd.capnp";
            const config :Workerd.Config = (
              services = [
                (name = "main", worker = (modules = [(name = "index.js", esModule = embed "index.js")],
                                          compatibilityDate = "{COMPATIBILITY_DATE}", bindings = [{bindings}])),
                (name = "internet", network = (allow = ["local"])),
              ],
              sockets = [(name = "http", address = "127.0.0.1:0", http = (), service = "main")],
            );"#
        );
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in [("config.capnp", &*config), ("index.js", source), ("loaded.js", loaded)] {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let mut command = self.pinned(&self.workerd);
        command.args(["serve", "--experimental", "--control-fd=1"]).arg(folder.path().join("config.capnp"));
        let mut server = Server::spawn(command);
        let listening: serde_json::Value = serde_json::from_str(&server.first_line()).unwrap();
        server.address.set_port(listening["port"].as_u64().unwrap().try_into().unwrap());
        server
    }
}

impl Edgelab<'_> {
    /// Compiles `source` as `edgelab deploy` does, and serves it at `NAME.edge.test`. Its isolate starts with its first request.
    pub fn put(&mut self, name: &str, source: &str) {
        let mut bundle = Bundle::from_module(name.parse().unwrap(), "index.js", source);
        // workerd has no limit, and a gigabyte takes seconds.
        bundle.limits.cpu = Duration::from_secs(300);
        bundle.code = self.runtime.block_on(self.compiler.1.compile(bundle.clone().into())).unwrap();
        self.version.0 += 1;
        self.order(&Order::Put { version: self.version, bundle: bundle.into() });
    }

    fn order(&mut self, order: &Order) {
        self.runtime.block_on(self.feed.order(order)).expect("edge-node has exited").unwrap();
    }
}

impl Server {
    /// Its port is not known yet.
    fn spawn(mut command: Command) -> Self {
        Self { child: command.spawn().expect("cannot run taskset"), address: ([127, 0, 0, 1], 0).into(), _files: None }
    }

    fn first_line(&mut self) -> String {
        let mut line = String::new();
        BufReader::new(self.child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert!(!line.is_empty(), "the server exited before it listened");
        line
    }

    /// A field of its status: `VmRSS` for its resident memory now, and `VmHWM` for the most so far.
    pub fn megabytes(&self, field: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let kibibytes = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1));
        kibibytes.unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        kill(Pid::from_raw(self.child.id() as i32), Signal::SIGTERM).ok();
        self.child.wait().ok();
    }
}

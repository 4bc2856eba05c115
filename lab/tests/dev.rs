//! `edgelab dev` on loopback, and `edgelab tail` in a lab.

use std::fs::{self, Permissions};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::PathBuf;
use std::process::{Child, Command};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::harness::{Sandbox, eventually};

/// A command that runs until it is stopped, with its output in files.
struct Running {
    process: Child,
    out: PathBuf,
    err: PathBuf,
}

impl Running {
    fn start(sandbox: &Sandbox, name: &str, mut command: Command) -> Self {
        let [out, err] = ["out", "err"].map(|stream| sandbox.path().join(format!("{name}.{stream}")));
        command.stdout(fs::File::create(&out).unwrap()).stderr(fs::File::create(&err).unwrap());
        Self { process: command.spawn().unwrap(), out, err }
    }

    /// `edgelab --json dev` on a free port, and its address.
    fn dev(sandbox: &Sandbox, args: &[&str]) -> (Self, String) {
        let command = sandbox.command(&[&["--json", "dev", "--listen", "127.0.0.1:0"], args].concat());
        let mut dev = Self::start(sandbox, "dev", command);
        let ready = dev.event("\"ready\"");
        (dev, ready["address"].as_str().unwrap().to_owned())
    }

    /// Waits for a line with `part` in it, on either stream.
    #[track_caller]
    fn says(&mut self, part: &str) -> String {
        let mut found = None;
        eventually(&format!("it said {part:?}"), || {
            let ended = self.process.try_wait().unwrap();
            let said = self.said();
            found = said.split_inclusive('\n').find(|line| line.contains(part) && line.ends_with('\n')).map(Into::into);
            assert!(found.is_some() || ended.is_none(), "it ended without saying {part:?}");
            found.is_some()
        });
        found.unwrap()
    }

    #[track_caller]
    fn event(&mut self, part: &str) -> Value {
        serde_json::from_str(&self.says(part)).unwrap()
    }

    fn said(&self) -> String {
        [&self.out, &self.err].map(|file| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()).concat()
    }

    fn serving_process(&self) -> i32 {
        let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", self.process.id())).unwrap();
        children.trim().parse().unwrap()
    }

    fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.process.id().cast_signed()), signal).unwrap();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.said());
        }
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

/// The body of the answer, or nothing if there was none.
fn get(address: &str, path: &str) -> String {
    let mut response = String::new();
    let exchange = TcpStream::connect(address).and_then(|mut stream| {
        stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: any.test\r\n\r\n").as_bytes())?;
        stream.read_to_string(&mut response)
    });
    exchange.ok().and(response.split_once("\r\n\r\n")).map_or("", |(_, body)| body).to_owned()
}

/// As an editor does: by renaming a new file over the old.
fn save(sandbox: &Sandbox, name: &str, contents: &str) {
    let path = sandbox.path().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path.with_added_extension("new"), contents).unwrap();
    fs::rename(path.with_added_extension("new"), path).unwrap();
}

fn has_ended(pid: i32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z "))
}

fn answering(text: &str) -> String {
    format!("export default {{ fetch: () => new Response('{text}') }};")
}

const SHOP: &str = r#"import { word } from "./word";
import page from "./page.html";
export default {
  async fetch(request: Request, env: any) {
    if (request.url.endsWith("/throw")) throw new Error("on purpose");
    const stock = await env.STOCK.fetch(request);
    return new Response([word, page, env.SIZE.n, env.KEY, await stock.text()].join(" "));
  },
};"#;

#[test]
fn dev_follows_every_kind_of_save_and_outlives_the_bad_ones() {
    let sandbox = Sandbox::without_root();
    let config = |name: &str, size: u32| {
        let services = json!([{ "binding": "STOCK", "service": "stock" }]);
        json!({ "name": name, "main": "src/index.ts", "vars": { "SIZE": { "n": size } }, "services": services })
    };
    save(&sandbox, "shop/wrangler.jsonc", &config("shop", 1).to_string());
    save(&sandbox, "shop/src/index.ts", SHOP);
    save(&sandbox, "shop/src/word.ts", "export const word = 'one';");
    save(&sandbox, "shop/src/page.html", "<p>");
    save(&sandbox, "count.txt", "full");
    save(
        &sandbox,
        "stock.js",
        "import n from './count.txt'; addEventListener('fetch', e => e.respondWith(new Response(n)));",
    );
    let (mut dev, address) = Running::dev(&sandbox, &["shop", "stock.js", "--state", "state/dev"]);
    assert_eq!(get(&address, "/"), "one <p> 1  full");
    assert!(sandbox.path().join("state/dev").is_dir());

    get(&address, "/throw");
    let exception = dev.event("on purpose");
    assert!(exception["message"].as_str().unwrap().contains("(shop/src/index.ts:5:47)"), "{exception}");

    for (bad, report) in [
        ("\nexport const word = ;", "error: shop/src/word.ts:2:21: Unexpected"),
        ("export const word = 1;\n\nthrow new Error('at start');", "error: shop/src/word.ts:3:7: "),
        ("export { word } from './new/word';", "error: shop/src/word.ts:1:22: Could not resolve"),
    ] {
        save(&sandbox, "shop/src/word.ts", bad);
        dev.says(report);
        assert_eq!(get(&address, "/"), "one <p> 1  full");
    }
    for (file, contents, answer) in [
        ("shop/src/new/word.ts", "export const word = 'two';", "two <p> 1  full"),
        ("shop/.dev.vars", "KEY=secret", "two <p> 1 secret full"),
        ("count.txt", "empty", "two <p> 1 secret empty"),
        ("shop/wrangler.jsonc", &config("store", 2).to_string(), "two <p> 2 secret empty"),
    ] {
        save(&sandbox, file, contents);
        eventually(&format!("it answers {answer}"), || get(&address, "/") == answer);
    }

    eventually("the last reload is done", || dev.said().lines().any(|l| l.contains("reloaded") && l.contains("store")));
    kill(Pid::from_raw(dev.serving_process()), Signal::SIGKILL).unwrap();
    dev.says("starting another");
    eventually("it serves again", || get(&address, "/") == "two <p> 2 secret empty");
}

#[test]
fn dev_leaves_nothing_running() {
    let sandbox = Sandbox::without_root();
    save(&sandbox, "index.js", &answering("hello"));
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGKILL] {
        let (mut dev, _) = Running::dev(&sandbox, &["index.js"]);
        let serving = dev.serving_process();
        dev.signal(signal);
        assert_eq!(dev.process.wait().unwrap().success(), signal != Signal::SIGKILL);
        eventually("the serving process ends", || has_ended(serving));
    }

    save(&sandbox, "wrangler.toml", "main = 'index.js'\nbuild.command = 'sleep 600 & echo job $!; wait'");
    let mut dev = Running::start(&sandbox, "build", sandbox.command(&["dev", "."]));
    let mut job = None;
    eventually("the build has begun", || {
        job = dev.said().lines().find_map(|line| line.strip_prefix("job ")?.parse().ok());
        job.is_some()
    });
    dev.process.kill().unwrap();
    eventually("the build ends", || has_ended(job.unwrap()));
}

#[test]
fn dev_does_not_start_on_bad_input() {
    let sandbox = Sandbox::without_root();
    save(&sandbox, "good.js", &answering("hello"));
    save(&sandbox, "bad.ts", "type A = 1;\nexport default { a: missing };");
    let refusal = |args: &[&str]| sandbox.fails(2, &[&["dev", "--listen", "0"], args].concat());
    assert!(refusal(&["bad.ts"]).contains("bad.ts:2:21: "), "{}", refusal(&["bad.ts"]));
    assert!(refusal(&["good.js", "good.js"]).contains("also named `good`"));
    assert!(refusal(&["good.js", "--state", "good.js"]).contains("cannot make the folder good.js"));

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    assert!(sandbox.fails(1, &["dev", "good.js", "--listen", &address]).contains("cannot listen on"));
}

#[test]
#[ignore = "needs root"]
fn under_sudo_a_build_has_only_its_callers_rights() {
    const USER: u32 = 4321;
    let sandbox = Sandbox::new();
    chown(sandbox.path(), Some(USER), Some(USER)).unwrap();
    let refusal = || {
        let mut command = sandbox.command(&["dev", ".", "--listen", "0"]);
        command.envs(["SUDO_UID", "SUDO_GID"].map(|name| (name, USER.to_string())));
        let mut dev = Running::start(&sandbox, "dev", command);
        dev.says("error: ")
    };
    let of_root = |name: &str| fs::set_permissions(sandbox.path().join(name), Permissions::from_mode(0o640)).unwrap();
    save(&sandbox, "wrangler.toml", "main = 'index.js'\nbuild.command = 'touch made'");
    save(&sandbox, "index.js", "export { default } from './private.js';");
    save(&sandbox, "private.js", &answering("hello"));
    of_root("private.js");
    assert!(refusal().contains("permission denied"));
    assert_eq!(sandbox.path().join("made").metadata().unwrap().uid(), USER);

    save(&sandbox, "index.js", &answering("hello"));
    save(&sandbox, ".dev.vars", "KEY=1");
    of_root(".dev.vars");
    assert!(refusal().contains("cannot read .dev.vars: Permission denied"));
}

#[test]
#[ignore = "needs root"]
fn tail_hears_every_server_through_restarts() {
    let sandbox = Sandbox::with_lab("tiny");
    let script = r"export default { fetch(request) {
        console.warn('\x1b[2J\x9b' + new URL(request.url).pathname + '\nsecond line');
        return new Response('ok');
    } };";
    save(&sandbox, "noisy.js", script);
    sandbox.ok(&["deploy", "noisy.js"]);
    let mut text = Running::start(&sandbox, "text", sandbox.command(&["tail", "noisy"]));
    let mut lines = Running::start(&sandbox, "json", sandbox.command(&["--json", "tail", "noisy"]));
    text.says("on 4 of 4 servers");
    lines.says("on 4 of 4 servers");
    Running::start(&sandbox, "typo", sandbox.command(&["tail", "noisey"])).says("did you mean `noisy`?");
    let ask = |client, path| sandbox.json(&["request", client, &format!("https://noisy.edge.test/{path}")]);

    sandbox.ok(&["request", "paris", "https://hello.edge.test/other"]);
    for client in ["paris", "boston"] {
        let server = &ask(client, client)["server"];
        let log = lines.event(&format!("/{client}\\n"));
        assert_eq!((&log["server"], &log["level"]), (server, &json!("warn")));
        assert_eq!(log["message"], format!("\x1b[2J\u{9b}/{client}\nsecond line"));
        text.says(&format!("GET https://noisy.edge.test/{client} 200"));
    }
    assert!(text.says("second line").contains("  lhr-"), "each line names its server");
    for said in [text.said(), lines.said()] {
        assert!(!said.contains(['\x1b', '\u{9b}']) && !said.contains("/other"), "{said:?}");
    }

    sandbox.ok(&["fault", "crash", "iad-1"]);
    sandbox.ok(&["fault", "restore", "iad-1"]);
    lines.says("iad-1 is serving again");
    eventually("iad has its clients back", || sandbox.pop_of("boston").as_deref() == Some("iad"));
    ask("boston", "again");
    assert_eq!(lines.event("/again")["server"], "iad-1");

    sandbox.ok(&["down"]);
    text.says("is down");
    assert!(text.process.wait().unwrap().success());
}

#[test]
fn a_client_cannot_speak_for_the_edge_and_a_loop_still_ends() {
    let sandbox = Sandbox::without_root();
    let script = "export default { fetch({ url, headers }) {
        const { pathname, searchParams } = new URL(url);
        if (pathname === '/loop') return fetch(`http://${searchParams.get('at')}/loop?${searchParams}`);
        return Response.json(Object.fromEntries(headers));
    } };";
    sandbox.write("echo.js", script);
    let (_dev, address) = Running::dev(&sandbox, &["echo.js"]);
    let claims = "X-Forwarded-Proto: https\r\nCF-Worker: forged\r\nCF-IPCountry: forged\r\nCDN-Loop: edgelab; loops=16";
    let mut stream = TcpStream::connect(&address).unwrap();
    write!(stream, "GET / HTTP/1.0\r\nHost: any.test\r\n{claims}\r\n\r\n").unwrap();
    let response = std::io::read_to_string(stream).unwrap();
    assert!(response.contains(r#""x-forwarded-proto":"http""#), "{response}");
    assert!(!response.contains("forged") && !response.contains("cdn-loop"), "{response}");
    assert_eq!(get(&address, &format!("/loop?at={address}")), "error code: 1019\n");
}

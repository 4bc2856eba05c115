//! A project that is served under `edgelab dev` or in a lab, and its answers.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use super::{Sandbox, succeeded};

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// Where a project runs.
#[derive(Clone, Copy)]
pub enum Place {
    Dev,
    Lab,
}

/// A project that is being served, and the curl that reaches it under any host name.
pub struct Served<'a> {
    sandbox: &'a Sandbox,
    pub address: String,
    dev: Option<Child>,
}

pub struct Answer {
    pub status: u16,
    pub headers: Value,
    pub body: String,
}

impl Place {
    /// Under `dev`, the project starts with empty stores.
    pub fn serve<'a>(self, sandbox: &'a Sandbox, project: &Path) -> Served<'a> {
        let project = project.to_str().unwrap();
        if let Self::Lab = self {
            sandbox.ok(&["deploy", project]);
            return Served { sandbox, address: "192.0.2.1:80".into(), dev: None };
        }
        let state = tempfile::tempdir_in(sandbox.path()).unwrap().keep();
        let mut command = sandbox.command(&["--json", "dev", project, "--listen", "127.0.0.1:0", "--state"]);
        let mut dev = command.arg(state).stdout(Stdio::piped()).spawn().unwrap();
        let mut ready = String::new();
        BufReader::new(dev.stdout.as_mut().unwrap()).read_line(&mut ready).unwrap();
        let mut served = Served { sandbox, address: String::new(), dev: Some(dev) };
        let ready: Value = serde_json::from_str(&ready).unwrap_or_else(|_| panic!("{project} did not start"));
        served.address = ready["address"].as_str().unwrap().into();
        served
    }
}

impl Served<'_> {
    pub fn curl(&self, url: &str, args: &[&str]) -> Answer {
        let mut curl = match self.dev {
            Some(_) => Command::new("curl"),
            None => self.sandbox.command(&["exec", "paris", "--", "curl"]),
        };
        curl.args(["--silent", "--show-error", "--noproxy", "*", "--max-time", "60"]);
        curl.args([
            "--connect-to",
            &format!("::{}", self.address),
            "--write-out",
            "\x1e%{http_code}\x1e%{header_json}",
        ]);
        let output = succeeded(curl.args(args).arg(url).output().unwrap());
        let [body, status, headers] = output.split('\x1e').collect::<Vec<_>>().try_into().unwrap();
        Answer { status: status.parse().unwrap(), headers: serde_json::from_str(headers).unwrap(), body: body.into() }
    }
}

impl Drop for Served<'_> {
    fn drop(&mut self) {
        if let Some(dev) = &mut self.dev {
            dev.kill().ok();
            dev.wait().ok();
        }
    }
}

impl Answer {
    pub fn header(&self, name: &str) -> &str {
        self.headers[name][0].as_str().unwrap_or_else(|| panic!("no {name} in {}", self.headers))
    }

    /// The body as JSON, or else as a string.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| self.body.clone().into())
    }

    #[track_caller]
    pub fn is(&self, status: u16, body: Value) -> &Self {
        assert_eq!((self.status, self.json()), (status, body));
        self
    }
}

/// Lists the places at which two JSON values differ.
pub fn differences(path: &str, got: &Value, expected: &Value, found: &mut Vec<String>) {
    match (got, expected) {
        _ if got == expected => {}
        (Value::Object(ours), Value::Object(theirs))
            if ours.len() == theirs.len() && theirs.keys().all(|key| ours.contains_key(key)) =>
        {
            theirs.iter().for_each(|(key, value)| differences(&format!("{path}.{key}"), &ours[key], value, found));
        }
        _ => found.push(format!("{path}\n    got      {got}\n    expected {expected}")),
    }
}

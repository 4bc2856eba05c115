//! The `workers` and `services` keys.

use std::path::{Component, Path};
use std::time::Duration;

use crate::service::{Command, HealthCheck, MAX_COMMANDS, Program, Service, own_file};
use crate::yaml::{Map, Value, quote};

const KEYS: &[&str] =
    &["command", "package", "files", "tls", "needs", "tcp", "udp", "health", "start_within", "stop_signal"];
const CHECKS: [&str; 4] = ["http", "tcp", "dns", "command"];
const HEALTH_KEYS: &[&str] = &["http", "tcp", "dns", "command", "port"];
const SIGNALS: [&str; 7] = ["SIGTERM", "SIGQUIT", "SIGINT", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGWINCH"];
const START_WITHIN: Duration = Duration::from_secs(10);
/// Less than `up` waits for a lab that gets no nearer, so that it is the service that is named.
const LONGEST_START: Duration = Duration::from_secs(25);

/// The ports of every server, whatever it serves.
const OF_THE_LAB: [(&str, &[u16], &str); 3] =
    [("udp", &[7], "the lab's echo"), ("tcp", &[179], "BGP"), ("udp", &[3784, 4784], "BFD")];
/// Those of Workers: for clients, then for metrics, session tickets, the cache and the log of deployments.
const OF_WORKERS: [(&str, &[u16]); 2] = [("tcp", &[80, 443, 9100, 9102]), ("udp", &[443, 9101, 7100])];

/// Each port that is taken, and what has it.
struct Ports(Vec<(&'static str, u16, String)>);

pub fn read(file: Map) -> Vec<Service> {
    let workers = file.get("workers").and_then(Value::boolean).unwrap_or(true);
    let mut services = Vec::from_iter(workers.then(Service::workers));
    let mut ports = Ports::of_a_server(workers);
    let entries = file.get("services").map(Value::entries).unwrap_or_default();
    if let Some((extra, _)) = entries.get(MAX_COMMANDS) {
        extra.error(format_args!("a server runs at most {MAX_COMMANDS} services of your own"));
    }
    for (key, body) in entries.into_iter().take(MAX_COMMANDS) {
        match service(key, body, &mut ports) {
            Some(Service { name, .. }) if services.iter().any(|other| other.name == name) => {
                key.error(format_args!("there is already a service `{name}`"));
            }
            service => services.extend(service),
        }
    }
    services
}

fn service(key: Value, body: Value, ports: &mut Ports) -> Option<Service> {
    let (name, map) = (key.name(), body.map(KEYS)?);
    let owner = format!("the service {}", quote(key.as_text().unwrap_or_default()));
    let [tcp, udp] = ["tcp", "udp"].map(|protocol| map.list_of(protocol, |port| ports.claim(protocol, port, &owner)));
    let command = command(map);
    let (tcp, udp) = (tcp?, udp?);
    let health = match (map.get("health"), tcp.first()) {
        (Some(health), _) => health_check(health, &tcp, &udp),
        (None, Some(&port)) => Some(HealthCheck::Tcp { port }),
        (None, None) => key.reject(format_args!("{owner} has no TCP port to check, so it needs `health`")),
    };
    Some(Service { name: name?, program: Program::Command(command?), tcp, udp, health: health? })
}

fn command(map: Map) -> Option<Command> {
    let signal = |value: Value| value.choice("signal", &SIGNALS.map(|signal| (signal, signal)));
    let start_within = |value: Value| value.duration_in(Duration::from_secs(1)..=LONGEST_START);
    let (files, needs) = (map.list_of("files", relative_path), map.list_of("needs", absolute_path));
    let command = Command {
        tls: map.get("tls").and_then(Value::boolean).unwrap_or(false),
        package: map.get("package").and_then(package),
        stop_signal: map.get("stop_signal").and_then(signal).unwrap_or(SIGNALS[0]).to_owned(),
        start_within: map.get("start_within").and_then(start_within).unwrap_or(START_WITHIN),
        words: map.require("command").and_then(words)?,
        files: files?,
        needs: needs?,
    };
    match own_file(&command.words[0]) {
        Some(file) if !command.files.iter().any(|named| Path::new(&file).starts_with(named)) => {
            map.get("command")?.reject(format_args!("the program {} is not among the service's `files`", quote(&file)))
        }
        _ => Some(command),
    }
}

fn words(command: Value) -> Option<Vec<String>> {
    let is_a_line = command.as_text().is_some_and(|text| text.contains(char::is_whitespace));
    if is_a_line || command.list().first().is_none_or(|program| program.as_text() == Some("")) {
        return command.expected("a list of a program and its arguments, such as `[nsd, -d]`, since no shell reads it");
    }
    command.list_of(|word| match word.as_text() {
        Some(text) if text.contains('\0') => word.reject("a command cannot hold a NUL character"),
        Some(text) => Some(text.to_owned()),
        None => word.expected("text (in quotes, if it starts with `{{`)"),
    })
}

/// Without its `.` parts, and `None` if it is empty or goes up.
fn plain_path(text: &str) -> Option<String> {
    let part = |part| match part {
        Component::Normal(name) => name.to_str(),
        _ => None,
    };
    let parts = Path::new(text).components().filter(|&part| part != Component::CurDir);
    let parts: Vec<&str> = parts.map(part).collect::<Option<_>>()?;
    (!parts.is_empty() && !text.contains('\0')).then(|| parts.join("/"))
}

fn relative_path(value: Value) -> Option<String> {
    value.convert("the relative path of a file or a folder inside this file's folder", plain_path)
}

fn absolute_path(value: Value) -> Option<String> {
    value.convert("an absolute path, such as `/etc/nginx/mime.types`", |text| {
        Some(format!("/{}", plain_path(text.strip_prefix('/')?)?))
    })
}

/// It reaches apt, which reads a leading or a trailing hyphen as an order.
fn package(value: Value) -> Option<String> {
    value.convert("the name of a Debian package", |text| {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let fits = text.starts_with(is_plain) && text.chars().all(|c| is_plain(c) || "+-.".contains(c));
        (fits && !text.ends_with('-')).then(|| text.to_owned())
    })
}

fn health_check(health: Value, tcp: &[u16], udp: &[u16]) -> Option<HealthCheck> {
    let map = health.map(HEALTH_KEYS)?;
    let stated: Vec<_> = CHECKS.into_iter().filter_map(|kind| Some((kind, map.get(kind)?))).collect();
    let [(kind, value)] = stated[..] else {
        return health.reject("a health check takes exactly one of `http`, `tcp`, `dns` and `command`");
    };
    // A check of a port that the service does not have could be answered by another service.
    let own_port = |stated: Option<Value>, protocol: &str, own: &[u16]| match stated {
        Some(value) => Some(value.integer(1..=u16::MAX)?)
            .filter(|port| own.contains(port))
            .or_else(|| value.expected(format_args!("one of the service's `{protocol}` ports"))),
        None => own.first().copied().or_else(|| value.reject(format_args!("the service has no `{protocol}` port"))),
    };
    if let ("tcp" | "command", Some(port)) = (kind, map.get("port")) {
        port.error("`port` goes with an `http` or a `dns` check");
    }
    match kind {
        "http" => {
            let is_path = |text: &str| text.starts_with('/') && text.chars().all(|c| c.is_ascii_graphic());
            let path = value.convert("a path, such as `/health`", |text| is_path(text).then(|| text.to_owned()));
            Some(HealthCheck::Http { port: own_port(map.get("port"), "tcp", tcp)?, path: path? })
        }
        "dns" => {
            let name = value.convert("a domain name, such as `example.test`", domain);
            Some(HealthCheck::Dns { port: own_port(map.get("port"), "udp", udp)?, name: name? })
        }
        "tcp" => Some(HealthCheck::Tcp { port: own_port(Some(value), "tcp", tcp)? }),
        _ => Some(HealthCheck::Command { words: words(value)? }),
    }
}

fn domain(text: &str) -> Option<String> {
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && !label.starts_with('-')
            && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    let name = text.strip_suffix('.').unwrap_or(text);
    (text == "." || (name.len() <= 253 && name.split('.').all(is_label))).then(|| format!("{name}."))
}

impl Ports {
    fn of_a_server(workers: bool) -> Self {
        let of_workers = OF_WORKERS.map(|(protocol, ports)| (protocol, ports, "Workers; `workers: false` frees it"));
        let owners = OF_THE_LAB.into_iter().chain(of_workers.into_iter().filter(|_| workers));
        let each_port = owners
            .flat_map(|(protocol, ports, owner)| ports.iter().map(move |&port| (protocol, port, owner.to_owned())));
        Self(each_port.collect())
    }

    fn claim(&mut self, protocol: &'static str, value: Value, claimant: &str) -> Option<u16> {
        let port = value.integer(1..=u16::MAX)?;
        if let Some((.., owner)) = self.0.iter().find(|taken| (taken.0, taken.1) == (protocol, port)) {
            let protocol = protocol.to_uppercase();
            return value
                .reject(format_args!("{claimant} cannot have {protocol} port {port}, which is taken by {owner}"));
        }
        self.0.push((protocol, port, claimant.to_owned()));
        Some(port)
    }
}

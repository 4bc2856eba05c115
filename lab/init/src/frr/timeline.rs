//! An FRR router's part of the lab's timeline: its sessions, and each AS path that it holds to a prefix.

use std::collections::HashMap;
use std::io::{PipeReader, Write};
use std::sync::Arc;

use anyhow::Result;
use edgelab_base::Timestamp;
use edgelab_control::event::EventLog;
use ipnet::IpNet;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::pipe;
use tokio::sync::mpsc;

use super::{Frr, family};
use crate::Init;
use crate::timeline::Neighbours;

/// What bgpd's debugging says of each route, besides the line that we want. It would drown the log.
const CHATTER: [&str; 5] = ["bgp_zebra_announce", "  nhop [", "sendmsg_zebra_rnh", "Rx Intf", "[BGP_GR]"];

/// What a line of a daemon's log means.
#[derive(Debug, PartialEq)]
enum News<'a> {
    /// An event's kind, the neighbour's address, and a reason.
    Session(&'static str, &'a str, Option<&'a str>),
    /// The best route to this net is another.
    Route(IpNet),
    /// FRR skips a line of its config that it does not understand, and carries on.
    BadConfig,
    Chatter,
}

/// Copies what a daemon prints to the node's log, and records what it tells of.
pub async fn follow(output: PipeReader, init: Arc<Init>) -> Result<()> {
    let plan = &init.lab.plan;
    let (neighbours, events) = (Neighbours::of(plan, init.node), EventLog::open(&init.lab.state, init.name())?);
    // Both families take the same path, so one net stands for its prefix.
    let watched = Vec::from_iter(plan.prefixes.iter().filter_map(|prefix| prefix.nets.first()));
    // Another task asks for the paths: bgpd cannot answer while it waits for its log to be read.
    let (changes, changed) = mpsc::unbounded_channel();
    tokio::spawn(record_paths(changed, init.clone()));

    let mut lines = BufReader::new(pipe::Receiver::from_owned_fd(output.into())?).split(b'\n');
    while let Some(line) = lines.next_segment().await? {
        let line = String::from_utf8_lossy(&line);
        match read(&line) {
            Some(News::Session(kind, address, reason)) => {
                if let Some(name) = neighbours.get(address) {
                    events.record(kind, reason.map_or(name.to_string(), |reason| format!("{name}: {reason}")));
                }
            }
            Some(News::Route(net)) => {
                if watched.iter().any(|prefix| prefix.contains(&net)) {
                    changes.send((Timestamp::now(), net)).ok();
                }
                continue;
            }
            Some(News::BadConfig) => init.fail(format!("this version of FRR does not take its config: {line}")),
            Some(News::Chatter) => continue,
            None => {}
        }
        // A full disk must not stop the reading, or the daemon would block.
        std::io::stderr().write_all(format!("{line}\n").as_bytes()).ok();
    }
    Ok(())
}

fn read(line: &str) -> Option<News<'_>> {
    let after = |mark: &str| line.split_once(mark).map(|(_, rest)| rest);
    if let Some(rest) = after("] Tx route ") {
        return rest.split(' ').find_map(|word| word.parse().ok()).map(News::Route);
    }
    if let Some(rest) = after("%ADJCHANGE: neighbor ") {
        let address = rest.split(['(', ' ']).next()?;
        return Some(match rest.split_once(" Down ") {
            Some((_, reason)) => News::Session("session-down", address, Some(reason)),
            None => News::Session("session-up", address, None),
        });
    }
    if let Some((session, change)) = after("state-change: [").and_then(|rest| rest.split_once("] ")) {
        let address = session.split(' ').find_map(|field| field.strip_prefix("peer:"))?;
        return match change.split(' ').collect::<Vec<_>>()[..] {
            ["up", "->", "down", ..] => Some(News::Session("bfd-down", address, None)),
            [_, "->", "up"] => Some(News::Session("bfd-up", address, None)),
            _ => None,
        };
    }
    if line.contains(" on config line ") {
        return Some(News::BadConfig);
    }
    CHATTER.iter().any(|mark| line.contains(mark)).then_some(News::Chatter)
}

/// The log says that a route changed, but not to what. bgpd chooses at most every 50 ms, so the
/// answer to a prompt question is the route that it meant.
async fn record_paths(mut changed: mpsc::UnboundedReceiver<(Timestamp, IpNet)>, init: Arc<Init>) -> Result<()> {
    let (frr, events) = (Frr::new(&init.lab, init.node), EventLog::open(&init.lab.state, init.name())?);
    let neighbours = Neighbours::of(&init.lab.plan, init.node);
    let mut held = HashMap::new();
    while let Some((at, net)) = changed.recv().await {
        let ask = async { frr.vty("bgpd").await?.show(&format!("bgp {} {net}", family(net.addr()))).await };
        // If bgpd has gone, the supervisor reports it.
        let Ok(route) = ask.await else { continue };
        let path = best_path(&route, &neighbours);
        if held.insert(net, path.clone()).as_ref() != Some(&path) {
            events.record_at(at, "path", format!("{net} {path}"));
        }
    }
    Ok(())
}

fn best_path(route: &Value, neighbours: &Neighbours) -> String {
    let mut paths = route["paths"].as_array().into_iter().flatten();
    let Some(best) = paths.find(|path| path["bestpath"]["overall"] == true) else { return "withdrawn".into() };
    let ases = best["aspath"]["string"].as_str().filter(|_| best["aspath"]["length"] != 0).unwrap_or("local");
    match best["peer"]["peerId"].as_str().and_then(|address| neighbours.get(address)) {
        Some(name) => format!("via {name}: {ases}"),
        None => format!("originated: {ases}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lines_that_matter_are_understood() {
        let session = |kind, reason| Some(News::Session(kind, "198.19.0.2", reason));
        let route = || Some(News::Route("192.0.2.0/24".parse().unwrap()));
        let bfd = "state-change: [mhop:no peer:198.19.0.2 local:198.19.0.3 vrf:default ifname:eth1]";
        let bgp = "%ADJCHANGE: neighbor 198.19.0.2(Unknown) in vrf default";
        for (message, news) in [
            (format!("{bgp} Up"), session("session-up", None)),
            (format!("{bgp} Down Interface down"), session("session-down", Some("Interface down"))),
            (format!("{bfd} init -> up"), session("bfd-up", None)),
            (format!("{bfd} up -> down reason:control-expired"), session("bfd-down", None)),
            (format!("{bfd} init -> down reason:control-expired"), None),
            ("Tx route add VRF 0 192.0.2.0/24 metric 250 tag 0 count 1 nhg 0".into(), route()),
            ("Tx route delete VRF 0 192.0.2.0/24".into(), route()),
            ("  nhop [1]: 198.19.0.2 if 0 VRF 0 wt 0".into(), Some(News::Chatter)),
            ("ERROR: No such command on config line 3: nonsense".into(), Some(News::BadConfig)),
        ] {
            assert_eq!(read(&format!("2026/01/01 10:00:00 BGP: [N9HHH-F8H1M] {message}")), news, "{message}");
        }
    }
}

//! A topology as a user would write it for containerlab alone: a container for each node, with BIRD in the routers and
//! servers. Its links have no delay, and it has no steering and no Workers.

use std::process::Command;
use std::time::Instant;

use edgelab_topology::Plan;
use edgelab_topology::plan::{Medium, NodeId, Role};
use serde_json::{Map, Value, json};

use crate::harness::{Sandbox, eventually};
use crate::memory::Baseline;

const LAB: &str = "edgelab-bench-plain";
const FILE: &str = "plain.clab.yml";

/// The seconds until every BGP session is established, and the megabytes of all new processes.
pub fn measure(sandbox: &Sandbox, plan: &Plan) -> [f64; 2] {
    let nodes = plan.each_node().filter(|(_, node)| node.role != Role::Wire);
    let nodes = Map::from_iter(nodes.map(|(id, node)| (node.name.to_string(), container(sandbox, plan, id))));
    let topology = json!({ "nodes": nodes, "links": links(plan) });
    sandbox.write(FILE, json!({ "name": LAB, "mgmt": { "skip-when-unused": true }, "topology": topology }).to_string());

    let (baseline, started) = (Baseline::now(), Instant::now());
    sandbox.ok(&["containerlab", "deploy", "-t", FILE]);
    // Every session has a router at one end.
    for (_, node) in
        plan.each_node().filter(|(_, it)| matches!(it.role, Role::TransitRouter { .. } | Role::PopRouter { .. }))
    {
        eventually("its sessions are established", || is_established(&node.name));
    }
    let figures = [started.elapsed().as_secs_f64(), baseline.megabytes_since()];
    sandbox.ok(&["containerlab", "destroy", "--cleanup", "-t", FILE]);
    figures
}

fn container(sandbox: &Sandbox, plan: &Plan, id: NodeId) -> Value {
    let mut steps = Vec::new();
    let mut own = Vec::from_iter(plan[id].addresses);
    for (segment, end) in plan.segments.iter().filter_map(|segment| Some((segment, segment.end(id)?))) {
        let name = &end.interface;
        if end.port.is_none() {
            steps.extend([format!("ip link add {name} type bridge"), format!("ip link set {name} up")]);
            let ports = segment.ends.iter().filter_map(|end| end.port.as_ref());
            steps.extend(ports.map(|port| format!("ip link set {} master {name}", port.interface)));
        }
        steps.push(format!("ip address add {}/{} dev {name}", end.addresses.v4, segment.subnets.v4.prefix_len()));
        steps.push(format!("ip address add {}/{} dev {name} nodad", end.addresses.v6, segment.subnets.v6.prefix_len()));
        own.retain(|&addresses| addresses != end.addresses);
    }
    steps.extend(own.iter().flat_map(|it| it.both()).map(|address| format!("ip address add {address} dev lo")));
    let file = format!("{}.conf", plan[id].name);
    sandbox.write(&file, edgelab_render::bird::config(plan, id));
    if plan.sessions_of(id).next().is_some() {
        steps.push("bird -c /bird.conf -s /bird.ctl".into());
    }
    json!({
        "kind": "linux", "image": "edgelab:latest", "image-pull-policy": "Never", "network-mode": "none",
        "privileged": false, "cap-add": ["NET_ADMIN"], "entrypoint": "sh", "binds": [format!("{file}:/bird.conf")],
        "sysctls": { "net.ipv4.ip_forward": "1", "net.ipv6.conf.all.forwarding": "1" },
        "exec": [format!("sh -c '{}'", steps.join("; "))],
    })
}

fn links(plan: &Plan) -> Vec<Value> {
    let at = |node: NodeId, interface: &str| format!("{}:{interface}", plan[node].name);
    let mut pairs = Vec::new();
    for segment in &plan.segments {
        match (&segment.medium, &segment.ends[..]) {
            (Medium::LongHaul(_), [one, other]) => pairs.push([one, other].map(|end| at(end.node, &end.interface))),
            (Medium::Bridge, ends) => pairs.extend(ends.iter().filter_map(|end| {
                end.port.as_ref().map(|port| [at(end.node, &end.interface), at(port.node, &port.interface)])
            })),
            _ => panic!("this comparison has no exchanges"),
        }
    }
    pairs.iter().map(|ends| json!({ "endpoints": ends })).collect()
}

fn is_established(node: &str) -> bool {
    let mut birdc = Command::new("docker");
    birdc.args(["exec", &format!("clab-{LAB}-{node}"), "birdc", "-s", "/bird.ctl", "show", "protocols"]);
    let listing = String::from_utf8(birdc.output().unwrap().stdout).unwrap();
    listing.contains(" BGP ")
        && listing.lines().filter(|line| line.contains(" BGP ")).all(|it| it.contains("Established"))
}

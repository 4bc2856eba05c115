//! `edgelab steering`, `edgelab weight` and `edgelab explain`

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use anyhow::{Context as _, Result};
use edgelab_base::suggest::did_you_mean;
use edgelab_conductor::explain::{self, Payload};
use edgelab_control::Lab;
use edgelab_control::message::{ConductorRequest, InitRequest};
use edgelab_control::steering::{ServerIndex, ServerState, Snapshot};
use edgelab_probe::Target;
use edgelab_topology::plan::{NodeId, Pop, Prefix, Role, Steering};
use serde::Serialize;
use serde_json::{Value, json};

use crate::context::{Context, bad_input, find_node, table, wide_table};

#[derive(clap::Args)]
pub struct ShowArgs {
    pop: String,
}

#[derive(clap::Args)]
pub struct WeightArgs {
    server: String,
    /// Its share of new flows, relative to the others'. With 0 it gets no more, and under XDP keeps its connections
    #[arg(value_parser = clap::value_parser!(u16).range(..=1000))]
    weight: u16,
}

#[derive(clap::Args)]
pub struct ExplainArgs {
    client: String,
    /// [default: tcp, or udp with --cid]
    #[arg(long)]
    protocol: Option<Protocol>,
    /// The service's port
    #[arg(long, default_value_t = 443, value_name = "N")]
    port: u16,
    /// The client's port
    #[arg(long, default_value_t = 40000, value_name = "N")]
    source_port: u16,
    /// Over IPv6
    #[arg(short = '6')]
    ipv6: bool,
    /// [default: the one that answers the client now]
    #[arg(long)]
    pop: Option<String>,
    /// The packet's QUIC destination connection ID
    #[arg(long, value_name = "HEX", value_parser = connection_id)]
    cid: Option<Box<[u8]>>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Protocol {
    Tcp,
    Udp,
}

/// A server with its part of the table.
#[derive(Serialize)]
struct Row<'a> {
    #[serde(flatten)]
    state: &'a ServerState,
    buckets: usize,
    second_hop_buckets: usize,
}

pub async fn show(args: ShowArgs, context: &mut Context) -> Result<()> {
    let lab = context.lab()?;
    let pop = find_pop(&lab, &args.pop)?;
    print(&lab, pop, snapshot(&lab, pop).await?, context)
}

pub async fn weight(args: WeightArgs, context: &mut Context) -> Result<()> {
    let lab = context.lab()?;
    let server = find_node(&lab, &args.server)?;
    let pop = lab.plan.pop_of(server).filter(|pop| pop.router != server);
    let pop = pop.ok_or_else(|| bad_input(format!("`{}` is not a server, so it has no weight", args.server)))?;
    edgelab_backends::needs::check_weights(&lab.plan, &[args.weight])?;
    lab.call(pop.router, ConductorRequest::SetWeight { server, weight: args.weight }).await?;
    if lab.plan.edge.steering == Steering::Ecmp {
        lab.call(pop.router, InitRequest::Weigh { server, weight: args.weight }).await?;
    }
    // A settled table moves again when a second hop is released, so the one that is printed is the one that was tested.
    let settled = async {
        loop {
            match snapshot(&lab, pop).await? {
                settled @ (true, _) => return anyhow::Ok(settled),
                _ => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    };
    let late = || format!("the weight is set, but the table has not settled; see `edgelab steering {}`", pop.name);
    let settled = tokio::time::timeout(Duration::from_secs(10), settled).await.with_context(late)??;
    print(&lab, pop, settled, context)
}

pub async fn explain(args: ExplainArgs, context: &mut Context) -> Result<()> {
    let lab = context.lab()?;
    let client = find_node(&lab, &args.client)?;
    let payload = match (args.protocol, args.cid.as_deref()) {
        (Some(Protocol::Tcp), Some(_)) => return Err(bad_input("--cid is for QUIC, which runs over UDP")),
        (Some(Protocol::Tcp) | None, None) => Payload::Tcp,
        (_, connection_id) => Payload::Udp { connection_id },
    };
    let (family, in_family) = (if args.ipv6 { "IPv6" } else { "IPv4" }, |ip: &IpAddr| ip.is_ipv6() == args.ipv6);
    let source = lab.plan[client].addresses.iter().flat_map(|addresses| addresses.both()).find(in_family);
    let source = source.ok_or_else(|| bad_input(format!("`{}` has no address", args.client)))?;
    let service = lab.plan.prefixes.iter().flat_map(Prefix::addresses).find(in_family);
    let service = service.ok_or_else(|| bad_input(format!("the service has no {family} address")))?;
    let pop = match &args.pop {
        Some(name) => find_pop(&lab, name)?,
        None => answering_pop(&lab, client, service).await?,
    };
    if !lab.plan.service_addresses(pop).contains(&service) {
        return Err(bad_input(format!("`{}` does not serve {service}", pop.name)));
    }

    let flow = (SocketAddr::new(source, args.source_port), SocketAddr::new(service, args.port));
    let (_, first) = snapshot(&lab, pop).await?;
    let own = first.others.iter().find(|other| other.table.addresses.contains(&service)).unwrap_or(&first);
    let found = explain::explain(&lab.plan, pop, &own.table, flow, payload);
    context.print(&found, || {
        let server = found.server.as_deref().unwrap_or("whichever server ECMP picks");
        format!("{} to {} goes to {server}.\n  {}", flow.0, flow.1, found.why.join("\n  "))
    })
}

fn print(lab: &Lab, pop: &Pop, (settled, snapshot): (bool, Snapshot), context: &mut Context) -> Result<()> {
    let describe = |it: &Snapshot| {
        json!({
            "pop": pop.name, "steering": lab.plan.edge.steering, "table": it.table.number, "settled": settled,
            "addresses": it.table.addresses, "servers": rows(it), "buckets": it.table.buckets,
        })
    };
    let mut value = describe(&snapshot);
    value["others"] = Value::from_iter(snapshot.others.iter().map(describe));
    let paragraph = |it: &Snapshot| {
        let addresses = Vec::from_iter(it.table.addresses.iter().map(IpAddr::to_string)).join(", ");
        let of = if snapshot.others.is_empty() { String::new() } else { format!(" for {addresses}") };
        let shares =
            table(["SERVER", "STATE", "WEIGHT", "BUCKETS", "SECOND HOP OF", "TABLE"], rows(it).iter().map(cells));
        let state = if settled { "settled" } else { "moving" };
        format!("{}: table {}{of}, {state}\n\n{shares}\n\n", pop.name, it.table.number)
    };
    let all = || [&snapshot].into_iter().chain(&snapshot.others);
    context.print(&value, || all().map(paragraph).collect::<String>() + &counters(&snapshot.servers))
}

fn rows(Snapshot { table, servers, .. }: &Snapshot) -> Vec<Row<'_>> {
    let row = |(state, index): (_, u8)| Row {
        state,
        buckets: table.owned_by(ServerIndex(index)),
        second_hop_buckets: table.buckets.iter().filter(|b| b.second_hop == Some(ServerIndex(index))).count(),
    };
    servers.iter().zip(0..=u8::MAX).map(row).collect()
}

fn cells(Row { state, buckets, second_hop_buckets }: &Row) -> [String; 6] {
    let condition = match (state.live, state.serving) {
        (false, _) => "down",
        (true, false) => "not serving",
        (true, true) => "serving",
    };
    let table = state.table.map_or("-".into(), |number| number.to_string());
    let (name, weight) = (state.name.to_string(), state.weight.to_string());
    [name, condition.into(), weight, buckets.to_string(), second_hop_buckets.to_string(), table]
}

/// A row for each verdict that some packet has had, and a column for each server.
fn counters(servers: &[ServerState]) -> String {
    let all = servers.iter().flat_map(|server| &server.counters);
    let verdicts: BTreeSet<&String> = all.filter(|(_, count)| **count > 0).map(|(verdict, _)| verdict).collect();
    if verdicts.is_empty() {
        return "No XDP program has counted a packet.".into();
    }
    let row = |verdict: &String| {
        let counts = servers.iter().map(|server| server.counters.get(verdict).map_or("-".into(), u64::to_string));
        [verdict.clone()].into_iter().chain(counts).collect()
    };
    let names = servers.iter().map(|server| server.name.to_string());
    wide_table(["PACKETS".into()].into_iter().chain(names), verdicts.into_iter().map(row))
}

/// With whether the table has settled.
async fn snapshot(lab: &Lab, pop: &Pop) -> Result<(bool, Snapshot)> {
    let status = lab.call(pop.router, ConductorRequest::Table).await?;
    Ok((status.settled, status.snapshot.context("the conductor sent no table")?))
}

pub fn find_pop<'a>(lab: &'a Lab, name: &str) -> Result<&'a Pop> {
    lab.plan.pops.iter().find(|pop| pop.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
        let hint = did_you_mean(name, lab.plan.pops.iter().map(|pop| &*pop.name));
        bad_input(format!("lab `{}` has no PoP `{name}`{hint}", lab.plan.name))
    })
}

async fn answering_pop(lab: &Lab, client: NodeId, service: IpAddr) -> Result<&Pop> {
    let name = &lab.plan[client].name;
    if lab.plan[client].role != Role::Client {
        return Err(bad_input(format!("`{name}` is not a client, so name its PoP with --pop")));
    }
    let rows = edgelab_probe::catchment_of(lab, Target::echo_at(service)).await?;
    let pop = rows.into_iter().find(|row| row.client == **name).and_then(|row| row.pop);
    find_pop(lab, &pop.with_context(|| format!("no PoP answers `{name}`; name one with --pop"))?)
}

fn connection_id(text: &str) -> Result<Box<[u8]>, &'static str> {
    let digits: Option<Vec<u8>> = text.chars().map(|digit| Some(digit.to_digit(16)? as u8)).collect();
    match digits.as_deref().map(<[u8]>::as_chunks) {
        Some((pairs, [])) if (1..=20).contains(&pairs.len()) => Ok(pairs.iter().map(|[a, b]| a << 4 | b).collect()),
        _ => Err("a connection ID is 1 to 20 bytes, each as two hexadecimal digits"),
    }
}

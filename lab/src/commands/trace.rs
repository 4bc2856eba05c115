//! `edgelab trace`

mod sender;

use std::io::{self, Seek};
use std::net::IpAddr;
use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use edgelab_base::suggest::did_you_mean;
use edgelab_base::{Name, SERVICE_DOMAIN};
use edgelab_control::Lab;
use edgelab_model::inspect;
use edgelab_probe::{Family, Target};
use edgelab_topology::Plan;
use edgelab_topology::plan::{Asn, Node, NodeId, Role};
use nix::sys::memfd::{MFdFlags, memfd_create};
use serde::Serialize;

use self::sender::{Answer, Kind};
use crate::context::{Context, bad_input, find_node, table};
use crate::virtual_lab;

#[derive(clap::Args)]
pub struct Args {
    /// A client, or any other node
    client: String,
    /// A node, a host name, a prefix's name or an address [default: the service]
    target: Option<String>,
    /// Trace to this prefix's service address
    #[arg(long, value_name = "NAME", conflicts_with = "target")]
    prefix: Option<String>,
    /// Over IPv6
    #[arg(short = '6')]
    ipv6: bool,
}

/// For the hidden command that runs in the node.
#[derive(clap::Args)]
pub struct SenderArgs {
    target: IpAddr,
    patience_ms: u64,
}

#[derive(Serialize)]
struct Trace<'a> {
    client: &'a Name,
    target: IpAddr,
    reached: bool,
    hops: Vec<Hop<'a>>,
}

/// A hop that did not answer has only its number.
#[derive(Serialize)]
struct Hop<'a> {
    hop: usize,
    node: Option<&'a Name>,
    address: Option<IpAddr>,
    asn: Option<Asn>,
    /// Whose AS that is.
    network: Option<&'a Name>,
    /// The least of `samples_ms`.
    rtt_ms: Option<f64>,
    samples_ms: Vec<Option<f64>>,
    no_route: bool,
}

pub async fn run(args: Args, context: &mut Context) -> Result<()> {
    let (lab, is_virtual) = context.any_lab()?;
    let client = find_node(&lab, &args.client)?;
    if matches!(lab.plan[client].role, Role::Wire | Role::Guest(_)) {
        return Err(bad_input(format!(
            "a trace cannot start in `{}`: pick a client, a router or a server",
            args.client
        )));
    }
    let target = match &args.prefix {
        Some(prefix) => {
            let family = args.ipv6.then_some(Family::Ipv6);
            Target::echo(&lab.plan, Some(prefix), family).map_err(bad_input)?.address.ip()
        }
        None => address(&lab.plan, args.target.as_deref().unwrap_or(SERVICE_DOMAIN), args.ipv6)?,
    };
    let answers = if is_virtual { ask_model(&lab, client, target)? } else { send_from(&lab, client, target).await? };
    let reached = answers.iter().flatten().flatten().any(|answer| matches!(answer.kind, Kind::Arrived(_)));
    let hops = answers.iter().zip(1..).map(|(answers, number)| Hop::new(&lab.plan, number, answers)).collect();
    let trace = Trace { client: &lab.plan[client].name, target, reached, hops };
    context
        .print(&trace, || table(["HOP", "NODE", "ADDRESS", "AS", "ROUND TRIP"], trace.hops.iter().map(Hop::cells)))?;
    ensure!(reached, "{} did not reach {target}", trace.client);
    Ok(())
}

pub fn send(SenderArgs { target, patience_ms }: SenderArgs) -> Result<()> {
    // On the host, this would send packets out of the lab.
    ensure!(nix::unistd::getppid().as_raw() == 1, "this runs only in a node; use `edgelab trace`");
    let answers = sender::trace(target, Duration::from_millis(patience_ms)).map_err(|error| error.to_string());
    serde_json::to_writer(io::stdout(), &answers)?;
    Ok(())
}

fn address(plan: &Plan, target: &str, ipv6: bool) -> Result<IpAddr> {
    let prefix = plan.prefixes.iter().find(|prefix| prefix.name.eq_ignore_ascii_case(target));
    let addresses = match (target.parse(), prefix) {
        (Ok(address), _) => vec![address],
        (_, Some(prefix)) => prefix.addresses().collect(),
        _ => plan.resolve(target),
    };
    if addresses.is_empty() {
        let names = plan.nodes.iter().map(|node| &*node.name).chain(plan.prefixes.iter().map(|prefix| &*prefix.name));
        let hint = did_you_mean(target, names.filter(|&name| name != target));
        return Err(bad_input(format!("`{target}` has no address in lab `{}`{hint}", plan.name)));
    }
    let usable = addresses.into_iter().filter(|address| address.is_ipv6() || !ipv6);
    usable.min_by_key(IpAddr::is_ipv6).ok_or_else(|| bad_input(format!("`{target}` has no IPv6 address")))
}

fn ask_model(lab: &Lab, client: NodeId, target: IpAddr) -> Result<Vec<Vec<Option<Answer>>>> {
    let trace = inspect::trace(&lab.plan, &virtual_lab::scenario(lab)?, client, target).map_err(bad_input)?;
    let answer = |(index, &(node, rtt)): (usize, &(NodeId, Option<Duration>))| {
        let kind = if trace.arrives && index + 1 == trace.hops.len() { Kind::Arrived(None) } else { Kind::Passing };
        Some(Answer { from: lab.plan[node].addresses?.both()[usize::from(target.is_ipv6())], rtt: rtt?, kind })
    };
    Ok(trace.hops.iter().enumerate().map(|hop| vec![answer(hop)]).collect())
}

async fn send_from(lab: &Lab, client: NodeId, target: IpAddr) -> Result<Vec<Vec<Option<Answer>>>> {
    let patience = edgelab_probe::patience(&lab.plan);
    let program = std::env::current_exe()?.into();
    let argv = vec![program, "send-trace".into(), target.to_string().into(), patience.as_millis().to_string().into()];
    let mut report = std::fs::File::from(memfd_create("trace", MFdFlags::MFD_CLOEXEC)?);
    let status = lab.spawn(client, argv, [report.as_fd(), report.as_fd(), io::stderr().as_fd()]).await?.wait().await?;
    let name = &lab.plan[client].name;
    ensure!(status == 0, "the trace in {name} ended with status {status}");
    report.rewind()?;
    let answers: Result<_, String> = serde_json::from_str(&io::read_to_string(report)?)?;
    answers.map_err(anyhow::Error::msg).with_context(|| format!("{name} cannot send to {target}"))
}

impl<'a> Hop<'a> {
    /// If routes changed meanwhile, the node that answered last counts.
    fn new(plan: &'a Plan, hop: usize, answers: &[Option<Answer>]) -> Self {
        let last = answers.iter().flatten().next_back();
        let (address, node) = (last.map(|last| last.from), last.and_then(|last| sender_of(plan, last)));
        let millis = |answer: &Option<Answer>| {
            answer.as_ref().filter(|answer| Some(answer.from) == address).map(|it| it.rtt.as_micros() as f64 / 1e3)
        };
        let samples_ms: Vec<_> = answers.iter().map(millis).collect();
        let asn = node.and_then(|node| node.asn);
        let transit = plan.transits.iter().find(|transit| Some(transit.asn) == asn).map(|transit| &transit.name);
        let network = node.and_then(|node| match node.role {
            Role::PopRouter { .. } | Role::Server { .. } => Some(&plan.name),
            _ => transit,
        });
        let rtt_ms = samples_ms.iter().flatten().copied().reduce(f64::min);
        let no_route = last.is_some_and(|last| last.kind == Kind::NoRoute);
        Self { hop, node: node.map(|node| &node.name), address, asn, network, rtt_ms, samples_ms, no_route }
    }

    fn cells(&self) -> [String; 5] {
        let network = self.network.map(|name| format!(" {name}")).unwrap_or_default();
        let remark = if self.no_route { ", no route from here" } else { "" };
        [
            self.hop.to_string(),
            self.node.map_or("*".into(), Name::to_string),
            self.address.map(|address| address.to_string()).unwrap_or_default(),
            self.asn.map(|Asn(asn)| format!("{asn}{network}")).unwrap_or_default(),
            self.rtt_ms.map_or("no answer".into(), |ms| format!("{ms:.1} ms{remark}")),
        ]
    }
}

/// Many servers share an anycast address, so one is known by the name that it gives.
fn sender_of<'a>(plan: &'a Plan, answer: &Answer) -> Option<&'a Node> {
    if let Kind::Arrived(Some(server)) = &answer.kind {
        return Some(&plan[plan.find_node(server)?]);
    }
    let own = plan.each_node().filter_map(|(id, node)| Some((id, node.addresses?)));
    let on_links = plan.segments.iter().flat_map(|segment| &segment.ends).map(|end| (end.node, end.addresses));
    own.chain(on_links).find(|(_, addresses)| addresses.both().contains(&answer.from)).map(|(id, _)| &plan[id])
}

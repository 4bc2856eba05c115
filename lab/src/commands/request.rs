//! `edgelab request`

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use edgelab_base::units;
use edgelab_probe::{Answer, Family, HttpRequest, Protocol, Response, Target, Url, millis};
use serde_json::json;

use crate::context::{Context, bad_input, find_node};

#[derive(clap::Args)]
#[command(
    after_help = "The body goes to standard output, and the rest to standard error. Any HTTP status exits with 0."
)]
pub struct Args {
    /// Where the request starts
    client: String,
    /// Such as https://hello.edge.test/
    url: Url,
    /// The version of HTTP [default: h2 for https, h1 for http]
    #[arg(long, value_parser = PossibleValuesParser::new(["h1", "h2", "h3"]).try_map(protocol))]
    protocol: Option<Protocol>,
    /// Use IPv4
    #[arg(short = '4', long, conflicts_with = "ipv6")]
    ipv4: bool,
    /// Use IPv6
    #[arg(short = '6', long)]
    ipv6: bool,
    /// The method [default: GET, or POST with --data]
    #[arg(short = 'X', long)]
    method: Option<String>,
    /// A header, as `Name: value` (repeatable)
    #[arg(short = 'H', long, value_parser = header)]
    header: Vec<(String, String)>,
    /// The request's body
    #[arg(short, long, value_name = "TEXT")]
    data: Option<String>,
    /// How long to wait for the whole response
    #[arg(long, default_value = "10s", value_parser = timeout)]
    timeout: Duration,
}

fn protocol(word: String) -> Result<Protocol, &'static str> {
    Protocol::WORDS.iter().find(|(known, _)| *known == word).map(|&(_, protocol)| protocol).ok_or("unknown protocol")
}

fn header(text: &str) -> Result<(String, String), &'static str> {
    text.split_once(':').map(|(name, value)| (name.trim().into(), value.trim().into())).ok_or("expected `Name: value`")
}

fn timeout(text: &str) -> Result<Duration, &'static str> {
    let within_reason = |duration: &Duration| !duration.is_zero() && *duration <= Duration::from_secs(3600);
    units::duration(text).filter(within_reason).ok_or("expected a duration of up to an hour, such as `500ms` or `5s`")
}

pub async fn run(args: Args, context: &mut Context) -> Result<()> {
    let lab = context.lab()?;
    let client = find_node(&lab, &args.client)?;
    let protocol = args.protocol.unwrap_or(if args.url.is_secure() { Protocol::H2 } else { Protocol::H1 });
    let family = args.ipv4.then_some(Family::Ipv4).or(args.ipv6.then_some(Family::Ipv6));
    let request = HttpRequest {
        method: args.method.unwrap_or(if args.data.is_some() { "POST" } else { "GET" }.into()),
        url: args.url,
        headers: args.header,
        body: args.data.unwrap_or_default().into(),
    };
    let target = Target::http(&lab.plan, protocol, request, family).map_err(bad_input)?.by_name(&lab.plan);
    let address = target.address;

    let Response { status, headers, body, answer, peer } =
        edgelab_probe::request(&lab, client, target, args.timeout).await?;
    let address = peer.unwrap_or(address);
    let Answer { total, phases, pop, server, .. } = answer;
    if context.json {
        let response = json!({
            "status": status, "headers": headers, "body": String::from_utf8_lossy(&body),
            "pop": pop, "server": server, "protocol": protocol, "address": address,
            "connect_ms": phases.connect.map(millis), "tls_ms": phases.tls.map(millis),
            "first_byte_ms": phases.first_byte.map(millis), "total_ms": millis(total),
        });
        context.print(&response, String::new)?;
        return Ok(());
    }

    let mut head = format!("{status} over {protocol} from {}\n", server.unwrap_or(address.to_string()));
    head.extend(headers.iter().map(|(name, value)| format!("{name}: {value}\n")));
    eprintln!("{head}");
    let mut out = io::stdout();
    out.write_all(&body)?;
    out.flush()?;
    let ends =
        [("connect", phases.connect), ("TLS", phases.tls), ("first byte", phases.first_byte), ("total", Some(total))];
    let timings: Vec<String> =
        ends.iter().filter_map(|(name, end)| Some(format!("{name} {:.1} ms", millis((*end)?)))).collect();
    let gap = if out.is_terminal() && !body.ends_with(b"\n") { "\n\n" } else { "\n" };
    eprintln!("{gap}{}", timings.join(", "));
    Ok(())
}

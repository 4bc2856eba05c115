//! `edgelab catchment`

use anyhow::Result;
use edgelab_model::Scenario;
use edgelab_probe::{Family, Row, Target};

use crate::context::{Context, bad_input, table};
use crate::virtual_lab;

#[derive(clap::Args)]
pub struct Args {
    /// Which prefix [default: the first]
    #[arg(long, value_name = "NAME")]
    prefix: Option<String>,
    /// Over IPv6
    #[arg(short = '6')]
    ipv6: bool,
}

pub async fn run(args: Args, context: &mut Context) -> Result<()> {
    let ((lab, is_virtual), prefix) = (context.any_lab()?, args.prefix.as_deref());
    let target = Target::echo(&lab.plan, prefix, args.ipv6.then_some(Family::Ipv6)).map_err(bad_input)?;
    let rows = if is_virtual {
        let scenario = Scenario { prefix: args.prefix, ipv6: args.ipv6, ..virtual_lab::scenario(&lab)? };
        let rows = edgelab_model::catchment(&lab.plan, &scenario)?.into_iter();
        rows.map(|it| Row { client: it.client.to_string(), pop: it.pop.map(|pop| pop.to_string()), rtt_ms: it.rtt_ms })
            .collect()
    } else {
        edgelab_probe::catchment_of(&lab, target).await?
    };
    let cells = |Row { client, pop, rtt_ms }: Row| {
        [client, pop.unwrap_or("no answer".into()), rtt_ms.map_or("-".into(), |ms| format!("{ms:.1} ms"))]
    };
    context.print(&rows, || table(["CLIENT", "POP", "ROUND TRIP"], rows.iter().cloned().map(cells)))
}

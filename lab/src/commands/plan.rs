//! `edgelab plan`

use anyhow::Result;
use edgelab_model::internet::World;
use edgelab_model::{Advice, Candidate, Gain, Model, Outlook, Scenario, Subject};
use edgelab_report::amount;
use edgelab_topology::place::Site;
use edgelab_topology::plan::Place;
use edgelab_topology::yaml::{self, Plain};

use super::predict::{Given, load, millis, with_subject};
use crate::context::{Context, bad_input, table};
use crate::inputs::Input;
use crate::progress::Progress;

/// Each becomes a PoP of one Plan.
const MOST_CANDIDATES: usize = 400;
const MOST_LINES: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    given: Given,
    /// Rank new sites by the round trip that they would save: those with these IATA codes, or the most promising
    #[arg(long, value_name = "CODE", num_args = 0.., value_delimiter = ',', value_parser = site)]
    add_site: Option<Vec<Site>>,
    /// Try only these transits or ASes at the new sites
    #[arg(long = "carrier", value_name = "NAME", value_delimiter = ',', requires = "add_site")]
    carriers: Vec<String>,
}

fn site(code: &str) -> Result<Site, &'static str> {
    Place::from_code(code).map(|place| Site::of(&place)).ok_or("expected the IATA code of an airport or a city")
}

pub fn run(args: Args, context: &mut Context) -> Result<()> {
    let (input, scenario) = args.given.read()?;
    with_subject(&input, scenario, Progress::start(), |subject, scenario, progress| {
        let Some(sites) = &args.add_site else {
            let advice = subject.advise(scenario, &progress.counting("Trying changes")).map_err(bad_input)?;
            drop(progress);
            return context.print(&advice, || describe(&advice));
        };
        let candidates = subject.candidates(scenario, sites, &args.carriers).map_err(bad_input)?;
        let gains = rank(&input, subject, scenario, &candidates, &progress)?;
        drop(progress);
        context.print(&gains, || ranking(&gains))
    })
}

fn describe(Advice { faults, outlook, doing_nothing, exact, tried, most_prepends }: &Advice) -> String {
    let row = |(name, it): (&str, &Outlook)| [name.into(), load::dropped(it), millis(it.rtt_ms)];
    let rows = [("doing nothing", doing_nothing), ("this plan", outlook)].into_iter().take(1 + faults.len().min(1));
    let steps = match &faults[..] {
        [] => "Do nothing: no change that was tried does better.".into(),
        faults => Vec::from_iter(faults.iter().map(|fault| format!("edgelab fault {fault}"))).join("\n"),
    };
    let reach = match exact {
        true => format!("This is exact: all {tried} combinations were tried, with prepends up to {most_prepends}."),
        false => format!(
            "This is not exact: it is the best of the {tried} combinations that were tried, and there are more."
        ),
    };
    [steps, table(["", "DROPPED", "MEAN ROUND TRIP"], rows.map(row)), load::describe(outlook), reach].join("\n\n")
}

/// Loads the file again, with a PoP for each candidate.
fn rank(
    input: &Input,
    subject: Subject,
    scenario: &Scenario,
    candidates: &[Candidate],
    progress: &Progress,
) -> Result<Vec<Gain>> {
    let count = candidates.len();
    if count == 0 {
        return Err(bad_input(
            "every carrier's sites have a PoP already; name other sites, as in `--add-site syd,gru`",
        ));
    } else if count > MOST_CANDIDATES {
        return Err(bad_input(format!(
            "these sites and carriers make {count} candidates, and the limit is {MOST_CANDIDATES}"
        )));
    }
    let file = match subject {
        Subject::World(world) => world.internet().file.clone(),
        Subject::Plan(_) => yaml::read(&input.source(), |root| Some(Plain::from(root)))?,
    };
    let mut larger = input.clone();
    larger.bytes = Candidate::add_all(candidates, &file).into();
    let (mut plan, internet) = match subject {
        Subject::World(_) => {
            larger.internet_quietly(&scenario.faults).map(|(plan, internet)| (plan, Some(internet)))?
        }
        Subject::Plan(_) => (edgelab_model::load(&larger.source())?, None),
    };
    Candidate::announce_all(count, &mut plan, &scenario.prefix(subject.plan()).map_err(bad_input)?.name);
    let model = Model::new(&plan);
    let world = internet.as_ref().map(|internet| World::new(&model, internet));
    let larger = world.as_ref().map_or(Subject::Plan(&plan), Subject::World);
    larger.rank(scenario, candidates, &progress.counting("Trying each site")).map_err(bad_input)
}

fn ranking(gains: &[Gain]) -> String {
    let row = |Gain { site, city, carrier, saved_ms, load, dropped }: &Gain| {
        [site.clone(), (*city).into(), carrier.clone(), millis(Some(*saved_ms)), amount(*load), amount(*dropped)]
    };
    let table = table(["SITE", "CITY", "CARRIER", "SAVES", "DRAWS", "DROPPED"], gains.iter().take(MOST_LINES).map(row));
    let more = gains.len().saturating_sub(MOST_LINES);
    let more = if more > 0 { format!("\nand {more} more, which --json lists") } else { String::new() };
    format!("{table}{more}\n\nSAVES is taken off the mean round trip of all demand. Each row is one site, added alone.")
}

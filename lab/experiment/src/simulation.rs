//! Carrying out trials in virtual time.

use std::time::Duration;

use anyhow::{Context, Result};
use edgelab_probe::millis;
use edgelab_topology::demand::{Action, Match};
use edgelab_topology::fault::Effect;
use edgelab_topology::plan::Role;
use edgelab_virtual::{BEGINNING, Script, Sender};

use crate::link_trouble::Evidence;
use crate::{Counters, Experiment, Timing, Trial, Users, Variant, phase};

/// What a run's manifest calls it.
pub const BACKEND: &str = "virtual";

/// Each thing in an experiment that only a real lab has.
pub fn obstacles(experiment: &Experiment) -> Vec<String> {
    let claims = experiment.expectations.iter().flat_map(|line| &line.claims);
    let counted =
        claims.filter(|claim| claim.metric.keys == "counter_rises" || claim.metric.names.starts_with("counters."));
    let mut all = Vec::from_iter(experiment.variants.iter().flat_map(obstacles_in));
    all.extend(counted.map(|claim| format!("`{}` needs XDP's counters", claim.text)));
    all.extend(experiment.node_processes.map(|_| "`baseline` needs real processes".into()));
    let mut seen = std::collections::BTreeSet::new();
    all.retain(|obstacle| seen.insert(obstacle.clone()));
    all
}

fn obstacles_in(variant: &Variant) -> Vec<String> {
    let plan = &variant.plan;
    let mut all = Vec::from_iter((!variant.setup.is_empty()).then(|| "`setup` makes HTTP requests".to_owned()));
    for node in &plan.nodes {
        all.extend(node.bird.as_ref().map(|file| format!("the `bird:` file `{file}` needs BIRD")));
        all.extend(matches!(node.role, Role::Guest(_)).then(|| format!("the guest `{}` is a container", node.name)));
    }
    for set in &variant.probes {
        let (name, target) = (&set.name, &set.series.target);
        let is_at_a_pop = plan.pops.iter().any(|pop| plan.service_addresses(pop).contains(&target.address.ip()));
        if target.protocol.is_http() {
            all.push(format!("the probe `{name}` is {}, and it has only udp, tcp and dns", target.protocol));
        } else if !is_at_a_pop {
            all.push(format!("the probe `{name}` goes to an origin, and it runs none"));
        } else if target.is_unserved(plan) {
            all.push(format!("the probe `{name}` goes to port {}, which no service has", target.address.port()));
        }
    }
    for fault in variant.steps.iter().filter_map(|step| step.fault()) {
        let why = |effect: Effect| match effect {
            Effect::Loss(..) | Effect::Delay(..) if variant.internet.is_some() => {
                Some("acts on packets, and an Internet's users send none")
            }
            Effect::Filter(_, rule)
                if matches!(rule.action, Action::Limit(_)) && takes_a_probe(variant, rule.packets) =>
            {
                Some("would count probes, and only demand and floods have a rate here")
            }
            _ => None,
        };
        all.extend(
            fault.effects(plan).into_iter().find_map(why).map(|why| format!("`{}` {why}", fault.describe(plan))),
        );
    }
    all
}

fn takes_a_probe(variant: &Variant, packets: Match) -> bool {
    variant.senders().filter(|_| variant.internet.is_none()).any(|(set, client)| {
        let target = &set.series.target;
        let source = variant.plan[client].addresses.map(|own| own.both()[usize::from(target.address.is_ipv6())]);
        source.is_some_and(|source| packets.holds(&edgelab_virtual::packet_of(target, source)))
    })
}

/// For an experiment with no [`obstacles`]. The outcome follows from the arguments alone.
pub fn trial(experiment: &Experiment, variant: &Variant, number: u32) -> Result<Trial> {
    let (plan, start) = (&variant.plan, BEGINNING + experiment.warm_up);
    let script = Script {
        plan,
        steps: variant.steps.iter().filter_map(|step| Some((start + step.at, step.fault()?))).collect(),
        seeds: [experiment.seed, phase::seed_of(experiment.seed, number)],
        phase: phase::shares(experiment.seed, experiment.trials)[number as usize],
    };
    let (mut tracks, mut users, mut events, mut readings) = <(Vec<_>, Vec<_>, Vec<_>, Vec<_>)>::default();
    if let Some(internet) = &variant.internet {
        for set in &variant.probes {
            let (followed, played) = edgelab_virtual::follow(&script, internet, &set.series)
                .with_context(|| format!("cannot follow the users of `{}`", variant.name))?;
            // PoPs go by the load of the first prefix.
            if users.is_empty() || variant.probes_of_demand().any(|own| own.name == set.name) {
                (events, readings) = (played.events, played.readings);
            }
            users.push(Users { probe: set.name.to_string(), resolution_ms: millis(set.series.every), followed });
        }
    } else {
        let sender = |(client, series, lead): (_, _, Duration)| Sender { client, series, first: BEGINNING + lead };
        let played = edgelab_virtual::play(&script, &Vec::from_iter(variant.series(experiment, number).map(sender)));
        let evidence = Evidence { plan, steps: &variant.steps, start, hindered: &played.hindered };
        events = [evidence.explain(&played.events).0, played.events].concat();
        (tracks, readings) = (variant.tracks(experiment.warm_up, played.samples), played.readings);
    }
    events.retain(|event| event.at >= start);
    readings.retain(|reading| reading.at > start);
    readings.iter_mut().for_each(|reading| reading.at = reading.at.min(start + experiment.duration));
    events.sort_by_key(|event| event.at);
    let (variant, timings) = (variant.name.to_string(), vec![Timing::default()]);
    Ok(Trial {
        variant,
        number,
        start,
        tracks,
        users,
        events,
        deployed: Vec::new(),
        counters: Counters::default(),
        readings,
        timings,
    })
}

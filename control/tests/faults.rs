//! For any sequence of faults and restores, the lab's state and the model's follow from the same `FaultState`.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::mem::discriminant;

use edgelab_control::fault::{Process, concerned};
use edgelab_model::{Scenario, catchment, load};
use edgelab_topology::changes::Changes;
use edgelab_topology::demand::Strain;
use edgelab_topology::fault::{Break, Effect, Fault, FaultState, VERBS};
use edgelab_topology::plan::Role;
use edgelab_topology::{Plan, Source};
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

const SEQUENCES: u64 = 60;
const LENGTH: usize = 10;

/// Every fault that the lab takes, by its verb and its kind of target, so that a new row of the table is tried too.
fn all_faults(plan: &Plan) -> Vec<Vec<Fault>> {
    let nodes = plan.nodes.iter().map(|node| node.name.to_string());
    let names = Vec::from_iter(nodes.chain(plan.transits.iter().map(|transit| transit.name.to_string())));
    let pairs = names.iter().flat_map(|one| names.iter().map(move |other| format!("{one}:{other}")));
    let nets = ["anycast", "dns", "192.0.2.0/25"];
    let routes = nets.iter().flat_map(|net| names.iter().map(move |who| format!("{net} from {who}")));
    let ways = names.iter().flat_map(|one| names.iter().map(move |other| format!("from {one} to {other}")));
    let phrases = ["from", "to", "place"].iter().flat_map(|word| names.iter().map(move |it| format!("{word} {it}")));
    let phrases = phrases.chain(ways).chain(["group cable".into(), "place cdg".into(), "50%".into()]);
    let targets = Vec::from_iter(pairs.chain(routes).chain(phrases).chain(names.clone()).chain(nets.map(String::from)));
    let of_verb = |verb: &edgelab_topology::fault::Verb| {
        let value = verb.value.as_ref().map(|form| format!("{} {}", form.keyword.unwrap_or_default(), form.example));
        let parse =
            |target| Fault::parse(&format!("{} {target} {}", verb.word, value.as_deref().unwrap_or("")), plan).ok();
        let faults = Vec::from_iter(targets.iter().filter_map(parse));
        assert!(!faults.is_empty(), "nothing here takes `{}`", verb.word);
        let mut by_kind: Vec<Vec<Fault>> = Vec::new();
        for fault in faults {
            assert_eq!(Fault::parse(&fault.describe(plan), plan).as_ref(), Ok(&fault));
            match by_kind.iter_mut().find(|kind| discriminant(&kind[0].target) == discriminant(&fault.target)) {
                Some(kind) => kind.push(fault),
                None => by_kind.push(vec![fault]),
            }
        }
        by_kind
    };
    VERBS.iter().flat_map(of_verb).collect()
}

/// All that each process makes of the faults.
fn views(plan: &Plan, faults: &FaultState) -> BTreeMap<Process, String> {
    let (mut views, changes) =
        (BTreeMap::from([(Process::Wire, format!("{:?}", faults.links()))]), Changes::of(faults));
    let strain = Strain::of(faults);
    views.entry(Process::Wire).or_default().push_str(&strain.scale(plan).to_string());
    for (id, node) in plan.each_node() {
        let pops = plan.pops.iter().filter(|pop| pop.router == id || node.role == Role::Core);
        let isolated = Vec::from_iter(pops.map(|pop| faults.has(&Effect::Isolate(pop.router))));
        let servers = plan.pops.iter().filter(|pop| pop.router == id).flat_map(|pop| &pop.servers);
        let unplugged = Vec::from_iter(servers.map(|&server| faults.has(&Effect::Unplug(server))));
        let addresses = plan.pop_of(id).map(|pop| plan.service_addresses(pop)).unwrap_or_default();
        let deaf = Vec::from_iter(addresses.into_iter().map(|address| faults.has(&Effect::FailService(id, address))));
        let config = plan.sessions_of(id).next().map(|_| edgelab_render::bird::config_with(plan, id, &changes));
        views.insert(Process::Init(id), format!("{:?}", (faults.halt(id), isolated, unplugged, deaf, config)));
        let stops_routing =
            if matches!(node.role, Role::Server { .. }) { Process::Main(id) } else { Process::Init(id) };
        views.insert(Process::Main(id), format!("{:?}", (faults.halt(id), faults.duty(id), faults.failed_checks(id))));
        views.entry(stops_routing).or_default().push_str(&faults.stops_routing(id).to_string());
        let own = plan.pop_of(id).and_then(|pop| Some((pop, pop.servers.iter().position(|&it| it == id)?)));
        let guard = own.map(|(pop, server)| (strain.rules(pop), strain.capacity(pop, server), strain.scale(plan)));
        views.entry(Process::Main(id)).or_default().push_str(&format!("{guard:?}"));
        let floods = (node.role == Role::Client).then_some(&strain.floods);
        views.entry(Process::Init(id)).or_default().push_str(&format!("{floods:?}"));
    }
    views
}

#[test]
fn the_lab_and_the_model_follow_from_the_faults_in_force_and_restoring_all_gives_the_start() {
    let cable = "link_groups: { cable: [[atlantic-lhr, atlantic-iad], [lhr, iad], [lhr, linx]] }";
    let text = format!("{}{cable}", include_str!("../../render/tests/policy.yaml"));
    let text = text.replacen("\n  lhr: {", "\n  lhr: { capacity: 9,", 1);
    let plan = load(&Source::new("policy.yaml", text.into())).unwrap();
    let (by_verb, start) = (all_faults(&plan), views(&plan, &FaultState::default()));
    let predict = |faults: &[Fault]| {
        catchment(
            &plan,
            &Scenario { faults: faults.iter().map(|it| it.describe(&plan)).collect(), ..Scenario::default() },
        )
    };
    for seed in 0..SEQUENCES {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let (mut state, mut lab, mut given) = (FaultState::default(), start.clone(), Vec::new());
        let mut give = |fault: Fault, state: &mut FaultState| {
            let told = BTreeSet::from_iter(state.apply(&plan, &fault).iter().flat_map(|it| concerned(&plan, it)));
            let right = views(&plan, state);
            lab.extend(told.into_iter().map(|process| (process, right[&process].clone())));
            assert!(lab == right, "seed {seed}: a process was not told of `{}`", fault.describe(&plan));
            let slots: HashSet<_> = state.effects().map(|it| (discriminant(it), it.part(), it.direction())).collect();
            assert_eq!(slots.len(), state.effects().count(), "seed {seed}: a replaced effect is still held");
            let links = state.links();
            for (way, link) in links.iter().filter(|(_, it)| it.broken.is_some_and(|how| how != Break::Blackhole)) {
                let both = way.link().directions(&plan).map(|way| links.get(&way).and_then(|it| it.broken));
                assert_eq!(both, [link.broken; 2], "seed {seed}: a carrier is lost in one direction alone");
            }
            given.push(fault);
            // The model refuses just those states that never settle, whatever came before them.
            let never_settles =
                state.links().values().any(|link| link.loss > 0.0 || matches!(link.broken, Some(Break::Flap(_))));
            assert_eq!(predict(&given).is_err(), never_settles, "seed {seed}");
            given.clone()
        };
        for _ in 0..LENGTH {
            give(by_verb.choose(&mut random).unwrap().choose(&mut random).unwrap().clone(), &mut state);
        }
        let restores = Vec::from_iter(state.in_force().iter().map(|it| it.fault.restore()));
        let all = restores.into_iter().map(|restore| give(restore, &mut state)).last();
        assert_eq!(state, FaultState::default(), "seed {seed}");
        assert!(all.is_none_or(|all| predict(&all) == predict(&[])), "seed {seed}");
    }
}

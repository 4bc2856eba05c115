//! Guests: what they may say, what they are told, and what they must leave alone.

use edgelab_model::{Scenario, catchment, load};
use edgelab_render::containerlab::{guest_sheets, render};
use edgelab_topology::{Diagnostics, Plan, Source};

const WORLD: &str = include_str!("../../../topology/examples/world.yaml");
const GUESTS: &str = include_str!("../guests.yaml");

fn read(text: &str) -> Result<Plan, Diagnostics> {
    load(&Source::new("lab.yaml", text.into()))
}

#[test]
fn guests_read_as_recorded() {
    let file = render(&read(&format!("{WORLD}{GUESTS}")).unwrap().with_binds_under("/home/me".as_ref()), "edgelab");
    insta::assert_snapshot!("nodes", &file[file.find("    # Your own").unwrap()..file.find("    # The wire").unwrap()]);
}

#[test]
fn guests_change_nothing_else() {
    let (without, with) = (read(WORLD).unwrap(), read(&format!("{WORLD}{GUESTS}")).unwrap());
    let all_but_wire = without.nodes.len() - 1;
    assert_eq!(with.nodes[..all_but_wire], without.nodes[..all_but_wire]);
    assert_eq!(with.sessions[..without.sessions.len()], without.sessions);
    assert_eq!(with.prefixes, without.prefixes);
    for withdrawn in without.pops.iter().map(|pop| vec![pop.name.to_string()]).chain([vec![]]) {
        let scenario = Scenario { without: withdrawn, ..Scenario::default() };
        assert_eq!(catchment(&with, &scenario), catchment(&without, &scenario));
    }
}

#[test]
fn only_a_guest_that_asks_has_bfd() {
    let sheets = guest_sheets(&read(&format!("{WORLD}{GUESTS}")).unwrap());
    let with_bfd = sheets.iter().filter(|sheet| sheet.links.iter().flat_map(|link| &link.bgp).any(|bgp| bgp.bfd));
    assert_eq!(with_bfd.map(|sheet| &*sheet.name).collect::<Vec<_>>(), ["my-router"]);
}

#[test]
fn each_slip_is_one_error_on_its_line() {
    let slips = [
        ("cmd: 'echo {{ .x }}'", "`{{` for the start of a template"),
        ("cmd: \"echo \\x24HOME\"", "`$` for the start of a variable"),
        ("entrypoint: $SHELL", "`$`"),
        ("exec: [ls, 'ls ${HOME}']", "`$`"),
        ("exec: ls __clabDir__", "`__clab`"),
        ("env: { A: $B }", "`$`"),
        ("env: { $A: B }", "`$`"),
        ("env: { __IMPORT_ENVS: true }", "`__` are reserved"),
        ("env: { EDGELAB_ASN: 1 }", "`EDGELAB_` are reserved"),
        ("cmd: \"a\\0b\"", "NUL"),
        ("kind: host", "part of the host"),
        ("kind: OVS-bridge", "part of the host"),
        ("kind: ext-container", "part of the host"),
        ("binds: '/etc:/etc'", "relative path"),
        ("binds: 'a/../..:/b'", "relative path"),
        ("binds: '~/a:/b'", "relative path"),
        ("binds: a", "expected a bind"),
        ("cap_add: 'a b'", "expected a capability"),
        ("interface: 'eth1:x'", "expected an interface"),
        ("interface: abcdefghijklmnop", "up to 15"),
        ("interface: lo", "already has"),
        ("interface: [eth1, eth2]", "it has 1"),
        ("bgp: provider", "unknown BGP role"),
        ("bfd: true", "has none"),
        ("transit: atlantic", "not both"),
        ("announces: 192.0.2.128/25", "overlaps the prefix `anycast`"),
        ("announces: 0.0.0.0/0", "cannot be routed"),
        ("announces: 198.18.0.0/24", "numbers its own nodes"),
        ("announces: [10.0.0.0/8, 10.0.0.0/8]", "listed twice"),
        ("network-mode: host", "unknown key"),
    ];
    let slips = slips.map(|(keys, cause)| (format!("mine: {{ pop: lhr, image: a, {keys} }}"), cause));
    let others = [
        ("mine: { pop: lhx, image: a }", "unknown PoP"),
        ("mine: { at: ams, image: a }", "needs a `transit` or a `pop`"),
        ("mine: { pop: lhr }", "`image` is missing"),
        ("mine: { pop: lhr, image: 'a b' }", "expected an image"),
        ("mine: { at: ams, transit: [atlantic, pacific], image: a, bgp: off }", "needs BGP"),
        ("lhr-1: { pop: lhr, image: a }", "same name as the server"),
        ("macvlan: { pop: lhr, image: a }", "reserved"),
    ];
    let line = format!("lab.yaml:{}:", WORLD.lines().count() + 2);
    for (guest, cause) in slips.into_iter().chain(others.map(|(guest, cause)| (guest.into(), cause))) {
        let report = read(&format!("{WORLD}guests:\n  {guest}\n")).expect_err(&guest).to_string();
        assert!(report.contains(cause) && report.contains(&line), "wanted {cause:?} at {line} in:\n{report}");
        assert_eq!(report.matches("lab.yaml:").count(), 1, "{report}");
    }
}

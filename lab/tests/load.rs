//! Demand, capacity, floods and rules, through the commands: from the model, and in a real lab.

use serde_json::{Value, json};

use crate::harness::{Sandbox, eventually};
use crate::steering::hold_connections;

const CROWDED: &str = include_str!("../../topology/examples/crowded.yaml");

#[test]
fn predict_shows_load_and_failures_and_takes_the_faults_that_plan_prints() {
    let sandbox = Sandbox::without_root();
    assert!(
        sandbox
            .ok(&["predict", "crowded", "--without", "lhr"])
            .contains("Dropped: 300 (30.0%) of the users' demand of 1000")
    );
    let rows = sandbox.json(&["predict", "crowded", "--fault", "flood bristol 600"]);
    assert_eq!(
        ["demand", "dropped", "load", "capacity"].map(|it| rows[0][it].as_f64()),
        [250.0, 125.0, 1000.0, 500.0].map(Some)
    );
    assert_eq!(sandbox.json(&["predict", "tiny"])[0].get("dropped"), None);
    assert_eq!(sandbox.json(&["predict", "crowded", "--playbook"])[0]["dropped"], 300.0);
    let failures = sandbox.json(&["predict", "crowded", "--failures"]);
    let london = failures.as_array().unwrap().iter().find(|it| it["fault"] == "power-off lhr").unwrap();
    assert_eq!((&london["overloaded"][0]["name"], &london["overloaded"][0]["enough"]), (&json!("ams"), &json!(700.0)));
    assert!(sandbox.fails(2, &["predict", "tiny", "--failures"]).contains("has a `capacity`"));

    let plan = sandbox.json(&["plan", "crowded", "--fault", "withdraw lhr"]);
    let found = [&plan["faults"], &plan["dropped"], &plan["doing_nothing"]["dropped"], &plan["exact"]];
    assert_eq!(json!(found), json!([["prepend ams 1"], 0.0, 300.0, true]));
}

#[test]
fn a_new_site_saves_what_predict_says_of_a_file_that_has_it() {
    let sandbox = Sandbox::without_root();
    let generated = include_str!("../../topology/examples/internet.yaml").replace("20000", "1000");
    for text in [include_str!("../../topology/examples/world.yaml"), &generated] {
        let mean_ms = |text: &str| {
            sandbox.write("lab.yaml", text);
            let rows = sandbox.json(&["predict", "lab.yaml"]);
            let each = rows
                .as_array()
                .unwrap()
                .iter()
                .map(|row| (row["weight"].as_f64().unwrap_or(1.0), row["rtt_ms"].as_f64().unwrap()));
            let (all, sum) = each.fold((0.0, 0.0), |(all, sum), (weight, ms)| (all + weight, sum + weight * ms));
            sum / all
        };
        let (before, gains) = (mean_ms(text), sandbox.json(&["plan", "lab.yaml", "--add-site"]));
        // Alone, since on an Internet the other candidates change the guesses of where ASes are.
        let [site, carrier] = ["site", "carrier"].map(|key| gains[0][key].as_str().unwrap());
        let best = &sandbox.json(&["plan", "lab.yaml", "--add-site", site, "--carrier", carrier])[0];
        let saved = best["saved_ms"].as_f64().unwrap();
        let added = format!("  new: {{ at: {}, transit: {} }}\n\n", best["site"], best["carrier"]);
        let (head, pops) = text.split_once("\npops:").unwrap();
        let (pops, rest) = pops.split_once("\n\n").unwrap_or((pops, ""));
        let after = mean_ms(&format!("{head}\npops:{pops}\n{added}{rest}"));
        assert!(saved > 0.0 && (before - after - saved).abs() < 1e-3, "{best} took {before} to {after}");
    }
    assert!(
        sandbox.fails(2, &["plan", "tiny", "--add-site", "syd", "--carrier", "pacific"]).contains("neither a transit")
    );
}

#[test]
#[ignore = "needs root"]
fn a_flood_overloads_a_rule_ends_it_and_a_slow_server_sheds_buckets_but_no_connection() {
    let sandbox = Sandbox::new();
    let text =
        CROWDED.replace("capacity: 400,", "capacity: 400, overload: { action: withdraw, after: 1s, back_after: 1s },");
    sandbox.write("lab.yaml", format!("{text}balance: load\nbfd: off\nhold_time: 90s"));
    sandbox.ok(&["up", "lab.yaml"]);
    let reads = |gauge: usize, load: f64, dropped: f64| {
        eventually(&format!("gauge {gauge} has a load of {load} and drops {dropped}"), || {
            let own = &sandbox.json(&["load"])["loads"][gauge];
            [("load", load), ("dropped", dropped)]
                .iter()
                .all(|(name, it)| (own[name].as_f64().unwrap() - it).abs() < 0.05 * load)
        });
    };
    let mut ask = hold_connections(&sandbox, "dublin");
    let servers = ask();

    sandbox.ok(&["fault", "flood", "thames", "600", "length", "900"]);
    reads(0, 1000.0, 500.0);
    crate::dashboard::Dashboard::start(&sandbox).browse(&sandbox, "load.js");

    sandbox.ok(&["mitigate", "lhr", "drop", "udp", "length", "900"]);
    reads(0, 400.0, 0.0);
    let rules = sandbox.json(&["mitigate", "lhr"]);
    assert!(rules[0]["rule"] == "drop udp length 900" && rules[0]["dropped"].as_u64() > Some(0), "{rules}");
    assert!(sandbox.ok(&["steering", "lhr"]).contains("filtered"));
    let metrics = sandbox.ok(&["exec", "munich", "--", "curl", "-sS", "http://lhr-1:9100/metrics"]);
    assert!(metrics.lines().any(|line| line.contains("verdict=\"filtered\"") && !line.ends_with(" 0")), "{metrics}");
    assert!(sandbox.fails(2, &["mitigate", "lhr", "drop", "prot", "53"]).contains("did you mean `port`"));
    sandbox.ok(&["fault", "restore", "thames"]);

    sandbox.ok(&["fault", "slow", "lhr-1", "70%"]);
    let buckets = |steering: Value| steering["servers"][0]["buckets"].as_u64().unwrap();
    eventually("lhr-1 has given up buckets", || buckets(sandbox.json(&["steering", "lhr"])) < 480);
    assert_eq!(ask(), servers);

    sandbox.ok(&["fault", "flood", "rotterdam", "300"]);
    eventually("ams has withdrawn", || sandbox.pop_of("rotterdam").is_some_and(|pop| pop != "ams"));
    sandbox.ok(&["fault", "restore", "rotterdam"]);
    reads(1, 300.0, 0.0);
}

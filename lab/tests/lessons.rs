//! `edgelab lesson`, and every command of the lessons and the README, typed by a user who has only the tarball.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::Sandbox;
use crate::harness::tarball::{checkout, unpack};

const LESSON: &str = "\
version: 1
title: Bring Paris home
minutes: 5
topology: tiny
files: [notes.txt]
setup: [fault withdraw lhr]
checks:
  - what: Paris is served by London
    run: catchment --json
    expect: { where: { client: paris }, field: pop, is: lhr }
    within: WITHIN
    hint: Restore it.
  - { what: The notes are written, run: notes.js, hint: Write them. }
";
const NOTES: &str = "
if (!require('fs').readFileSync(process.env.LESSON_FILES + '/notes.txt').length) {
  console.log('they are empty');
  process.exit(1);
}";

fn shipped() -> Vec<PathBuf> {
    let entries = fs::read_dir(checkout().join("docs/lessons")).unwrap().map(|entry| entry.unwrap().path());
    let mut folders: Vec<PathBuf> = entries.filter(|path| path.is_dir()).collect();
    folders.sort();
    assert!(folders.len() >= 10, "{folders:?}");
    folders
}

/// The unpacked tarball, or an installation that `EDGELAB_TREE` names.
fn tree(sandbox: &Sandbox) -> PathBuf {
    fs::set_permissions(sandbox.path(), Permissions::from_mode(0o755)).unwrap();
    std::env::var_os("EDGELAB_TREE").map_or_else(|| unpack(sandbox), PathBuf::from)
}

/// Runs a script of `lessons/`. The error is all that it printed.
fn script(name: &str, arguments: &[&PathBuf]) -> Result<(), String> {
    let script = checkout().join("lab/tests/lessons").join(name);
    let output =
        Command::new("bash").args(["-c", r#""$@" 2>&1"#, "bash"]).arg(script).args(arguments).output().unwrap();
    output.status.success().then_some(()).ok_or_else(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

#[test]
#[ignore = "needs root"]
fn each_lessons_commands_work_and_only_its_solution_passes_its_check() {
    let sandbox = Sandbox::new();
    let tree = tree(&sandbox);
    let failures: Vec<String> =
        shipped().iter().filter_map(|folder| script("take-lesson", &[&tree, folder]).err()).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
#[ignore = "needs root"]
fn the_readmes_commands_work_in_order() {
    let sandbox = Sandbox::new();
    script("follow-readme", &[&tree(&sandbox)]).unwrap_or_else(|log| panic!("{log}"));
}

#[test]
fn the_list_the_course_and_the_instructors_page_have_every_lesson() {
    let list = Sandbox::without_root().json(&["lesson", "list"]);
    let pages = ["README.md", "instructors.md"].map(|page| checkout().join("docs/lessons").join(page));
    let [course, instructors] = pages.map(|page| fs::read_to_string(page).unwrap());
    assert_eq!(list.as_array().unwrap().len(), shipped().len());
    for (index, folder) in shipped().iter().enumerate() {
        let (name, title) = (folder.file_name().unwrap().display(), list[index]["title"].as_str().unwrap());
        assert_eq!(list[index], json!({ "id": (index + 1).to_string(), "title": title }));
        assert!(course.contains(&format!("[{title}]({name}/README.md)")), "the course lacks {name}: {title}");
        assert!(instructors.contains(&format!("({name}/solution.sh)")), "the instructors' page lacks {name}");
    }
}

#[test]
#[ignore = "needs root"]
fn a_lecturers_lesson_is_set_judged_and_reset() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path().join("week 1")).unwrap();
    let write_lesson = |text: &str, within| sandbox.write("week 1/lesson.yaml", text.replace("WITHIN", within));
    sandbox.write("week 1/notes.txt", "");
    sandbox.write("week 1/notes.js", NOTES);
    let (start, check) = (["lesson", "start", "week 1"], ["lesson", "check", "week 1/", "--json"]);
    write_lesson(LESSON, "0s");
    assert_eq!(sandbox.json(&["check", "week 1"])["kind"], "lesson");
    assert!(sandbox.fails(2, &check).contains("lab `lesson` is not up"));
    assert!(sandbox.fails(2, &["lesson", "start", "99"]).contains("there is no lesson `99`"));

    sandbox.ok(&start);
    let failed = sandbox.run(&check);
    let verdict: Value = serde_json::from_slice(&failed.stdout).unwrap();
    assert_eq!((failed.status.code(), &verdict["passed"]), (Some(1), &json!(false)));
    assert_eq!(verdict["checks"][0]["hint"], "Restore it.");
    assert_eq!(verdict["checks"][1]["found"], "they are empty");
    assert!(sandbox.fails(2, &["lesson", "check", "1"]).contains("is set for lesson week 1"));

    // A faulty file costs the student nothing.
    write_lesson(&LESSON.replace("fault withdraw", "falt withdraw"), "0s");
    assert!(sandbox.fails(2, &start).contains("lesson.yaml:6:9"));
    write_lesson(LESSON, "60s");
    sandbox.ok(&["fault", "restore", "lhr"]);
    sandbox.write("lesson-week 1/notes.txt", "mine");
    assert_eq!(serde_json::from_str::<Value>(&sandbox.ok(&check)).unwrap()["passed"], true);

    write_lesson(LESSON, "0s");
    assert_eq!(sandbox.json(&start)["edited"].as_array().unwrap().len(), 1);
    let verdict: Value = serde_json::from_slice(&sandbox.run(&check).stdout).unwrap();
    assert_eq!([&verdict["checks"][0]["passed"], &verdict["checks"][1]["passed"]], [false, true]);

    write_lesson(&LESSON.replace("withdraw lhr", "withdraw nowhere"), "0s");
    assert!(sandbox.fails(1, &start).contains("`fault withdraw nowhere` failed"));
    assert!(sandbox.fails(2, &check).contains("has not finished"));

    // Without its record, it is a lab like any other of the user's.
    fs::remove_file(sandbox.run_dir().join("lesson/lesson.json")).unwrap();
    assert!(sandbox.fails(2, &start).contains("is not a lesson's"));
    assert_eq!(sandbox.json(&["status"])[0]["state"], "running");
}

#[test]
fn lessons_of_routes_alone_are_done_in_a_virtual_lab() {
    let sandbox = Sandbox::without_root();
    let programs = std::path::Path::new(crate::harness::EDGELAB).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    for number in [12, 11, 3, 1] {
        let id = number.to_string();
        assert!(sandbox.ok(&["lesson", "start", &id, "--backend", "virtual"]).contains("The lab is virtual"));
        assert_eq!(sandbox.run(&["lesson", "check", &id]).status.code(), Some(1), "lesson {id}");
        let mut solution = Command::new("bash");
        let variables = sandbox.command(&[]);
        solution.envs(variables.get_envs().filter_map(|(name, value)| Some((name, value?)))).env("PATH", &path);
        solution.arg("-e").arg(shipped()[number - 1].join("solution.sh")).current_dir(sandbox.path());
        crate::harness::succeeded(solution.output().unwrap());
        sandbox.ok(&["lesson", "check", &id]);
    }

    sandbox.ok(&["fault", "restore", "anycast"]);
    let why = sandbox.ok(&["routes", "atlantic-lhr", "192.0.2.1", "--why"]);
    assert!(why.starts_with("192.0.2.0/24: lhr wins.") && why.lines().count() == 6, "{why}");
    let (hops, dublin) = (&sandbox.json(&["trace", "dublin"])["hops"], &sandbox.json(&["catchment"])[0]);
    assert_eq!((&hops[0]["node"], &hops[1]["node"]), (&json!("atlantic-lhr"), &dublin["pop"]));
    assert!((hops[1]["rtt_ms"].as_f64().unwrap() - dublin["rtt_ms"].as_f64().unwrap()).abs() < 0.01, "{hops}");
    sandbox.ok(&["fault", "cut", "fra:atlantic-fra"]);
    assert!(
        String::from_utf8_lossy(&sandbox.run(&["lesson", "check", "1"]).stdout).contains("keeps a link from working")
    );
    assert!(sandbox.fails(2, &["fault", "flap", "lhr", "1s"]).contains("--backend virtual"));
    assert!(sandbox.fails(2, &["exec", "dublin", "--", "true"]).contains("is virtual"));
    assert!(sandbox.fails(2, &["lesson", "start", "6", "--backend", "virtual"]).contains("needs a real lab"));
    assert_eq!(sandbox.json(&["status"])[0]["faults"], json!(["cut fra:atlantic-fra"]));
    sandbox.ok(&["down"]);
    assert_eq!(sandbox.json(&["status"]), json!([]));
}

//! The shipped chat room, with members in two PoPs of a real lab.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::harness::{Sandbox, eventually};

const CHAT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../workers/chat");

/// Sends each line of its input, and prints a line for each event. Its timer only keeps a broken test from hanging.
const CLIENT: &str = r#"
const socket = new WebSocket(process.argv[1]);
const end = (why) => process.stdout.write(`${JSON.stringify(why)}\n`, () => process.exit());
socket.onopen = () => {
  console.log('"open"');
  readline.createInterface(process.stdin).on("line", (line) => socket.send(line)).on("close", () => socket.close());
};
socket.onmessage = ({ data }) => console.log(data);
socket.onclose = ({ code }) => end({ closed: code });
setTimeout(end, 60_000, "silence");"#;

struct Member {
    process: Child,
    events: Lines<BufReader<ChildStdout>>,
}

impl Member {
    /// `None` if the room did not take it.
    fn join(lab: &Sandbox, client: &str, room: &str) -> Option<Self> {
        let url = format!("wss://chat.edge.test/rooms/{room}");
        let node = concat!(env!("EDGELAB_TOOLCHAIN"), "/bin/node");
        let mut command = lab.command(&["exec", client, "--", node, "--eval", CLIENT, &url]);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut member = Self { events: BufReader::new(process.stdout.take().unwrap()).lines(), process };
        (member.event() == "open").then_some(member)
    }

    fn say(&mut self, text: &str) {
        writeln!(self.process.stdin.as_mut().unwrap(), "{text}").unwrap();
    }

    fn event(&mut self) -> Value {
        serde_json::from_str(&self.events.next().expect("the client ended").unwrap()).unwrap()
    }

    /// The id, name, PoP and text of the next message.
    fn hear(&mut self) -> Value {
        let message = self.event();
        assert!(message["time"].as_u64() > Some(0), "{message}");
        json!([message["id"], message["name"], message["pop"], message["text"]])
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

#[test]
#[ignore = "needs root"]
fn a_room_spans_pops_and_outlives_its_own() {
    let lab = Sandbox::with_lab("tiny");
    lab.ok(&["deploy", CHAT]);
    let get = |path| lab.json(&["request", "paris", &format!("https://chat.edge.test{path}")]);
    assert_eq!(get("/")["headers"]["content-type"], "text/html; charset=utf-8");
    assert_eq!([&get("/rooms/lobby")["status"], &get("/rooms/a.b")["status"]], [426, 404]);

    // Ann is first, so the room is in London.
    let mut ann = Member::join(&lab, "paris", "lobby?name=Ann").unwrap();
    let mut bob = Member::join(&lab, "boston", "lobby?name=Zo%C3%AB%27").unwrap();
    let awkward = "<script>alert(1)</script> '); DROP TABLE messages; -- \"é\" 😀";
    bob.say(awkward);
    let mut history = vec![ann.hear()];
    assert_eq!([&history[0], &bob.hear()], [&json!([1, "Zoë'", "IAD", awkward]); 2]);

    for turn in 0..5 {
        ann.say(&format!("Ann {turn}"));
        bob.say(&format!("Bob {turn}"));
    }
    history.extend((0..10).map(|_| ann.hear()));
    assert_eq!((0..10).map(|_| bob.hear()).collect::<Vec<_>>(), history[1..]);
    let from_london = history.iter().filter(|message| message[2] == "LHR").map(|message| message[3].clone());
    assert_eq!(from_london.collect::<Value>(), json!(["Ann 0", "Ann 1", "Ann 2", "Ann 3", "Ann 4"]));

    let mut elsewhere = Member::join(&lab, "boston", "other").unwrap();
    elsewhere.say("hello?");
    assert_eq!(elsewhere.hear(), json!([1, "anonymous", "IAD", "hello?"]));
    elsewhere.say(&"a".repeat(2001));
    assert_eq!(elsewhere.event(), json!({ "closed": 1008 }));

    lab.ok(&["fault", "crash", "lhr"]);
    assert!(bob.event()["closed"].is_u64(), "a member is told that its room has gone");
    let mut back = None;
    eventually("the room is served again", || {
        back = Member::join(&lab, "boston", "lobby?name=Bob&after=1");
        back.is_some()
    });
    let mut bob = back.unwrap();
    assert_eq!((0..10).map(|_| bob.hear()).collect::<Vec<_>>(), history[1..]);
    bob.say("still here");
    assert_eq!(bob.hear(), json!([12, "Bob", "IAD", "still here"]));
}

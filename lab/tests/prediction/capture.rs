//! A capture holds real frames, and the keys that open them.

use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStderr, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use pcap_file::pcapng::{Block, PcapNgParser};

use crate::harness::{Sandbox, eventually, succeeded};

/// A running `edgelab capture` that has said that it is ready.
struct Capture(Child, #[expect(dead_code, reason = "the command writes to it again")] BufReader<ChildStderr>);

impl Capture {
    fn start(sandbox: &Sandbox, args: &[&str]) -> Self {
        let mut command = sandbox.command(&[&["capture"], args].concat());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut errors, mut line) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        errors.read_line(&mut line).unwrap();
        assert!(line.starts_with("capturing on"), "{line}");
        Self(child, errors)
    }

    fn interrupt(self) -> Contents {
        kill(Pid::from_raw(self.0.id() as i32), Signal::SIGINT).unwrap();
        let output = self.0.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", output.status);
        Contents::of(&output.stdout)
    }
}

#[derive(Default)]
struct Contents {
    frames: Vec<Vec<u8>>,
    /// Each line of the key log, with the number of frames before it.
    keys: Vec<(String, usize)>,
    commented: usize,
    dropped: Option<u64>,
}

impl Contents {
    fn of(file: &[u8]) -> Self {
        use pcap_file::pcapng::blocks::interface_statistics::InterfaceStatisticsOption::IsbOsDrop;
        let (mut contents, (mut rest, mut parser)) = (Self::default(), PcapNgParser::new(file).unwrap());
        while !rest.is_empty() {
            let block;
            (rest, block) = parser.next_block(rest).unwrap();
            match block {
                Block::EnhancedPacket(packet) => {
                    contents.commented += packet.options.len();
                    contents.frames.push(packet.data.into());
                }
                Block::Unknown(secrets) => {
                    assert_eq!((secrets.type_, &secrets.value[..4]), (10, &0x544c_534b_u32.to_ne_bytes()[..]));
                    let length = u32::from_ne_bytes(secrets.value[4..8].try_into().unwrap()) as usize;
                    let lines = str::from_utf8(&secrets.value[8..][..length]).unwrap().lines();
                    contents.keys.extend(lines.map(|line| (line.to_owned(), contents.frames.len())));
                }
                Block::InterfaceStatistics(end) if let [IsbOsDrop(count)] = end.options[..] => {
                    contents.dropped = Some(count)
                }
                _ => {}
            }
        }
        contents
    }

    fn frame_with(&self, bytes: &[u8]) -> Option<usize> {
        self.frames.iter().position(|frame| frame.windows(bytes.len()).any(|window| window == bytes))
    }
}

/// Fetches over TLS, and returns the secrets as curl itself knows them.
fn curl(sandbox: &Sandbox, log: &str) -> Vec<String> {
    let mut command = sandbox.command(&["exec", "paris", "--", "curl", "-sSf", "https://hello.edge.test/"]);
    succeeded(command.env("SSLKEYLOGFILE", log).output().unwrap());
    let lines = std::fs::read_to_string(sandbox.path().join(log)).unwrap();
    lines.lines().filter(|line| line.contains("TRAFFIC_SECRET")).map(str::to_lowercase).collect()
}

#[test]
#[ignore = "needs root"]
fn a_capture_holds_the_frames_and_the_keys_of_its_own_time() {
    let sandbox = Sandbox::with_lab("tiny");
    let earlier = curl(&sandbox, "earlier.keys");
    let link = Capture::start(&sandbox, &["paris:atlantic-lhr"]);
    let during = curl(&sandbox, "during.keys");
    sandbox.ok(&["request", "paris", "https://hello.edge.test/", "--protocol", "h3"]);
    let link = link.interrupt();

    let position = |line: &String| link.keys.iter().find(|(key, _)| key.to_lowercase() == *line).map(|&(_, at)| at);
    assert_eq!((earlier.len(), during.len()), (4, 4));
    assert!(earlier.iter().all(|line| position(line).is_none()));
    assert!(during.iter().all(|line| position(line).is_some()), "{during:?} in {:?}", link.keys);
    let handshakes = link.keys.iter().filter(|(key, _)| key.starts_with("SERVER_TRAFFIC_SECRET_0")).count();
    assert_eq!(handshakes, 2, "one over TCP, and one over QUIC");
    assert!(link.frame_with(b"hello.edge.test").is_some(), "curl's hello names the server");
    assert_eq!(link.dropped, Some(0));

    // Two in nine flows come to a server through another.
    let port = Capture::start(&sandbox, &["lhr-1"]);
    let get = ["exec", "paris", "--", "curl", "-sSf", "-HConnection: close", "http://hello.edge.test/?[1-60]"];
    sandbox.ok(&get);
    let port = port.interrupt();
    assert!(port.frame_with(b"HTTP/1.1 200").is_some() && port.commented > 0);
    let is_ip = |frame: &&Vec<u8>| frame[12..14] == [8, 0];
    assert!(port.frames.iter().filter(is_ip).all(|frame| frame[14] == 0x45), "unwrapping leaves whole packets");

    let counted = ["capture", "lhr:atlantic-lhr", "--count", "3", "--out", "three.pcapng"];
    assert_eq!(sandbox.json(&counted)["frames"], 3);
    assert!(sandbox.fails(2, &counted).contains("--force"));
    assert_eq!(Contents::of(&std::fs::read(sandbox.path().join("three.pcapng")).unwrap()).frames.len(), 3);
    assert!(sandbox.run(&["capture", "lhr-2", "--duration", "50ms"]).status.success());
    assert!(sandbox.fails(2, &["capture", "lhr"]).contains("lhr-3"));
    assert!(sandbox.fails(2, &["capture", "paris:iad"]).contains("no link joins"));
}

#[test]
#[ignore = "needs root"]
fn a_capture_that_nobody_reads_loses_frames_and_holds_up_nothing() {
    let sandbox = Sandbox::with_lab("tiny");
    let unread = Capture::start(&sandbox, &["lhr-1"]);
    let mut abandoned = Capture::start(&sandbox, &["lhr:atlantic-lhr"]);
    drop(abandoned.0.stdout.take());
    // Twice what the capture's backlog and its socket hold together, however large the frames are.
    let url = "http://lhr-1/cdn-cgi/download?bytes=100000000";
    let size = sandbox.ok(&["exec", "lhr", "--", "curl", "-sSf", "-o/dev/null", "-w%{size_download}", url]);
    assert_eq!(size, "100000000");
    assert!(unread.interrupt().dropped.unwrap() > 0);
    eventually("a capture ends with its reader", || abandoned.0.try_wait().unwrap().is_some());
    assert!(abandoned.0.wait().unwrap().success());
}

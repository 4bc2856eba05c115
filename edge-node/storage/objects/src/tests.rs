//! Servers and a core that call each other in memory, in virtual time and with a real disk.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use edge_calls::{Body, LocalBoxFuture, Name, Switchboard, collect, empty, full, read_json};
use edge_sql::Value;
use futures::FutureExt;
use futures::future::{join, join_all};
use http::{Request, Response};
use tempfile::TempDir;
use tokio::task::{JoinHandle, LocalSet, spawn_blocking, spawn_local};
use tokio::time::{Instant, sleep, timeout};

use crate::messages::wall_clock;
use crate::*;

const TOPOLOGY: &str = "
version: 1
name: objects
transits: { world: { sites: [lhr, iad, syd] } }
pops:
  lhr: { servers: 1, transit: [world] }
  iad: { servers: 1, transit: [world] }
  syd: { servers: 1, transit: [world] }
clients: { paris: { at: cdg, transit: [world] } }
";
const SERVERS: [&str; 3] = ["lhr-1", "iad-1", "syd-1"];
const LIMIT: u64 = 100_000;
const LONG: Duration = Duration::from_secs(60);

fn name(text: &str) -> Name {
    text.parse().unwrap()
}

/// An object that counts its `/add`s. Each answer is the server's name and the count.
struct Counter {
    server: &'static str,
    /// The servers on which the Worker is in quarantine.
    quarantined: Rc<RefCell<Vec<&'static str>>>,
    rings: Rc<RefCell<Vec<(&'static str, u32)>>>,
}

impl Runtime for Counter {
    fn hosts(&self, _: &Address) -> bool {
        !self.quarantined.borrow().contains(&self.server)
    }

    fn fetch(&self, ownership: &Rc<Ownership>, request: Request<Body>) -> LocalBoxFuture<'static, Response<Body>> {
        let sql = |sql| ownership.database().run(sql, &[]).map_err(|error| error.to_string());
        sql("CREATE TABLE IF NOT EXISTS adds (filler)").unwrap();
        let done = match request.uri().path() {
            "/add" => sql("INSERT INTO adds VALUES (0)").map(drop),
            "/flood" => sql("INSERT INTO adds VALUES (zeroblob(200000))").map(drop),
            "/alarm" => {
                ownership.set_alarm(Some(wall_clock() + 500));
                Ok(())
            }
            "/echo" => {
                let (head, body) = request.into_parts();
                let mut response = Response::new(body);
                *response.headers_mut() = head.headers;
                response.headers_mut().insert("seen", format!("{} {}", head.method, head.uri).parse().unwrap());
                return std::future::ready(response).boxed_local();
            }
            _ => Ok(()),
        };
        let Value::Integer(count) = sql("SELECT count(*) FROM adds").unwrap().rows[0][0] else { unreachable!() };
        ownership.commit();
        let (gate, answer) = (ownership.confirmed(), done.map(|()| format!("{} {count}", self.server)));
        async move {
            let answer = gate.await.map_err(|why| why.to_string()).and(answer);
            Response::new(full(answer.unwrap_or_else(|error| error)))
        }
        .boxed_local()
    }

    /// The object named `flaky` fails its first try.
    fn alarm(&self, ownership: &Rc<Ownership>, retries: u32) -> Result<LocalBoxFuture<'static, bool>, String> {
        if !self.hosts(ownership.address()) {
            return Err("in quarantine".into());
        }
        assert_eq!(ownership.alarm(), None);
        self.rings.borrow_mut().push((self.server, retries));
        Ok(std::future::ready(retries > 0 || ownership.address().name.as_deref() != Some("flaky")).boxed_local())
    }
}

struct World {
    board: Switchboard,
    pop_map: PopMap,
    folder: TempDir,
    core: Option<(Central, JoinHandle<()>)>,
    servers: Vec<Objects>,
    quarantined: Rc<RefCell<Vec<&'static str>>>,
    rings: Rc<RefCell<Vec<(&'static str, u32)>>>,
}

fn address(object: &str, hint: Option<&str>) -> Address {
    let id = ObjectId { namespace: "app/Counter".into(), id: [object.as_bytes()[0]; 32] };
    Address {
        worker: name("app"),
        class: "Counter".into(),
        object: id,
        name: Some(object.into()),
        hint: hint.map(Into::into),
    }
}

impl World {
    fn new(idle_after: Duration) -> Self {
        let plan = edgelab_model::load(&edgelab_topology::Source::new("objects.yaml", TOPOLOGY.into())).unwrap();
        let (board, folder, rings) = (Switchboard::new(), TempDir::new().unwrap(), Rc::default());
        let (pop_map, quarantined) = (PopMap::of(&plan), Rc::default());
        let mut world = Self { board, pop_map, folder, core: None, servers: Vec::new(), quarantined, rings };
        world.start_core();
        world.start_servers(idle_after);
        world
    }

    fn start_core(&mut self) {
        self.core.take().inspect(|(_, task)| task.abort());
        let central = Central::open(self.folder.path(), LIMIT).unwrap();
        let peers = self.board.join(&name("core"), Some(&name("core")), None);
        peers.serve("/objects/", Rc::new(central.clone()));
        let running = join(central.clone().run(peers, self.pop_map.clone()), wait_for_disk(central.clone()));
        self.core = Some((central, spawn_local(running.map(drop))));
    }

    fn start_servers(&mut self, idle_after: Duration) {
        let start = |server| {
            let peers = self.board.join(&name(server), Some(&name("core")), None);
            let counter = Rc::new(Counter { server, quarantined: self.quarantined.clone(), rings: self.rings.clone() });
            Objects::with_idleness(peers, self.pop_map.clone(), counter, idle_after)
        };
        self.servers = SERVERS.map(start).into();
    }

    fn at(&self, server: &str) -> &Objects {
        &self.servers[SERVERS.iter().position(|known| *known == server).unwrap()]
    }

    async fn ask(&self, server: &str, address: &Address, path: &str) -> String {
        let request = Request::get(format!("https://object{path}")).body(empty()).unwrap();
        match self.at(server).call(address.clone(), request).await {
            Ok(response) => String::from_utf8(collect(response.into_body(), 1000).await.unwrap().into()).unwrap(),
            Err(error) => error.to_string(),
        }
    }

    fn central(&self) -> &Central {
        &self.core.as_ref().unwrap().0
    }

    async fn list(&self) -> Vec<Listing> {
        let request = Request::get(LIST).body(empty()).unwrap();
        read_json(edge_calls::Answer::answer(self.central(), name("user"), request).await.into_body()).await.unwrap()
    }

    async fn until(&self, holds: impl Fn(&Listing) -> bool) {
        while !self.list().await.iter().all(&holds) {
            sleep(Duration::from_millis(20)).await;
        }
    }
}

/// A paused clock jumps whenever all tasks wait, and tokio cannot see the disk's thread. It does stop the clock for a
/// blocking task, so one is held until the disk has caught up. No job then takes longer than 10 ms of virtual time.
async fn wait_for_disk(central: Central) {
    loop {
        let (hold, released) = std::sync::mpsc::channel::<()>();
        spawn_blocking(move || released.recv());
        edge_calls::Answer::answer(&central, name("user"), Request::get(LIST).body(empty()).unwrap()).await;
        drop(hold);
        sleep(Duration::from_millis(10)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn objects_live_move_and_ring() {
    let scenes = [
        one_instance_is_reached_from_everywhere().boxed_local(),
        a_call_crosses_unchanged().boxed_local(),
        writes_are_pipelined().boxed_local(),
        a_cut_off_owner_is_fenced().boxed_local(),
        an_idle_object_returns_home_if_it_can().boxed_local(),
        a_failed_alarm_is_retried().boxed_local(),
        an_alarm_outlives_its_owner().boxed_local(),
        an_alarm_waits_for_a_server_that_can_ring_it().boxed_local(),
        data_and_alarms_outlive_a_restart_of_everything().boxed_local(),
        a_limit_and_a_reset_are_clean().boxed_local(),
    ];
    LocalSet::new().run_until(timeout(LONG / 2, join_all(scenes))).await.expect("a scene never ended");
}

async fn one_instance_is_reached_from_everywhere() {
    let (world, near, hinted) = (World::new(LONG), address("near", None), address("hinted", Some("oc")));
    assert_eq!(world.ask("iad-1", &near, "/add").await, "iad-1 1");
    assert_eq!(world.ask("syd-1", &near, "/add").await, "iad-1 2");
    assert_eq!(world.ask("lhr-1", &hinted, "/add").await, "syd-1 1");

    let raced = address("raced", None);
    let mut answers = join_all(SERVERS.map(|server| world.ask(server, &raced, "/add"))).await;
    answers.sort();
    assert_eq!(answers, [1, 2, 3].map(|count| format!("{} {count}", &answers[0][..5])));

    let first = &world.list().await[0];
    assert_eq!((first.object(), &first.owner, first.size), (Some(hinted.object), &Some(name("syd-1")), 8192));
}

async fn a_call_crosses_unchanged() {
    let (world, odd) = (World::new(LONG), address("é \x7f\n\"", Some("weur")));
    let request = Request::put("https://a.test/echo?x=1").header("edgelab-object", "mine").body(full("hello"));
    let (head, body) = world.at("syd-1").call(odd, request.unwrap()).await.unwrap().into_parts();
    assert_eq!((head.headers.len(), &head.headers["edgelab-object"]), (2, &"mine".parse().unwrap()));
    assert_eq!(head.headers["seen"], "PUT https://a.test/echo?x=1");
    assert_eq!(collect(body, 10).await.unwrap(), "hello");
}

/// One round trip for each would take a minute. There are also more of them than the window holds.
async fn writes_are_pipelined() {
    let (mut world, object) = (World::new(LONG), address("busy", None));
    world.board.delay(&name("syd-1"), &name("core"), Duration::from_millis(150));
    let answers = join_all((0..200).map(|_| world.ask("syd-1", &object, "/add"))).await;
    assert!(answers.contains(&"syd-1 200".into()), "{answers:?}");
    world.start_servers(LONG);
    assert_eq!(world.ask("syd-1", &object, "/").await, "syd-1 200");
}

async fn a_cut_off_owner_is_fenced() {
    let (world, object, events) = (World::new(LONG), address("moved", None), Rc::new(RefCell::new(Vec::new())));
    let log = events.clone();
    world.central().record_to(move |event| log.borrow_mut().push(event.map(drop)));
    assert_eq!(world.ask("lhr-1", &object, "/add").await, "lhr-1 1");
    assert_eq!(world.ask("syd-1", &object, "/").await, "lhr-1 1");

    world.board.isolate(&name("lhr-1"));
    let (unconfirmed, elsewhere) = tokio::join!(world.ask("lhr-1", &object, "/add"), async {
        // Its route still leads to the lost owner.
        let answer = world.ask("syd-1", &object, "/add").await;
        let at_former_owner = world.ask("lhr-1", &object, "/");
        let healed = async { world.board.restore(&name("lhr-1")) };
        (answer, tokio::join!(at_former_owner, healed).0)
    });
    assert_eq!(unconfirmed, Ended::Fenced.to_string());
    assert_eq!(elsewhere, ("syd-1 2".into(), "syd-1 2".into()));
    use crate::Event::{Expired, Fenced, Granted};
    let events = events.borrow();
    assert!(matches!(events[..], [Granted { .. }, Expired { .. }, Fenced { .. }, Granted { .. }]), "{events:?}");
}

async fn an_idle_object_returns_home_if_it_can() {
    let (world, object) = (World::new(Duration::from_millis(300)), address("idle", None));
    assert_eq!(world.ask("lhr-1", &object, "/add").await, "lhr-1 1");
    world.until(|listing| listing.owner.is_none()).await;
    assert_eq!(world.ask("syd-1", &object, "/add").await, "lhr-1 2");
    world.until(|listing| listing.owner.is_none()).await;
    world.board.isolate(&name("lhr-1"));
    assert_eq!(world.ask("iad-1", &object, "/add").await, "iad-1 3");
    world.board.restore(&name("lhr-1"));
    world.until(|listing| listing.owner.is_none()).await;
    assert_eq!(world.ask("iad-1", &object, "/").await, "lhr-1 3");
}

/// The object is idle, and so has to be woken, for each try.
async fn a_failed_alarm_is_retried() {
    let (world, start) = (World::new(Duration::from_millis(300)), Instant::now());
    world.ask("syd-1", &address("flaky", None), "/alarm").await;
    world.until(|listing| listing.alarm.is_none()).await;
    assert_eq!(*world.rings.borrow(), [("syd-1", 0), ("syd-1", 1)]);
    assert!(start.elapsed() > Duration::from_millis(2400));
}

async fn an_alarm_outlives_its_owner() {
    let world = World::new(LONG);
    world.ask("lhr-1", &address("orphan", None), "/alarm").await;
    world.board.isolate(&name("lhr-1"));
    world.until(|listing| listing.alarm.is_none()).await;
    assert_eq!(world.rings.borrow().last(), Some(&("iad-1", 0)));
}

async fn an_alarm_waits_for_a_server_that_can_ring_it() {
    let world = World::new(LONG);
    world.quarantined.replace(SERVERS.into());
    world.ask("lhr-1", &address("patient", None), "/alarm").await;
    world.until(|listing| listing.owner.is_none() && listing.alarm.is_some()).await;
    world.quarantined.borrow_mut().retain(|&server| server != "syd-1");
    world.until(|listing| listing.alarm.is_none()).await;
    assert_eq!(*world.rings.borrow(), [("syd-1", 0)]);
}

async fn data_and_alarms_outlive_a_restart_of_everything() {
    let (mut world, object) = (World::new(LONG), address("kept", None));
    world.ask("syd-1", &object, "/add").await;
    world.ask("syd-1", &object, "/alarm").await;
    world.rings = Rc::default();
    world.start_core();
    world.start_servers(LONG);
    world.until(|listing| listing.alarm.is_none()).await;
    assert_eq!(world.rings.borrow().len(), 1);
    assert!(world.ask("lhr-1", &object, "/").await.ends_with(" 1"));
}

async fn a_limit_and_a_reset_are_clean() {
    let (world, object) = (World::new(LONG), address("full", None));
    assert_eq!(world.ask("lhr-1", &object, "/add").await, "lhr-1 1");
    assert_eq!(world.ask("lhr-1", &object, "/flood").await, "database or disk is full: SQLITE_FULL");
    assert_eq!(world.ask("lhr-1", &object, "/add").await, "lhr-1 2");
    world.central().reset().await.unwrap();
    assert!(world.list().await.is_empty());
    assert_eq!(world.ask("lhr-1", &object, "/").await, "lhr-1 0");
}

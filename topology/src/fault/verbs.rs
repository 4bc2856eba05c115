//! The table of verbs. A verb whose effects exist needs only a row here.

use super::hit::Hit;
use super::target::Kind::{
    self, Client, Core, Database, Exchange, Group, Link, OneWay, Place, Pop, Prefix, Server, Sessions, Transit, Users,
};
use super::value::{
    COMMUNITY, COPIES, FLOOD, OWN_COPIES, PERIOD, PREFERENCE, ROUND_TRIP, RULE, SHARE, SPEED, ValueForm,
};
use super::{Break, Duty, Effect, Halt, Offer, Until};

/// Something that `edgelab fault` can do.
pub struct Verb {
    pub word: &'static str,
    pub help: &'static str,
    pub targets: &'static [Kind],
    pub value: Option<ValueForm>,
    /// Whether a prefix and a family may follow its target.
    pub(super) has_scope: bool,
    /// Why it cannot have a target, though that is of one of its kinds.
    pub(super) refuses: fn(&Hit) -> Option<String>,
    pub(super) effects: fn(&Hit) -> Vec<Effect>,
}

/// A row with no value, which refuses no target of its kinds.
const fn verb(
    word: &'static str,
    help: &'static str,
    targets: &'static [Kind],
    effects: fn(&Hit) -> Vec<Effect>,
) -> Verb {
    Verb { word, help, targets, value: None, has_scope: false, refuses: |_| None, effects }
}

const HOSTS: &[Kind] = &[Pop, Server, Core, Database];
const CARRIERS: &[Kind] = &[Pop, Link, Group, Place, Exchange, Core, Database];
const FRAMES: &[Kind] = &[Pop, Link, OneWay, Group, Place, Exchange, Core, Database];
const DAEMONS: &[Kind] = &[Pop, Server, Transit, Exchange];
const SESSIONS: &[Kind] = &[Pop, Place, Transit, Exchange, Sessions];

pub(super) const RESTORE: &str = "restore";

#[rustfmt::skip]
pub static VERBS: &[Verb] = &[
    verb("withdraw", "a server's routes go, and its service stays; or a router stops announcing a prefix", &[Pop, Server, Prefix],
        |hit| [hit.hosts(|server| Effect::Duty(server, Duty::Withdraw)), hit.offers(|_| Some(Offer::Withheld))].concat()),
    verb("drain", "a server takes no new flows, and keeps its connections", &[Pop, Server],
        |hit| hit.hosts(|server| Effect::Duty(server, hit.drain()))),
    verb("crash", "SIGKILL for its processes", HOSTS,
        |hit| hit.hosts(|host| Effect::Halt(host, Halt::Crash))),
    verb("freeze", "SIGSTOP for its processes", HOSTS,
        |hit| hit.hosts(|host| Effect::Halt(host, Halt::Freeze))),
    verb("power-off", "its processes end and its links lose their carrier, so nothing says goodbye", &[Pop, Server, Place, Core, Database],
        |hit| [hit.cables(), hit.hosts(|host| Effect::Halt(host, Halt::Crash))].concat()),
    verb("fail-check", "its health check fails, and its service still answers; a prefix, ipv4 or ipv6 may follow", &[Pop, Server],
        |hit| hit.addresses(Effect::FailCheck)).scoped(),
    verb("fail-service", "clients get no answer, and its health check still passes; a prefix, ipv4 or ipv6 may follow", &[Pop, Server],
        |hit| hit.addresses(Effect::FailService)).scoped(),
    verb("restart-routing", "only its routing daemon ends, and starts again at once; of a PoP, the router's", DAEMONS,
        |hit| hit.daemons(Until::Gone)),
    verb("stop-routing", "the same, but the daemon starts again only on `restore`", DAEMONS,
        |hit| hit.daemons(Until::Restored)),
    verb("cut", "carrier loss", &[Pop, Server, Link, Group, Place, Exchange, Core, Database],
        |hit| hit.cables()),
    verb("blackhole", "frames vanish in silence", FRAMES,
        |hit| hit.directions(|way| Effect::Break(way, Break::Blackhole))),
    verb("flap", "the carrier goes off and on, each for that long", CARRIERS,
        |hit| hit.directions(|way| Effect::Break(way, Break::Flap(hit.value.time())))).taking(PERIOD),
    verb("delay", "that much more round trip", FRAMES,
        |hit| hit.delays()).taking(ROUND_TRIP),
    verb("loss", "that share is lost each way, or in the one direction named", FRAMES,
        |hit| hit.directions(|way| Effect::Loss(way, hit.value.share()))).taking(SHARE),
    verb("isolate", "no packet passes between the PoP and the core", &[Pop],
        |hit| hit.router(Effect::Isolate)),
    verb("prepend", "that many more copies of the PoP's ASN", &[Pop],
        |hit| hit.router(|router| Effect::Prepend(router, hit.value.number() as u8))).taking(COPIES),
    verb("shutdown", "BGP sessions are closed, and their links stay", SESSIONS,
        |hit| hit.sessions(Effect::Shut)),
    verb("graceful-shutdown", "the sessions' routes become the last resort, as in RFC 8326", SESSIONS,
        |hit| hit.sessions(Effect::Graceful)),
    verb("local-pref", "what the first of two neighbours gives to the second's routes, or a PoP asks for over the backbone", &[Pop, Sessions],
        |hit| hit.local_pref()).taking(PREFERENCE).refusing(|hit| hit.off_the_backbone()),
    verb("announce", "a PoP announces a prefix; from a transit, this is a hijack", &[Prefix],
        |hit| hit.announcements()).taking(OWN_COPIES).refusing(|hit| hit.route()?.cannot_be_announced(hit.plan)),
    verb("leak", "a router passes on a route that its policy would keep back", &[Prefix],
        |hit| hit.offers(|_| Some(Offer::Leaked))).refusing(|hit| hit.route()?.cannot_be_leaked(hit.plan)),
    verb("tag", "a PoP adds a community to its announcements of a prefix", &[Prefix],
        |hit| hit.tags()).taking(COMMUNITY).refusing(|hit| hit.cannot_tag()),
    verb("flood", "that much more demand; `port N` and `length N` may follow", &[Client, Transit, Users],
        |hit| hit.flood()).taking(FLOOD).refusing(|hit| hit.cannot_flood()),
    verb("mitigate", "the PoP's servers drop or limit the packets that the rule matches", &[Pop],
        |hit| hit.rule()).taking(RULE).refusing(|hit| hit.cannot_filter()),
    verb("slow", "a server has only that share of its capacity", &[Pop, Server],
        |hit| hit.hosts(|server| Effect::Slow(server, hit.value.share()))).taking(SPEED).refusing(|hit| hit.cannot_slow()),
    verb(RESTORE, "undoes the target's faults", &Kind::ALL,
        |_| Vec::new()),
];

impl Verb {
    pub fn named(word: &str) -> Option<&'static Self> {
        VERBS.iter().find(|verb| verb.word == word)
    }

    const fn taking(self, value: ValueForm) -> Self {
        Self { value: Some(value), ..self }
    }

    const fn scoped(self) -> Self {
        Self { has_scope: true, refuses: |hit| hit.out_of_scope(), ..self }
    }

    const fn refusing(self, refuses: fn(&Hit) -> Option<String>) -> Self {
        Self { refuses, ..self }
    }
}

//! One server's part: it sends its clients' requests where its decisions say, and runs those of other servers.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Instant;

use edge_calls::{Body, LocalBoxFuture, Name, json, read_json, refuse};
use edgelab_bundle::Version;
use http::{HeaderName, HeaderValue, Request, Response, StatusCode};
use tokio::task::spawn_local;

use crate::decision::{Decision, Move, Reason};
use crate::envelope::{self, Job};
use crate::latency_map::Sample;
use crate::replay;
use crate::survey::{self, Question, World};
use crate::wait_log::{Wait, WaitLog};

/// On the request and on the response.
const PLACEMENT: HeaderName = HeaderName::from_static("cf-placement");

/// What placement asks of the process that runs Workers.
pub trait Runner {
    fn has(&self, worker: &Name, version: Version) -> bool;

    /// Runs a request here, and notes its subrequests' waits.
    fn run(&self, job: Job, request: Request<Body>, wait_log: WaitLog) -> LocalBoxFuture<'static, Response<Body>>;

    fn moved(&self, worker: &Name, version: Version, moved: Move);
}

/// A new version may have other destinations, so it starts at home.
struct Case {
    worker: Name,
    version: Version,
    decision: RefCell<Decision>,
}

pub struct Placement {
    world: World,
    runner: Rc<dyn Runner>,
    cases: RefCell<HashMap<Name, Rc<Case>>>,
}

impl Placement {
    /// It calls no other server before a request has waited for something.
    pub fn start(world: World, runner: Rc<dyn Runner>) -> Rc<Self> {
        let placement = Rc::new(Self { world, runner, cases: RefCell::default() });
        let (peers, host, sounder) = (&placement.world.peers, placement.clone(), placement.clone());
        peers.serve(envelope::PATH, Rc::new(move |_: Name, call: Request<Body>| host.clone().host(call)));
        peers.serve(survey::PATH, Rc::new(move |_: Name, call: Request<Body>| sounder.clone().sound(call)));
        placement
    }

    /// Answers a request for a Worker that has Smart Placement, from here or from its place.
    pub async fn fetch(self: &Rc<Self>, job: Job, mut request: Request<Body>) -> Response<Body> {
        let case = self.case(&job);
        let away = case.decision.borrow().away();
        if let Some((pop, server)) = away {
            request = match self.send(&case, &job, &pop, &server, request).await {
                Sent::Answered(response) => return response,
                Sent::Back(request) => request,
            };
        }
        let (response, waits) = self.run("local", job, request).await;
        self.learn(&case, Sample { ran_in: self.world.home.clone(), waits });
        response
    }

    fn case(&self, Job { worker, version, .. }: &Job) -> Rc<Case> {
        let mut cases = self.cases.borrow_mut();
        if cases.get(worker).is_none_or(|case| case.version != *version) {
            let decision = Decision::new(self.world.home.clone(), self.world.slowdown).into();
            cases.insert(worker.clone(), Rc::new(Case { worker: worker.clone(), version: *version, decision }));
        }
        cases[worker].clone()
    }

    async fn send(
        self: &Rc<Self>,
        case: &Rc<Case>,
        job: &Job,
        pop: &Name,
        server: &Name,
        request: Request<Body>,
    ) -> Sent {
        let (head, body) = request.into_parts();
        let (body, replay) = replay::lend(body);
        let outcome = self.world.peers.call(server, envelope::seal(job, head.clone(), body)).await;
        let (reason, may_have_run) = match outcome.map(envelope::open_response) {
            Ok(Some((response, waits))) => {
                self.learn(case, Sample { ran_in: pop.clone(), waits });
                return Sent::Answered(response);
            }
            Ok(None) => (Reason::Declined, false),
            Err(unreachable) => (Reason::Silent, unreachable.may_have_arrived),
        };
        self.update(case, |decision, now| decision.failed(now, pop, reason));
        let (status, why) = if may_have_run && !head.method.is_safe() {
            (StatusCode::BAD_GATEWAY, "It may have run there, so it was not repeated.")
        } else if let Some(body) = replay.take_back() {
            return Sent::Back(Request::from_parts(head, body));
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "Too much of its body had left to repeat it. Send it again.")
        };
        let mut response = refuse(status, format!("The request was placed in {pop}, but {reason}. {why}\n"));
        response.headers_mut().insert(PLACEMENT, header("remote", pop));
        Sent::Answered(response)
    }

    async fn run(&self, kind: &str, job: Job, mut request: Request<Body>) -> (Response<Body>, Vec<Wait>) {
        let (place, wait_log) = (header(kind, &self.world.home), WaitLog::begin());
        request.headers_mut().insert(PLACEMENT, place.clone());
        let mut response = self.runner.run(job, request, wait_log.clone()).await;
        response.headers_mut().insert(PLACEMENT, place);
        (response, wait_log.end())
    }

    fn learn(self: &Rc<Self>, case: &Rc<Case>, sample: Sample) {
        self.update(case, |decision, now| decision.answered(now, sample));
        let Some(destinations) = case.decision.borrow_mut().survey_due(Instant::now()) else { return };
        let (placement, case) = (self.clone(), case.clone());
        spawn_local(async move {
            let question = Question { worker: case.worker.clone(), version: case.version, destinations };
            let latencies = placement.world.survey(question).await;
            placement.update(&case, |decision, now| decision.surveyed(now, latencies));
        });
    }

    fn update(&self, case: &Case, event: impl FnOnce(&mut Decision, Instant) -> Option<Move>) {
        let moved = event(&mut case.decision.borrow_mut(), Instant::now());
        if let Some(moved) = moved {
            self.runner.moved(&case.worker, case.version, moved);
        }
    }

    /// Runs another server's request. It is never sent further, so there can be no loop.
    async fn host(self: Rc<Self>, call: Request<Body>) -> Response<Body> {
        let job = envelope::open(call).filter(|(job, _)| self.runner.has(&job.worker, job.version));
        let Some((job, request)) = job else { return refuse(StatusCode::CONFLICT, Reason::Declined) };
        let (response, waits) = self.run("remote", job, request).await;
        envelope::seal_response(response, &waits)
    }

    /// Answers another server's survey.
    async fn sound(self: Rc<Self>, call: Request<Body>) -> Response<Body> {
        match read_json::<Question>(call.into_body()).await {
            Ok(Question { worker, version, destinations }) if self.runner.has(&worker, version) => {
                Response::new(json(&self.world.round_trips(&destinations).await))
            }
            Ok(_) => refuse(StatusCode::CONFLICT, Reason::Declined),
            Err(unread) => unread.into(),
        }
    }
}

enum Sent {
    Answered(Response<Body>),
    /// It is safe to run here.
    Back(Request<Body>),
}

fn header(kind: &str, pop: &Name) -> HeaderValue {
    format!("{kind}-{}", pop.to_ascii_uppercase()).try_into().expect("a name is printable")
}

//! A pool, and a host that keeps what it is told.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use bytes::Bytes;
use edge_runtime::{Body, BoxError, Cached, Call, Caller, Host, Pool, Settings, Target, Worker, full};
use edgelab_base::Name;
use edgelab_bundle::tail::What;
use edgelab_bundle::{Bundle, Version};
use futures::StreamExt;
use futures::channel::mpsc;
use futures::future::LocalBoxFuture;
use http::{Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Bench {
    pub pool: Pool,
    log: Rc<Log>,
}

#[derive(Default)]
struct Log(RefCell<Vec<String>>);

impl Host for Log {
    /// Answers as an origin that echoes.
    fn fetch(
        &self,
        _: Caller,
        _: Target,
        request: Request<Body>,
    ) -> LocalBoxFuture<'static, Result<Response<Body>, BoxError>> {
        Box::pin(async move {
            let head = format!("origin got {} {} ", request.method(), request.uri());
            Ok(Response::new(full([head.as_bytes(), &request.collect().await?.to_bytes()].concat())))
        })
    }

    /// Has the key `hot` alone.
    fn cached(&self, namespace: String, key: String, _: Option<i64>) -> Option<Cached> {
        (key == "hot").then(|| Cached { value: format!("{namespace:?}").into(), metadata: Some("[1]".into()) })
    }

    fn tail(&self, _: &Name, _: Version, what: What) {
        if let What::Log { message, .. } | What::Exception { message } = what {
            self.0.borrow_mut().push(message);
        }
    }
}

pub fn run(test: impl AsyncFnOnce(Bench)) {
    run_with(|_| {}, test);
}

pub fn run_with(change: impl FnOnce(&mut Settings), test: impl AsyncFnOnce(Bench)) {
    let mut settings = Settings::new(Box::leak(Box::new(AtomicU64::new(0))));
    change(&mut settings);
    let log = Rc::<Log>::default();
    let bench = Bench { pool: Pool::new(settings, log.clone()).unwrap(), log };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let test = async { tokio::time::timeout(PATIENCE, test(bench)).await.expect("the test hung") };
    tokio::task::LocalSet::new().block_on(&runtime, test);
}

/// It has CPU time to spare, unless the test lowers it.
pub fn module(source: &str) -> Bundle {
    let mut bundle = Bundle::from_module("test".parse().unwrap(), "my worker.js", source);
    bundle.limits.cpu = Duration::from_secs(20);
    bundle
}

pub fn handler(code: &str) -> Bundle {
    module(&format!("export default {{ async fetch(request, env, ctx) {{ {code} }} }}"))
}

impl Bench {
    pub fn worker(&self, bundle: Bundle) -> Worker {
        self.pool.worker(Arc::new(bundle), Version(7))
    }

    pub fn has_logged(&self, text: &str) -> bool {
        self.log.0.borrow().iter().any(|line| line.contains(text))
    }

    pub fn take_log(&self) -> Vec<String> {
        self.log.0.take()
    }
}

pub async fn until(condition: impl Fn() -> bool) {
    while !condition() {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

pub fn call() -> Call {
    Call { cf: Rc::new(|| r#"{"colo":"LHR"}"#.into()), depth: 0, entrypoint: None }
}

pub async fn post(worker: &Worker, path: &str, body: Body) -> Response<Body> {
    let request = Request::post(format!("http://case.test{path}")).header("x-name", "Zoë".as_bytes());
    worker.fetch(request.body(body).unwrap(), call()).await
}

pub async fn get(worker: &Worker, path: &str) -> Response<Body> {
    worker.fetch(Request::get(format!("http://case.test{path}")).body(Body::default()).unwrap(), call()).await
}

pub async fn text(response: Response<Body>) -> String {
    String::from_utf8(response.collect().await.unwrap().to_bytes().into()).unwrap()
}

pub async fn ask(worker: &Worker, path: &str) -> String {
    text(get(worker, path).await).await
}

/// A request body that the test feeds. It ends when the sender is dropped.
pub fn upload() -> (mpsc::UnboundedSender<&'static str>, Body) {
    let (sender, chunks) = mpsc::unbounded();
    let frames = chunks.map(|chunk| Ok::<_, BoxError>(Frame::data(Bytes::from(chunk))));
    (sender, StreamBody::new(frames).boxed_unsync())
}

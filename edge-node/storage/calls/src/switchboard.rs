//! Nodes that call each other in memory, with delays and cuts on tokio's clock.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::{Rc, Weak};
use std::time::Duration;

use edgelab_base::Name;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use http::Request;
use tokio::task::spawn_local;
use tokio::time::sleep;

use crate::peers::{Carrier, Outcome, Services};
use crate::{Body, Peers, Place, Unreachable};

/// How long a caller takes to notice a cut.
const SILENCE: Duration = Duration::from_secs(1);

/// Delays and cuts act on the head of a request or a response. A body or a channel that has begun is left alone.
#[derive(Clone, Default)]
pub struct Switchboard(Rc<RefCell<Lines>>);

#[derive(Default)]
struct Lines {
    nodes: HashMap<Name, Weak<Services>>,
    delays: HashMap<[Name; 2], Duration>,
    cuts: HashSet<[Name; 2]>,
    isolated: HashSet<Name>,
}

fn line(a: &Name, b: &Name) -> [Name; 2] {
    [a.min(b).clone(), a.max(b).clone()]
}

impl Switchboard {
    pub fn new() -> Self {
        Self::default()
    }

    /// A node that joins again has restarted: its former self can no longer call or answer.
    pub fn join(&self, own: &Name, core: Option<&Name>, router: Option<&Name>) -> Peers {
        let services = Rc::<Services>::default();
        self.0.borrow_mut().nodes.insert(own.clone(), Rc::downgrade(&services));
        let port = Port { board: self.clone(), services: Rc::downgrade(&services) };
        Peers::new(Place { own: own.clone(), core: core.cloned(), router: router.cloned() }, services, Rc::new(port))
    }

    /// Sets the delay each way between two nodes.
    pub fn delay(&self, a: &Name, b: &Name, one_way: Duration) {
        self.0.borrow_mut().delays.insert(line(a, b), one_way);
    }

    pub fn cut(&self, a: &Name, b: &Name) {
        self.0.borrow_mut().cuts.insert(line(a, b));
    }

    pub fn mend(&self, a: &Name, b: &Name) {
        self.0.borrow_mut().cuts.remove(&line(a, b));
    }

    /// Cuts a node off from all others.
    pub fn isolate(&self, node: &Name) {
        self.0.borrow_mut().isolated.insert(node.clone());
    }

    /// Undoes every cut of a node.
    pub fn restore(&self, node: &Name) {
        let mut lines = self.0.borrow_mut();
        lines.isolated.remove(node);
        lines.cuts.retain(|ends| !ends.contains(node));
    }

    fn is_open(&self, a: &Name, b: &Name) -> bool {
        let lines = self.0.borrow();
        !(lines.isolated.contains(a) || lines.isolated.contains(b) || lines.cuts.contains(&line(a, b)))
    }

    fn services(&self, node: &Name) -> Option<Rc<Services>> {
        self.0.borrow().nodes.get(node)?.upgrade()
    }

    fn is_current(&self, node: &Name, services: &Weak<Services>) -> bool {
        self.0.borrow().nodes.get(node).is_some_and(|current| current.ptr_eq(services))
    }

    /// Whether a message that leaves now arrives.
    async fn cross(&self, from: &Name, to: &Name) -> bool {
        let left = self.is_open(from, to);
        let delay = self.0.borrow().delays.get(&line(from, to)).copied();
        if let Some(delay) = delay {
            sleep(delay).await;
        }
        left && self.is_open(from, to)
    }

    async fn exchange(self, from: Name, to: Name, request: Request<Body>) -> Option<http::Response<Body>> {
        self.cross(&from, &to).await.then_some(())?;
        let services = self.services(&to)?;
        let response = services.answer(from.clone(), request).await;
        (self.is_current(&to, &Rc::downgrade(&services)) && self.cross(&to, &from).await).then_some(response)
    }
}

/// One life of one node.
struct Port {
    board: Switchboard,
    services: Weak<Services>,
}

impl Carrier for Port {
    fn carry<'a>(&'a self, from: &'a Name, to: &'a Name, request: Request<Body>) -> LocalBoxFuture<'a, Outcome> {
        async move {
            let board = &self.board;
            let alive = || board.is_current(from, &self.services);
            let leaves = alive() && board.is_open(from, to) && board.services(to).is_some();
            if leaves
                && let Ok(Some(response)) = spawn_local(board.clone().exchange(from.clone(), to.clone(), request)).await
                && alive()
            {
                return Ok(response);
            }
            sleep(SILENCE).await;
            Err(Unreachable { node: to.clone(), may_have_arrived: leaves })
        }
        .boxed_local()
    }
}

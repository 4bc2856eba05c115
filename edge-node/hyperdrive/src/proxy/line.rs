//! A session's call to its pool. It is made when the first message needs it, and again after it has broken.

use bytes::Bytes;
use futures::stream::{self, LocalBoxStream};
use futures::{FutureExt, StreamExt, TryFutureExt};
use pgwire::messages::response::ErrorResponse;
use tokio::sync::mpsc;

use super::Route;
use crate::protocol::{self, Frame, Frames, Parameters, State};

const IN_DOUBT: &str = "what was sent may or may not have taken effect";
const LONGEST_REFUSAL: usize = 4 << 10;

/// Why a line is gone.
pub struct Loss {
    /// An SQLSTATE.
    pub code: String,
    pub message: String,
}

impl Loss {
    fn new(code: &str, message: String) -> Self {
        Self { code: code.into(), message }
    }

    fn broken() -> Self {
        Self::new("08006", format!("Hyperdrive lost its pool: {IN_DOUBT}"))
    }

    /// The last words of the pool, or of the database.
    fn told(fatal: &Frame) -> Option<Self> {
        let fields = fatal.decode::<ErrorResponse>().ok()?.fields;
        let field = |wanted| fields.iter().find(|(field, _)| *field == wanted).map(|(_, value)| value.clone());
        Some(Self { code: field(b'C')?, message: field(b'M')? })
    }
}

pub struct Line {
    pub to: mpsc::Sender<Bytes>,
    pub from: Replies,
}

pub struct Replies(LocalBoxStream<'static, Result<Frame, Loss>>);

impl Line {
    pub fn open(route: &Route, parameters: &Parameters, state: &State, secret: u64) -> Self {
        let (to, mut sent) = mpsc::channel(1);
        let frames =
            stream::iter([state.frame().into_bytes()]).chain(stream::poll_fn(move |context| sent.poll_recv(context)));
        let request = protocol::with_secret(protocol::request(&route.id, parameters, frames), secret);
        let Route { peers, node, .. } = route.clone();
        let call = async move {
            let response =
                peers.call(&node, request).await.map_err(|unreachable| match unreachable.may_have_arrived {
                    true => Loss::new("08006", format!("Hyperdrive's pool at {unreachable}: {IN_DOUBT}")),
                    false => Loss::new("08001", format!("Hyperdrive's pool at {unreachable}")),
                })?;
            if !response.status().is_success() {
                let reason = edge_calls::collect(response.into_body(), LONGEST_REFUSAL).await.unwrap_or_default();
                return Err(Loss::new("08004", format!("{node} refused: {}", String::from_utf8_lossy(&reason))));
            }
            Ok(stream::try_unfold(Frames::new(response.into_body()), |mut frames| async {
                Ok(frames.next().await.map_err(|_| Loss::broken())?.map(|frame| (frame, frames)))
            }))
        };
        Self { to, from: Replies(call.try_flatten_stream().boxed_local()) }
    }
}

impl Replies {
    /// Nothing is lost if the future is dropped.
    pub async fn next(&mut self) -> Result<Frame, Loss> {
        let frame = self.0.next().await.ok_or_else(Loss::broken)??;
        if frame.is_fatal() { Err(Loss::told(&frame).unwrap_or_else(Loss::broken)) } else { Ok(frame) }
    }

    /// The next, if it needs no waiting for.
    pub fn arrived(&mut self) -> Option<Result<Frame, Loss>> {
        self.next().now_or_never()
    }
}

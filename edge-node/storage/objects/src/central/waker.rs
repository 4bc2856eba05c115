//! An owner rings its object's alarm. The core only sees to it that an object with an alarm due has an owner.

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use edge_calls::Peers;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep};

use super::Central;
use super::tables::{self, Record};
use crate::messages::{invite, wall_clock};
use crate::{ObjectId, PopMap};

const ROUND: Duration = Duration::from_millis(250);
/// An object is woken this early, so that it is ready in time.
const LEAD_MS: u64 = 1500;
/// The pause between wakings for one alarm doubles, in case that it is the handler that ends each owner.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const MOST_DOUBLINGS: u32 = 6;
const MOST_AT_ONCE: usize = 32;

#[derive(Default)]
struct Attempts {
    is_running: Cell<bool>,
    not_before: Cell<Option<Instant>>,
    /// How often the object was given an owner.
    revivals: Cell<u32>,
}

impl Central {
    /// Wakes objects for their alarms, and forgets servers that have gone. It never returns.
    pub async fn run(self, peers: Peers, pop_map: PopMap) {
        let pop_map = Rc::new(pop_map);
        let mut attempts: HashMap<(ObjectId, u64), Rc<Attempts>> = HashMap::new();
        loop {
            sleep(ROUND).await;
            self.sweep();
            let horizon = wall_clock() + LEAD_MS;
            let soon = self.0.disk.run(move |file| tables::with_alarms_by(file, horizon)).await;
            let mut room = MOST_AT_ONCE.saturating_sub(attempts.values().filter(|of| of.is_running.get()).count());
            let mut earlier = std::mem::take(&mut attempts);
            let key_of = |record: &Record| (record.address.object.clone(), record.alarm.map_or(0, |alarm| alarm.due));
            // Alarms that no server can ring stay overdue, and must not take every turn from the later ones.
            let mut soon = soon.unwrap_or_default();
            soon.sort_by_cached_key(|record| earlier.get(&key_of(record)).and_then(|of| of.not_before.get()));
            for record in soon {
                let key = key_of(&record);
                let of_alarm = earlier.remove(&key).unwrap_or_default();
                let is_owned = self.0.registry.borrow().owner(Instant::now(), &key.0).is_some();
                // An owner is reminded only of an alarm that is overdue: its release may have been lost.
                let is_needed = !is_owned || key.1 + LEAD_MS < wall_clock();
                let is_time = !of_alarm.is_running.get() && of_alarm.not_before.get() < Some(Instant::now());
                if is_needed && is_time && room > 0 {
                    room -= 1;
                    of_alarm.is_running.set(true);
                    spawn_local(wake(peers.clone(), pop_map.clone(), record, is_owned, of_alarm.clone()));
                }
                attempts.insert(key, of_alarm);
            }
        }
    }

    fn sweep(&self) {
        let mut registry = self.0.registry.borrow_mut();
        registry.sweep(Instant::now());
        self.0.granted.borrow_mut().retain(|object, _| registry.home(object).is_some());
    }
}

async fn wake(peers: Peers, pop_map: Rc<PopMap>, record: Record, is_owned: bool, attempts: Rc<Attempts>) {
    let mut pause = FIRST_PAUSE;
    for pop in pop_map.around(&record.home) {
        if invite(&peers, &pop_map, pop, &record.address).await.is_some() {
            pause *= 1 << attempts.revivals.get().min(MOST_DOUBLINGS);
            attempts.revivals.update(|count| count + u32::from(!is_owned));
            break;
        }
    }
    attempts.not_before.set(Some(Instant::now() + pause));
    attempts.is_running.set(false);
}

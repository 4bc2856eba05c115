//! Under `balance: load`: how much of its weight each server keeps. There is no I/O here, and no clock.
//!
//! A server that is busier than the others is trimmed, and one with room gets its weight back. Each step goes only half
//! of the way, since a report lags behind the last step. A server that is near the mark is left alone, so noise moves
//! no bucket.

/// A server that keeps all of its weight.
pub const WHOLE: u16 = 64;
/// It keeps some flows however busy it is, so that its load still shows whether it could take more.
const LEAST: u16 = 4;
/// Below this utilisation a server is never trimmed, however idle the others are.
const BUSY: f64 = 0.5;
/// How far from the mark a server must be, as a ratio.
const DEAD_BAND: f64 = 1.1;
/// While the mean is below this, a server that is over its capacity is trimmed however near the mark it is.
const HAS_ROOM: f64 = 0.97;

/// Takes a step. `utilisations` has `None` for each server that takes no flows.
pub fn step(trims: &mut [u16], utilisations: &[Option<f64>]) {
    let known = || utilisations.iter().flatten();
    let mark = BUSY.max(known().sum::<f64>() / known().count() as f64);
    for (trim, utilisation) in trims.iter_mut().zip(utilisations) {
        let room = utilisation.map_or(1.0, |own| (mark / own).clamp(0.25, 2.0));
        let drops_needlessly = mark < HAS_ROOM && utilisation.is_some_and(|own| own > 1.0);
        if drops_needlessly || !(1.0 / DEAD_BAND..=DEAD_BAND).contains(&room) {
            *trim = ((f64::from(*trim) * room.sqrt()).round() as u16).clamp(LEAST, WHOLE);
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn load_evens_out_and_comes_to_rest_despite_lag_and_noise_and_the_weights_return_when_it_has_gone() {
        for seed in 0..500 {
            let random = &mut ChaCha8Rng::seed_from_u64(seed);
            let speeds = Vec::from_iter((0..random.random_range(2..8)).map(|_| random.random_range(0.2..1.0)));
            let (fullness, lag) = (random.random_range(0.6..1.5), random.random_range(0.0..0.6));
            let demand = fullness * speeds.iter().sum::<f64>();
            let loads = |trims: &[u16]| {
                let each = demand / f64::from(trims.iter().sum::<u16>());
                Vec::from_iter(trims.iter().zip(&speeds).map(|(&trim, speed)| each * f64::from(trim) / speed))
            };
            let mut history = vec![vec![WHOLE; speeds.len()]];
            let mut seen = loads(&history[0]);
            for _ in 0..200 {
                let mut trims = history[history.len() - 1].clone();
                seen.iter_mut().zip(loads(&trims)).for_each(|(seen, now)| *seen = *seen * lag + now * (1.0 - lag));
                step(&mut trims, &Vec::from_iter(seen.iter().map(|own| Some(own * random.random_range(0.97..1.03)))));
                history.push(trims);
            }
            for server in 0..speeds.len() {
                let mut moves =
                    Vec::from_iter(history[15..].array_windows().map(|[old, new]| new[server].cmp(&old[server])));
                moves.retain(|it| it.is_ne());
                moves.dedup();
                assert!(moves.len() <= 2, "seed {seed}: server {server} turns {} times", moves.len() - 1);
            }
            let mut trims = history[15].clone();
            let busiest = loads(&trims).into_iter().fold(0.0, f64::max);
            assert!(busiest < fullness * 1.25, "seed {seed}: {busiest} where all could have {fullness}");
            (0..9).for_each(|_| step(&mut trims, &vec![Some(0.0); speeds.len()]));
            assert_eq!(trims, history[0]);
        }
    }

    #[test]
    fn a_server_that_is_busy_with_other_work_keeps_only_a_little_and_idle_ones_are_left_alone() {
        let mut trims = [WHOLE; 4];
        (0..9).for_each(|_| step(&mut trims, &[Some(1.0), Some(0.4), Some(0.01), None]));
        assert_eq!(trims, [LEAST, WHOLE, WHOLE, WHOLE]);
    }
}

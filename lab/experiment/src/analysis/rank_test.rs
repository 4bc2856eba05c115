//! The Mann-Whitney test: how often chance alone would rank two sets of trials this far apart.

/// Up to this many trials in all, every way to deal them into two sets is counted.
const EXACT_UP_TO: usize = 64;

/// Two-sided. `None` ranks above every time, and tied trials share their mean rank.
pub(super) fn p_value(a: &[Option<f64>], b: &[Option<f64>]) -> f64 {
    let values = Vec::from_iter(a.iter().chain(b).map(|value| value.unwrap_or(f64::INFINITY)));
    let mut sorted = values.clone();
    sorted.sort_by(f64::total_cmp);
    // Doubled, so that a mean rank is whole.
    let rank = |value: &f64| sorted.partition_point(|v| v < value) + sorted.partition_point(|v| v <= value) + 1;
    let ranks = Vec::from_iter(values.iter().map(rank));
    let expected = a.len() * (ranks.len() + 1);
    let distance = ranks[..a.len()].iter().sum::<usize>().abs_diff(expected);
    match ranks.len() {
        _ if distance == 0 => 1.0,
        ..=EXACT_UP_TO => {
            let ways = deals(&ranks, a.len());
            let as_far = ways.iter().enumerate().filter(|(sum, _)| sum.abs_diff(expected) >= distance);
            as_far.map(|(_, ways)| ways).sum::<f64>() / ways.iter().sum::<f64>()
        }
        count => {
            let spread: f64 = ranks.iter().map(|rank| rank.abs_diff(count + 1).pow(2) as f64).sum();
            let variance = spread * (a.len() * b.len()) as f64 / (count * (count - 1)) as f64;
            normal_tails((distance - 1) as f64 / variance.sqrt())
        }
    }
}

/// The least that [`p_value`] gives for sets of these sizes with no ties: that of sets which do not overlap.
pub(super) fn least_p_value(a: usize, b: usize) -> f64 {
    (1..=a).fold(2.0, |p, taken| p * taken as f64 / (b + taken) as f64).min(1.0)
}

/// By sum: the ways to take `size` of the ranks.
fn deals(ranks: &[usize], size: usize) -> Vec<f64> {
    let mut ways = vec![vec![0.0; 2 * ranks.len() * size + 1]; size + 1];
    ways[0][0] = 1.0;
    for &rank in ranks {
        for taken in (1..=size).rev() {
            let (fewer, these) = ways.split_at_mut(taken);
            these[0][rank..].iter_mut().zip(&fewer[taken - 1]).for_each(|(ways, without)| *ways += without);
        }
    }
    ways.swap_remove(size)
}

/// The chance that a standard normal is further than `z` from zero, by the midpoint rule.
fn normal_tails(z: f64) -> f64 {
    const STEP: f64 = 0.001;
    let area: f64 = (0..8000).map(|index| (-(z + (f64::from(index) + 0.5) * STEP).powi(2) / 2.0).exp() * STEP).sum();
    (area * (2.0 / std::f64::consts::PI).sqrt()).min(1.0)
}

/// Holm's adjustment, which bounds the chance of any false alarm among many tests.
pub(super) fn adjusted(p_values: &[f64]) -> Vec<f64> {
    let mut order = Vec::from_iter(0..p_values.len());
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let (mut adjusted, mut highest) = (vec![0.0; order.len()], 0.0_f64);
    for (rank, &index) in order.iter().enumerate() {
        highest = highest.max(p_values[index] * (order.len() - rank) as f64);
        adjusted[index] = highest.min(1.0);
    }
    adjusted
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    fn times(values: impl IntoIterator<Item = u32>) -> Vec<Option<f64>> {
        values.into_iter().map(|value| Some(value.into())).collect()
    }

    #[test]
    fn small_cases_match_a_count_of_the_deals() {
        assert_eq!(p_value(&times(1..=3), &times(4..=6)), 2.0 / 20.0);
        assert_eq!(p_value(&times([1, 2, 4]), &times([3, 5, 6])), 4.0 / 20.0);
        assert_eq!(p_value(&times([0; 6]), &[None; 6]), 2.0 / 924.0);
        assert_eq!(p_value(&times([7; 4]), &times([7; 9])), 1.0);
        assert!((least_p_value(6, 6) - 2.0 / 924.0).abs() < 1e-12);
        assert!((normal_tails(1.959964) - 0.05).abs() < 1e-6);
        assert_eq!(adjusted(&[0.25, 0.125, 0.2, 0.9]), [0.2 * 3.0, 0.5, 0.2 * 3.0, 0.9]);
    }

    #[test]
    fn noise_alone_raises_an_alarm_about_one_time_in_twenty() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        for count in [10, 50] {
            let mut draw = || times((0..count).map(|_| random.random_range(100..150)));
            let alarms = (0..2000).filter(|_| p_value(&draw(), &draw()) < 0.05).count();
            assert!((60..130).contains(&alarms), "{count}: {alarms}");
        }
    }
}

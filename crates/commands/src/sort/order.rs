//! Putting elements in order. Only the ranks that LIMIT keeps are fully sorted.

use std::cmp::Ordering;

use slotwise_store::Keyspace;

use super::options::Options;
use super::pattern::Pattern;
use crate::long_double::parse_double;
use crate::prelude::*;

/// The elements within the window, in order.
pub(super) fn sorted<'e>(
    keys: &mut Keyspace,
    elements: Argv<'e>,
    options: &Options,
) -> Result<Vec<&'e [u8]>> {
    let (by, mut name) = (options.by.unwrap_or(Pattern::Itself), Vec::new());
    elements.iter().for_each(|element| by.touch(keys, element, &mut name));
    let weights = elements.iter().map(|element| by.peek(keys, element, &mut name));
    if options.alpha {
        let compare = |a: &Option<_>, b: &Option<_>| -> Ordering {
            Option::<&[u8]>::cmp(&a.as_deref(), &b.as_deref())
        };
        return Ok(select(weights.collect(), elements, options, compare));
    }
    // Redis 7.0 takes an empty weight for zero, and journals the SORT that did so.
    let is_absent = |text: &[u8]| text.is_empty() && keys.is_replaying();
    let scores = weights.zip(elements.iter()).map(|(weight, element)| {
        let weight = weight.filter(|text| !is_absent(text));
        // Adding zero turns -0 into 0, which `total_cmp` would tell apart.
        Some((weight.map_or(Some(0.0), |text| parse_double(&text))? + 0.0, element))
    });
    let scores = scores.collect::<Option<Vec<_>>>();
    let scores =
        scores.ok_or(Error::new("ERR One or more scores can't be converted into double"))?;
    Ok(select(scores, elements, options, |a, b| a.0.total_cmp(&b.0).then_with(|| a.1.cmp(b.1))))
}

/// Elements of equal weight keep their order, in either direction.
fn select<'e, W>(
    weights: Vec<W>,
    elements: Argv<'e>,
    options: &Options,
    compare: impl Fn(&W, &W) -> Ordering,
) -> Vec<&'e [u8]> {
    let mut ranked: Vec<_> = weights.into_iter().zip(0..).collect();
    let order = |a: &(W, usize), b: &(W, usize)| {
        let by_weight = compare(&a.0, &b.0);
        if options.descending { by_weight.reverse() } else { by_weight }.then(a.1.cmp(&b.1))
    };
    let window = options.window(ranked.len());
    if window.is_empty() {
        return Vec::new();
    }
    if window.end < ranked.len() {
        ranked.select_nth_unstable_by(window.end, order);
        ranked.truncate(window.end);
    }
    if window.start > 0 {
        ranked.select_nth_unstable_by(window.start, order);
    }
    ranked[window.start..].sort_unstable_by(order);
    ranked[window.start..].iter().map(|&(_, index)| elements.at(index)).collect()
}

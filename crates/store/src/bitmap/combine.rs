//! BITOP's operators, applied to one source at a time. Each source costs its own length.

use multiversion::multiversion;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    And,
    Or,
    Xor,
    /// The inverse of the only source.
    Not,
    /// In the first source and in none of the others.
    Diff,
    /// In any of the others and not in the first.
    Diff1,
    /// In the first source and in any of the others.
    AndOr,
    /// In exactly one source.
    One,
}

/// A result in the making. Both buffers read as zero past their ends.
pub struct Combination {
    operator: Operator,
    /// The first source, with the others folded in where the operator allows.
    result: Vec<u8>,
    /// The union of the others; for `One`, the bits seen more than once.
    aside: Vec<u8>,
    longest: usize,
}

impl Combination {
    pub fn new(operator: Operator, first: &[u8]) -> Self {
        Self { operator, result: first.to_vec(), aside: Vec::new(), longest: first.len() }
    }

    pub fn add(&mut self, source: &[u8]) {
        let Self { result, aside, .. } = self;
        self.longest = self.longest.max(source.len());
        match self.operator {
            Operator::And => intersect(result, source),
            Operator::Or => merge(result, source, |a, b| a | b),
            Operator::Xor => merge(result, source, |a, b| a ^ b),
            Operator::Not => unreachable!("NOT has one source"),
            Operator::Diff => fold(result, source, |a, b| a & !b),
            Operator::Diff1 | Operator::AndOr => merge(aside, source, |a, b| a | b),
            Operator::One => {
                aside.resize(aside.len().max(result.len().min(source.len())), 0);
                note_repeats(aside, result, source);
                merge(result, source, |a, b| a | b);
            }
        }
    }

    /// The result, which is as long as the longest source.
    pub fn finish(self) -> Vec<u8> {
        let Self { mut result, mut aside, .. } = self;
        match self.operator {
            Operator::And | Operator::Or | Operator::Xor | Operator::Diff => {}
            Operator::Not => result.iter_mut().for_each(|byte| *byte = !*byte),
            Operator::Diff1 => {
                fold(&mut aside, &result, |others, first| others & !first);
                result = aside;
            }
            Operator::AndOr => intersect(&mut result, &aside),
            Operator::One => fold(&mut result, &aside, |seen, repeated| seen & !repeated),
        }
        result.reserve_exact(self.longest - result.len());
        result.resize(self.longest, 0);
        result
    }
}

fn intersect(target: &mut Vec<u8>, source: &[u8]) {
    target.truncate(source.len());
    fold(target, source, |a, b| a & b);
}

/// For operations in which zero changes nothing, so the longer side's tail is the result's.
fn merge(target: &mut Vec<u8>, source: &[u8], operation: impl Fn(u8, u8) -> u8) {
    fold(target, source, operation);
    let tail = source.get(target.len()..).unwrap_or_default();
    target.reserve_exact(tail.len());
    target.extend_from_slice(tail);
}

#[multiversion(targets("x86_64+avx2"))]
fn fold<F: Fn(u8, u8) -> u8>(target: &mut [u8], source: &[u8], operation: F) {
    for (a, b) in target.iter_mut().zip(source) {
        *a = operation(*a, *b);
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn note_repeats(repeated: &mut [u8], seen: &[u8], source: &[u8]) {
    for (repeated, (seen, new)) in repeated.iter_mut().zip(seen.iter().zip(source)) {
        *repeated |= seen & new;
    }
}

//! The x87 80-bit `long double`, in which Redis does the arithmetic of INCRBYFLOAT and its kin.
//!
//! The extra bits are why `10.5 + 0.1` prints as `10.6`. They are computed in software, so every
//! CPU gives the replies of Redis on x86-64.

use std::fmt;
use std::ops::{Add, Neg, Sub};

use rustc_apfloat::ieee::{Double, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert, Round, Status};
use slotwise_resp::parse_f64;

/// Longer text is not a number to Redis. This also bounds the work of parsing.
const MAX_TEXT_LEN: usize = 5 * 1024 - 1;
const DECIMALS: u32 = 17;
/// What to take off the stored exponent when the significand is read as an integer.
const EXPONENT_BIAS: i32 = 16383 + 63;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct LongDouble(X87DoubleExtended);

impl LongDouble {
    pub const ZERO: Self = Self(X87DoubleExtended::ZERO);

    /// The largest finite value.
    pub fn max() -> Self {
        Self(X87DoubleExtended::largest())
    }

    /// Reads what C's `strtold` reads, infinity and hexadecimal included, but for NaN, surrounding
    /// space, and numbers too large or too small to hold.
    pub fn parse(text: &[u8]) -> Option<Self> {
        parse_as_c(text).map(Self)
    }

    pub fn is_finite(self) -> bool {
        self.0.is_finite()
    }

    /// The nearest double, which may be infinite.
    pub fn to_f64(self) -> f64 {
        let double: Double = self.0.convert(&mut false).value;
        f64::from_bits(double.to_bits() as u64)
    }
}

/// Reads a double as [`LongDouble::parse`] reads its wider kin.
#[inline]
pub fn parse_double(text: &[u8]) -> Option<f64> {
    // The quick parser lacks only hexadecimal.
    parse_f64(text).or_else(|| Some(f64::from_bits(parse_as_c::<Double>(text)?.to_bits() as u64)))
}

fn parse_as_c<F: Float>(text: &[u8]) -> Option<F> {
    let text = str::from_utf8(text).ok().filter(|text| text.len() <= MAX_TEXT_LEN)?;
    let magnitude: F = parse_magnitude(text.strip_prefix(['+', '-']).unwrap_or(text))?;
    Some(if text.starts_with('-') { -magnitude } else { magnitude })
}

fn parse_magnitude<F: Float>(text: &str) -> Option<F> {
    if text.eq_ignore_ascii_case("inf") || text.eq_ignore_ascii_case("infinity") {
        return Some(F::INFINITY);
    }
    let hexadecimal = text.strip_prefix("0x").or(text.strip_prefix("0X"));
    let (body, radix, marks) = match hexadecimal {
        Some(body) => (body, 16, ['p', 'P']),
        None => (text, 10, ['e', 'E']),
    };
    // The library's grammar is not C's (it takes "1e" and "nan"), so the form is checked here.
    let (digits, exponent) = body.split_once(marks).unwrap_or((body, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let exponent_digits = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
    let is_number = |parts: [&str; 2], radix| {
        parts != ["", ""] && parts.iter().all(|part| part.chars().all(|c| c.is_digit(radix)))
    };
    if !is_number([whole, fraction], radix) || !is_number([exponent_digits, ""], 10) {
        return None;
    }
    let parse = |text: &str| F::from_str_r(text, Round::NearestTiesToEven).ok();
    let parsed = match hexadecimal {
        Some(_) => parse(&format!("0x{digits}p{exponent}"))?,
        None => parse(text)?,
    };
    let vanished = parsed.value.is_zero() && parsed.status.contains(Status::INEXACT);
    (parsed.value.is_finite() && !vanished).then_some(parsed.value)
}

impl Add for LongDouble {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self((self.0 + other.0).value)
    }
}

impl Sub for LongDouble {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self((self.0 - other.0).value)
    }
}

impl Neg for LongDouble {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0)
    }
}

/// As Redis stores it: no exponent, rounded to 17 decimals, without trailing zeros.
impl fmt::Display for LongDouble {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let sign = if self.0.is_negative() { "-" } else { "" };
        if !self.is_finite() {
            return write!(out, "{sign}{}", if self.0.is_nan() { "nan" } else { "inf" });
        }
        let bits = self.0.abs().to_bits();
        let (significand, exponent) = (bits as u64, (bits >> 64) as i32 - EXPONENT_BIAS);
        if exponent >= 0 {
            out.write_str(sign)?;
            return write_shifted(out, significand, exponent.unsigned_abs());
        }
        let scale = 10_u128.pow(DECIMALS);
        let scaled = shift_right_to_even(u128::from(significand) * scale, exponent.unsigned_abs());
        write!(out, "{}{}", if scaled == 0 { "" } else { sign }, scaled / scale)?;
        let (mut fraction, mut width) = ((scaled % scale) as u64, DECIMALS as usize);
        if fraction == 0 {
            return Ok(());
        }
        while fraction.is_multiple_of(10) {
            (fraction, width) = (fraction / 10, width - 1);
        }
        write!(out, ".{fraction:0width$}")
    }
}

/// `value / 2^shift` to the nearest integer, a tie going to the even one. `value` is below 2^126.
fn shift_right_to_even(value: u128, shift: u32) -> u128 {
    let shift = shift.min(u128::BITS - 1);
    let is_odd = (value >> shift) & 1;
    (value + (1 << (shift - 1)) - 1 + is_odd) >> shift
}

/// Writes every digit of `significand * 2^shift`, which may run to thousands.
fn write_shifted(out: &mut fmt::Formatter, significand: u64, mut shift: u32) -> fmt::Result {
    const LIMB_DIGITS: usize = 19;
    const LIMB: u128 = 10_u128.pow(LIMB_DIGITS as u32);
    // Least significant first.
    let mut limbs = vec![u128::from(significand) % LIMB, u128::from(significand) / LIMB];
    while shift > 0 {
        // A limb is below 2^64, and what it carries must fit in one more.
        let step = shift.min(63);
        let mut carry = 0;
        for limb in &mut limbs {
            let product = (*limb << step) + carry;
            (*limb, carry) = (product % LIMB, product / LIMB);
        }
        limbs.extend((carry > 0).then_some(carry));
        shift -= step;
    }
    let mut limbs = limbs.iter().rev().skip_while(|&&limb| limb == 0);
    write!(out, "{}", limbs.next().unwrap_or(&0))?;
    limbs.try_for_each(|limb| write!(out, "{limb:0LIMB_DIGITS$}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Option<LongDouble> {
        LongDouble::parse(text.as_bytes())
    }

    #[test]
    fn sums_print_as_in_redis() {
        for (left, right, sum) in [
            ("10.5", "0.1", "10.6"),
            ("5.0e3", "2.0e2", "5200"),
            ("1000", "1.8", "1001.79999999999999999"),
            ("-1e-30", "0", "0"),
            ("0x1.8", ".5", "2"),
            ("1e30", "0", "1000000000000000000024696061952"),
            ("-Infinity", "1", "-inf"),
        ] {
            assert_eq!((parse(left).unwrap() + parse(right).unwrap()).to_string(), sum);
        }
    }

    #[test]
    fn what_is_not_a_number_is_refused() {
        let malformed = ["", " 1", "1 ", "nan", "1e", "1e+", ".", "0x", "--1", "1.2.3", "1\0"];
        let out_of_range = ["1e5000", "1e-5000", "1e99999999999999999999", "0x1p-99999999999"];
        for text in malformed.into_iter().chain(out_of_range) {
            assert_eq!(parse(text), None, "{text:?}");
        }
    }

    /// A double is also a long double, and the standard library prints it exactly.
    #[test]
    fn doubles_print_as_the_standard_library_prints_them() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (significand, exponent) =
                (rng.u64(1..1 << 53) >> rng.u32(..53), rng.i32(-130..400));
            let exact = format!("{:.17}", significand as f64 * 2_f64.powi(exponent));
            let printed = parse(&format!("{significand:#x}p{exponent}")).unwrap().to_string();
            assert_eq!(printed, exact.trim_end_matches('0').trim_end_matches('.'));
        }
    }

    #[test]
    fn no_text_panics_the_parser() {
        let mut rng = fastrand::Rng::with_seed(2);
        let parts =
            ["0", "1", "9", "000", "99999999999", "4951", ".", "e", "e-", "p", "p-", "0x", "f"];
        for _ in 0..20_000 {
            let text: String = (0..rng.u8(1..7)).map(|_| parts[rng.usize(..parts.len())]).collect();
            if text.parse::<f64>().is_ok_and(f64::is_normal) {
                assert!(parse(&text).is_some(), "{text}");
            } else if let Some(number) = parse(&text) {
                assert!(number.is_finite(), "{text}");
            }
        }
    }
}

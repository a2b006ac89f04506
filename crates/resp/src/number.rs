//! Numbers as Redis reads and prints them.

use std::ops::Deref;

use crate::grisu;

/// Reads an integer in its one canonical form: no `+`, no spaces, no leading zeros, no `-0`.
#[inline]
pub fn parse_i64(text: &[u8]) -> Option<i64> {
    let (negative, digits) = match text {
        b"0" => return Some(0),
        [b'-', digits @ ..] => (true, digits),
        digits => (false, digits),
    };
    // Nineteen digits cannot overflow a u64.
    if digits.len() > 19 || !matches!(digits.first(), Some(b'1'..=b'9')) {
        return None;
    }
    let mut magnitude: u64 = 0;
    for digit in digits {
        if !digit.is_ascii_digit() {
            return None;
        }
        magnitude = magnitude * 10 + u64::from(digit - b'0');
    }
    if negative { 0i64.checked_sub_unsigned(magnitude) } else { i64::try_from(magnitude).ok() }
}

/// Reads a float. NaN is refused, and so is a number too large or too small for a double.
pub fn parse_f64(text: &[u8]) -> Option<f64> {
    if let Some(integer) = parse_i64(text) {
        return Some(integer as f64);
    }
    let value: f64 = str::from_utf8(text).ok()?.parse().ok()?;
    let mut mantissa = text.iter().take_while(|byte| !matches!(byte, b'e' | b'E'));
    let out_of_range =
        (value == 0.0 || value.is_infinite()) && mantissa.any(|byte| matches!(byte, b'1'..=b'9'));
    (!value.is_nan() && !out_of_range).then_some(value)
}

/// The text of a double, held without an allocation.
#[derive(Clone, Copy, Default)]
pub struct DoubleText {
    bytes: [u8; 31],
    len: u8,
}

impl DoubleText {
    fn push(&mut self, text: &[u8]) {
        let start = usize::from(self.len);
        self.bytes[start..start + text.len()].copy_from_slice(text);
        self.len += text.len() as u8;
    }

    fn push_zeros(&mut self, count: i32) {
        (0..count).for_each(|_| self.push(b"0"));
    }
}

impl Deref for DoubleText {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..usize::from(self.len)]
    }
}

/// Whole numbers up to this size print as integers.
const PLAIN_INTEGER_MAX: f64 = (i64::MAX / 2) as f64;

/// Prints a double as Redis prints a score.
pub fn format_double(value: f64) -> DoubleText {
    format(value, PLAIN_INTEGER_MAX)
}

/// Prints a double in the fewest digits, even if it is a whole number: 1e+8.
pub fn format_shortest(value: f64) -> DoubleText {
    format(value, 0.0)
}

#[inline]
fn format(value: f64, plain_integer_max: f64) -> DoubleText {
    let mut text = DoubleText::default();
    if value.is_nan() {
        text.push(b"nan");
        return text;
    }
    if value.is_sign_negative() {
        text.push(b"-");
    }
    let size = value.abs();
    if size.is_infinite() {
        text.push(b"inf");
    } else if size <= plain_integer_max && (size as i64) as f64 == size {
        text.push(itoa::Buffer::new().format(size as i64).as_bytes());
    } else {
        let (digits, scale) = grisu::digits(size);
        lay_out(&mut text, itoa::Buffer::new().format(digits).as_bytes(), scale);
    }
    text
}

/// Writes `digits × 10^scale`, in scientific notation where the plain form would be long.
fn lay_out(text: &mut DoubleText, digits: &[u8], scale: i32) {
    let point = digits.len() as i32 + scale;
    let exponent = point - 1;
    if (0..8).contains(&scale) {
        text.push(digits);
        text.push_zeros(scale);
    } else if scale < 0 && (scale > -7 || exponent.abs() < 4) {
        let (whole, decimals) = digits.split_at(point.max(0) as usize);
        text.push(if whole.is_empty() { b"0" } else { whole });
        text.push(b".");
        text.push_zeros(-point);
        text.push(decimals);
    } else {
        text.push(&digits[..1]);
        if digits.len() > 1 {
            text.push(b".");
            text.push(&digits[1..]);
        }
        text.push(if exponent < 0 { b"e-" } else { b"e+" });
        text.push(itoa::Buffer::new().format(exponent.abs()).as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_have_one_form() {
        for value in [0, 1, -1, 42, i64::MAX, i64::MIN] {
            assert_eq!(parse_i64(value.to_string().as_bytes()), Some(value));
        }
        for bad in ["", "-", "-0", "+1", "01", " 1", "1 ", "1.0", "9223372036854775808"] {
            assert_eq!(parse_i64(bad.as_bytes()), None, "{bad}");
        }
    }

    #[test]
    fn floats_out_of_range_are_refused() {
        assert_eq!(parse_f64(b"+inf"), Some(f64::INFINITY));
        assert_eq!(parse_f64(b"0e5"), Some(0.0));
        for bad in ["", "nan", " 1", "1x", "1e999", "1e-999"] {
            assert_eq!(parse_f64(bad.as_bytes()), None, "{bad}");
        }
    }

    #[test]
    fn doubles_print_as_in_redis() {
        for (value, text) in [
            (-0.0, "-0"),
            (3.0, "3"),
            (-2.5, "-2.5"),
            (4e18, "4000000000000000000"),
            (5e18, "5e+18"),
            (12345678901234567890.0, "12345678901234567000"),
            (1.5e-5, "0.000015"),
            (1e-7, "1e-7"),
            (0.000123456789, "1.23456789e-4"),
            (1.5e300, "1.5e+300"),
            (f64::NEG_INFINITY, "-inf"),
        ] {
            assert_eq!(str::from_utf8(&format_double(value)), Ok(text));
        }
    }

    #[test]
    fn doubles_survive_printing() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let value = f64::from_bits(rng.u64(..));
            if !value.is_nan() {
                assert_eq!(parse_f64(&format_double(value)), Some(value));
            }
        }
    }
}

//! The digits of a double, by Loitsch's Grisu2.
//!
//! Grisu2 misses the shortest or closest digits for a few doubles in a thousand, and Redis prints
//! those misses. The crates that print doubles choose other digits, so they cannot be used.

/// `fraction × 2^exponent`.
#[derive(Clone, Copy)]
struct Float {
    fraction: u64,
    exponent: i32,
}

const FIRST_POWER: i32 = -348;
const POWER_STEP: i32 = 8;
/// 10^-348, 10^-340, … 10^340.
const POWERS_OF_TEN: [Float; 87] = {
    let mut powers = [Float { fraction: 0, exponent: 0 }; 87];
    let mut index = 0;
    while index < powers.len() {
        powers[index] = power_of_ten(FIRST_POWER + POWER_STEP * index as i32);
        index += 1;
    }
    powers
};

/// Works with 124 bits, so that the errors of all steps stay far below the 64 that are kept.
const fn power_of_ten(mut power: i32) -> Float {
    let (mut fraction, mut exponent) = (1u128 << 123, -123);
    while power != 0 {
        fraction = if power > 0 { fraction * 10 } else { (fraction << 4) / 10 };
        exponent -= if power > 0 { 0 } else { 4 };
        power -= power.signum();
        let excess = 4 - fraction.leading_zeros();
        fraction >>= excess;
        exponent += excess as i32;
    }
    Float { fraction: ((fraction + (1 << 59)) >> 60) as u64, exponent: exponent + 60 }
}

/// Splits a positive, finite double into `digits × 10^scale`.
pub(crate) fn digits(value: f64) -> (u64, i32) {
    const HIDDEN_BIT: u64 = 1 << 52;
    let (stored, biased) = (value.to_bits() % HIDDEN_BIT, (value.to_bits() >> 52) as i32);
    let fraction = if biased == 0 { stored } else { stored + HIDDEN_BIT };
    let shift = fraction.leading_zeros();
    let exponent = biased.max(1) - 1075 - shift as i32;

    // Scale so that the whole part has between 4 and 32 bits.
    let index = POWERS_OF_TEN.partition_point(|power| exponent + power.exponent + 64 < -60);
    let power = POWERS_OF_TEN[index];
    let scaled = |fraction: u64| {
        ((u128::from(fraction) * u128::from(power.fraction) + (1 << 63)) >> 64) as u64
    };
    let point = -(exponent + power.exponent + 64) as u32;

    // Any number between the midpoints to the neighbouring doubles reads back as `value`.
    let (middle, half_gap) = (fraction << shift, 1 << (shift - 1));
    let upper = scaled(middle + half_gap) - 1;
    let lower = scaled(middle - if fraction == HIDDEN_BIT { half_gap / 2 } else { half_gap }) + 1;

    // Take digits of `upper` until what is left of it fits in the interval.
    let (mut rest, mut width) = (u128::from(upper), u128::from(upper - lower));
    let mut distance = u128::from(upper - scaled(middle));
    let places = (upper >> point).ilog10();
    let mut unit = 10u128.pow(places) << point;
    let mut scale = places as i32 - (FIRST_POWER + POWER_STEP * index as i32);
    let mut digits = 0;
    loop {
        digits = digits * 10 + (rest / unit) as u64;
        rest %= unit;
        if rest <= width {
            break;
        }
        scale -= 1;
        if unit > 1 << point {
            unit /= 10;
        } else {
            (rest, width, distance) = (rest * 10, width * 10, distance * 10);
        }
    }
    // Step the last digit down while that comes closer to `value`.
    while rest + unit <= width && 2 * rest + unit < 2 * distance {
        digits -= 1;
        rest += unit;
    }
    (digits, scale)
}

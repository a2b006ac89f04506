//! C's `%g`, in which Redis prints a few doubles.

/// Prints a double that is not NaN as `%.<precision>g` does. The precision is at least 1.
pub fn format_general(value: f64, precision: u8) -> String {
    let trimmed = |digits: &str| match digits.contains('.') {
        true => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => digits.to_owned(),
    };
    let scientific = format!("{value:.*e}", usize::from(precision - 1));
    let Some((digits, exponent)) = scientific.split_once('e') else { return scientific };
    let exponent: i32 = exponent.parse().expect("an exponent is an integer");
    match usize::try_from(i32::from(precision) - 1 - exponent) {
        Ok(decimals) if exponent >= -4 => trimmed(&format!("{value:.decimals$}")),
        _ => format!("{}e{exponent:+03}", trimmed(digits)),
    }
}

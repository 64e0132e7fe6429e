//! Numbers with units, as people type them. Case does not matter.

/// `1500`, `1.5k`, `2M`.
pub fn count(text: &str) -> Option<u64> {
    parse(text, |unit| power(unit).map(|power| 1000u64.pow(power)))
}

/// `kB`, `MB` and `GB` are powers of 1,000, as reports print them. `K` and `KiB` are powers of 1,024.
pub fn bytes(text: &str) -> Option<u64> {
    parse(text, |unit| match unit.strip_suffix('b').and_then(power) {
        Some(power) => Some(1000u64.pow(power)),
        None => binary(unit),
    })
}

/// Caches come in powers of 1,024, however the unit is written.
pub fn cache_bytes(text: &str) -> Option<u64> {
    parse(text, binary)
}

/// `500ms`, `1.5s`, `2m`. A time needs its unit.
pub fn nanoseconds(text: &str) -> Option<u64> {
    parse(text, |unit| match unit {
        "ns" => Some(1),
        "us" | "µs" => Some(1000),
        "ms" => Some(1_000_000),
        "s" => Some(1_000_000_000),
        "m" | "min" => Some(60_000_000_000),
        "h" => Some(3_600_000_000_000),
        _ => None,
    })
}

fn binary(unit: &str) -> Option<u64> {
    let prefix = unit.strip_suffix("ib").or(unit.strip_suffix('b')).unwrap_or(unit);
    power(prefix).map(|power| 1024u64.pow(power))
}

fn power(prefix: &str) -> Option<u32> {
    (0..).zip(["", "k", "m", "g", "t"]).find(|(_, known)| *known == prefix).map(|(power, _)| power)
}

/// Whole numbers throughout, so that a large budget is exact.
fn parse(text: &str, factor_of: impl Fn(&str) -> Option<u64>) -> Option<u64> {
    let text = text.trim().to_lowercase().replace('_', "");
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let scaled = digits.checked_mul(factor_of(unit.trim())?.into())?;
    u64::try_from(scaled / 10u128.checked_pow(fraction.len().try_into().ok()?)?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_have_their_usual_values() {
        assert_eq!(["1.5kB", "2 KiB", "2K", "7", "7B"].map(bytes), [1500, 2048, 2048, 7, 7].map(Some));
        assert_eq!(["1_000", "2.5M", "18446744073709551615"].map(count), [1000, 2_500_000, u64::MAX].map(Some));
        assert_eq!(["1.5ms", "3µs"].map(nanoseconds), [1_500_000, 3000].map(Some));
    }

    #[test]
    fn anything_else_is_refused() {
        assert_eq!(["", ".", "1.2.3", "-1", "1,000", "5 apples", "99999999999T"].map(bytes), [None; 7]);
    }
}

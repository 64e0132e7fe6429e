//! Numbers, lists and commands as people read them.

use crate::names;

/// `983`, `32.8K`, `1.4M`: at most six characters.
pub fn count(value: u64) -> String {
    if value < 10_000 { value.to_string() } else { scaled(value, &["", "K", "M", "G", "T", "P", "E"]) }
}

/// `12,500`.
pub fn exact(value: u64) -> String {
    let digits = value.to_string();
    let mut text = String::new();
    for (index, digit) in digits.chars().enumerate() {
        text.extend((index > 0 && (digits.len() - index).is_multiple_of(3)).then_some(','));
        text.push(digit);
    }
    text
}

/// `96 B`, `1.2 MB`, in powers of ten.
pub fn bytes(value: u64) -> String {
    if value < 1000 { format!("{value} B") } else { scaled(value, &[" B", " kB", " MB", " GB", " TB", " PB", " EB"]) }
}

/// `85 ns`, `809.0 ms`, `2.1 s`.
pub fn duration(nanoseconds: u64) -> String {
    if nanoseconds < 1000 { format!("{nanoseconds} ns") } else { scaled(nanoseconds, &[" ns", " µs", " ms", " s"]) }
}

/// Whether `word` is the unit of a size or a time that `before` ends in. Punctuation may follow it.
pub fn is_unit_of(before: &str, word: &str) -> bool {
    let unit = word.trim_end_matches([',', ';', ':', '.', ')']);
    before.ends_with(|c: char| c.is_ascii_digit())
        && ["B", "kB", "MB", "GB", "TB", "ns", "µs", "ms", "s"].contains(&unit)
}

/// `98.1%`. Only none is `0%`, and only all is `100%`.
pub fn percent(part: u64, whole: u64) -> String {
    match 100.0 * share(part, whole) {
        _ if part == 0 => "0%".into(),
        _ if part == whole => "100%".into(),
        ..0.05 => "<0.1%".into(),
        99.95..100.0 => "99.9%".into(),
        value => format!("{value:.1}%"),
    }
}

/// Zero when there is no whole.
pub fn share(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

/// `1 block`, `12,500 blocks`, `2 processes`.
pub fn plural(value: u64, noun: &str) -> String {
    let ending = match value {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", if value < 1_000_000 { exact(value) } else { count(value) })
}

/// `a, b and c`, or `a, b, c and 5 more`.
pub(crate) fn list(items: impl IntoIterator<Item = String>) -> String {
    const SHOWN: usize = 4;
    let mut items: Vec<_> = items.into_iter().collect();
    if items.len() > SHOWN {
        let more = items.split_off(SHOWN - 1).len();
        items.push(format!("{more} more"));
    }
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}

pub fn program(command: &[String]) -> &str {
    command.first().map_or("?", |path| names::file(path))
}

/// A command as a shell would take it.
pub fn shell(words: &[impl AsRef<str>]) -> String {
    let is_plain =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-./:=,+@%".contains(c));
    let quote =
        |word: &str| if is_plain(word) { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) };
    words.iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(" ")
}

fn scaled(value: u64, units: &[&str]) -> String {
    let mut value = value as f64;
    let mut unit = 0;
    while value >= 999.95 && unit + 1 < units.len() {
        value /= 1000.0;
        unit += 1;
    }
    format!("{value:.1}{}", units[unit])
}

/// A total that stops at the largest number instead of wrapping.
pub fn total(values: impl IntoIterator<Item = u64>) -> u64 {
    values.into_iter().fold(0, u64::saturating_add)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_moves_to_the_next_unit() {
        assert_eq!([count(9999), count(983_040), count(999_960), count(u64::MAX)], ["9999", "983.0K", "1.0M", "18.4E"]);
        assert_eq!([bytes(999), bytes(1_200_000), duration(2_100_000_000)], ["999 B", "1.2 MB", "2.1 s"]);
        assert_eq!([exact(0), exact(999), exact(1_012_500)], ["0", "999", "1,012,500"]);
    }

    #[test]
    fn nearly_all_is_not_all() {
        assert_eq!([percent(99_999, 100_000), percent(1, 100_000), percent(5, 5)], ["99.9%", "<0.1%", "100%"]);
    }

    #[test]
    fn a_shell_reads_back_the_words() {
        assert_eq!(shell(&["-C", "vector<int>", "it's", ""]), r"-C 'vector<int>' 'it'\''s' ''");
    }
}

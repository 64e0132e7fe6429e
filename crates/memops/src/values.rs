//! Sizes, times and cache levels as they are typed.

use memops_analysis::quantity;
use memops_profile::CacheLevel;
use std::time::Duration;

const LINE_BYTES: u64 = 64;
const LARGEST_CACHE: u64 = 1 << 30;
const MOST_WAYS: u32 = 64;

/// A bare number is in seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let nanoseconds = quantity::nanoseconds(text).or_else(|| quantity::nanoseconds(&format!("{text}s")));
    nanoseconds
        .filter(|time| *time > 0)
        .map(Duration::from_nanos)
        .ok_or_else(|| "expected a time such as 10s, 500ms or 2m".into())
}

pub fn cache_level(text: &str) -> Result<CacheLevel, String> {
    let parsed =
        text.split_once(',').and_then(|(size, ways)| Some((quantity::cache_bytes(size)?, ways.trim().parse().ok()?)));
    let (bytes, ways): (u64, u32) = parsed.ok_or("expected a size and a number of ways, such as 32K,8")?;
    if bytes > LARGEST_CACHE || !(1..=MOST_WAYS).contains(&ways) {
        return Err(format!("a cache has at most 1G and 1 to {MOST_WAYS} ways"));
    }
    let set_bytes = LINE_BYTES * u64::from(ways);
    if !bytes.is_multiple_of(set_bytes) || !(bytes / set_bytes).is_power_of_two() {
        let nearest = (bytes / set_bytes).next_power_of_two() * set_bytes;
        return Err(format!("the size must be {LINE_BYTES} bytes x ways x a power of two, such as {nearest},{ways}"));
    }
    Ok(CacheLevel { bytes, ways })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cache_has_a_power_of_two_of_sets() {
        assert_eq!(cache_level("48K,12"), Ok(CacheLevel { bytes: 48 << 10, ways: 12 }));
        assert_eq!(cache_level("8MB, 16"), Ok(CacheLevel { bytes: 8 << 20, ways: 16 }));
        assert!(cache_level("48K,8").unwrap_err().contains("65536,8"));
        assert!(["32K", "0,8", "32K,0", "2G,16", "big,8"].iter().all(|text| cache_level(text).is_err()));
    }

    #[test]
    fn a_bare_time_is_in_seconds() {
        assert_eq!(duration("1.5"), Ok(Duration::from_millis(1500)));
        assert_eq!(duration("2m"), Ok(Duration::from_secs(120)));
        assert!(["0", "-1", "soon", "1e99s"].iter().all(|text| duration(text).is_err()));
    }
}

//! Puts the records of several CPUs in order of time.

use super::{Record, Stamped};

/// A file with no rounds is sorted in pieces of this many bytes.
const MOST_WAITING: usize = 256 << 20;

/// A round reads every CPU's ring once, so no record of a later round is older than any of the round before this one.
#[derive(Default)]
pub struct TimeOrder {
    waiting: Vec<Stamped>,
    bytes: usize,
    newest: u64,
    settled: u64,
}

impl TimeOrder {
    pub fn push(&mut self, stamped: Stamped) {
        if !matches!(stamped.record, Record::Ignored) {
            self.newest = self.newest.max(stamped.time);
            self.bytes += weight(&stamped);
            self.waiting.push(stamped);
        }
    }

    pub fn is_full(&self) -> bool {
        self.bytes > MOST_WAITING
    }

    /// The records that nothing can come before any more.
    pub fn end_round(&mut self) -> Vec<Stamped> {
        let settled = std::mem::replace(&mut self.settled, self.newest);
        self.waiting.sort_by_key(|stamped| stamped.time);
        let ready: Vec<_> = self.waiting.drain(..self.waiting.partition_point(|next| next.time <= settled)).collect();
        self.bytes -= ready.iter().map(weight).sum::<usize>();
        ready
    }

    pub fn finish(&mut self) -> Vec<Stamped> {
        self.settled = u64::MAX;
        self.end_round()
    }
}

fn weight(stamped: &Stamped) -> usize {
    match &stamped.record {
        Record::Sample(sample) => 512 + sample.stack.len() + 8 * sample.callchain.len(),
        _ => 256,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_waits_for_older_ones_of_the_next_round() {
        let mut order = TimeOrder::default();
        let mut times = Vec::new();
        for round in [[10, 30], [20, 50], [40, 60]] {
            round.into_iter().for_each(|time| order.push(Stamped { time, tid: 0, id: 0, record: Record::Throttled }));
            times.push(order.end_round().iter().map(|stamped| stamped.time).collect::<Vec<_>>());
        }
        times.push(order.finish().iter().map(|stamped| stamped.time).collect());
        assert_eq!(times, [vec![], vec![10, 20, 30], vec![40, 50], vec![60]]);
    }
}

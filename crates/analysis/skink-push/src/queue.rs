//! The bounded queue of periods that wait to be sent, and the count of what became of them.

use std::collections::VecDeque;

use crate::request::Request;

/// At the default length of a period, this bridges ten minutes.
const MAX_PERIODS: usize = 60;
const MAX_BYTES: usize = 16 << 20;

#[derive(Clone, Copy)]
pub enum Order {
    OldestFirst,
    NewestFirst,
}

pub struct Period {
    number: u64,
    /// The requests that are still to be sent.
    pub requests: VecDeque<Request>,
    /// Whether the server has refused one of the others.
    pub is_incomplete: bool,
}

/// Periods without samples are not counted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub sent: u64,
    /// The periods that the server did not get, or got only a part of.
    pub dropped: u64,
    /// The cause of the last failure, as a clause.
    pub last_failure: Option<String>,
}

#[derive(Default)]
pub struct Queue {
    /// The oldest comes first.
    periods: VecDeque<Period>,
    /// How many periods have been taken, and not yet given back.
    pub in_flight: u64,
    added: u64,
    pub totals: Totals,
}

impl Queue {
    /// Returns whether that dropped a period.
    pub fn add(&mut self, requests: Vec<Request>) -> bool {
        self.added += 1;
        self.periods.push_back(Period {
            number: self.added,
            requests: requests.into(),
            is_incomplete: false,
        });
        self.trim()
    }

    pub fn is_done(&self) -> bool {
        self.periods.is_empty() && self.in_flight == 0
    }

    /// Takes the oldest period, or the newest. The caller must [give it back](Self::give_back).
    pub fn take(&mut self, order: Order) -> Option<Period> {
        let period = match order {
            Order::OldestFirst => self.periods.pop_front(),
            Order::NewestFirst => self.periods.pop_back(),
        };
        self.in_flight += u64::from(period.is_some());
        period
    }

    /// Counts the period if it has no requests left, and otherwise puts it back in its place.
    pub fn give_back(&mut self, period: Period) {
        self.in_flight -= 1;
        if !period.requests.is_empty() {
            self.periods.insert(self.periods.partition_point(|other| other.number < period.number), period);
            self.trim();
        } else if period.is_incomplete {
            self.totals.dropped += 1;
        } else {
            self.totals.sent += 1;
        }
    }

    /// Returns the totals as they are if nothing more is sent.
    pub fn final_totals(&self) -> Totals {
        let unsent = self.periods.len() as u64 + self.in_flight;
        Totals { dropped: self.totals.dropped + unsent, ..self.totals.clone() }
    }

    fn trim(&mut self) -> bool {
        let bytes = |periods: &VecDeque<Period>| {
            periods
                .iter()
                .flat_map(|period| &period.requests)
                .map(|request| request.body.len())
                .sum::<usize>()
        };
        let dropped_before = self.totals.dropped;
        while self.periods.len() > MAX_PERIODS || bytes(&self.periods) > MAX_BYTES {
            self.periods.pop_front();
            self.totals.dropped += 1;
        }
        self.totals.dropped > dropped_before
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_bytes(bytes: usize) -> Vec<Request> {
        vec![Request { body: vec![0; bytes], ..Request::default() }]
    }

    fn take_bytes(queue: &mut Queue, order: Order) -> usize {
        queue.take(order).unwrap().requests[0].body.len()
    }

    #[test]
    fn a_full_queue_drops_and_counts_its_oldest_periods() {
        let mut queue = Queue::default();
        let overflows = Vec::from_iter((1..=100).filter(|&bytes| queue.add(of_bytes(bytes))));
        assert_eq!((overflows, queue.totals.dropped), (Vec::from_iter(61..=100), 40));

        // A period that fails while the queue fills up is the oldest, and goes.
        let failing = queue.take(Order::OldestFirst).unwrap();
        assert!(!queue.add(of_bytes(101)));
        assert_eq!(queue.final_totals().dropped, 101);
        queue.give_back(failing);
        assert_eq!((queue.totals.dropped, take_bytes(&mut queue, Order::OldestFirst)), (41, 42));
        let newest = queue.take(Order::NewestFirst).unwrap();
        queue.give_back(newest);
        assert_eq!(take_bytes(&mut queue, Order::NewestFirst), 101);
    }

    #[test]
    fn large_periods_fill_it_sooner() {
        let mut queue = Queue::default();
        let overflows = [0, 1, 2].map(|more| queue.add(of_bytes((6 << 20) + more)));
        assert_eq!(
            (overflows, take_bytes(&mut queue, Order::OldestFirst)),
            ([false, false, true], (6 << 20) + 1)
        );
    }
}

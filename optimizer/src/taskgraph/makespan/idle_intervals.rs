//! The idle intervals of one processor, into which list scheduling inserts tasks.

use std::mem;

/// Intervals are stored in blocks of at most this many, so that a search can skip a block whose intervals are too short.
const MAX_BLOCK_LENGTH: usize = 64;

/// The idle intervals before a processor's last task, in ascending order of time.
#[derive(Clone, Default)]
pub struct IdleIntervals {
    blocks: Vec<Block>,
    /// The end of the last interval.
    last_interval_end: f64,
    /// The finish time of the last task.
    pub available_time: f64,
}

/// A position at which a task fits.
#[derive(Clone, Copy)]
pub struct TimeSlot {
    pub start: f64,
    /// The indices of the block and of the interval within it. `None` appends the task after the last one.
    interval_indices: Option<(usize, usize)>,
}

#[derive(Clone, Copy)]
struct Interval {
    start: f64,
    end: f64,
}

#[derive(Clone)]
struct Block {
    intervals: Vec<Interval>,
    max_duration: f64,
    end: f64,
}

impl Block {
    fn new(intervals: Vec<Interval>) -> Self {
        let max_duration = intervals.iter().map(|interval| interval.end - interval.start).fold(0.0, f64::max);
        Self { max_duration, end: intervals.last().map_or(0.0, |interval| interval.end), intervals }
    }
}

impl IdleIntervals {
    /// Returns the earliest slot of length `duration` that starts at or after `ready_time`.
    #[inline]
    pub fn find_earliest_slot(&self, ready_time: f64, duration: f64) -> TimeSlot {
        let earliest_finish = ready_time + duration;
        if earliest_finish <= self.last_interval_end {
            let first_block = self.blocks.partition_point(|block| block.end < earliest_finish);
            for (block_index, block) in (first_block..).zip(&self.blocks[first_block..]) {
                if block.max_duration < duration {
                    continue;
                }
                let first_interval = block.intervals.partition_point(|interval| interval.end < earliest_finish);
                for (index, interval) in (first_interval..).zip(&block.intervals[first_interval..]) {
                    if interval.start + duration <= interval.end {
                        let start = interval.start.max(ready_time);
                        return TimeSlot { start, interval_indices: Some((block_index, index)) };
                    }
                }
            }
        }
        TimeSlot { start: self.available_time.max(ready_time), interval_indices: None }
    }

    /// Marks `slot` as busy for `duration`. Remainders shorter than `min_duration` are dropped, since no task fits them.
    pub fn occupy_slot(&mut self, slot: TimeSlot, duration: f64, min_duration: f64) {
        let is_usable = |&Interval { start, end }: &Interval| end > start && start + min_duration <= end;
        let finish = slot.start + duration;
        if let Some((block_index, index)) = slot.interval_indices {
            let mut intervals = mem::take(&mut self.blocks[block_index].intervals);
            let Interval { start, end } = intervals[index];
            let remainders = [Interval { start, end: slot.start }, Interval { start: finish, end }];
            intervals.splice(index..=index, remainders.into_iter().filter(is_usable));
            let overflow =
                if intervals.len() > MAX_BLOCK_LENGTH { intervals.split_off(MAX_BLOCK_LENGTH / 2) } else { Vec::new() };
            let blocks = [intervals, overflow].into_iter().filter(|intervals| !intervals.is_empty()).map(Block::new);
            self.blocks.splice(block_index..=block_index, blocks);
        } else {
            let interval = Interval { start: mem::replace(&mut self.available_time, finish), end: slot.start };
            if is_usable(&interval) {
                self.append_interval(interval);
            }
        }
        self.last_interval_end = self.blocks.last().map_or(-1.0, |block| block.end);
    }

    fn append_interval(&mut self, interval: Interval) {
        match self.blocks.last_mut() {
            Some(block) if block.intervals.len() < MAX_BLOCK_LENGTH => {
                block.intervals.push(interval);
                block.max_duration = block.max_duration.max(interval.end - interval.start);
                block.end = interval.end;
            }
            _ => self.blocks.push(Block::new(vec![interval])),
        }
    }
}

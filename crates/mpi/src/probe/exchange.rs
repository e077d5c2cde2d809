//! The timed messages between two ranks.

use std::{
    ops::RangeInclusive,
    thread,
    time::{Duration, Instant},
};

use mpi::{
    Tag,
    point_to_point::Status,
    request::{self, Request, Scope},
    topology::Process,
    traits::{Destination, Equivalence, Source},
};

const DATA_TAG: Tag = 1;

/// A ping-pong repeats for this long, within the range of round-trip counts for its message size.
const PING_PONG_DURATION: Duration = Duration::from_millis(4);
const SMALL_MESSAGE_ROUND_TRIPS: RangeInclusive<usize> = 6..=150;
const LARGE_MESSAGE_ROUND_TRIPS: RangeInclusive<usize> = 2..=9;
const MAX_SMALL_MESSAGE_BYTES: usize = 1024;

/// Many MPI libraries advance a large transfer only while it is polled, so polling outlasts a typical transfer.
const ACTIVE_POLLING_DURATION: Duration = Duration::from_millis(3);
const MIN_SLEEP: Duration = Duration::from_micros(1);
const MAX_SLEEP: Duration = Duration::from_micros(300);

/// How a rank waits for a request: it spins, then yields, then sleeps between polls.
///
/// Spinning is fastest on a dedicated core, yielding on a core shared with the peer, and sleeping on a core shared
/// with other busy processes, which would keep it for a full time slice. A ping-pong cycles through all three and
/// reports the minimum time.
#[derive(Clone, Copy)]
struct WaitStrategy {
    yield_after: Duration,
    sleep_after: Duration,
}

impl WaitStrategy {
    const SPIN: Self = Self { yield_after: Duration::from_micros(30), sleep_after: ACTIVE_POLLING_DURATION };
    const YIELD: Self = Self { yield_after: Duration::ZERO, sleep_after: ACTIVE_POLLING_DURATION };
    const SLEEP: Self = Self { yield_after: Duration::ZERO, sleep_after: Duration::ZERO };
    const CYCLE: [Self; 4] = [Self::SLEEP, Self::YIELD, Self::SLEEP, Self::SPIN];

    fn wait_for_request<'a, D: ?Sized, S: Scope<'a>>(self, mut request: Request<'a, D, S>) -> Status {
        let start_time = Instant::now();
        loop {
            request = match request.test() {
                Ok(status) => return status,
                Err(pending) => pending,
            };
            let elapsed = start_time.elapsed();
            if elapsed >= self.sleep_after {
                thread::sleep((elapsed / 64).clamp(MIN_SLEEP, MAX_SLEEP));
            } else if elapsed >= self.yield_after {
                thread::yield_now();
            }
        }
    }
}

/// One rank's side of a ping-pong or a stream.
pub(super) struct Endpoint<'a> {
    peer: Process<'a>,
    buffer: &'a mut [u8],
    round_trip_count: usize,
    is_streaming: bool,
}

impl<'a> Endpoint<'a> {
    /// Creates an endpoint whose message size is the length of `buffer`.
    pub fn new(peer: Process<'a>, buffer: &'a mut [u8]) -> Self {
        Self { peer, buffer, round_trip_count: 0, is_streaming: false }
    }

    /// Returns the minimum one-way time in seconds.
    pub fn measure_ping_pong(mut self) -> f64 {
        let is_small = self.buffer.len() <= MAX_SMALL_MESSAGE_BYTES;
        let (min_count, max_count) =
            if is_small { SMALL_MESSAGE_ROUND_TRIPS } else { LARGE_MESSAGE_ROUND_TRIPS }.into_inner();
        self.perform_handshake();
        let start_time = Instant::now();
        let mut min_time = Duration::MAX;
        while self.round_trip_count <= min_count
            || (self.round_trip_count <= max_count && start_time.elapsed() < PING_PONG_DURATION)
        {
            let send_time = Instant::now();
            self.perform_round_trip(self.buffer.len());
            min_time = min_time.min(send_time.elapsed());
        }
        self.send_message(0);
        min_time.as_secs_f64().max(1e-9) / 2.0
    }

    /// Returns the delivered bytes per second. Each message is acknowledged, so buffered bytes do not count.
    pub fn measure_stream(mut self, duration: Duration) -> f64 {
        self.is_streaming = true;
        self.perform_handshake();
        let start_time = Instant::now();
        while self.round_trip_count == 1 || start_time.elapsed() < duration {
            self.perform_round_trip(self.buffer.len());
        }
        let rate = ((self.round_trip_count - 1) * self.buffer.len()) as f64 / start_time.elapsed().as_secs_f64();
        self.send_message(0);
        rate
    }

    /// Replies to each message with at most `reply_bytes`, until an empty message arrives.
    pub fn echo_messages(mut self, reply_bytes: usize) {
        self.is_streaming = reply_bytes < self.buffer.len();
        while let received_bytes @ 1.. = self.receive_message() {
            self.send_message(received_bytes.min(reply_bytes));
            self.round_trip_count += 1;
        }
    }

    /// An untimed one-byte round trip, which waits for the peer and establishes the connection.
    fn perform_handshake(&mut self) {
        self.perform_round_trip(1);
    }

    fn perform_round_trip(&mut self, byte_count: usize) {
        self.send_message(byte_count);
        self.receive_message();
        self.round_trip_count += 1;
    }

    fn select_wait_strategy(&self) -> WaitStrategy {
        if self.is_streaming && self.round_trip_count > 0 {
            WaitStrategy::YIELD
        } else {
            WaitStrategy::CYCLE[self.round_trip_count % WaitStrategy::CYCLE.len()]
        }
    }

    fn send_message(&self, byte_count: usize) {
        let strategy = self.select_wait_strategy();
        let message = &self.buffer[..byte_count];
        request::scope(|scope| strategy.wait_for_request(self.peer.immediate_send_with_tag(scope, message, DATA_TAG)));
    }

    /// Returns the size of the received message in bytes.
    fn receive_message(&mut self) -> usize {
        let strategy = self.select_wait_strategy();
        let status = request::scope(|scope| {
            strategy.wait_for_request(self.peer.immediate_receive_into_with_tag(scope, self.buffer, DATA_TAG))
        });
        status.count(u8::equivalent_datatype()) as usize
    }
}

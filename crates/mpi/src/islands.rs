//! The island model of the genetic algorithm, with one island per MPI rank.

use std::{mem, slice, thread, time::Duration};

use gamap_model::Result;
use gamap_optimizer::ga::{Individual, Islands, MigrationResult};
use mpi::{
    Rank, Tag,
    collective::SystemOperation,
    request::{self, Request, StaticScope},
    topology::SimpleCommunicator,
    traits::*,
};

use crate::world::World;

const MIGRANT_TAG: Tag = 0;
/// Tags the globally best individual when its island sends it to island 0.
const BEST_INDIVIDUAL_TAG: Tag = 1;

/// An island polls a pending collective this many times before it starts to sleep between polls.
const BUSY_POLL_COUNT: usize = 100;
const POLL_INTERVAL: Duration = Duration::from_micros(100);

/// A serialized individual: its genes, then the high and low words of its cost. An empty packet signals termination.
type Packet = Vec<u32>;

/// The ranks of `MPI_COMM_WORLD`, as islands.
pub struct MpiIslands {
    communicator: SimpleCommunicator,
    /// Incomplete nonblocking sends, each with the buffer that it reads.
    pending_sends: Vec<(Request<'static, [u32]>, Packet)>,
    /// The migration topology: island i sends to i + 1, i + 2, i + 4, ... modulo the island count.
    neighbor_offsets: Vec<Rank>,
    terminated_neighbor_count: usize,
    // Declared last, so that MPI is finalized after the other fields are dropped.
    _world: World,
}

impl MpiIslands {
    /// Initializes MPI.
    pub fn initialize_mpi() -> Result<Self> {
        let world = World::initialize_mpi()?;
        let communicator = world.get_communicator();
        let powers_of_two = (0..31).map(|exponent| 1 << exponent);
        let neighbor_offsets = powers_of_two.take_while(|&offset| offset < communicator.size()).collect();
        Ok(Self {
            communicator,
            pending_sends: Vec::new(),
            neighbor_offsets,
            terminated_neighbor_count: 0,
            _world: world,
        })
    }

    /// Returns the index and `text` of the lowest island whose `text` is `Some`. Every island must call it.
    pub fn broadcast_first_text(&self, text: Option<String>) -> Option<(usize, String)> {
        let candidate_index = if text.is_some() { self.get_island_index() } else { self.island_count() };
        let mut root_index = 0;
        self.communicator.all_reduce_into(&candidate_index, &mut root_index, SystemOperation::min());
        if root_index == self.island_count() {
            return None;
        }
        let mut bytes = text.unwrap_or_default().into_bytes();
        self.broadcast_vector(root_index, &mut bytes);
        Some((root_index, String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// Replaces `items` on every island with those of island `root_index`.
    fn broadcast_vector<T: Equivalence + Default + Clone>(&self, root_index: usize, items: &mut Vec<T>) {
        let root = self.communicator.process_at_rank(root_index as Rank);
        let mut length = items.len();
        root.broadcast_into(&mut length);
        items.resize(length, T::default());
        // The dangling pointer of an empty vector equals Open MPI's MPI_IN_PLACE.
        if length > 0 {
            root.broadcast_into(&mut items[..]);
        }
    }

    /// Returns whether `flag` is true on any island.
    fn allreduce_or(&self, flag: bool) -> bool {
        let mut result = 0u8;
        self.communicator.all_reduce_into(&u8::from(flag), &mut result, SystemOperation::max());
        result != 0
    }

    /// Returns every island's `cost`. While it waits, it discards migrants so that their senders can complete.
    fn allgather_costs(&mut self, cost: f64) -> Vec<f64> {
        let mut costs = vec![0.0; self.island_count()];
        let communicator = SimpleCommunicator::world();
        request::scope(|scope| {
            let mut request = communicator.immediate_all_gather_into(scope, &cost, &mut costs[..]);
            let mut poll_count = 0;
            while let Err(pending) = request.test() {
                request = pending;
                self.receive_migrants();
                poll_count += 1;
                // A waiting island leaves its CPU to those that are still searching.
                if poll_count > BUSY_POLL_COUNT {
                    thread::sleep(POLL_INTERVAL);
                }
            }
        });
        costs
    }

    fn send_to_neighbors(&mut self, packet: &[u32]) {
        for offset in &self.neighbor_offsets {
            let packet = packet.to_vec();
            // SAFETY: `pending_sends` keeps the packet's heap buffer, unmodified, until its request has completed.
            let buffer: &'static [u32] = unsafe { slice::from_raw_parts(packet.as_ptr(), packet.len()) };
            let neighbor_rank = (self.communicator.rank() + offset) % self.communicator.size();
            let neighbor = self.communicator.process_at_rank(neighbor_rank);
            self.pending_sends.push((neighbor.immediate_send_with_tag(StaticScope, buffer, MIGRANT_TAG), packet));
        }
    }

    /// Releases completed sends, and returns the migrants that have arrived.
    fn receive_migrants(&mut self) -> Vec<Individual> {
        let keep_if_pending = |(request, packet): (Request<'static, [u32]>, _)| Some((request.test().err()?, packet));
        self.pending_sends = mem::take(&mut self.pending_sends).into_iter().filter_map(keep_if_pending).collect();
        let mut migrants = Vec::new();
        while let Some(message) = self.communicator.any_process().immediate_matched_probe_with_tag(MIGRANT_TAG) {
            let (packet, _) = message.matched_receive_vec();
            if packet.is_empty() {
                self.terminated_neighbor_count += 1;
            } else {
                migrants.push(decode_individual(packet));
            }
        }
        migrants
    }
}

impl Islands for MpiIslands {
    fn get_island_index(&self) -> usize {
        self.communicator.rank() as usize
    }

    fn island_count(&self) -> usize {
        self.communicator.size() as usize
    }

    fn allreduce_best(&mut self, best: &Individual, is_terminating: bool) -> MigrationResult {
        if is_terminating {
            self.send_to_neighbors(&Packet::new());
        }
        let mut packet = encode_individual(best);
        let costs = self.allgather_costs(best.cost);
        let best_rank = (0..costs.len()).min_by(|&a, &b| costs[a].total_cmp(&costs[b])).unwrap_or(0) as Rank;
        if best_rank != 0 && self.communicator.rank() == best_rank {
            self.communicator.process_at_rank(0).send_with_tag(&packet[..], BEST_INDIVIDUAL_TAG);
        } else if best_rank != 0 && self.communicator.rank() == 0 {
            (packet, _) = self.communicator.process_at_rank(best_rank).receive_vec_with_tag(BEST_INDIVIDUAL_TAG);
        }
        self.broadcast_vector(0, &mut packet);

        let is_final = self.allreduce_or(is_terminating);
        if is_final {
            if !is_terminating {
                self.send_to_neighbors(&Packet::new());
            }
            // No message may be in flight at MPI_Finalize. A termination packet is the last from its sender.
            while self.terminated_neighbor_count < self.neighbor_offsets.len() || !self.pending_sends.is_empty() {
                self.receive_migrants();
            }
        }
        MigrationResult { best: decode_individual(packet), is_final }
    }

    fn exchange_migrants(&mut self, migrant: Option<&Individual>) -> Vec<Individual> {
        if let Some(migrant) = migrant {
            self.send_to_neighbors(&encode_individual(migrant));
        }
        self.receive_migrants()
    }

    fn has_peer_terminated(&self) -> bool {
        self.terminated_neighbor_count > 0
    }
}

fn encode_individual(individual: &Individual) -> Packet {
    let cost_bits = individual.cost.to_bits();
    [&individual.genes[..], &[(cost_bits >> 32) as u32, cost_bits as u32]].concat()
}

fn decode_individual(mut packet: Packet) -> Individual {
    let cost_words = packet.split_off(packet.len() - 2);
    let cost_bits = u64::from(cost_words[0]) << 32 | u64::from(cost_words[1]);
    Individual { genes: packet, cost: f64::from_bits(cost_bits) }
}

//! Partitions nodes into clusters of mutually near nodes, with few measured pairs and few rounds.
//!
//! Nearness is transitive in a tree, so a node needs to be measured against only one member of a cluster. Each round
//! tests as many nodes against a cluster as it has members, so clusters grow geometrically.

use std::{cmp::Reverse, iter, mem};

use gamap_hierarchy::{Group, ItemId, ItemPair};
use gamap_model::Result;
use rand::{RngExt, seq::IndexedRandom};

use crate::{
    exhaustive::iter_round_robin,
    session::{MessageSize, Session},
};

/// The number of near times that add a node to a cluster, and of far times that reject it after one near time.
const REQUIRED_VOTES: u32 = 2;

/// Classifies a measured time as near or far.
#[derive(Clone, Copy)]
pub(crate) struct NearnessTest {
    pub size: MessageSize,
    /// A pair is near if its time is below this.
    pub threshold: f64,
    /// Even a far pair rarely exceeds this time.
    pub outlier_threshold: f64,
}

/// A node that is not yet in a cluster.
#[derive(Default)]
struct Candidate {
    node: ItemId,
    /// The indices of the clusters that it does not belong to, in ascending order.
    rejected_clusters: Vec<usize>,
    /// The cluster with which it has had a near time.
    tentative_cluster: Option<usize>,
    near_votes: u32,
    far_votes: u32,
    /// Whether its last time was discarded as an outlier. Two in a row are never discarded.
    was_last_time_discarded: bool,
}

impl Candidate {
    fn should_test_cluster(&self, cluster_index: usize) -> bool {
        match self.tentative_cluster {
            Some(tentative_index) => tentative_index == cluster_index,
            None => self.rejected_clusters.binary_search(&cluster_index).is_err(),
        }
    }
}

/// One planned measurement of a candidate against a member of a cluster.
struct Trial {
    candidate_index: usize,
    cluster_index: usize,
}

/// The clustering state of one parent group.
struct GroupClustering {
    clusters: Vec<Group>,
    candidates: Vec<Candidate>,
}

/// Splits each of `groups` into clusters of near nodes. Returns `None` if discovery timed out.
pub(crate) fn cluster_nodes(session: &mut Session, groups: &[Group], test: NearnessTest) -> Result<Option<Vec<Group>>> {
    let mut states: Vec<GroupClustering> = groups.iter().map(|group| GroupClustering::new(group)).collect();
    let count_candidates = |states: &[GroupClustering]| states.iter().map(|state| state.candidates.len()).sum();
    session.begin_stage("clustering nodes", count_candidates(&states));
    while let candidate_count @ 1.. = count_candidates(&states) {
        if session.has_discovery_timed_out() {
            return Ok(None);
        }
        let mut pairs = Vec::new();
        let mut trials_by_group = Vec::new();
        for state in &mut states {
            trials_by_group.push(state.plan_round(session.rng.random(), &mut pairs));
        }
        let mut times = session.measure_round(&pairs, test.size)?.into_iter();
        for (state, trials) in states.iter_mut().zip(trials_by_group) {
            state.record_results(trials.into_iter().zip(&mut times), test);
        }
        session.advance_progress(candidate_count - count_candidates(&states));
    }
    repair_clusters(session, states.into_iter().map(|state| state.clusters).collect(), test)
}

impl GroupClustering {
    fn new(nodes: &[ItemId]) -> Self {
        let candidates = nodes.iter().map(|&node| Candidate { node, ..Candidate::default() }).collect();
        Self { clusters: Vec::new(), candidates }
    }

    /// Appends this round's pairs to `pairs`, and returns the trial of each. `rotation` selects the cluster members.
    fn plan_round(&mut self, rotation: u32, pairs: &mut Vec<ItemPair>) -> Vec<Trial> {
        // Testing the candidates with the most rejections first discovers the missing clusters soonest.
        self.candidates.sort_by_key(|candidate| Reverse((candidate.rejected_clusters.len(), candidate.near_votes)));
        if self.candidates.first().is_some_and(|first| first.rejected_clusters.len() == self.clusters.len()) {
            self.clusters.push(vec![self.candidates.remove(0).node]);
        }
        // The clusters that still have an idle member, largest first.
        let mut available: Vec<usize> = (0..self.clusters.len()).collect();
        available.sort_by_key(|&cluster_index| Reverse(self.clusters[cluster_index].len()));
        let mut busy_counts = vec![0; self.clusters.len()];
        let mut trials = Vec::new();
        for (candidate_index, candidate) in self.candidates.iter().enumerate() {
            let Some(position) = available.iter().position(|&index| candidate.should_test_cluster(index)) else {
                continue;
            };
            let cluster_index = available[position];
            let members = &self.clusters[cluster_index];
            pairs.push((candidate.node, members[(rotation as usize + busy_counts[cluster_index]) % members.len()]));
            trials.push(Trial { candidate_index, cluster_index });
            busy_counts[cluster_index] += 1;
            if busy_counts[cluster_index] == members.len() {
                available.remove(position);
            }
        }
        trials
    }

    fn record_results(&mut self, results: impl Iterator<Item = (Trial, f64)>, test: NearnessTest) {
        for (Trial { candidate_index, cluster_index }, time) in results {
            let candidate = &mut self.candidates[candidate_index];
            candidate.was_last_time_discarded = time > test.outlier_threshold && !candidate.was_last_time_discarded;
            if candidate.was_last_time_discarded {
                continue;
            }
            if time < test.threshold {
                candidate.near_votes += 1;
            } else {
                candidate.far_votes += 1;
            }
            candidate.tentative_cluster = Some(cluster_index);
            if candidate.near_votes == REQUIRED_VOTES {
                self.clusters[cluster_index].push(candidate.node);
            } else if candidate.near_votes == 0 || candidate.far_votes == REQUIRED_VOTES {
                let position = candidate.rejected_clusters.partition_point(|&index| index < cluster_index);
                candidate.rejected_clusters.insert(position, cluster_index);
                (candidate.tentative_cluster, candidate.near_votes, candidate.far_votes) = (None, 0, 0);
            }
        }
        self.candidates.retain(|candidate| candidate.near_votes < REQUIRED_VOTES);
    }
}

/// Two clusters of the same parent group that may be one.
struct MergeCandidate {
    cluster_indices: (usize, usize),
    near_count: usize,
}

/// Merges clusters that were split by mistake: one slow time makes a node reject its cluster and start a duplicate.
fn repair_clusters(
    session: &mut Session,
    partitions: Vec<Vec<Group>>,
    test: NearnessTest,
) -> Result<Option<Vec<Group>>> {
    let mut clusters = Vec::new();
    let mut candidates = Vec::new();
    for partition in partitions {
        let offset = clusters.len();
        let cluster_pairs = iter_round_robin(partition.len()).map(|(a, b)| (offset + a, offset + b));
        candidates.extend(cluster_pairs.map(|cluster_indices| MergeCandidate { cluster_indices, near_count: 0 }));
        clusters.extend(partition);
    }
    // A sequential test: one pair is measured twice, and if either time is near, six more pairs once each. The
    // clusters merge if at least four of the eight times are near.
    for (sample_count, repeat_count, min_near_count) in [(1, 2, 1), (6, 1, 4)] {
        let mut sample_member = |index: usize| clusters[index].choose(&mut session.rng).copied().unwrap_or_default();
        let mut pairs = Vec::new();
        for &MergeCandidate { cluster_indices: (a, b), .. } in iter::repeat_n(&candidates, sample_count).flatten() {
            pairs.push((sample_member(a), sample_member(b)));
        }
        let pairs = pairs.repeat(repeat_count);
        session.begin_stage("verifying clusters", pairs.len());
        let Some(times) = session.measure_in_rounds(&pairs, test.size)? else { return Ok(None) };
        for (candidate_index, time) in (0..candidates.len()).cycle().zip(times) {
            candidates[candidate_index].near_count += usize::from(time < test.threshold);
        }
        candidates.retain(|candidate| candidate.near_count >= min_near_count);
    }
    Ok(Some(merge_clusters(clusters, &candidates)))
}

/// Returns the connected components of `clusters` under `merges`, by quick-find union, each sorted.
fn merge_clusters(mut clusters: Vec<Group>, merges: &[MergeCandidate]) -> Vec<Group> {
    let mut roots: Vec<usize> = (0..clusters.len()).collect();
    for &MergeCandidate { cluster_indices: (a, b), .. } in merges {
        let (target, source) = (roots[a], roots[b]);
        let members = mem::take(&mut clusters[source]);
        clusters[target].extend(members);
        for root in roots.iter_mut().filter(|root| **root == source) {
            *root = target;
        }
    }
    clusters.retain(|cluster| !cluster.is_empty());
    for cluster in &mut clusters {
        cluster.sort_unstable();
    }
    clusters
}

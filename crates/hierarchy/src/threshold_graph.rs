//! Correlation clustering on the graph that connects items closer than a threshold.

use crate::{
    item::{Group, ItemId},
    log_matrix::LogMatrix,
};

/// The maximum number of members that vote on the membership of a growing cluster.
const MAX_VOTER_COUNT: usize = 96;
const MAX_VOTING_ROUNDS: usize = 4;
const MAX_REASSIGNMENT_PASSES: usize = 4;
const UNASSIGNED: usize = usize::MAX;

/// Two items are adjacent if their log distance is below `threshold`.
pub(crate) struct ThresholdGraph<'a> {
    pub matrix: &'a LogMatrix,
    pub threshold: f32,
}

impl ThresholdGraph<'_> {
    /// Partitions `group` into dense clusters.
    ///
    /// Returns `None` if that exceeds a quadratic work budget, as it does for a matrix without structure.
    pub fn find_clusters(&self, group: &[ItemId]) -> Option<Vec<Group>> {
        let mut labels = vec![UNASSIGNED; group.len()];
        let mut unassigned: Vec<usize> = (0..group.len()).collect();
        let mut work_budget = 24 * group.len() * group.len() + 100_000;
        let mut cluster_count = 0;
        while !unassigned.is_empty() {
            let items: Group = unassigned.iter().map(|&index| group[index]).collect();
            for member in self.grow_cluster(&items, &mut work_budget)? {
                labels[unassigned[member]] = cluster_count;
            }
            unassigned.retain(|&index| labels[index] == UNASSIGNED);
            cluster_count += 1;
        }
        for _ in 0..MAX_REASSIGNMENT_PASSES {
            if !self.reassign_items(group, &mut labels) {
                break;
            }
        }
        let mut clusters = vec![Group::new(); group.len()];
        for (&item, label) in group.iter().zip(labels) {
            clusters[label].push(item);
        }
        clusters.retain(|cluster| !cluster.is_empty());
        Some(clusters)
    }

    /// Returns the indices into `items` of one cluster, or `None` if `work_budget` runs out.
    ///
    /// The cluster starts as the neighborhood of the pivot `items[0]`. Each round replaces it by the items that are
    /// adjacent to a majority of its members.
    fn grow_cluster(&self, items: &[ItemId], work_budget: &mut usize) -> Option<Vec<usize>> {
        let pivot_row = self.matrix.get_row(items[0]);
        let mut members: Vec<usize> =
            (0..items.len()).filter(|&index| index == 0 || pivot_row[items[index]] < self.threshold).collect();
        for round in 0..MAX_VOTING_ROUNDS {
            let voters: Vec<usize> = members.iter().copied().step_by(members.len().div_ceil(MAX_VOTER_COUNT)).collect();
            *work_budget = work_budget.checked_sub(voters.len() * items.len())?;
            let votes = self.count_votes(items, &voters);
            // Spurious neighbors dilute the early votes, so the quorum starts halfway between the mean and the maximum.
            let max_votes = votes[1..].iter().copied().max().unwrap_or(0) as usize;
            let mean_votes = votes.iter().sum::<u32>() as usize / items.len();
            let twice_quorum = if round < 2 { voters.len().min(max_votes + mean_votes) } else { voters.len() };
            let elected: Vec<usize> =
                (0..items.len()).filter(|&index| 2 * votes[index] as usize > twice_quorum).collect();
            if elected.is_empty() {
                return Some(vec![0]);
            }
            if elected == members {
                break;
            }
            members = elected;
        }
        Some(members)
    }

    /// Returns, for each of `items`, the number of `voters` adjacent to it. A voter always votes for itself.
    fn count_votes(&self, items: &[ItemId], voters: &[usize]) -> Vec<u32> {
        let mut votes = vec![0; items.len()];
        for &voter in voters {
            let (row, own_votes) = (self.matrix.get_row(items[voter]), votes[voter]);
            for (vote_count, &item) in votes.iter_mut().zip(items) {
                *vote_count += u32::from(row[item] < self.threshold);
            }
            votes[voter] = own_votes + 1;
        }
        votes
    }

    /// Moves each item to the cluster that maximizes its neighbors minus non-neighbors. Returns whether any moved.
    fn reassign_items(&self, group: &[ItemId], labels: &mut [usize]) -> bool {
        let mut cluster_sizes = vec![0i64; group.len()];
        for &label in &*labels {
            cluster_sizes[label] += 1;
        }
        let mut neighbor_counts = vec![0i64; group.len()];
        let mut has_moved = false;
        for (index, &item) in group.iter().enumerate() {
            let (row, old_label) = (self.matrix.get_row(item), labels[index]);
            neighbor_counts.fill(0);
            for (&other, &label) in group.iter().zip(&*labels) {
                neighbor_counts[label] += i64::from(other != item && row[other] < self.threshold);
            }
            cluster_sizes[old_label] -= 1;
            // An unused label scores 0, so an item with a negative score in every cluster becomes a singleton.
            let score = |&label: &usize| (2 * neighbor_counts[label] - cluster_sizes[label], label == old_label);
            let new_label = (0..group.len()).max_by_key(score).unwrap_or(old_label);
            cluster_sizes[new_label] += 1;
            labels[index] = new_label;
            has_moved |= new_label != old_label;
        }
        has_moved
    }
}

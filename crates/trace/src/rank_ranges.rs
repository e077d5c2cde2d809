//! Formats sets of ranks for messages.

use gamap_model::RankId;

/// The ranks after this many ranges are only counted.
const MAX_LISTED_RANGES: usize = 8;

/// Formats ascending `ranks` as `rank 3` or `ranks 0-2, 7`.
pub(crate) fn format_rank_ranges(ranks: impl IntoIterator<Item = RankId>) -> String {
    let mut ranges: Vec<(u32, u32)> = Vec::new();
    let (mut rank_count, mut omitted_count) = (0, 0);
    for rank in ranks.into_iter().map(RankId::to_u32) {
        rank_count += 1;
        let is_full = ranges.len() == MAX_LISTED_RANGES;
        match ranges.last_mut() {
            Some((_, last)) if *last + 1 == rank => *last = rank,
            _ if is_full => omitted_count += 1,
            _ => ranges.push((rank, rank)),
        }
    }
    let format_range = |(first, last)| if first == last { format!("{first}") } else { format!("{first}-{last}") };
    let list = ranges.into_iter().map(format_range).collect::<Vec<_>>().join(", ");
    match (rank_count, omitted_count) {
        (1, _) => format!("rank {list}"),
        (_, 0) => format!("ranks {list}"),
        _ => format!("ranks {list} and {omitted_count} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merges_consecutive_ranks_and_truncates_long_lists() {
        assert_eq!(format_rank_ranges([RankId::new(3)]), "rank 3");
        assert_eq!(format_rank_ranges([0, 1, 2, 7].map(RankId::new)), "ranks 0-2, 7");
        assert_eq!(
            format_rank_ranges(RankId::iter_range(40).step_by(2)),
            "ranks 0, 2, 4, 6, 8, 10, 12, 14 and 12 more"
        );
    }
}

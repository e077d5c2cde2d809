//! One-point crossover of permutations, with repair.

/// Joins the genes of `head` before `cut_point` to those of `tail` from there on.
///
/// A gene that would occur twice is replaced by the next missing one, in the order of `tail`.
pub(crate) fn apply_one_point_crossover(head: &[u32], tail: &[u32], cut_point: usize) -> Vec<u32> {
    let mut is_in_head = vec![false; head.len()];
    for &gene in &head[..cut_point] {
        is_in_head[gene as usize] = true;
    }
    let mut missing_genes = tail[..cut_point].iter().copied().filter(|&gene| !is_in_head[gene as usize]);
    let repair_gene = |&gene: &u32| if is_in_head[gene as usize] { missing_genes.next().unwrap_or(gene) } else { gene };
    head[..cut_point].iter().copied().chain(tail[cut_point..].iter().map(repair_gene)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exchanges_suffixes_and_repairs_duplicates() {
        let (first, second) = ([0, 1, 2, 3, 4], [3, 4, 1, 2, 0]);
        assert_eq!(apply_one_point_crossover(&first, &second, 2), [0, 1, 3, 2, 4]);
        assert_eq!(apply_one_point_crossover(&second, &first, 2), [3, 4, 2, 0, 1]);
    }
}

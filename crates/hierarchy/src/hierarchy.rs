//! Nested partitions of a set of items.

use gamap_model::machine::{Level, LevelBuilder, LevelKind, Link};

use crate::item::{Group, ItemId};

/// The maximum level count of an inferred hierarchy.
pub const MAX_INFERRED_LEVELS: usize = 12;

/// Items in nested groups.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hierarchy {
    /// For each level, innermost first, the group label of each item. The last level has a single group.
    pub levels: Vec<Vec<u32>>,
}

impl Hierarchy {
    /// Creates a hierarchy whose only level has all items in one group.
    pub fn with_single_group(item_count: usize) -> Self {
        Self { levels: vec![vec![0; item_count]] }
    }

    /// Returns the number of items.
    pub fn item_count(&self) -> usize {
        self.levels[0].len()
    }

    /// Inserts a level at index `level`. `groups` must partition the items.
    pub fn insert_level(&mut self, level: usize, groups: &[Group]) {
        let mut labels = vec![0; self.item_count()];
        for (label, group) in (0..).zip(groups) {
            for &item in group {
                labels[item] = label;
            }
        }
        self.levels.insert(level, labels);
    }

    /// Returns the groups of `level`, sorted by their lowest item.
    pub fn get_groups(&self, level: usize) -> Vec<Group> {
        let mut groups = vec![Group::new(); self.item_count()];
        for (item, &label) in ItemId::iter_range(self.item_count()).zip(&self.levels[level]) {
            groups[label as usize].push(item);
        }
        groups.retain(|group| !group.is_empty());
        groups.sort_unstable_by_key(|group| group[0]);
        groups
    }

    /// Returns the children of each group of `level`: groups of the level below, or single items at level 0.
    pub fn get_sibling_sets(&self, level: usize) -> Vec<Vec<Group>> {
        let children = match level {
            0 => ItemId::iter_range(self.item_count()).map(|item| vec![item]).collect(),
            _ => self.get_groups(level - 1),
        };
        let mut sibling_sets = vec![Vec::new(); self.item_count()];
        for child in children {
            sibling_sets[self.levels[level][child[0]] as usize].push(child);
        }
        sibling_sets.retain(|siblings| !siblings.is_empty());
        sibling_sets
    }

    /// Returns the innermost level at which `a` and `b` are in the same group.
    pub fn find_lowest_common_level(&self, a: ItemId, b: ItemId) -> usize {
        self.levels.iter().take_while(|labels| labels[a.to_usize()] != labels[b.to_usize()]).count()
    }

    /// Builds one machine level per entry of `distances_and_links`, innermost first.
    ///
    /// Groups are numbered in the order of [`Hierarchy::get_groups`].
    pub fn build_machine_levels(
        &self,
        kind: LevelKind,
        distances_and_links: impl IntoIterator<Item = (f64, Link)>,
    ) -> Vec<Level> {
        let mut builder = LevelBuilder::new(self.item_count());
        for (labels, (distance, link)) in self.levels.iter().zip(distances_and_links) {
            builder.push_level(kind, distance, link, |item| labels[item]);
        }
        builder.levels
    }
}

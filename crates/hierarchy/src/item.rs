//! The typed index of the items that a hierarchy groups.

use std::ops::{Index, IndexMut};

gamap_model::define_index! {
    /// A leaf of a hierarchy: a row of a distance matrix, or a node or unit of a probe. It indexes a slice directly.
    pub struct ItemId;
}

/// Two items.
pub type ItemPair = (ItemId, ItemId);

/// The items of one group.
pub type Group = Vec<ItemId>;

macro_rules! index_by_item {
    ($($container:ty),*) => {$(
        impl<T> Index<ItemId> for $container {
            type Output = T;

            #[inline]
            fn index(&self, item: ItemId) -> &T {
                &self[item.to_usize()]
            }
        }

        impl<T> IndexMut<ItemId> for $container {
            #[inline]
            fn index_mut(&mut self, item: ItemId) -> &mut T {
                &mut self[item.to_usize()]
            }
        }
    )*};
}

index_by_item!([T], Vec<T>);

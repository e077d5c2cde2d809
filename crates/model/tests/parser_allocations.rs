//! The parsers format no error message for valid input. A message would allocate, so these tests count allocations.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
};

use gamap_model::taskgraph::{GraphFormat, TaskGraph};

const TASK_COUNT: usize = 1000;
const EDGES_PER_TASK: usize = 5;

thread_local! {
    static ALLOCATION_COUNT: Cell<usize> = const { Cell::new(0) };
}

struct CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

// SAFETY: Both methods forward to `System`, and the constant-initialized counter does not allocate.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATION_COUNT.set(ALLOCATION_COUNT.get() + 1);
        // SAFETY: The caller meets the same contract for `layout`.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `System` allocated `pointer` with `layout`.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Iterates over the 1-based edges of a banded graph.
fn iter_edges() -> impl Iterator<Item = (usize, usize)> {
    (1..=TASK_COUNT - EDGES_PER_TASK).flat_map(|from| (1..=EDGES_PER_TASK).map(move |offset| (from, from + offset)))
}

/// Allows one allocation for each task name, and a logarithmic number for the growth of each collection.
#[track_caller]
fn assert_allocates_only_names_and_collections(text: &str, format: GraphFormat) {
    let initial_count = ALLOCATION_COUNT.get();
    let graph = TaskGraph::parse(text, format).unwrap();
    let allocation_count = ALLOCATION_COUNT.get() - initial_count;
    assert_eq!((graph.task_count(), graph.get_successors().edge_count()), (TASK_COUNT, iter_edges().count()));
    assert!((TASK_COUNT..TASK_COUNT + 200).contains(&allocation_count), "{allocation_count} allocations");
}

#[test]
fn dot_parser_formats_no_message_for_valid_input() {
    let nodes: String = (1..=TASK_COUNT).map(|task| format!("t{task} [work=\"2.5\", shape=box];\n")).collect();
    let edges: String = iter_edges().map(|(from, to)| format!("t{from} -> \"t{to}\" [volume=1e-3];\n")).collect();
    assert_allocates_only_names_and_collections(&format!("digraph {{\n{nodes}{edges}}}"), GraphFormat::Dot);
}

#[test]
fn matrix_market_parser_formats_no_message_for_valid_input() {
    let entries: String = iter_edges().map(|(column, row)| format!("{row} {column} -2.5e-3\n")).collect();
    let header = format!("%%MatrixMarket matrix coordinate real general\n{TASK_COUNT} {TASK_COUNT}");
    let text = format!("{header} {}\n{entries}", iter_edges().count());
    assert_allocates_only_names_and_collections(&text, GraphFormat::MatrixMarket);
}

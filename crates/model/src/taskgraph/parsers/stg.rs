//! The format of the Standard Task Graph Set.
//!
//! The header is the task count. Each row has a task's index, work, predecessor count and predecessors. The first and
//! last tasks are dummies (entry and exit). The original set excludes them from the count; some copies include them.

use gamap_io::{Scanner, quote_text, scan_text};

use crate::{
    Result, bail,
    taskgraph::{
        adjacency::Edge,
        amount::check_amount,
        graph::{MAX_TASKS, TaskGraph},
    },
};

const COMMENT_MARKER: u8 = b'#';

pub fn parse_graph(text: &str) -> Result<TaskGraph> {
    let (mut work, mut edges) = (Vec::new(), Vec::new());
    let declared_count = scan_text(text, |scanner| {
        scanner.seek_past_comments(COMMENT_MARKER);
        let declared_count = scanner.expect_integer("the task count")?;
        if declared_count > MAX_TASKS as u64 {
            bail!(LimitExceeded, "task count is {declared_count}; expected at most {MAX_TASKS}");
        }
        while scanner.seek_past_comments(COMMENT_MARKER) {
            work.push(parse_task_row(scanner, work.len() as u64, declared_count + 1, &mut edges)?);
        }
        Ok(declared_count as usize)
    })?;
    if work.len() != declared_count && work.len() != declared_count + 2 {
        bail!(
            Inconsistent,
            "the file has {} task rows; expected {declared_count}, as in the header, or {} with the two dummy tasks",
            work.len(),
            declared_count + 2
        );
    }
    let [0.0, work @ .., 0.0] = &work[..] else {
        bail!(
            Syntax,
            "missing dummy task; expected a first and a last task with work 0 among the {} rows (the file may be \
             truncated)",
            work.len()
        );
    };
    let exit_task = work.len() as u32 + 1;
    if let Some(Edge { from, to, .. }) = edges.iter().find(|edge| edge.from >= exit_task || edge.to == 0) {
        bail!(
            Inconsistent,
            "task {to} has predecessor {from}; expected no predecessors for the entry task 0, and only predecessors \
             below the exit task {exit_task}"
        );
    }
    edges.retain(|edge| edge.from != 0 && edge.to != exit_task);
    for edge in &mut edges {
        edge.from -= 1;
        edge.to -= 1;
    }
    TaskGraph::new((1..exit_task).map(|task| task.to_string()).collect(), work.to_vec(), &edges)
}

/// Parses the row of `task`, appends its incoming edges to `edges`, and returns its work.
fn parse_task_row(scanner: &mut Scanner, task: u64, max_task: u64, edges: &mut Vec<Edge>) -> Result<f64> {
    let index = scanner.expect_integer("the task index")?;
    if index != task {
        bail!(Syntax, "task index is {index}; expected {task}, the next in sequence");
    }
    if task > max_task {
        bail!(Inconsistent, "task index is {task}; expected at most {max_task} for the task count in the header");
    }
    let token = scanner.expect_token("the work")?;
    let Ok(work) = token.parse() else {
        bail!(Syntax, "the work of task {task} is {}; expected a number", quote_text(token));
    };
    check_amount(work, || format!("the work of task {task}"))?;
    let predecessor_count = scanner.expect_integer("the predecessor count")?;
    for _ in 0..predecessor_count {
        let predecessor = scanner.expect_integer("a predecessor")?;
        if predecessor > max_task {
            bail!(InvalidValue, "task {task} has predecessor {predecessor}; expected 0 to {max_task}");
        }
        edges.push(Edge { from: predecessor as u32, to: task as u32, volume: 1.0 });
    }
    if !scanner.is_at_byte(COMMENT_MARKER)
        && let Some(token) = scanner.next_token()
    {
        bail!(
            Syntax,
            "task {task} has extra predecessor {}; expected {predecessor_count} predecessors",
            quote_text(token)
        );
    }
    Ok(work)
}

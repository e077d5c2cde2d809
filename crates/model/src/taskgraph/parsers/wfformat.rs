//! WfFormat, from WfCommons: the tasks of a workflow, their run times, and the files that they exchange.
//!
//! Version 1.5 has separate lists of tasks, files and run times. Earlier versions nest them in each task.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::{
    Error, ErrorKind, Result, bail,
    taskgraph::{adjacency::Edge, amount::check_amount, graph::TaskGraph},
};

#[derive(Deserialize)]
struct Instance<'a> {
    #[serde(borrow)]
    workflow: Workflow<'a>,
}

#[derive(Deserialize)]
struct Workflow<'a> {
    #[serde(borrow)]
    specification: Option<Section<'a>>,
    #[serde(borrow, default)]
    execution: Section<'a>,
    #[serde(borrow, default, alias = "jobs", rename = "tasks")]
    legacy_tasks: Vec<Task<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Section<'a> {
    #[serde(borrow)]
    tasks: Vec<Task<'a>>,
    #[serde(borrow)]
    files: Vec<File<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Task<'a> {
    id: Option<Name<'a>>,
    name: Option<Name<'a>>,
    parents: Vec<Name<'a>>,
    children: Vec<Name<'a>>,
    input_files: Vec<Name<'a>>,
    output_files: Vec<Name<'a>>,
    files: Vec<File<'a>>,
    #[serde(alias = "runtime")]
    runtime_in_seconds: Option<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct File<'a> {
    #[serde(alias = "name")]
    id: Name<'a>,
    #[serde(alias = "size")]
    size_in_bytes: f64,
    #[serde(rename = "link")]
    direction: Option<Direction>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Direction {
    Input,
    Output,
}

/// A string that borrows from the input. Serde does not borrow a `Cow` directly inside a `Vec` or `Option`.
#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl Task<'_> {
    /// Returns the `id`, else the `name`, else an empty string.
    fn get_identifier(&self) -> &str {
        self.id.as_ref().or(self.name.as_ref()).map_or("", |name| &name.0)
    }

    fn iter_file_names(&self, direction: Direction) -> impl Iterator<Item = &str> {
        let referenced_files = if direction == Direction::Input { &self.input_files } else { &self.output_files };
        let nested_files = self.files.iter().filter(move |file| file.direction == Some(direction));
        referenced_files.iter().chain(nested_files.map(|file| &file.id)).map(|name| &*name.0)
    }
}

/// The index of each task by its identifier.
struct TaskLookup<'a>(FxHashMap<&'a str, u32>);

impl<'a> TaskLookup<'a> {
    fn new(tasks: &'a [Task]) -> Result<Self> {
        let mut indices = FxHashMap::default();
        for (index, task) in (0u32..).zip(tasks) {
            let identifier = task.get_identifier();
            if identifier.is_empty() {
                bail!(Syntax, "task {} of the list has no identifier; expected an `id` or a `name`", index + 1);
            }
            if indices.insert(identifier, index).is_some() {
                bail!(Inconsistent, "duplicate task name {identifier:?}; expected unique names");
            }
        }
        Ok(Self(indices))
    }

    /// `referrer` names the task or section that refers to `identifier`, for the error message.
    fn find_task(&self, identifier: &str, referrer: &str) -> Result<u32> {
        match self.0.get(identifier) {
            Some(&index) => Ok(index),
            None => bail!(NotFound, "{referrer:?} refers to unknown task {identifier:?}; expected a listed task"),
        }
    }
}

pub fn parse_graph(text: &str) -> Result<TaskGraph> {
    let Instance { workflow: Workflow { specification, execution, mut legacy_tasks } } = serde_json::from_str(text)
        .map_err(|source| Error::new(ErrorKind::Syntax, "not valid WfFormat").with_source(source))?;
    // Before version 1.5, tasks refer to each other by name.
    for task in legacy_tasks.iter_mut().filter(|task| task.name.is_some()) {
        task.id = None;
    }
    let Section { tasks, files } = specification.unwrap_or(Section { tasks: legacy_tasks, files: Vec::new() });
    let lookup = TaskLookup::new(&tasks)?;
    let work = collect_runtimes(&tasks, &execution.tasks, &lookup)?;
    let edges = build_edges(&tasks, &files, collect_parents(&tasks, &lookup)?)?;
    TaskGraph::new(tasks.iter().map(|task| task.get_identifier().to_owned()).collect(), work, &edges)
}

fn collect_runtimes(tasks: &[Task], executions: &[Task], lookup: &TaskLookup) -> Result<Vec<f64>> {
    let mut runtimes: Vec<Option<f64>> = tasks.iter().map(|task| task.runtime_in_seconds).collect();
    for execution in executions {
        runtimes[lookup.find_task(execution.get_identifier(), "execution")? as usize] = execution.runtime_in_seconds;
    }
    let work = tasks.iter().zip(runtimes).map(|(task, runtime)| match runtime {
        Some(runtime) => Ok(runtime),
        None => bail!(Syntax, "task {:?} has no run time; expected `runtimeInSeconds`", task.get_identifier()),
    });
    work.collect()
}

/// Returns the sorted parents of each task, from both the `parents` and the `children` lists.
fn collect_parents(tasks: &[Task], lookup: &TaskLookup) -> Result<Vec<Vec<u32>>> {
    let mut parents_by_task = vec![Vec::new(); tasks.len()];
    for (index, task) in (0..).zip(tasks) {
        for parent in &task.parents {
            parents_by_task[index as usize].push(lookup.find_task(&parent.0, task.get_identifier())?);
        }
        for child in &task.children {
            parents_by_task[lookup.find_task(&child.0, task.get_identifier())? as usize].push(index);
        }
    }
    for parents in &mut parents_by_task {
        parents.sort_unstable();
        parents.dedup();
    }
    Ok(parents_by_task)
}

/// Returns an edge of volume 0 for each parent, and a parallel edge for each file that it writes and the child reads.
fn build_edges(tasks: &[Task], files: &[File], parents_by_task: Vec<Vec<u32>>) -> Result<Vec<Edge>> {
    let file_sizes: FxHashMap<&str, f64> = files.iter().map(|file| (&*file.id.0, file.size_in_bytes)).collect();
    let mut nested_file_sizes = FxHashMap::default();
    let mut writers_by_file: FxHashMap<&str, Vec<u32>> = FxHashMap::default();
    for (index, task) in (0u32..).zip(tasks) {
        nested_file_sizes.extend(task.files.iter().map(|file| ((index, &*file.id.0), file.size_in_bytes)));
        for file_name in task.iter_file_names(Direction::Output) {
            writers_by_file.entry(file_name).or_default().push(index);
        }
    }
    let mut edges = Vec::new();
    for ((to, task), parents) in (0..).zip(tasks).zip(parents_by_task) {
        edges.extend(parents.iter().map(|&from| Edge { from, to, volume: 0.0 }));
        let mut input_names: Vec<&str> = task.iter_file_names(Direction::Input).collect();
        input_names.sort_unstable();
        input_names.dedup();
        for file_name in input_names {
            let writers = writers_by_file.get(file_name).map_or(&[][..], Vec::as_slice);
            for from in intersect_sorted(&parents, writers) {
                let Some(&volume) = file_sizes.get(file_name).or_else(|| nested_file_sizes.get(&(from, file_name)))
                else {
                    let reader = task.get_identifier();
                    bail!(NotFound, "task {reader:?} reads unknown file {file_name:?}; expected an entry in `files`");
                };
                check_amount(volume, || format!("the size of file {file_name:?}"))?;
                edges.push(Edge { from, to, volume });
            }
        }
    }
    Ok(edges)
}

/// Iterates over the distinct common values of two sorted slices, by binary search in the longer one.
///
/// Either can be long: many tasks may write files of one name, and one task may have many parents.
fn intersect_sorted<'a>(a: &'a [u32], b: &'a [u32]) -> impl Iterator<Item = u32> {
    let (shorter, longer) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    shorter.chunk_by(PartialEq::eq).map(|run| run[0]).filter(|value| longer.binary_search(value).is_ok())
}

//! The report of a task-graph schedule: its metrics, a Gantt chart, and the convergence of the search.

use gamap_io::quantity::{format_noun_count, format_number};
use gamap_model::taskgraph::{Objective, Schedule, ScheduledTask};
use maud::{Markup, Render, html};

use crate::{
    chart::{Axis, PALETTE, compute_ticks},
    convergence::render_convergence_chart,
    page::{render_document, render_metric, render_section, truncate_text},
};

/// Above either limit the chart shows utilization per time bin instead of one bar per task, to bound the page size.
const MAX_BARS: usize = 10_000;
const MAX_ROWS: usize = 128;
const TIME_BIN_COUNT: usize = 240;
/// Bars use only this prefix of the palette: the other colors are too light or too dark for a thin bar.
const BAR_COLOR_COUNT: usize = 6;
/// The minimum distance in pixels between two row labels.
const MIN_LABEL_SPACING: f64 = 14.0;

const CHART_WIDTH: f64 = 1072.0;
const PLOT_LEFT: f64 = 72.0;
const PLOT_RIGHT: f64 = CHART_WIDTH - 64.0;
const PLOT_TOP: f64 = 22.0;

/// Renders the HTML report of `schedule`, with `graph_name` in its title.
pub fn render_page(graph_name: &str, schedule: &Schedule) -> String {
    let body = html! {
        (render_metrics(schedule))
        (render_section("gantt", "Schedule", GanttChart::new(schedule).render()))
        @if let Some(search) = &schedule.search {
            @let (label, bound) = match search.objective {
                Objective::Makespan => ("Makespan", schedule.makespan_bound),
                Objective::Layered => ("Layered cost J", schedule.layered_bound),
            };
            @let y_axis = Axis { label, format_value: format_number };
            @let chart = render_convergence_chart(&search.history, y_axis, Some(("Lower bound", bound)));
            (render_section("convergence", "Convergence", chart))
        }
    };
    render_document(&format!("Schedule of {}", truncate_text(graph_name, 200)), body)
}

fn render_metrics(schedule: &Schedule) -> Markup {
    let makespan_gap = schedule.format_bound_gap(Objective::Makespan);
    let layered_gap = schedule.format_bound_gap(Objective::Layered);
    let utilization = format_percentage(schedule.compute_mean_utilization());
    html! {
        div.metrics {
            (render_metric("Makespan", &format_number(schedule.makespan), &makespan_gap))
            (render_metric("Speedup", &format_number(schedule.compute_speedup()), "over the fastest single processor"))
            (render_metric("Utilization", &utilization, &format!("mean of {}", format_noun_count(schedule.processor_count, "processor", "processors"))))
            (render_metric("Layered cost J", &format_number(schedule.layered_cost), &layered_gap))
        }
    }
}

fn format_percentage(fraction: f64) -> String {
    format!("{:.0}%", 100.0 * fraction)
}

fn round_to_hundredths(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}

struct GanttChart<'a> {
    schedule: &'a Schedule,
    processors_per_row: usize,
    row_count: usize,
    row_height: f64,
}

impl<'a> GanttChart<'a> {
    fn new(schedule: &'a Schedule) -> Self {
        let processors_per_row = schedule.processor_count.div_ceil(MAX_ROWS);
        let row_count = schedule.processor_count.div_ceil(processors_per_row);
        Self { schedule, processors_per_row, row_count, row_height: (640 / row_count).clamp(5, 26) as f64 }
    }

    fn get_time_x(&self, time: f64) -> f64 {
        round_to_hundredths(PLOT_LEFT + time / self.schedule.makespan * (PLOT_RIGHT - PLOT_LEFT))
    }

    fn get_row_y(&self, row: usize) -> f64 {
        PLOT_TOP + row as f64 * self.row_height
    }

    fn render_time_axis(&self) -> Markup {
        let bottom = self.get_row_y(self.row_count);
        let mut ticks = compute_ticks(0.0, self.schedule.makespan);
        ticks.retain(|&tick| tick <= self.schedule.makespan);
        html! {
            text x=((PLOT_LEFT + PLOT_RIGHT) / 2.0) y=(bottom + 38.0) text-anchor="middle" { "Time (work / speed)" }
            @for tick in ticks {
                @let x = self.get_time_x(tick);
                line.grid x1=(x) x2=(x) y1=(PLOT_TOP) y2=(bottom + 4.0) {}
                text x=(x) y=(bottom + 18.0) text-anchor="middle" { (format_number(tick)) }
            }
            line.axis x1=(PLOT_LEFT) x2=(PLOT_RIGHT) y1=(bottom) y2=(bottom) {}
        }
    }

    /// Labels rows with their first processor on the left and their mean utilization on the right.
    fn render_row_labels(&self) -> Markup {
        let (left_x, right_x) = (PLOT_LEFT - 6.0, CHART_WIDTH - 16.0);
        let label_stride = (MIN_LABEL_SPACING / self.row_height).ceil() as usize;
        let utilizations = self.schedule.compute_utilizations();
        let rows = utilizations.chunks(self.processors_per_row).enumerate();
        html! {
            text x=(left_x) y=(PLOT_TOP - 8.0) text-anchor="end" { "Processor" }
            text x=(right_x) y=(PLOT_TOP - 8.0) text-anchor="end" { "Utilization" }
            @for (row, row_utilizations) in rows.step_by(label_stride) {
                @let y = self.get_row_y(row) + self.row_height / 2.0 + 4.0;
                @let mean = row_utilizations.iter().sum::<f64>() / row_utilizations.len() as f64;
                text x=(left_x) y=(y) text-anchor="end" { (row * self.processors_per_row) }
                text x=(right_x) y=(y) text-anchor="end" { (format_percentage(mean)) }
            }
        }
    }

    fn render_task_bar(&self, task: &ScheduledTask) -> Markup {
        let x = self.get_time_x(task.start);
        let full_width = self.get_time_x(task.finish) - x;
        // The gap separates adjacent bars of the same color.
        let width = round_to_hundredths((full_width - 0.6).max(0.85 * full_width).max(0.1));
        let y = self.get_row_y(task.processor as usize) + 1.0;
        let color = PALETTE[task.layer as usize % BAR_COLOR_COUNT];
        html! {
            rect x=(x) y=(y) width=(width) height=(self.row_height - 2.0) fill=(color) {
                title {
                    (truncate_text(&task.id, 60)) ": layer " (task.layer)
                    ", from " (format_number(task.start)) " to " (format_number(task.finish))
                }
            }
        }
    }

    /// Returns the mean utilization of each row's processors in each time bin.
    fn compute_binned_utilizations(&self) -> Vec<[f64; TIME_BIN_COUNT]> {
        let mut utilizations = vec![[0.0; TIME_BIN_COUNT]; self.row_count];
        let to_bin_position = |time: f64| time / self.schedule.makespan * TIME_BIN_COUNT as f64;
        for task in &self.schedule.tasks {
            let (start, finish) = (to_bin_position(task.start), to_bin_position(task.finish));
            let row = task.processor as usize / self.processors_per_row;
            let row_size = self.processors_per_row.min(self.schedule.processor_count - row * self.processors_per_row);
            let bins = utilizations[row].iter_mut().enumerate();
            for (bin, utilization) in bins.take(finish.ceil() as usize).skip(start as usize) {
                let overlap = finish.min(bin as f64 + 1.0) - start.max(bin as f64);
                *utilization += overlap / row_size as f64;
            }
        }
        utilizations
    }

    fn render_utilization_cells(&self) -> Markup {
        let bin_width = (PLOT_RIGHT - PLOT_LEFT) / TIME_BIN_COUNT as f64;
        let transform = format!("translate({PLOT_LEFT} {PLOT_TOP}) scale({bin_width} {})", self.row_height);
        html! {
            g fill=(PALETTE[0]) transform=(transform) shape-rendering="crispEdges" {
                @for (row, bins) in self.compute_binned_utilizations().iter().enumerate() {
                    @for (bin, &utilization) in bins.iter().enumerate() {
                        @if utilization > 0.0 {
                            rect x=(bin) y=(row) width="1" height="1" fill-opacity=(round_to_hundredths(utilization)) {}
                        }
                    }
                }
            }
        }
    }
}

impl Render for GanttChart<'_> {
    fn render(&self) -> Markup {
        let tasks = &self.schedule.tasks;
        let has_task_bars = tasks.len() <= MAX_BARS && self.processors_per_row == 1;
        let chart_height = self.get_row_y(self.row_count) + 44.0;
        html! {
            p.note {
                (format_number(tasks.len() as f64)) " tasks. "
                @if has_task_bars {
                    "Each bar is one task, colored by its layer. Hover over a bar for its name and times."
                } @else {
                    "A darker cell means higher utilization in that time interval. "
                    "Processors per row: " (self.processors_per_row) "."
                }
            }
            svg viewBox={ "0 0 " (CHART_WIDTH) " " (chart_height) } role="img" aria-label="Gantt chart" {
                (self.render_time_axis())
                (self.render_row_labels())
                @if has_task_bars {
                    @for task in tasks { (self.render_task_bar(task)) }
                } @else {
                    (self.render_utilization_cells())
                }
            }
        }
    }
}

//! Each installation method, followed by the trace, probe, optimize and launch workflow as an unprivileged user.

mod builds;
mod demo;
mod documentation;
mod packages;
mod support;

//! Tests of gamap-dag: its parsers, its searches and its outputs.
//!
//! Schedules are checked by a validator that shares no code with the product.

mod command;
mod instance;
mod invalid_input;
mod outputs;
mod parsers;
mod searches;
mod support;
mod validator;

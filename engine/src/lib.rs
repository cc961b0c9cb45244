//! From a syntax tree to Arrow batches: [`plan`] binds names and picks operators, and [`exec`] runs
//! them.
//!
//! It knows `SELECT` and one database's tables. Verbs and other kinds of table come from above,
//! through [`plan::Extensions`] and [`exec::TableProvider`].

#![allow(missing_docs, reason = "only the other crates of LandQL use this one")]

pub mod exec;
pub mod plan;

//! Storage through its public interface: commits that fail at every step, and damaged files.

mod crashes;
mod damage;
mod support;

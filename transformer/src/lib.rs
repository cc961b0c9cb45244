//! A multi-task transformer whose tokens are the axes of an embedding, on burn.
//!
//! Inputs and targets are plain arrays, row after row, and should be standardised. On the CPU,
//! rows are worked on in shards of a fixed size, so a result does not depend on the threads.

mod engine;
mod explain;
mod network;
mod train;

pub use self::engine::available;
pub use self::explain::Trained;
pub use self::network::Shape;
pub use self::train::{Examples, Recipe, train};

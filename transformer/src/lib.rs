//! A multi-task transformer whose tokens are the axes of an embedding, on burn.
//!
//! Inputs and targets are plain arrays, row after row, and should be standardised. On the CPU,
//! rows are worked on in micro-batches of a fixed size, so a result does not depend on the threads.

mod adamw;
mod backend;
mod explain;
mod network;
mod recipe;
mod train;

pub use self::backend::available;
pub use self::explain::Trained;
pub use self::network::NetworkShape;
pub use self::recipe::Recipe;
pub use self::train::{Examples, train};

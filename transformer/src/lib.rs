//! A multi-task transformer whose tokens are the axes of an embedding.

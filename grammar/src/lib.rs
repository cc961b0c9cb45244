//! The LandQL language: text in, a syntax tree with spans out. `landql.ebnf` holds the grammar.
//!
//! ```
//! let text = "SELECT geoid FORM counties";
//! let error = landql_grammar::parse(text).unwrap_err();
//! assert!(error.render(text).contains("did you mean FROM?"));
//! ```

pub mod ast;
mod parser;
mod symbol;
mod token;

pub use landql_core::diagnostic::Diagnostic;
pub use landql_core::suggest::nearest;
pub use parser::{parse, parse_expr, statements};
pub use symbol::KEYWORDS;
pub use token::{Token, TokenKind, is_complete, quote_name, tokens};

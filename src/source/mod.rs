//! Users' files: their text, places in it, and what is wrong there.

mod diagnostic;
pub mod files;
mod load_error;
mod origin;
pub mod render;
pub mod text;
pub mod yaml;

pub use diagnostic::{Diagnostic, nearest};
pub use load_error::LoadError;
pub use origin::{Location, Origin, SourceFile, Sources};
pub use text::read_file;

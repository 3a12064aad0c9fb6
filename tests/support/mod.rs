mod editor;
mod model;
mod project;
mod site;
mod streams;

pub use editor::*;
pub use model::*;
pub use project::*;
pub use serde_json::{Value, json};
pub use site::*;
pub use streams::*;

/// Asserts that each text is in the first, and prints it if one is not.
#[macro_export]
macro_rules! assert_has {
    ($text:expr, $($wanted:expr),+ $(,)?) => {{
        let text = $text.to_string();
        $(assert!(text.contains(&$wanted.to_string()), "missing {:?} in:\n{text}", $wanted);)+
    }};
}

#[macro_export]
macro_rules! assert_lacks {
    ($text:expr, $($unwanted:expr),+ $(,)?) => {{
        let text = $text.to_string();
        $(assert!(!text.contains(&$unwanted.to_string()), "found {:?} in:\n{text}", $unwanted);)+
    }};
}

pub use crate::{assert_has, assert_lacks};

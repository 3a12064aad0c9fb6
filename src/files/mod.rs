//! Reading and changing files without damage: text stays in its own encoding, and a write happens
//! whole or not at all.

pub mod abandoned;
mod change;
mod document;
mod json_keys;
mod private;
mod read;
mod write;

pub use change::{Change, FileState, MAX_EDITABLE_BYTES};
pub use document::{Document, Splice};
pub use json_keys::{JsonKey, contradicted_key, json_keys, repeated_keys};
pub use private::{
    create_private_folder, is_missing, load_versioned, private_options, save_private,
};
pub use read::{
    MAX_JSON_BYTES, TextFile, decode_user_text, load_json, load_text, open_regular, read_bounded,
};
pub use write::{apply, missing_parents, remove_temporary_files};

//! The variables that `hide_env` keeps from commands.

use std::ffi::OsStr;

use globset::{Glob, GlobSet, GlobSetBuilder};

/// These come of writing `$NAME`, `NAME=value` or two names as one entry, which would hide nothing.
const MISTAKEN_CHARACTERS: [char; 3] = ['$', '=', ' '];

pub struct HiddenVariables(GlobSet);

impl HiddenVariables {
    /// An entry that cannot be used is an error, since its variable would reach commands.
    pub fn new(patterns: &[String]) -> Result<Self, String> {
        let mut globs = GlobSetBuilder::new();
        for pattern in patterns {
            let Some(glob) = parse(pattern.trim()) else {
                return Err(say!(hide_env_invalid, pattern));
            };
            globs.add(glob);
        }
        let globs = globs.build().map_err(|error| error.to_string())?;
        Ok(Self(globs))
    }

    pub fn contains(&self, name: &OsStr) -> bool {
        self.0.is_match(name)
    }
}

fn parse(pattern: &str) -> Option<Glob> {
    let is_list = pattern.contains(',') && !pattern.contains('{');
    let is_regular_expression = pattern.contains(".*") || pattern.contains(['^', '|', '+']);
    if is_list || is_regular_expression || pattern.contains(MISTAKEN_CHARACTERS) {
        return None;
    }
    Glob::new(pattern).ok()
}

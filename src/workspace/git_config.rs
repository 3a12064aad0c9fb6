//! The few of git's settings that zero needs, read without running git.

use std::{
    env,
    path::{Path, PathBuf},
};

use super::GitFolders;
use crate::{files, host};

const MAX_CONFIG_BYTES: u64 = 1 << 20;
const SYSTEM_CONFIG: &str = "/etc/gitconfig";

/// The file of patterns that git ignores beside a checkout's own, if there is one.
///
/// The `ignore` crate can look for it too, but it compiles a regular expression to do so, which is
/// a tenth of a start. It also misses the repository's own setting, and a path with a space.
pub fn excludes_file(top: &Path, git: Option<&GitFolders>) -> Option<PathBuf> {
    let home = env::home_dir().unwrap_or_default();
    let settings = path_in("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config"));

    // The first that has the setting decides.
    let mut configs = Vec::new();
    configs.extend(git.map(|git| git.common.join("config")));
    match path_in("GIT_CONFIG_GLOBAL") {
        Some(config) => configs.push(config),
        None => configs.extend([home.join(".gitconfig"), settings.join("git/config")]),
    }
    configs.push(path_in("GIT_CONFIG_SYSTEM").unwrap_or_else(|| SYSTEM_CONFIG.into()));

    let mut configs = configs.iter();
    let file = match configs.find_map(|config| core_setting(config, "excludesFile")) {
        Some(named) => host::absolute_path(top, &home, Path::new(&named)),
        None => settings.join("git/ignore"),
    };
    file.is_file().then_some(file)
}

fn path_in(variable: &str) -> Option<PathBuf> {
    let value = env::var_os(variable)?;
    (!value.is_empty()).then(|| value.into())
}

/// Reads a setting of the `core` section as `git config` writes it. Included files are not followed.
pub fn core_setting(config: &Path, name: &str) -> Option<String> {
    let file = files::load_text(config, MAX_CONFIG_BYTES).ok()?;
    let mut is_in_core = false;
    let mut found = None;
    for mut line in file.text.lines().map(str::trim) {
        if line.starts_with('[')
            && let Some((section, rest)) = line.split_once(']')
        {
            is_in_core = section.eq_ignore_ascii_case("[core");
            // A setting may share the line of its section.
            line = rest;
        }
        if is_in_core
            && let Some((key, value)) = line.split_once('=')
            && key.trim().eq_ignore_ascii_case(name)
        {
            found = match value.trim().strip_prefix('"') {
                Some(quoted) => quoted.split('"').next(),
                None => value.split(['#', ';']).next().map(str::trim),
            };
        }
    }
    found.map(str::to_owned)
}

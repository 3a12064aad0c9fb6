//! The policy for the tools that write files.

use std::path::{Path, PathBuf};

use super::{
    prefix,
    rules::Rules,
    verdict::{Concern, PermissionVerdict},
};
use crate::protocol::{Grant, Mode};
use crate::settings::named_rules::Deed;

/// Gives a verdict, or leaves the write to the next rule.
type WriteRule = fn(&Rules, &[&Path]) -> Option<PermissionVerdict>;

/// The first rule that gives a verdict decides. A write that none of them stops is allowed. Deny
/// and ask rules hold on top of that.
const WRITE_RULES: [WriteRule; 5] = [
    allow_in_full_mode,
    refuse_in_read_only_mode,
    confirm_a_protected_or_outside_path,
    allow_what_rules_allow,
    confirm_in_ask_mode,
];

impl Rules {
    /// Decides on one write to all of `paths`, which must be resolved.
    pub fn judge_write<'a>(&self, paths: impl IntoIterator<Item = &'a Path>) -> PermissionVerdict {
        let paths: Vec<&Path> = paths.into_iter().collect();
        let verdict = WRITE_RULES.iter().find_map(|rule| rule(self, &paths));
        let deeds: Vec<Deed<'_>> = paths.into_iter().map(Deed::Edit).collect();
        self.guarded(&deeds, verdict.unwrap_or(PermissionVerdict::Allow))
    }
}

fn allow_in_full_mode(rules: &Rules, _paths: &[&Path]) -> Option<PermissionVerdict> {
    (rules.settings.mode == Mode::Full).then_some(PermissionVerdict::Allow)
}

fn refuse_in_read_only_mode(rules: &Rules, _paths: &[&Path]) -> Option<PermissionVerdict> {
    if rules.settings.mode != Mode::ReadOnly {
        return None;
    }
    let concern = Concern::because(say!(because_read_only)).allowed_by("--mode auto");
    Some(PermissionVerdict::Refuse(concern))
}

/// The question names the first such path.
fn confirm_a_protected_or_outside_path(
    rules: &Rules,
    paths: &[&Path],
) -> Option<PermissionVerdict> {
    for path in paths {
        if is_protected(rules, path) {
            let reason = say!(because_protected, path = path.display());
            let concern = Concern::because(reason).allowed_by("--mode full");
            return Some(PermissionVerdict::Confirm(concern));
        }
        let is_writable = rules.is_in_project(path) || rules.temp.holds(path);
        if !is_writable && !rules.has_allow_rule_for(Deed::Edit(path)) {
            return Some(PermissionVerdict::Confirm(outside_concern(rules, path)));
        }
    }
    None
}

fn allow_what_rules_allow(rules: &Rules, paths: &[&Path]) -> Option<PermissionVerdict> {
    let mut deeds = paths.iter().copied().map(Deed::Edit);
    let is_allowed = !paths.is_empty() && deeds.all(|deed| rules.has_allow_rule_for(deed));
    is_allowed.then_some(PermissionVerdict::Allow)
}

fn confirm_in_ask_mode(rules: &Rules, _paths: &[&Path]) -> Option<PermissionVerdict> {
    if rules.settings.mode != Mode::Ask || rules.writes_granted {
        return None;
    }
    let concern = Concern::because(say!(because_ask_mode))
        .allowed_by("--mode auto")
        .offering(Grant::Writes);
    Some(PermissionVerdict::Confirm(concern))
}

fn outside_concern(rules: &Rules, path: &Path) -> Concern {
    let reason = say!(
        because_outside,
        path = path.display(),
        root = rules.root.display()
    );
    // `--add-dir` takes only a folder that exists.
    let mut parents = path.ancestors().skip(1);
    let folder = parents.find(|folder| folder.is_dir()).unwrap_or(path);
    let flag = format!("--add-dir {}", prefix::quote(&folder.to_string_lossy()));

    let mut concern = Concern::because(reason).allowed_by(&flag);
    // A model often makes up an absolute path for a file that it means to put in the project.
    if let Some(name) = path.file_name() {
        concern.advice = Some(say!(write_inside_instead, name = name.display()));
    }
    concern
}

/// Letter case is ignored, because macOS ignores it.
fn is_protected(rules: &Rules, path: &Path) -> bool {
    let path = lowercase(path);
    let mut protected = rules.protected.iter();
    is_git_setting(&path) || protected.any(|protected| path.starts_with(lowercase(protected)))
}

/// Whether `path` is a `.git`, or the hooks or config inside one. This goes by names, so that it
/// holds for nested repositories too.
fn is_git_setting(path: &Path) -> bool {
    let names: Vec<_> = path.iter().collect();
    let Some(git) = names.iter().position(|&name| name == ".git") else {
        return false;
    };
    let inside = &names[git + 1..];
    inside.is_empty()
        || inside
            .iter()
            .any(|&name| name == "hooks" || name == "config")
}

fn lowercase(path: &Path) -> PathBuf {
    path.as_os_str().to_ascii_lowercase().into()
}

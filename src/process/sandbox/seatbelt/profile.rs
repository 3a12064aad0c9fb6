//! A policy, written in Seatbelt's language.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::{OsStr, OsString},
    io,
    path::{Path, PathBuf},
};

use super::regex;
use crate::process::sandbox::policy::Policy;

const BASE_RULES: &str = include_str!("base.sb");
const NETWORK_RULES: &str = include_str!("network.sb");
const LOOPBACK_RULES: &str = include_str!("loopback.sb");

/// launchd keeps the sockets of the SSH agent and of X11 in temp, where commands may connect.
const LAUNCHD_SOCKETS: &str = r#"(regex #"^/private/tmp/com\.apple\.launchd\.")"#;

/// The profile travels as arguments, of which macOS takes 1 MiB.
pub const MAX_PARAMETERS: usize = 5000;

/// The rules of one sandbox, for `sandbox-exec`.
///
/// Paths and patterns go in as parameters, so no file name can alter the text. Of two rules that
/// match, Seatbelt takes the one for the narrower operation, and only then the later one. So no
/// permission ever follows a denial of a path: an exception is written into the denial itself.
pub struct SeatbeltProfile {
    text: String,
    /// The number of each parameter, by its value.
    parameters: BTreeMap<OsString, usize>,
}

impl SeatbeltProfile {
    pub fn of(policy: &Policy) -> io::Result<Self> {
        let mut profile = Self {
            text: BASE_RULES.to_owned(),
            parameters: BTreeMap::new(),
        };
        // What the globs match now adds the targets of links, and the folders that hold matches.
        let unreadable = policy.unreadable_now()?;
        profile.add_paths("allow file-write*", "subpath", &policy.writable);
        profile.limit_network(policy);
        profile.protect(policy);
        profile.close_enclosures(policy);
        profile.add_paths("deny file-read* file-write*", "subpath", &unreadable);
        profile.deny_globs(policy)?;
        profile.pin_folders(policy, &unreadable);
        if profile.parameters.len() > MAX_PARAMETERS {
            let message = say!(too_many_denied, limit = MAX_PARAMETERS);
            return Err(io::Error::other(message));
        }
        Ok(profile)
    }

    pub fn into_arguments(self) -> Vec<OsString> {
        let mut arguments = Vec::new();
        for (value, number) in self.parameters {
            let mut definition = OsString::from(format!("P{number}="));
            definition.push(value);
            arguments.extend(["-D".into(), definition]);
        }
        arguments.extend(["-p".into(), self.text.into()]);
        arguments
    }

    fn limit_network(&mut self, policy: &Policy) {
        if policy.network {
            self.text.push_str(NETWORK_RULES);
        } else {
            self.text.push_str(LOOPBACK_RULES);
            let action = "allow network-bind network-inbound network-outbound";
            self.add_paths(action, "subpath", &policy.writable);
            self.add_rule("deny network-outbound", LAUNCHD_SOCKETS);
        }
        self.add_paths("deny network-outbound", "subpath", &policy.sockets);
    }

    /// A rule holds whether or not its path exists, so nothing needs a placeholder.
    fn protect(&mut self, policy: &Policy) {
        let guarded = policy.protected.iter().chain(&policy.reserved);
        self.add_paths("deny file-write*", "subpath", guarded);
        self.add_paths("deny file-write*", "literal", &policy.links);
        // A socket that was moved would be reached by its new name.
        self.add_paths("deny file-write*", "subpath", &policy.sockets);
        for folder in &policy.sealed {
            let entries = self.filter("regex", regex::entries_of(folder));
            self.add_rule("deny file-write*", &entries);
        }
    }

    /// Metadata stays readable, since the way to an opening leads through closed folders.
    fn close_enclosures(&mut self, policy: &Policy) {
        let enclosures = policy.enclosures();
        for folder in &enclosures.closed {
            let closed = self.filter("subpath", folder);
            let mut openings = Vec::new();
            for opening in enclosures.openings_in(folder) {
                openings.push(self.filter("subpath", opening));
            }
            let filter = with_exceptions(closed, &openings);
            self.add_rule("deny file-read-data file-write*", &filter);
        }
    }

    fn deny_globs(&mut self, policy: &Policy) -> io::Result<()> {
        for globs in policy.compile_globs()? {
            for pattern in &globs.patterns {
                let matches = regex::matches_of(&globs.base, pattern).map_err(io::Error::other)?;
                let matches = self.filter("regex", matches);
                // Git names its refs after branches, and must be able to read them.
                let mut exceptions = Vec::new();
                if pattern.contains("**") {
                    exceptions.push(self.filter("regex", regex::git_files_in(&globs.base)));
                }
                let filter = with_exceptions(matches, &exceptions);
                self.add_rule("deny file-read* file-write*", &filter);
            }
        }
        Ok(())
    }

    /// Rules go by names, so renaming a folder would take all that it holds out from under them.
    fn pin_folders(&mut self, policy: &Policy, unreadable: &[PathBuf]) {
        let guarded = [
            &policy.protected[..],
            &policy.links,
            &policy.sealed,
            &policy.closed,
            &policy.sockets,
            unreadable,
        ];
        let guarded = guarded.into_iter().flatten().map(PathBuf::as_path);
        let bases = policy.unreadable_globs.iter().map(|globs| &*globs.base);
        let pinned = writable_ancestors(policy, guarded.chain(bases));
        self.add_paths("deny file-write-unlink", "literal", pinned);

        // Nor may a prepared folder, or a link, take the place of a missing one.
        let reserved = writable_ancestors(policy, policy.reserved.iter().map(PathBuf::as_path));
        let action = "deny file-write-unlink file-write-create";
        self.add_paths(action, "literal", reserved);
    }

    fn add_paths(
        &mut self,
        action: &str,
        kind: &str,
        paths: impl IntoIterator<Item: AsRef<OsStr>>,
    ) {
        for path in paths {
            let filter = self.filter(kind, path);
            self.add_rule(action, &filter);
        }
    }

    fn add_rule(&mut self, action: &str, filter: &str) {
        self.text.push_str(&format!("({action} {filter})\n"));
    }

    fn filter(&mut self, kind: &str, value: impl AsRef<OsStr>) -> String {
        let next = self.parameters.len();
        let number = self.parameters.entry(value.as_ref().into()).or_insert(next);
        format!("({kind} (param \"P{number}\"))")
    }
}

fn with_exceptions(filter: String, exceptions: &[String]) -> String {
    if exceptions.is_empty() {
        return filter;
    }
    let mut all = format!("(require-all {filter}");
    for exception in exceptions {
        all.push_str(&format!(" (require-not {exception})"));
    }
    all + ")"
}

/// The paths and the folders above them, as far as they lie in writable paths.
fn writable_ancestors<'a>(
    policy: &Policy,
    paths: impl Iterator<Item = &'a Path>,
) -> BTreeSet<&'a Path> {
    let ancestors = paths.flat_map(Path::ancestors);
    ancestors.filter(|path| policy.is_writable(path)).collect()
}

//! What zero takes from Claude Code's settings, by the trust in each file.
//!
//! Nothing in these files stops a run from starting, since they were not written for zero.

use std::{
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
};

use unicode_normalization::UnicodeNormalization;

use super::{
    named_rules::{Anchors, Coverage, Effect, NamedRule},
    sources::SettingsFile,
    trust::{ProjectFiles, read_settings_file},
};
use crate::{
    files::{self, TextFile},
    host::{self, Host},
    other_agents::{
        claude_rule::{self, Misfit},
        claude_settings::{ClaudeFile, HOOKS_FOLDER, PROJECT_FILES, USER_FILE, USER_FOLDER},
    },
    protocol::{Diagnostic, Unused},
    text,
    workspace::{Workspace, resolve_or_keep},
};

// Every call is compared with every rule.
const MAX_RULES_PER_LIST: usize = 2000;
const MAX_RULE_BYTES: usize = 4096;
const MAX_QUOTED_BYTES: usize = 120;
const MAX_NAMED: usize = 10;

/// All that a run takes from Claude Code's files, and all that there is to say about them.
#[derive(Default)]
pub struct ImportedSettings {
    pub rules: Vec<NamedRule>,
    pub add_dirs: Vec<PathBuf>,
    pub hook_files: Vec<SettingsFile>,
    /// What later runs read, or what trusted hooks run.
    pub protected: Vec<PathBuf>,
    /// Whether a file may hold a guard that is missing from `rules`.
    pub may_lack_guards: bool,
    pub warnings: Vec<Diagnostic>,
    pub unused: Vec<Unused>,
}

/// How much of a file counts. Its deny and ask rules always do.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Trusted,
    Untrusted,
    /// It lies between the project root and the working folder.
    Nested,
    User,
}

/// One file, while it is being read.
struct ClaudeOrigin {
    path: PathBuf,
    label: String,
    standing: Standing,
    anchors: Anchors,
}

impl ImportedSettings {
    /// Reads the user's file. With the project's `store`, it reads the project's files too.
    pub fn read(host: &Host, workspace: &Workspace, store: Option<&Path>) -> Self {
        let mut settings = Self::default();
        let root = &workspace.root;
        settings.protected = Vec::from(PROJECT_FILES.map(|name| root.join(name)));
        if let Some(store) = store {
            settings.read_project(workspace, store);
            settings.read_nested(workspace);
        }
        let folder = host.folder(USER_FOLDER.0, USER_FOLDER.1);
        let path = folder.join(USER_FILE);
        if let Some(read) = read_settings_file(&path) {
            settings.protected.push(path.clone());
            settings.take(
                &ClaudeOrigin::new(path, Standing::User, &folder, workspace),
                read,
            );
        }
        settings
    }

    /// Names the project's files, for a run that reads none of them because of `flag`.
    pub fn pass_over_project(&mut self, workspace: &Workspace, flag: &str) {
        for name in PROJECT_FILES {
            if workspace.root.join(name).exists() {
                self.unused.push(Unused {
                    path: name.into(),
                    why: format!("{flag} is on"),
                });
            }
        }
    }

    fn read_project(&mut self, workspace: &Workspace, store: &Path) {
        let root = &workspace.root;
        let files = ProjectFiles::read_claude(root);
        let trusted = files.each_trusted(store).unwrap_or_default();
        for (name, read) in files.0 {
            let mut standing = Standing::Untrusted;
            if trusted.iter().any(|trusted| trusted == name) {
                standing = Standing::Trusted;
            }
            let origin = ClaudeOrigin::new(root.join(name), standing, root, workspace);
            self.take(&origin, read);
        }
    }

    fn read_nested(&mut self, workspace: &Workspace) {
        let folders = workspace.cwd_to_root();
        for folder in folders.filter(|folder| *folder != workspace.root) {
            for path in PROJECT_FILES.map(|name| folder.join(name)) {
                if let Some(read) = read_settings_file(&path) {
                    self.protected.push(path.clone());
                    let mut origin = ClaudeOrigin::new(path, Standing::Nested, folder, workspace);
                    origin.anchors.root = folder.to_owned();
                    self.take(&origin, read);
                }
            }
        }
    }

    /// Takes what counts of one file.
    fn take(&mut self, origin: &ClaudeOrigin, read: io::Result<TextFile>) {
        let source = match read {
            Ok(source) => source,
            Err(error) => {
                self.may_lack_guards = true;
                self.warn(
                    origin,
                    format!("cannot be read, so no rule in it holds: {error}"),
                );
                return;
            }
        };
        let label = Path::new(&origin.label);
        self.warnings.extend(source.warning(label));
        let file = ClaudeFile::parse(&source.text);
        self.may_lack_guards |= file.may_hide_guards;
        if let Some(error) = &file.error {
            let found = text::counted(file.rules.len(), "deny or ask rule");
            let why = format!(
                "is not valid JSON ({error}); zero could make out {found} in it, and uses nothing \
                 else, so a guard may be missing; mend the file"
            );
            self.warn(origin, why);
        } else {
            self.report_repeated_keys(label, &source.text);
        }
        for effect in [Effect::Deny, Effect::Ask, Effect::Allow] {
            self.take_rules(origin, &file, effect);
        }
        self.take_folders(origin, &file.added_folders);
        self.take_hooks(origin, &file, source.text);
        if !file.other_guards.is_empty() {
            let keys = quoted_list(&file.other_guards);
            self.warn(origin, format!("zero does not enforce {keys}"));
        }
        for key in &file.other_keys {
            self.note(
                origin,
                format!("{}: zero does not use this key", quoted(key)),
            );
        }
    }

    fn report_repeated_keys(&mut self, label: &Path, json: &str) {
        let remark =
            "is a repeated key; every deny and ask rule holds, and of the rest only the last";
        let keys = files::json_keys(json);
        for key in keys.iter().filter(|key| key.is_repeated).take(MAX_NAMED) {
            self.warnings.push(key.warning(label, remark));
        }
    }

    fn take_rules(&mut self, origin: &ClaudeOrigin, file: &ClaudeFile, effect: Effect) {
        let mut seen = BTreeSet::new();
        let mut texts = Vec::new();
        for (own_effect, text) in &file.rules {
            if *own_effect == effect && seen.insert(text) {
                texts.push(text);
            }
        }
        let key = effect.key();
        if effect == Effect::Allow && origin.standing != Standing::Trusted {
            if !texts.is_empty() {
                let rules = text::counted(texts.len(), "allow rule");
                self.note(origin, format!("{rules}: {}", origin.why_not_whole()));
            }
            return;
        }
        if texts.len() > MAX_RULES_PER_LIST {
            texts.truncate(MAX_RULES_PER_LIST);
            self.may_lack_guards |= effect != Effect::Allow;
            let why = format!("only the first {MAX_RULES_PER_LIST} {key} rules are used");
            self.warn(origin, why);
        }

        let first = self.rules.len();
        let mut lost_guards = 0;
        for text in texts {
            let Err(misfit) = self.take_rule(origin, text, effect) else {
                continue;
            };
            let rule = format!("the {key} rule {}", quoted(text));
            match misfit {
                Misfit::AbsentTool => self.note(origin, format!("{rule}: zero has no such tool")),
                Misfit::Unusable(why) if effect == Effect::Allow || lost_guards == MAX_NAMED => {
                    self.note(origin, format!("{rule} is not used: {why}"));
                }
                Misfit::Unusable(why) => {
                    lost_guards += 1;
                    self.warn(origin, format!("{rule} is not enforced: {why}"));
                }
            }
        }
        let mut taken = self.rules[first..].iter();
        if taken.any(|rule| rule.is_guard() && matches!(rule.coverage, Coverage::Edit(_))) {
            let why = format!("{key} rules for edits bind the file tools, and not commands");
            self.note(origin, why);
        }
    }

    fn take_rule(
        &mut self,
        origin: &ClaudeOrigin,
        text: &str,
        effect: Effect,
    ) -> Result<(), Misfit> {
        if text.len() > MAX_RULE_BYTES {
            return Err(Misfit::Unusable("it is longer than 4 KiB"));
        }
        // An accent may be typed in one form and stored on disk in the other.
        let mut spellings = BTreeSet::from([text.to_owned()]);
        if effect != Effect::Allow && !text.is_ascii() {
            spellings.extend([text.nfc().collect::<String>(), text.nfd().collect()]);
        }
        for spelling in &spellings {
            for topic in claude_rule::topics(spelling, effect)? {
                let coverage = Coverage::of(topic, effect, &origin.anchors);
                self.rules.push(NamedRule {
                    effect,
                    text: text::one_line(text, MAX_QUOTED_BYTES),
                    file: origin.label.clone(),
                    coverage: coverage.map_err(Misfit::Unusable)?,
                });
            }
        }
        Ok(())
    }

    fn take_folders(&mut self, origin: &ClaudeOrigin, folders: &[String]) {
        let Anchors { root, home, .. } = &origin.anchors;
        for (number, folder) in folders.iter().enumerate() {
            let path = host::absolute_path(root, home, Path::new(folder));
            let why = if origin.standing != Standing::Trusted {
                origin.why_not_whole()
            } else if number >= MAX_RULES_PER_LIST {
                "there are too many"
            } else if path.is_dir() {
                self.add_dirs.push(path);
                continue;
            } else {
                "it is not a folder"
            };
            self.note(
                origin,
                format!("the additional directory {}: {why}", quoted(folder)),
            );
        }
    }

    fn take_hooks(&mut self, origin: &ClaudeOrigin, file: &ClaudeFile, text: String) {
        let has_hooks = !file.hook_events.is_empty();
        if origin.standing == Standing::Trusted {
            if has_hooks {
                self.protected.push(origin.anchors.root.join(HOOKS_FOLDER));
            }
            // One without hooks may still turn the other's on or off.
            if file.error.is_none() {
                let path = origin.path.clone();
                self.hook_files.push(SettingsFile { path, text });
            }
            return;
        }
        let why = origin.why_not_whole();
        if file.disables_hooks {
            self.note(origin, format!("`disableAllHooks`: {why}"));
        }
        if !has_hooks {
            return;
        }
        let is_users_convenience = origin.standing == Standing::User && !file.has_guarding_hooks();
        if file.disables_hooks || is_users_convenience {
            self.note(origin, format!("skipped hooks: {why}"));
        } else {
            self.warn(origin, format!("skipped hooks: {why}"));
        }
    }

    /// For a guard that does not hold, which the user hears of on every run.
    fn warn(&mut self, origin: &ClaudeOrigin, why: String) {
        self.warnings.push(Diagnostic::in_file(&origin.label, &why));
        self.note(origin, why);
    }

    fn note(&mut self, origin: &ClaudeOrigin, why: String) {
        let path = origin.label.clone();
        self.unused.push(Unused { path, why });
    }
}

impl ClaudeOrigin {
    /// A path such as `/src` in the file starts at `source`.
    fn new(path: PathBuf, standing: Standing, source: &Path, workspace: &Workspace) -> Self {
        Self {
            label: workspace.label(&path),
            path,
            standing,
            anchors: Anchors {
                home: resolve_or_keep(workspace.home.clone()),
                source: source.to_owned(),
                root: workspace.root.clone(),
                cwd: workspace.cwd.clone(),
            },
        }
    }

    fn why_not_whole(&self) -> &'static str {
        match self.standing {
            Standing::Trusted | Standing::Untrusted => {
                "this file is not trusted as it is now; review it, then run `zero trust`"
            }
            Standing::Nested => "below the project root, only deny and ask rules count",
            Standing::User => {
                "only the deny and ask rules of this file count; copy the rest to zero's own \
                 settings, or pass --no-other-agents"
            }
        }
    }
}

fn quoted(text: &str) -> String {
    format!("`{}`", text::one_line(text, MAX_QUOTED_BYTES))
}

fn quoted_list(texts: &[String]) -> String {
    let quoted: Vec<String> = texts.iter().map(|text| quoted(text)).collect();
    text::first_few(&quoted, MAX_NAMED)
}

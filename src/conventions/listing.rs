//! One skill or specialist: what its front matter says, and its text.

use std::path::{Path, PathBuf};

use super::{
    catalog::ListingKind,
    cut::cut,
    front_matter::{FrontMatter, HeaderField},
    loader::Loader,
    places::Owner,
    source::SourceFile,
    tool_limits::ToolLimits,
    watch::Watch,
};
use crate::{
    other_agents::skills::{
        FOLDER_VARIABLE, GUARD_KEYS, HIDE_FROM_MODEL_KEY, HINT_KEY, MODEL_NAMES, OFFER_TO_USER_KEY,
        SAME_MODEL,
    },
    protocol::Diagnostic,
    text::{self, frames},
    workspace::Workspace,
};

/// How much of a file is read when it is loaded.
pub(super) const MAX_BODY_BYTES: usize = 256 * 1024;
const MAX_NAME_BYTES: usize = 64;
const MAX_DESCRIPTION_BYTES: usize = 1024;
const MAX_KEYS_NAMED: usize = 12;

/// The keys that zero acts on. A specialist also has those that limit its tools.
pub(super) const SKILL_KEYS: [&str; 5] = [
    "name",
    "description",
    HIDE_FROM_MODEL_KEY,
    OFFER_TO_USER_KEY,
    HINT_KEY,
];
const SPECIALIST_KEYS: [&str; 4] = ["name", "description", "model", HIDE_FROM_MODEL_KEY];

/// What the front matter of a skill or a specialist says.
///
/// The name and the description are each one bounded line. The body is not kept: it is read when
/// it is needed, so it is never out of date.
#[derive(Debug, Clone, PartialEq)]
pub struct Listing {
    pub name: String,
    pub description: String,
    pub path: PathBuf,
    pub(super) owner: Owner,
    /// Whether the model is told of it, and can load it.
    pub(super) is_for_model: bool,
    /// Whether `/NAME` runs it.
    pub(super) is_for_user: bool,
    /// The tools that it may use, as they are written. `None` means all of them.
    pub tools: Option<Vec<String>>,
    pub disallowed_tools: Vec<String>,
    pub model: Option<String>,
}

/// What there is to say about one file's front matter. It lacks only the file's path.
#[derive(Default)]
pub(super) struct HeaderRemarks {
    warnings: Vec<Diagnostic>,
    lenient_warnings: Vec<Diagnostic>,
    unused: Vec<String>,
}

impl Listing {
    fn new(name: &str, description: &str, path: &Path, owner: Owner) -> Self {
        Self {
            // YAML's escapes can spell a tag, and the marks must count toward a list's budget.
            name: text::one_line(&frames::defuse(name), MAX_NAME_BYTES),
            description: text::one_line(&frames::defuse(description), MAX_DESCRIPTION_BYTES),
            path: path.to_owned(),
            owner,
            is_for_model: true,
            is_for_user: true,
            tools: None,
            disallowed_tools: Vec::new(),
            model: None,
        }
    }

    /// A rule that the model loads like a skill.
    pub fn of_rule(source: &SourceFile, description: &str) -> Self {
        let name = source
            .real
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy();
        let name = name.trim_end_matches(".instructions");
        Self::new(name, description, &source.real, Owner::Project)
    }

    /// An error says why the file cannot be used.
    pub(super) fn parse(
        source: &str,
        kind: ListingKind,
        default_name: String,
        path: &Path,
        owner: Owner,
    ) -> Result<(Self, HeaderRemarks), &'static str> {
        let header = FrontMatter::parse(source)?;
        let Some(description) = header.text("description") else {
            return Err("its front matter has no description; add one");
        };
        let name = header.text("name").unwrap_or(default_name);
        let mut listing = Self::new(&name, &description, path, owner);
        let mut remarks = HeaderRemarks::default();
        let mut entries = header.entries();
        listing.read_switches(&entries, &mut remarks);
        match kind {
            ListingKind::Skill => entries.retain(|entry| !entry.is_one_of(&SKILL_KEYS)),
            ListingKind::Specialist => {
                let limit_keys = listing.read_specialist(&header, &mut remarks);
                entries.retain(|entry| {
                    !entry.is_one_of(&SPECIALIST_KEYS) && !limit_keys.contains(&entry.key)
                });
            }
        }
        remarks.name_ignored(&entries);
        Ok((listing, remarks))
    }

    fn read_switches(&mut self, entries: &[HeaderField], remarks: &mut HeaderRemarks) {
        for entry in entries {
            if entry.is_one_of(&[HIDE_FROM_MODEL_KEY]) {
                // Whoever wrote the key most likely meant to hide the skill.
                self.is_for_model &= !remarks.read_switch(entry);
            } else if entry.is_one_of(&[OFFER_TO_USER_KEY]) {
                self.is_for_user &= remarks.read_switch(entry);
            }
        }
    }

    /// Returns the keys that limit its tools.
    fn read_specialist(
        &mut self,
        header: &FrontMatter<'_>,
        remarks: &mut HeaderRemarks,
    ) -> Vec<String> {
        let limits = ToolLimits::of(header);
        self.tools = limits.allowed;
        self.disallowed_tools = limits.barred;
        remarks.warnings = limits.warnings;
        match header.text("model") {
            Some(model) if MODEL_NAMES.contains(&model.as_str()) => remarks.unused.push(format!(
                "`model: {model}` is no model's id, so the run's model is used"
            )),
            model => self.model = model.filter(|model| model != SAME_MODEL),
        }
        if !self.is_for_model {
            remarks.unused.push(format!(
                "`{HIDE_FROM_MODEL_KEY}` hides it, and only the model calls specialists"
            ));
        }
        limits.keys
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Reads the text below the front matter as it is now, cut to `budget`. `workspace` is the one
    /// that conventions are read from.
    pub fn body(&self, workspace: &Workspace, budget: usize) -> Option<String> {
        // The load that listed the file has already given its warnings.
        let mut watch = Watch::default();
        let file =
            Loader::new(workspace, self.owner, &mut watch).read(&self.path, MAX_BODY_BYTES)?;
        let padded = match FrontMatter::parse(&file.text) {
            Ok(header) => header.body_in_place(&file.text),
            // A rule need not have any.
            Err(_) => file.text,
        };
        let padded = padded.replace(FOLDER_VARIABLE, &self.folder().to_string_lossy());
        if padded.trim().len() <= budget {
            return Some(padded.trim().to_owned());
        }
        let kept = cut(&padded, &workspace.display(&self.path), budget);
        Some(kept.text.trim_start().to_owned())
    }
}

impl HeaderRemarks {
    pub(super) fn report(self, label: &str, watch: &mut Watch) {
        for mut warning in self.warnings {
            warning.path = Some(label.into());
            watch.warnings.push(warning);
        }
        for mut warning in self.lenient_warnings {
            warning.path = Some(label.into());
            watch.lenient_warnings.push(warning);
        }
        for why in self.unused {
            watch.note_unused(label.to_owned(), why);
        }
    }

    /// A switch that cannot be read is on.
    fn read_switch(&mut self, entry: &HeaderField) -> bool {
        if let Some(switch) = entry.switch() {
            return switch;
        }
        self.warn(entry, "is neither true nor false, and is taken as true");
        true
    }

    fn name_ignored(&mut self, entries: &[HeaderField]) {
        self.unused.extend(describe_ignored(entries));
        for entry in entries {
            if entry.is_one_of(&GUARD_KEYS) {
                self.warn(entry, "is not enforced here; use hooks.json or --deny");
            }
        }
    }

    fn warn(&mut self, entry: &HeaderField, remark: &str) {
        let warning = Diagnostic::from(format!("`{}` {remark}", entry.key));
        self.lenient_warnings.push(warning.at_line(entry.line));
    }
}

/// Says that these keys do nothing. `None` if there are none.
pub(super) fn describe_ignored(entries: &[HeaderField]) -> Option<String> {
    if entries.is_empty() {
        return None;
    }
    let mut keys = Vec::new();
    for entry in entries {
        keys.push(format!("`{}`", text::one_line(&entry.key, MAX_NAME_BYTES)));
    }
    let keys = text::first_few(&keys, MAX_KEYS_NAMED);
    Some(format!("zero does not act on {keys} in its front matter"))
}

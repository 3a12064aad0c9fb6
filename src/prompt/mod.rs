//! The system prompt.
//!
//! ```text
//! files, git, settings → State ┐
//!           the tools on offer ┴→ SECTIONS → Prompt → text(), once
//!                                                   → update_from(), on each change
//! ```
//!
//! `state` and `instructions` do the I/O, and `sections` does none. Start with `SECTIONS`.
//! Instructions that depend on a path are `scoped`, and `delivery` says when they are sent.

mod budget;
mod deferral;
mod delivery;
mod ecosystem;
mod family;
mod git;
mod instructions;
mod inventory;
mod origin;
mod policy;
mod repo_map;
mod rules;
mod scoped;
mod sections;
mod servers;
mod state;
mod update;

use crate::{
    conventions::Fitted,
    message::ToolSpec,
    protocol::{Findings, Section},
    secrets::Mask,
    text,
};
use delivery::ScopedSection;
use sections::{Inputs, SECTIONS, SectionDefinition};
use update::{TrackedSection, Update};

pub use budget::{Budgets, is_small};
pub use inventory::Inventory;
pub use repo_map::EarlyMap;
pub use scoped::is_scoped;
pub use servers::{ServerOffer, list_names, tools_of};
pub use state::{Approved, State, TargetModel};
pub use update::SectionDigests;

/// The sections that `--no-project` always empties.
const PROJECT_ONLY_SECTIONS: [&str; 2] = ["project_instructions", "memory"];
/// The map changes with most edits, and the model knows of its own. So no update carries it.
const UNTRACKED_SECTION: &str = "repo_map";
/// Reports list this section only where it is present, since scripts know the list without it.
const OPTIONAL_SECTION: &str = "mcp_servers";
/// These sections hold facts and names. They change often, and `--no-project` leaves them.
const FACT_SECTIONS: [&str; 3] = ["session", "workspace", "repo_map"];

/// The system prompt for one state and one set of tools.
///
/// It is plain data. It holds every row of `SECTIONS` in order, the skipped ones too, so that
/// `zero prompt` can explain exactly what a run sends.
#[derive(Debug, Clone)]
pub struct Prompt {
    pub sections: Vec<Section>,
    /// These only ever arrive in an update.
    scoped: Vec<ScopedSection>,
    /// The files of `project_instructions`, in order.
    pub instructions: Vec<Fitted>,
    pub findings: Findings,
}

impl Prompt {
    /// Renders every section. It reads no file.
    pub fn assemble(state: &State, tools: &[ToolSpec]) -> Self {
        let tools: Vec<String> = tools.iter().map(|tool| tool.name.clone()).collect();
        let inputs = Inputs {
            state,
            tools: &tools,
        };
        let instructions = state.instructions.borrow();
        let mut findings = state.findings();
        Self {
            sections: SECTIONS
                .iter()
                .map(|definition| render(definition, &inputs))
                .filter(|section| section.name != OPTIONAL_SECTION || section.skipped.is_none())
                .collect(),
            scoped: instructions.sections(&mut findings),
            instructions: instructions.of_project().cloned().collect(),
            findings,
        }
    }

    /// Joins the sections into the text that the model gets.
    pub fn text(&self) -> String {
        let texts: Vec<&str> = self.present().map(|section| &*section.text).collect();
        texts.join("\n\n")
    }

    /// The names of the sections that `text` joins.
    pub fn names(&self) -> Vec<String> {
        self.present().map(|section| section.name.into()).collect()
    }

    /// What a model knows once it has `text`.
    pub fn digests(&self) -> SectionDigests {
        update::digests(&self.tracked())
    }

    /// A short digest of the prompt that does not depend on the repo map.
    pub fn fingerprint(&self) -> String {
        let mut joined = String::new();
        for (name, digest) in self.digests() {
            joined.push_str(&name);
            joined.push_str(&digest);
        }
        text::short_digest(joined)
    }

    /// Returns the message that brings a model up to date from `digests`, if it is behind.
    pub fn update_from(&self, digests: &SectionDigests) -> Option<Update> {
        let mut current = self.tracked();
        let mut deferred = Vec::new();
        for ScopedSection {
            name,
            text,
            is_deferred,
        } in &self.scoped
        {
            if *is_deferred && digests.contains_key(name) {
                deferred.push(name.as_str());
            } else {
                current.push(TrackedSection { name, text });
            }
        }
        Update::between(digests, &current, &deferred)
    }

    /// Whether a stored system prompt or update holds only this prompt's sections, and facts.
    pub fn accounts_for(&self, stored: &str) -> bool {
        let mut rest = stored.to_owned();
        let in_prompt = self.present().map(|section| &section.text);
        let scoped = self.scoped.iter().map(|section| &section.text);
        for text in in_prompt.chain(scoped) {
            // What is stored has been masked.
            let mut text = text.clone();
            text.mask();
            rest = rest.replacen(&text, "", 1);
        }
        for name in FACT_SECTIONS {
            if let Some((before, inside)) = rest.split_once(&format!("<{name}>\n"))
                && let Some((_, after)) = inside.split_once(&format!("\n</{name}>"))
            {
                rest = format!("{before}{after}");
            }
        }
        let empty_update = say!(context_update, sections = "");
        rest.trim().is_empty() || rest.split_whitespace().eq(empty_update.split_whitespace())
    }

    fn present(&self) -> impl Iterator<Item = &Section> {
        self.sections
            .iter()
            .filter(|section| section.skipped.is_none())
    }

    fn tracked(&self) -> Vec<TrackedSection<'_>> {
        let mut tracked = Vec::new();
        for Section { name, text, .. } in self.present() {
            if *name != UNTRACKED_SECTION {
                tracked.push(TrackedSection { name, text });
            }
        }
        tracked
    }
}

fn render(definition: &SectionDefinition, inputs: &Inputs<'_>) -> Section {
    let text = (definition.text)(inputs);
    let no_project = !inputs.state.settings.prompt.reads_conventions();
    let skipped = if !text.is_empty() {
        None
    } else if no_project && PROJECT_ONLY_SECTIONS.contains(&definition.name) {
        Some("--no-project")
    } else {
        Some(definition.when_empty)
    };
    Section {
        name: definition.name,
        text,
        source: (definition.source)(inputs.state),
        skipped,
    }
}

/// Whether the section with this name can only have come from the project.
pub fn is_only_from_project(section: &str) -> bool {
    PROJECT_ONLY_SECTIONS.contains(&section) || scoped::is_of_project(section)
}

//! Whether a text for the target would reach the model, and reach it whole.

use super::target::TunedFile;
use crate::{
    agent::Depth,
    conventions::FrontMatter,
    embedded::{self, FAMILIES},
    eval::{
        Lab,
        suite::{SuiteTask, Variant},
    },
    failure::{Failure, Result},
    prompt::Budgets,
    protocol::{EventSender, PromptReport},
    text::grouped,
};

/// Put in the target to see whether it shows up in the prompt. No model is sent it.
const MARKER: &str = "zero-tune-marker";
const FAMILY_FOLDER: &str = ".zero/families";

/// What the project's prompt allows of the target.
pub struct PromptFit {
    /// The most bytes that the file may have.
    pub budget: usize,
    /// What the tuner starts from: the file's text or, if it is absent, the text that it replaces.
    pub start: String,
    /// The first request of a trial, under the file as it is.
    pub prompt: PromptReport,
    /// A task of the suite without its setup, for looking at prompts.
    probe: SuiteTask,
}

impl PromptFit {
    /// Fails if no text in the target would reach the model, since tuning it would only cost money.
    pub async fn find(
        lab: &Lab,
        target: &TunedFile,
        task: &SuiteTask,
        events: &EventSender,
    ) -> Result<Self> {
        let probe = task.without_setup();
        let prompt = preview(lab, &probe, &target.as_it_is("current"), events).await?;
        let marked_text = format!("{}{MARKER}\n", front_matter_of(&target.text));
        let marked = preview(
            lab,
            &probe,
            &target.with_text("marked", &marked_text),
            events,
        )
        .await?;
        if !shows_marker(&marked) {
            return Err(unreachable_target(target, &marked));
        }

        let mut start = target.text.clone();
        if target.is_absent() {
            start = replaced_text(target, &prompt, &marked, events);
        }
        Ok(Self {
            budget: Budgets::new(prompt.window, &lab.settings.prompt).file,
            start,
            prompt,
            probe,
        })
    }

    /// Why `text` cannot stand in for `parent`, if it cannot.
    pub async fn objection(
        &self,
        lab: &Lab,
        target: &TunedFile,
        parent: &str,
        text: &str,
        events: &EventSender,
    ) -> Result<Option<String>> {
        if text.trim() == parent.trim() {
            return Ok(Some("the tuner changed nothing".into()));
        }
        if text.len() > self.budget {
            return Ok(Some(format!(
                "the tuner's text has {} bytes, and the file's budget is {}",
                grouped(text.len() as u64),
                grouped(self.budget as u64)
            )));
        }
        // Front matter holds settings, which a model that reads traces must not choose.
        if front_matter_of(text) != front_matter_of(parent) {
            return Ok(Some("the tuner changed the front matter".into()));
        }

        let variant = target.with_text("revision", text);
        let prompt = match preview(lab, &self.probe, &variant, events).await {
            Ok(prompt) => prompt,
            Err(Failure::Usage(why)) => return Ok(Some(why)),
            Err(failure) => return Err(failure),
        };
        // With its imports, or beside the rest of the chain, it may not fit after all.
        if cut_files(&prompt) > cut_files(&self.prompt) {
            let why = "with the tuner's text, the instructions are over their budget";
            return Ok(Some(why.into()));
        }
        Ok(None)
    }
}

/// Whether `text` is a family file with settings, which hold only while its digest is trusted.
pub fn needs_trust(target: &TunedFile, text: &str) -> bool {
    target.path.starts_with(FAMILY_FOLDER) && !front_matter_of(text).is_empty()
}

/// Unlike `Preview::take`, this opens no session, which would repeat its warnings for every text.
async fn preview(
    lab: &Lab,
    task: &SuiteTask,
    variant: &Variant,
    events: &EventSender,
) -> Result<PromptReport> {
    let mut stage = lab.stage(task, variant).await?;
    // The rehearsal has given these already.
    stage.settings.warnings.clear();
    let settings = stage.settings.clone();
    let report = lab.runtime.preview(settings, Depth::Project, events).await;
    stage.copy.remove().await;
    report
}

/// With its last line end. Empty if there is none.
fn front_matter_of(text: &str) -> &str {
    match FrontMatter::parse(text) {
        Ok(_) => &text[..FrontMatter::length_in(text)],
        Err(_) => "",
    }
}

fn shows_marker(prompt: &PromptReport) -> bool {
    let mut scoped = prompt.conventions.scoped.iter();
    prompt.text.contains(MARKER) || scoped.any(|scoped| scoped.file.text.contains(MARKER))
}

fn cut_files(prompt: &PromptReport) -> usize {
    let files = prompt.instructions.iter();
    files.filter(|file| file.truncated).count()
}

fn unreachable_target(target: &TunedFile, marked: &PromptReport) -> Failure {
    let label = target.label();
    let mut unused = marked.findings.unused.iter();
    let why = match unused.find(|unused| unused.path == label) {
        Some(unused) => format!(" ({})", unused.why),
        None => String::new(),
    };
    if let Some(link) = &target.link {
        return Failure::Usage(format!(
            "{label} does not reach the model in a trial{why}; trials copy the last commit, so \
             commit the link {link}"
        ));
    }
    let family = match &marked.family {
        Some(name) => format!(", such as {FAMILY_FOLDER}/{name}.md for this model"),
        None => String::new(),
    };
    Failure::Usage(format!(
        "{label} does not reach the model in a trial{why}; name with --target a file that \
         does{family}"
    ))
}

/// A new AGENTS.md hides the CLAUDE.md beside it, and a new family file the built-in text. Starting
/// from nothing would throw those away.
fn replaced_text(
    target: &TunedFile,
    without: &PromptReport,
    with: &PromptReport,
    events: &EventSender,
) -> String {
    let label = target.label();
    for file in &without.conventions.in_prompt {
        let mut remaining = with.conventions.in_prompt.iter();
        if !remaining.any(|other| other.path == file.path) {
            let hidden = &file.path;
            events.notice(format!(
                "A new {label} takes the place of {hidden}, so it starts from that text. To tune \
                 {hidden} itself, pass --target {hidden}."
            ));
            return format!("{}\n", file.text.trim_end());
        }
    }

    let name = target.path.file_stem().unwrap_or_default();
    if target.path.starts_with(FAMILY_FOLDER)
        && let Some(file) = embedded::markdown(&FAMILIES, &name.to_string_lossy())
        && let Ok(built_in) = FrontMatter::parse(file)
        && !built_in.body.is_empty()
    {
        let tools: Vec<String> = with.tools.iter().map(|tool| tool.name.clone()).collect();
        return format!("{}\n", embedded::for_tools(built_in.body, &tools));
    }
    String::new()
}

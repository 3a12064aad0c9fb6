//! Looking at the prompt that each variant of an ablation leads to, before any model is called.

use std::path::{Path, PathBuf};

use super::{Ablation, refusal};
use crate::{
    eval::{
        lab::Lab,
        preview::Preview,
        suite::{Suite, SuiteTask, Variant},
    },
    failure::Result,
    protocol::{EventSender, PromptReport},
    text::estimate_tokens,
};

impl Ablation {
    /// Finds the tokens of each part, and sees to it that nothing else takes a part's place.
    pub async fn inspect(
        &mut self,
        lab: &Lab,
        suite: &mut Suite,
        events: &EventSender,
    ) -> Result<()> {
        let (Some(task), [current, others @ ..]) =
            (suite.tasks.first(), suite.variants.as_mut_slice())
        else {
            return Ok(());
        };
        let task = task.without_setup();
        let whole = prompt_under(lab, &task, current).await?;
        for (part, variant) in self.parts.iter_mut().zip(others) {
            events.activity(format!("reading the prompt {}", variant.name));
            let prompt = prompt_with_no_stand_in(lab, &task, variant, &whole).await?;
            part.request_tokens = tokens_of(&whole) - tokens_of(&prompt);
        }
        self.check_reach(lab, &whole)
    }

    fn check_reach(&self, lab: &Lab, whole: &PromptReport) -> Result<()> {
        let label = self.file.to_string_lossy();
        let mut instructions = whole.instructions.iter();
        if instructions.any(|file| file.path == label && file.truncated) {
            lab.warn(format!(
                "{label} is cut to fit the prompt, so leaving out a section lets later text in, \
                 and the figures are for that exchange"
            ));
        }
        if self.parts.iter().any(|part| part.request_tokens != 0) {
            return Ok(());
        }
        let mut unused = whole.findings.unused.iter();
        if let Some(unused) = unused.find(|unused| unused.path == label) {
            let why = format!(
                "it does not reach the prompt: {}; `zero prompt --explain` lists the files that do",
                unused.why
            );
            return Err(refusal(&self.file, why));
        }
        // A deeper file, a rule for some paths or a skill is sent later, and is worth measuring.
        lab.warn(format!(
            "{label} does not reach the prompt at the start of a trial, so it counts only where \
             the agent comes to read it"
        ));
        Ok(())
    }
}

/// zero passes over an empty AGENTS.md, and reads the next name, such as CLAUDE.md. That would
/// compare two files with each other, so the variant empties each one that turns up.
async fn prompt_with_no_stand_in(
    lab: &Lab,
    task: &SuiteTask,
    variant: &mut Variant,
    whole: &PromptReport,
) -> Result<PromptReport> {
    loop {
        let prompt = prompt_under(lab, task, variant).await?;
        let Some(stand_in) = find_stand_in(&prompt, whole, variant) else {
            return Ok(prompt);
        };
        lab.warn(format!(
            "variant `{}` empties {} too, which would otherwise take the place of what is left out",
            variant.name,
            stand_in.display()
        ));
        variant.files.push((stand_in, Vec::new()));
    }
}

/// An instruction file of the copy that is in `prompt` only because `variant` lacks something.
fn find_stand_in(
    prompt: &PromptReport,
    whole: &PromptReport,
    variant: &Variant,
) -> Option<PathBuf> {
    for file in &prompt.instructions {
        let path = Path::new(&file.path);
        let is_new = whole.instructions.iter().all(|old| old.path != file.path);
        let is_varied = variant.files.iter().any(|(varied, _)| varied == path);
        if is_new && !is_varied && path.is_relative() && !path.starts_with("..") {
            return Some(path.to_owned());
        }
    }
    None
}

async fn prompt_under(lab: &Lab, task: &SuiteTask, variant: &Variant) -> Result<PromptReport> {
    let stage = lab.stage(task, variant).await?;
    // The session's warnings are left to the rehearsal, which gets the same ones.
    let preview = Preview::take(lab, &stage, |_| {}).await;
    stage.copy.remove().await;
    Ok(preview?.prompt)
}

fn tokens_of(prompt: &PromptReport) -> i64 {
    estimate_tokens(&prompt.text) as i64
}

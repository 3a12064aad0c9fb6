//! Trying all of a trial that needs no model, before any money is spent.

use std::path::{Path, PathBuf};

use futures_util::{StreamExt, stream};

use super::{
    editable,
    lab::{Lab, Stage},
    likeness::Likeness,
    preview::Preview,
    seal::program_folders,
    suite::{Suite, SuiteTask, Variant, fault, require_no_faults},
};
use crate::{
    blocking,
    failure::{Failure, Result},
    protocol::{EventSender, Mode, PromptReport},
    settings::{ModelChoice, trust},
    workspace::resolve_or_keep,
};

/// The names that a variant most likely means as the project's instructions.
const INSTRUCTION_FILES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", "ZERO.md"];

/// A check with one of these gives another result on a sealed copy than on the project.
const COUNTS_COMMITS: [&str; 4] = ["HEAD~", "HEAD^", "git rev-list", "git stash pop"];

/// What the rehearsal of one task under one variant has found.
struct Rehearsed {
    choice: ModelChoice,
    /// `provider/model`.
    origin: String,
    likeness: Likeness,
}

/// Rehearses each task under the first variant, and each variant with the first task. Returns the
/// `provider/model` of each distinct choice of model, or else every fault that it has found.
pub async fn rehearse_all(lab: &Lab, suite: &Suite, events: &EventSender) -> Result<Vec<String>> {
    let mut plan = Vec::new();
    let mut replaced = Vec::new();
    for (index, variant) in suite.variants.iter().enumerate() {
        let task_count = if index == 0 { usize::MAX } else { 1 };
        for task in suite.tasks.iter().take(task_count) {
            plan.push((task, variant));
        }
        replaced.extend(variant.files.iter().map(|(path, _)| path.clone()));
    }
    replaced.sort();
    replaced.dedup();

    // The results come in the order of the plan, on which the evaluation's key depends.
    let mut rehearsals = stream::iter(&plan)
        .map(|(task, variant)| {
            events.activity(format!("checking {} under {}", task.name, variant.name));
            rehearse(lab, task, variant, &replaced)
        })
        .buffered(lab.jobs.get());
    let mut faults = Vec::new();
    let mut results = Vec::new();
    while let Some(result) = rehearsals.next().await {
        match result {
            Ok(rehearsed) => results.push(rehearsed),
            Err(failure @ Failure::Usage(_)) => faults.push(failure),
            Err(failure) => return Err(failure),
        }
    }
    require_no_faults(faults)?;

    warn_of_idle_variants(lab, suite, &results);
    warn_of_editable_installs(lab, &suite.tasks).await;
    let mut choices = Vec::new();
    let mut origins = Vec::new();
    for rehearsed in results {
        if !choices.contains(&rehearsed.choice) {
            choices.push(rehearsed.choice);
            origins.push(rehearsed.origin);
        }
    }
    Ok(origins)
}

/// Fails where a trial could not start, and warns of what would make its result meaningless.
async fn rehearse(
    lab: &Lab,
    task: &SuiteTask,
    variant: &Variant,
    replaced: &[PathBuf],
) -> Result<Rehearsed> {
    let stage = lab.stage(task, variant).await?;
    let preview = Preview::take(lab, &stage, |warning| lab.warn(warning)).await;
    let Preview { origin, prompt } = match preview {
        Err(Failure::Usage(why)) => return Err(fault(&variant.place, why)),
        other => other?,
    };
    warn_of_useless_files(lab, &stage.copy.root, variant, &prompt);
    let likeness = Likeness::of(&stage, &prompt, &origin, replaced).await;
    try_check(lab, &stage, task).await;
    warn_of_broken_seal(lab, &stage, variant);
    stage.copy.remove().await;
    Ok(Rehearsed {
        choice: stage.settings.model,
        origin,
        likeness,
    })
}

/// `results` has those of the first variant, and then one for each other variant.
fn warn_of_idle_variants(lab: &Lab, suite: &Suite, results: &[Rehearsed]) {
    let (Some(first), Some(baseline)) = (suite.variants.first(), results.first()) else {
        return;
    };
    let others = results.iter().skip(suite.tasks.len());
    for (variant, rehearsed) in suite.variants.iter().skip(1).zip(others) {
        if let Some(warning) = rehearsed
            .likeness
            .warning(variant, first, &baseline.likeness)
        {
            lab.warn(warning);
        }
    }
}

fn warn_of_broken_seal(lab: &Lab, stage: &Stage, variant: &Variant) {
    if stage.settings.permissions.mode == Mode::Full {
        lab.warn(format!(
            "the trials of `{}` are not sealed: under --mode full, commands can read the suite, \
             your checkout and its history",
            variant.name
        ));
    }
    if lab.lacks_full_sandbox.get() {
        lab.warn(
            "trials are not fully sealed without the full sandbox: commands may be able to read \
             other trials' copies, the suite, your checkout and its history",
        );
    }
}

/// Looks at the environments that are on `PATH`, and at the checkout's own that a task names.
async fn warn_of_editable_installs(lab: &Lab, tasks: &[SuiteTask]) {
    let root = lab.settings.workspace.root.clone();
    let mut tasks: Vec<&SuiteTask> = tasks.iter().filter(|task| task.dir.is_none()).collect();
    // What is on this path comes before any install.
    tasks.retain(|task| !task.check.contains("PYTHONPATH="));
    if tasks.is_empty() {
        return;
    }
    let mut environments = Vec::new();
    for folder in program_folders(&lab.settings.host) {
        environments.extend(folder.parent().map(Path::to_owned));
    }
    for ignored in lab.seal.get().iter().flat_map(|seal| &seal.ignored) {
        let folder = root.join(ignored);
        let name = folder.to_string_lossy();
        let mut commands = tasks
            .iter()
            .flat_map(|task| task.setup.iter().chain([&task.check]));
        if commands.any(|command| command.contains(&*name)) {
            environments.push(folder);
        }
    }
    let found = blocking::run(move || {
        let mut environments = environments.iter();
        environments.find_map(|folder| editable::find(folder, &root))
    });
    if let Some(install) = found.await {
        lab.warn(format!(
            "{} leads to your checkout, so a check may test that in place of the trial's copy; \
             install the project in `setup`, or put the copy first, as with PYTHONPATH=src",
            install.display()
        ));
    }
}

fn warn_of_useless_files(lab: &Lab, root: &Path, variant: &Variant, prompt: &PromptReport) {
    let name = &variant.name;
    for (path, content) in &variant.files {
        // A file may reach the prompt through a link, under another name.
        let real = resolve_or_keep(root.join(path));
        let mut sent = prompt.instructions.iter();
        let is_sent = sent.any(|file| resolve_or_keep(root.join(&file.path)) == real);
        let path = path.to_string_lossy();
        let holds_instructions =
            INSTRUCTION_FILES.contains(&&*path) && !content.trim_ascii().is_empty();
        if holds_instructions && !is_sent {
            lab.warn(format!(
                "variant `{name}`: {path} does not reach the prompt; another file comes first"
            ));
        }
        let unused = &prompt.findings.unused;
        if path.starts_with(".zero/families/")
            && let Some(unused) = unused.iter().find(|unused| unused.path == path)
        {
            lab.warn(format!(
                "variant `{name}`: {path} is not used: {}",
                unused.why
            ));
        }
        if [trust::CONFIG, trust::HOOKS, trust::MCP].contains(&&*path) {
            lab.warn(format!(
                "variant `{name}` replaces {path}, so its copies are not trusted; prefer `flags`"
            ));
        }
    }
}

/// A check must fail before the agent has worked, and must be able to pass afterwards.
async fn try_check(lab: &Lab, stage: &Stage, task: &SuiteTask) {
    let name = &task.name;
    let mut words = COUNTS_COMMITS.iter();
    if task.dir.is_none()
        && let Some(words) = words.find(|words| task.check.contains(*words))
    {
        lab.warn(format!(
            "the check of task `{name}` uses `{words}`, but the seal adds one commit to the \
             history and keeps no stash; name commits by their ids"
        ));
    }
    match lab.check(stage, task, "").await {
        Ok(()) => lab.warn(format!(
            "the check of task `{name}` passes before the agent runs, so a pass may show nothing"
        )),
        Err(why) if why.lacks_a_program() => {
            lab.warn(format!("the check of task `{name}` may never pass: {why}"));
        }
        Err(_) => {}
    }
}

//! Making a sealed copy for a trial, and opening it again for the check.

use std::{
    io,
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use super::{
    commit::FixCommit,
    copy::ProjectCopy,
    file_set::{FileSet, is_reached_directly},
    history::{self, WithheldHistory},
    lab::Lab,
    seal::{self, Seal},
    suite::{SuiteTask, Variant, fault},
    today,
};
use crate::{
    blocking,
    failure::Result,
    files::FileState,
    settings::{Settings, open_workspace},
    workspace::{Enclosures, resolve_or_keep},
};

/// A copy that is ready for the agent, and the settings that hold in it.
///
/// The copy has one commit, with all its files as they are, and the settings close every other
/// place that may hold the answer. What the check needs is kept aside until `unseal`.
pub struct Stage {
    pub copy: ProjectCopy,
    pub settings: Settings,
    /// A check may read the checkout, since it may call a script there, and needs git's objects.
    check_settings: Settings,
    withheld: Arc<Withheld>,
}

/// What the agent does not get, and the check does.
struct Withheld {
    history: WithheldHistory,
    tests: FileSet,
    /// The suite, if the copy had it.
    hidden: FileSet,
}

impl Lab {
    /// Copies the project, runs the task's `setup`, lays the variant's files over it, and seals it.
    pub(super) async fn stage(&self, task: &SuiteTask, variant: &Variant) -> Result<Stage> {
        let seal = self.seal().await.map_err(|why| fault(&task.place, why))?;
        let copied = self.copy_for(task, seal).await;
        let (copy, tests) = copied.map_err(|why| fault(&task.place, why))?;
        if let Some(setup) = &task.setup {
            let settings = self.settings_in(&copy, task, variant)?;
            if let Err(why) = self.run_command(&copy, settings, setup, true, "").await {
                return Err(fault(&task.place, format!("its setup failed: {why}")));
            }
            // The agent would be told that its first command made these.
            copy.scratch.take_new_entries();
        }
        let laid = copy.lay_over(&variant.files);
        let laid = laid.map_err(|why| fault(&variant.place, why))?;
        // Read again, since the setup and the variant may have changed the settings' files. It is
        // done while the copy has the ref that `--project-from` names.
        let mut settings = self.settings_in(&copy, task, variant)?;

        let hidden = Vec::from_iter(task.suite.clone().map(resolve_or_keep));
        let withheld = self.withhold(&copy, task, &hidden, &laid, tests).await;
        let withheld = withheld.map_err(|why| fault(&task.place, why))?;

        // The check runs the agent's code, which must not reach other copies or the old repository.
        let mut check_settings = settings.clone();
        seal::restrict(&mut check_settings, |denied| {
            denied.enclosures = Enclosures {
                closed: vec![self.copies.path().to_owned()],
                open: vec![copy.folder().to_owned(), withheld.history.objects()],
            };
        });
        seal.apply(&mut settings, task, copy.folder(), &hidden);
        Ok(Stage {
            copy,
            settings,
            check_settings,
            withheld: Arc::new(withheld),
        })
    }

    /// Makes the changes of the task's commit in the stage's files, as the reference solution.
    pub(super) async fn apply_fix(&self, stage: &Stage, task: &SuiteTask) -> Result<(), String> {
        let name = task.commit.as_ref().ok_or("it has no `commit`")?;
        let FixCommit { id, parent } = self.fix_named(name).await?;
        let project = &self.settings.workspace.root;
        let diff = format!("diff-tree -r -z --name-only --ignore-submodules {parent} {id}");
        let kept = format!("{diff} --diff-filter=d");
        let kept = self.git.list_paths(project, &kept).await?;
        let deleted = format!("{diff} --diff-filter=D");
        let deleted = self.git.list_paths(project, &deleted).await?;

        let repository = &stage.withheld.history.folder;
        let mut files = stage.copy.export(&self.git, repository, &id, &kept).await?;
        for path in deleted {
            files.insert(path, FileState::Absent);
        }
        let root = stage.copy.root.clone();
        let laid = blocking::run(move || files.lay_on(&root)).await;
        laid.map_err(|error| error.to_string())
    }

    async fn seal(&self) -> Result<&Seal, String> {
        let surveying = async || Seal::survey(&self.git, &self.settings, self.copies.path()).await;
        let seal = self.seal.get_or_try_init(surveying).await?;
        for warning in &seal.warnings {
            self.warn(warning.clone());
        }
        Ok(seal)
    }

    /// Returns the copy as the setup finds it, and the task's `tests`.
    async fn copy_for(
        &self,
        task: &SuiteTask,
        seal: &Seal,
    ) -> Result<(ProjectCopy, FileSet), String> {
        let copy = ProjectCopy::create_in(self.copies.path())?;
        let project = &self.settings.workspace.root;
        let mut tests = FileSet::default();
        if let Some(dir) = &task.dir {
            if !dir.is_dir() {
                return Err(format!("`dir`: {} is not a folder", dir.display()));
            }
            copy.import(&self.git, dir).await?;
        } else if let Some(name) = &task.commit {
            let fix = self.fix_named(name).await?;
            copy.check_out(&self.git, project, &fix.parent).await?;
            tests = self.tests_of(&copy, task, &fix).await?;
            self.lay_today_on(&copy, seal).await?;
        } else if let Some(commit) = self.commit.get() {
            copy.check_out(&self.git, project, commit).await?;
        } else {
            return Err("it has no `dir`, and there is no commit to copy".into());
        }
        Ok((copy, tests))
    }

    /// A name such as `HEAD` means the same commit for the whole evaluation.
    async fn fix_named(&self, name: &str) -> Result<FixCommit, String> {
        if let Some(fix) = self.fixes.borrow().get(name) {
            return Ok(fix.clone());
        }
        let fix = FixCommit::find(&self.git, &self.settings.workspace.root, name).await?;
        self.fixes.borrow_mut().insert(name.to_owned(), fix.clone());
        Ok(fix)
    }

    async fn tests_of(
        &self,
        copy: &ProjectCopy,
        task: &SuiteTask,
        fix: &FixCommit,
    ) -> Result<FileSet, String> {
        let repository = copy.root.join(".git");
        let exported = copy
            .export(&self.git, &repository, &fix.id, &task.tests)
            .await;
        // git takes a path that only the parent has as one to delete, so each is looked for.
        for path in &task.tests {
            if exported
                .as_ref()
                .is_ok_and(|tests| tests.has_file_under(path))
            {
                continue;
            }
            let object = PathBuf::from(format!("{}:{}", fix.id, path.display()));
            if self
                .git
                .run(&copy.root, "cat-file -e", &[&object])
                .await
                .is_err()
            {
                return Err(format!(
                    "`tests`: the commit has no {}; name a file or folder from the project's root",
                    path.display()
                ));
            }
        }
        exported.map_err(|why| format!("`tests`: {why}"))
    }

    async fn lay_today_on(&self, copy: &ProjectCopy, seal: &Seal) -> Result<(), String> {
        let today = self.today.get_or_try_init(|| self.read_today(seal)).await?;
        let today = Arc::clone(today);
        let tracked = self.git.list_paths(&copy.root, "ls-files -z").await?;
        let root = copy.root.clone();
        let laid = blocking::run(move || today::lay_on(&today, &root, tracked)).await;
        laid.map_err(|error| format!("cannot put in today's instruction files: {error}"))
    }

    async fn read_today(&self, seal: &Seal) -> Result<Arc<FileSet>, String> {
        let checkout = Arc::clone(&self.settings.workspace);
        let list = "ls-files -z --cached --others --exclude-standard";
        let mut listed = self.git.list_paths(&checkout.root, list).await?;
        listed.extend_from_slice(&seal.ignored);
        match blocking::run(move || today::read(&checkout, listed)).await {
            Ok(today) => Ok(Arc::new(today)),
            Err(error) => Err(format!("cannot read today's instruction files: {error}")),
        }
    }

    /// Takes the `hidden` paths and the history out of the copy. `laid` are the variant's files.
    async fn withhold(
        &self,
        copy: &ProjectCopy,
        task: &SuiteTask,
        hidden: &[PathBuf],
        laid: &[PathBuf],
        tests: FileSet,
    ) -> Result<Withheld, String> {
        let original = match &task.dir {
            Some(dir) => resolve_or_keep(dir.clone()),
            None => self.settings.workspace.root.clone(),
        };
        let mut paths = Vec::new();
        for path in hidden {
            if let Ok(inside) = path.strip_prefix(&original)
                && inside.file_name().is_some()
            {
                paths.push(inside.to_owned());
            }
        }
        let root = copy.root.clone();
        let hidden = blocking::run(move || take_out(&root, &paths)).await;
        let hidden = hidden.map_err(|error| format!("cannot hide the suite: {error}"))?;
        let has_past = task.dir.is_none();
        let history =
            WithheldHistory::take_from(&self.git, &copy.root, copy.vault(), laid, has_past).await?;
        Ok(Withheld {
            history,
            tests,
            hidden,
        })
    }

    /// A copy of the project is worked in from the same folder as the original, and shares the
    /// original's trust.
    fn settings_in(
        &self,
        copy: &ProjectCopy,
        task: &SuiteTask,
        variant: &Variant,
    ) -> Result<Settings> {
        let original = &self.settings;
        let mut cwd = copy.root.clone();
        if task.dir.is_none()
            && let Ok(below) = original
                .workspace
                .cwd
                .strip_prefix(&original.workspace.root)
            && copy.root.join(below).is_dir()
        {
            cwd = copy.root.join(below);
        }
        let flags = variant.flags.clone().over(self.flags.clone());
        let workspace = open_workspace(&original.host, Some(&cwd))?;
        let host = Rc::clone(&original.host);
        let mut settings = Settings::load_in(host, flags, workspace, original.store.clone())
            .map_err(|why| fault(&variant.place, why))?;
        let files = variant.files.iter();
        settings.prompt.variant_files = files.map(|(path, _)| path.clone()).collect();
        if settings.model.fallback.take().is_some() {
            self.warn("--fallback-model is not used, since a score must be one model's");
        }
        Ok(settings)
    }
}

impl Stage {
    /// Puts back all that was withheld, and returns the settings for the check.
    pub(super) async fn unseal(&self) -> io::Result<Settings> {
        let withheld = Arc::clone(&self.withheld);
        let root = self.copy.root.clone();
        blocking::run(move || withheld.put_back(&root)).await?;
        Ok(self.check_settings.clone())
    }
}

impl Withheld {
    fn put_back(&self, root: &Path) -> io::Result<()> {
        self.history.give_back(root)?;
        self.hidden.lay_on(root)?;
        // They are not in the copy's commit, and must not look like the agent's work.
        history::exclude(root, self.hidden.iter().map(|(path, _)| path))?;
        self.tests.lay_on(root)
    }
}

/// Removes `paths` from the copy at `root`, and returns what they held.
fn take_out(root: &Path, paths: &[PathBuf]) -> io::Result<FileSet> {
    let mut taken = FileSet::default();
    let mut removals = FileSet::default();
    for path in paths {
        let absolute = root.join(path);
        if is_reached_directly(&absolute) && absolute.symlink_metadata().is_ok() {
            taken.read_tree(root, path)?;
            removals.insert(path, FileState::Absent);
        }
    }
    removals.lay_on(root)?;
    Ok(taken)
}

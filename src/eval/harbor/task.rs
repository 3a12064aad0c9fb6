//! Writing the folder of one task.

use std::{
    fs,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::Path,
};

use super::{archive::Archiver, needs::Needs};
use crate::{
    eval::{
        commit::FixCommit,
        lab::Lab,
        stage::Stage,
        suite::{SuiteTask, Variant, fault},
    },
    failure::Result,
    text::first_few,
};

const DOCKERFILE: &str = include_str!("Dockerfile");
const PREPARE_SCRIPT: &str = include_str!("prepare.sh");
const TEST_SCRIPT: &str = include_str!("test.sh");
const LAY_OVER_SCRIPT: &str = include_str!("lay_over.sh");

/// Where the scripts put the project.
const PROJECT_FOLDER: &str = "/app";
/// What a setup and a check have in a trial. Harbor's own limit is ten minutes.
const COMMAND_TIMEOUT_SECONDS: f64 = 1800.0;
const MAX_NAMED_ITEMS: usize = 5;

/// The image for a project with this file. The first that fits is taken.
const IMAGES: [(&str, &str); 4] = [
    ("pyproject.toml", DEFAULT_IMAGE),
    ("Cargo.toml", "rust:1"),
    ("go.mod", "golang:1"),
    ("package.json", "node:22"),
];
const DEFAULT_IMAGE: &str = "python:3.12";

/// A task, and the sealed copy from which its folder is written.
struct Export<'a> {
    lab: &'a Lab,
    task: &'a SuiteTask,
    stage: &'a Stage,
    folder: &'a Path,
    /// The setup, unless it has already run in the copy.
    image_setup: Option<String>,
}

/// A setup runs when the image is built, so that what it installs fits the container. One that
/// needs the history or this machine runs now, as in a trial, and its result is exported.
pub async fn write(lab: &Lab, task: &SuiteTask, folder: &Path) -> Result<()> {
    let mut staged = task.clone();
    let mut image_setup = None;
    if let Some(setup) = &task.setup
        && Needs::of(lab, setup, task.dir.is_none()).await.is_empty()
    {
        image_setup = staged.setup.take();
    }
    let variant = Variant {
        place: task.place.clone(),
        ..Variant::default()
    };
    let stage = lab.stage(&staged, &variant).await?;
    let export = Export {
        lab,
        task,
        stage: &stage,
        folder,
        image_setup,
    };
    let written = export.write_all().await;
    stage.copy.remove().await;
    written.map_err(|why| fault(&task.place, why))
}

impl Export<'_> {
    async fn write_all(&self) -> Result<(), String> {
        self.write_file("task.toml", self.config()?)?;
        self.write_file("instruction.md", self.instruction())?;
        self.write_environment().await?;
        self.write_check().await?;
        self.write_commit().await
    }

    fn write_file(&self, name: &str, content: impl AsRef<[u8]>) -> Result<(), String> {
        let path = self.folder.join(name);
        let mode = if name.ends_with(".sh") { 0o755 } else { 0o644 };
        fs::create_dir_all(path.parent().unwrap_or(self.folder))
            .and_then(|()| fs::write(&path, content))
            .and_then(|()| fs::set_permissions(&path, fs::Permissions::from_mode(mode)))
            .map_err(|error| format!("cannot write {name}: {error}"))
    }

    fn warn(&self, why: String) {
        self.lab.warn(format!("{}: {why}", self.task.place));
    }

    /// Where the agent and the commands start, from the project's root.
    fn workdir(&self) -> Result<&str, String> {
        let cwd = &self.stage.settings.workspace.cwd;
        let below = cwd.strip_prefix(&self.stage.copy.root).ok();
        let below = below.and_then(Path::to_str);
        below.ok_or_else(|| "the name of the working folder is not UTF-8".into())
    }

    fn config(&self) -> Result<String, String> {
        let name = self.task.name.as_str();
        let workdir = format!("{PROJECT_FOLDER}/{}", self.workdir()?);
        let workdir = workdir.trim_end_matches('/');
        let config = toml::toml! {
            schema_version = "1.4"

            [metadata]
            zero_task = name

            [environment]
            build_timeout_sec = COMMAND_TIMEOUT_SECONDS
            workdir = workdir

            [verifier]
            timeout_sec = COMMAND_TIMEOUT_SECONDS
        };
        toml::to_string(&config).map_err(|error| error.to_string())
    }

    /// Harbor drops opening comments that have the word "canary", unless a blank line comes first.
    fn instruction(&self) -> String {
        let prompt = &self.task.prompt;
        let first_line = prompt.lines().next().unwrap_or_default();
        if first_line.to_lowercase().contains("canary") {
            return format!("\n{prompt}");
        }
        prompt.clone()
    }

    async fn write_environment(&self) -> Result<(), String> {
        let dockerfile = DOCKERFILE.replace("{image}", self.image());
        self.write_file("environment/Dockerfile", &dockerfile)?;
        self.write_file("environment/prepare.sh", PREPARE_SCRIPT)?;
        if let Some(setup) = &self.image_setup {
            self.write_file("environment/setup", setup)?;
            self.write_file("environment/workdir", self.workdir()?)?;
        } else if self.task.setup.is_some() {
            let why = "its setup needs the project's history or a path on this machine, so it \
                       ran here, and only the files that it left in the project are exported";
            self.warn(why.into());
        }
        self.write_what_git_lacks().await?;
        let archiver = Archiver::of(&self.lab.git, &self.stage.copy.root).await?;
        let file = self.folder.join("environment/project.tar");
        archiver.pack("HEAD", &[], &file).await
    }

    fn image(&self) -> &'static str {
        for folder in [&self.stage.settings.workspace.cwd, &self.stage.copy.root] {
            for (marker, image) in IMAGES {
                if folder.join(marker).exists() {
                    return image;
                }
            }
        }
        DEFAULT_IMAGE
    }

    /// A commit has no place for empty folders, ignored files, or the content of a submodule.
    async fn write_what_git_lacks(&self) -> Result<(), String> {
        let root = &self.stage.copy.root;
        let git = &self.lab.git;
        let untracked = "ls-files -z --others --exclude-standard --directory";
        let mut folders = Vec::new();
        for folder in git.list_paths(root, untracked).await? {
            folders.extend_from_slice(folder.as_os_str().as_bytes());
            folders.push(0);
        }
        if !folders.is_empty() {
            self.write_file("environment/folders", folders)?;
        }

        let mut lost = git
            .list_paths(root, &format!("{untracked} --ignored"))
            .await?;
        let tracked = git.list_paths(root, "ls-files -z").await?;
        lost.extend(
            tracked
                .into_iter()
                .filter(|path| is_repository(&root.join(path))),
        );
        if !lost.is_empty() {
            let names: Vec<String> = lost.iter().map(|path| path.display().to_string()).collect();
            self.warn(format!(
                "ignored files and submodules are not exported ({}); make them in \
                 environment/Dockerfile",
                first_few(&names, MAX_NAMED_ITEMS)
            ));
        }
        Ok(())
    }

    async fn write_check(&self) -> Result<(), String> {
        self.write_file("tests/test.sh", TEST_SCRIPT)?;
        self.write_file("tests/check", &self.task.check)?;
        self.write_file("tests/workdir", self.workdir()?)?;

        let needs = Needs::of(self.lab, &self.task.check, self.task.dir.is_none()).await;
        if !needs.history.is_empty() {
            self.warn(format!(
                "its check seems to need the project's history ({}), and only commits that it \
                 names by id are exported",
                first_few(&needs.history, MAX_NAMED_ITEMS)
            ));
        }
        if !needs.paths.is_empty() {
            self.warn(format!(
                "its check names paths on this machine ({}); put them in the image, or change \
                 tests/check",
                first_few(&needs.paths, MAX_NAMED_ITEMS)
            ));
        }
        let suite = self.task.suite.as_deref().and_then(Path::file_name);
        if suite.is_some_and(|name| self.task.check.contains(&*name.to_string_lossy())) {
            self.warn("its check seems to read the suite, which is not exported".into());
        }
        if needs.commits.is_empty() {
            return Ok(());
        }
        let archiver = Archiver::of(&self.lab.git, &self.lab.settings.workspace.root).await?;
        let store = self.folder.join("tests/commits");
        archiver.pack_commits(&needs.commits, &store).await
    }

    /// The hidden tests and the solution. Harbor uploads neither while an agent works.
    async fn write_commit(&self) -> Result<(), String> {
        let Some(revision) = &self.task.commit else {
            return Ok(());
        };
        let root = &self.lab.settings.workspace.root;
        let FixCommit { id: commit, parent } =
            FixCommit::find(&self.lab.git, root, revision).await?;
        let archiver = Archiver::of(&self.lab.git, root).await?;

        if !self.task.tests.is_empty() {
            self.write_file("tests/lay_over.sh", LAY_OVER_SCRIPT)?;
            let tests = self.folder.join("tests");
            archiver
                .pack_overlay(&commit, &self.task.tests, &tests)
                .await?;
        }
        self.write_file("solution/solve.sh", LAY_OVER_SCRIPT)?;
        let diff = format!("diff-tree -r -z --name-only --ignore-submodules {parent} {commit}");
        let changed = self.lab.git.list_paths(root, &diff).await?;
        let solution = self.folder.join("solution");
        archiver.pack_overlay(&commit, &changed, &solution).await
    }
}

fn is_repository(path: &Path) -> bool {
    path.join(".git").exists() && !path.is_symlink()
}

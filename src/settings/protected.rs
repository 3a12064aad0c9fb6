//! The paths that can run code or change permissions later.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{Settings, trust};
use crate::{
    host,
    workspace::{Workspace, git_config, resolve_all, resolve_or_keep},
};

/// Each protected path costs the sandbox a mount, so only this many submodules are covered.
const MAX_PROTECTED_SUBMODULES: usize = 64;

/// What bash, sh and csh read from the home folder.
const SHELL_FILES: [&str; 9] = [
    ".bash_aliases",
    ".bash_login",
    ".bash_logout",
    ".bash_profile",
    ".bashrc",
    ".cshrc",
    ".login",
    ".profile",
    ".tcshrc",
];
/// What zsh reads from the home folder, or from `ZDOTDIR`.
const ZSH_FILES: [&str; 5] = [".zlogin", ".zlogout", ".zprofile", ".zshenv", ".zshrc"];

impl Settings {
    /// Lists the protected paths, resolved.
    ///
    /// No command may write to them, and a file tool must ask first.
    pub fn protected_paths(&self) -> Vec<PathBuf> {
        resolve_all(self.protected_names())
    }

    /// Lists the protected paths as programs name them, which may be through links.
    pub fn protected_names(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for name in [trust::CONFIG, trust::HOOKS, trust::MCP, ".zero/hooks"] {
            paths.push(self.workspace.root.join(name));
        }
        paths.extend_from_slice(&self.claude_protected);
        paths.extend(self.own_folders());
        // A manager of dotfiles makes these links to files that lie elsewhere.
        for name in ["config.toml", "hooks.json", "mcp.json"] {
            paths.push(self.host.config_dir().join(name));
        }
        paths.extend(self.start_up_files());
        paths.push(self.host.home.join(".gitconfig"));
        paths.push(
            self.host
                .folder("XDG_CONFIG_HOME", ".config")
                .join("git/config"),
        );
        paths.extend(protected_git_paths(&self.workspace));
        paths
    }

    /// The folders of the user's settings and of zero's state. The usual ones count even where a
    /// variable names others, since a later run may not have the variable.
    pub fn own_folders(&self) -> [PathBuf; 4] {
        [
            self.host.config_dir(),
            self.host.state_dir(),
            self.host.home.join(".config/zero"),
            self.host.home.join(".local/state/zero"),
        ]
    }

    /// The files that a shell runs when it starts or ends.
    pub fn start_up_files(&self) -> Vec<PathBuf> {
        let host = &self.host;
        let mut paths = Vec::from(SHELL_FILES.map(|name| host.home.join(name)));
        for name in ZSH_FILES {
            paths.push(host.home.join(name));
            paths.push(host.folder("ZDOTDIR", "").join(name));
        }
        paths.push(host.folder("XDG_CONFIG_HOME", ".config").join("fish"));
        paths.dedup();
        paths
    }
}

/// Lists git's hooks and settings, and the files that tell git where to find them.
fn protected_git_paths(workspace: &Workspace) -> Vec<PathBuf> {
    let dot_git = workspace.root.join(".git");
    let Some(git) = &workspace.git else {
        // The run may yet create a repository.
        return vec![dot_git.join("hooks"), dot_git.join("config")];
    };
    let mut repositories = Vec::new();
    if let Ok(submodules) = fs::read_dir(git.common.join("modules")) {
        for submodule in submodules.flatten().take(MAX_PROTECTED_SUBMODULES) {
            repositories.push(submodule.path());
        }
    }
    repositories.push(git.common.clone());

    let mut paths = Vec::new();
    for repository in repositories {
        paths.push(repository.join("hooks"));
        paths.push(repository.join("config"));
    }
    paths.push(git.own.join("config.worktree"));
    paths.push(git.own.join("commondir"));
    paths.extend(hooks_folder(workspace, &git.common));
    if dot_git.is_file() {
        paths.push(dot_git);
    }
    paths
}

/// Returns the folder that `core.hooksPath` names, in the repository's config or the user's.
fn hooks_folder(workspace: &Workspace, repository: &Path) -> Option<PathBuf> {
    let configs = [repository.join("config"), workspace.home.join(".gitconfig")];
    let mut configs = configs.iter();
    let value = configs.find_map(|config| git_config::core_setting(config, "hooksPath"))?;
    let folder = host::absolute_path(&workspace.root, &workspace.home, Path::new(&value));
    // git itself must be able to write hooks that lie among the project's files. Otherwise a
    // checkout would leave the old ones in place, and the next commit would record them.
    let real = resolve_or_keep(folder.clone());
    let is_in_work_tree = real.starts_with(&workspace.root) && !real.starts_with(repository);
    let is_among_files = is_in_work_tree || workspace.root.starts_with(&real);
    (!is_among_files && !folder.starts_with("/dev")).then_some(folder)
}

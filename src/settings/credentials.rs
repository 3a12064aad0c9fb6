//! The files in which other programs keep the user's logins.

use std::{
    env,
    ffi::OsStr,
    path::{Path, PathBuf},
};

use crate::{host::Host, workspace::resolve_all};

/// Maven's and Gradle's settings are not among these, since no build works without them.
const IN_HOME: &[&str] = &[
    ".azure",
    ".cache/huggingface/stored_tokens",
    ".cache/huggingface/token",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".claude.json",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".docker/config.json",
    ".gem/credentials",
    ".gemini/oauth_creds.json",
    ".git-credentials",
    ".kube/config",
    ".local/share/opencode/auth.json",
    ".npmrc",
    ".pgpass",
    ".pypirc",
    ".qwen/oauth_creds.json",
    ".terraform.d/credentials.tfrc.json",
    ".vault-token",
];

/// These lie in `~/.config`, or where `XDG_CONFIG_HOME` says.
const IN_CONFIG_HOME: &[&str] = &[
    "containers/auth.json",
    "gcloud",
    "gh/hosts.yml",
    "git/credentials",
    "github-copilot",
    "glab-cli/config.yml",
    "hub",
    "rclone/rclone.conf",
];

/// A variable that moves a file, and the file's path from the variable's value.
const MOVED: &[(&str, &str)] = &[
    ("AWS_SHARED_CREDENTIALS_FILE", ""),
    ("AZURE_CONFIG_DIR", ""),
    ("CARGO_HOME", "credentials"),
    ("CARGO_HOME", "credentials.toml"),
    ("CLAUDE_CONFIG_DIR", ".credentials.json"),
    ("CLOUDSDK_CONFIG", ""),
    ("CODEX_HOME", "auth.json"),
    ("DOCKER_CONFIG", "config.json"),
    ("GH_CONFIG_DIR", "hosts.yml"),
    ("GOOGLE_APPLICATION_CREDENTIALS", ""),
    ("HF_HOME", "token"),
    ("KUBECONFIG", ""),
];

/// Lists the usual credential files, resolved, whether they exist or not.
pub fn credential_files(host: &Host, root: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for name in IN_HOME {
        files.push(host.home.join(name));
    }
    for name in IN_CONFIG_HOME {
        files.push(host.home.join(".config").join(name));
        files.push(host.folder("XDG_CONFIG_HOME", ".config").join(name));
    }
    for (variable, name) in MOVED {
        if let Some(value) = host.vars.get(OsStr::new(variable)) {
            let places = env::split_paths(value).filter(|place| place.is_absolute());
            files.extend(places.map(|place| place.join(name)));
        }
    }
    files.sort();
    files.dedup();

    let mut resolved = resolve_all(files);
    // People turn such a file off with /dev/null, and may work in a folder that is listed.
    resolved.retain(|file| !file.starts_with("/dev") && !root.starts_with(file));
    resolved
}

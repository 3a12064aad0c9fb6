//! The commit that a task names.

use std::path::Path;

use super::git::Git;

/// A commit that did a task's job, and its first parent. Both are full ids.
#[derive(Debug, Clone)]
pub struct FixCommit {
    pub id: String,
    pub parent: String,
}

impl FixCommit {
    /// Looks up `name` in the checkout at `root`.
    pub async fn find(git: &Git, root: &Path, name: &str) -> Result<Self, String> {
        let revision = format!("{name}^{{commit}}");
        let verify = "rev-parse --verify --end-of-options";
        let id = match git.run(root, verify, &[Path::new(&revision)]).await {
            Ok(id) if id.bytes().all(|byte| byte.is_ascii_hexdigit()) => id,
            Ok(_) => return Err(format!("`commit`: {name} does not name one commit")),
            Err(_) if is_shallow(git, root).await => return Err(cut_off(name)),
            Err(why) => {
                return Err(format!(
                    "`commit`: the project has no commit {name}; check it, or fetch it ({why})"
                ));
            }
        };
        match git.run(root, &format!("{verify} {id}^"), &[]).await {
            Ok(parent) => Ok(Self { id, parent }),
            Err(_) if is_shallow(git, root).await => Err(cut_off(&format!("the parent of {name}"))),
            Err(_) => Err(format!(
                "`commit`: {name} is a root commit, so it has no parent to start from"
            )),
        }
    }
}

async fn is_shallow(git: &Git, root: &Path) -> bool {
    let answer = git.run(root, "rev-parse --is-shallow-repository", &[]);
    answer.await.is_ok_and(|answer| answer == "true")
}

fn cut_off(what: &str) -> String {
    format!("`commit`: this shallow clone lacks {what}; run `git fetch --unshallow`")
}

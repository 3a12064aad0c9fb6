//! The folders in which the project and the user keep files for agents.

use std::path::PathBuf;

use crate::{other_agents::skills as claude, settings::Settings};

/// In any folder of the chain, these hold `skills/`, `agents/` and `commands/`.
pub const OWN_FOLDERS: [&str; 2] = [".zero", ".agents"];
pub const SHARED_HOME_FOLDER: &str = ".agents";

/// Whose a file is, which decides where its links and imports may lead.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Owner {
    /// Anyone may have written the file, so it may not lead out of the project.
    Project,
    /// The file may lead anywhere that `deny_read` leaves readable.
    User,
}

/// A folder to look in. It need not exist.
pub struct SearchFolder {
    pub owner: Owner,
    pub path: PathBuf,
    /// Whether a fault in its files leaves `zero prompt --check` passing. That must pass wherever
    /// the first release passed it, which read fewer folders.
    pub is_lenient: bool,
}

impl SearchFolder {
    fn strict(owner: Owner, path: PathBuf) -> Self {
        Self {
            owner,
            path,
            is_lenient: false,
        }
    }
}

/// The project's `.zero` and then the user's own folder. `--no-project` leaves out the first.
pub fn own_places(settings: &Settings) -> Vec<SearchFolder> {
    let mut places = Vec::new();
    if settings.prompt.reads_conventions() {
        let path = settings.conventions.root.join(".zero");
        places.push(SearchFolder::strict(Owner::Project, path));
    }
    places.push(SearchFolder::strict(
        Owner::User,
        settings.host.config_dir(),
    ));
    places
}

/// The folders that hold skills, specialists and commands, strongest first: those of the chain
/// from the working folder up, and then the user's.
pub fn skill_places(settings: &Settings) -> Vec<SearchFolder> {
    let reads_other_agents = !settings.prompt.no_other_agents;
    let mut names = OWN_FOLDERS.to_vec();
    if reads_other_agents {
        names.push(claude::PROJECT_FOLDER);
    }

    let mut places = Vec::new();
    if settings.prompt.reads_conventions() {
        for folder in settings.conventions.cwd_to_root() {
            for name in &names {
                places.push(SearchFolder {
                    owner: Owner::Project,
                    path: folder.join(name),
                    is_lenient: folder != settings.conventions.root,
                });
            }
        }
    }
    let host = &settings.host;
    places.push(SearchFolder::strict(Owner::User, host.config_dir()));
    places.push(SearchFolder::strict(
        Owner::User,
        host.home.join(SHARED_HOME_FOLDER),
    ));
    if reads_other_agents {
        places.push(SearchFolder {
            owner: Owner::User,
            path: claude::user_folder(host),
            is_lenient: true,
        });
    }
    places
}

//! Why one of the user's own files for agents is not used.

use super::{CATALOG_FOLDERS, Survey, TURNED_OFF};
use crate::{
    conventions::{names, places},
    other_agents::{instructions as foreign, skills as foreign_skills, unread},
};

impl Survey<'_> {
    pub(super) fn look_at_user(&mut self) {
        self.name_instructions_of_user();
        let host = &self.settings.host;
        if self.settings.prompt.no_other_agents {
            let folder = foreign_skills::user_folder(host);
            for name in CATALOG_FOLDERS.into_iter().chain(["settings.json"]) {
                self.name_all(&folder.join(name), TURNED_OFF);
            }
        }

        self.name_rules_of_user();
        let why = format!(
            "zero does not read it; your files for zero go in {}",
            host.config_dir().display()
        );
        for row in &unread::OF_USER {
            let folder = host.folder(row.folder.variable, row.folder.in_home);
            for path in row.paths {
                self.name_all(&folder.join(path), &why);
            }
        }
        for path in unread::IN_HOME {
            self.name_all(&host.home.join(path), &why);
        }
    }

    fn name_rules_of_user(&mut self) {
        let host = &self.settings.host;
        let why = format!(
            "zero does not read rules outside a project; import this one in {}",
            host.config_dir().join("AGENTS.md").display()
        );
        let folders = [
            host.config_dir(),
            host.home.join(places::SHARED_HOME_FOLDER),
            foreign_skills::user_folder(host),
        ];
        for folder in folders {
            self.name_all(&folder.join("rules"), &why);
        }
    }

    fn name_instructions_of_user(&mut self) {
        let host = &self.settings.host;
        let mut paths = Vec::new();
        for name in &names::OF_USER {
            paths.push(host.config_dir().join(name.name));
        }
        let own = paths.len();
        for place in &foreign::OF_USER {
            let folder = host.folder(place.variable, place.in_home);
            paths.extend(place.names.iter().map(|name| folder.join(name.name)));
        }

        let first = paths.iter().position(|path| self.is_used(path));
        for (index, path) in paths.iter().enumerate() {
            let why = match first {
                _ if index >= own && self.settings.prompt.no_other_agents => TURNED_OFF.into(),
                Some(first) if first < index => format!(
                    "one file of yours is read, and {} comes first; to use both, import this one there",
                    paths[first].display()
                ),
                _ => "it is blank, or cannot be read".into(),
            };
            self.name_all(path, &why);
        }
    }
}

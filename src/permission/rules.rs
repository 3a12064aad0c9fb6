//! What the user has allowed and denied.

use std::path::{Path, PathBuf};

use super::{prefix, tidying::InheritedEnvironment};
use crate::protocol::Grant;
use crate::settings::{HostPattern, PermissionSettings, TempSpace};

/// All that decisions are based on: the settings, and what the user has granted since.
///
/// Judging an action changes nothing. Only [`Rules::grant`] does, and no grant overrides a denied
/// prefix.
#[derive(Debug, Clone, Default)]
pub struct Rules {
    pub settings: PermissionSettings,
    /// The root of the workspace, resolved.
    pub root: PathBuf,
    pub temp: TempSpace,
    /// Where commands start.
    pub cwd: PathBuf,
    /// Whether commands start as jobs, which go on after their call.
    pub is_for_a_job: bool,
    /// The folder that holds git's index, if the workspace is a repository.
    pub git_dir: Option<PathBuf>,
    /// git's and zero's own settings, resolved. Changing them would act outside the sandbox.
    pub protected: Vec<PathBuf>,
    pub surroundings: InheritedEnvironment,
    /// Whether the user has answered "always" to a write.
    pub writes_granted: bool,
}

impl Rules {
    /// Whether a resolved path lies in the workspace or in a folder that was added to it.
    pub(super) fn is_in_project(&self, real: &Path) -> bool {
        let mut added = self.settings.add_dirs.iter();
        real.starts_with(&self.root) || added.any(|folder| real.starts_with(folder))
    }

    pub fn grant(&mut self, grant: &Grant) {
        match grant {
            Grant::Host(host) => self.settings.allow_host.extend(HostPattern::parse(host)),
            Grant::Writes => self.writes_granted = true,
            Grant::Installs => self.settings.allow_installs = true,
            Grant::Prefixes { prefixes, network } => {
                let list = if *network {
                    &mut self.settings.allow_network
                } else {
                    &mut self.settings.allow
                };
                prefix::add_all(list, prefixes);
            }
        }
    }
}

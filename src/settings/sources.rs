//! Reading every source of settings, and merging them by strength and by trust.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use super::{
    claude::ImportedSettings,
    confine::confine,
    deny_read::{self, DenySource},
    file::ConfigFile,
    gateway::Gateway,
    layer::{Layer, anchor_files},
    misnamed::{self, ProperPaths},
    trust::{self, ProjectFiles, read_settings_file},
    validate::{InvalidSetting, check_flags, check_layer, skip_unusable_approvals},
};
use crate::{
    failure::{Failure, Result},
    files::TextFile,
    host::Host,
    protocol::{Diagnostic, Mode},
    workspace::{DenyList, Workspace},
};

const NOT_TRUSTED: &str =
    "this project is not trusted as it is now; review it, then run `zero trust`";
const MAY_LACK_GUARDS: &str = "a deny rule of Claude Code's settings may be missing, so the mode \
    is `ask`; mend the file, or pass --mode or --no-other-agents";

/// A settings file that was read whole, for the module that knows its format to parse.
#[derive(Debug, Clone)]
pub struct SettingsFile {
    pub path: PathBuf,
    pub text: String,
}

/// What all sources say together, before defaults are applied.
///
/// Its paths are absolute, and it holds nothing that the project lacks the trust for.
pub struct MergedSources {
    pub layer: Layer,
    pub gateways: BTreeMap<String, Gateway>,
    pub hook_files: Vec<SettingsFile>,
    pub mcp_files: Vec<SettingsFile>,
    pub claude: ImportedSettings,
    /// A project may name any family, but the limits of the user's still hold then.
    pub family_lacks_trust: bool,
    pub warnings: Vec<Diagnostic>,
}

/// Merges the flags, the variables, the project's file and the user's, from strongest to weakest.
///
/// It also fills in `workspace.deny_read`, which decides what files the project may name.
pub fn merge(
    host: &Host,
    mut flags: Layer,
    workspace: &mut Workspace,
    store: &Path,
) -> Result<MergedSources> {
    check_flags(&flags)?;
    anchor_files(&mut flags, host, &workspace.cwd);
    let stronger = flags.over(read_variables(host)?);

    let mut reader = SourceReader::new(host, &workspace.root);
    let mut user = reader.user_config()?;
    // Only the user decides whether the project's files are read at all.
    let no_project = stronger.setup.no_project.or(user.layer.setup.no_project);
    if no_project != Some(true) {
        reader.open_project(store);
    }
    let mut project = reader.project_config()?;

    // These files hold guards, so a project needs trust to turn them off.
    let projects_choice = project.layer.setup.no_other_agents;
    let no_other_agents = (stronger.setup.no_other_agents)
        .or(projects_choice.filter(|_| reader.is_trusted))
        .or(user.layer.setup.no_other_agents);
    let mut claude = ImportedSettings::default();
    if no_other_agents == Some(true) {
        claude.pass_over_project(workspace, "--no-other-agents");
    } else if no_project == Some(true) {
        claude = ImportedSettings::read(host, workspace, None);
        let flag = match stronger.setup.project_from {
            Some(_) => "--project-from",
            None => "--no-project",
        };
        claude.pass_over_project(workspace, flag);
    } else {
        claude = ImportedSettings::read(host, workspace, Some(store));
    }
    reader.warnings.append(&mut claude.warnings);
    let has_mode_flag = stronger.setup.mode.is_some();

    workspace.deny_read = denied_paths(host, workspace, &stronger, &user.layer, &project.layer)?;
    let left_open = deny_read::add_named_rules(workspace, &claude.rules);
    reader.warnings.extend(left_open);
    reader
        .warnings
        .extend(workspace.home_warning().map(Diagnostic::from));
    if !reader.is_trusted {
        let removed = confine(&mut project, &user.layer, &stronger, workspace);
        if !removed.is_empty() {
            let message = format!("skipped {}: {NOT_TRUSTED}", removed.join(", "));
            reader
                .warnings
                .push(Diagnostic::in_file(trust::CONFIG, message));
        }
    }

    let project_names_family =
        project.layer.setup.family.is_some() && stronger.setup.family.is_none();
    let family_lacks_trust = project_names_family && !reader.is_trusted;

    project.layer.yield_provider_to(&stronger);
    let stronger = stronger.over(project.layer);
    user.layer.yield_provider_to(&stronger);
    user.gateways.extend(project.gateways);
    let mut layer = stronger.over(user.layer);
    reader
        .warnings
        .extend(skip_unusable_approvals(&mut layer.setup));
    layer.setup.add_dir.append(&mut claude.add_dirs);
    let runs_unasked = layer.setup.mode.unwrap_or_default() > Mode::Ask;
    if claude.may_lack_guards && runs_unasked && !has_mode_flag {
        layer.setup.mode = Some(Mode::Ask);
        reader.warnings.push(MAY_LACK_GUARDS.into());
    }
    Ok(MergedSources {
        layer,
        gateways: user.gateways,
        hook_files: reader.extension_files("hooks.json", trust::HOOKS)?,
        mcp_files: reader.extension_files("mcp.json", trust::MCP)?,
        claude,
        family_lacks_trust,
        warnings: reader.warnings,
    })
}

/// Reads the layer that environment variables set.
fn read_variables(host: &Host) -> Result<Layer> {
    let mut layer = Layer::default();
    layer.setup.provider = host.var("ZERO_PROVIDER").map(str::to_owned);
    layer.setup.model = host.var("ZERO_MODEL").map(str::to_owned);
    layer.setup.base_url = host.var("ZERO_BASE_URL").map(str::to_owned);
    if let Err(InvalidSetting { key, expected }) = check_layer(&layer) {
        let variable = format!("ZERO_{}", key.to_uppercase());
        return Err(Failure::Usage(format!("{variable} must be {expected}")));
    }
    Ok(layer)
}

fn denied_paths(
    host: &Host,
    workspace: &Workspace,
    flags: &Layer,
    user: &Layer,
    project: &Layer,
) -> Result<DenyList> {
    let config_dir = host.config_dir();
    let sources = [
        DenySource {
            name: "--deny-read".into(),
            entries: &flags.setup.deny_read,
            folder: &workspace.cwd,
        },
        DenySource {
            name: format!("{}: deny_read", config_dir.join("config.toml").display()),
            entries: &user.setup.deny_read,
            folder: &config_dir,
        },
        DenySource {
            name: format!("{}: deny_read", trust::CONFIG),
            entries: &project.setup.deny_read,
            folder: &workspace.root,
        },
    ];
    deny_read::resolve(host, workspace, &sources)
}

/// Reads the user's and the project's settings files, and collects the warnings about them.
///
/// Until `open_project` is called, the project has no files and no trust.
struct SourceReader<'a> {
    host: &'a Host,
    root: PathBuf,
    project_files: ProjectFiles,
    is_trusted: bool,
    warnings: Vec<Diagnostic>,
}

impl<'a> SourceReader<'a> {
    fn new(host: &'a Host, root: &Path) -> Self {
        Self {
            host,
            root: root.to_owned(),
            project_files: ProjectFiles::default(),
            is_trusted: false,
            warnings: Vec::new(),
        }
    }

    /// Reads the project's files, and checks them against the record of trust in `store`.
    fn open_project(&mut self, store: &Path) {
        self.project_files = ProjectFiles::read(&self.root);
        let proper = ProperPaths {
            config: self.root.join(trust::CONFIG),
            hooks: self.root.join(trust::HOOKS),
            servers: self.root.join(trust::MCP),
        };
        self.warnings
            .extend(misnamed::warnings(&self.root.join(".zero"), &proper));
        match self.project_files.are_trusted(store) {
            Ok(is_trusted) => self.is_trusted = is_trusted,
            Err(error) => {
                let message = format!("the record of trust cannot be read: {error}");
                self.warnings
                    .push(Diagnostic::in_file(trust::record_path(store), message));
            }
        }
        log::debug!(
            "project {}: trusted={}",
            self.root.display(),
            self.is_trusted
        );
    }

    fn user_config(&mut self) -> Result<ConfigFile> {
        let folder = self.host.config_dir();
        let proper = ProperPaths {
            config: folder.join("config.toml"),
            hooks: folder.join("hooks.json"),
            servers: folder.join("mcp.json"),
        };
        self.warnings.extend(misnamed::warnings(&folder, &proper));
        let file = self.user_file("config.toml")?;
        self.parse_config(file, &folder)
    }

    fn project_config(&mut self) -> Result<ConfigFile> {
        let file = self.project_file(trust::CONFIG)?;
        self.parse_config(file, &self.root.clone())
    }

    /// Parses a `config.toml` whose relative paths start at `base`. A missing file sets nothing.
    fn parse_config(&mut self, file: Option<SettingsFile>, base: &Path) -> Result<ConfigFile> {
        let Some(SettingsFile { path, text }) = file else {
            return Ok(ConfigFile::default());
        };
        let mut config = ConfigFile::parse(&path, &text, &mut self.warnings)
            .map_err(|why| Failure::Usage(format!("{}: {why}", path.display())))?;
        anchor_files(&mut config.layer, self.host, base);
        Ok(config)
    }

    /// Returns the user's file of hooks or servers, then the project's if it is trusted.
    fn extension_files(
        &mut self,
        user_name: &str,
        project_name: &str,
    ) -> Result<Vec<SettingsFile>> {
        let mut files = Vec::new();
        files.extend(self.user_file(user_name)?);
        if self.is_trusted {
            files.extend(self.project_file(project_name)?);
        } else if self.project_files.0.contains_key(project_name) {
            let message = format!("skipped: {NOT_TRUSTED}");
            self.warnings
                .push(Diagnostic::in_file(project_name, message));
        }
        Ok(files)
    }

    fn user_file(&mut self, name: &str) -> Result<Option<SettingsFile>> {
        let path = self.host.config_dir().join(name);
        let Some(read) = read_settings_file(&path) else {
            return Ok(None);
        };
        self.require_readable(path, read).map(Some)
    }

    fn project_file(&mut self, name: &str) -> Result<Option<SettingsFile>> {
        let Some(read) = self.project_files.0.remove(name) else {
            return Ok(None);
        };
        self.require_readable(self.root.join(name), read).map(Some)
    }

    /// A file that exists but cannot be read stops the run, because it may hold a restriction.
    fn require_readable(
        &mut self,
        path: PathBuf,
        read: io::Result<TextFile>,
    ) -> Result<SettingsFile> {
        let file = read
            .map_err(|error| Failure::Usage(format!("cannot read {}: {error}", path.display())))?;
        log::debug!("read settings from {}", path.display());
        self.warnings.extend(file.warning(&path));
        Ok(SettingsFile {
            path,
            text: file.text,
        })
    }
}

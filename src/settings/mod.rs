//! Flags, variables and files, resolved once into checked settings.
//!
//! Each source is a `Layer`. `sources` reads the layers and merges them, `confine` holds back what
//! a project needs trust for, and this file applies the defaults.

mod choices;
mod claude;
mod confine;
mod credentials;
mod deny_read;
mod file;
mod flags;
mod gateway;
mod hosts;
mod layer;
mod misnamed;
pub mod models;
pub mod named_rules;
pub mod prefix;
mod project_from;
mod protected;
mod sources;
mod temp;
pub mod trust;
mod validate;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
    time::Duration,
};

use crate::{
    failure::{Failure, Result},
    files::{self, TextFile},
    host::Host,
    protocol::{Diagnostic, Mode, Style, Unused},
    text,
    workspace::Workspace,
};

use named_rules::{Coverage, NamedRule};

pub use crate::protocol::Effort;
pub use choices::{Refresh, name_of};
pub use file::describe_toml_error;
pub use flags::{RunFlags, SetupFlags};
pub use gateway::{Gateway, Wire};
pub use hosts::{Destination, HostName, HostPattern};
pub use layer::{Layer, anchor_paths, files_named};
pub use project_from::RefCopy;
pub use sources::SettingsFile;
pub use temp::{TempSpace, temp_folders};
pub use validate::{check_flags, is_web_address};

const DEFAULT_MAX_RETRIES: u32 = 4;
const DEFAULT_MAX_TURNS: u32 = 200;
/// The largest file that `--system-prompt` or `--append-system-prompt` may name.
const MAX_PROMPT_FILE_BYTES: u64 = 1 << 20;

/// Everything that the user has chosen for a run.
///
/// Every value is checked and every path is absolute. Nothing here comes from a project that
/// lacks the trust for it, so other modules use the values without further checks.
#[derive(Debug, Clone)]
pub struct Settings {
    pub host: Rc<Host>,
    pub workspace: Arc<Workspace>,
    /// The folders that instructions, rules, skills and commands are read from.
    pub conventions: Arc<Workspace>,
    /// Where this project's sessions, undo data, trust and approvals are kept.
    pub store: PathBuf,
    pub model: ModelChoice,
    pub prompt: PromptSettings,
    pub permissions: PermissionSettings,
    pub run: RunSettings,
    /// The user's hooks, then the project's if it is trusted.
    pub hook_files: Vec<SettingsFile>,
    /// Those of the project's Claude Code settings that are trusted. Their `hooks` key counts.
    pub claude_hook_files: Vec<SettingsFile>,
    /// Claude Code's files that are protected like zero's own settings.
    claude_protected: Vec<PathBuf>,
    /// The user's MCP servers, then the project's if it is trusted.
    pub mcp_files: Vec<SettingsFile>,
    pub warnings: Vec<Diagnostic>,
    /// What zero does not act on in other agents' settings.
    pub unused: Vec<Unused>,
}

/// What the user said about the model. `provider/` fills the gaps from its presets.
#[derive(Debug, Clone, PartialEq)]
pub struct ModelChoice {
    pub provider: Option<String>,
    pub model: Option<String>,
    pub fallback: Option<String>,
    pub base_url: Option<String>,
    pub context_window: Option<u64>,
    pub effort: Option<Effort>,
    pub gateways: BTreeMap<String, Gateway>,
    pub max_retries: u32,
    pub idle_timeout: Option<Duration>,
    /// Whether `ZERO_API_KEY` is meant for this provider and address. It is not, where those are
    /// a resumed conversation's and the user has chosen others.
    pub takes_universal_key: bool,
}

/// The settings that shape the system prompt. A budget that is `None` follows the model's window.
#[derive(Debug, Clone)]
pub struct PromptSettings {
    pub family: Option<String>,
    /// Whether a project that is not trusted has named the family.
    pub family_lacks_trust: bool,
    /// Family files of the project that an evaluation's variant has put there. They need no trust,
    /// since a variant's flags can do more.
    pub variant_files: Vec<PathBuf>,
    /// Whether the effort was given as a flag, and so wins over a family's.
    pub effort_is_flag: bool,
    pub style: Style,
    /// The text of `--system-prompt`, already read if that named a file.
    pub core: Option<String>,
    /// The text of `--append-system-prompt`, already read if that named a file.
    pub appended: Option<String>,
    pub instruction_file_bytes: Option<usize>,
    pub instruction_total_bytes: Option<usize>,
    /// Whether nothing is taken from the checkout. `--project-from` implies it.
    pub no_project: bool,
    /// The copy that `Settings::conventions` points to under `--project-from`.
    pub project_from: Option<Rc<RefCopy>>,
    pub no_other_agents: bool,
    /// Warnings about the files behind `core` and `appended`. `zero prompt --check` counts them.
    pub warnings: Vec<Diagnostic>,
}

/// What may run, and what it may reach.
#[derive(Debug, Clone, Default)]
pub struct PermissionSettings {
    pub mode: Mode,
    pub allow: Vec<String>,
    pub deny: Vec<String>,
    pub allow_network: Vec<String>,
    /// The allow, ask and deny rules of Claude Code's settings.
    pub named_rules: Arc<Vec<NamedRule>>,
    /// Whether a command line that installs or fetches packages gets the network.
    pub allow_installs: bool,
    pub network: bool,
    /// The hosts that commands reach through the proxy, and `web_fetch` without a question.
    pub allow_host: Vec<HostPattern>,
    /// More folders that may be written. Each existed at start-up, and its links are resolved.
    pub add_dirs: Vec<PathBuf>,
    /// Names of variables, with `*` as a wildcard, that commands do not get.
    pub hide_env: Vec<String>,
    /// Whether anyone is there to answer a question. It is no setting: the front end fills it in.
    pub can_ask: bool,
}

/// The inputs, limits and output of a run. `verbose` and `quiet` are never both on.
#[derive(Debug, Clone)]
pub struct RunSettings {
    pub images: Vec<PathBuf>,
    pub output_schema: Option<PathBuf>,
    /// A command that must pass before an answer is accepted.
    pub verify: Option<String>,
    pub refresh: Refresh,
    pub ephemeral: bool,
    pub max_turns: u32,
    pub max_cost: Option<f64>,
    pub timeout: Option<Duration>,
    pub fail_on_denied: bool,
    pub verbose: bool,
    pub quiet: bool,
}

/// Finds the project around `folder`, which is the current one by default.
pub fn open_workspace(host: &Host, folder: Option<&Path>) -> Result<Workspace> {
    let folder = folder.unwrap_or(Path::new("."));
    Workspace::discover(folder, &host.home).map_err(|error| {
        let folder = folder.display();
        Failure::Usage(format!(
            "cannot work in {folder}: {error}; name a folder with -C"
        ))
    })
}

/// Returns the folder that holds zero's own data about the project at `root`.
pub fn project_store(host: &Host, root: &Path) -> PathBuf {
    let name = text::short_digest(root.as_os_str().as_encoded_bytes());
    host.state_dir().join("projects").join(name)
}

impl Settings {
    /// Loads the settings for the folder that `flags` name.
    pub fn load(host: Rc<Host>, flags: Layer) -> Result<Self> {
        let workspace = open_workspace(&host, flags.setup.cwd.as_deref())?;
        let store = project_store(&host, &workspace.root);
        Self::load_in(host, flags, workspace, store)
    }

    /// Like `load`, but takes the store, so a copy of a project can share the original's trust.
    pub fn load_in(
        host: Rc<Host>,
        mut flags: Layer,
        mut workspace: Workspace,
        store: PathBuf,
    ) -> Result<Self> {
        if flags.setup.project_from.is_some() {
            flags.setup.no_project = Some(true);
        }
        let effort_is_flag = flags.setup.effort.is_some();
        let merged = sources::merge(&host, flags, &mut workspace, &store)?;
        let layer = &merged.layer;
        let workspace = Arc::new(workspace);
        let mut settings = Self {
            host,
            conventions: Arc::clone(&workspace),
            workspace,
            store,
            model: ModelChoice::resolve(layer, merged.gateways),
            prompt: PromptSettings {
                family_lacks_trust: merged.family_lacks_trust,
                effort_is_flag,
                ..PromptSettings::resolve(&layer.setup)?
            },
            permissions: PermissionSettings::resolve(&layer.setup, merged.claude.rules)?,
            run: RunSettings::resolve(&layer.run),
            hook_files: merged.hook_files,
            claude_hook_files: merged.claude.hook_files,
            claude_protected: merged.claude.protected,
            mcp_files: merged.mcp_files,
            warnings: merged.warnings,
            unused: merged.claude.unused,
        };
        if let Some(reference) = &layer.setup.project_from {
            settings.take_conventions_from(reference)?;
        }
        Ok(settings)
    }

    fn take_conventions_from(&mut self, reference: &str) -> Result<()> {
        let mut copy = RefCopy::make(&self.host, &self.workspace, reference)?;
        self.conventions = Arc::new(copy.workspace.clone());
        self.warnings.append(&mut copy.warnings);
        self.prompt.project_from = Some(Rc::new(copy));
        Ok(())
    }
}

impl ModelChoice {
    fn resolve(layer: &Layer, gateways: BTreeMap<String, Gateway>) -> Self {
        let Layer { setup, run } = layer;
        Self {
            provider: setup.provider.clone(),
            model: setup.model.clone(),
            fallback: setup.fallback_model.clone(),
            base_url: setup.base_url.clone(),
            context_window: setup.context_window,
            effort: setup.effort,
            gateways,
            takes_universal_key: true,
            max_retries: run.max_retries.unwrap_or(DEFAULT_MAX_RETRIES),
            idle_timeout: run.idle_timeout.map(Duration::from_secs_f64),
        }
    }
}

impl PromptSettings {
    /// Whether the project has any conventions to read, in the checkout or from a ref.
    pub fn reads_conventions(&self) -> bool {
        !self.no_project || self.project_from.is_some()
    }

    fn resolve(setup: &SetupFlags) -> Result<Self> {
        let mut warnings = Vec::new();
        let mut core = None;
        if let Some(value) = &setup.system_prompt {
            let text = text_or_file("--system-prompt", value, &mut warnings)?;
            if let Some(path) = layer::file_reference(value)
                && text.trim().is_empty()
            {
                let path = path.display();
                return Err(Failure::Usage(format!("--system-prompt: {path} is empty")));
            }
            core = Some(text);
        }
        let mut appended = None;
        if let Some(value) = &setup.append_system_prompt {
            appended = Some(text_or_file(
                "--append-system-prompt",
                value,
                &mut warnings,
            )?);
        }
        Ok(Self {
            family: setup.family.clone(),
            family_lacks_trust: false,
            variant_files: Vec::new(),
            effort_is_flag: false,
            style: setup.style.unwrap_or_default(),
            core,
            appended,
            instruction_file_bytes: setup.instruction_file_bytes,
            instruction_total_bytes: setup.instruction_total_bytes,
            no_other_agents: setup.no_other_agents.unwrap_or(false),
            no_project: setup.no_project.unwrap_or(false),
            project_from: None,
            warnings,
        })
    }
}

/// Returns the text that the `TEXT|@FILE` value of `flag` stands for.
fn text_or_file(flag: &str, value: &str, warnings: &mut Vec<Diagnostic>) -> Result<String> {
    let Some(path) = layer::file_reference(value) else {
        return Ok(value.to_owned());
    };
    let file = files::load_text(path, MAX_PROMPT_FILE_BYTES)
        .and_then(TextFile::require_whole)
        .map_err(|error| {
            let path = path.display();
            Failure::Usage(format!("{flag}: {path} cannot be read: {error}"))
        })?;
    warnings.extend(file.warning(path));
    Ok(file.text)
}

impl PermissionSettings {
    /// Whether every command has the whole network.
    pub fn has_open_network(&self) -> bool {
        self.mode == Mode::Full || (self.network && self.mode != Mode::ReadOnly)
    }

    /// Whether commands without the network get a proxy to the allowed hosts.
    pub fn wants_proxy(&self) -> bool {
        !self.allow_host.is_empty() && self.mode != Mode::ReadOnly
    }

    /// Whether any host is allowed, or could be by an answer.
    pub fn may_reach_hosts(&self) -> bool {
        let may_ask = self.can_ask && self.mode != Mode::ReadOnly;
        let mut rules = self.named_rules.iter();
        let has_rule =
            rules.any(|rule| !rule.is_guard() && matches!(rule.coverage, Coverage::Domain(_)));
        !self.allow_host.is_empty() || self.has_open_network() || may_ask || has_rule
    }

    fn resolve(setup: &SetupFlags, named_rules: Vec<NamedRule>) -> Result<Self> {
        let mut add_dirs = Vec::new();
        for path in &setup.add_dir {
            add_dirs.push(existing_folder(path)?);
        }
        let mut allow_host = Vec::new();
        for entry in &setup.allow_host {
            let pattern = HostPattern::parse(entry)
                .map_err(|expected| Failure::Usage(format!("--allow-host must be {expected}")))?;
            allow_host.push(pattern);
        }
        Ok(Self {
            mode: setup.mode.unwrap_or_default(),
            allow: setup.allow.clone(),
            deny: setup.deny.clone(),
            allow_network: setup.allow_network.clone(),
            named_rules: Arc::new(named_rules),
            allow_installs: setup.allow_installs.unwrap_or(false),
            network: setup.network.unwrap_or(false),
            allow_host,
            add_dirs,
            hide_env: setup.hide_env.clone(),
            can_ask: false,
        })
    }
}

fn existing_folder(path: &Path) -> Result<PathBuf> {
    if let Ok(folder) = path.canonicalize()
        && folder.is_dir()
    {
        return Ok(folder);
    }
    let path = path.display();
    Err(Failure::Usage(format!(
        "--add-dir: {path} is not a folder; create it first"
    )))
}

impl RunSettings {
    fn resolve(run: &RunFlags) -> Self {
        // Both come from one layer. If that is a file which turns both on, `quiet` wins.
        let quiet = run.quiet.unwrap_or(false);
        let verbose = run.verbose.unwrap_or(false) && !quiet;
        Self {
            images: run.image.clone(),
            output_schema: run.output_schema.clone(),
            verify: run.verify.clone(),
            refresh: run.refresh.unwrap_or_default(),
            ephemeral: run.ephemeral.unwrap_or(false),
            max_turns: run.max_turns.unwrap_or(DEFAULT_MAX_TURNS),
            max_cost: run.max_cost,
            timeout: run.timeout.map(Duration::from_secs_f64),
            fail_on_denied: run.fail_on_denied.unwrap_or(false),
            verbose,
            quiet,
        }
    }
}

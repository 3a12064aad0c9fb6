//! Everything that the prompt is made from. All of the prompt's I/O starts here.

use std::{
    cell::RefCell,
    collections::BTreeSet,
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use super::{
    budget::Budgets,
    ecosystem::{self, ProjectKind},
    family::{self, ChosenFamily},
    git::{self, Head},
    instructions::Instructions,
    repo_map::{self, EarlyMap},
    scoped::Touch,
    servers::ServerOffer,
    update::SectionDigests,
};
use crate::{
    conventions::{
        Fitted, Listing, Owner, Watch, Watched,
        catalog::{self, ListingKind},
        instructions,
    },
    failure::Result,
    host,
    protocol::{Diagnostic, Findings},
    provider::Endpoint,
    settings::{Settings, trust},
    workspace::Workspace,
};

/// The index of the model's notes, from the project root.
const MEMORY_INDEX: &str = ".memory/MEMORY.md";

/// The model that the prompt is for. `zero prompt` may know neither its provider nor its id.
#[derive(Debug, Clone)]
pub struct TargetModel {
    pub provider: Option<String>,
    pub model: Option<String>,
    /// In tokens.
    pub window: u64,
    /// It decides which of a family's settings can be sent.
    pub endpoint: Option<Endpoint>,
}

impl TargetModel {
    pub fn of(endpoint: &Endpoint) -> Self {
        let has_model = !endpoint.model.is_empty();
        Self {
            provider: Some(endpoint.name.clone()),
            model: has_model.then(|| endpoint.model.clone()),
            window: endpoint.window(),
            endpoint: Some(endpoint.clone()),
        }
    }
}

/// Command prefixes that need no confirmation.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Approved {
    pub plain: Vec<String>,
    /// These also get the network.
    pub with_network: Vec<String>,
}

/// The facts that the prompt is made from, as they were at the last `refresh`.
///
/// The sections are pure functions of this and of the tools on offer, so the same state gives the
/// same bytes. The tools are no part of it, because they are chosen from it.
#[derive(Debug, Clone)]
pub struct State {
    pub settings: Rc<Settings>,
    pub target: TargetModel,
    /// Its guidance changes with `refresh`. Its profile stays, since the tools follow from that.
    pub family: ChosenFamily,
    /// A subagent's role, which follows the appended text.
    pub brief: Option<String>,
    /// The MCP servers, each with the tools that this agent may use. It is set once they have started.
    pub servers: Arc<[ServerOffer]>,
    /// Whether the conversation is known to hold nothing that `--no-project` leaves out.
    pub is_history_checked: bool,

    // These are found once.
    pub(super) budgets: Budgets,
    pub(super) has_bash: bool,
    /// If it has, the replaced core and the appended text may be the project's.
    pub(super) project_has_settings: bool,

    // This changes only with `redraw_map`.
    pub(super) repo_map: String,

    // These change with `refresh`.
    pub(super) date: String,
    pub(super) approved: Approved,
    pub(super) head: Watched<Option<Head>>,
    pub(super) kind: Watched<Option<ProjectKind>>,
    family_files: Watched<()>,
    /// In a cell, since calls that run side by side note what they write.
    pub(super) instructions: RefCell<Instructions>,
    pub(super) memory: Watched<Option<Fitted>>,
    skills: Watched<Vec<Listing>>,
    specialists: Watched<Vec<Listing>>,
    loadable: Vec<Listing>,
}

impl State {
    /// Reads everything for the first time. It fails only for a family that is unknown or faulty.
    pub fn gather(settings: Rc<Settings>, target: TargetModel, approved: Approved) -> Result<Self> {
        let mut state = Self::without_map(settings, target, approved)?;
        state.redraw_map();
        Ok(state)
    }

    /// Like `gather`, with a map that is being drawn meanwhile.
    pub async fn gather_beside(
        map: EarlyMap,
        settings: Rc<Settings>,
        target: TargetModel,
        approved: Approved,
    ) -> Result<Self> {
        let mut state = Self::without_map(settings, target, approved)?;
        match map.finish(state.budgets.repo_map).await {
            Some(drawn) => state.repo_map = drawn,
            None => state.redraw_map(),
        }
        Ok(state)
    }

    fn without_map(
        settings: Rc<Settings>,
        target: TargetModel,
        approved: Approved,
    ) -> Result<Self> {
        let mut family = Ok(ChosenFamily::default());
        let mut family_files = Watched::default();
        family_files.refresh(|watch| family = family::choose(&settings, &target, watch));
        let family = family?;
        let budgets = Budgets::new(target.window, &settings.prompt);
        log::debug!(
            "prompt for {:?}: family {:?}, {budgets:?}",
            target.model,
            family.name
        );
        let mut state = Self {
            has_bash: settings.host.find_program("bash").is_some(),
            project_has_settings: project_has_settings(&settings),
            instructions: RefCell::new(Instructions::new(&settings, budgets)),
            settings,
            target,
            family,
            brief: None,
            servers: Arc::default(),
            is_history_checked: false,
            budgets,
            repo_map: String::new(),
            date: String::new(),
            approved: Approved::default(),
            head: Watched::default(),
            kind: Watched::default(),
            family_files,
            memory: Watched::default(),
            skills: Watched::default(),
            specialists: Watched::default(),
            loadable: Vec::new(),
        };
        state.refresh(approved);
        Ok(state)
    }

    /// Whether the model gets the short prompt and the basic tools.
    pub fn is_short(&self) -> bool {
        self.family.profile.is_short(self.target.window)
    }

    /// Walks the project again. `refresh` does not, since the map changes with most edits.
    pub fn redraw_map(&mut self) {
        self.repo_map = repo_map::draw(&self.settings.workspace, self.budgets.repo_map);
    }

    /// Reloads what a `stat` shows to have changed.
    ///
    /// Returns whether the prompt may differ now. After `false` it is surely the same.
    pub fn refresh(&mut self, approved: Approved) -> bool {
        let mut changed = self.refresh_session(approved);
        changed |= self.refresh_shared_files();
        if self.settings.prompt.reads_conventions() {
            changed |= self.refresh_project_files();
        }
        if changed {
            self.list_loadable();
        }
        changed
    }

    /// A rule that has the name of a skill or of another rule goes by its path.
    fn list_loadable(&mut self) {
        self.loadable.clone_from(&self.skills.value);
        let mut names: BTreeSet<String> = self
            .loadable
            .iter()
            .map(|skill| skill.name.clone())
            .collect();
        for rule in self.instructions.get_mut().rules_on_request() {
            let mut rule = rule.clone();
            if !names.insert(rule.name.clone()) {
                rule.name = self.settings.conventions.label(&rule.path);
            }
            self.loadable.push(rule);
        }
    }

    fn refresh_session(&mut self, approved: Approved) -> bool {
        let today = host::local_time().date().to_string();
        let changed = self.date != today || self.approved != approved;
        self.date = today;
        self.approved = approved;
        changed
    }

    /// Refreshes what `--no-project` leaves, in whole or in part.
    fn refresh_shared_files(&mut self) -> bool {
        let settings = &*self.settings;
        let workspace = &*settings.workspace;
        let mut changed = self.head.refresh(|watch| git::head(workspace, watch));
        changed |= self
            .kind
            .refresh(|watch| ecosystem::recognise(workspace, &settings.host, watch));
        changed |= self
            .family_files
            .refresh(|watch| reload_guidance(&mut self.family, settings, &self.target, watch));
        changed |= self
            .skills
            .refresh(|watch| catalog::load(settings, ListingKind::Skill, watch));
        changed |= self
            .specialists
            .refresh(|watch| catalog::load(settings, ListingKind::Specialist, watch));
        changed |= self.instructions.get_mut().refresh(settings);
        changed
    }

    /// Refreshes what only the project can give.
    fn refresh_project_files(&mut self) -> bool {
        let conventions = &*self.settings.conventions;
        self.memory
            .refresh(|watch| load_memory(conventions, self.budgets.memory, watch))
    }

    /// A round of calls begins.
    pub fn start_round(&mut self) {
        self.instructions.get_mut().start_round();
    }

    /// Notes that a call has worked on the resolved `path`. Its instructions come with the next update.
    pub fn touch(&mut self, path: &Path) {
        self.instructions
            .get_mut()
            .touch(&self.settings, path, Touch::Read);
    }

    /// The files whose instructions govern a write to `paths`, and that a model with
    /// the `known` sections has not seen. They come with the next update.
    pub fn unseen_instructions(
        &self,
        paths: &[PathBuf],
        known: &SectionDigests,
    ) -> BTreeSet<String> {
        let mut instructions = self.instructions.borrow_mut();
        instructions.before_write(&self.settings, paths, known)
    }

    /// Takes note of a section that the conversation has, perhaps from an earlier run.
    pub fn recall(&mut self, section: &str) {
        self.instructions.get_mut().recall(&self.settings, section);
    }

    /// Forgets scoped instructions until the rest fit in `tokens`. The next touch brings them back.
    ///
    /// `touched` lists paths from the earliest to the latest. Those for the latest are kept first.
    pub fn keep_scoped_within(&mut self, tokens: u64, touched: &[PathBuf]) {
        self.instructions
            .get_mut()
            .keep_within(&self.settings, tokens, touched);
    }

    /// The skills, and the rules that are loaded like them.
    pub fn skills(&self) -> &[Listing] {
        &self.loadable
    }

    pub fn specialists(&self) -> &[Listing] {
        &self.specialists.value
    }

    /// What there is to say about the sources other than the instructions, as they are now.
    pub(super) fn findings(&self) -> Findings {
        let mut findings = Findings {
            warnings: self.settings.prompt.warnings.clone(),
            unused: self.settings.unused.clone(),
            ..Findings::default()
        };
        self.family_files.report_to(&mut findings);
        self.specialists.report_to(&mut findings);
        self.skills.report_to(&mut findings);
        self.memory.report_to(&mut findings);
        findings
    }
}

/// A file that is spoilt in the middle of a run costs a warning, and the earlier guidance stays.
fn reload_guidance(
    family: &mut ChosenFamily,
    settings: &Settings,
    target: &TargetModel,
    watch: &mut Watch,
) {
    let now = match family::choose(settings, target, watch) {
        Ok(now) => now,
        Err(failure) => return watch.warnings.push(Diagnostic::from(failure.to_string())),
    };
    if now.profile != family.profile {
        let message = "a family's settings have changed; they apply once zero starts again";
        watch.lenient_warnings.push(message.into());
    }
    family.name = now.name;
    family.guidance = now.guidance;
}

fn project_has_settings(settings: &Settings) -> bool {
    !settings.prompt.no_project && settings.workspace.root.join(trust::CONFIG).exists()
}

/// Loads the memory index. A blank one counts as absent.
fn load_memory(workspace: &Workspace, budget: usize, watch: &mut Watch) -> Option<Fitted> {
    let path = workspace.root.join(MEMORY_INDEX);
    let remedy = "move detail into notes beside it";
    let index = instructions::single_file(workspace, Owner::Project, &path, budget, remedy, watch)?;
    if index.text.is_empty() {
        return None;
    }
    Some(index)
}

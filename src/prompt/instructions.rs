//! All instructions that a run knows of: those in the prompt, and those that wait for a path.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    slice,
};

use super::{
    budget::Budgets,
    deferral::Deferrals,
    delivery::{Delivery, ScopedSection},
    inventory::{Inventory, WaitingFile},
    rules::SortedRules,
    scoped::{self, Scoped, Touch},
    update::SectionDigests,
};
use crate::{
    conventions::{
        Fitted, Listing, Watch, Watched,
        instructions::{self, Chain},
        rules::{self, Rule},
    },
    protocol::Findings,
    settings::Settings,
};

/// The user's and the project's instruction files and rules, as they were at the last `refresh`.
///
/// Whatever governs a path is either in the system prompt or among the `Scoped` texts. So a write
/// is safe once `before_write` finds nothing.
#[derive(Debug, Clone)]
pub struct Instructions {
    budgets: Budgets,
    sources: Sources,
    delivery: Delivery,
    deferrals: Deferrals,
    round: RoundOfCalls,
}

/// What has happened to the instructions since the model wrote the calls that are being run.
#[derive(Debug, Clone, Default)]
struct RoundOfCalls {
    /// The files of the prompt that are no longer as the model has them.
    changed: Vec<Fitted>,
    /// What its file tools have been let write. It knows what it put there.
    written: BTreeSet<PathBuf>,
}

impl RoundOfCalls {
    fn has_written(&self, file: &Fitted) -> bool {
        file.delivered_paths()
            .any(|path| self.written.contains(path))
    }
}

#[derive(Debug, Clone, Default)]
struct Sources {
    /// The root of the folders that the files are read from.
    root: PathBuf,
    user: Watched<Option<Fitted>>,
    chain: Watched<Chain>,
    /// The rules of the chain's folders.
    rules: Watched<Vec<Rule>>,
    sorted: SortedRules,
    /// The folders off the chain that have been touched.
    deeper: BTreeMap<PathBuf, Watched<DeeperFolder>>,
}

#[derive(Debug, Clone, Default)]
struct DeeperFolder {
    /// From the project root.
    label: String,
    files: Vec<Fitted>,
    rules: SortedRules,
}

impl Instructions {
    /// It is empty until the first `refresh`.
    pub fn new(settings: &Settings, budgets: Budgets) -> Self {
        let sources = Sources {
            root: settings.conventions.root.clone(),
            ..Sources::default()
        };
        Self {
            budgets,
            sources,
            delivery: Delivery::default(),
            deferrals: Deferrals::default(),
            round: RoundOfCalls::default(),
        }
    }

    pub fn of_user(&self) -> Option<&Fitted> {
        self.sources.of_user()
    }

    /// The files of `project_instructions`: the chain, and then the rules that always apply.
    pub fn of_project(&self) -> impl Iterator<Item = &Fitted> {
        self.sources.in_prompt()
    }

    pub fn rules_on_request(&self) -> &[Listing] {
        &self.sources.sorted.on_request
    }

    /// Reloads what has changed. Returns whether anything may have, or has become due.
    pub fn refresh(&mut self, settings: &Settings) -> bool {
        let mut changed = self.delivery.finish_round();
        let limits = self.budgets.limits();
        changed |= self
            .sources
            .user
            .refresh(|watch| instructions::of_user(settings, limits, watch));
        if settings.prompt.reads_conventions() {
            changed |= self.sources.refresh_chain(settings, self.budgets);
            changed |= self.sources.refresh_deeper(settings, self.budgets);
        }
        self.check_deferrals();
        changed
    }

    fn check_deferrals(&mut self) {
        if !self.deferrals.is_empty() {
            self.deferrals.check(&self.sources.scoped(self.budgets));
        }
    }

    /// A call works on `paths`, so the rests that wait while other files are edited are sent now.
    fn turn_to(&mut self, paths: &[PathBuf]) {
        if self.deferrals.turn_to(paths) {
            self.delivery.note_news();
        }
    }

    pub fn start_round(&mut self) {
        self.delivery.start_round();
        self.round = RoundOfCalls::default();
    }

    /// Notes that a call works on the resolved `path`. What applies to it comes with the next update.
    pub fn touch(&mut self, settings: &Settings, path: &Path, touch: Touch) {
        let Some(path) = among_conventions(settings, path) else {
            return;
        };
        self.turn_to(slice::from_ref(&path));
        self.load_folders_above(settings, &path);
        let all = self.sources.scoped(self.budgets);
        let texts = self.delivery.texts_for(all, &path, touch);
        self.delivery.touch(&texts, touch, self.budgets.round);
    }

    /// The files whose instructions govern a write to `paths`, and that a model with the `known`
    /// sections has not seen as they are now. They come with the next update.
    pub fn before_write(
        &mut self,
        settings: &Settings,
        paths: &[PathBuf],
        known: &SectionDigests,
    ) -> BTreeSet<String> {
        self.notice_changes(settings);
        self.check_deferrals();
        self.turn_to(paths);
        let mut labels = BTreeSet::new();
        for path in paths {
            let Some(path) = among_conventions(settings, path) else {
                continue;
            };
            self.load_folders_above(settings, &path);
            let all = self.sources.scoped(self.budgets);
            let mut texts = self.delivery.texts_for(all, &path, Touch::Write);
            self.delivery
                .touch(&texts, Touch::Write, self.budgets.round);
            texts.retain(|scoped| {
                let name = scoped.name();
                !(self.deferrals.contains(&name) && known.contains_key(&name))
            });
            let unseen = self.delivery.unseen(&texts, known);
            for file in unseen.into_iter().chain(&self.round.changed) {
                if !self.round.has_written(file) {
                    labels.insert(file.label.clone());
                }
            }
        }
        if labels.is_empty() {
            self.round.written.extend(paths.iter().cloned());
            self.deferrals
                .begin(&self.sources.scoped(self.budgets), paths, known);
        }
        labels
    }

    /// An earlier call of the round, such as a checkout, may have brought other instructions.
    fn notice_changes(&mut self, settings: &Settings) {
        if !settings.prompt.reads_conventions() {
            return;
        }
        if self.sources.is_chain_stale() {
            self.notice_changes_in_prompt(settings);
        }
        if self.sources.refresh_deeper(settings, self.budgets) {
            self.delivery.note_news();
        }
    }

    fn notice_changes_in_prompt(&mut self, settings: &Settings) {
        let before: Vec<Fitted> = self.sources.in_prompt().cloned().collect();
        if !self.sources.refresh_chain(settings, self.budgets) {
            return;
        }
        self.delivery.note_news();
        for file in self.sources.in_prompt() {
            if !before.iter().any(|old| old.text == file.text) {
                self.round.changed.push(file.clone());
            }
        }
    }

    /// Takes note of a section that the conversation has, perhaps from an earlier run.
    pub fn recall(&mut self, settings: &Settings, section: &str) {
        if let Some(path) = scoped::path_of(section) {
            self.load_folders_above(settings, &settings.conventions.root.join(path));
            self.delivery.recall(section);
        }
    }

    /// For a compaction. `touched` lists resolved paths from the earliest to the latest.
    pub fn keep_within(&mut self, settings: &Settings, tokens: u64, touched: &[PathBuf]) {
        let mut paths = Vec::new();
        for path in touched {
            paths.extend(among_conventions(settings, path));
        }
        let all = self.sources.scoped(self.budgets);
        self.delivery.keep_within(&all, tokens, &paths);
    }

    /// The scoped sections that are due. Also adds all that there is to say about any of the files.
    pub fn sections(&self, findings: &mut Findings) -> Vec<ScopedSection> {
        self.sources.report_to(findings);
        let all = self.sources.scoped(self.budgets);
        let (mut sections, warnings) = self.delivery.sections(&all, self.budgets.listing);
        for section in &mut sections {
            section.is_deferred = self.deferrals.contains(&section.name);
        }
        findings.scoped_warnings.extend(warnings);
        sections
    }

    /// Loads all of `folders`, and lists each file by how it reaches the model.
    pub fn into_inventory(mut self, settings: &Settings, folders: &BTreeSet<PathBuf>) -> Inventory {
        for folder in folders {
            self.load_folders_above(settings, folder);
        }
        // A folder such as `.claude` has a `CLAUDE.md` that is not meant for it.
        let sources = &mut self.sources;
        sources.deeper.retain(|folder, _| folders.contains(folder));
        let mut findings = Findings::default();
        sources.report_to(&mut findings);

        let mut inventory = Inventory {
            unused: findings.unused,
            ..Inventory::default()
        };
        let in_prompt = sources.of_user().into_iter().chain(sources.in_prompt());
        inventory.in_prompt.extend(in_prompt.cloned());
        for scoped in sources.scoped(self.budgets) {
            if let Some(paths) = scoped.paths() {
                let file = scoped.file.clone();
                inventory.waiting.push(WaitingFile { file, paths });
            }
        }
        for rule in &sources.sorted.on_request {
            let label = settings.conventions.label(&rule.path);
            inventory.on_request.push(label);
        }
        // A copy that is dropped loses nothing.
        let deeper = sources
            .deeper
            .values()
            .flat_map(|folder| &folder.value.files);
        for file in deeper.chain(&sources.user.value) {
            inventory
                .used
                .extend(file.delivered_paths().map(Path::to_owned));
        }
        inventory
    }

    fn load_folders_above(&mut self, settings: &Settings, path: &Path) {
        let conventions = &settings.conventions;
        if !settings.prompt.reads_conventions() || conventions.objection(path).is_some() {
            return;
        }
        let off_chain = path
            .ancestors()
            .take_while(|folder| !conventions.cwd.starts_with(folder))
            .skip_while(|folder| !is_real_folder(folder));
        for folder in off_chain {
            let chain = &self.sources.chain.value;
            let deeper = self.sources.deeper.entry(folder.to_owned()).or_default();
            let was_empty = deeper.value.is_empty();
            let reloaded = deeper
                .refresh(|watch| DeeperFolder::load(settings, chain, folder, self.budgets, watch));
            // Most folders have no instructions, and finding that out changes nothing.
            if reloaded && (!was_empty || !deeper.value.is_empty() || deeper.has_warnings()) {
                self.delivery.note_news();
            }
        }
    }
}

/// What lies behind a link is loaded under its own path.
fn is_real_folder(path: &Path) -> bool {
    path.is_dir() && path.canonicalize().is_ok_and(|real| real == path)
}

/// Where a path of the workspace lies in the folders that conventions are read from.
fn among_conventions(settings: &Settings, path: &Path) -> Option<PathBuf> {
    let relative = path.strip_prefix(&settings.workspace.root).ok()?;
    Some(settings.conventions.root.join(relative))
}

impl Sources {
    /// `None` too if the project has the same text, as it has in a run in the home folder.
    fn of_user(&self) -> Option<&Fitted> {
        let user = self.user.value.as_ref()?;
        let is_copy = self.in_prompt().any(|file| user.is_copy_of(file));
        (!is_copy).then_some(user)
    }

    /// Whether a deeper folder above `folder` has the text of its `file`, and so brings it anyway.
    fn is_brought_from_above(&self, folder: &Path, file: &Fitted) -> bool {
        let above = folder.ancestors().skip(1);
        let loaded = above.filter_map(|folder| self.deeper.get(folder));
        let mut files = loaded.flat_map(|deeper| &deeper.value.files);
        files.any(|outer| file.is_copy_of(outer))
    }

    fn in_prompt(&self) -> impl Iterator<Item = &Fitted> {
        self.chain.value.files.iter().chain(&self.sorted.unscoped)
    }

    fn is_chain_stale(&self) -> bool {
        self.chain.is_stale() || self.rules.is_stale()
    }

    /// Reloads the chain's files and rules. Nothing else changes what is `in_prompt`.
    fn refresh_chain(&mut self, settings: &Settings, budgets: Budgets) -> bool {
        let mut changed = self
            .chain
            .refresh(|watch| instructions::chain(settings, budgets.limits(), watch));
        changed |= self
            .rules
            .refresh(|watch| load_rules_of_chain(settings, budgets, watch));
        let chain = &self.chain.value;
        if changed {
            self.sorted =
                SortedRules::of_chain(&self.rules.value, &chain.files, &self.root, budgets);
        }
        changed
    }

    /// `refresh_chain` must come first, since a deeper folder leaves out what the chain has.
    fn refresh_deeper(&mut self, settings: &Settings, budgets: Budgets) -> bool {
        let chain = &self.chain.value;
        let mut changed = false;
        for (folder, deeper) in &mut self.deeper {
            // A folder without instructions is checked only when it is touched. Otherwise each round
            // would cost more than the one before.
            if !deeper.value.is_empty() {
                changed |= deeper
                    .refresh(|watch| DeeperFolder::load(settings, chain, folder, budgets, watch));
            }
        }
        changed
    }

    /// Every text that a path could call for, the outer ones first.
    fn scoped(&self, budgets: Budgets) -> Vec<Scoped<'_>> {
        let mut of_deeper = Vec::new();
        for (path, deeper) in &self.deeper {
            let deeper = &deeper.value;
            for file in &deeper.files {
                if !self.is_brought_from_above(path, file) {
                    of_deeper.push(Scoped::deeper_file(file, path, &deeper.label));
                }
            }
            of_deeper.extend(deeper.rules.scoped.iter().map(Scoped::rule));
        }
        let used = self.in_prompt().map(|file| file.text.len()).sum();
        let in_prompt: Vec<&Fitted> = self.of_user().into_iter().chain(self.in_prompt()).collect();
        // A deeper folder is loaded with only the chain in view.
        of_deeper.retain(|scoped| !in_prompt.iter().any(|file| scoped.file.is_copy_of(file)));
        let mut all: Vec<Scoped<'_>> = self.sorted.scoped.iter().map(Scoped::rule).collect();
        all.append(&mut of_deeper);
        scoped::add_rests(&mut all, &in_prompt, &self.root, used, budgets);
        all
    }

    fn report_to(&self, findings: &mut Findings) {
        self.user.report_to(findings);
        self.chain.report_to(findings);
        self.rules.report_to(findings);
        self.sorted.report_to(findings);
        let mut of_deeper = Findings::default();
        for deeper in self.deeper.values() {
            deeper.report_to(&mut of_deeper);
            deeper.value.rules.report_to(&mut of_deeper);
        }
        findings
            .scoped_warnings
            .extend(of_deeper.all_warnings().cloned());
        findings.unused.extend(of_deeper.unused);
    }
}

fn load_rules_of_chain(settings: &Settings, budgets: Budgets, watch: &mut Watch) -> Vec<Rule> {
    let folders: Vec<&Path> = settings.conventions.cwd_to_root().collect();
    let mut all = Vec::new();
    for folder in folders.into_iter().rev() {
        all.extend(rules::in_folder(settings, folder, budgets.file, watch));
    }
    all
}

impl DeeperFolder {
    fn load(
        settings: &Settings,
        chain: &Chain,
        folder: &Path,
        budgets: Budgets,
        watch: &mut Watch,
    ) -> Self {
        let conventions = &*settings.conventions;
        let files = instructions::deeper(settings, chain, folder, budgets.limits(), watch);
        let rules = rules::in_folder(settings, folder, budgets.file, watch);
        let mut sorted = SortedRules::default();
        if !rules.is_empty() {
            let known: Vec<Fitted> = chain.files.iter().chain(&files).cloned().collect();
            sorted = SortedRules::of_deeper_folder(
                &rules,
                folder.to_owned(),
                &known,
                &conventions.root,
                budgets,
            );
        }
        Self {
            label: conventions.label(folder),
            files,
            rules: sorted,
        }
    }

    fn is_empty(&self) -> bool {
        self.files.is_empty() && self.rules.scoped.is_empty()
    }
}

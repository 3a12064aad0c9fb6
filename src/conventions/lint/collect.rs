//! Finding the files to check in every folder, and the faults that their loaders see.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    fs,
    path::{Path, PathBuf},
};

use ignore::WalkBuilder;

use super::{
    Code, Finding,
    documents::{AgentDocument, Kind, Reach},
    scopes,
    tree::{self, Tree},
};
use crate::{
    conventions::{
        Fitted, Owner, Watch,
        front_matter::FrontMatter,
        instructions::{self, Chain, is_markdown},
        loader::Loader,
        names,
        remedy::Limits,
        rules::{self, Rule, RuleScope},
    },
    other_agents::lint::{RULE_FOLDERS, SKILL_FOLDER},
    protocol::Diagnostic,
    settings::Settings,
    text::grouped,
};

const SKILL_FOLDERS: [&str; 3] = [".zero", ".agents", SKILL_FOLDER];
const SKILL_FILE: &str = "SKILL.md";
/// A skill that comes with its own licence was written for any project.
const LICENCE_FILES: [&str; 3] = ["LICENSE", "LICENSE.txt", "LICENSE.md"];
const MANUAL_FOLDERS: [&str; 5] = ["docs", "doc", "documentation", "content", "website"];
const MAX_FILE_BYTES: usize = 1 << 20;
/// For one folder of skills, specialists or commands.
const MAX_ENTRIES: usize = 5000;

#[derive(Default)]
pub struct Collected {
    pub documents: Vec<AgentDocument>,
    pub findings: Vec<Finding>,
    pub warnings: BTreeSet<Diagnostic>,
}

struct DocumentCollector<'a> {
    settings: &'a Settings,
    limits: Limits,
    tree: &'a Tree<'a>,
    collected: Collected,
    /// The resolved paths of the documents.
    taken: HashSet<PathBuf>,
    /// The labels of the files whose cut is reported. Several files may import one.
    cut: HashSet<String>,
}

pub fn all(settings: &Settings, limits: Limits, tree: &Tree<'_>) -> Collected {
    let mut collector = DocumentCollector {
        settings,
        limits,
        tree,
        collected: Collected::default(),
        taken: HashSet::new(),
        cut: HashSet::new(),
    };
    // The root is always searched, since git often ignores one person's files there.
    let mut homes: BTreeMap<&str, Vec<&str>> = BTreeMap::from([("", Vec::new())]);
    let mut skills = Vec::new();
    for path in tree.paths() {
        let name = tree::file_name(path);
        if SKILL_FOLDERS.contains(&name) || RULE_FOLDERS.contains(&name) {
            homes.entry(tree::parent(path)).or_default();
        } else if name == SKILL_FILE {
            skills.push(path);
        } else if is_markdown(name.as_ref())
            && let Some(home) = names::instructed_folder(Path::new(path))
        {
            homes
                .entry(home.to_str().unwrap_or_default())
                .or_default()
                .push(path);
        }
    }

    // What a run loads comes first, so that a file is known by the way in which the model gets it.
    let chain = instructions::chain(settings, limits, &mut Watch::default());
    for file in &chain.files {
        collector.add_instructions(file);
    }
    for home in homes.keys() {
        collector.load_folder(home, &chain);
    }
    for (home, paths) in &homes {
        for path in paths {
            collector.add(path, kind_of_instructions(path), home, None);
        }
        for folder in SKILL_FOLDERS {
            collector.add_on_demand(home, folder);
        }
    }
    for path in skills {
        collector.add_listed(path, Kind::Generic, tree::parent(path));
    }
    collector.collected
}

fn kind_of_instructions(path: &str) -> Kind {
    let is_in_manual = tree::parent(path)
        .split('/')
        .any(|part| MANUAL_FOLDERS.contains(&part));
    if is_in_manual && tree::file_name(path).starts_with(char::is_lowercase) {
        return Kind::Page;
    }
    Kind::Instructions
}

impl DocumentCollector<'_> {
    fn load_folder(&mut self, home: &str, chain: &Chain) {
        let workspace = self.tree.workspace;
        let folder = workspace.root.join(home);
        let mut watch = Watch::default();
        if !workspace.cwd.starts_with(&folder) {
            for file in instructions::deeper(self.settings, chain, &folder, self.limits, &mut watch)
            {
                self.add_instructions(&file);
            }
        }
        for rule in rules::in_folder(self.settings, &folder, self.limits.file, &mut watch) {
            self.add_rule(rule, home);
        }
        // Those with a line are findings by now.
        let warnings = watch.warnings.into_iter().chain(watch.lenient_warnings);
        self.collected
            .warnings
            .extend(warnings.filter(|warning| warning.line.is_none()));
    }

    fn add_instructions(&mut self, file: &Fitted) {
        // A superproject's files are not this project's.
        let root = &self.tree.workspace.root;
        if !file
            .origins
            .iter()
            .all(|origin| origin.real.starts_with(root))
        {
            return;
        }
        let home = names::instructed_folder(Path::new(&file.label)).and_then(Path::to_str);
        let reach = Reach {
            folder: home.unwrap_or_default().to_owned(),
            globs: None,
        };
        self.add_fitted(file, kind_of_instructions(&file.label), &reach);
    }

    fn add_rule(&mut self, rule: Rule, home: &str) {
        let label = rule.source.label.as_str();
        if let Some(fault) = rule.fault {
            let line = fault.line.map_or(1, |line| line as usize);
            self.report(label, line, Code::FrontMatter, fault.message);
        }
        let globs = match rule.scope {
            RuleScope::Always => None,
            RuleScope::Paths { globs, line } => {
                if scopes::is_dead(&globs, home, self.tree) {
                    let message = format!("no file matches `{}`", globs.patterns.join("`, `"));
                    self.report(label, line, Code::DeadScope, message);
                }
                Some(globs)
            }
            RuleScope::OnRequest { .. } | RuleScope::Manual => {
                self.add(label, Kind::Rule, home, None);
                return;
            }
        };
        let reach = Reach {
            folder: home.to_owned(),
            globs,
        };
        let file = rule.source.fit(self.limits.file, "", &mut Vec::new());
        self.add_fitted(&file, Kind::Rule, &reach);
    }

    /// Adds a file that reaches the model, and the Markdown files that it imports.
    fn add_fitted(&mut self, file: &Fitted, kind: Kind, reach: &Reach) {
        self.add(&file.label, kind, &reach.folder, Some(reach));
        for origin in file.origins.iter().skip(1) {
            if is_markdown(origin.real.as_os_str()) {
                let label = self.tree.workspace.label(&origin.real);
                self.add(&label, kind, &reach.folder, Some(reach));
            }
        }
        // The first cut explains the others.
        let Some(rest) = file.left_out.first() else {
            return;
        };
        if !self.cut.insert(rest.label.clone()) {
            return;
        }
        let subject = if rest.label == file.label {
            "it"
        } else {
            &file.label
        };
        let wanted = grouped(file.wanted_bytes as u64);
        let kept = grouped(file.text.len() as u64);
        let message = format!(
            "the file is cut here: {subject} takes {wanted} bytes with any imports, and {kept} fit"
        );
        self.report(&rest.label, rest.line, Code::PastBudget, message);
    }

    /// Adds the skills, specialists and commands that `home` keeps in `folder`.
    fn add_on_demand(&mut self, home: &str, folder: &str) {
        let place = self.tree.workspace.root.join(home).join(folder);
        for path in self.markdown_in(&place.join("skills"), 2) {
            if tree::file_name(&path).eq_ignore_ascii_case(SKILL_FILE) {
                let own_folder = tree::parent(&path);
                let mut licences = LICENCE_FILES
                    .iter()
                    .map(|name| format!("{own_folder}/{name}"));
                if licences.any(|licence| self.tree.exists(&licence)) {
                    self.add_listed(&path, Kind::Generic, own_folder);
                } else {
                    self.add_listed(&path, Kind::OnDemand, home);
                }
            }
        }
        for path in self.markdown_in(&place.join("agents"), 1) {
            self.add_listed(&path, Kind::OnDemand, home);
        }
        for path in self.markdown_in(&place.join("commands"), usize::MAX) {
            // A command needs no front matter.
            if let Some(source) = self.add(&path, Kind::OnDemand, home, None)
                && source.trim_start().starts_with("---")
                && let Err(why) = FrontMatter::parse(&source)
            {
                self.report(&path, 1, Code::FrontMatter, why.into());
            }
        }
    }

    fn markdown_in(&self, folder: &Path, max_depth: usize) -> Vec<String> {
        let root = self.tree.workspace.root.clone();
        if !folder
            .canonicalize()
            .is_ok_and(|real| real.starts_with(&root))
        {
            return Vec::new();
        }
        let mut builder = WalkBuilder::new(folder);
        builder
            .standard_filters(false)
            .follow_links(true)
            .max_depth(Some(max_depth))
            .sort_by_file_name(Ord::cmp)
            .filter_entry(move |entry| {
                !entry.path_is_symlink()
                    || fs::canonicalize(entry.path()).is_ok_and(|real| real.starts_with(&root))
            });
        let mut paths = Vec::new();
        for entry in builder.build().flatten().take(MAX_ENTRIES) {
            if is_markdown(entry.file_name()) && entry.file_name() != "README.md" {
                paths.push(self.tree.workspace.label(entry.path()));
            }
        }
        paths
    }

    /// Adds a skill or a specialist. Without a description, a run cannot list it.
    fn add_listed(&mut self, path: &str, kind: Kind, home: &str) {
        let Some(source) = self.add(path, kind, home, None) else {
            return;
        };
        let why = match FrontMatter::parse(&source) {
            Ok(header) if header.text("description").is_some() => return,
            Ok(_) => "its front matter has no description; add one",
            Err(why) => why,
        };
        self.report(path, 1, Code::FrontMatter, why.into());
    }

    /// Returns the file's text, unless it was added before or cannot be read.
    fn add(
        &mut self,
        label: &str,
        kind: Kind,
        home: &str,
        reach: Option<&Reach>,
    ) -> Option<String> {
        let workspace = self.tree.workspace;
        let path = workspace.root.join(label);
        let real = path.canonicalize().ok()?;
        if !self.taken.insert(real.clone()) {
            return None;
        }
        let mut watch = Watch::default();
        let file = Loader::new(workspace, Owner::Project, &mut watch).read(&path, MAX_FILE_BYTES);
        self.collected.warnings.extend(watch.warnings);
        let file = file?;
        if !file.whole {
            let message = format!("only {} bytes are checked", grouped(MAX_FILE_BYTES as u64));
            self.collected
                .warnings
                .insert(Diagnostic::in_file(label, message));
        }
        let mut document = AgentDocument::new(
            label.to_owned(),
            workspace.label(&real),
            &file.text,
            kind,
            home,
        );
        document.reach = reach.cloned();
        self.collected.documents.push(document);
        Some(file.text)
    }

    fn report(&mut self, path: &str, line: usize, code: Code, message: String) {
        self.collected.findings.push(Finding {
            path: path.to_owned(),
            line,
            code,
            message,
        });
    }
}

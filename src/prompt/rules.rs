//! Where each rule goes: into the prompt, into the list of skills, or aside until its paths are
//! touched. Nothing here does I/O.

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use super::budget::Budgets;
use crate::{
    conventions::{
        Fitted, Listing, PathGlobs,
        cut::share,
        remedy,
        rules::{Rule, RuleScope},
    },
    protocol::{Diagnostic, Findings, Unused},
};

/// The rules of one or more folders, sorted by how they reach the model. No text is in it twice.
#[derive(Debug, Clone, Default)]
pub struct SortedRules {
    /// They follow the chain in `project_instructions`, within the total.
    pub unscoped: Vec<Fitted>,
    pub scoped: Vec<ScopedRule>,
    /// They are listed with the skills.
    pub on_request: Vec<Listing>,
    warnings: Vec<Diagnostic>,
    unused: Vec<Unused>,
}

#[derive(Debug, Clone)]
pub struct ScopedRule {
    pub file: Fitted,
    /// It applies where any of these matches. There are several if several files have its text.
    pub globs: Vec<PathGlobs>,
    /// The globs in words.
    pub paths: String,
}

/// Sorts rules one by one. The first file with a text stands for all that have it.
struct Sorter<'a> {
    sorted: SortedRules,
    budgets: Budgets,
    root: &'a Path,
    /// What the total leaves for unscoped rules.
    room: usize,
    label_of_text: HashMap<&'a str, &'a str>,
    /// The resolved paths of the files that the model has wherever these rules apply.
    delivered: BTreeSet<PathBuf>,
    /// The wants of all that shares the total.
    sharing: Vec<usize>,
}

impl SortedRules {
    pub fn report_to(&self, findings: &mut Findings) {
        findings.lenient_warnings.extend_from_slice(&self.warnings);
        findings.unused.extend_from_slice(&self.unused);
    }

    /// Sorts the rules of the chain's folders. `chain` is what the prompt has before them.
    pub fn of_chain(rules: &[Rule], chain: &[Fitted], root: &Path, budgets: Budgets) -> Self {
        let mut sorter = Sorter::new(chain, root, budgets);
        sorter.room = room_for_unscoped(rules, chain, budgets);
        sorter.sharing = wants_of_total(rules, chain);
        // A text that always applies needs no narrower copy, so those come first.
        for rule in rules {
            if matches!(rule.scope, RuleScope::Always) && !sorter.is_repeat(rule) {
                sorter.add_unscoped(rule);
            }
        }
        for rule in rules {
            match &rule.scope {
                RuleScope::Always => {}
                RuleScope::Paths { globs, .. } => sorter.add_scoped(rule, globs.clone()),
                RuleScope::OnRequest { description } => sorter.add_on_request(rule, description),
                RuleScope::Manual => sorter.set_aside(rule),
            }
        }
        sorter.sorted
    }

    /// Sorts the rules of a folder off the chain. All of them wait until it is touched.
    pub fn of_deeper_folder(
        rules: &[Rule],
        folder: PathBuf,
        known: &[Fitted],
        root: &Path,
        budgets: Budgets,
    ) -> Self {
        let mut sorter = Sorter::new(known, root, budgets);
        let whole_folder = PathGlobs::all_under(folder);
        for rule in rules {
            match &rule.scope {
                RuleScope::Paths { globs, .. } => sorter.add_scoped(rule, globs.clone()),
                RuleScope::Manual => sorter.set_aside(rule),
                RuleScope::Always | RuleScope::OnRequest { .. } => {
                    sorter.add_scoped(rule, whole_folder.clone())
                }
            }
        }
        sorter.sorted
    }
}

fn wants_of_total(rules: &[Rule], chain: &[Fitted]) -> Vec<usize> {
    let mut wants: Vec<usize> = chain.iter().map(|file| file.wanted_bytes).collect();
    for rule in rules {
        if matches!(rule.scope, RuleScope::Always) {
            wants.push(rule.source.wanted_bytes());
        }
    }
    wants
}

/// What the chain leaves is shared with the rest of its cut files, which a write will bring.
fn room_for_unscoped(rules: &[Rule], chain: &[Fitted], budgets: Budgets) -> usize {
    let used: usize = chain.iter().map(|file| file.text.len()).sum();
    let for_rests: usize = chain.iter().map(Fitted::bytes_left_out).sum();
    let mut for_rules = 0;
    for rule in rules {
        if matches!(rule.scope, RuleScope::Always) {
            for_rules += rule.source.wanted_bytes().min(budgets.file);
        }
    }
    share(&[for_rules, for_rests], budgets.total.saturating_sub(used))[0]
}

impl<'a> Sorter<'a> {
    fn new(known: &'a [Fitted], root: &'a Path, budgets: Budgets) -> Self {
        let mut label_of_text = HashMap::new();
        let mut delivered = BTreeSet::new();
        for file in known {
            delivered.extend(file.delivered_paths().map(Path::to_owned));
            label_of_text.insert(&*file.own_text, file.label.as_str());
        }
        Self {
            sorted: SortedRules::default(),
            budgets,
            root,
            room: 0,
            label_of_text,
            delivered,
            sharing: Vec::new(),
        }
    }

    fn is_repeat(&mut self, rule: &'a Rule) -> bool {
        let label = &rule.source.label;
        let Some(first) = self.label_of_text.get(rule.body()) else {
            self.label_of_text.insert(rule.body(), label);
            // Another file may have imported it.
            return self.delivered.contains(&rule.source.real);
        };
        self.sorted.unused.push(Unused {
            path: label.clone(),
            why: format!("it has the same text as {first}"),
        });
        true
    }

    fn fit(&mut self, rule: &Rule) -> Fitted {
        let mut source = rule.source.clone();
        source.drop_imports(&self.delivered);
        let sharing = match rule.scope {
            RuleScope::Always => &self.sharing[..],
            _ => &[],
        };
        let remedy = remedy::for_cut_rule(source.wanted_bytes(), sharing, self.budgets.limits());
        source.fit(self.budgets.file, &remedy, &mut self.sorted.warnings)
    }

    /// A rule for which there is no room is still listed, so that the model can read it.
    fn add_unscoped(&mut self, rule: &Rule) {
        let file = self.fit(rule);
        if file.text.len() <= self.room {
            self.room -= file.text.len();
            self.delivered
                .extend(file.delivered_paths().map(Path::to_owned));
            self.sorted.unscoped.push(file);
            return;
        }
        // A copy that is for certain paths may still be sent.
        self.label_of_text.remove(rule.body());
        let message = "the rule does not fit, so it is only listed; give it paths, or raise --instruction-total-bytes";
        self.sorted
            .warnings
            .push(Diagnostic::in_file(&file.label, message));
        let listing = Listing::of_rule(&rule.source, &say!(rule_did_not_fit));
        self.sorted.on_request.push(listing);
    }

    fn add_scoped(&mut self, rule: &'a Rule, globs: PathGlobs) {
        let paths = globs.describe(self.root);
        if !self.is_repeat(rule) {
            let file = self.fit(rule);
            self.sorted.scoped.push(ScopedRule {
                file,
                globs: vec![globs],
                paths,
            });
            return;
        }
        let mut earlier = self.sorted.scoped.iter_mut();
        if let Some(twin) = earlier.find(|twin| &*twin.file.own_text == rule.body()) {
            twin.globs.push(globs);
            twin.paths = format!("{}; {paths}", twin.paths);
        }
    }

    fn add_on_request(&mut self, rule: &'a Rule, description: &str) {
        // It does not claim its text, which a later rule may have for certain paths.
        if !self.label_of_text.contains_key(rule.body()) || !self.is_repeat(rule) {
            self.sorted
                .on_request
                .push(Listing::of_rule(&rule.source, description));
        }
    }

    fn set_aside(&mut self, rule: &Rule) {
        self.sorted.unused.push(Unused {
            path: rule.source.label.clone(),
            why:
                "nothing says when it applies; give it paths, a description or `alwaysApply: true`"
                    .into(),
        });
    }
}

//! Which scoped instructions the model is to have, as it works on one path after another.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    mem,
    path::{Path, PathBuf},
};

use super::{
    budget,
    scoped::{self, LEFT_OUT_SECTION, Scoped, Touch},
    update::{self, SectionDigests},
};
use crate::{conventions::Fitted, protocol::Diagnostic, text::estimate_tokens};

const NO_ROOM: &str = "these instructions do not fit the model's window, so it is only told where to read them; shorten them, or use a larger window";

/// The scoped instructions that paths have called for, by the names of their sections.
///
/// It only decides. The conversation's digests say what the model really has, and the next update
/// brings it the difference. A text that is due is delivered whole, or else is named as left out.
#[derive(Debug, Clone, Default)]
pub struct Delivery {
    due: BTreeMap<String, DeliveryForm>,
    /// What a write of the latest round was held back for.
    awaited: BTreeSet<String>,
    /// What has become due in this round.
    bytes_for_reads: usize,
    bytes_for_writes: usize,
    has_news: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum DeliveryForm {
    Whole,
    /// There is no room for it. `is_told` once an update has said so.
    LeftOut {
        is_told: bool,
    },
}

/// A section that only ever arrives in an update.
#[derive(Debug, Clone)]
pub struct ScopedSection {
    pub name: String,
    pub text: String,
    /// Whether a model that has an older text of it keeps that for now.
    pub is_deferred: bool,
}

impl Delivery {
    pub fn start_round(&mut self) {
        self.awaited.clear();
    }

    /// An update follows. Returns whether anything has become due since the last one.
    pub fn finish_round(&mut self) -> bool {
        self.bytes_for_reads = 0;
        self.bytes_for_writes = 0;
        for form in self.due.values_mut() {
            if let DeliveryForm::LeftOut { is_told } = form {
                *is_told = true;
            }
        }
        mem::take(&mut self.has_news)
    }

    pub fn note_news(&mut self) {
        self.has_news = true;
    }

    /// For a section that a resumed conversation has already.
    pub fn recall(&mut self, name: &str) {
        self.due
            .entry(name.to_owned())
            .or_insert(DeliveryForm::Whole);
    }

    /// What a touch of `path` calls for, with each text once.
    pub fn texts_for<'a>(
        &self,
        mut all: Vec<Scoped<'a>>,
        path: &Path,
        touch: Touch,
    ) -> Vec<Scoped<'a>> {
        all.retain(|scoped| scoped.applies(path, touch));
        scoped::drop_copies(&mut all, |scoped| self.due.contains_key(&scoped.name()));
        all
    }

    /// Makes `texts` due, as far as the round's `room` for such a touch goes.
    ///
    /// What a read finds no room for comes with a later touch. A write cannot wait for that.
    pub fn touch(&mut self, texts: &[Scoped<'_>], touch: Touch, room: usize) {
        for scoped in texts {
            let Entry::Vacant(entry) = self.due.entry(scoped.name()) else {
                continue;
            };
            let used = match touch {
                Touch::Read => &mut self.bytes_for_reads,
                Touch::Write => &mut self.bytes_for_writes,
            };
            let with_this = *used + scoped.text().len();
            if with_this <= room {
                *used = with_this;
                entry.insert(DeliveryForm::Whole);
            } else if touch == Touch::Write {
                entry.insert(DeliveryForm::LeftOut { is_told: false });
            }
            self.has_news = true;
        }
    }

    /// The files of the `texts` for a write that a model with the `known` sections has not seen.
    /// `touch` must come first.
    pub fn unseen<'a>(&mut self, texts: &[Scoped<'a>], known: &SectionDigests) -> Vec<&'a Fitted> {
        let mut files = Vec::new();
        for scoped in texts {
            let name = scoped.name();
            let is_excused = self.due.get(&name) == Some(&DeliveryForm::LeftOut { is_told: true });
            if !is_excused && known.get(&name) != Some(&update::digest(&scoped.text())) {
                files.push(scoped.file);
                self.awaited.insert(name);
                self.has_news = true;
            }
        }
        files
    }

    /// Forgets texts until the rest fit in `tokens`. The next touch brings one back.
    ///
    /// `touched` lists paths from the earliest to the latest, whose texts are kept first. A text
    /// that a write waits for is left out for good if it does not fit, or the write would be held
    /// back again and again.
    pub fn keep_within(&mut self, all: &[Scoped<'_>], mut tokens: u64, touched: &[PathBuf]) {
        let was_due = mem::take(&mut self.due);
        let mut ranked: Vec<&Scoped<'_>> = all.iter().collect();
        ranked.retain(|scoped| was_due.contains_key(&scoped.name()));
        ranked.sort_by_cached_key(|scoped| {
            let latest = touched
                .iter()
                .rposition(|path| scoped.applies(path, Touch::Write));
            Reverse((self.awaited.contains(&scoped.name()), latest))
        });
        for scoped in ranked {
            let name = scoped.name();
            let size = estimate_tokens(&scoped.text());
            if was_due.get(&name) == Some(&DeliveryForm::Whole) && size <= tokens {
                tokens -= size;
                self.due.insert(name, DeliveryForm::Whole);
            } else if self.awaited.contains(&name) {
                self.due
                    .insert(name, DeliveryForm::LeftOut { is_told: true });
            } else {
                log::debug!("no room to keep {name}");
            }
        }
    }

    /// The sections that the model is to have, and a warning for each text that is left out.
    pub fn sections(
        &self,
        all: &[Scoped<'_>],
        list_budget: usize,
    ) -> (Vec<ScopedSection>, Vec<Diagnostic>) {
        let mut sections = Vec::new();
        let mut left_out = Vec::new();
        let mut warnings = Vec::new();
        for scoped in all {
            let name = scoped.name();
            match self.due.get(&name) {
                None => {}
                Some(DeliveryForm::Whole) => sections.push(ScopedSection {
                    name,
                    text: scoped.text(),
                    is_deferred: false,
                }),
                Some(DeliveryForm::LeftOut { .. }) => {
                    left_out.push(format!("- {}", scoped.file.path_for_model));
                    warnings.push(Diagnostic::in_file(&scoped.file.label, NO_ROOM));
                }
            }
        }
        if !left_out.is_empty() {
            let list = budget::list(left_out.into_iter(), list_budget);
            sections.push(ScopedSection {
                name: LEFT_OUT_SECTION.into(),
                text: say!(instructions_left_out, list),
                is_deferred: false,
            });
        }
        (sections, warnings)
    }
}

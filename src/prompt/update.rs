//! Telling a model what has changed since it was given its system prompt.
//!
//! Providers cache a request by its prefix, so the system prompt stays as it was first sent. A
//! section that changes is appended to the conversation instead.

use std::collections::BTreeMap;

use crate::{embedded::Framed, text};

/// A digest of each section that the model has been given, by name. Sessions store it.
pub type SectionDigests = BTreeMap<String, String>;

/// A section that updates keep current.
pub struct TrackedSection<'a> {
    pub name: &'a str,
    pub text: &'a str,
}

/// One message that brings a model up to date. It always names at least one section.
pub struct Update {
    /// The names of the sections that are new, changed or gone.
    pub sections: Vec<String>,
    pub text: String,
    /// What the model knows once it has the message.
    pub digests: SectionDigests,
}

impl Update {
    /// Compares what a model has, as `known`, with the `current` sections. `None` means that they agree.
    ///
    /// The sections that are `deferred` stay as the model has them.
    pub(super) fn between(
        known: &SectionDigests,
        current: &[TrackedSection<'_>],
        deferred: &[&str],
    ) -> Option<Self> {
        let mut now = digests(current);
        let mut names = Vec::new();
        let mut texts = Vec::new();
        for section in current {
            if known.get(section.name) != now.get(section.name) {
                names.push(section.name.to_owned());
                texts.push(announce(section));
            }
        }
        for (name, digest) in known {
            if deferred.contains(&name.as_str()) {
                now.insert(name.clone(), digest.clone());
            } else if !now.contains_key(name) {
                names.push(name.clone());
                texts.push(say!(section_removed, name));
            }
        }
        if names.is_empty() {
            return None;
        }
        Some(Self {
            sections: names,
            text: say!(context_update, sections = Framed(&texts.join("\n\n"))),
            digests: now,
        })
    }
}

pub fn digests(sections: &[TrackedSection<'_>]) -> SectionDigests {
    let mut digests = SectionDigests::new();
    for section in sections {
        digests.insert(section.name.to_owned(), digest(section.text));
    }
    digests
}

pub fn digest(section: &str) -> String {
    text::short_digest(section)
}

/// Presents a new or changed section. One that does not start with its own tag is introduced.
fn announce(section: &TrackedSection<'_>) -> String {
    let TrackedSection { name, text } = *section;
    // A scoped section is named `TAG:PATH`.
    let tag = name.split(':').next().unwrap_or(name);
    if text.starts_with(&format!("<{tag}>")) {
        text.to_owned()
    } else {
        say!(section_replaced, name, text = Framed(text))
    }
}

//! All families that a run knows, and how they build on each other.

use std::{cmp::Reverse, path::PathBuf, ptr};

use super::{
    header::{self, Header, HeaderReader},
    selector::{Selector, without_route},
};
use crate::{
    conventions::{
        Owner, Watch,
        families::{self, FamilyFile},
        own_places,
    },
    embedded::{self, FAMILIES},
    failure::{Failure, Result},
    protocol::Diagnostic,
    settings::{Settings, trust},
    text,
};

/// Each file of a chain adds its text to the prompt, so this bounds the guidance.
const MAX_CHAIN_FILES: usize = 8;

/// Whose a family is, from the strongest to the weakest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Project,
    User,
    BuiltIn,
}

/// One family file, parsed and checked. Families of different ranks may share a name.
#[derive(Debug)]
pub struct Family {
    pub name: String,
    pub rank: Rank,
    pub label: String,
    /// `None` for a file without front matter, which replaces only the text of its name.
    pub header: Option<Header>,
    pub body: String,
    /// `None` for a built-in family.
    pub file: Option<FamilyFile>,
    /// Whether it is a project's, has front matter, and was not accepted as it is now.
    pub lacks_trust: bool,
}

/// One family of a chain. Its settings always count, but its text may have been replaced.
pub struct Link<'a> {
    pub family: &'a Family,
    pub gives_text: bool,
}

/// A choice among the families, the strongest first.
pub struct Library<'a>(pub Vec<&'a Family>);

/// Reads the project's families, the user's and the built-in ones, in that order.
///
/// A wrong value in any file is an error, since the file may have been meant for this model.
pub fn load(settings: &Settings, watch: &mut Watch) -> Result<Vec<Family>> {
    let mut all = Vec::new();
    for place in own_places(settings) {
        let rank = match place.owner {
            Owner::Project => Rank::Project,
            Owner::User => Rank::User,
        };
        for file in families::read(&settings.conventions, place.owner, &place.path, watch) {
            all.push(Family::parse(file, rank, watch).map_err(usage)?);
        }
    }
    mark_untrusted(&mut all, settings);
    all.extend(built_in()?);
    Ok(all)
}

pub fn built_in() -> Result<Vec<Family>> {
    let mut all = Vec::new();
    for file in FAMILIES.files() {
        let name = file.path().file_stem().unwrap_or_default().display();
        let label = format!("built in, {name}");
        let (entries, body) = header::split_built_in(file.contents_utf8().unwrap_or_default());
        let reader = HeaderReader {
            label: &label,
            is_built_in: true,
        };
        let header = reader.read(&entries, &mut Vec::new()).map_err(usage)?;
        all.push(Family {
            name: name.to_string(),
            rank: Rank::BuiltIn,
            label,
            header: Some(header),
            body: body.into(),
            file: None,
            lacks_trust: false,
        });
    }
    Ok(all)
}

fn mark_untrusted(all: &mut [Family], settings: &Settings) {
    let mut accepted = None;
    for family in all {
        if family.rank == Rank::Project
            && family.header.is_some()
            && let Some(file) = &family.file
            && !settings
                .prompt
                .variant_files
                .contains(&PathBuf::from(&file.label))
        {
            let accepted = accepted.get_or_insert_with(|| trust::family_digests(&settings.store));
            family.lacks_trust = accepted.get(&file.label) != Some(&text::digest(file.text()));
        }
    }
}

/// A built-in name may be in any letter case. Any other names a file, so it is kept as given.
fn canonical_name(given: &str) -> String {
    let lowercase = given.to_lowercase();
    match embedded::markdown(&FAMILIES, &lowercase) {
        Some(_) => lowercase,
        None => given.to_owned(),
    }
}

fn usage(diagnostic: Diagnostic) -> Failure {
    Failure::Usage(diagnostic.to_string())
}

impl Family {
    fn parse(file: FamilyFile, rank: Rank, watch: &mut Watch) -> Result<Self, Diagnostic> {
        let label = file.label.clone();
        let parts = header::split(file.text()).map_err(|why| Diagnostic::in_file(&label, why))?;
        let reader = HeaderReader {
            label: &label,
            is_built_in: false,
        };
        let mut header = None;
        let mut body = file.text().to_owned();
        if let Some((entries, guidance)) = parts {
            header = Some(reader.read(&entries, &mut watch.lenient_warnings)?);
            body = guidance;
        } else if let Some(line) = header::misplaced_key_line(&body) {
            let message = "this is taken for guidance and sets nothing; front matter must start \
                           the file, between two lines of ---";
            let warning = Diagnostic::in_file(&label, message).at_line(line);
            watch.lenient_warnings.push(warning);
        }
        Ok(Self {
            name: canonical_name(&file.name),
            rank,
            label,
            header,
            body,
            file: Some(file),
            lacks_trust: false,
        })
    }

    pub fn selector(&self) -> Option<&Selector> {
        self.header.as_ref()?.selector.as_ref()
    }

    /// Whether it applies where `picked`, a family of its name, does. A stronger file that names
    /// models of its own is only for those.
    fn goes_with(&self, picked: &Self) -> bool {
        self.selector().is_none() || self.rank > picked.rank || ptr::eq(self, picked)
    }

    fn fault(&self, message: String) -> Failure {
        usage(Diagnostic::in_file(&self.label, message))
    }
}

impl<'a> Library<'a> {
    /// Those of `all` that have `rank` or a weaker one.
    pub fn from_rank(all: &'a [Family], rank: Rank) -> Self {
        Self(all.iter().filter(|family| family.rank >= rank).collect())
    }

    pub fn named(&self, name: &str) -> Option<&'a Family> {
        self.find(&canonical_name(name), |_| true)
    }

    /// The family whose `match` or `words` fit the model best. Of equals, it is the first.
    pub fn for_model(&self, model: &str) -> Option<&'a Family> {
        let id = model.to_ascii_lowercase();
        let mut fitting = Vec::new();
        for &family in &self.0 {
            // A router's prefix may name another maker, as `openai/` does for any compatible server.
            let id = match family.rank {
                Rank::BuiltIn => without_route(&id),
                Rank::Project | Rank::User => &id,
            };
            if let Some(fit) = family.selector().and_then(|selector| selector.fit(id)) {
                fitting.push((family, Reverse(fit)));
            }
        }
        let best = fitting
            .iter()
            .min_by_key(|(family, fit)| (family.rank, *fit));
        best.map(|(family, _)| *family)
    }

    /// The families that are in force once `picked` is chosen, the strongest first.
    pub fn chain(&self, picked: &'a Family) -> Result<Vec<Link<'a>>> {
        let mut links: Vec<Link<'a>> = Vec::new();
        let mut gives_text = true;
        let mut next = self.find(&picked.name, |other| other.goes_with(picked));
        while let Some(family) = next {
            if links.iter().any(|link| ptr::eq(link.family, family)) {
                let mut names: Vec<&str> = links.iter().map(|link| &*link.family.name).collect();
                names.push(&family.name);
                let circle = names.join(" → ");
                return Err(family.fault(format!("`extends` makes a cycle: {circle}; remove one")));
            }
            if links.len() == MAX_CHAIN_FILES {
                let message = format!("`extends` leads through more than {MAX_CHAIN_FILES} files");
                return Err(picked.fault(message + "; join some"));
            }
            links.push(Link { family, gives_text });

            let parent = family.header.as_ref().and_then(|own| own.extends.as_ref());
            if let Some(name) = parent {
                next = Some(self.parent(family, name)?);
            } else {
                gives_text = false;
                next = self.replaced_by(family, picked);
            }
        }
        Ok(links)
    }

    /// A file's own name stands for the next weaker family of that name.
    fn parent(&self, child: &Family, name: &str) -> Result<&'a Family> {
        let name = canonical_name(name.trim());
        let is_own_name = name == child.name;
        if let Some(parent) = self.find(&name, |other| !is_own_name || other.rank > child.rank) {
            return Ok(parent);
        }
        if is_own_name {
            return Err(
                child.fault("`extends` makes a cycle: it names this file; remove it".into())
            );
        }
        let names = self.names();
        Err(child.fault(format!("`extends` must be one of {names}, and is `{name}`")))
    }

    /// The family of the same name whose settings stay, though `family` replaces its text.
    fn replaced_by(&self, family: &Family, picked: &Family) -> Option<&'a Family> {
        self.find(&family.name, |other| {
            let applies = other.name != picked.name || other.goes_with(picked);
            let stays = family.header.is_none() || other.rank == Rank::BuiltIn;
            other.rank > family.rank && applies && stays
        })
    }

    fn find(&self, name: &str, suits: impl Fn(&Family) -> bool) -> Option<&'a Family> {
        let mut all = self.0.iter().copied();
        all.find(|family| family.name == name && suits(family))
    }

    pub fn names(&self) -> String {
        let mut names: Vec<&str> = self.0.iter().map(|family| &*family.name).collect();
        names.sort_unstable();
        names.dedup();
        names.join(", ")
    }

    /// Checks each file's `extends`, and names those that are not `in_force` and that no model
    /// can lead to.
    pub fn survey(&self, in_force: &[Link<'a>], watch: &mut Watch) -> Result<()> {
        if self.0.iter().all(|family| family.rank == Rank::BuiltIn) {
            return Ok(());
        }
        let mut used: Vec<&str> = in_force.iter().map(|link| &*link.family.label).collect();
        for family in &self.0 {
            let chain = self.chain(family)?;
            if family.selector().is_some_and(|own| !own.is_empty()) {
                used.extend(chain.iter().map(|link| &*link.family.label));
            }
        }
        for family in &self.0 {
            if family.rank == Rank::BuiltIn || used.contains(&&*family.label) {
                continue;
            }
            let why = match self.named(&family.name) {
                Some(first) if !ptr::eq(first, *family) => format!("{} comes first", first.label),
                _ => format!(
                    "no model picks it; give it a `match`, or pass --family {}",
                    family.name
                ),
            };
            watch.note_unused(family.label.clone(), why);
        }
        Ok(())
    }
}

//! Finding the paths that are no longer as the snapshot has them.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
};

use super::{
    Snapshot,
    entry::{ContentSource, Entry, Key, below, parent_key},
    scan::{Scanner, Sighting},
};

/// A path that may have changed. For a file, only its content can tell for sure.
pub struct Difference {
    pub key: Key,
    /// `None` if it is gone.
    pub now: Option<Sighting>,
}

impl Snapshot {
    /// What may have changed since this was last asked, in the order of the keys.
    pub(super) fn differences(&mut self) -> io::Result<Vec<Difference>> {
        let mut starts = match self.watcher.take_changed() {
            Some(changed) if !self.has_hard_links => self.topmost(&changed),
            _ => vec![Key::new()],
        };
        let (mut sightings, saw_hard_link) = self.look_at(&starts)?;
        self.has_hard_links |= saw_hard_link;
        if saw_hard_link && starts != [Key::new()] {
            starts = vec![Key::new()];
            (sightings, _) = self.look_at(&starts)?;
        }

        let mut differences = Vec::new();
        for start in &starts {
            let own = self.entries.get_key_value(start);
            for (key, _) in own.into_iter().chain(below(&self.entries, start)) {
                if !sightings.contains_key(key) && !is_hidden(key, &sightings) {
                    let key = key.clone();
                    differences.push(Difference { key, now: None });
                }
            }
        }
        for (key, sighting) in sightings {
            if !is_as_known(self.entries.get(&key), &sighting) {
                let now = Some(sighting);
                differences.push(Difference { key, now });
            }
        }
        differences.sort_by(|one, other| one.key.cmp(&other.key));
        Ok(differences)
    }

    /// Also returns whether any file that it met has several names.
    fn look_at(&mut self, starts: &[Key]) -> io::Result<(BTreeMap<Key, Sighting>, bool)> {
        let mut scanner = Scanner::new(
            &self.root,
            &self.exclusions,
            &self.entries,
            &mut self.watcher,
            None,
        );
        for start in starts {
            scanner.scan(start)?;
        }
        let saw_hard_link = scanner.saw_hard_link;
        Ok((scanner.sightings.into_iter().collect(), saw_hard_link))
    }

    /// Those of `changed` that lie in a tracked folder, and below no other of them.
    fn topmost(&self, changed: &BTreeSet<Key>) -> Vec<Key> {
        let mut starts = Vec::new();
        for key in changed {
            let parent = parent_key(key).unwrap_or_default();
            let is_in_tracked_folder =
                parent.is_empty() || matches!(self.entries.get(parent), Some(Entry::Folder { .. }));
            if is_in_tracked_folder && !folders_above(key).any(|folder| changed.contains(folder)) {
                starts.push(key.clone());
            }
        }
        starts
    }
}

fn folders_above(key: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::successors(parent_key(key), |folder| parent_key(folder))
}

/// Whether `key` lies below something that could not be looked at. It is not gone, then.
fn is_hidden(key: &[u8], sightings: &BTreeMap<Key, Sighting>) -> bool {
    folders_above(key).any(|folder| {
        matches!(
            sightings.get(folder),
            Some(
                Sighting::Hidden
                    | Sighting::Folder {
                        is_listed: false,
                        ..
                    }
            )
        )
    })
}

fn is_as_known(entry: Option<&Entry>, sighting: &Sighting) -> bool {
    match (entry, sighting) {
        (_, Sighting::Hidden) | (Some(Entry::Ignored), Sighting::Ignored) => true,
        (Some(Entry::Folder { mode }), Sighting::Folder { mode: now, .. }) => mode == now,
        (Some(Entry::Link { target }), Sighting::Link { target: now, .. }) => target == now,
        (Some(Entry::File { stamp, content }), Sighting::File { stamp: now, .. }) => {
            match content {
                ContentSource::Missing(_) => stamp.looks_unchanged(now),
                _ => stamp.proves_unchanged(now),
            }
        }
        _ => false,
    }
}

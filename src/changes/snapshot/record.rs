//! Turning the differences after a command into steps of the run.

use std::{
    collections::{HashMap, hash_map},
    io,
    path::Path,
};

use super::{
    Snapshot,
    compare::Difference,
    entry::{ContentSource, Entry, Moment, Stamp, as_path},
    first_entry,
    objects::ObjectReader,
    scan::Sighting,
};
use crate::changes::{
    history::{Author, PathStep},
    state::{Gap, MAX_COMMAND_FILE_BYTES, PathState, StoredPath, read_changed_file},
    writer::RunWriter,
};

/// A reader for each repository that has been asked for an object, by its number.
type ObjectReaders = HashMap<usize, ObjectReader>;

/// What has become of a file that may have changed.
enum FileFate {
    /// It was only touched.
    Unchanged,
    /// It was in this state, which is saved now.
    Changed(PathState),
}

impl Snapshot {
    /// Logs what the command that has just ended has changed.
    ///
    /// If zero was killed or stopped meanwhile, `ended` says when. What changed later is someone else's.
    pub fn record_command(
        &mut self,
        writer: &mut RunWriter,
        ended: Option<Moment>,
    ) -> io::Result<()> {
        let mut readers = ObjectReaders::new();
        let mut updates = Vec::new();

        // All old contents are saved before any new one, because an undo needs only those.
        let mut changed = Vec::new();
        let differences = self.differences()?;
        self.note_own_inodes(&differences);
        for difference in differences {
            self.follow_ignored(&difference, writer);
            match self.examine(&difference, writer, &mut readers) {
                FileFate::Changed(before) => changed.push((difference, before)),
                FileFate::Unchanged => updates.push(self.with_new_stamp(difference)),
            }
        }

        for (difference, before) in changed {
            let is_moved_in = self.note_if_moved_in(&difference);
            let Difference { key, now } = difference;
            let path = self.root.join(as_path(&key));
            let is_late = now.as_ref().is_some_and(|now| changed_after(now, ended));
            let mut entry = now.and_then(|sighting| first_entry(sighting, false));
            // The run's next command starts from what that someone has left.
            if is_late && let Some(Entry::File { stamp, content }) = &mut entry {
                *content = self.storage.pack(&path, stamp);
            }
            let after = if is_moved_in && !is_late {
                PathState::Unknown { why: Gap::MovedIn }
            } else if !is_late {
                save_new_state(&path, &mut entry, writer)
            } else if !self.entries.contains_key(&key) {
                updates.push((key, entry));
                continue;
            } else {
                // The run may have changed it too, so its backup is kept and named.
                let why = Gap::ChangedAfterKill;
                PathState::Unknown { why }
            };
            if !before.matches(&after) {
                let by = Author::Command;
                writer.log_step(&path, PathStep { by, before, after });
            }
            updates.push((key, entry));
        }
        self.update(updates)
    }

    fn examine(
        &self,
        difference: &Difference,
        writer: &mut RunWriter,
        readers: &mut ObjectReaders,
    ) -> FileFate {
        let path = self.root.join(as_path(&difference.key));
        let before = match self.entries.get(&difference.key) {
            None | Some(Entry::Ignored) => PathState::Absent,
            Some(Entry::Folder { mode }) => PathState::Folder { mode: Some(*mode) },
            Some(Entry::Link { target }) => link_state(target),
            Some(Entry::File { stamp, content }) => {
                let mode = Some(stamp.mode);
                match self.old_bytes(stamp, content, readers) {
                    Ok(OldBytes::Logged(digest)) => PathState::File { digest, mode },
                    Ok(OldBytes::Loaded(bytes)) => {
                        if is_only_touched(&path, stamp, &bytes, difference) {
                            return FileFate::Unchanged;
                        }
                        writer.save_original(&path, &bytes, mode)
                    }
                    Err(why) => PathState::Unknown { why },
                }
            }
        };
        FileFate::Changed(before)
    }

    fn old_bytes(
        &self,
        stamp: &Stamp,
        content: &ContentSource,
        readers: &mut ObjectReaders,
    ) -> Result<OldBytes, Gap> {
        match content {
            ContentSource::Missing(why) => Err(*why),
            ContentSource::Logged { digest } => Ok(OldBytes::Logged(digest.clone())),
            ContentSource::Packed { offset } => match self.storage.unpack(*offset, stamp.size) {
                Ok(bytes) => Ok(OldBytes::Loaded(bytes)),
                Err(_) => Err(Gap::NotSaved),
            },
            ContentSource::InGit { repository, object } => {
                let reader = self.reader_for(*repository, readers);
                match reader.and_then(|reader| reader.checked_out_bytes(object, stamp.size)) {
                    Ok(Some(bytes)) => Ok(OldBytes::Loaded(bytes)),
                    Ok(None) | Err(_) => Err(Gap::NotInGit),
                }
            }
        }
    }

    fn reader_for<'a>(
        &self,
        repository: usize,
        readers: &'a mut ObjectReaders,
    ) -> io::Result<&'a mut ObjectReader> {
        match readers.entry(repository) {
            hash_map::Entry::Occupied(reader) => Ok(reader.into_mut()),
            hash_map::Entry::Vacant(place) => {
                let git = self.git_program.as_ref().ok_or(io::ErrorKind::NotFound)?;
                let folder = self.repositories.get(repository);
                let folder = folder.ok_or(io::ErrorKind::NotFound)?;
                Ok(place.insert(ObjectReader::start(git, folder)?))
            }
        }
    }

    /// The update for a file whose content is where it was.
    fn with_new_stamp(&self, difference: Difference) -> (Vec<u8>, Option<Entry>) {
        let mut entry = self.entries.get(&difference.key).cloned();
        if let Some(Entry::File { stamp, .. }) = &mut entry
            && let Some(Sighting::File { stamp: now, .. }) = difference.now
        {
            *stamp = now;
        }
        (difference.key, entry)
    }
}

/// What a file held before the command.
enum OldBytes {
    Loaded(Vec<u8>),
    /// The run has written it before, so its digest will do.
    Logged(String),
}

fn is_only_touched(path: &Path, old: &Stamp, old_bytes: &[u8], difference: &Difference) -> bool {
    let Some(Sighting::File { stamp: now, .. }) = &difference.now else {
        return false;
    };
    now.size == old.size
        && now.mode == old.mode
        && read_changed_file(path, now.mode, now.size).is_ok_and(|bytes| bytes == old_bytes)
}

fn changed_after(sighting: &Sighting, ended: Option<Moment>) -> bool {
    let Some(ended) = ended else {
        return false;
    };
    match sighting {
        Sighting::File { stamp, .. } => stamp.changed > ended,
        Sighting::Link { changed, .. } | Sighting::Folder { changed, .. } => *changed > ended,
        _ => false,
    }
}

/// The state of a path after the command. For a file, this also fills in the entry's content.
fn save_new_state(path: &Path, entry: &mut Option<Entry>, writer: &mut RunWriter) -> PathState {
    match entry {
        None | Some(Entry::Ignored) => PathState::Absent,
        Some(Entry::Folder { mode }) => PathState::Folder { mode: Some(*mode) },
        Some(Entry::Link { target }) => link_state(target),
        Some(Entry::File { stamp, content }) => {
            let state = save_new_file(path, stamp, writer);
            match &state {
                PathState::File { digest, .. } => {
                    let digest = digest.clone();
                    *content = ContentSource::Logged { digest };
                }
                PathState::Unknown { why } => *content = ContentSource::Missing(*why),
                _ => {}
            }
            state
        }
    }
}

fn save_new_file(path: &Path, stamp: &Stamp, writer: &mut RunWriter) -> PathState {
    let why = if stamp.size > MAX_COMMAND_FILE_BYTES {
        Gap::FileTooLarge
    } else if !writer.has_room_for_result(stamp.size) {
        Gap::RunTooLarge
    } else if let Ok(bytes) = read_changed_file(path, stamp.mode, MAX_COMMAND_FILE_BYTES) {
        return writer.save_result(&bytes, Some(stamp.mode));
    } else {
        Gap::Unreadable
    };
    PathState::Unknown { why }
}

fn link_state(target: &[u8]) -> PathState {
    PathState::Link {
        target: StoredPath::new(as_path(target)),
    }
}

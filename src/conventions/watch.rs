//! Values that are loaded from files, and loaded again only when one of those files changes.

use std::{
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use crate::protocol::{Diagnostic, Findings, Unused};

/// File times tick coarsely, so a file this fresh may change again and keep its stamp.
const CLOCK_TICK: Duration = Duration::from_millis(20);

/// What `stat` says of a file. It uses the time of change, which a program cannot set back.
#[derive(Debug, Clone, Copy, PartialEq)]
struct SourceStamp {
    inode: u64,
    size: u64,
    changed_seconds: i64,
    changed_nanoseconds: i64,
}

impl SourceStamp {
    fn of(metadata: &Metadata) -> Self {
        Self {
            inode: metadata.ino(),
            size: metadata.len(),
            changed_seconds: metadata.ctime(),
            changed_nanoseconds: metadata.ctime_nsec(),
        }
    }
}

#[derive(Debug, Clone)]
struct StampedPath {
    path: PathBuf,
    /// `None` if there was nothing at the path.
    stamp: Option<SourceStamp>,
}

impl StampedPath {
    fn has_changed(&self) -> bool {
        let metadata = fs::metadata(&self.path).ok();
        metadata.as_ref().map(SourceStamp::of) != self.stamp
    }
}

/// What one load looked at, and what it found wrong.
///
/// A loader adds each path before it reads it, whether or not it exists. So a file that appears
/// later, or that changes during the read, makes the watch stale.
#[derive(Debug, Clone, Default)]
pub struct Watch {
    paths: Vec<StampedPath>,
    /// Whether a path was too fresh for its stamp to be relied on.
    saw_fresh_path: bool,
    pub warnings: Vec<Diagnostic>,
    /// Warnings that do not fail `zero prompt --check`. It must pass wherever the first release
    /// passed it, and that read fewer files.
    pub lenient_warnings: Vec<Diagnostic>,
    pub unused: Vec<Unused>,
}

impl Watch {
    /// Starts to watch `path`, and returns whether it exists.
    pub fn add(&mut self, path: &Path) -> bool {
        let metadata = fs::metadata(path).ok();
        if metadata.as_ref().is_some_and(is_fresh) {
            self.saw_fresh_path = true;
        }
        self.paths.push(StampedPath {
            path: path.to_owned(),
            stamp: metadata.as_ref().map(SourceStamp::of),
        });
        metadata.is_some()
    }

    /// Runs `load`, and makes the warnings that it gives lenient ones.
    pub fn leniently<T>(&mut self, load: impl FnOnce(&mut Self) -> T) -> T {
        let earlier = self.warnings.len();
        let loaded = load(self);
        self.lenient_warnings.extend(self.warnings.drain(earlier..));
        loaded
    }

    /// Notes a file, or a part of one, that zero does not act on.
    pub fn note_unused(&mut self, path: String, why: impl Into<String>) {
        self.unused.push(Unused {
            path,
            why: why.into(),
        });
    }

    fn is_stale(&self) -> bool {
        self.saw_fresh_path || self.paths.iter().any(StampedPath::has_changed)
    }
}

fn is_fresh(metadata: &Metadata) -> bool {
    let Ok(modified) = metadata.modified() else {
        return false;
    };
    modified.elapsed().is_ok_and(|age| age < CLOCK_TICK)
}

/// A value together with the watch of the load that gave it.
///
/// It holds the default until the first `refresh`. After that, a refresh that finds nothing
/// changed costs one `stat` a path and reads no file.
#[derive(Debug, Clone, Default)]
pub struct Watched<T> {
    pub value: T,
    watch: Option<Watch>,
}

impl<T> Watched<T> {
    /// Whether the value was never loaded, or a path has changed since.
    pub fn is_stale(&self) -> bool {
        self.watch.as_ref().is_none_or(Watch::is_stale)
    }

    /// Calls `load` if the value is stale. Returns whether it did.
    pub fn refresh(&mut self, load: impl FnOnce(&mut Watch) -> T) -> bool {
        if !self.is_stale() {
            return false;
        }
        let mut watch = Watch::default();
        self.value = load(&mut watch);
        self.watch = Some(watch);
        true
    }

    /// Adds what the latest load found wrong or did not use.
    pub fn report_to(&self, findings: &mut Findings) {
        if let Some(watch) = &self.watch {
            findings.warnings.extend_from_slice(&watch.warnings);
            findings
                .lenient_warnings
                .extend_from_slice(&watch.lenient_warnings);
            findings.unused.extend_from_slice(&watch.unused);
        }
    }

    pub fn has_warnings(&self) -> bool {
        let watch = self.watch.as_ref();
        watch.is_some_and(|watch| !watch.warnings.is_empty() || !watch.lenient_warnings.is_empty())
    }
}

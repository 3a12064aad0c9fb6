//! The file system as commands see it: read-only but for the writable paths, with secrets covered.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::fs::{MetadataExt, symlink},
    },
    path::{Path, PathBuf},
};

use rustix::{
    fs::{CWD, Mode, OFlags, StatVfsMountFlags, fstat, fstatvfs, open, statvfs},
    io::Errno,
    mount::{self, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags},
};

use super::{placeholders::Placeholders, policy::Policy, scratch_mounts::ScratchMounts};
use crate::workspace::DeniedGlobs;

/// The only devices of the host that a command gets.
const DEVICES: [&str; 6] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
];

/// The note that stands in for a withheld file. It lies in the sandbox's own `/dev`.
const NOTE: &str = "/dev/.withheld";
/// Each match costs a mount, and so may each folder above it.
const MAX_GLOB_MATCHES: usize = 5000;

const NO_SUID_OR_DEVICES: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

/// The mounts of a supervisor's namespace.
///
/// After `build`, and after each `renew`, every protected path that exists is read-only and every
/// unreadable one is covered. What globs match is covered by `renew` alone.
pub struct Mounts {
    policy: Policy,
    /// The folders that were made mount points, so that they cannot be renamed.
    pinned: BTreeSet<PathBuf>,
    /// The device number of each cover. A path on another device has lost its cover.
    covers: BTreeMap<PathBuf, u64>,
    /// The same for the closed folders.
    enclosed: BTreeMap<PathBuf, u64>,
    globs: Vec<DeniedGlobs>,
    placeholders: Placeholders,
    scratch: ScratchMounts,
}

impl Mounts {
    /// Rearranges the mounts of this process, which must be in a new mount namespace.
    pub fn build(policy: &Policy) -> io::Result<Self> {
        let root = Path::new("/");
        // From here on, no mount spreads to the host or from it.
        let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
        mount::mount_change(root, private)?;

        // Copies made now stay writable when everything else turns read-only.
        let mut writable = Vec::new();
        for path in &policy.writable {
            if path != root {
                writable.push(DetachedMount::copy(path)?);
            }
        }
        let mut scratch = ScratchMounts::open(&policy.scratch);
        // A container may lack some of the devices.
        let devices: Vec<DetachedMount<'_>> = DEVICES
            .iter()
            .filter_map(|path| DetachedMount::copy(Path::new(path)).ok())
            .collect();

        if !policy.is_writable(root) {
            let tree = open(root, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
            make_read_only(&tree)?;
        }
        mount_proc()?;
        mount_dev(&devices)?;
        for copy in writable {
            // The new `/dev` is empty, so a folder below it has no mount point yet.
            if copy.path.starts_with("/dev") {
                fs::create_dir_all(copy.path)?;
            }
            copy.attach()?;
        }
        scratch.attach()?;

        let mut mounts = Self {
            policy: policy.clone(),
            pinned: BTreeSet::new(),
            covers: BTreeMap::new(),
            enclosed: BTreeMap::new(),
            globs: policy.compile_globs()?,
            placeholders: Placeholders::default(),
            scratch,
        };
        if let Err(error) = mounts.renew_named_paths() {
            mounts.take_down();
            return Err(error);
        }
        Ok(mounts)
    }

    /// Whether a folder that git may track is covered. Root must then be shut out of it like anyone
    /// else, or git would find it empty.
    pub fn hides_writable_folder(&self) -> bool {
        let mut covered = self.covers.keys();
        covered.any(|path| {
            self.policy.is_writable(path) && !self.policy.sockets.contains(path) && path.is_dir()
        })
    }

    /// Protects and covers the paths that have appeared or were replaced since the last call.
    ///
    /// For example, `git config` run outside the sandbox replaces its file, and the mount on the
    /// old file goes with it.
    pub fn renew(&mut self) -> io::Result<()> {
        self.scratch.renew()?;
        self.renew_named_paths()?;
        let matches: Vec<PathBuf> = self
            .globs
            .iter()
            .flat_map(DeniedGlobs::find_matches)
            .collect();
        if matches.len() > MAX_GLOB_MATCHES {
            let message = say!(too_many_denied, limit = MAX_GLOB_MATCHES);
            return Err(io::Error::other(message));
        }
        for path in matches {
            self.cover(&path)?;
        }
        Ok(())
    }

    /// Removes the placeholders, and scratch space that zero has left. No command may be left,
    /// since nothing is protected afterwards.
    pub fn take_down(self) {
        self.release_placeholders();
        self.scratch.take_down();
    }

    fn release_placeholders(&self) {
        if self.placeholders.paths().next().is_none() {
            return;
        }
        // A mount point cannot be removed, and pinning has left copies of some under other mounts.
        let flags = UnmountFlags::DETACH | UnmountFlags::NOFOLLOW;
        let paths = self.placeholders.paths().chain(&self.pinned);
        for path in paths.chain(&self.policy.writable) {
            while path != Path::new("/") && mount::unmount(path, flags).is_ok() {}
        }
        self.placeholders.release();
    }

    fn renew_named_paths(&mut self) -> io::Result<()> {
        for folder in self.policy.closed.clone() {
            self.enclose(&folder)?;
        }
        self.seal_folders()?;
        self.protect_paths()?;
        self.hold_links()?;
        for path in [self.policy.unreadable.clone(), self.policy.sockets.clone()].concat() {
            self.cover(&path)?;
        }
        Ok(())
    }

    /// Puts a read-only folder over `folder`, which holds only its openings.
    fn enclose(&mut self, folder: &Path) -> io::Result<()> {
        let Ok(metadata) = fs::symlink_metadata(folder) else {
            return Ok(());
        };
        if !metadata.is_dir() || self.enclosed.get(folder) == Some(&metadata.dev()) {
            return Ok(());
        }
        pin_parents(folder, &self.policy, &mut self.pinned)?;
        let enclosures = self.policy.enclosures();
        let mut links = Vec::new();
        let mut copies = Vec::new();
        for opening in enclosures.openings_in(folder) {
            if let Ok(target) = fs::read_link(opening) {
                links.push((opening, target));
            } else if opening.is_dir() {
                copies.push(DetachedMount::copy(opening)?);
            }
        }

        match mount::mount("tmpfs", folder, "tmpfs", NO_SUID_OR_DEVICES, c"mode=755") {
            // Another evaluation has just removed its copies.
            Err(Errno::NOENT) => return Ok(()),
            mounted => mounted?,
        }
        for (link, target) in links {
            fs::create_dir_all(link.parent().unwrap_or(folder))?;
            symlink(target, link)?;
        }
        for copy in &copies {
            fs::create_dir_all(copy.path)?;
        }
        // This comes first, so that the openings stay as writable as they were.
        let Ok(cover) = open(folder, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()) else {
            return Ok(());
        };
        make_read_only(&cover)?;
        for copy in copies {
            copy.attach()?;
        }
        self.enclosed
            .insert(folder.to_owned(), fstat(&cover)?.st_dev);
        Ok(())
    }

    fn seal_folders(&mut self) -> io::Result<()> {
        for folder in &self.policy.sealed {
            if !self.policy.is_writable(folder) || !is_on_writable_mount(folder) {
                continue;
            }
            pin_parents(folder, &self.policy, &mut self.pinned)?;
            let mut entries = Vec::new();
            for entry in fs::read_dir(folder)? {
                entries.push(entry?.path());
            }
            let mut copies = Vec::new();
            for entry in entries.iter().filter(|entry| !entry.is_symlink()) {
                copies.push(DetachedMount::copy(entry)?);
            }
            mount_read_only(folder)?;
            for copy in copies {
                copy.attach()?;
            }
        }
        Ok(())
    }

    fn protect_paths(&mut self) -> io::Result<()> {
        for path in &self.policy.protected {
            if self.policy.is_writable(path) && is_on_writable_mount(path) {
                pin_parents(path, &self.policy, &mut self.pinned)?;
                mount_read_only(path)?;
            }
        }
        Ok(())
    }

    /// Makes mount points of placeholders and of links to protected paths, so that they stay.
    fn hold_links(&mut self) -> io::Result<()> {
        let mut links = self.policy.links.clone();
        for path in &self.policy.reserved {
            if self.placeholders.hold(path)? {
                links.push(path.clone());
            }
        }
        for link in &links {
            if self.policy.is_writable(link) && is_writable_link(link) {
                pin_parents(link, &self.policy, &mut self.pinned)?;
                mount_read_only(link)?;
            }
        }
        Ok(())
    }

    /// Puts something over `path` that can be neither read nor written.
    fn cover(&mut self, path: &Path) -> io::Result<()> {
        let Ok(metadata) = fs::metadata(path) else {
            return Ok(());
        };
        if self.covers.get(path) == Some(&metadata.dev()) {
            return Ok(());
        }
        pin_parents(path, &self.policy, &mut self.pinned)?;
        if metadata.is_dir() {
            // The folder is closed as well as empty. Otherwise git would commit the deletion of
            // the files that it no longer finds.
            mount::mount("tmpfs", path, "tmpfs", MountFlags::RDONLY, c"mode=000")?;
        } else {
            let is_withheld = self.policy.withheld.iter().any(|file| file == path);
            if is_withheld {
                fs::write(NOTE, say!(npmrc_withheld) + "\n")?;
            }
            // Not even root can open a device on a mount that forbids devices.
            let source = if is_withheld { NOTE } else { "/dev/null" };
            let mut cover = DetachedMount::copy(Path::new(source))?;
            restrict_mount(
                &cover.tree,
                libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NODEV,
            )?;
            cover.path = path;
            cover.attach()?;
        }
        self.covers
            .insert(path.to_owned(), fs::metadata(path)?.dev());
        Ok(())
    }
}

/// A copy of the mounts at and below a path. Until it is attached, no change to the mounts of the
/// namespace affects it.
pub(super) struct DetachedMount<'a> {
    path: &'a Path,
    tree: OwnedFd,
}

impl<'a> DetachedMount<'a> {
    /// The copy of a link is the link itself.
    pub(super) fn copy(path: &'a Path) -> io::Result<Self> {
        let tree = copy_mounts(CWD, path)?;
        Ok(Self { path, tree })
    }

    /// Mounts the copy over the path that it was made from.
    pub(super) fn attach(&self) -> io::Result<()> {
        let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH;
        mount::move_mount(&self.tree, "", CWD, self.path, flags)?;
        Ok(())
    }
}

/// Makes a detached copy of the mounts at and below `path`, which is taken from `folder`.
pub(super) fn copy_mounts(folder: impl AsFd, path: &Path) -> rustix::io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::AT_SYMLINK_NOFOLLOW
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE;
    mount::open_tree(folder, path, flags)
}

/// Mounts a `/proc` that shows only the processes of the sandbox.
fn mount_proc() -> io::Result<()> {
    let flags = NO_SUID_OR_DEVICES | MountFlags::NOEXEC | MountFlags::RDONLY;
    mount::mount("proc", "/proc", "proc", flags, None)?;
    Ok(())
}

/// Mounts a `/dev` with only `devices`, and with terminals and shared memory of its own.
fn mount_dev(devices: &[DetachedMount<'_>]) -> io::Result<()> {
    mount::mount("tmpfs", "/dev", "tmpfs", NO_SUID_OR_DEVICES, c"mode=755")?;
    for device in devices {
        fs::File::create(device.path)?;
        device.attach()?;
    }
    symlink("/proc/self/fd", "/dev/fd")?;
    symlink("/proc/self/fd/0", "/dev/stdin")?;
    symlink("/proc/self/fd/1", "/dev/stdout")?;
    symlink("/proc/self/fd/2", "/dev/stderr")?;

    fs::create_dir("/dev/pts")?;
    let options = c"newinstance,ptmxmode=666";
    mount::mount("devpts", "/dev/pts", "devpts", MountFlags::NOSUID, options)?;
    symlink("pts/ptmx", "/dev/ptmx")?;

    fs::create_dir("/dev/shm")?;
    let options = c"mode=1777";
    mount::mount("tmpfs", "/dev/shm", "tmpfs", NO_SUID_OR_DEVICES, options)?;
    Ok(())
}

/// False for a path that does not exist.
fn is_on_writable_mount(path: &Path) -> bool {
    statvfs(path).is_ok_and(|mount| !mount.f_flag.contains(StatVfsMountFlags::RDONLY))
}

/// Whether `path` is a link that has not been made read-only yet.
pub(super) fn is_writable_link(path: &Path) -> bool {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mount = open(path, flags, Mode::empty()).and_then(fstatvfs);
    path.is_symlink() && mount.is_ok_and(|mount| !mount.f_flag.contains(StatVfsMountFlags::RDONLY))
}

pub(super) fn mount_read_only(path: &Path) -> io::Result<()> {
    let copy = DetachedMount::copy(path)?;
    make_read_only(&copy.tree)?;
    copy.attach()
}

/// Makes a mount point of each folder above `path` that a command could rename.
///
/// A mount point cannot be renamed. So the path can be neither swapped for another nor moved to
/// where its rule does not reach.
fn pin_parents(path: &Path, policy: &Policy, pinned: &mut BTreeSet<PathBuf>) -> io::Result<()> {
    let mut renamable = Vec::new();
    for folder in path.ancestors().skip(1) {
        match folder.parent() {
            Some(parent) if policy.is_writable(parent) => renamable.push(folder),
            _ => break,
        }
    }
    // The outermost comes first, so that no mount hides an earlier one.
    for folder in renamable.into_iter().rev() {
        if pinned.insert(folder.to_owned()) {
            DetachedMount::copy(folder)?.attach()?;
        }
    }
    Ok(())
}

/// Makes a mount, and all the mounts below it, read-only.
fn make_read_only(tree: &OwnedFd) -> io::Result<()> {
    restrict_mount(tree, libc::MOUNT_ATTR_RDONLY)
}

fn restrict_mount(tree: &OwnedFd, restrictions: u64) -> io::Result<()> {
    let attributes = libc::mount_attr {
        attr_set: restrictions,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    // SAFETY: the path and the attributes outlive the call, which only reads them.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            tree.as_raw_fd(),
            c"".as_ptr(),
            libc::AT_EMPTY_PATH | libc::AT_RECURSIVE,
            &attributes,
            size_of_val(&attributes),
        )
    };
    if result != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}

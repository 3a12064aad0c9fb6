//! Restrictions that a process puts on itself: capabilities, Landlock and seccomp.

use std::{
    collections::BTreeMap,
    env::consts::ARCH,
    error::Error,
    fs, io,
    path::{Path, PathBuf},
};

use landlock::{
    ABI, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetError, RulesetStatus, Scope, path_beneath_rules,
};
use rustix::{
    process::geteuid,
    thread::{self, CapabilitySet, CapabilitySets},
};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

use super::policy::Policy;
use crate::workspace::Enclosures;

/// Without namespaces `/dev` is the host's, and only these parts of it may be written.
const WRITABLE_DEVICES: [&str; 7] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/shm",
];

/// Looking up a user or a host by name goes through these sockets.
const RESOLVER_SOCKETS: [&str; 4] = [
    "/run/nscd",
    "/run/systemd/resolve",
    "/run/systemd/userdb",
    "/var/lib/sss/pipes",
];

/// What root needs to build in a checkout that another user owns. None of it can undo a mount or
/// Landlock.
const KEPT_CAPABILITIES: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::NET_BIND_SERVICE);

/// What a proxy adds to the warning about the weaker sandbox.
pub const PROXY_CAVEAT: &str = ". Landlock limits ports and not addresses, so a command that \
    sets out to evade --allow-host can reach any host on the proxy's port number, or be reached";

/// The part of `socket`'s second argument that is the type. The rest is flags.
const SOCKET_TYPE_MASK: u64 = 0xf;

/// On x86-64 each system call has a second number, with this bit set.
const X32_SYSCALL_BIT: i64 = 0x4000_0000;
/// The calls that send, each with the position of its flags.
const SENDING_CALLS: [(i64, u8); 3] = [
    (libc::SYS_sendto, 3),
    (libc::SYS_sendmsg, 2),
    (libc::SYS_sendmmsg, 3),
];
/// Their second numbers, without the bit.
const X32_SENDING_CALLS: [i64; 3] = [44, 518, 538];

/// Makes sure that no program gains a privilege by being executed, as `sudo` would.
pub fn forbid_new_privileges() -> io::Result<()> {
    for capability in CapabilitySet::all().difference(KEPT_CAPABILITIES) {
        // This fails for an ordinary user, who has none, and for any that the kernel does not know.
        let _ = thread::remove_capability_from_bounding_set(capability);
    }
    thread::set_no_new_privs(true)?;
    Ok(())
}

/// Gives up all capabilities, but for the few that root keeps. With `obey_file_modes`, root too is
/// bound by the modes of files.
pub fn drop_capabilities(obey_file_modes: bool) -> io::Result<()> {
    let mut kept = CapabilitySet::empty();
    if geteuid().is_root() {
        kept = KEPT_CAPABILITIES & thread::capabilities(None)?.permitted;
    }
    if obey_file_modes {
        kept.remove(CapabilitySet::DAC_OVERRIDE);
    }
    let sets = CapabilitySets {
        effective: kept,
        permitted: kept,
        inheritable: CapabilitySet::empty(),
    };
    thread::set_capabilities(None, sets)?;
    Ok(())
}

/// Writing of every kind and, on recent kernels, connecting to a socket by its path.
fn write_access() -> BitFlags<AccessFs> {
    AccessFs::from_write(ABI::V3) | AccessFs::ResolveUnix
}

/// Builds the Landlock rules for a sandbox that has namespaces. They are a second line behind the
/// read-only mounts, which do not stop writes to devices, pipes or sockets.
pub fn beside_namespaces(policy: &Policy) -> Result<RulesetCreated, RulesetError> {
    Ruleset::default()
        .handle_access(write_access())?
        .create()?
        .add_rules(path_beneath_rules(&policy.writable, write_access()))?
        // The real entries lie below these too, so their sockets must stay closed.
        .add_rules(path_beneath_rules(
            &policy.scratch.folders,
            AccessFs::from_write(ABI::V3),
        ))?
        .add_rules(path_beneath_rules(["/dev"], write_access()))?
        .add_rules(path_beneath_rules(RESOLVER_SOCKETS, AccessFs::ResolveUnix))
}

/// Confines the supervisor itself, and so all its commands together. Without the network they may
/// still connect to `proxy_port`.
pub fn without_namespaces(policy: &Policy, proxy_port: Option<u16>) -> Result<(), Box<dyn Error>> {
    let writable = writable_paths(policy);
    let readable = readable_paths(&policy.unreadable_now()?, &policy.enclosures(), &writable);
    let mut scopes = BitFlags::from(Scope::Signal);
    if !policy.network {
        scopes |= Scope::AbstractUnixSocket;
    }
    let status = Ruleset::default()
        .handle_access(write_access() | AccessFs::ReadFile)?
        .scope(scopes)?
        .create()?
        .add_rules(path_beneath_rules(readable, AccessFs::ReadFile))?
        .add_rules(path_beneath_rules(writable, write_access()))?
        .add_rules(path_beneath_rules(WRITABLE_DEVICES, write_access()))?
        .add_rules(path_beneath_rules(RESOLVER_SOCKETS, AccessFs::ResolveUnix))?
        .restrict_self()?;
    if status.ruleset == RulesetStatus::NotEnforced {
        return Err("the kernel does not offer it".into());
    }
    forbid_new_privileges()?;
    drop_capabilities(false)?;
    if !policy.network {
        if let Some(port) = proxy_port {
            limit_tcp_to(port)?;
        }
        forbid_network(proxy_port.is_some())?;
    }
    Ok(())
}

/// Unlike the other rules, these fail on a kernel that would not enforce them.
fn tcp_ruleset() -> Result<RulesetCreated, RulesetError> {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessNet::BindTcp | AccessNet::ConnectTcp)?
        // Any layer forbids moving a file between folders unless it grants that.
        .handle_access(AccessFs::Refer)?
        .create()?
        .add_rules(path_beneath_rules(["/"], AccessFs::Refer))
}

pub fn can_limit_ports() -> bool {
    tcp_ruleset().is_ok()
}

fn limit_tcp_to(port: u16) -> Result<(), RulesetError> {
    tcp_ruleset()?
        .add_rule(NetPort::new(port, AccessNet::ConnectTcp))?
        .restrict_self()?;
    Ok(())
}

/// Landlock cannot carve a protected folder out of a writable one. So if a read-only project lies
/// under `/tmp`, all of `/tmp` is given up.
fn writable_paths(policy: &Policy) -> Vec<&Path> {
    let mut writable = Vec::new();
    for folder in &policy.writable {
        let mut projects = policy.read_only_project.iter();
        if !projects.any(|project| project.starts_with(folder)) {
            writable.push(folder.as_path());
        }
    }
    writable
}

/// Landlock only grants, so a path is hidden by granting everything around it. That cannot be done
/// inside a writable folder, where new files must be readable too.
fn readable_paths(
    unreadable: &[PathBuf],
    enclosures: &Enclosures,
    writable: &[&Path],
) -> Vec<PathBuf> {
    let mut hidden = Vec::new();
    for path in unreadable.iter().chain(&enclosures.closed) {
        let is_in_writable = writable.iter().any(|folder| path.starts_with(folder));
        if path.exists() && !is_in_writable {
            hidden.push(path.as_path());
        }
    }
    let mut readable = Vec::new();
    grant_around(Path::new("/"), &hidden, &mut readable);
    for opening in &enclosures.open {
        let is_denied = unreadable.iter().any(|path| opening.starts_with(path));
        if !is_denied && !opening.is_symlink() {
            grant_around(opening, &hidden, &mut readable);
        }
    }
    readable
}

/// Adds to `granted` the largest trees at or below `path` that hold nothing hidden.
fn grant_around(path: &Path, hidden: &[&Path], granted: &mut Vec<PathBuf>) {
    if hidden.contains(&path) {
        return;
    }
    if !hidden.iter().any(|secret| secret.starts_with(path)) {
        granted.push(path.to_owned());
        return;
    }
    let Ok(entries) = fs::read_dir(path) else {
        return;
    };
    for entry in entries.flatten() {
        // A rule on a link would grant its target, which may be hidden.
        if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
            grant_around(&entry.path(), hidden, granted);
        }
    }
}

/// Makes the kernel refuse to open any socket but a Unix one and, with `keeps_tcp`, the plain TCP
/// that Landlock governs.
fn forbid_network(keeps_tcp: bool) -> Result<(), Box<dyn Error>> {
    // A call with no rules is always refused. io_uring could open a socket without `socket`.
    let mut refused_calls = BTreeMap::from([
        (libc::SYS_socket, refused_sockets(keeps_tcp)?),
        (libc::SYS_socket | X32_SYSCALL_BIT, Vec::new()),
        (libc::SYS_io_uring_setup, Vec::new()),
        (libc::SYS_io_uring_setup | X32_SYSCALL_BIT, Vec::new()),
    ]);
    if keeps_tcp {
        // TCP Fast Open connects without `connect`, which is all that older Landlock checks.
        let fast_open = libc::MSG_FASTOPEN;
        let has_flag = SeccompCmpOp::MaskedEq(fast_open as u64);
        for (call, flags_position) in SENDING_CALLS {
            let condition = argument(flags_position, has_flag.clone(), fast_open)?;
            refused_calls.insert(call, vec![SeccompRule::new(vec![condition])?]);
        }
        for call in X32_SENDING_CALLS {
            refused_calls.insert(call | X32_SYSCALL_BIT, Vec::new());
        }
    }
    let filter = SeccompFilter::new(
        refused_calls,
        SeccompAction::Allow,
        SeccompAction::Errno(libc::EPERM as u32),
        ARCH.try_into()?,
    )?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?;
    Ok(())
}

/// A call of `socket(family, type, protocol)` that matches any of these rules is refused.
fn refused_sockets(keeps_tcp: bool) -> Result<Vec<SeccompRule>, BackendError> {
    let is_not_unix = argument(0, SeccompCmpOp::Ne, libc::AF_UNIX)?;
    if !keeps_tcp {
        return Ok(vec![SeccompRule::new(vec![is_not_unix])?]);
    }
    let is_not_ipv4 = argument(0, SeccompCmpOp::Ne, libc::AF_INET)?;
    let is_not_default = argument(2, SeccompCmpOp::Ne, 0)?;
    let is_not_tcp = argument(2, SeccompCmpOp::Ne, libc::IPPROTO_TCP)?;
    let mut rules = vec![
        SeccompRule::new(vec![is_not_unix.clone(), is_not_ipv4])?,
        SeccompRule::new(vec![is_not_unix.clone(), is_not_default, is_not_tcp])?,
    ];
    // A masked comparison has no "not", so every other type gets a rule.
    for kind in (0..=SOCKET_TYPE_MASK as i32).filter(|kind| *kind != libc::SOCK_STREAM) {
        let is_kind = argument(1, SeccompCmpOp::MaskedEq(SOCKET_TYPE_MASK), kind)?;
        rules.push(SeccompRule::new(vec![is_not_unix.clone(), is_kind])?);
    }
    Ok(rules)
}

fn argument(
    position: u8,
    comparison: SeccompCmpOp,
    value: i32,
) -> Result<SeccompCondition, BackendError> {
    SeccompCondition::new(position, SeccompCmpArgLen::Dword, comparison, value as u64)
}

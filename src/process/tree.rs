//! Keeping hold of all the processes below this one, and ending them.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use rustix::{
    io::retry_on_intr,
    process::{self, Pid, Signal, WaitOptions},
};

use super::census::{Census, Process};

/// The time between SIGTERM and SIGKILL, in which a program can flush and remove its lock files.
const GRACE_PERIOD: Duration = Duration::from_millis(300);
/// A process that is stuck in the kernel survives even SIGKILL, so the waiting must end.
const END_TIMEOUT: Duration = Duration::from_millis(1500);
/// Short, because zero is waiting for the tree to end.
const END_POLL_INTERVAL: Duration = Duration::from_millis(1);
/// Long, because this goes on for as long as a background program runs.
const LEFTOVER_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Only Linux lets a process adopt orphans, and lists them in `/proc`. Elsewhere a program's
/// process group has to stand in for its tree.
pub const CAN_ADOPT: bool = cfg!(target_os = "linux");

/// Makes this process the parent of every orphan below it, so that neither `setsid` nor a double
/// fork can hide one.
pub fn adopt_orphans() {
    // If this is refused, the process group is still ended.
    #[cfg(target_os = "linux")]
    let _ = process::set_child_subreaper(Some(process::getpid()));
}

/// Sets whether the kernel reaps this process's children and discards their statuses.
pub fn reap_automatically(enabled: bool) {
    let disposition = if enabled {
        libc::SIG_IGN
    } else {
        libc::SIG_DFL
    };
    // SAFETY: the disposition is never a handler, so no code runs on the signal.
    unsafe { libc::signal(libc::SIGCHLD, disposition) };
}

/// Returns once all that a finished program left running has exited.
pub fn wait_for_leftovers(group: Pid) {
    if CAN_ADOPT {
        while retry_on_intr(|| process::wait(WaitOptions::empty())).is_ok() {}
        return;
    }
    while has_members(group) {
        sleep(LEFTOVER_POLL_INTERVAL);
    }
}

/// Waits a bounded time until this process has no children.
pub fn wait_for_children() {
    let started = Instant::now();
    while reap_exited_children() && started.elapsed() < END_TIMEOUT {
        sleep(END_POLL_INTERVAL);
    }
}

/// Ends what a finished program left running.
pub fn end_leftovers(group: Pid) {
    // Where the tree can be listed, the group may be long gone, and its id another's by now.
    end((!CAN_ADOPT).then_some(group));
}

/// Ends all descendants and the process group, and waits a bounded time until they are gone.
///
/// They get SIGTERM once. After the grace period they get SIGKILL again and again, because they may
/// have forked in the meantime.
pub fn end(group: Option<Pid>) {
    let started = Instant::now();
    let mut has_sent_term = false;
    while started.elapsed() < END_TIMEOUT {
        let has_children = reap_exited_children();
        let live_group = group.filter(|&group| has_members(group));
        let has_descendants = CAN_ADOPT && has_children;
        if live_group.is_none() && !has_descendants {
            return;
        }
        if !has_sent_term {
            signal_all(live_group, Signal::TERM);
            has_sent_term = true;
        } else if started.elapsed() > GRACE_PERIOD {
            signal_all(live_group, Signal::KILL);
        }
        sleep(END_POLL_INTERVAL);
    }
}

/// Like `end`, for the children that `is_chosen` picks and for all below them.
pub fn end_children(is_chosen: impl Fn(&Process) -> bool) {
    let started = Instant::now();
    let mut has_sent_term = false;
    while started.elapsed() < END_TIMEOUT {
        let mut census = Census::take();
        let mut chosen = census.remove_children(process::getpid());
        chosen.retain(&is_chosen);
        if chosen.is_empty() {
            return;
        }
        if !has_sent_term {
            signal_each(census.trees(&chosen), Signal::TERM);
            has_sent_term = true;
        } else if started.elapsed() > GRACE_PERIOD {
            signal_each(census.trees(&chosen), Signal::KILL);
        }
        for child in chosen {
            // This fails where children are reaped automatically.
            let _ = process::waitpid(Some(child.pid), WaitOptions::NOHANG);
        }
        sleep(END_POLL_INTERVAL);
    }
}

fn has_members(group: Pid) -> bool {
    process::test_kill_process_group(group).is_ok()
}

/// Returns whether any child is still running.
fn reap_exited_children() -> bool {
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}

fn signal_all(group: Option<Pid>, signal: Signal) {
    // The descendants are listed before any is signalled. A parent that dies takes the links to its
    // children along.
    let mut census = Census::take();
    let children = census.remove_children(process::getpid());
    signal_each(census.trees(&children), signal);
    if let Some(group) = group {
        let _ = process::kill_process_group(group, signal);
    }
}

/// Errors are ignored, since any of the processes may exit before its signal is sent.
fn signal_each(processes: Vec<Pid>, signal: Signal) {
    for pid in processes {
        let _ = process::kill_process(pid, signal);
    }
}

//! The sandbox on macOS: the supervisor runs under `sandbox-exec`. Not tested on a Mac.

mod profile;
mod regex;
#[cfg(test)]
mod tests;

use std::{env, io, net::TcpListener, process::Command};

use rustix::process::Pid;

use super::{policy::Policy, strength::Strength};
use crate::workspace::resolve_or_keep;
use profile::SeatbeltProfile;

/// The system's own, since a command may have put another on the `PATH`.
const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

/// Why the strength is never `Full` here.
const SHORTCOMINGS: &str = "on macOS it is untested, commands share this machine's loopback and \
     can reach the servers on it, and a process that leaves its group can outlive the run";

/// What is left to do for each command: nothing, since it inherits the supervisor's profile.
pub struct Confinement;

impl Confinement {
    pub fn renew(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// There is no private loopback to serve a proxy on, and zero says so.
    pub fn take_listener(&mut self) -> Option<TcpListener> {
        None
    }

    pub fn finish(self) {}

    pub fn apply(self) -> io::Result<()> {
        Ok(())
    }
}

/// Returns the command that runs zero's own binary, under `sandbox-exec` if there is a policy.
pub fn supervisor_command(policy: Option<&Policy>) -> io::Result<Command> {
    let binary = resolve_or_keep(env::current_exe()?);
    let Some(policy) = policy else {
        return Ok(Command::new(binary));
    };
    let mut policy = policy.clone();
    // It may have been built in the very checkout that a trial is kept out of.
    policy.openings.push(binary.clone());
    let mut command = Command::new(SANDBOX_EXEC);
    command.args(SeatbeltProfile::of(&policy)?.into_arguments());
    command.arg(binary);
    Ok(command)
}

/// A supervisor that runs at all is inside its profile already, and needs no second process.
pub fn enter(policy: Option<Policy>, _on_sibling: impl FnOnce(Pid)) -> (Confinement, Strength) {
    let strength = match policy {
        Some(_) => Strength::Weaker(SHORTCOMINGS.to_owned()),
        None => Strength::unconfined(),
    };
    (Confinement, strength)
}

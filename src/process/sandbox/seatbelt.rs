//! The sandbox on macOS: the supervisor runs under `sandbox-exec`. Not tested on a Mac.

use std::{env, ffi::OsString, io, net::TcpListener, path::PathBuf, process::Command};

use rustix::process::Pid;

use super::{policy::Policy, strength::Strength};

/// Forbids writing, but for a few devices, and having another application act for a command.
const BASE_PROFILE: &str = concat!(
    "(version 1)(allow default)(deny file-write*)(deny appleevent-send)(deny lsopen)",
    r##"(allow file-write* (regex #"^/dev/(null|zero|tty|ttys[0-9]+|ptmx|fd/[0-9]+|dtracehelper)$"))"##,
);

/// What is left to do for each command: nothing, since it inherits the supervisor's profile.
pub struct Confinement;

impl Confinement {
    pub fn renew(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// The profile denies all connections, so there is no proxy, and zero says so.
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
    let binary = env::current_exe()?;
    let Some(policy) = policy else {
        return Ok(Command::new(binary));
    };
    let mut command = Command::new("/usr/bin/sandbox-exec");
    let mut policy = policy.clone();
    policy.unreadable = policy.unreadable_now()?;
    command.args(arguments(&policy)).arg(binary);
    Ok(command)
}

/// A supervisor that runs at all is inside its profile already, and needs no second process.
pub fn enter(policy: Option<Policy>, _on_sibling: impl FnOnce(Pid)) -> (Confinement, Strength) {
    let strength = match policy {
        Some(_) => Strength::Full,
        None => Strength::unconfined(),
    };
    (Confinement, strength)
}

/// A Seatbelt profile. Paths go in as parameters, so that no file name can alter its text.
struct SeatbeltProfile {
    text: String,
    /// Each is `NAME=PATH`.
    parameters: Vec<OsString>,
}

impl SeatbeltProfile {
    fn add_rule(&mut self, action: &str, paths: &[PathBuf]) {
        for path in paths {
            let name = format!("P{}", self.parameters.len());
            let rule = format!("({action} (subpath (param \"{name}\")))");
            self.text.push_str(&rule);
            let mut parameter = OsString::from(format!("{name}="));
            parameter.push(path);
            self.parameters.push(parameter);
        }
    }
}

/// Returns the arguments that make `sandbox-exec` enforce `policy`.
fn arguments(policy: &Policy) -> Vec<OsString> {
    let mut profile = SeatbeltProfile {
        text: BASE_PROFILE.to_owned(),
        parameters: Vec::new(),
    };
    if !policy.network {
        profile.text.push_str("(deny network*)");
    }
    // Later rules win, so the denials come last.
    profile.add_rule("allow file-write*", &policy.writable);
    profile.add_rule("allow network-bind network-outbound", &policy.writable);
    profile.add_rule("deny file-write*", &policy.protected);
    let enclosures = policy.enclosures();
    for folder in &enclosures.closed {
        let openings = enclosures.openings_in(folder);
        let openings: Vec<PathBuf> = openings.into_iter().map(PathBuf::from).collect();
        profile.add_rule("deny file-read-data", std::slice::from_ref(folder));
        profile.add_rule("allow file-read-data", &openings);
    }
    profile.add_rule("deny file-read* file-write*", &policy.unreadable);
    profile.add_rule("deny network-outbound", &policy.sockets);

    let mut arguments = Vec::new();
    for parameter in profile.parameters {
        arguments.push("-D".into());
        arguments.push(parameter);
    }
    arguments.push("-p".into());
    arguments.push(profile.text.into());
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_stay_out_of_the_profile_and_denials_come_last() {
        let policy = Policy {
            writable: vec!["/a\") (allow".into()],
            protected: vec!["/a/.git/hooks".into()],
            ..Policy::default()
        };
        let arguments = arguments(&policy);
        let profile = arguments.last().unwrap().to_str().unwrap();
        assert_eq!(arguments[1], "P0=/a\") (allow");
        assert!(!profile.contains("/a"));
        assert!(profile.contains("(deny network*)"));
        assert!(profile.ends_with("(deny file-write* (subpath (param \"P2\")))"));
    }
}

//! `zero acp`.

use std::rc::Rc;

use crate::{
    failure::{Failure, Result},
    frontend::{Console, acp},
    host::Host,
    settings::{Layer, check_flags},
};

pub async fn run(flags: Layer, host: &Rc<Host>, console: &mut Console) -> Result<()> {
    if let Some((flag, why)) = misplaced_flag(&flags) {
        return Err(Failure::Usage(format!(
            "`zero acp` takes no {flag}: {why}; leave it out"
        )));
    }
    check_flags(&flags)?;
    if flags.setup.cwd.is_some() {
        let warning = "-C is not used: the editor names the folder of each session";
        console.screen.warn(&warning);
    }
    acp::serve(flags, host, console).await
}

/// A flag of `run` that is about one task or one conversation, and what takes its place.
fn misplaced_flag(flags: &Layer) -> Option<(&'static str, &'static str)> {
    const EDITOR_CHOOSES: &str = "the editor chooses which session to load";
    if flags.setup.json {
        return Some(("--json", "its output is the protocol's JSON"));
    }
    if flags.run.continue_latest {
        return Some(("--continue", EDITOR_CHOOSES));
    }
    if flags.run.resume.is_some() {
        return Some(("--resume", EDITOR_CHOOSES));
    }
    if !flags.run.image.is_empty() {
        return Some(("--image", "the editor attaches images to a prompt"));
    }
    None
}

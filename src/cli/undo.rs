//! `zero undo`, `zero redo` and `zero diff`. They read no settings, so they work even where a run
//! has broken those.

use std::sync::Arc;

use super::args::FolderFlag;
use crate::{
    changes::{self, Surroundings},
    failure::Result,
    frontend::{self, Screen},
    host::Host,
    settings::{open_workspace, project_store},
};

pub fn undo(folder: &FolderFlag, host: &Host, screen: &Screen) -> Result<()> {
    let report = changes::undo(&surroundings(folder, host)?, None)?;
    frontend::undo::print(screen, &report, "undo");
    report.require_complete()
}

pub fn redo(folder: &FolderFlag, host: &Host, screen: &Screen) -> Result<()> {
    let report = changes::redo(&surroundings(folder, host)?, None)?;
    frontend::undo::print(screen, &report, "redo");
    report.require_complete()
}

pub fn diff(folder: &FolderFlag, host: &Host, screen: &Screen) -> Result<()> {
    let Some(patch) = changes::diff(&surroundings(folder, host)?, None)? else {
        screen.eprint("No run has changes to show.");
        return Ok(());
    };
    screen.print_exact(patch.bytes);
    for warning in &patch.warnings {
        screen.warn(warning);
    }
    Ok(())
}

fn surroundings(folder: &FolderFlag, host: &Host) -> Result<Surroundings> {
    let workspace = open_workspace(host, folder.cwd.as_deref())?;
    let store = project_store(host, &workspace.root);
    Ok(Surroundings::new(host, Arc::new(workspace), store))
}

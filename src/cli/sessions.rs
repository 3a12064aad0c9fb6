//! `zero sessions`.

use std::path::PathBuf;

use super::args::{FolderFlag, SessionFormat, SessionsArgs, SessionsCommand};
use crate::{
    failure::{Failure, Result},
    frontend::{Screen, atif, sessions},
    host::Host,
    protocol::Diagnostic,
    session::{self, Saved, SessionOrigin},
    settings::{open_workspace, project_store},
    text::counted,
};

pub fn run(args: SessionsArgs, host: &Host, screen: &Screen) -> Result<()> {
    if let Some(SessionsCommand::Show { id, format }) = &args.command {
        let format = choose_format(*format, args.json)?;
        return show(&find(id, &args.folder, host, screen)?, format, screen);
    }
    let saved = session::list(&session::folder(&store_of(&args.folder, host)?));
    if args.json {
        sessions::print_list_as_json(screen, &saved);
    } else {
        sessions::print_list(screen, &saved);
    }
    Ok(())
}

fn choose_format(named: Option<SessionFormat>, wants_json: bool) -> Result<SessionFormat> {
    match named {
        Some(SessionFormat::Text) if wants_json => Err(Failure::Usage(
            "--json and --format text contradict each other; pass one".into(),
        )),
        Some(format) => Ok(format),
        None if wants_json => Ok(SessionFormat::Json),
        None => Ok(SessionFormat::Text),
    }
}

fn store_of(folder: &FolderFlag, host: &Host) -> Result<PathBuf> {
    let workspace = open_workspace(host, folder.cwd.as_deref())?;
    Ok(project_store(host, &workspace.root))
}

/// No id has a slash or a dot, so a word with either is a path, which needs no project.
fn find(id_or_path: &str, folder: &FolderFlag, host: &Host, screen: &Screen) -> Result<Saved> {
    if id_or_path.contains(['/', '.']) {
        let base = folder.cwd.clone().unwrap_or_default();
        return Saved::at(base.join(id_or_path));
    }
    let found = session::locate(&store_of(folder, host)?, id_or_path)?;
    if let SessionOrigin::Moved(old) = &found.origin {
        let message = format!("this session was held in {}, which is gone", old.display());
        screen.warn(&Diagnostic::from(message));
    }
    Ok(found.unless_of_other_project()?.saved)
}

fn show(saved: &Saved, format: SessionFormat, screen: &Screen) -> Result<()> {
    let (records, damaged) = saved.records_and_damage()?;
    if records.is_empty() && saved.header().v == 0 {
        return Err(Failure::Usage(format!(
            "{} is not a session's log; those of trials are in an evaluation's `logs` folder",
            saved.path.display()
        )));
    }
    if damaged > 0 {
        let lines = counted(damaged, "damaged line");
        screen.warn(&Diagnostic::in_file(
            &saved.path,
            format!("skipped {lines}"),
        ));
    }
    match format {
        SessionFormat::Text => sessions::print_messages(screen, &records),
        SessionFormat::Json => sessions::print_messages_as_json(screen, &records),
        SessionFormat::Atif => screen.print_json(&atif::trajectory(saved, &records)),
    }
    Ok(())
}

//! `zero eval --export-harbor`.

use std::path::Path;

use serde_json::json;

use crate::{
    eval::{Lab, Suite, harbor},
    failure::Result,
    frontend::{Console, TerminalView},
    text::counted,
};

pub async fn export(
    dir: &Path,
    wants_json: bool,
    suite: &Suite,
    lab: &Lab,
    mut view: TerminalView,
    console: &mut Console,
) -> Result<()> {
    let exporting = console.show_while(&mut view, async |events| {
        harbor::export(lab, suite, dir, events).await
    });
    let exported = exporting.await?;
    let screen = &console.screen;
    let warnings: Vec<String> = lab.warnings().iter().map(ToString::to_string).collect();
    for warning in &warnings {
        screen.warn(warning);
    }

    let dir = exported.dir.to_string_lossy();
    if wants_json {
        let tasks = exported.tasks;
        screen.print_json(&json!({"v": 1, "dir": dir, "tasks": tasks, "warnings": warnings}));
        return Ok(());
    }
    let solved = exported.tasks.iter().filter(|task| task.has_solution);
    screen.print(&format!(
        "Wrote {} to {dir}, {} with a solution for Harbor's oracle.",
        counted(exported.tasks.len(), "task"),
        solved.count()
    ));
    screen.print("If a task needs more tools than its image has, edit its environment/Dockerfile.");
    Ok(())
}

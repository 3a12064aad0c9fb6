//! `zero mine`.

use std::{path::Path, rc::Rc, time::Duration};

use super::args::MineArgs;
use crate::{
    eval::{
        Lab,
        mine::{Mining, MiningOptions, report},
    },
    failure::Result,
    frontend::{Console, TerminalView, Verbosity},
    host::Host,
    settings::{Layer, Settings, SetupFlags},
};

pub async fn run(args: MineArgs, host: &Host, console: &mut Console) -> Result<()> {
    let flags = Layer::from(SetupFlags {
        cwd: args.folder.cwd.clone(),
        ..SetupFlags::default()
    });
    let settings = Settings::load(Rc::new(super::eval::without_git_paths(host)), flags)?;
    let options = MiningOptions {
        check: args.check.clone(),
        setup: args.setup.clone(),
        limit: args.limit as usize,
        timeout: Duration::from_secs(args.timeout),
    };
    let mut mining = Mining::new(options, settings.workspace.cwd.join(&args.out))?;

    let screen = Rc::clone(&console.screen);
    let mut view = TerminalView::new(Rc::clone(&screen), Verbosity::Normal);
    let about_settings = settings.warnings.clone();
    let lab = Lab::new(settings, Layer::default(), about_settings)?;
    lab.set_jobs(args.jobs as usize);
    let running = console.show_while(&mut view, async |events| mining.run(&lab, events).await);
    let ended = running.await;
    let warnings: Vec<String> = lab.warnings().iter().map(ToString::to_string).collect();
    lab.close().await;

    for warning in &warnings {
        screen.warn(warning);
    }
    if args.json {
        screen.print_json(&report::as_json(&mining, &warnings));
    } else {
        let out = args.out.to_string_lossy();
        report::print_tally(&screen, &mining, &out, &eval_command(&args));
    }
    ended
}

fn eval_command(args: &MineArgs) -> String {
    let mut command = format!("zero eval {}", shell_word(&args.out));
    if let Some(folder) = &args.folder.cwd {
        command.push_str(&format!(" -C {}", shell_word(folder)));
    }
    command
}

fn shell_word(path: &Path) -> String {
    let path = path.to_string_lossy();
    shlex::try_quote(&path).unwrap_or_default().into_owned()
}

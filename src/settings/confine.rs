//! What a project that is not trusted may set.
//!
//! Anyone can write the `config.toml` of a cloned project. Until the user accepts it, it may
//! narrow what a run does, but may not widen it or send its requests elsewhere.

use super::{
    DEFAULT_MAX_RETRIES, DEFAULT_MAX_TURNS, Effort,
    file::ConfigFile,
    layer::{Layer, files_named},
    models::find_model,
};
use crate::workspace::{Workspace, resolve_or_keep};

// These defaults depend on the model or the provider, which are not known yet. So a project is held
// to the usual ones.
const USUAL_IDLE_SECONDS: f64 = 300.0;
const USUAL_INSTRUCTION_BYTES: usize = 32 * 1024;
const USUAL_WINDOW_TOKENS: u64 = 128_000;
const USUAL_EFFORT: Effort = Effort::Medium;

/// Removes from `project` what needs trust, and returns the names of what it removed.
///
/// `user` is the user's own file, and `stronger` holds the flags and the variables.
pub fn confine(
    project: &mut ConfigFile,
    user: &Layer,
    stronger: &Layer,
    workspace: &Workspace,
) -> Vec<&'static str> {
    let mut removed = Vec::new();
    remove_wider_permissions(&mut project.layer, user, &mut removed);
    remove_redirections(project, user, stronger, &mut removed);
    remove_looser_limits(&mut project.layer, user, &mut removed);
    remove_larger_requests(&mut project.layer, user, stronger, &mut removed);
    remove_lifted_safeguards(&mut project.layer, user, &mut removed);
    remove_outside_files(&mut project.layer, workspace, &mut removed);
    removed
}

/// The project may not allow what the user has not.
fn remove_wider_permissions(project: &mut Layer, user: &Layer, removed: &mut Vec<&'static str>) {
    let setup = &mut project.setup;
    let widest_mode = user.setup.mode.unwrap_or_default();
    if setup.mode.is_some_and(|mode| mode > widest_mode) {
        setup.mode = None;
        removed.push("mode");
    }
    if !setup.allow.is_empty() {
        setup.allow.clear();
        removed.push("allow");
    }
    if !setup.allow_network.is_empty() {
        setup.allow_network.clear();
        removed.push("allow_network");
    }
    if setup.allow_installs == Some(true) {
        setup.allow_installs = None;
        removed.push("allow_installs");
    }
    if !setup.allow_host.is_empty() {
        setup.allow_host.clear();
        removed.push("allow_host");
    }
    if !setup.add_dir.is_empty() {
        setup.add_dir.clear();
        removed.push("add_dir");
    }
    if setup.network == Some(true) {
        setup.network = None;
        removed.push("network");
    }
    if project.run.verify.take().is_some() {
        removed.push("verify");
    }
}

/// The project may not choose who gets the requests and the key.
fn remove_redirections(
    project: &mut ConfigFile,
    user: &Layer,
    stronger: &Layer,
    removed: &mut Vec<&'static str>,
) {
    let setup = &mut project.layer.setup;
    if setup.provider.is_some() {
        setup.provider = None;
        removed.push("provider");
    }
    if setup.base_url.is_some() {
        setup.base_url = None;
        removed.push("base_url");
    }
    if setup.model.is_some() && model_would_redirect(user, stronger) {
        setup.model = None;
        removed.push("model");
    }
    if setup.fallback_model.take().is_some() {
        removed.push("fallback_model");
    }
    if !project.gateways.is_empty() {
        project.gateways.clear();
        removed.push("providers");
    }
}

/// Whether the project's model id would do more than pick among one provider's models.
fn model_would_redirect(user: &Layer, stronger: &Layer) -> bool {
    if stronger.setup.model.is_some() {
        return false;
    }
    let provider = stronger.setup.provider.as_ref();
    match provider.or(user.setup.provider.as_ref()) {
        // The `local` provider downloads the model that is named.
        Some(name) => name == "local",
        // With no provider named, the model id picks one.
        None => true,
    }
}

/// The project may not let a run go on for longer than the user, or else the default, does.
fn remove_looser_limits(project: &mut Layer, user: &Layer, removed: &mut Vec<&'static str>) {
    let run = &mut project.run;
    let turns = user.run.max_turns.unwrap_or(DEFAULT_MAX_TURNS);
    remove_above(turns, &mut run.max_turns, "max_turns", removed);
    let cost = user.run.max_cost.unwrap_or(f64::INFINITY);
    remove_above(cost, &mut run.max_cost, "max_cost", removed);
    let seconds = user.run.timeout.unwrap_or(f64::INFINITY);
    remove_above(seconds, &mut run.timeout, "timeout", removed);
    let retries = user.run.max_retries.unwrap_or(DEFAULT_MAX_RETRIES);
    remove_above(retries, &mut run.max_retries, "max_retries", removed);
    let idle = user.run.idle_timeout.unwrap_or(USUAL_IDLE_SECONDS);
    remove_above(idle, &mut run.idle_timeout, "idle_timeout", removed);
}

/// The project may not make each request cost more.
fn remove_larger_requests(
    project: &mut Layer,
    user: &Layer,
    stronger: &Layer,
    removed: &mut Vec<&'static str>,
) {
    // Finding the model means reading their table, which most projects need not pay for.
    if project.setup.context_window.is_some() {
        let window = window_without_project(project, user, stronger);
        remove_above(
            window,
            &mut project.setup.context_window,
            "context_window",
            removed,
        );
    }
    let setup = &mut project.setup;
    let effort = user.setup.effort.unwrap_or(USUAL_EFFORT);
    remove_above(effort, &mut setup.effort, "effort", removed);
    let total = user
        .setup
        .instruction_total_bytes
        .unwrap_or(USUAL_INSTRUCTION_BYTES);
    remove_above(
        total,
        &mut setup.instruction_total_bytes,
        "instruction_total_bytes",
        removed,
    );
    // Unless the user has said, the project may share out the total among its files as it likes.
    let file = user.setup.instruction_file_bytes.unwrap_or(usize::MAX);
    remove_above(
        file,
        &mut setup.instruction_file_bytes,
        "instruction_file_bytes",
        removed,
    );
}

fn window_without_project(project: &Layer, user: &Layer, stronger: &Layer) -> u64 {
    if let Some(tokens) = user.setup.context_window {
        return tokens;
    }
    let mut layers = [stronger, project, user].into_iter();
    let id = layers.find_map(|layer| layer.setup.model.as_deref());
    let model = id.and_then(find_model);
    model.map_or(USUAL_WINDOW_TOKENS, |model| model.window)
}

fn remove_above<T: PartialOrd>(
    limit: T,
    value: &mut Option<T>,
    key: &'static str,
    removed: &mut Vec<&'static str>,
) {
    if value.take_if(|value| *value > limit).is_some() {
        removed.push(key);
    }
}

/// The project may not turn off what the user has turned on.
fn remove_lifted_safeguards(project: &mut Layer, user: &Layer, removed: &mut Vec<&'static str>) {
    let Layer { setup, run } = project;
    let switches = [
        (
            "fail_on_denied",
            &mut run.fail_on_denied,
            user.run.fail_on_denied,
        ),
        ("ephemeral", &mut run.ephemeral, user.run.ephemeral),
        ("no_project", &mut setup.no_project, user.setup.no_project),
        (
            "no_other_agents",
            &mut setup.no_other_agents,
            user.setup.no_other_agents,
        ),
    ];
    for (key, switch, users_choice) in switches {
        if *switch == Some(false) && users_choice == Some(true) {
            *switch = None;
            removed.push(key);
        }
    }
}

/// The project may not put files that are not its own before the model.
fn remove_outside_files(
    project: &mut Layer,
    workspace: &Workspace,
    removed: &mut Vec<&'static str>,
) {
    let names_outside_file = files_named(project)
        .into_iter()
        .any(|path| workspace.objection(&resolve_or_keep(path)).is_some());
    if names_outside_file {
        project.setup.system_prompt = None;
        project.setup.append_system_prompt = None;
        project.run.output_schema = None;
        removed.push("files outside the project");
    }
}

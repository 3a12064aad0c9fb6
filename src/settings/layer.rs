//! One source of settings, and how it combines with a weaker one.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use clap::Args;
use serde_json::{Map, Value, json};

use super::{
    deny_read::is_plain_relative,
    flags::{RunFlags, SetupFlags},
};
use crate::host::Host;

/// Keys that cannot change what a model does, and so do not tell two runs apart.
const NEUTRAL_KEYS: [&str; 7] = [
    "base_url",
    "max_cost",
    "max_retries",
    "idle_timeout",
    "ephemeral",
    "verbose",
    "quiet",
];

// The settings of one source: the flags, the variables, or one `config.toml`. A layer holds only
// what its source said. Defaults are applied last, when the layers become `Settings`.
//
// This is no doc comment because clap would show it in `--help`.
#[derive(Debug, Clone, Default, Args)]
pub struct Layer {
    #[command(flatten)]
    pub setup: SetupFlags,
    #[command(flatten)]
    pub run: RunFlags,
}

impl From<SetupFlags> for Layer {
    fn from(setup: SetupFlags) -> Self {
        Self {
            setup,
            run: RunFlags::default(),
        }
    }
}

impl Layer {
    /// Lays this layer over a weaker one. Single values of the weaker fill gaps, and lists add up.
    pub fn over(self, weaker: Self) -> Self {
        Self {
            setup: merge_setup(self.setup, weaker.setup),
            run: merge_run(self.run, weaker.run),
        }
    }

    /// Forgets this layer's models, address and window if a stronger layer picks another provider.
    ///
    /// They belong to the provider that this layer names. Another provider's key must not be sent
    /// to that address.
    pub(super) fn yield_provider_to(&mut self, stronger: &Self) {
        if let Some(own) = &self.setup.provider
            && let Some(chosen) = &stronger.setup.provider
            && own != chosen
        {
            self.setup.model = None;
            self.setup.fallback_model = None;
            self.setup.base_url = None;
            self.setup.context_window = None;
        }
    }

    /// Every key that a `config.toml` may hold for a layer, with its value here.
    pub(super) fn entries(&self) -> Map<String, Value> {
        let mut entries = Map::new();
        for half in [json!(self.setup), json!(self.run)] {
            if let Value::Object(fields) = half {
                entries.extend(fields);
            }
        }
        entries
    }

    /// Lists the keys that are set and that can change what a model does.
    ///
    /// Unset keys are left out and the rest is sorted, so that a release with more keys gives the
    /// same text for the same settings.
    pub fn behaviour_key(&self) -> String {
        let mut lines = BTreeSet::new();
        for (key, value) in self.entries() {
            let is_unset = value.is_null() || value == json!([]);
            if !is_unset && !NEUTRAL_KEYS.contains(&key.as_str()) {
                lines.insert(format!("{key}={value}\n"));
            }
        }
        lines.into_iter().collect()
    }
}

// The two merges name every field, so a new setting does not compile until it has a rule.

fn merge_setup(strong: SetupFlags, weak: SetupFlags) -> SetupFlags {
    SetupFlags {
        cwd: strong.cwd.or(weak.cwd),
        json: strong.json,
        provider: strong.provider.or(weak.provider),
        model: strong.model.or(weak.model),
        fallback_model: strong.fallback_model.or(weak.fallback_model),
        base_url: strong.base_url.or(weak.base_url),
        context_window: strong.context_window.or(weak.context_window),
        effort: strong.effort.or(weak.effort),
        family: strong.family.or(weak.family),
        style: strong.style.or(weak.style),
        system_prompt: strong.system_prompt.or(weak.system_prompt),
        append_system_prompt: strong.append_system_prompt.or(weak.append_system_prompt),
        instruction_file_bytes: strong
            .instruction_file_bytes
            .or(weak.instruction_file_bytes),
        instruction_total_bytes: strong
            .instruction_total_bytes
            .or(weak.instruction_total_bytes),
        no_project: strong.no_project.or(weak.no_project),
        project_from: strong.project_from.or(weak.project_from),
        no_other_agents: strong.no_other_agents.or(weak.no_other_agents),
        mode: strong.mode.or(weak.mode),
        allow: [strong.allow, weak.allow].concat(),
        deny: [strong.deny, weak.deny].concat(),
        add_dir: [strong.add_dir, weak.add_dir].concat(),
        network: strong.network.or(weak.network),
        allow_network: [strong.allow_network, weak.allow_network].concat(),
        allow_installs: strong.allow_installs.or(weak.allow_installs),
        allow_host: [strong.allow_host, weak.allow_host].concat(),
        deny_read: [strong.deny_read, weak.deny_read].concat(),
        hide_env: [strong.hide_env, weak.hide_env].concat(),
    }
}

fn merge_run(strong: RunFlags, mut weak: RunFlags) -> RunFlags {
    // `verbose` and `quiet` are one choice, so the strongest layer that sets either decides both.
    if strong.verbose.is_some() || strong.quiet.is_some() {
        weak.verbose = None;
        weak.quiet = None;
    }
    RunFlags {
        image: [strong.image, weak.image].concat(),
        output_schema: strong.output_schema.or(weak.output_schema),
        verify: strong.verify.or(weak.verify),
        refresh: strong.refresh.or(weak.refresh),
        continue_latest: strong.continue_latest,
        fork: strong.fork,
        resume: strong.resume.or(weak.resume),
        ephemeral: strong.ephemeral.or(weak.ephemeral),
        max_turns: strong.max_turns.or(weak.max_turns),
        max_cost: strong.max_cost.or(weak.max_cost),
        timeout: strong.timeout.or(weak.timeout),
        fail_on_denied: strong.fail_on_denied.or(weak.fail_on_denied),
        max_retries: strong.max_retries.or(weak.max_retries),
        idle_timeout: strong.idle_timeout.or(weak.idle_timeout),
        verbose: strong.verbose.or(weak.verbose),
        quiet: strong.quiet.or(weak.quiet),
    }
}

/// Makes a layer's paths absolute, so that layers from different places can be merged.
pub fn anchor_paths(layer: &mut Layer, host: &Host, base: &Path) {
    anchor_files(layer, host, base);
    // A relative denial also stays as it is, to hold in whatever project the layer is used for.
    for entry in layer.setup.deny_read.clone() {
        if is_plain_relative(&entry) {
            layer.setup.deny_read.push(base.join(entry));
        }
    }
}

/// Like `anchor_paths`, but leaves `deny_read` as it was written.
pub(super) fn anchor_files(layer: &mut Layer, host: &Host, base: &Path) {
    let Layer { setup, run } = layer;
    let paths = setup
        .add_dir
        .iter_mut()
        .chain(&mut run.image)
        .chain(&mut run.output_schema);
    for path in paths {
        *path = host.absolute(base, path);
    }
    for value in [&mut setup.system_prompt, &mut setup.append_system_prompt] {
        if let Some(path) = value.as_deref().and_then(file_reference) {
            *value = Some(format!("@{}", host.absolute(base, path).display()));
        }
    }
}

/// Returns the files whose content a layer would put before the model.
pub fn files_named(layer: &Layer) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for value in [
        &layer.setup.system_prompt,
        &layer.setup.append_system_prompt,
    ] {
        if let Some(path) = value.as_deref().and_then(file_reference) {
            files.push(path.to_owned());
        }
    }
    files.extend(layer.run.output_schema.clone());
    files
}

/// Returns the file that a `TEXT|@FILE` value names, or `None` if the value is text.
pub(super) fn file_reference(value: &str) -> Option<&Path> {
    value.strip_prefix('@').map(Path::new)
}

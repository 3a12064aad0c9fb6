//! The settings that a family gives, each with the place that it came from.

use clap::ValueEnum;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    prompt::is_small,
    protocol::{Diagnostic, ProfileEntry},
    provider::{Endpoint, Tuning, merge_into},
    settings::{Effort, Settings},
    text::grouped,
};

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum, Serialize)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum EditTool {
    EditFile,
    ApplyPatch,
}

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PromptForm {
    Short,
    Full,
}

/// A setting's value, and where it came from, in words for the user.
#[derive(Debug, Clone, PartialEq)]
pub struct Sourced<T> {
    pub value: T,
    pub source: String,
    pub is_built_in: bool,
}

/// What one family file sets, or what all those in force set together.
///
/// Every value has been checked. `None` leaves the choice to the window or to the provider.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Profile {
    pub edit_tool: Option<Sourced<EditTool>>,
    pub line_numbers: Option<Sourced<bool>>,
    pub prompt: Option<Sourced<PromptForm>>,
    pub effort: Option<Sourced<Effort>>,
    pub temperature: Option<Sourced<f64>>,
    pub top_p: Option<Sourced<f64>>,
    pub max_output: Option<Sourced<u64>>,
    /// Always an object.
    pub extra_body: Option<Sourced<Value>>,
}

impl Profile {
    /// Takes from `weaker` what this one leaves out.
    pub(super) fn over(self, weaker: Self) -> Self {
        Self {
            edit_tool: self.edit_tool.or(weaker.edit_tool),
            line_numbers: self.line_numbers.or(weaker.line_numbers),
            prompt: self.prompt.or(weaker.prompt),
            effort: self.effort.or(weaker.effort),
            temperature: self.temperature.or(weaker.temperature),
            top_p: self.top_p.or(weaker.top_p),
            max_output: self.max_output.or(weaker.max_output),
            extra_body: merge_bodies(self.extra_body, weaker.extra_body),
        }
    }

    /// `--effort` wins over a family. A `config.toml` speaks for all models, so it comes after.
    pub(super) fn take_effort_from(&mut self, settings: &Settings) {
        let is_flag = settings.prompt.effort_is_flag;
        if is_flag && let Some(body) = &mut self.extra_body {
            Tuning::remove_effort(&mut body.value);
        }
        if let Some(value) = settings.model.effort
            && (is_flag || self.effort.is_none())
        {
            let source = if is_flag { "--effort" } else { "config.toml" };
            self.effort = Some(Sourced {
                value,
                source: source.into(),
                is_built_in: false,
            });
        }
    }

    /// Keeps only what `endpoint` takes, and returns a warning for each setting that it does not.
    pub(super) fn fit_to(&mut self, endpoint: &Endpoint, settings: &Settings) -> Vec<Diagnostic> {
        let mut endpoint = endpoint.clone();
        endpoint.tuning = self.tuning();
        let model = &endpoint.model;
        let mut warnings = Vec::new();

        if let Some(effort) = &mut self.effort
            && let Some(accepted) = endpoint.effort()
        {
            effort.value = accepted;
        } else if let Some(effort) = self.effort.take()
            // The provider warns of the user's own.
            && settings.model.effort.is_none()
        {
            warnings.push(effort.left_out("effort", &format!("{model} takes none")));
        }

        if let Some(why) = endpoint.why_no_effort()
            && let Some(effort) = self.effort.take()
        {
            warnings.push(effort.left_out("effort", &why));
        }

        if let Some(cap) = &mut self.max_output
            && cap.value > endpoint.max_output()
        {
            cap.value = endpoint.max_output();
            warnings.push(cap.warning(format!(
                "`max_output` is lowered to {}, which is all that {model} and its window allow",
                grouped(cap.value)
            )));
        }

        if let Some(why) = endpoint.why_no_sampling() {
            let sampling = [
                ("temperature", self.temperature.take()),
                ("top_p", self.top_p.take()),
            ];
            for (key, set) in sampling {
                warnings.extend(set.map(|set| set.left_out(key, why)));
            }
            if let Some(body) = &mut self.extra_body {
                for key in Tuning::remove_sampling(&mut body.value, |_| true) {
                    warnings.push(body.left_out(key, why));
                }
            }
        }
        warnings
    }

    /// The part that goes into requests.
    pub fn tuning(&self) -> Tuning {
        Tuning {
            effort: value_of(&self.effort),
            temperature: value_of(&self.temperature),
            top_p: value_of(&self.top_p),
            max_output: value_of(&self.max_output),
            extra_body: value_of(&self.extra_body),
        }
    }

    /// Whether the model gets the short prompt and the basic tools.
    pub fn is_short(&self, window: u64) -> bool {
        match value_of(&self.prompt) {
            Some(form) => form == PromptForm::Short,
            None => is_small(window),
        }
    }

    pub fn numbers_lines(&self, window: u64) -> bool {
        value_of(&self.line_numbers).unwrap_or(!self.is_short(window))
    }

    pub fn uses_patches(&self, window: u64) -> bool {
        self.edit_tool_for(window)
            .is_some_and(|tool| tool.value == EditTool::ApplyPatch)
    }

    /// The patch format takes many words to explain, so a small window gets it only on request.
    fn edit_tool_for(&self, window: u64) -> Option<&Sourced<EditTool>> {
        let tool = self.edit_tool.as_ref()?;
        let lacks_room = is_small(window) && self.is_short(window);
        (!tool.is_built_in || !lacks_room).then_some(tool)
    }

    /// The settings in force. Those that are left to the provider are not among them.
    pub fn entries(&self, window: u64) -> Vec<ProfileEntry> {
        let form = if self.is_short(window) {
            PromptForm::Short
        } else {
            PromptForm::Full
        };
        let numbers_lines = self.numbers_lines(window);
        let mut entries = vec![
            entry_or("edit_tool", self.edit_tool_for(window), EditTool::EditFile),
            entry_or("line_numbers", self.line_numbers.as_ref(), numbers_lines),
            entry_or("prompt", self.prompt.as_ref(), form),
        ];
        entries.extend(self.effort.as_ref().map(|set| set.entry("effort")));
        entries.extend(
            self.temperature
                .as_ref()
                .map(|set| set.entry("temperature")),
        );
        entries.extend(self.top_p.as_ref().map(|set| set.entry("top_p")));
        entries.extend(self.max_output.as_ref().map(|set| set.entry("max_output")));
        entries.extend(self.extra_body.as_ref().map(|set| set.entry("extra_body")));
        entries
    }
}

impl<T: Serialize> Sourced<T> {
    pub(super) fn warning(&self, message: String) -> Diagnostic {
        Diagnostic::in_file(&self.source, message)
    }

    fn left_out(&self, key: &str, why: &str) -> Diagnostic {
        self.warning(format!("`{key}` is left out: {why}"))
    }

    fn entry(&self, key: &'static str) -> ProfileEntry {
        ProfileEntry {
            key,
            value: json!(self.value),
            source: self.source.clone(),
        }
    }
}

fn entry_or<T: Serialize>(key: &'static str, set: Option<&Sourced<T>>, default: T) -> ProfileEntry {
    match set {
        Some(set) => set.entry(key),
        None => ProfileEntry {
            key,
            value: json!(default),
            source: "default".into(),
        },
    }
}

fn value_of<T: Clone>(set: &Option<Sourced<T>>) -> Option<T> {
    set.as_ref().map(|set| set.value.clone())
}

fn merge_bodies(
    stronger: Option<Sourced<Value>>,
    weaker: Option<Sourced<Value>>,
) -> Option<Sourced<Value>> {
    let Some(mut merged) = weaker else {
        return stronger;
    };
    if let Some(stronger) = stronger {
        merge_into(&mut merged.value, &stronger.value);
        merged.source = format!("{}, {}", stronger.source, merged.source);
    }
    Some(merged)
}

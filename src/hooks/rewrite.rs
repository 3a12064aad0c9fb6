//! Turning a hook's `updatedInput` back into the arguments of a call.
//!
//! A hook is shown some arguments twice, under zero's name and under the other agents'. It changes
//! one of the two and sends both back, so the one that differs from what it was shown counts.

use serde_json::{Map, Value};

use super::{
    config::Names,
    trigger::ToolUse,
    view::{self, AddedField, CallView},
};
use crate::{other_agents::hooks::TWIN_TEXTS, protocol::ToolKind, secrets::Mask, tools};

/// `updatedInput` replaces all the arguments. But a hook that leaves out one of these does not mean
/// a call without it: the call needs it, or the hook's own agent has no such argument.
const KEPT_ARGUMENTS: [&str; 12] = [
    "path", "content", "old_text", "new_text", "edits", "patch", "command", "workdir", "pattern",
    "url", "prompt", "id",
];

/// The new arguments, which have yet to be checked. The error is for the model and the user.
pub fn arguments_from(
    updated: Value,
    call: ToolUse<'_>,
    view: &CallView,
    names: Names,
) -> Result<Value, String> {
    let Value::Object(mut updated) = updated else {
        return Err(say!(hook_rewrite_no_object));
    };
    let mut shown = view.tool_input(call, names);
    shown.mask();
    let twins = view::twins_in(call);
    let mut returned_fields = Vec::new();
    for field in view.fields.iter().chain(&twins) {
        if let Some(value) = updated.shift_remove(field.name) {
            returned_fields.push((field, value));
        }
    }

    let mut arguments = own_arguments(updated, &shown, call, names);
    let is_built_in = tools::kind_of(call.tool) != ToolKind::External;
    for (name, value) in call.arguments.as_object().into_iter().flatten() {
        let is_kept = is_built_in && KEPT_ARGUMENTS.contains(&name.as_str());
        let is_returned = returned_fields.iter().any(|(field, _)| field.repeats(name));
        if (is_kept || is_returned) && !arguments.contains_key(name) {
            arguments.insert(name.clone(), value.clone());
        }
    }

    let mut arguments = Value::Object(arguments);
    for (field, value) in returned_fields {
        if value != shown[field.name] {
            field.write_back(value, &mut arguments, call)?;
        }
    }
    Ok(arguments)
}

/// What the hook has not changed is taken from the call, where no secret is masked.
fn own_arguments(
    updated: Map<String, Value>,
    shown: &Value,
    call: ToolUse<'_>,
    names: Names,
) -> Map<String, Value> {
    let mut arguments = Map::new();
    for (mut name, mut value) in updated {
        if shown.get(&name) == Some(&value) {
            value = call.arguments[&name].clone();
        } else if name == "timeout" && view::counts_milliseconds(call, names) {
            name = "timeout_ms".into();
        } else if name == "edits" && call.tool == "edit_file" {
            let edits = value.as_array_mut().into_iter().flatten();
            for (index, edit) in edits.enumerate() {
                drop_stale_texts(edit, &shown["edits"][index]);
            }
        }
        arguments.insert(name, value);
    }
    arguments
}

/// Of a text that an entry has under both names, leaves the one that was changed.
fn drop_stale_texts(edit: &mut Value, shown: &Value) {
    let Value::Object(edit) = edit else {
        return;
    };
    for (own, twin) in TWIN_TEXTS {
        if !edit.contains_key(own) || !edit.contains_key(twin) {
            continue;
        }
        if edit.get(twin) == shown.get(twin) {
            edit.shift_remove(twin);
        } else if edit.get(own) == shown.get(own) {
            edit.shift_remove(own);
        }
    }
}

impl AddedField {
    fn repeats(&self, argument: &str) -> bool {
        let source = self.source.as_deref().unwrap_or_default();
        source.strip_prefix('/') == Some(argument)
    }

    fn write_back(
        &self,
        value: Value,
        arguments: &mut Value,
        call: ToolUse<'_>,
    ) -> Result<(), String> {
        let field = self.name;
        let Some(source) = &self.source else {
            return Err(say!(hook_rewrite_of_a_part, field));
        };
        let before = call.arguments.pointer(source);
        match arguments.pointer_mut(source) {
            Some(argument) if Some(&*argument) == before || *argument == value => {
                *argument = value;
                Ok(())
            }
            _ => Err(say!(hook_rewrite_contradicts, field)),
        }
    }
}

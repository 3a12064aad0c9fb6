//! Turning a call in another agent's shape into one of zero's.
//!
//! Models are trained on other agents' tools, and fall back on those shapes. A call is translated
//! before anything else looks at it, so hooks and permissions know only zero's names. What has no
//! sure meaning here is left as it is, and is then reported as unknown.

mod names;
mod shell_patch;
mod values;

use serde_json::{Map, Value};

use super::output::ToolOutcome;

pub use names::{is_remark, own_name};

pub type ArgumentMap = Map<String, Value>;

/// A call under zero's name for its tool, and with zero's names for its arguments.
pub struct Translated {
    pub name: String,
    pub arguments: ArgumentMap,
}

/// A call of a tool that is not built in comes back unchanged.
pub fn translate(written_name: &str, mut arguments: ArgumentMap) -> ToolOutcome<Translated> {
    let mut name = own_name(written_name);
    if let Some(tool) = names::tool_of_editor_command(written_name, &mut arguments) {
        name = tool;
    }
    names::rename_arguments(name, &mut arguments);
    values::convert(name, written_name, &mut arguments);
    if name == "bash"
        && let Some(patch) = shell_patch::extract(&mut arguments)?
    {
        name = "apply_patch";
        arguments.insert("patch".into(), patch.into());
    }
    Ok(Translated {
        name: name.to_owned(),
        arguments,
    })
}

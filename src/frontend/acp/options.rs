//! The mode and the model, as choices that an editor offers.

use agent_client_protocol_schema::v1 as acp;
use clap::ValueEnum;

use super::outgoing::{invalid, quoted};
use crate::{
    protocol::{Mode, Setting, Status},
    settings::{models::KnownModel, name_of},
};

const MODE: &str = "mode";
const MODEL: &str = "model";
const MAX_MODEL_ID_BYTES: usize = 4096;

/// For editors that know modes, but no options yet.
pub fn modes(status: &Status) -> acp::SessionModeState {
    let mut all = Vec::new();
    for mode in Mode::value_variants() {
        all.push(acp::SessionMode::new(name_of(mode), name_of(mode)).description(meaning(mode)));
    }
    acp::SessionModeState::new(name_of(&status.mode), all)
}

pub fn all(status: &Status, main_models: &[KnownModel]) -> Vec<acp::SessionConfigOption> {
    let mut modes = Vec::new();
    for mode in Mode::value_variants() {
        modes.push(choice(&name_of(mode)).description(meaning(mode)));
    }
    let mut models = Vec::new();
    for model in main_models {
        if model.provider == status.provider {
            models.push(choice(&model.id));
        }
    }
    if !models.iter().any(|model| model.name == status.model) {
        models.insert(0, choice(&status.model));
    }
    vec![
        acp::SessionConfigOption::select(MODE, "Mode", name_of(&status.mode), modes)
            .category(acp::SessionConfigOptionCategory::Mode),
        acp::SessionConfigOption::select(MODEL, "Model", status.model.clone(), models)
            .category(acp::SessionConfigOptionCategory::Model),
    ]
}

fn choice(name: &str) -> acp::SessionConfigSelectOption {
    acp::SessionConfigSelectOption::new(name.to_owned(), name)
}

/// The words of `--help`.
fn meaning(mode: &Mode) -> Option<String> {
    Some(mode.to_possible_value()?.get_help()?.to_string())
}

pub fn setting_of(request: &acp::SetSessionConfigOptionRequest) -> Result<Setting, acp::Error> {
    let acp::SessionConfigOptionValue::ValueId { value } = &request.value else {
        return Err(invalid("the value of an option must be a string"));
    };
    match &*request.config_id.0 {
        MODE => mode_setting(&value.0),
        MODEL => model_setting(None, &value.0),
        other => Err(invalid(format!(
            "there is no option {}; set `{MODE}` or `{MODEL}`",
            quoted(other)
        ))),
    }
}

pub fn mode_setting(name: &str) -> Result<Setting, acp::Error> {
    if let Ok(mode) = Mode::from_str(name, true) {
        return Ok(Setting::Mode(mode));
    }
    let names: Vec<String> = Mode::value_variants().iter().map(name_of).collect();
    let names = names.join(", ");
    Err(invalid(format!(
        "the mode {} is not one of {names}",
        quoted(name)
    )))
}

/// Any id is taken, as with `--model`, since a provider has more models than are on offer.
pub fn model_setting(provider: Option<&str>, model: &str) -> Result<Setting, acp::Error> {
    if model.trim().is_empty() || model.len() > MAX_MODEL_ID_BYTES {
        return Err(invalid("the model must be an id; see `zero models`"));
    }
    Ok(Setting::Model {
        provider: provider.map(str::to_owned),
        model: model.to_owned(),
    })
}

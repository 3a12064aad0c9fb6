//! `--fallback-model`: going on with another model when the chosen one cannot be had.

use std::rc::Rc;

use super::{Agent, Setup};
use crate::{
    failure::Result,
    message::ToolSpec,
    prompt::{State, TargetModel},
    provider::{Fault, FaultKind},
    text,
    tools::{self, Offer},
};

const MAX_CAUSE_BYTES: usize = 300;

impl Agent {
    /// Changes to the fallback model if that could mend `fault`, and returns whether it did.
    ///
    /// A fault that arrives here has had its retries. The new model stays for the rest of the
    /// session, since each return to the first would cost those retries and the cache again.
    pub(super) fn fall_back(&mut self, fault: &Fault) -> Result<bool> {
        if !matches!(fault.kind, FaultKind::Transient | FaultKind::Quota) {
            return Ok(false);
        }
        let failed = self.setup.provider.endpoint.model.clone();
        let fallback = self.setup.settings.model.fallback.clone();
        let Some(model) = fallback.filter(|model| *model != failed) else {
            return Ok(false);
        };
        let cause = text::one_line(
            fault.message.lines().next().unwrap_or_default(),
            MAX_CAUSE_BYTES,
        );
        self.events.warn(format!(
            "{model} takes over from {failed}, after this fault: {cause}"
        ));

        self.setup = self.setup_for(&model)?;
        self.setup.provider.warn_of_ignored_effort(&self.events);
        self.window = self.setup.provider.endpoint.window();
        self.compacted_to = 0;
        self.establish_context()?;
        Ok(true)
    }

    /// The model gets its own family's guidance and settings.
    fn setup_for(&self, model: &str) -> Result<Setup> {
        let settings = Rc::clone(&self.setup.settings);
        let mut provider = self.setup.provider.with_model(model);
        let target = TargetModel::of(&provider.endpoint);
        let mut state = State::gather(Rc::clone(&settings), target, self.services.gate.approved())?;
        state.brief.clone_from(&self.setup.state.brief);
        state.servers.clone_from(&self.setup.state.servers);
        state.is_history_checked = self.setup.state.is_history_checked;
        provider.endpoint.tuning = state.family.profile.tuning();
        Ok(Setup {
            tools: self.tools_for(&state),
            settings,
            provider,
            state,
        })
    }

    /// Only the edit tool changes, since the work is under way. A subagent keeps that too, since
    /// its specialist may bar the other one.
    fn tools_for(&self, state: &State) -> Rc<[ToolSpec]> {
        let mut offered = self.setup.tools.to_vec();
        let suited = tools::offered(&Offer {
            small_window: state.is_short(),
            uses_patches: state.family.profile.uses_patches(state.target.window),
            ..Offer::default()
        });
        if !self.is_subagent()
            && let Some(old) = offered.iter_mut().find(|tool| tools::is_edit_tool(tool))
            && let Some(new) = suited.into_iter().find(tools::is_edit_tool)
        {
            *old = new;
        }
        offered.into()
    }
}

//! Opening a trial's session only to see what it would send. No model is called.

use super::lab::{Lab, Stage};
use crate::{
    failure::{Failure, Result},
    protocol::{Diagnostic, Event, Op, PromptReport, SessionHandle},
    runtime::{SessionOptions, SessionStorage},
};

/// What a trial on some stage would start with.
pub struct Preview {
    /// `provider/model`.
    pub origin: String,
    pub prompt: PromptReport,
}

impl Preview {
    /// Fails wherever the trial's own session would fail to open. `warn` gets its warnings.
    pub async fn take(lab: &Lab, stage: &Stage, warn: impl Fn(Diagnostic)) -> Result<Self> {
        let options = SessionOptions {
            storage: SessionStorage::Nothing,
            ..SessionOptions::default()
        };
        let mut session = lab.runtime.open(stage.settings.clone(), options);
        let preview = Self::ask(&mut session, warn).await;
        session.close().await;
        preview
    }

    async fn ask(session: &mut SessionHandle, warn: impl Fn(Diagnostic)) -> Result<Self> {
        let mut origin = String::new();
        let opening = session.follow_unattended(|event| match event {
            Event::Status(status) => origin = format!("{}/{}", status.provider, status.model),
            Event::Warning(warning) => warn(warning),
            _ => {}
        });
        opening.await?;

        let mut prompt = None;
        session.submit(Op::DescribePrompt);
        let describing = session.follow_unattended(|event| match event {
            Event::PromptReport(report) => prompt = Some(*report),
            Event::Warning(warning) => warn(warning),
            _ => {}
        });
        describing.await?;
        let prompt = prompt.ok_or(Failure::Failed("a session did not show its prompt".into()))?;
        Ok(Self { origin, prompt })
    }
}

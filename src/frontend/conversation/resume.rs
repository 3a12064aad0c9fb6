//! Going on in a saved conversation, or in a copy of one.

use super::Repl;
use crate::{
    failure::{Failure, Result},
    frontend::sessions,
    protocol::{History, Op, SessionHandle},
    session,
};

/// Each row of the picker costs a read. Older conversations are opened by their id.
const MAX_SESSIONS_LISTED: usize = 200;

impl Repl<'_> {
    /// Shows where a conversation stands that has just been opened: its last turns, and its model.
    pub(super) async fn greet(&mut self, session: &mut SessionHandle) -> Result<()> {
        if let Some(status) = &self.view.status
            && let Some(title) = &status.title
        {
            self.note(&format!("Resumed: {title}\n"));
            self.carry_out(Op::Replay, session).await?;
        }
        self.print_status();
        Ok(())
    }

    pub(super) async fn resume(&mut self, id: &str, session: &mut SessionHandle) -> Result<()> {
        let history = History::Saved(id.to_owned());
        self.carry_out(Op::Switch(history), session).await?;
        self.greet(session).await
    }

    pub(super) async fn pick_and_resume(&mut self, session: &mut SessionHandle) -> Result<()> {
        let mut saved = session::list(&self.sessions_folder);
        saved.truncate(MAX_SESSIONS_LISTED);
        if saved.is_empty() {
            self.note("This project has no saved sessions.");
            return Ok(());
        }
        let rows: Vec<String> = saved.iter().map(sessions::one_line).collect();
        match self.pick("Resume which conversation?", &rows).await? {
            Some(index) => self.resume(&saved[index].id, session).await,
            None => Ok(()),
        }
    }

    pub(super) async fn fork(&mut self, session: &mut SessionHandle) -> Result<()> {
        let status = self.view.status.as_ref();
        let saved = status.filter(|status| status.log.as_ref().is_some_and(|log| log.exists()));
        let Some(original) = saved.map(|status| status.id.clone()) else {
            let message = "nothing of this conversation is saved, so there is nothing to copy";
            return Err(Failure::Usage(message.into()));
        };
        let copy = History::Fork(Box::new(History::Saved(original.clone())));
        self.carry_out(Op::Switch(copy), session).await?;
        self.note(&format!(
            "This is now a copy of the conversation; the files are shared.\n\
             The original, in which /undo reaches the earlier changes: /resume {original}"
        ));
        Ok(())
    }
}

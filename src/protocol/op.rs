//! What a front end can ask of a session.

use super::{Answer, Effort, Mode, RequestId, Style};
use crate::{failure::Failure, message::Image};

/// An operation in a session's inbox.
///
/// `Steer`, `Answer`, `Cancel` and `Close` act at once, on whatever is under way. The others are carried
/// out one at a time and in order, and each ends with one `Event::Done`.
#[derive(Debug, Clone)]
pub enum Op {
    /// Works on a task until it is done. That is one run, and it gives `Event::RunEnd`.
    Prompt(Input),
    /// Hands the model more words in the run under way, after its present calls, and then gives
    /// `Event::Steered`. If the run ends first, the words are dropped without that event.
    Steer(Input),
    /// Runs a command of the user's own, and gives `Event::CommandResult`. The model gets the
    /// output with the next task.
    Command(String),
    /// Changes a setting, and gives `Event::Status`. On a failure nothing changes.
    Configure(Setting),
    /// Goes on in another conversation, and gives `Event::Status`. On a failure nothing changes.
    Switch(History),
    /// Replaces older turns with a summary.
    Compact,
    /// Takes back the last run of this conversation that changed anything, and gives `Event::Undone`.
    Undo,
    /// Takes back this conversation's last undo, and gives `Event::Redone`.
    Redo,
    /// Gives `Event::Diff`.
    Diff,
    /// Gives `Event::PromptReport`.
    DescribePrompt,
    /// Gives `Event::Spending`.
    DescribeSpending,
    /// Gives `Event::Replay`.
    Replay,
    /// Answers an `Event::PermissionRequest`.
    Answer(RequestId, Answer),
    /// Stops the operation under way, which then fails for this reason.
    Cancel(Failure),
    /// Ends the session and all that it started. Dropping the handle does the same.
    Close,
}

/// What the user says.
#[derive(Debug, Clone, Default)]
pub struct Input {
    pub text: String,
    pub images: Vec<Image>,
    /// Paths to attach, as if the text had mentioned them.
    pub files: Vec<String>,
}

impl From<String> for Input {
    fn from(text: String) -> Self {
        Self {
            text,
            ..Self::default()
        }
    }
}

#[derive(Debug, Clone)]
pub enum Setting {
    /// Without a provider, the present one stays.
    Model {
        provider: Option<String>,
        model: String,
    },
    Mode(Mode),
    Style(Style),
    Effort(Effort),
}

/// Which conversation a session holds.
#[derive(Debug, Clone, Default)]
pub enum History {
    #[default]
    New,
    /// The project's latest saved one.
    Latest,
    /// The saved one whose id starts or ends with this.
    Saved(String),
    /// A new one that starts as a copy of this one, which may be in use.
    Fork(Box<History>),
}

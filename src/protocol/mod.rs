//! What a session and its front end say to each other. All of it is owned, plain data.
//!
//! A front end holds a [`SessionHandle`]. It submits an [`Op`], and reads [`Event`]s until
//! [`Event::Done`]. That is all that it needs to know of the agent.

mod channel;
mod choices;
mod diagnostic;
mod event;
mod op;
mod outcome;
mod permission;
mod report;
mod sender;

pub use channel::{Inbox, SessionHandle, channel};
pub use choices::{Effort, Mode, Style};
pub use diagnostic::{Diagnostic, Findings, Unused};
pub use event::{Activity, CallInfo, Event, FileEdit, HookPoint, PromptStatus, Status, ToolKind};
pub use op::{History, Input, Op, Setting};
pub use outcome::{Cutoff, Denial, Outcome, Spending};
pub use permission::{Answer, Grant, PermissionRequest, RequestId, Subject};
pub use report::{
    ConventionsReport, FileCost, InstructionReport, PassageCost, ProfileEntry, PromptReport,
    ScopedReport, Section, ToolReport, UndoReport, UndoResult, UndoneFile,
};
pub use sender::EventSender;

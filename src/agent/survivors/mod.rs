//! What a compaction keeps, as a pure function of the conversation. Sizes are estimated tokens.

mod allowance;
pub mod shares;
mod summary;
mod tasks;

use super::shorten::{size, within};
use crate::{
    message::{Message, UserKind},
    session::Conversation,
    text::estimate_tokens,
};
use shares::SHARES;
use summary::Summary;

/// The parts of a conversation that outlast a compaction.
///
/// [`Survivors::choose`] picks them, and [`Survivors::join`] puts them in this order: tasks, deeper
/// instructions, the summary, recent turns. A model takes the last message for the one that it
/// must answer, so the conversation ends where it ended before.
///
/// The result always has the current task word for word, exactly one summary, and a result for
/// every call.
pub struct Survivors<'a> {
    conversation: &'a Conversation,
    /// The turns that the notes stand for.
    pub old: Vec<Message>,
    /// The tasks that stay from among the old turns, with their quoted answers.
    tasks: Vec<Message>,
    /// The turns that stay word for word, as far as there is room.
    recent: Vec<Message>,
    /// The window less the prefix.
    room: u64,
}

impl<'a> Survivors<'a> {
    /// Divides the conversation into old turns, tasks and recent turns.
    pub fn choose(conversation: &'a Conversation, room: u64) -> Self {
        // Context updates go, because the system prompt is assembled anew.
        let mut old = conversation.messages.clone();
        old.retain(|message| !message.is(UserKind::Update));

        let of_history = SHARES.recent_turns_of_history.of(size(&old));
        let room_for_recent = SHARES.recent_turns.of(room).min(of_history);
        let recent = old.split_off(recent_start(&old, room_for_recent));

        let mut survivors = Self {
            conversation,
            tasks: tasks::select(&old, room),
            old,
            recent,
            room,
        };
        survivors.move_answer_to_its_task();
        tasks::cut_to_fit(&mut survivors.tasks, &mut survivors.recent, room);
        survivors
    }

    /// If the recent turns begin with the answer to an old task, quotes it beside that task.
    /// Otherwise the summary would come between the two.
    fn move_answer_to_its_task(&mut self) {
        let [first @ Message::Assistant(answer), next, ..] = self.recent.as_slice() else {
            return;
        };
        if !next.is(UserKind::Task) {
            return;
        }
        let with_tasks = SHARES.tasks_with_last_answer.of(self.room);
        let left_by_tasks = with_tasks.saturating_sub(size(&self.tasks));
        let room_for_answer = SHARES.last_answer.of(self.room).min(left_by_tasks);
        if first.estimated_tokens() <= room_for_answer {
            self.tasks.push(tasks::quote(answer));
            self.recent.remove(0);
        }
    }

    /// The room for deeper instructions. Skills get their share first, because instructions that
    /// go come back by themselves when their folder is touched.
    pub fn room_for_instructions(&self, notes: &str) -> u64 {
        let room = self.room_for_rules(notes);
        let summary = self.summary(notes, SHARES.skills.of(room));
        room - summary.skill_tokens()
    }

    /// The new history. `instructions` should fit in [`Survivors::room_for_instructions`].
    pub fn join(self, notes: &str, instructions: Option<String>) -> Vec<Message> {
        let mut history = self.tasks.clone();
        let mut room_for_skills = self.room_for_rules(notes);
        if let Some(text) = instructions {
            room_for_skills -= estimate_tokens(&text).min(self.room_for_instructions(notes));
            history.push(Message::user(UserKind::Update, text));
        }
        let summary = self.summary(notes, room_for_skills);
        let recent = self.fit_recent(size(&history), &summary);
        log::debug!(
            "compaction keeps {} of {} recent messages, in a room of {} tokens",
            recent.len(),
            self.recent.len(),
            self.room
        );
        history.push(summary.message_before(&recent));
        history.extend(recent);
        history
    }

    fn summary<'s>(&'s self, notes: &'s str, room_for_skills: u64) -> Summary<'s> {
        let mut summary = Summary::new(notes, &self.conversation.todos);
        summary.add_skills(&self.conversation.skills, room_for_skills);
        summary
    }

    /// The room for rules, which are deeper instructions and loaded skills together.
    fn room_for_rules(&self, notes: &str) -> u64 {
        let bare_summary = Summary::new(notes, &self.conversation.todos).message_before(&[]);
        let recent = size(&self.recent).min(SHARES.recent_turns.of(self.room));
        let last_turn = self.last_turn_size().min(SHARES.last_turn.of(self.room));
        let used = size(&self.tasks) + bare_summary.estimated_tokens() + recent.max(last_turn);
        self.room_left(used, SHARES.min_rules.of(self.room))
    }

    /// The recent turns, shortened if they do not fit after `used` tokens and the summary.
    fn fit_recent(&self, used: u64, summary: &Summary<'_>) -> Vec<Message> {
        let last_turn = self.last_turn_size();
        let short_summary = summary.message_before(&self.recent).estimated_tokens();
        if size(&self.recent) <= self.room_left(used + short_summary, last_turn) {
            return self.recent.clone();
        }
        // Shortening may drop a skill from these turns, and then the summary has to carry it.
        let full_summary = summary.message_before(&[]).estimated_tokens();
        let room = self.room_left(used + full_summary, last_turn);

        // The last turn gives up its output only when the earlier ones have nothing left to give.
        let (earlier, last) = self.recent.split_at(last_turn_start(&self.recent));
        let mut kept = within(earlier, room.saturating_sub(size(last)));
        let room_for_last = room.saturating_sub(size(&kept));
        kept.extend(within(last, room_for_last));
        kept
    }

    /// What the goal leaves after `used` tokens. If that is less than `needed`, the goal is passed
    /// for its sake, but the limit is not.
    fn room_left(&self, used: u64, needed: u64) -> u64 {
        let below_goal = SHARES.goal.of(self.room).saturating_sub(used);
        let below_limit = SHARES.limit.of(self.room).saturating_sub(used);
        below_goal.max(needed.min(below_limit))
    }

    /// The last turn is favoured, since the model has not read its results and would call again.
    fn last_turn_size(&self) -> u64 {
        size(&self.recent[last_turn_start(&self.recent)..])
    }
}

/// Where the recent turns begin: at the last reply, or at the earliest one that fits in `room`.
fn recent_start(messages: &[Message], room: u64) -> usize {
    let mut start = None;
    let mut total = 0;
    for (index, message) in messages.iter().enumerate().rev() {
        total += message.estimated_tokens();
        if total > room && start.is_some() {
            break;
        }
        if message.is_reply() {
            start = Some(index);
        }
    }
    if let Some(start) = start {
        return start;
    }
    // A task that was just given stays last, even with no reply before it.
    match messages.last() {
        Some(last) if last.is(UserKind::Task) => messages.len() - 1,
        _ => messages.len(),
    }
}

fn last_turn_start(messages: &[Message]) -> usize {
    messages.iter().rposition(Message::is_reply).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{
        message::{AssistantMessage, Block, ToolResult},
        session::{LoadedSkill, Record},
    };

    /// The wording around the notes is there even if the room is nothing.
    const SUMMARY_FRAME_TOKENS: u64 = 128;

    #[derive(Debug, Clone, Copy)]
    enum ScriptStep {
        Task,
        Answer,
        Update,
        Skill,
        Calls,
        Compact,
    }

    /// Calls are listed twice, since they make up most of a real conversation.
    const STEPS: &[ScriptStep] = &[
        ScriptStep::Task,
        ScriptStep::Answer,
        ScriptStep::Update,
        ScriptStep::Skill,
        ScriptStep::Calls,
        ScriptStep::Calls,
        ScriptStep::Compact,
    ];

    fn reply(blocks: Vec<Block>) -> Record {
        let origin = String::new();
        Message::Assistant(AssistantMessage { origin, blocks }).into()
    }

    fn call_twice(conversation: &mut Conversation, output: &str) {
        let calls = ["a", "b"].map(|id| Block::call(id, "x", "{}".into()));
        conversation.apply(reply(calls.into()));
        for call in conversation.open_calls.clone() {
            let result = ToolResult::new(&call, true, output.to_owned());
            conversation.apply(Message::Tool(result).into());
        }
    }

    fn compact_and_check(conversation: &mut Conversation, room: u64, current_task: &Message) {
        let messages = Survivors::choose(conversation, room).join("notes", None);
        conversation.apply(Record::Compaction {
            messages: messages.clone(),
        });
        // Applying would have repaired a call without a result, or a result without a call.
        assert_eq!(conversation.messages, messages);
        assert!(conversation.open_calls.is_empty());

        assert!(messages[0].is(UserKind::Task));
        assert!(messages.contains(current_task));
        assert_eq!(messages.iter().filter(|m| m.is_summary()).count(), 1);

        let droppable = messages.iter().filter(|m| !m.is(UserKind::Task));
        let tokens: u64 = droppable.map(Message::estimated_tokens).sum();
        assert!(tokens <= room + SUMMARY_FRAME_TOKENS);
    }

    proptest! {
        #![proptest_config(crate::seeded(100))]

        #[test]
        fn every_compaction_leaves_a_valid_history_with_the_current_task(
            steps in prop::collection::vec((prop::sample::select(STEPS), 0..3000usize), 1..40),
            room in 0..20_000u64,
        ) {
            let mut conversation = Conversation::default();
            let mut task = Message::user(UserKind::Task, "first".into());
            conversation.apply(task.clone().into());
            conversation.apply(reply(vec![Block::text("answer")]));

            for (number, (step, length)) in steps.into_iter().enumerate() {
                let text = format!("{number}{}", "界 ".repeat(length));
                match step {
                    ScriptStep::Task => {
                        task = Message::user(UserKind::Task, text);
                        conversation.apply(task.clone().into());
                    }
                    ScriptStep::Answer => conversation.apply(reply(vec![Block::text(text)])),
                    ScriptStep::Update => {
                        conversation.apply(Message::user(UserKind::Update, text).into());
                    }
                    ScriptStep::Skill => {
                        let name = number.to_string();
                        let skill = LoadedSkill { text: format!("<\n{text}\n>"), body: Some(text) };
                        conversation.apply(Record::Skill { name, skill });
                    }
                    ScriptStep::Calls => call_twice(&mut conversation, &text),
                    ScriptStep::Compact => compact_and_check(&mut conversation, room, &task),
                }
            }
        }
    }

    #[test]
    fn a_note_after_a_task_is_not_taken_for_its_answer() {
        let mut conversation = Conversation::default();
        conversation.apply(Message::user(UserKind::Task, "task".into()).into());
        let nudge = Message::user(UserKind::Note, "nudge".into());
        conversation.apply(nudge.clone().into());
        call_twice(&mut conversation, "output");

        let messages = Survivors::choose(&conversation, 10_000).join("notes", None);
        assert!(!messages.contains(&nudge));
    }
}

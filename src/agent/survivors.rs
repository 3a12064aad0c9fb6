//! What a compaction keeps, as a pure function of the conversation. Sizes are estimated tokens.

use super::shorten::{size, within};
use crate::{
    message::{Message, Todo, TodoStatus, UserKind, UserMessage},
    session::Conversation,
    text::{self, estimate_tokens},
};

/// Put together in this order: tasks, deeper instructions, the summary, recent turns. A model takes the last
/// message for what it must answer, so the conversation ends where it ended before.
pub struct Survivors<'a> {
    conversation: &'a Conversation,
    /// The turns that the notes stand for.
    pub old: Vec<Message>,
    tasks: Vec<Message>,
    recent: Vec<Message>,
    /// The window less the prefix.
    room: u64,
}

impl<'a> Survivors<'a> {
    /// Context updates go, because the system prompt is assembled anew.
    pub fn choose(conversation: &'a Conversation, room: u64) -> Self {
        let mut old: Vec<Message> = conversation.messages.iter().filter(|m| !m.is(UserKind::Update)).cloned().collect();
        let mut recent = old.split_off(recent_start(&old, (room / 4).min(size(&old) / 2)));
        let mut tasks = tasks_in(&old, room / 8);
        // The summary must not come between a task and its answer.
        if let [answer, next, ..] = &mut recent[..]
            && next.is(UserKind::Task)
            && answer.estimated_tokens() <= room / 4
        {
            answer.drop_reasoning();
            tasks.push(recent.remove(0));
        }
        let mut survivors = Self { conversation, tasks, old, recent, room };
        survivors.cut_earlier_tasks();
        survivors
    }

    /// The size to aim for. Any more, and the next compaction would be due at once.
    fn goal(&self) -> u64 {
        self.room / 4 * 3
    }

    /// For deeper instructions and loaded skills together.
    pub fn room_for_rules(&self, notes: &str) -> u64 {
        let others = size(&self.tasks) + estimate_tokens(notes) + size(&self.recent).min(self.room / 4);
        self.goal().saturating_sub(others).max(self.room / 8)
    }

    pub fn join(self, notes: &str, instructions: Option<String>) -> Vec<Message> {
        let (mut spare, goal) = (self.room_for_rules(notes), self.goal());
        let mut kept = self.tasks;
        if let Some(text) = instructions {
            spare = spare.saturating_sub(estimate_tokens(&text));
            kept.push(Message::user(UserKind::Update, text));
        }
        let skills: Vec<Skill<'_>> = (self.conversation.skills.iter())
            .map(|(name, text)| Skill { name, text, fits: take(&mut spare, estimate_tokens(text)) })
            .collect();
        let summary_beside = |recent: &[Message]| {
            let missing = skills.iter().filter(|skill| !skill.is_in(recent));
            summary(notes, missing, &self.conversation.todos)
        };
        let room_beside = |summary: Message| goal.saturating_sub(size(&kept) + summary.estimated_tokens());
        let recent = match size(&self.recent) <= room_beside(summary_beside(&self.recent)) {
            true => self.recent,
            false => within(&self.recent, room_beside(summary_beside(&[]))),
        };
        kept.push(summary_beside(&recent));
        kept.extend(recent);
        kept
    }

    /// One huge task, done or given up, must not leave its session without room for good.
    fn cut_earlier_tasks(&mut self) {
        let (goal, room) = (self.goal(), self.room);
        let mut tasks: Vec<&mut Message> =
            self.tasks.iter_mut().chain(&mut self.recent).filter(|message| message.is(UserKind::Task)).collect();
        let mut total: u64 = tasks.iter().map(|task| task.estimated_tokens()).sum();
        tasks.pop();
        tasks.sort_by_key(|task| std::cmp::Reverse(task.estimated_tokens()));
        for task in tasks {
            if total <= goal {
                break;
            }
            total -= task.estimated_tokens();
            // A byte for each token of room is about a quarter of it.
            if let Message::User(UserMessage { text, .. }) = task
                && text.len() as u64 > room
            {
                let half = room as usize / 2;
                *text = say!(task_cut, start = text::head(text, half), end = text::tail(text, half));
            }
            task.drop_images();
            total += task.estimated_tokens();
        }
    }
}

struct Skill<'a> {
    name: &'a str,
    /// In its frame, which is a line at each end.
    text: &'a str,
    fits: bool,
}

impl Skill<'_> {
    fn is_in(&self, messages: &[Message]) -> bool {
        let body = self.text.split_once('\n').and_then(|(_, rest)| rest.rsplit_once('\n')).unwrap_or_default().0;
        messages.iter().any(|message| matches!(message, Message::Tool(result) if result.output.contains(body)))
    }
}

fn take(spare: &mut u64, wanted: u64) -> bool {
    spare.checked_sub(wanted).map(|left| *spare = left).is_some()
}

/// Where the turns that stay word for word begin: the last reply, and those before it that fit.
fn recent_start(messages: &[Message], room: u64) -> usize {
    let (mut start, mut total) = (messages.len(), 0);
    for (at, message) in messages.iter().enumerate().rev() {
        total += message.estimated_tokens();
        if total > room && start < messages.len() {
            break;
        }
        if message.is_reply() {
            start = at;
        }
    }
    start
}

/// The first task and the latest always stay; those between, the newest first, while `spare` lasts.
/// Each keeps its answer if that fits too, or it would look as if it were still open.
fn tasks_in(old: &[Message], mut spare: u64) -> Vec<Message> {
    let starts: Vec<usize> = (0..old.len()).filter(|&at| old[at].is(UserKind::Task)).collect();
    let mut kept = Vec::new();
    for (nth, &at) in starts.iter().enumerate().rev() {
        let next = starts.get(nth + 1);
        if nth > 0 && next.is_some() && !take(&mut spare, old[at].estimated_tokens()) {
            continue;
        }
        let answer = next.and_then(|&next| old[at..next].iter().rfind(|message| message.is_reply()));
        let mut answer = answer.filter(|reply| reply.calls().next().is_none()).cloned();
        answer.iter_mut().for_each(Message::drop_reasoning);
        kept.extend(answer.filter(|answer| take(&mut spare, answer.estimated_tokens())));
        kept.push(old[at].clone());
    }
    // What hooks said before the first task holds for the whole session.
    let from_hooks = old.iter().take_while(|message| message.is(UserKind::Note)).cloned();
    from_hooks.chain(kept.into_iter().rev()).collect()
}

fn summary<'a>(notes: &str, skills: impl Iterator<Item = &'a Skill<'a>>, todos: &[Todo]) -> Message {
    let (whole, left_out): (Vec<_>, Vec<_>) = skills.partition(|skill| skill.fits);
    let mut parts = vec![say!(summary, notes)];
    parts.extend(whole.iter().map(|skill| skill.text.to_owned()));
    if !left_out.is_empty() {
        let names: Vec<&str> = left_out.iter().map(|skill| skill.name).collect();
        parts.push(say!(summary_skills_left_out, names = names.join(", ")));
    }
    if !todos.is_empty() {
        let mark = |status| match status {
            TodoStatus::Pending => "[ ]",
            TodoStatus::InProgress => "[>]",
            TodoStatus::Completed => "[x]",
        };
        let lines: Vec<_> = todos.iter().map(|todo| format!("{} {}", mark(todo.status), todo.content)).collect();
        parts.push(say!(summary_todos, todos = lines.join("\n")));
    }
    parts.push(say!(summary_go_on));
    Message::user(UserKind::Summary, parts.join("\n\n"))
}

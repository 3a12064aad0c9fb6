//! Which of the user's tasks survive a compaction, and which keep their answers.

use std::cmp::Reverse;

use super::{allowance::Allowance, shares::SHARES};
use crate::{
    embedded::Framed,
    message::{AssistantMessage, Message, UserKind},
    text,
};

/// The tasks among `old` that stay, in their order, each followed by its quoted answer.
///
/// The first task and the latest always stay, and so does the one that the latest steers. Those
/// between stay while the allowance lasts, the newest first. A task keeps its answer if that fits too, or else it would look unfinished.
pub fn select(old: &[Message], room: u64) -> Vec<Message> {
    let mut allowance = Allowance::new(SHARES.earlier_tasks.of(room));
    let starts: Vec<usize> = (0..old.len())
        .filter(|&index| old[index].is(UserKind::Task))
        .collect();

    let last_run = old.iter().rposition(Message::begins_run);

    let mut newest_first = Vec::new();
    for (number, &start) in starts.iter().enumerate().rev() {
        let task = &old[start];
        let next_task = starts.get(number + 1).copied();
        let always_stays = number == 0 || next_task.is_none() || last_run == Some(start);
        if !always_stays && !allowance.take(task.estimated_tokens()) {
            continue;
        }
        if let Some(answer) = answer_to(old, start, next_task)
            && allowance.take(answer.estimated_tokens())
        {
            newest_first.push(answer);
        }
        newest_first.push(task.clone());
    }

    // What hooks said before the first task holds for the whole conversation.
    let from_hooks = old.iter().take_while(|message| message.is(UserKind::Note));
    let mut kept: Vec<Message> = from_hooks.cloned().collect();
    kept.extend(newest_first.into_iter().rev());
    kept
}

/// The quoted answer to the task at index `task`, if it has one.
fn answer_to(old: &[Message], task: usize, next_task: Option<usize>) -> Option<Message> {
    // A task was answered if its last reply has no calls and the user went on to another.
    if let Some(next_task) = next_task
        && let Some(Message::Assistant(reply)) = old[task..next_task].iter().rfind(|m| m.is_reply())
        && reply.calls().next().is_none()
    {
        return Some(quote(reply));
    }

    // An earlier compaction may have quoted the answer already. It puts no other kind of note
    // between a task and its summary.
    let following = &old[task + 1..];
    let note = following.first()?;
    if note.is(UserKind::Note) && following.iter().any(Message::is_summary) {
        return Some(note.clone());
    }
    None
}

/// An answer as a note in the user's role. As a reply of its own, without the calls that led to
/// it, it would teach the model to answer without calls.
pub fn quote(answer: &AssistantMessage) -> Message {
    let text = say!(earlier_answer, answer = answer.text().trim());
    Message::user(UserKind::Note, text)
}

/// Cuts the middle out of earlier tasks, the largest first, until tasks and answers fit the goal.
///
/// Without this, one huge task would leave its conversation without room for good. `kept` is what
/// [`select`] chose, and `recent` are the turns that follow it.
pub fn cut_to_fit(kept: &mut [Message], recent: &mut [Message], room: u64) {
    let mut total = 0;
    let mut tasks = Vec::new();
    for message in kept {
        total += message.estimated_tokens();
        if message.is(UserKind::Task) {
            tasks.push(message);
        }
    }
    for message in recent {
        if message.is(UserKind::Task) {
            total += message.estimated_tokens();
            tasks.push(message);
        }
    }

    // The current task and its latest steering are never cut.
    if tasks.pop().is_some_and(|last| !last.begins_run())
        && let Some(current) = tasks.iter().rposition(|task| task.begins_run())
    {
        tasks.remove(current);
    }
    tasks.sort_by_key(|task| Reverse(task.estimated_tokens()));
    for task in tasks {
        if total <= SHARES.goal.of(room) {
            break;
        }
        total -= task.estimated_tokens();
        cut(task, room);
        total += task.estimated_tokens();
    }
}

fn cut(task: &mut Message, room: u64) {
    if let Message::User(user) = task
        && user.text.len() as u64 > room
    {
        let bytes = SHARES.cut_task_end.of(room) as usize;
        let (start, end) = text::ends(&user.text, bytes);
        user.text = say!(task_cut, start = Framed(start), end = Framed(end));
    }
    task.drop_images();
}

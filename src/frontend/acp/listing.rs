//! The saved sessions, as an editor lists them. All of this reads folders, and so may block.

use std::{
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use agent_client_protocol_schema::v1 as acp;
use jiff::Timestamp;

use super::outgoing::{failed, invalid};
use crate::{
    host::Host,
    session::{self, Saved},
    settings::{open_workspace, project_store},
};

const PAGE_LENGTH: usize = 100;

/// Where a session stands in a listing, which has the greatest first. A cursor is the last one of
/// its page, so a session that is saved meanwhile shifts nothing.
type ListingCursor = (u128, String);

/// With a folder, the sessions of its project. Without one, those of every project.
pub fn page(
    host: &Host,
    request: &acp::ListSessionsRequest,
) -> Result<acp::ListSessionsResponse, acp::Error> {
    let mut all = Vec::new();
    match &request.cwd {
        Some(cwd) => {
            let workspace = open_workspace(host, Some(cwd)).map_err(failed)?;
            all = saved_in(&project_store(host, &workspace.root));
        }
        None => {
            for store in all_stores(host) {
                all.extend(saved_in(&store));
            }
        }
    }
    if let Some(cursor) = &request.cursor {
        let last = parse_cursor(cursor)
            .ok_or_else(|| invalid("the cursor is none that session/list has given"))?;
        all.retain(|saved| position(saved) < last);
    }
    all.sort_by_cached_key(position);
    all.reverse();

    let mut next_cursor = None;
    if all.len() > PAGE_LENGTH {
        all.truncate(PAGE_LENGTH);
        next_cursor = all.last().map(cursor_after);
    }
    let mut sessions = Vec::new();
    for saved in all {
        let header = saved.header();
        let cwd = request.cwd.clone().unwrap_or_else(|| header.root.into());
        // A damaged header names no folder, and an editor could not open the session without one.
        if !cwd.is_absolute() {
            continue;
        }
        let updated = Timestamp::try_from(saved.updated).unwrap_or_default();
        let info = acp::SessionInfo::new(saved.id, cwd)
            .title(header.title)
            .updated_at(format!("{updated:.0}"));
        sessions.push(info);
    }
    Ok(acp::ListSessionsResponse::new(sessions).next_cursor(next_cursor))
}

/// Whether any project has a session with exactly this id. `likely_store` is tried first.
pub fn is_saved(host: &Host, likely_store: &Path, id: &str) -> bool {
    has_session(likely_store, id) || all_stores(host).iter().any(|store| has_session(store, id))
}

fn has_session(store: &Path, id: &str) -> bool {
    saved_in(store).iter().any(|saved| saved.id == id)
}

fn saved_in(store: &Path) -> Vec<Saved> {
    session::list(&session::folder(store))
}

fn all_stores(host: &Host) -> Vec<PathBuf> {
    match fs::read_dir(host.state_dir().join("projects")) {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(_) => Vec::new(),
    }
}

fn position(saved: &Saved) -> ListingCursor {
    let age = saved.updated.duration_since(SystemTime::UNIX_EPOCH);
    (age.unwrap_or_default().as_nanos(), saved.id.clone())
}

fn cursor_after(saved: &Saved) -> String {
    let (time, id) = position(saved);
    format!("{time}:{id}")
}

fn parse_cursor(cursor: &str) -> Option<ListingCursor> {
    let (time, id) = cursor.split_once(':')?;
    Some((time.parse().ok()?, id.to_owned()))
}

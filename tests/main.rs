//! The real binary against a scripted model on loopback. One module a feature.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod support;

mod ablation;
mod acp;
mod action;
mod atif;
mod changes;
mod changes_at_random;
mod claude_settings;
mod commands;
mod commit_tasks;
mod compaction;
mod context;
mod conversation_commands;
mod deny_read;
mod edits;
mod encodings;
mod eval;
mod extensions;
mod fallback;
mod families;
mod faults;
mod files;
mod forks;
mod formats;
mod frames;
mod freeform;
mod habits;
mod harbor;
mod hooks;
mod hosts;
mod installs;
mod instruction_files;
mod jobs;
#[cfg(target_os = "linux")]
mod keepers;
mod keys;
mod layout;
mod limits;
mod lint;
mod local_models;
mod mcp;
mod mine;
mod model_table;
mod patches;
mod permissions;
mod presets;
mod project_from;
mod prompt;
mod providers;
mod reading;
mod real_services;
mod rules;
mod run;
#[cfg(target_os = "linux")]
mod sandbox;
#[cfg(target_os = "linux")]
mod sandbox_hints;
mod saved_output;
#[cfg(target_os = "linux")]
mod scratch;
#[cfg(target_os = "linux")]
mod seal;
mod searching;
mod secrets;
mod sessions;
mod settings;
mod skills;
mod slash_commands;
mod spelling;
mod stopping;
mod terminal;
mod text_calls;
mod tidying;
mod tls;
mod truthful_prompt;
mod tune;
mod verify;
mod web_fetch;
mod write_checks;

//! Every setting, declared once as both a flag and a key of `config.toml`.
//!
//! A field that is `None` or empty is unset, so a weaker layer may fill it. That is why a switch
//! is an `Option<bool>`. A field with `#[serde(skip)]` is a flag only.
//!
//! clap turns doc comments into `--help`, so the notes for readers here are plain comments.

use std::path::PathBuf;

use clap::Args;
use serde::{Deserialize, Serialize};

use super::choices::Refresh;
use crate::protocol::{Effort, History, Mode, Style};

// The settings that decide the model, the prompt and the permissions. Commands that run no task,
// such as `zero prompt`, take only these.
#[derive(Debug, Clone, Default, Args, Serialize, Deserialize)]
#[serde(default)]
pub struct SetupFlags {
    /// Work in this folder
    #[arg(short = 'C', long, value_name = "DIR")]
    #[serde(skip)]
    pub cwd: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    #[serde(skip)]
    pub json: bool,

    /// A preset (see `zero models`) or the NAME of a [providers.NAME] table
    #[arg(long, value_name = "NAME", help_heading = "Model")]
    pub provider: Option<String>,
    /// Model id; for the `local` provider a GGUF file or a Hugging Face name
    #[arg(short, long, value_name = "ID", help_heading = "Model")]
    pub model: Option<String>,
    /// Go on with this model of the same provider when retries or the quota are spent
    #[arg(long, value_name = "ID", help_heading = "Model")]
    pub fallback_model: Option<String>,
    /// Send requests to this address
    #[arg(long, value_name = "URL", help_heading = "Model")]
    pub base_url: Option<String>,
    /// The model's window, where zero cannot know it
    #[arg(long, value_name = "TOKENS", help_heading = "Model")]
    pub context_window: Option<u64>,
    /// How much the model reasons; the nearest level that it accepts is sent
    #[arg(long, value_name = "LEVEL", help_heading = "Model")]
    pub effort: Option<Effort>,

    /// Use this family's guidance, whatever the model id; `none` for no guidance
    #[arg(long, value_name = "NAME", help_heading = "Prompt")]
    pub family: Option<String>,
    /// How answers are written [default: balanced]
    #[arg(long, help_heading = "Prompt")]
    pub style: Option<Style>,
    /// Replace the core instructions
    #[arg(
        long,
        value_name = "TEXT|@FILE",
        allow_hyphen_values = true,
        help_heading = "Prompt"
    )]
    pub system_prompt: Option<String>,
    /// Add to the system prompt
    #[arg(
        long,
        value_name = "TEXT|@FILE",
        allow_hyphen_values = true,
        help_heading = "Prompt"
    )]
    pub append_system_prompt: Option<String>,
    /// Budget of one AGENTS.md [default: 8192]
    #[arg(long, value_name = "BYTES", help_heading = "Prompt")]
    pub instruction_file_bytes: Option<usize>,
    /// Budget of the AGENTS.md chain [default: 32768]
    #[arg(long, value_name = "BYTES", help_heading = "Prompt")]
    pub instruction_total_bytes: Option<usize>,
    /// Take no instruction, skill, hook, server or setting from the checkout
    #[arg(
        long,
        num_args = 0,
        default_missing_value = "true",
        help_heading = "Prompt"
    )]
    pub no_project: Option<bool>,
    /// Take instructions, rules, skills and commands from this git ref, and nothing from the checkout
    #[arg(
        long,
        value_name = "REF",
        allow_hyphen_values = true,
        help_heading = "Prompt"
    )]
    #[serde(skip)]
    pub project_from: Option<String>,
    /// Read nothing from the folders of Claude Code, Codex, Cursor, Copilot or Gemini
    #[arg(
        long,
        num_args = 0,
        default_missing_value = "true",
        help_heading = "Prompt"
    )]
    pub no_other_agents: Option<bool>,

    /// What runs without confirmation [default: auto]
    #[arg(long, help_heading = "Permissions")]
    pub mode: Option<Mode>,
    /// Run commands that start with these words, or this MCP tool, without asking
    #[arg(long, value_name = "PREFIX", help_heading = "Permissions")]
    pub allow: Vec<String>,
    /// Never run commands that start with these words
    #[arg(long, value_name = "PREFIX", help_heading = "Permissions")]
    pub deny: Vec<String>,
    /// Also allow writes in this folder
    #[arg(long, value_name = "DIR", help_heading = "Permissions")]
    pub add_dir: Vec<PathBuf>,
    /// Give every command the network
    #[arg(
        long,
        num_args = 0,
        default_missing_value = "true",
        help_heading = "Permissions"
    )]
    pub network: Option<bool>,
    /// Approve commands that start with these words, and give them the network
    #[arg(long, value_name = "PREFIX", help_heading = "Permissions")]
    pub allow_network: Vec<String>,
    /// Let commands and web_fetch reach this host; `*.` stands for its subdomains
    #[arg(long, value_name = "HOST[:PORT]", help_heading = "Permissions")]
    pub allow_host: Vec<String>,
    /// Give the network to commands that install or fetch packages
    #[arg(
        long,
        num_args = 0,
        default_missing_value = "true",
        help_heading = "Permissions"
    )]
    pub allow_installs: Option<bool>,
    /// Keep this path or glob from the file tools and from commands
    #[arg(long, value_name = "PATH|GLOB", help_heading = "Permissions")]
    pub deny_read: Vec<PathBuf>,
    // Only a file can set this one.
    #[arg(skip)]
    pub hide_env: Vec<String>,
}

// The settings that matter only while a task runs.
#[derive(Debug, Clone, Default, Args, Serialize, Deserialize)]
#[serde(default)]
#[command(next_help_heading = "Run")]
pub struct RunFlags {
    /// Attach an image to the task
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    pub image: Vec<PathBuf>,
    /// Require an answer in JSON that matches this JSON Schema
    #[arg(long, value_name = "FILE")]
    pub output_schema: Option<PathBuf>,
    /// Run this when the model answers; while it fails, send the model back, three times at most
    #[arg(long, value_name = "CMD")]
    pub verify: Option<String>,
    /// How changed state reaches the model [default: append]
    #[arg(long, value_name = "HOW")]
    pub refresh: Option<Refresh>,
    /// Go on with this project's latest session
    #[arg(short = 'c', long = "continue", group = "saved")]
    #[serde(skip)]
    pub continue_latest: bool,
    /// Go on with this session; the start of its id is enough
    #[arg(long, value_name = "ID", group = "saved")]
    #[serde(skip)]
    pub resume: Option<String>,
    /// With --continue or --resume, go on in a copy and leave the original as it is
    #[arg(long, requires = "saved")]
    #[serde(skip)]
    pub fork: bool,
    /// Save no session
    #[arg(long, num_args = 0, default_missing_value = "true")]
    pub ephemeral: Option<bool>,
    /// Stop after this many model replies [default: 200]
    #[arg(long, value_name = "N")]
    pub max_turns: Option<u32>,
    /// Stop once this much is spent
    #[arg(long, value_name = "USD")]
    pub max_cost: Option<f64>,
    /// Stop after this long
    #[arg(long, value_name = "SECS")]
    pub timeout: Option<f64>,
    /// Exit 4 if any action was refused
    #[arg(long, num_args = 0, default_missing_value = "true")]
    pub fail_on_denied: Option<bool>,
    /// Retries of one request after a transient fault [default: 4]
    #[arg(long, value_name = "N")]
    pub max_retries: Option<u32>,
    /// Retry a request that is silent this long [default: 300; 3600 for local servers]
    #[arg(long, value_name = "SECS")]
    pub idle_timeout: Option<f64>,
    /// Also print [PROMPT] lines and the model's reasoning
    #[arg(
        short,
        long,
        num_args = 0,
        default_missing_value = "true",
        conflicts_with = "quiet"
    )]
    pub verbose: Option<bool>,
    /// Print only the answer, warnings, refusals and errors
    #[arg(short, long, num_args = 0, default_missing_value = "true")]
    pub quiet: Option<bool>,
}

impl RunFlags {
    /// The conversation that `--continue`, `--resume` and `--fork` ask for.
    pub fn history(&self) -> History {
        let history = match &self.resume {
            Some(id) => History::Saved(id.clone()),
            None if self.continue_latest => History::Latest,
            None => History::New,
        };
        if self.fork {
            return History::Fork(Box::new(history));
        }
        history
    }
}

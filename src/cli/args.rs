//! The command line. The doc comments here are the text of `--help`.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::settings::{Layer, SetupFlags};

const EXAMPLES: &str = "\
Examples:
  zero run \"make the failing test pass\"
  git diff | zero run --mode read-only \"review this change\" -
  zero prompt --explain
  zero                  a conversation; it takes the flags of `zero run`
  zero \"fix the build\"  a conversation that starts with this task

Exit codes: 0 done, 1 failed check, 2 usage or settings, 3 provider, 4 incomplete, 130 and 143 signals.";

const RUN_EXAMPLES: &str = "\
Examples:
  zero run \"add a --verbose flag and test it\"
  cargo test 2>&1 | zero run \"fix these failures\" -
  zero run --allow-network \"npm install\" \"upgrade the dependencies\"
  zero run --continue \"now update the docs\"
  zero run --json --max-cost 0.50 --output-schema verdict.json \"is this change safe?\"";

const PROMPT_EXAMPLES: &str = "\
Examples:
  zero prompt --explain --model claude-sonnet-5-6
  zero prompt --check";

const MINE_EXAMPLES: &str = "\
Examples:
  zero mine --check \"python3 -m pytest {tests}\"
  zero mine --setup \"npm ci\" --check \"npx vitest run {tests}\"
  zero mine --setup \"cargo fetch\" --check \"cargo test {targets}\"
  zero mine --setup \"go mod download\" --check \"go test {packages}\"";

const EVAL_EXAMPLES: &str = "\
Examples:
  zero eval evals/suite.toml --runs 5 --jobs 4 --max-cost 3
  zero eval evals/suite.toml --task fix-add --json";

const TUNE_EXAMPLES: &str = "\
Examples:
  zero tune evals/mined.toml --jobs 4 --max-cost 20 --apply
  zero tune evals/mined.toml --model gemini-4-hydrogen --target .zero/families/gemini.md";

#[derive(Parser)]
#[command(name = "zero", version, about, after_help = EXAMPLES, args_conflicts_with_subcommands = true)]
#[command(
    args_override_self = true,
    override_usage = "zero [FLAGS] [\"TASK WORDS\"]\n       zero <COMMAND> [FLAGS]"
)]
#[command(mut_args = |arg| arg.hide(true))]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Subcommands>,
    #[command(flatten)]
    pub conversation: Layer,
}

// This is tried first, since it spares a start the building of a conversation's flags. Help and
// errors always come from `Cli`.
#[derive(Parser)]
#[command(args_override_self = true)]
pub struct SubcommandAlone {
    #[command(subcommand)]
    pub command: Subcommands,
}

// Building the flags of every subcommand would be a fifth of the work of a start.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Subcommands {
    /// Work on a task in the current folder until it is done
    #[command(after_help = RUN_EXAMPLES)]
    Run(RunArgs),
    /// Serve an editor over the Agent Client Protocol, on stdin and stdout
    Acp(Layer),
    /// Print the system prompt that `run` would send
    #[command(after_help = PROMPT_EXAMPLES)]
    Prompt(PromptArgs),
    /// Find stale paths, links, scripts and rules in the files for agents
    Lint(LintArgs),
    /// Write a suite of tasks for `eval` from the project's git history
    #[command(after_help = MINE_EXAMPLES)]
    Mine(MineArgs),
    /// Measure whether a change of instructions, family text or model helps
    #[command(after_help = EVAL_EXAMPLES)]
    Eval(EvalArgs),
    /// Improve a file of instructions on a suite, and test whether it is really better
    #[command(after_help = TUNE_EXAMPLES)]
    Tune(TuneArgs),
    /// List or show this project's saved conversations
    Sessions(SessionsArgs),
    /// Print the last run's changes, as a patch that `git apply` takes
    Diff(FolderFlag),
    /// Take back what the last run's tools and commands did to files
    Undo(FolderFlag),
    /// Take back the last undo
    Redo(FolderFlag),
    /// Accept this project's hooks, MCP servers and wider settings as they are now
    Trust(TrustArgs),
    /// Check the set-up, and name the fix for each fault
    Doctor(SetupFlags),
    /// List the known models and the providers
    Models {
        /// Show every model whose provider or id has all of these words
        #[arg(value_name = "WORD")]
        filter: Vec<String>,
        /// Show every model, not only the main ones
        #[arg(long)]
        all: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct RunArgs {
    /// What to do. Piped input is added to it; `-` waits for that input
    #[arg(value_parser = super::dashes::task_word)]
    pub task: Vec<String>,
    #[command(flatten)]
    pub flags: Layer,
}

#[derive(Args)]
pub struct PromptArgs {
    /// Show each section and tool schema with its source and size
    #[arg(long, conflicts_with = "json")]
    pub explain: bool,
    /// Exit 1 on any warning about the prompt's sources
    #[arg(long)]
    pub check: bool,
    #[command(flatten)]
    pub flags: SetupFlags,
}

#[derive(Args)]
pub struct LintArgs {
    #[command(flatten)]
    pub folder: FolderFlag,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct MineArgs {
    /// Runs a commit's tests: {tests} are their files, {packages} their Go packages, {targets} their Cargo targets
    #[arg(long, value_name = "CMD")]
    pub check: String,
    /// Prepares each copy of the project, with the network
    #[arg(long, value_name = "CMD")]
    pub setup: Option<String>,
    /// Stop when this many tasks are kept
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    pub limit: u32,
    /// The suite to write; it must not exist
    #[arg(long, value_name = "FILE", default_value = "evals/mined.toml")]
    pub out: PathBuf,
    /// Commits to try at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=256))]
    pub jobs: u32,
    /// Drop a commit whose setup or check takes longer
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = clap::value_parser!(u64).range(1..=1800))]
    pub timeout: u64,
    #[command(flatten)]
    pub folder: FolderFlag,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct EvalArgs {
    /// Measure each section of this file of instructions, in place of the suite's variants
    #[arg(long, value_name = "FILE")]
    pub ablate: Option<PathBuf>,
    /// Run nothing, and write the tasks to this new folder in Harbor's format
    #[arg(long, value_name = "DIR", conflicts_with_all = ["runs", "jobs", "restart", "ablate"])]
    pub export_harbor: Option<PathBuf>,
    #[command(flatten)]
    pub trials: TrialArgs,
}

#[derive(Args)]
pub struct TuneArgs {
    /// The file of instructions to improve; it may be absent [default: AGENTS.md]
    #[arg(long, value_name = "FILE")]
    pub target: Option<PathBuf>,
    /// The most trials in all, the final test included
    #[arg(long, value_name = "TRIALS", default_value_t = 300)]
    pub budget: u32,
    /// The model that revises the file [default: the model of the trials]
    #[arg(long, value_name = "ID")]
    pub tuner_model: Option<String>,
    /// Write the file if the verdict is `better`
    #[arg(long)]
    pub apply: bool,
    #[command(flatten)]
    pub trials: TrialArgs,
}

// What `eval` and `tune` share.
#[derive(Args)]
pub struct TrialArgs {
    /// A TOML file of [[task]] and [[variant]] tables
    pub suite: PathBuf,
    /// Trials of each task under each variant
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    pub runs: u32,
    /// Trials at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=256))]
    pub jobs: u32,
    /// Run only this task
    #[arg(long, value_name = "NAME")]
    pub task: Vec<String>,
    /// Start over, and leave an interrupted evaluation as it is
    #[arg(long)]
    pub restart: bool,
    #[command(flatten)]
    pub flags: Layer,
}

#[derive(Args)]
pub struct FolderFlag {
    /// Work in this folder
    #[arg(short = 'C', long, value_name = "DIR", global = true)]
    pub cwd: Option<PathBuf>,
}

#[derive(Args)]
pub struct TrustArgs {
    #[command(flatten)]
    pub folder: FolderFlag,
    /// Take the trust back
    #[arg(long)]
    pub revoke: bool,
}

#[derive(Args)]
pub struct SessionsArgs {
    #[command(subcommand)]
    pub command: Option<SessionsCommand>,
    #[command(flatten)]
    pub folder: FolderFlag,
    /// Print a JSON array
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum SessionsCommand {
    /// The saved conversations, the latest first
    List,
    /// The messages of one
    Show {
        /// Its id, or the path of a log, such as a trial's
        #[arg(value_name = "ID|PATH")]
        id: String,
        /// How to print it [default: text]
        #[arg(long)]
        format: Option<SessionFormat>,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum SessionFormat {
    /// For reading, with long results cut
    Text,
    /// An array of messages, as with --json
    Json,
    /// A trajectory for Harbor
    Atif,
}

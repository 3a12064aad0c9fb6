//! Commands: the tasks that `/NAME` stands for. Each is a file in `commands/`, or a skill.
//!
//! A run looks for them only if its task starts with `/NAME`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use ignore::WalkBuilder;

pub use super::arguments::SlashInvocation;
use super::{
    arguments::WhenMissing,
    catalog::{self, ListingKind, is_same_file},
    front_matter::{FrontMatter, HeaderField},
    instructions::is_markdown,
    listing::{MAX_BODY_BYTES, SKILL_KEYS, describe_ignored},
    loader::Loader,
    places::{Owner, SearchFolder, skill_places},
    watch::Watch,
};
use crate::{
    failure::{Failure, Result},
    other_agents::skills::{
        DESCRIPTIVE_KEYS, FOLDER_VARIABLE, HIDE_FROM_MODEL_KEY, HINT_KEY, has_inline_command,
    },
    protocol::{Diagnostic, Unused},
    settings::Settings,
    text::{self, frames},
    workspace::Workspace,
};

const FOLDER_NAME: &str = "commands";
/// In a conversation, these are zero's own. Its other commands give way to a file of the same name,
/// since many projects have a `/plan` or a `/diff` of their own.
const BUILT_IN_NAMES: [&str; 11] = [
    "help", "model", "mode", "style", "prompt", "compact", "undo", "new", "resume", "exit", "quit",
];
/// The keys of a command's file that zero honours. The model is never offered a command.
const COMMAND_KEYS: [&str; 3] = ["description", HINT_KEY, HIDE_FROM_MODEL_KEY];
/// For one folder of commands, with all below it.
const MAX_ENTRIES: usize = 5000;
const MAX_NAMED: usize = 10;
const INLINE_COMMANDS: &str =
    "its `!` shell commands are not run beforehand; the model is told to run those that it needs";

/// Every command that the user can run. Of two with one name, the one in the stronger place stays.
#[derive(Debug, Clone, Default)]
pub struct Commands {
    /// By name in lower case.
    by_name: BTreeMap<String, SlashCommand>,
}

/// Where a command's text is. It is read when it is needed, so it is never out of date.
#[derive(Debug, Clone)]
pub struct SlashCommand {
    /// One word, without the slash. `commands/ci/fix.md` is `ci:fix`.
    pub name: String,
    pub path: PathBuf,
    owner: Owner,
    is_skill: bool,
}

/// What a command gives the model, and what the user must hear of it.
pub struct CommandTask {
    pub text: String,
    pub warnings: Vec<Diagnostic>,
}

/// A command's line in `/help`.
#[derive(Default)]
pub struct CommandHelp {
    pub hint: String,
    pub description: String,
}

/// A command's file, taken apart.
struct CommandFile {
    help: CommandHelp,
    body: String,
    ignored_keys: Vec<HeaderField>,
    warnings: Vec<Diagnostic>,
}

pub fn is_built_in(name: &str) -> bool {
    BUILT_IN_NAMES.contains(&name)
}

/// All that zero does not act on in the folders of commands. It reads every command.
pub fn unused(settings: &Settings) -> Vec<Unused> {
    let workspace = &settings.conventions;
    let mut watch = Watch::default();
    let places = skill_places(settings);
    if !places
        .iter()
        .any(|place| place.path.join(FOLDER_NAME).exists())
    {
        return Vec::new();
    }
    let commands = Commands::load(settings, &mut watch);
    // The catalog speaks of the skills.
    for command in commands.iter().filter(|command| !command.is_skill) {
        let mut reasons = Vec::from_iter(command.clash());
        match command.read(workspace) {
            Ok(file) => {
                reasons.extend(describe_ignored(&file.ignored_keys));
                if has_inline_command(&file.body) {
                    reasons.push(INLINE_COMMANDS.into());
                }
            }
            Err(why) => reasons.push(why),
        }
        for why in reasons {
            watch.note_unused(workspace.label(&command.path), why);
        }
    }
    watch.unused
}

impl Commands {
    /// Finds them all. In one place, a command comes before a skill, which the model can still load.
    pub fn load(settings: &Settings, watch: &mut Watch) -> Self {
        let mut skills = catalog::load_with_hidden(settings, ListingKind::Skill, watch);
        skills.retain(|skill| skill.is_for_user);
        // The prompt's own load of the skills reports these.
        watch.unused.clear();

        let workspace = &settings.conventions;
        let mut commands = Self::default();
        for place in skill_places(settings) {
            for command in files_in(&place, workspace, watch) {
                commands.add(command, workspace, watch);
            }
            let folder = place.path.join("skills");
            for skill in skills
                .iter()
                .filter(|skill| skill.path.starts_with(&folder))
            {
                let command = SlashCommand {
                    name: as_word(&skill.name),
                    path: skill.path.clone(),
                    owner: skill.owner,
                    is_skill: true,
                };
                commands.add(command, workspace, watch);
            }
        }
        commands
    }

    fn add(&mut self, command: SlashCommand, workspace: &Workspace, watch: &mut Watch) {
        let key = command.name.to_lowercase();
        match self.by_name.get(&key) {
            None => {
                self.by_name.insert(key, command);
            }
            Some(first) if is_same_file(&first.path, &command.path) => {}
            Some(first) => {
                let why = format!("/{} runs {}", command.name, workspace.label(&first.path));
                watch.note_unused(workspace.label(&command.path), why);
            }
        }
    }

    /// In order of name.
    pub fn iter(&self) -> impl Iterator<Item = &SlashCommand> {
        self.by_name.values()
    }

    /// Finds a command by its name, in any letter case, or else by its short name. It is an error
    /// if several have that.
    pub fn find(&self, name: &str) -> Result<Option<&SlashCommand>> {
        let wanted = name.to_lowercase();
        if let Some(command) = self.by_name.get(&wanted) {
            return Ok(Some(command));
        }
        let mut found: Vec<&SlashCommand> = self.iter().collect();
        found.retain(|command| command.short_name() == wanted);
        if found.len() <= 1 {
            return Ok(found.pop());
        }
        let names: Vec<String> = found
            .iter()
            .map(|found| format!("/{}", found.name))
            .collect();
        let names = text::first_few(&names, MAX_NAMED);
        Err(Failure::Usage(format!(
            "/{name} could be any of {names}; give the whole name"
        )))
    }
}

/// The commands in the `commands/` of one place, at any depth.
fn files_in(place: &SearchFolder, workspace: &Workspace, watch: &mut Watch) -> Vec<SlashCommand> {
    let folder = place.path.join(FOLDER_NAME);
    let mut commands = Vec::new();
    if !watch.add(&folder) {
        return commands;
    }
    let walk = WalkBuilder::new(&folder)
        .standard_filters(false)
        .hidden(true)
        .follow_links(true)
        .sort_by_file_name(Ord::cmp)
        .build();
    // The first entry is the folder itself.
    for (count, entry) in walk.flatten().skip(1).enumerate() {
        let path = entry.path();
        if count == MAX_ENTRIES {
            let why = format!("only {MAX_ENTRIES} entries of the folder are read");
            watch.note_unused(workspace.label(&folder), why);
            break;
        } else if path.is_dir() {
            watch.add(path);
        } else if !is_markdown(entry.file_name()) {
            watch.note_unused(workspace.label(path), "a command must be named *.md");
        } else if !entry.file_name().eq_ignore_ascii_case("README.md") {
            let relative = path.strip_prefix(&folder).unwrap_or(path);
            commands.push(SlashCommand {
                name: as_word(&relative.with_extension("").to_string_lossy()),
                path: path.to_owned(),
                owner: place.owner,
                is_skill: false,
            });
        }
    }
    commands
}

/// Spells a name so that it can be typed after a slash, and shown on a terminal.
fn as_word(name: &str) -> String {
    name.replace('/', ":")
        .replace(|c: char| c.is_whitespace() || c.is_control(), "-")
}

impl SlashCommand {
    /// Says why a conversation cannot run it, if so.
    pub fn clash(&self) -> Option<String> {
        let name = &self.name;
        is_built_in(name)
            .then(|| format!("in a conversation, /{name} is zero's own command; rename this one"))
    }

    /// In lower case, a file's name without its subfolders, or the name of a skill's folder.
    fn short_name(&self) -> String {
        let name = if self.is_skill {
            self.folder().file_name()
        } else {
            self.path.file_stem()
        };
        as_word(&name.unwrap_or_default().to_string_lossy()).to_lowercase()
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// For a command that cannot be read, the description says why.
    pub fn help(&self, workspace: &Workspace) -> CommandHelp {
        match self.read(workspace) {
            Ok(file) => file.help,
            Err(description) => CommandHelp {
                description,
                ..CommandHelp::default()
            },
        }
    }

    /// The task for one use of the command. It runs nothing, and its text opens no frame.
    pub fn task(&self, workspace: &Workspace, invocation: &SlashInvocation) -> Result<CommandTask> {
        let label = workspace.label(&self.path);
        let refuse =
            |why: String| Failure::Usage(format!("/{} cannot run: {label}: {why}", self.name));
        let mut file = self.read(workspace).map_err(refuse)?;
        let template = file
            .body
            .replace(FOLDER_VARIABLE, &self.folder().to_string_lossy());
        let when_missing = if self.is_skill {
            WhenMissing::Keep
        } else {
            WhenMissing::Remove
        };
        let Some(filled) = invocation.fill(&template, when_missing) else {
            return Err(refuse(
                "with its arguments it is over 10 MiB; give shorter ones".into(),
            ));
        };

        file.ignored_keys
            .retain(|entry| !entry.is_one_of(&DESCRIPTIVE_KEYS));
        let mut remarks = Vec::from_iter(describe_ignored(&file.ignored_keys));
        if !filled.unfilled.is_empty() {
            let unfilled = text::first_few(&Vec::from_iter(filled.unfilled), MAX_NAMED);
            remarks.push(format!("no argument was given for {unfilled}"));
        }
        if !self.is_skill && template.contains("$0") {
            remarks.push("`$0` stays as it is; the first argument is `$1`".into());
        }

        // Filling may have joined the halves of a tag.
        let mut text = frames::defuse(&filled.text);
        if has_inline_command(&template) {
            remarks.push(INLINE_COMMANDS.into());
            text = say!(inline_commands_not_run, text);
        }
        if filled.has_words_left {
            text = say!(command_arguments, text, arguments = invocation.arguments);
        }
        if self.is_skill {
            let folder = workspace.display(self.folder());
            text = say!(skill_as_task, name = self.name, folder, text);
        }
        let mut warnings = file.warnings;
        for remark in remarks {
            warnings.push(Diagnostic::in_file(&label, remark));
        }
        Ok(CommandTask { text, warnings })
    }

    /// An error says why the file cannot be used.
    fn read(&self, workspace: &Workspace) -> Result<CommandFile, String> {
        let mut watch = Watch::default();
        let mut loader = Loader::new(workspace, self.owner, &mut watch);
        let Some(file) = loader.read(&self.path, MAX_BODY_BYTES) else {
            let warning = watch.warnings.pop();
            return Err(warning.map_or("it is no regular file".into(), |warning| warning.message));
        };
        if !file.whole {
            return Err(format!(
                "it is over {} KiB; shorten it",
                MAX_BODY_BYTES / 1024
            ));
        }
        let known_keys: &[&str] = if self.is_skill {
            &SKILL_KEYS
        } else {
            &COMMAND_KEYS
        };
        let mut parsed = CommandFile::parse(&file.text, known_keys)?;
        parsed.warnings = watch.warnings;
        Ok(parsed)
    }
}

impl CommandFile {
    fn parse(source: &str, known_keys: &[&str]) -> Result<Self, &'static str> {
        let mut file = Self {
            help: CommandHelp::default(),
            body: source.trim().to_owned(),
            ignored_keys: Vec::new(),
            warnings: Vec::new(),
        };
        match FrontMatter::parse(source) {
            Ok(header) => {
                file.help.hint = header.text(HINT_KEY).unwrap_or_default();
                file.help.description = header.text("description").unwrap_or_default();
                file.body = header.body.to_owned();
                file.ignored_keys = header.entries();
                file.ignored_keys
                    .retain(|entry| !entry.is_one_of(known_keys));
            }
            Err(why) if file.body.lines().next().map(str::trim_end) == Some("---") => {
                return Err(why);
            }
            Err(_) => {}
        }
        let Some(first_line) = file.body.lines().next() else {
            return Err("it has no text; write the task in it");
        };
        if file.help.description.is_empty() {
            file.help.description = first_line.trim_start_matches(['#', ' ']).to_owned();
        }
        Ok(file)
    }
}

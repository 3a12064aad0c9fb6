//! Other agents' files that zero knows by name and does not read, each with what to use instead.

use super::instructions::{CLAUDE_FOLDER, CODEX_FOLDER, UserFolder};

/// Files or folders of one kind.
pub struct UnreadFiles {
    pub paths: &'static [&'static str],
    pub why: &'static str,
}

/// From any folder of a project. The first row that covers a file gives its reason.
pub const IN_PROJECT: [UnreadFiles; 9] = [
    UnreadFiles {
        paths: &[
            ".cursor/mcp.json",
            ".vscode/mcp.json",
            ".roo/mcp.json",
            ".kilocode/mcp.json",
            ".kiro/settings/mcp.json",
            ".amazonq/mcp.json",
            ".junie/mcp",
        ],
        why: "zero starts no servers from it; list them in .mcp.json",
    },
    UnreadFiles {
        paths: &[
            ".cursor/commands",
            ".github/prompts",
            ".gemini/commands",
            ".qwen/commands",
            ".codex/prompts",
            ".windsurf/workflows",
            ".clinerules/workflows",
            ".roo/commands",
            ".opencode/command",
            ".opencode/commands",
        ],
        why: "zero reads no commands here; put them in .agents/commands",
    },
    UnreadFiles {
        paths: &[
            ".cursor/skills",
            ".github/skills",
            ".gemini/skills",
            ".codex/skills",
            ".windsurf/skills",
            ".opencode/skills",
        ],
        why: "zero reads no skills here; put them in .agents/skills",
    },
    UnreadFiles {
        paths: &[
            ".cursor/agents",
            ".github/agents",
            ".github/chatmodes",
            ".gemini/agents",
            ".codex/agents",
            ".opencode/agent",
            ".opencode/agents",
            ".roomodes",
        ],
        why: "zero reads no specialists here; put them in .agents/agents",
    },
    UnreadFiles {
        paths: &[
            ".cursor/hooks.json",
            ".github/hooks",
            ".codex/hooks.json",
            ".windsurf/hooks.json",
            ".clinerules/hooks",
            ".kiro/hooks",
        ],
        why: "zero runs no hooks from here; list them in .zero/hooks.json",
    },
    UnreadFiles {
        paths: &[
            ".cursorignore",
            ".cursorindexingignore",
            ".claudeignore",
            ".geminiignore",
            ".aiexclude",
            ".aiignore",
            ".aiderignore",
            ".clineignore",
            ".rooignore",
            ".codeiumignore",
        ],
        why: "zero hides no files by it; list them in `deny_read` or in .ignore",
    },
    UnreadFiles {
        paths: &[
            ".cursorrules",
            ".windsurfrules",
            ".clinerules",
            ".roorules",
            ".goosehints",
            ".windsurf/rules",
            ".roo/rules",
            ".kilocode/rules",
            ".kiro/steering",
            ".amazonq/rules",
            ".augment/rules",
            ".augment-guidelines",
            ".continue/rules",
            ".trae/rules",
            ".agent/rules",
            ".junie/guidelines.md",
            ".cursor/BUGBOT.md",
            ".claude/REVIEW.md",
            "AGENT.md",
            "QWEN.md",
            "WARP.md",
            "CRUSH.md",
        ],
        why: "zero reads no instructions under this name; import the file in AGENTS.md, or move it to .agents/rules",
    },
    UnreadFiles {
        paths: &[".claude/output-styles"],
        why: "zero has no styles of a project's own; see --style and --append-system-prompt",
    },
    UnreadFiles {
        paths: &[
            ".codex",
            ".gemini",
            ".qwen",
            ".cursor/cli.json",
            ".cursor/environment.json",
            ".claude-plugin",
            ".codex-plugin",
            ".cursor-plugin",
            ".agents/plugins",
            ".aider.conf.yml",
            "opencode.json",
            "opencode.jsonc",
            "agents.toml",
        ],
        why: "it sets up another agent; zero's settings go in .zero/config.toml",
    },
];

/// What lies in one of the user's folders for another agent.
pub struct UnreadOfUser {
    pub folder: UserFolder,
    pub paths: &'static [&'static str],
}

pub const OF_USER: [UnreadOfUser; 2] = [
    UnreadOfUser {
        folder: CLAUDE_FOLDER,
        paths: &["output-styles"],
    },
    UnreadOfUser {
        folder: CODEX_FOLDER,
        paths: &["config.toml", "hooks.json", "rules", "prompts", "skills"],
    },
];

/// From the home folder.
pub const IN_HOME: [&str; 7] = [
    ".gemini/GEMINI.md",
    ".gemini/settings.json",
    ".gemini/commands",
    ".cursor/mcp.json",
    ".cursor/hooks.json",
    ".cursor/rules",
    ".cursor/commands",
];

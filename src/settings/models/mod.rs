//! The embedded table of known models.
//!
//! `scripts/generate_models.py` writes it. Each line is a key, a tab and a row as JSON. The lines
//! are sorted by key, so finding a model is a binary search that parses only that model's rows.

mod ids;
mod prices;

use serde::Deserialize;

use super::Effort;

pub use ids::key_of;
pub use prices::Prices;

static TABLE: &str = include_str!("../../../embedded/models.tsv");

/// An id that takes more edits than this to become a known one is no slip.
const MAX_SLIP_EDITS: usize = 2;
/// A router's ending for a variant that costs nothing.
const FREE_TAG: &str = ":free";

/// One model as one provider sells it.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownModel {
    pub id: String,
    /// The name of a preset.
    pub provider: String,
    /// The most tokens of input.
    pub window: u64,
    pub max_output: Option<u64>,
    pub prices: Prices,
    /// The levels of effort that the model accepts. Without them, its provider's apply.
    pub efforts: Option<Vec<Effort>>,
    #[serde(default)]
    pub text_only: bool,
    /// It is a Claude that takes `budget_tokens`, and no adaptive thinking.
    #[serde(default)]
    pub thinking_budget: bool,
    /// Its provider is not its maker, so the row says nothing of the model anywhere else.
    #[serde(default)]
    pub resold: bool,
    /// It is past its announced end date.
    #[serde(default)]
    pub retired: bool,
    /// `zero models` shows it without a filter.
    #[serde(default)]
    pub featured: bool,
}

/// Parses the whole table. Only listings and suggestions need that.
pub fn known_models() -> Vec<KnownModel> {
    TABLE.lines().filter_map(parse_row).collect()
}

/// The row for `id` at `provider`, or else its maker's row.
pub fn find_model_at(provider: &str, id: &str) -> Option<KnownModel> {
    let mut rows = Vec::new();
    for key in ids::candidate_keys(id) {
        rows.extend(rows_with_key(&key));
    }
    let own = rows.iter().find(|row| row.provider == provider);
    let mut model = own.or_else(|| rows.iter().find(|row| !row.resold))?.clone();
    if id.ends_with(FREE_TAG) {
        model.prices = Prices::default();
    }
    Some(model)
}

/// The maker's row for `id`, for when the provider is not known.
pub fn find_model(id: &str) -> Option<KnownModel> {
    find_model_at("", id)
}

/// The id that was probably meant, if `id` is close to one that `provider` takes but is none.
pub fn near_miss(provider: &str, id: &str) -> Option<String> {
    let mut models = known_models();
    // A router or a gateway may have any maker's models.
    if models.iter().any(|row| row.provider == provider) && provider != "openrouter" {
        models.retain(|row| row.provider == provider);
    } else {
        models.retain(|row| !row.resold);
    }
    if models.iter().any(|row| row.id == id) {
        return None;
    }
    if let Some(found) = find_model_at(provider, id) {
        // The table forgives dots for dashes and the wrong case, but a provider does not.
        let is_misspelt = found.provider == provider && key_of(&found.id) == key_of(id);
        return is_misspelt.then_some(found.id);
    }

    // Of equally near ids, the first is suggested.
    models.retain(|row| !row.retired);
    models.sort_by_key(|row| !row.featured);
    let name = bare_name(id);
    let nearest = models
        .iter()
        .min_by_key(|row| edits_between(&name, &bare_name(&row.id)))?;
    if edits_between(&name, &bare_name(&nearest.id)) <= MAX_SLIP_EDITS {
        // A maker's row lacks the prefix that a router needs.
        let owner = match id.rsplit_once('/') {
            Some((owner, _)) if !nearest.id.contains('/') => format!("{owner}/"),
            _ => String::new(),
        };
        return Some(format!("{owner}{}", nearest.id));
    }
    // People shorten a name to `opus` or `sonnet-5-6`.
    let words = format!("-{name}-");
    let longer = models
        .into_iter()
        .find(|row| format!("-{}-", bare_name(&row.id)).contains(&words))?;
    Some(longer.id)
}

fn bare_name(id: &str) -> String {
    key_of(id.rsplit('/').next().unwrap_or(id))
}

fn edits_between(typed: &str, known: &str) -> usize {
    // This also keeps a very long id from costing time.
    if typed.len().abs_diff(known.len()) > MAX_SLIP_EDITS {
        return usize::MAX;
    }
    strsim::osa_distance(typed, known)
}

fn rows_with_key(key: &str) -> impl Iterator<Item = KnownModel> {
    TABLE[first_line_from(key)..]
        .lines()
        .take_while(move |line| key_in(line) == key)
        .filter_map(parse_row)
}

/// The offset of the first line whose key is not below `key`.
fn first_line_from(key: &str) -> usize {
    let bytes = TABLE.as_bytes();
    // Both are always the start of a line, or the end of the table.
    let mut low = 0;
    let mut high = bytes.len();
    while low < high {
        let middle = low.midpoint(high);
        let start = memchr::memrchr(b'\n', &bytes[..middle]).map_or(0, |end| end + 1);
        let line = TABLE[start..].split_inclusive('\n').next().unwrap_or("\n");
        if key_in(line) < key {
            low = start + line.len();
        } else {
            high = start;
        }
    }
    low
}

fn key_in(line: &str) -> &str {
    line.split_once('\t').map_or(line, |(key, _)| key)
}

/// A test makes sure that every line parses.
fn parse_row(line: &str) -> Option<KnownModel> {
    let (_, row) = line.split_once('\t')?;
    serde_json::from_str(row).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(id: &str) -> Option<String> {
        find_model(id).map(|model| model.id)
    }

    #[test]
    fn every_row_parses_and_is_found_at_its_provider() {
        let models = known_models();
        assert_eq!(models.len(), TABLE.lines().count());
        for model in models {
            let found = find_model_at(&model.provider, &model.id).unwrap();
            assert_eq!(found.provider, model.provider);
            assert_eq!(key_of(&found.id), key_of(&model.id));
            assert!(model.prices.are_valid() && model.window > 0, "{model:?}");
        }
    }

    #[test]
    fn what_routers_and_clouds_add_hides_no_model() {
        for id in [
            "claude-sonnet-5-6@20261001",
            "claude-sonnet-5-6-20261001",
            "claude-sonnet-5-6-2026-01-15",
            "claude-sonnet-5-6-2026-01",
            "claude-sonnet-5-6-latest",
            "claude-sonnet-5-6[1m]",
            "us.anthropic.claude-sonnet-5-6-20261001-v1:0",
            "arn:aws:bedrock:us-east-1:1:inference-profile/eu.anthropic.claude-sonnet-5-6-v1:0[1m]",
            "Anthropic/Claude-Sonnet-5.6:thinking:nitro",
            "@team/claude-sonnet-5-6",
            "models/claude-sonnet-5-6",
            "prod-2-claude-sonnet-5-6",
        ] {
            assert_eq!(found(id).as_deref(), Some("claude-sonnet-5-6"), "{id}");
        }
    }

    #[test]
    fn a_longer_name_is_not_taken_for_a_shorter_one() {
        for id in [
            "claude-sonnet-5-9",
            "claude-sonnet-5-9-20270101",
            "gpt-5.4-giga",
            "gpt-9-chat-latest",
            "deepseek-coder-v2",
            "deepseek-r1:7b",
            "deepseek-r1-distill-qwen-plus",
            "mistral-medium-2312",
            "macro3",
        ] {
            assert_eq!(found(id), None, "{id}");
        }
    }

    #[test]
    fn a_snapshot_with_a_row_of_its_own_keeps_it() {
        let id = "openai/gpt-4o-2024-05-13:floor";
        assert_eq!(found(id).as_deref(), Some("gpt-4o-2024-05-13"));
    }

    #[test]
    fn odd_ids_are_unknown() {
        let long = "-us".repeat(100_000);
        for id in [
            "",
            "-",
            "/",
            ":",
            "@",
            "[]",
            "ft::",
            "é-é.é:é",
            "世界世界",
            "~",
            &long,
        ] {
            assert_eq!(found(id), None);
            near_miss("openai", id);
        }
    }

    #[test]
    fn a_slip_gets_the_id_that_was_meant() {
        for (provider, id, meant) in [
            ("anthropic", "claude-sonet-5-6", "claude-sonnet-5-6"),
            ("anthropic", "claude-sonnet-5.6", "claude-sonnet-5-6"),
            ("anthropic", "opus", "claude-opus-5-6"),
            ("openrouter", "x-ai/grk-4.7", "x-ai/grok-4.7"),
            ("corp", "gpt-6-lnua", "gpt-6-luna"),
        ] {
            assert_eq!(near_miss(provider, id).as_deref(), Some(meant));
        }
    }

    #[test]
    fn a_known_or_a_quite_different_id_is_no_slip() {
        for id in ["claude-opus-5-6", "claude-opus-5-6-20261201", "house-model"] {
            assert_eq!(near_miss("anthropic", id), None);
        }
    }
}

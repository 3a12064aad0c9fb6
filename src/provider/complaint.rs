//! What a service means by an error.
//!
//! Vendors share no error codes and reword their messages, so a kind is told by the status, by the
//! field that is blamed, and by words that carry the meaning. No rule needs a whole sentence.

use serde_json::Value;

use super::{fault::FaultKind, wait};

/// These fields repeat the request or the reply, which may hold any words.
const ECHOING_FIELDS: [&str; 3] = ["failed_generation", "input", "body"];

// All of these are looked for in `ProviderComplaint::words`, so they are in lower case, with a space in
// place of each `_` and `-`.

/// The service could not make a call out of what the model wrote.
const BAD_CALL: &[&str] = &[
    "tool use failed",
    "output parse failed",
    "tool call validation failed",
    "error parsing tool call",
];
/// The account is out of money, or of requests for the day or the month.
const SPENT_QUOTA: &[&str] = &[
    "insufficient quota",
    "insufficient balance",
    "billing not active",
    "spend limit reached",
    "reached your specified",
    "depleted",
    "credit balance",
    "exceeded current quota error",
    "perday",
    "this month",
    "per month",
    "monthly",
];
const RATE_LIMIT: &[&str] = &[
    "rate limit",
    "ratelimit",
    " rate exceed",
    "token rate",
    "throttl",
    "too many requests",
    "concurren",
    "please wait",
    " per sec",
    " per min",
    " per hour",
    " per day",
    "/min ",
    "/minute",
    " tpm",
    "(tpm",
];
/// Each of these means an overflow, whatever else is said.
const OVERFLOW: &[&str] = &[
    "context length exceeded",
    "maximum context length",
    "maximum prompt length",
    "exceeds the context window",
    "exceed context limit",
    "exceeds the maximum number of tokens",
    "exceeded model token limit",
    "available context size",
    "prompt is too long",
    "reduce the length",
    "range of input length",
];
/// A request is refused with a word about the window only if it does not fit.
const WINDOW_NAMES: &[&str] = &[
    "context window",
    "context length",
    "context size",
    "context limit",
    "maximum context",
    "out of context",
];
/// What a window holds. With a word of `EXCESS`, one of these means an overflow.
const WINDOW: &[&str] = &[
    "context",
    "tokens",
    "token count",
    "token limit",
    "token length",
    "prompt",
    "model len",
    "sequence length",
    "input length",
    "current length",
    "text bytes",
    "n ctx",
];
const EXCESS: &[&str] = &[
    "exceed",
    "too long",
    "too large",
    "too big",
    "too many",
    "too small",
    "longer than",
    "larger than",
    "greater than",
    "more than",
    "over the",
    "beyond",
    "overflow",
    "not enough",
    "not fit",
    "n't fit",
    "is full",
    "must be <",
    "less than",
    "at most",
    " > ",
    "shorten",
    "while limit is",
];
/// The request as a whole. With a word of `BULK`, one of these means an overflow too.
const WHOLE_REQUEST: &[&str] = &[
    "input",
    "message",
    "conversation",
    "history",
    "payload",
    "request too",
    "request is",
    "request body",
    "request entity",
    "request size",
];
const BULK: &[&str] = &["too long", "too large", "too big", "exceed"];
/// Other things that have a limit. No shorter conversation would mend them.
const OTHER_LIMITS: &[&str] = &[
    "deadline",
    "timeout",
    "timed out",
    "took too long",
    "taking too long",
    "call id",
    ".id",
    ".name",
    ".tool calls",
    "tool name",
    "function name",
    "description",
    "schema",
    "cache key",
    "cache control",
    "many tools",
    "budget tokens",
    "thinking budget",
];
/// The cap on output, which may be too high by itself.
const OUTPUT_CAP: &[&str] = &[
    "max tokens",
    "max new tokens",
    "completion tokens",
    "output token",
    "maxoutputtokens",
];
/// Reasoning that was sent back is not accepted.
const SIGNATURE: &[&str] = &[
    "bound to a different conversation",
    "invalid `signature`",
    "invalid signature",
    "thought signature",
    "invalid encrypted content",
    "without its required following item",
    "without its required 'reasoning' item",
];
/// The fields that hold an image, in each format.
const IMAGE_FIELDS: &[&str] = &["image.source", "image url", "inline data", "inlinedata"];
const IMAGE: &[&str] = &[
    "image",
    "picture",
    "pixel",
    "multimodal",
    "multi modal",
    "support vision",
    " vision ",
];
/// The key is wrong, though the status does not say so.
const KEY: &[&str] = &[
    "api key",
    "apikey",
    "api secret key",
    "authentication error",
];
/// The request itself is at fault, by an error that comes without a status.
const INVALID_REQUEST: &[&str] = &[
    "invalid request",
    "invalid prompt",
    "invalid params",
    "unsupported value",
    "unsupported parameter",
    "permission error",
];

/// An error of a service, reduced to what its kind is told by.
#[derive(Debug, Clone, PartialEq)]
pub struct ProviderComplaint {
    /// An error inside a stream may have none.
    status: Option<u16>,
    /// Its message, codes and blamed field, spelled so that `max_tokens` and "Max tokens" are equal.
    words: String,
}

impl ProviderComplaint {
    /// `error` is the error's JSON, or its text as a string.
    pub fn new(status: Option<u16>, error: &Value) -> Self {
        let mut words = String::from(" ");
        collect_words(error, &mut words);
        Self { status, words }
    }

    pub fn mentions(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.words.contains(phrase))
    }

    /// The first rule that fits decides. An image is blamed only if `may_blame_image`.
    pub fn kind(&self, may_blame_image: bool) -> FaultKind {
        // This comes first, because such an error quotes what the model wrote.
        if self.mentions(BAD_CALL) {
            return FaultKind::BadCall;
        }
        // A spent quota often comes as a 429, but no retry will help it.
        if self.may_be_refusal() && self.mentions(SPENT_QUOTA) {
            return FaultKind::Quota;
        }
        // These statuses are clear, whatever the body says.
        match self.status {
            Some(401 | 403) => return FaultKind::Key,
            Some(402) => return FaultKind::Quota,
            Some(429) => return FaultKind::Transient,
            _ => {}
        }
        // A rate limit also speaks of tokens that exceed a limit, and some come as a 400 or a 413.
        if self.is_rate_limit() {
            return FaultKind::Transient;
        }
        if self.mentions(OVERFLOW) {
            return FaultKind::Overflow;
        }
        if self.may_be_refusal() && self.mentions(&["quota"]) {
            return FaultKind::Quota;
        }
        if self.may_be_refusal() && self.mentions(&["model not found"]) {
            return FaultKind::NotFound;
        }
        let may_be_bad_request = matches!(self.status, None | Some(400));
        if may_be_bad_request && self.mentions(SIGNATURE) {
            return FaultKind::Signature;
        }
        if may_be_bad_request && self.mentions(KEY) {
            return FaultKind::Key;
        }
        if let Some(kind) = self.refused_content(may_blame_image) {
            return kind;
        }
        match self.status {
            None if self.mentions(INVALID_REQUEST) => FaultKind::Fatal,
            None | Some(408 | 409 | 500..) => FaultKind::Transient,
            Some(413) => FaultKind::Overflow,
            // A redirect is never followed, so it means a wrong address too.
            Some(300..=399 | 404 | 405) => FaultKind::NotFound,
            Some(_) => FaultKind::Fatal,
        }
    }

    fn is_rate_limit(&self) -> bool {
        let asks_for_wait = self.may_be_refusal() && wait::in_message(&self.words).is_some();
        (asks_for_wait || self.mentions(RATE_LIMIT)) && !self.mentions(&["context length exceeded"])
    }

    /// This one request is larger than all of a rate limit, so waiting may never help.
    pub fn is_over_whole_rate_limit(&self) -> bool {
        self.status == Some(413) && self.is_rate_limit()
    }

    fn may_be_refusal(&self) -> bool {
        matches!(self.status, None | Some(400..=499))
    }

    /// Tells too much text from a bad image. Each is described with words of the other: images
    /// count as tokens, and an image is an input that can be too large.
    fn refused_content(&self, may_blame_image: bool) -> Option<FaultKind> {
        // Servers do not agree on the status for content that they cannot take.
        if !matches!(self.status, None | Some(400 | 404 | 413 | 415 | 422 | 500)) {
            return None;
        }
        if may_blame_image && self.mentions(IMAGE_FIELDS) {
            return Some(FaultKind::Image);
        }
        let is_about_size = !self.is_about_other_limit();
        if is_about_size && self.is_about_window() {
            return Some(FaultKind::Overflow);
        }
        if may_blame_image && self.mentions(IMAGE) {
            return Some(FaultKind::Image);
        }
        if is_about_size && self.mentions(WHOLE_REQUEST) && self.mentions(BULK) {
            return Some(FaultKind::Overflow);
        }
        None
    }

    fn is_about_window(&self) -> bool {
        if self.may_be_refusal() && self.mentions(WINDOW_NAMES) {
            return true;
        }
        let counts_images = self.mentions(IMAGE) && !self.mentions(&["token", "context"]);
        !counts_images && self.mentions(WINDOW) && self.mentions(EXCESS)
    }

    fn is_about_other_limit(&self) -> bool {
        let counts_input = self.mentions(&["input", "prompt", "messages"]);
        self.mentions(OTHER_LIMITS) || (self.mentions(OUTPUT_CAP) && !counts_input)
    }
}

fn collect_words(value: &Value, words: &mut String) {
    match value {
        Value::String(text) => {
            // A link to the docs on rate limits or on vision may end any message.
            for word in text.split_whitespace().filter(|word| !is_link(word)) {
                words.push_str(&word.to_ascii_lowercase().replace(['_', '-'], " "));
                words.push(' ');
            }
        }
        Value::Array(items) => {
            for item in items {
                collect_words(item, words);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                if !ECHOING_FIELDS.contains(&name.as_str()) {
                    collect_words(field, words);
                }
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

fn is_link(word: &str) -> bool {
    word.trim_start_matches(['(', '<']).starts_with("https://")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[track_caller]
    fn assert_kind(kind: FaultKind, cases: &[(u16, &str)]) {
        for (status, message) in cases {
            let error = json!({"message": message, "type": "invalid_request_error"});
            let complaint = ProviderComplaint::new(Some(*status), &error);
            assert_eq!(complaint.kind(true), kind, "{status} {message}");
        }
    }

    #[test]
    fn a_limit_in_time_is_no_overflow() {
        assert_kind(
            FaultKind::Transient,
            &[(500, "prompt processing took too long")],
        );
        assert_kind(
            FaultKind::Quota,
            &[(400, "Too many input tokens this month")],
        );
    }

    #[test]
    fn an_overflow_is_known_by_its_meaning() {
        let cases = [
            (400, "the prompt is longer than what the model can hold"),
            (400, "Input is too long for this model"),
            (400, "token count 9000 exceeds the limit of 8192"),
            (400, "loaded with a context of 4096, which is not enough"),
            (400, "This conversation does not fit in the context"),
            (
                400,
                "9000 text and image tokens are more than max_model_len",
            ),
            (422, "input tokens + max_new_tokens must be <= 4097"),
            (500, "Context size has been exceeded."),
            (400, "The chat has outgrown its context window"),
            (400, "9000 tokens were sent, and at most 8192 are taken"),
            (413, ""),
        ];
        assert_kind(FaultKind::Overflow, &cases);
    }

    #[test]
    fn a_rate_limit_or_a_timeout_is_no_overflow() {
        let cases = [
            (429, "prompt is too long"),
            (413, "Request too large on tokens per minute: limit 6000"),
            (400, "Too many tokens, please wait and send them again"),
            (400, "Input tokens exceed your rate-limit"),
            (400, "Too many tokens; try again in 5s"),
            (500, "context deadline exceeded"),
            (503, "too many tokens are in the queue"),
        ];
        assert_kind(FaultKind::Transient, &cases);
    }

    #[test]
    fn another_limit_is_no_overflow() {
        let cases = [
            (400, "max_tokens is too large: at most 4096 are allowed"),
            (400, "input[3].call_id: string too long"),
            (400, "prompt_cache_key is too long"),
            (400, "The reply's token limit reached"),
            (400, "no such option; see https://example.com/rate-limits"),
        ];
        assert_kind(FaultKind::Fatal, &cases);
    }

    #[test]
    fn a_rejected_image_is_known_by_its_field_or_its_meaning() {
        let cases = [
            (400, "messages.2.content.0.image.source: too many tokens"),
            (400, "The input image is too large"),
            (400, "Too many images in one prompt"),
            (413, "An image exceeds 5 MB"),
            (404, "No endpoint takes images"),
        ];
        assert_kind(FaultKind::Image, &cases);
    }

    #[test]
    fn an_image_is_not_blamed_where_none_was_sent() {
        let complaint =
            ProviderComplaint::new(Some(500), &json!("the image-7b runner has crashed"));
        assert_eq!(complaint.kind(false), FaultKind::Transient);
    }

    #[test]
    fn words_that_an_error_only_repeats_mean_nothing() {
        let error = json!({"detail": [{"msg": "not allowed", "input": "prompt is too long"}]});
        let complaint = ProviderComplaint::new(Some(422), &error);
        assert_eq!(complaint.kind(true), FaultKind::Fatal);
    }
}

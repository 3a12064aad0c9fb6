use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

const CALL: &str = r#"<tool_call>{"name": "f", "arguments": {"p": "v"}}</tool_call>"#;
/// White space at both ends, JSON, a fence, and closing tags of several forms.
const AWKWARD: &str =
    "\n  {\"a\": 1}\n```\n\t</parameter> x </arg_value> </think>\n</tool_call> &amp; ｜\n";

/// Also checks that the result is the same in small pieces.
fn sort(text: &str) -> Sorted {
    crate::fuzzing::text_calls(text.as_bytes());
    sort_whole(text)
}

fn sort_whole(text: &str) -> Sorted {
    let mut markup = InlineMarkup::new(Expectation {
        tools: vec!["f".into()],
        takes_bare_json: true,
        ..Expectation::default()
    });
    markup.push(text, &mut Vec::new());
    markup.finish(true, &mut Vec::new())
}

fn arguments_of(sorted: &Sorted) -> Vec<Value> {
    assert!(sorted.calls.iter().all(|call| call.name == "f"));
    let calls = sorted.calls.iter();
    calls.map(ToolCall::arguments_object).collect()
}

/// Two calls of `f` with `value` as `p`, in each tagged form.
fn in_every_form(value: &str) -> Vec<String> {
    // What comes before the calls, a call, and what comes after them.
    let forms = [
        ("", "<tool_call>\nOBJECT\n</tool_call>\n", ""),
        (
            "",
            "<tool_call>\n<function=f>\n<parameter=p>\nVALUE\n</parameter>\n</function>\n</tool_call>\n",
            "",
        ),
        (
            "",
            "<function=f>\n<parameter=p>\nVALUE\n</parameter>\n</function>\n",
            "</tool_call>",
        ),
        (
            "",
            "<tool_call>f\n<arg_key>p</arg_key>\n<arg_value>VALUE</arg_value>\n</tool_call>\n",
            "",
        ),
        (
            "",
            "<tool_call>f<arg_key>p</arg_key><arg_value>VALUE</arg_value></tool_call>",
            "<|observation|>",
        ),
        (
            "<|tool_calls_section_begin|>",
            "<|tool_call_begin|>functions.f:0<|tool_call_argument_begin|>JSON<|tool_call_end|>",
            "<|tool_calls_section_end|>",
        ),
        (
            "<|open|>tools<|sep|>",
            "<|open|>call tool=\"f\" index=\"1\"<|sep|><|open|>argument key=\"p\" type=\"string\"<|sep|>\
             VALUE<|close|>argument<|sep|><|close|>call<|sep|>",
            "<|close|>tools<|sep|><|close|>message<|sep|>",
        ),
        ("<tool_calls>\n", "OBJECT\n", "</tool_calls>"),
        (
            "<minimax:tool_call>\n",
            "<invoke name=\"f\">\n<parameter name=\"p\">VALUE</parameter>\n</invoke>\n",
            "</minimax:tool_call>",
        ),
        (
            "~<tool_call>\n",
            "~<invoke name=\"f\">~<p>VALUE~</p>~</invoke>\n",
            "~</tool_call>",
        ),
        ("", "[TOOL_CALLS] [OBJECT]", "</s>"),
        ("", "[TOOL_CALLS]f[CALL_ID]abc123def[ARGS]JSON", ""),
        ("", "[TOOL_CALLS]f[ARGS]JSON", ""),
        (
            "",
            "<|channel|>commentary to=functions.f <|constrain|>json<|message|>JSON<|call|>",
            "",
        ),
        ("", "<|python_tag|>OBJECT", "<|eom_id|>"),
        (
            "<｜tool▁calls▁begin｜>",
            "<｜tool▁call▁begin｜>function<｜tool▁sep｜>f\n```json\nJSON\n```<｜tool▁call▁end｜>\n",
            "<｜tool▁calls▁end｜><｜end▁of▁sentence｜>",
        ),
        (
            "<｜tool▁calls▁begin｜>",
            "<｜tool▁call▁begin｜>f<｜tool▁sep｜>JSON<｜tool▁call▁end｜>",
            "<｜tool▁calls▁end｜>",
        ),
        (
            "<｜DSML｜function_calls>\n",
            "<｜DSML｜invoke name=\"f\">\n<｜DSML｜parameter name=\"p\" string=\"true\">VALUE\
             </｜DSML｜parameter>\n</｜DSML｜invoke>\n",
            "</｜DSML｜function_calls>",
        ),
        (
            "<｜DSML｜ calls>\n",
            "<｜DSML｜ invoke name=\"f\">\n<｜DSML｜ parameter name=\"p\" string=\"true\">VALUE\
             </｜DSML｜ parameter>\n</｜DSML｜ invoke>\n",
            "</｜DSML｜ calls>",
        ),
    ];
    let mut replies = Vec::new();
    for (before, call, after) in forms {
        let reply = [before, call, call, after].concat();
        replies.push(
            reply
                .trim_end()
                .replace('~', "]<]minimax[>[")
                .replace("OBJECT", r#"{"name": "f", "arguments": JSON}"#)
                .replace("JSON", &json!({"p": value}).to_string())
                .replace("VALUE", value),
        );
    }
    replies
}

#[track_caller]
fn assert_is_answer(text: &str) {
    let answer = Sorted {
        text: text.into(),
        ..Sorted::default()
    };
    assert_eq!(sort(text), answer);
}

#[test]
fn every_form_gives_its_values_exactly() {
    for value in ["v", "", "12", AWKWARD] {
        for calls in in_every_form(value) {
            for lead in [
                "",
                "I will look.",
                "Next: ",
                "It has\n```\nx\n```",
                "A `b`\n\n",
            ] {
                let sorted = sort(&format!("{lead}{calls}"));
                assert_eq!(
                    arguments_of(&sorted),
                    vec![json!({"p": value}); 2],
                    "{lead}{calls}"
                );
                assert_eq!(sorted.text, lead);
            }
        }
    }
}

#[test]
fn no_form_runs_when_it_is_quoted() {
    for calls in in_every_form("v") {
        assert_is_answer(&format!("Like this:\n````\n{calls}\n````"));
        assert_is_answer(&format!("Like this:\n> {}", calls.replace('\n', "\n> ")));
        assert_is_answer(&format!("It writes {calls} to call a tool."));
        assert_is_answer(&format!("It writes \"{calls}\""));
        assert_is_answer(&format!("If it writes\n{calls}\nthen the tool runs."));
        assert_is_answer(&format!("{calls} is what it writes."));
        assert_is_answer(&json!({"example": calls}).to_string());
    }
}

#[test]
fn a_call_that_may_be_an_example_is_neither_run_nor_the_answer() {
    let call = r#"<tool_call>{"name": "f", "arguments": {}}</tool_call>"#;
    for text in [
        format!("{call}\ndone"),
        format!("Here is an example:\n{call}"),
        format!("{call}\nThis is what a call looks like."),
    ] {
        let sorted = sort_whole(&text);
        assert!(sorted.calls.is_empty() && sorted.flaw.is_some(), "{text}");
    }
    for text in [
        format!("{call}."),
        format!("It looks like a bug. I will check:\n{call}"),
    ] {
        assert_eq!(sort_whole(&text).calls.len(), 1, "{text}");
    }
}

#[test]
fn no_form_runs_from_reasoning() {
    for calls in in_every_form("v") {
        for opening in ["<think>", "", "Perhaps:\n"] {
            let sorted = sort(&format!("{opening}{calls}\n</think>No."));
            assert_eq!(
                (sorted.text.as_str(), sorted.calls.len()),
                ("No.", 0),
                "{calls}"
            );
        }
    }
}

#[test]
fn no_start_of_a_form_is_an_answer() {
    for calls in in_every_form("v") {
        let Found::Mark(_, first_tag) = marks::at(&calls, true) else {
            panic!("{calls}");
        };
        for (end, _) in calls.char_indices() {
            if end >= first_tag {
                let sorted = sort_whole(&calls[..end]);
                assert!(
                    sorted.flaw.is_some() || !sorted.calls.is_empty(),
                    "{}",
                    &calls[..end]
                );
            }
        }
    }
}

#[test]
fn words_about_tags_are_an_answer() {
    for text in [
        "<tool_call> is Qwen's tag, and </tool_call> ends it.",
        "The tags are <tool_call> and </tool_call>",
        "Tags: <tool_call> (Qwen), \"[TOOL_CALLS]\" (Mistral)",
        "<function=NAME> opens a call.",
        "Its form: <tool_call>{...}</tool_call>, with JSON inside.",
        "Use ``a ` <tool_call>`` there.",
        "<invoke name=\"ship\">\n<parameter name=\"to\">x</parameter>\n</invoke>",
        "So:\n<tool_call>{\"name\": \"weather\", \"arguments\": {}}</tool_call>\nThat is all.",
        "It ends at `</think>`.",
        "So:\n```\n</think>\n```\nDone.",
        "The tag </think> ends it.",
        "It looks for \"</think>\" first.",
        "It writes <think>a</think>b.",
        "</think> is the tag.",
        "{\"note\": \"a.</think>B\"}",
        "[a link](b) and a < b ]",
    ] {
        assert_is_answer(text);
    }
}

#[test]
fn reasoning_is_taken_out() {
    for text in [
        "<think>Hm.</think>Yes",
        "\n<thinking>Hm.</thinking>Yes",
        "[THINK]Hm.[/THINK]Yes",
        "<mm:think>Hm.</mm:think>Yes",
        "◁think▷Hm.◁/think▷Yes",
        "<think></think>\n<think>Hm.</think>Yes",
        "<think>Hm.</think></think>Yes",
        "Hm.</think>Yes",
        "Hm. </think> Yes",
        "Hm.\n</think>\n\nYes",
        "Hm.[/THINK]Yes",
        "Hm.<|close|>think<|sep|><|open|>response<|sep|>Yes<|close|>response<|sep|><|close|>message<|sep|>",
    ] {
        let sorted = sort(text);
        assert_eq!(
            (sorted.reasoning.trim(), sorted.text.trim()),
            ("Hm.", "Yes"),
            "{text}"
        );
    }
}

#[test]
fn reasoning_ends_once_and_not_in_code() {
    assert_eq!(sort("<think>A `</think>` b</think>C").text, "C");
    assert_eq!(sort("A.</think>B.\n</think>\nC").text, "B.\n</think>\nC");
}

#[test]
fn json_alone_is_a_call_if_it_is_nothing_else() {
    let call = r#"{"name": "f", "arguments": {"p": "v"}}"#;
    for (text, count) in [
        (call.to_owned(), 1),
        (format!("<think>a</think>\n```json\n{call}\n```"), 1),
        (format!("[{call}, {call}]"), 2),
        (format!("```\n{call}\n{call}\n```\n```json\n{call}\n```"), 3),
        (format!(r#"{{"type": "function", "function": {call}}}"#), 1),
    ] {
        assert_eq!(
            arguments_of(&sort(&text)),
            vec![json!({"p": "v"}); count],
            "{text}"
        );
    }
    assert_is_answer(&format!("Like this:\n```json\n{call}\n```"));
    assert_is_answer(&format!("{call} is a call."));
    assert_is_answer(r#"{"name": "weather", "arguments": {}}"#);
    assert_is_answer(r#"{"name": "f", "description": "", "parameters": {}}"#);
    assert_is_answer(r#"{"name": "f"}"#);
}

#[test]
fn forms_with_types_keep_them() {
    let dsml = "<｜DSML｜tool_calls><｜DSML｜invoke name=\"f\"><｜DSML｜parameter name=\"p\" \
                string=\"false\">[{\"a\": \"b\"}]</｜DSML｜parameter></｜DSML｜invoke></｜DSML｜tool_calls>";
    let m3 = "~<invoke name=\"f\">~<p>~<item>~<a>b~</a>~</item>~</p>~</invoke>";
    for text in [dsml, &m3.replace('~', "]<]minimax[>[")] {
        assert_eq!(arguments_of(&sort(text)), [json!({"p": [{"a": "b"}]})]);
    }
}

#[test]
fn calls_run_with_text_between_or_behind_them() {
    assert_eq!(
        sort(&format!("First:\n{CALL}\nThen:\n{CALL}")).calls.len(),
        2
    );
    assert_eq!(sort(&format!("{CALL}\nI will wait.")).calls.len(), 1);
    assert_eq!(sort(&format!("Not {CALL} yet.\n{CALL}")).calls.len(), 1);
}

#[test]
fn a_flaw_is_named_and_stops_every_call() {
    let inner = "<function=f>\n<parameter=p>\nv\n</parameter>\n</function>";
    for (text, why) in [
        (
            format!("{CALL}\n<tool_call>{{\"name\": \"f\", }}</tool_call>"),
            "JSON is broken",
        ),
        (
            r#"{"name": "f", "arguments": {"p": 'v'}}"#.into(),
            "JSON is broken",
        ),
        (r#"[TOOL_CALLS]f[ARGS]{"p": 1}, "q": 2}"#.into(), "pair up"),
        (
            "Now.\n<function=f>\n<parameter=p>\nv".into(),
            "`</parameter>`",
        ),
        ("<tool_call>f(p=1)</tool_call>".into(), "opening tag"),
        (
            "<tool_call> read the file </tool_call>".into(),
            "opening tag",
        ),
        ("<function=f p=\"v\">".into(), "`>`"),
        ("Now.\n<tool_call> f(p=1)".into(), "opening tag"),
        (CALL.replace("\"f\"", "\"g\""), "no tool `g`"),
        (
            format!("Like this:\n{CALL}\nThat is all."),
            "middle of other text",
        ),
        (format!("It would write {CALL}"), "middle of other text"),
        (
            inner.replace("\nv\n", &format!("\n{inner}\nmore\n")),
            "pair up",
        ),
        (
            inner.replace("\nv\n", "v</parameter><parameter=p>w"),
            "twice",
        ),
    ] {
        let sorted = sort(&text);
        assert!(
            sorted.flaw.is_some_and(|bad| bad.why.contains(why)),
            "{text}"
        );
        assert_eq!((sorted.text, sorted.calls.len()), (text, 0));
    }
}

/// With quadratic work, this would not end.
#[test]
fn much_markup_is_read_in_one_pass() {
    for piece in [
        "a <function=f><parameter=p></parameter>x",
        "a <tool_call>[{\"",
        "<tool_call>",
        "`<tool_call>` ",
        "<think></think>",
        "]<]minimax[>[<invoke name=\"f\">]<]minimax[>[<a>",
    ] {
        sort_whole(&piece.repeat(10_000));
    }
}

proptest! {
    #![proptest_config(crate::seeded(512))]

    #[test]
    fn every_split_gives_the_same_reply(
        parts in prop::collection::vec(prop::sample::select(vec![
            "<think>", "</think>", "[THINK]", "[/THINK]", "◁/think▷", "<|open|>response<|sep|>",
            CALL, "<tool_call>", "</tool_call>", "<function=f>", "<parameter=p>", "</parameter>",
            "</function>", "[TOOL_CALLS]", "f", "[ARGS]", "{}", "{\"name\": \"f\", \"arguments\": {}}",
            "`", "```", "json", "\n", " ", "    ", ">", "<", "[", "]", "\"", ".", "So", "界",
        ]), 0..14),
    ) {
        crate::fuzzing::text_calls(parts.concat().as_bytes());
    }
}

//! The tools that read, search and change files.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::support::*;

const PATCHING: [&str; 2] = ["--family", "openai"];
const MAX_RESULT_BYTES: usize = 32 * 1024;

fn patch(body: &str) -> Reply {
    let patch = format!("*** Begin Patch\n{body}\n*** End Patch");
    call("apply_patch", json!({"patch": patch}))
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// Runs one call, and returns what the model is told.
fn result_of(project: &Project, call: Reply) -> String {
    project.run([call], &[]).ok().results().remove(0)
}

fn result_of_patch(project: &Project, body: &str) -> String {
    let run = project.run([patch(body)], &PATCHING).ok();
    run.results().remove(0)
}

fn mode_of(project: &Project, path: &str) -> u32 {
    let metadata = project.root.join(path).metadata().unwrap();
    metadata.permissions().mode() & 0o777
}

// Keeping a file's form

/// Replaces the line `old` by the lines `new` and `two`, once with each editing tool.
#[track_caller]
fn assert_both_editors_give(before: &[u8], after: &[u8]) {
    let project = Project::new();
    let path = project.write("f", before);
    result_of(&project, edit("f", "old", "new\ntwo"));
    assert_eq!(fs::read(&path).unwrap(), after, "edit_file");

    project.write("f", before);
    result_of_patch(&project, "*** Update File: f\n-old\n+new\n+two");
    assert_eq!(fs::read(&path).unwrap(), after, "apply_patch");
}

#[test]
fn an_edit_keeps_mixed_line_ends() {
    assert_both_editors_give(b"a\r\nold\r\nc\n", b"a\r\nnew\r\ntwo\r\nc\n");
}

#[test]
fn an_edit_keeps_lone_carriage_returns() {
    assert_both_editors_give(b"a\rold\r", b"a\rnew\rtwo\r");
}

#[test]
fn an_edit_keeps_a_bom_and_adds_no_final_newline() {
    assert_both_editors_give(b"\xef\xbb\xbfold\nend", b"\xef\xbb\xbfnew\ntwo\nend");
}

#[test]
fn an_edit_keeps_windows_1252() {
    assert_both_editors_give(b"caf\xe9 \x99\nold\n", b"caf\xe9 \x99\nnew\ntwo\n");
}

#[test]
fn an_edit_keeps_shift_jis() {
    let japanese = &b"\x82\xb1\x82\xea\x82\xcd\x93\xfa\x96\x7b\x8c\xea\x82\xc5\x82\xb7\n"[..];
    let before = [japanese, b"old\n"].concat();
    let after = [japanese, b"new\ntwo\n"].concat();
    assert_both_editors_give(&before, &after);
}

#[test]
fn an_edit_keeps_utf16() {
    let before = utf16("\u{feff}é\r\nold\r\n");
    let after = utf16("\u{feff}é\r\nnew\r\ntwo\r\n");
    assert_both_editors_give(&before, &after);
}

#[test]
fn a_rewritten_file_keeps_its_encoding_and_line_ends() {
    let project = Project::new();
    let path = project.write("f", utf16("\u{feff}old\r\n"));
    result_of(&project, write("f", "é\nnew\n"));
    assert_eq!(fs::read(path).unwrap(), utf16("\u{feff}é\r\nnew\r\n"));
}

#[test]
fn an_edit_through_a_symbolic_link_keeps_the_link_and_the_mode() {
    let project = Project::new();
    project.sh("echo a a >one; chmod 751 one; ln -s one soft");
    let arguments = json!({"path": "soft", "old_text": "a", "new_text": "$1", "replace_all": true});
    result_of(&project, call("edit_file", arguments));
    assert_eq!(project.read("one"), "$1 $1\n");
    assert!(project.root.join("soft").is_symlink());
    assert_eq!(mode_of(&project, "one"), 0o751);
}

#[test]
fn an_edit_keeps_hard_links_and_the_mode() {
    let project = Project::new();
    project.sh("echo a >two; chmod 751 two; ln two hard");
    result_of(&project, edit("two", "a", "longer"));
    assert_eq!(project.read("hard"), "longer\n");
    assert_eq!(mode_of(&project, "two"), 0o751);
}

// Edits that are refused

#[track_caller]
fn assert_edit_is_refused(old: &str, new: &str, cause: &str) {
    let project = Project::new();
    let before = b"fn alpha(x) {\n  caf\xe9\n}\naaa\n";
    let path = project.write("f", before);
    assert_has!(result_of(&project, edit("f", old, new)), cause);
    assert_eq!(fs::read(path).unwrap(), before);
}

#[test]
fn an_edit_with_overlapping_matches_is_ambiguous() {
    assert_edit_is_refused("aa", "b", "2 places");
}

#[test]
fn an_edit_that_misses_shows_the_closest_line() {
    assert_edit_is_refused("fn alpha(y) {", "x", "fn alpha(x) {");
}

#[test]
fn an_edit_that_the_encoding_cannot_hold_is_refused() {
    assert_edit_is_refused("alpha", "界", "cannot hold");
}

#[test]
fn an_edit_of_empty_text_is_refused() {
    assert_edit_is_refused("", "x", "is empty");
}

#[test]
fn a_binary_file_is_not_edited() {
    let project = Project::new();
    project.write("f", b"old\0\x01\x02");
    assert_has!(result_of(&project, edit("f", "old", "x")), "binary");
}

#[test]
fn a_masked_key_is_not_written_back() {
    let project = Project::new();
    project.write(".env", format!("KEY={KEY}\n"));
    let script = [read(".env"), write(".env", "KEY=[redacted key]\nA=1\n")];
    let results = project.run(script, &[]).ok().results();
    assert_eq!(results[0], only_line("KEY=[redacted key]"));
    assert_has!(project.read(".env"), KEY);
}

// Writes that run out of space

fn too_large() -> String {
    "x".repeat(300_000)
}

/// Runs `call` under a limit on file size that `too_large` exceeds.
#[track_caller]
fn assert_a_full_disk_changes_nothing(call: Reply) {
    let project = Project::new();
    project.sh("echo old >plain; echo old >linked; ln linked ../outside/other");
    let model = Model::start(in_turn([call]));
    let script = "ulimit -f 128; exec \"$0\" run x --ephemeral --family openai \
                  --context-window 900000 --base-url \"$1\"";
    let mut limited = project.program("sh");
    limited.args(["-c", script]);
    limited.arg(&project.binary).arg(model.url());
    let output = limited.output().unwrap();

    let run = Run::of(output, model.requests()).ok();
    assert_has!(run.results()[0], "No file was changed");
    assert_eq!(
        project.sh("cat plain linked; ls -A"),
        "old\nold\n.git\nlinked\nplain\n"
    );
}

#[test]
fn a_full_disk_leaves_the_old_file_whole() {
    assert_a_full_disk_changes_nothing(write("plain", &too_large()));
}

#[test]
fn a_full_disk_leaves_a_hard_linked_file_whole() {
    assert_a_full_disk_changes_nothing(write("linked", &too_large()));
}

#[test]
fn a_full_disk_leaves_no_new_folder() {
    assert_a_full_disk_changes_nothing(write("new/file", &too_large()));
}

#[test]
fn a_full_disk_undoes_the_earlier_files_of_a_patch() {
    let body = format!(
        "*** Update File: plain\n-old\n+new\n*** Update File: linked\n-old\n+{}",
        too_large()
    );
    assert_a_full_disk_changes_nothing(patch(&body));
}

// Changes by others

/// Has the model read `f`, changes the file behind its back, and then runs `calls`.
fn after_an_unseen_change(project: &Project, calls: Vec<Reply>) -> Vec<String> {
    project.write("f", "one\n");
    let mut script = vec![read("f"), bash("echo theirs >>f")];
    script.extend(calls);
    project.run(script, &[]).ok().results()
}

#[test]
fn a_change_that_the_model_has_not_seen_is_not_overwritten() {
    let project = Project::new();
    let results = after_an_unseen_change(&project, vec![write("f", "x")]);
    assert_has!(results[2], "changed since");
    assert_eq!(project.read("f"), "one\ntheirs\n");
}

#[test]
fn an_edit_does_not_count_as_seeing_the_rest_of_the_file() {
    let project = Project::new();
    let results = after_an_unseen_change(&project, vec![edit("f", "one", "1"), write("f", "x")]);
    assert_has!(results[3], "changed since");
    assert_eq!(project.read("f"), "1\ntheirs\n");
}

#[test]
fn an_unseen_change_is_still_safe_in_a_continued_session() {
    let project = Project::new();
    after_an_unseen_change(&project, vec![edit("f", "one", "1")]);
    let run = project.run([write("f", "x")], &["--continue"]).ok();
    assert_has!(run.results()[3], "changed since");
    assert_eq!(project.read("f"), "1\ntheirs\n");
}

#[test]
fn a_changed_file_may_be_overwritten_once_it_is_read_again() {
    let project = Project::new();
    after_an_unseen_change(&project, Vec::new());
    let script = [read("f"), write("f", "mine")];
    project.run(script, &["--continue"]).ok();
    assert_eq!(project.read("f"), "mine");
}

#[test]
fn thirty_two_runs_at_once_lose_no_edit_and_no_session() {
    let project = Project::new();
    let slots: String = (0..32).map(|n| format!("<{n}>\n")).collect();
    project.write("f", slots);
    let mut children = Vec::new();
    for n in 0..32 {
        let model = Model::start(in_turn([edit("f", &format!("<{n}>"), "done")]));
        children.push(project.start(&model, &[]).spawn().unwrap());
    }
    for child in children {
        let run = Run::of(child.wait_with_output().unwrap(), Vec::new()).ok();
        assert_lacks!(run.stderr, "Could not write");
    }
    assert_eq!(project.read("f"), "done\n".repeat(32));
    let sessions = project.zero(&["sessions", "list", "--json"]).json();
    assert_eq!(sessions.as_array().unwrap().len(), 32);
}

// Patches

/// Changes and moves one file, adds another and deletes a link.
const GOOD_PATCH: &str = "\
*** Update File: code
*** Move to: dir/code
@@ def b():
-  x
+  y
*** Add File: new
+1
*** Delete File: link";

fn project_to_patch() -> Project {
    let project = Project::new();
    project.write("code", "def a():\n  x\ndef b():\n  x\n");
    project.sh("chmod 755 code; echo kept >target; ln -s target link");
    project
}

#[track_caller]
fn assert_patch_is_refused(body: &str, cause: &str) {
    let project = project_to_patch();
    assert_has!(result_of_patch(&project, body), cause);
    assert_eq!(project.sh("ls"), "code\nlink\ntarget\n");
}

#[test]
fn a_patch_changes_all_its_files() {
    let project = project_to_patch();
    result_of_patch(&project, GOOD_PATCH);
    assert_eq!(
        project.sh("test -x dir/code; cat dir/code new; ls"),
        "def a():\n  x\ndef b():\n  y\n1\ndir\nnew\ntarget\n"
    );
}

#[test]
fn undo_takes_back_a_whole_patch() {
    let project = project_to_patch();
    result_of_patch(&project, GOOD_PATCH);
    project.zero(&["undo"]).ok();
    assert_eq!(
        project.sh("test -x code; readlink link; ls"),
        "target\ncode\nlink\ntarget\n"
    );
}

#[test]
fn a_patch_whose_last_hunk_misses_changes_no_file() {
    let body = format!("{GOOD_PATCH}\n*** Update File: target\n-absent\n+x");
    assert_patch_is_refused(&body, "does not match");
}

#[test]
fn a_patch_that_adds_a_file_over_a_link_changes_no_file() {
    let body = "*** Add File: new\n+1\n*** Add File: link\n+x";
    assert_patch_is_refused(body, "already exists");
}

#[test]
fn a_patch_with_prose_in_it_changes_no_file() {
    assert_patch_is_refused(&format!("{GOOD_PATCH}\nprose"), "not understood");
}

#[test]
fn a_hunk_that_fits_two_places_and_not_its_anchor_is_refused() {
    let body = "*** Update File: code\n@@ def c():\n-  x\n+  y";
    assert_patch_is_refused(body, "lines 2, 4");
}

#[test]
fn a_hunk_that_lies_before_its_anchor_is_refused() {
    let body = "*** Update File: code\n@@ def b():\n-def a():\n+def c():";
    assert_patch_is_refused(body, "does not match");
}

#[test]
fn a_hunk_with_only_line_numbers_for_its_place_is_refused() {
    let body = "*** Update File: code\n@@ -1,0 +2,1 @@\n+  w";
    assert_patch_is_refused(body, "does not say where");
}

/// Patches every hundredth of 200,000 lines. `hunk` and `patched` get the number of such a line.
#[track_caller]
fn assert_large_patch_applies(hunk: fn(usize) -> String, patched: fn(usize) -> String) {
    let mut before = String::new();
    let mut after = String::new();
    let mut body = String::from("*** Update File: big");
    for n in 0..200_000 {
        let line = format!("line {n:06}\n");
        before += &line;
        if n % 100 == 0 {
            body += &hunk(n);
            after += &patched(n);
        } else {
            after += &line;
        }
    }
    let project = Project::new();
    project.write("big", before);
    assert_has!(result_of_patch(&project, &body), "Applied");
    // Not `assert_eq`, which would print both texts.
    assert!(project.read("big") == after);
}

#[test]
fn thousands_of_hunks_apply_to_a_large_file() {
    assert_large_patch_applies(
        |n| format!("\n@@\n-line {n:06}\n+changed {n}"),
        |n| format!("changed {n}\n"),
    );
}

#[test]
fn thousands_of_insertions_find_their_partial_anchors() {
    assert_large_patch_applies(
        |n| format!("\n@@ {n:06}\n+added {n}"),
        |n| format!("line {n:06}\nadded {n}\n"),
    );
}

#[test]
fn equal_hunks_take_equal_places_in_turn() {
    let project = project_to_patch();
    result_of_patch(
        &project,
        "*** Update File: code\n@@\n-  x\n+  1\n@@\n-  x\n+  2",
    );
    assert_eq!(project.read("code"), "def a():\n  1\ndef b():\n  2\n");
}

// Reading

/// Plays a model that reads `f` to its end, by following the note under each page.
fn read_next_page(request: &Request) -> Reply {
    let Some(page) = request.results().pop() else {
        return read("f");
    };
    let Some((_, offset)) = page.split_once("with offset ") else {
        return text("done");
    };
    let offset = offset.trim_end_matches(".]");
    call("read_file", json!({"path": "f", "offset": offset}))
}

#[test]
fn a_long_file_is_read_in_pages_that_join_up() {
    let project = Project::new();
    let source: String = (1..=9000).map(|n| format!("line {n} 界\n")).collect();
    project.write("f", utf16(&format!("\u{feff}{source}")));
    let pages = project.run_with(read_next_page, &[]).ok().results();
    assert!(pages.len() > 3);
    let mut joined = String::new();
    for page in pages {
        assert!(page.len() <= MAX_RESULT_BYTES);
        joined += &unnumbered(&page);
    }
    assert_eq!(joined, source);
}

#[test]
fn a_line_that_is_longer_than_a_page_is_cut() {
    let project = Project::new();
    project.write("f", "x".repeat(100_000));
    assert_has!(result_of(&project, read("f")), "Line 1 is cut");
}

#[test]
fn a_page_does_not_end_between_a_letter_and_its_accent() {
    let project = Project::new();
    // After two bytes, the end of a page falls just before an accent.
    project.write("f", format!("xx{}", "e\u{301}".repeat(50_000)));
    let page = result_of(&project, read("f"));
    assert_has!(page, "e\u{301}\n[Line 1 is cut");
}

#[test]
fn reading_a_fifo_does_not_block() {
    let project = Project::new();
    project.sh("mkfifo f");
    assert_has!(result_of(&project, read("f")), "not a regular");
}

#[test]
fn writing_to_a_fifo_does_not_block() {
    let project = Project::new();
    project.sh("mkfifo f");
    assert_has!(result_of(&project, write("f", "x")), "not a regular");
}

#[test]
fn a_device_is_not_read() {
    let project = Project::new();
    assert_has!(result_of(&project, read("/dev/zero")), "not a regular");
}

#[test]
fn an_empty_file_is_said_to_be_empty() {
    let project = Project::new();
    project.write("f", "");
    assert_has!(result_of(&project, read("f")), "is empty");
}

#[test]
fn a_loop_of_links_is_reported() {
    let project = Project::new();
    project.sh("ln -s f f");
    assert_has!(result_of(&project, read("f")), "symbolic links");
}

#[test]
fn a_binary_file_is_not_read() {
    let project = Project::new();
    project.write("f", b"\x7fELF\0\0");
    assert_has!(result_of(&project, read("f")), "binary");
}

#[test]
fn an_offset_past_the_end_names_the_last_line() {
    let project = Project::new();
    project.write("f", "a\nb\n");
    let late = call("read_file", json!({"path": "f", "offset": 9}));
    assert_has!(result_of(&project, late), "ends at line 2");
}

// Searching

fn grep(project: &Project, arguments: Value) -> String {
    result_of(project, call("grep", arguments))
}

/// Has the word `needle` in two source files, a hidden file and an ignored one.
fn project_to_search() -> Project {
    let project = Project::new();
    project.write(".gitignore", "out\n");
    for path in ["out/a", "src/a.rs", "src/b.py", ".hidden"] {
        project.write(path, "needle\n");
    }
    project
}

#[test]
fn grep_skips_ignored_files_but_not_hidden_ones() {
    assert_eq!(
        grep(&project_to_search(), json!({"pattern": "needle"})),
        ".hidden:1:needle\nsrc/a.rs:1:needle\nsrc/b.py:1:needle"
    );
}

#[test]
fn grep_filters_files_by_a_glob() {
    let arguments = json!({"pattern": "needle", "glob": "*.rs"});
    assert_eq!(grep(&project_to_search(), arguments), "src/a.rs:1:needle");
}

#[test]
fn grep_shows_only_the_match_in_a_huge_line() {
    let project = Project::new();
    let line = format!("{}NEEDLE{}", "x".repeat(6 << 20), "y".repeat(5000));
    project.write("wide", format!("first\n{line}"));
    let result = grep(&project, json!({"pattern": "NEED.E"}));
    assert!(result.starts_with("wide:2:…x"));
    assert_has!(result, "xNEEDLEy");
    assert!(result.len() < 400);
}

#[test]
fn grep_does_not_cut_between_a_letter_and_its_accent() {
    let project = Project::new();
    let accents = "e\u{301}\u{302}\u{303}".repeat(100);
    project.write("f", format!("{accents}NEEDLE{accents}"));
    let result = grep(&project, json!({"pattern": "NEEDLE"}));
    assert!(result.starts_with("f:1:…e\u{301}"), "{result}");
    assert!(result.ends_with("\u{303}…"), "{result}");
}

#[test]
fn grep_counts_the_matches_that_do_not_fit() {
    let project = Project::new();
    project.sh("seq 90000 >many");
    let result = grep(&project, json!({"pattern": "^[0-9]", "path": "many"}));
    assert!(result.len() <= MAX_RESULT_BYTES);
    assert_has!(result, "of 90000");
}

#[test]
fn grep_finds_the_end_of_a_line_before_a_carriage_return() {
    let project = Project::new();
    project.write("dos", "tail\r\n");
    assert_eq!(grep(&project, json!({"pattern": "tail$"})), "dos:1:tail");
}

#[test]
fn glob_takes_alternatives() {
    let search = call("glob", json!({"pattern": "src/*.{rs,py}"}));
    let result = result_of(&project_to_search(), search);
    assert_eq!(result, "src/a.rs\nsrc/b.py");
}

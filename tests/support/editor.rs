//! An editor that drives `zero acp`.

use std::{
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, Stdio},
    sync::mpsc::{Receiver, channel},
    time::Duration,
};

use serde_json::{Value, json};

use super::{Model, Project};

/// It only ends a failing test; it measures nothing.
const DEADLINE: Duration = Duration::from_secs(120);

pub struct Editor {
    pub child: Child,
    /// Every message of zero's that has been read.
    pub seen: Vec<Value>,
    lines: Receiver<String>,
    last_id: u64,
}

impl Editor {
    /// zero starts outside the project, and is initialised.
    pub fn start(project: &Project, model: &Model, flags: &[&str]) -> Self {
        let mut command = project.against(model, &[&["acp"], flags].concat());
        command.current_dir(project.base.path().join("outside"));
        command.stdin(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = channel();
        std::thread::spawn(move || {
            for line in stdout.lines().map_while(Result::ok) {
                let _ = sender.send(line);
            }
        });
        let mut editor = Self {
            child,
            seen: Vec::new(),
            lines,
            last_id: 0,
        };
        editor.request("initialize", json!({"protocolVersion": 1}));
        editor
    }

    pub fn send_line(&mut self, line: &[u8]) {
        let stdin = self.child.stdin.as_mut().unwrap();
        stdin.write_all(line).unwrap();
        stdin.write_all(b"\n").unwrap();
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        self.send_line(message.to_string().as_bytes());
    }

    /// Reads on until a message fits.
    pub fn until(&mut self, fits: impl Fn(&Value) -> bool) -> Value {
        loop {
            let Ok(line) = self.lines.recv_timeout(DEADLINE) else {
                panic!("it never came, after {:#?}", self.seen);
            };
            let message: Value = serde_json::from_str(&line).unwrap();
            assert_eq!(message["jsonrpc"], "2.0");
            self.seen.push(message.clone());
            if fits(&message) {
                return message;
            }
        }
    }

    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    /// The result or the error.
    pub fn response(&mut self, id: u64) -> Value {
        let fits = |message: &Value| message["id"] == id && message["method"].is_null();
        let earlier = self.seen.iter().find(|message| fits(message)).cloned();
        let response = earlier.unwrap_or_else(|| self.until(fits));
        response.get("result").unwrap_or(&response["error"]).clone()
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.response(id)
    }

    pub fn open(&mut self, folder: &Path) -> Value {
        let opened = self.request("session/new", json!({"cwd": folder, "mcpServers": []}));
        assert!(opened["sessionId"].is_string(), "{opened}");
        opened["sessionId"].clone()
    }

    pub fn load(&mut self, session: &Value, folder: &Path) -> Value {
        let params = json!({"sessionId": session, "cwd": folder, "mcpServers": []});
        self.request("session/load", params)
    }

    pub fn begin_prompt(&mut self, session: &Value, text: &str) -> u64 {
        let prompt = json!([{"type": "text", "text": text}]);
        self.begin(
            "session/prompt",
            json!({"sessionId": session, "prompt": prompt}),
        )
    }

    pub fn prompt(&mut self, session: &Value, text: &str) -> Value {
        let id = self.begin_prompt(session, text);
        self.response(id)
    }

    pub fn question(&mut self) -> Value {
        self.until(|message| message["method"] == "session/request_permission")
    }

    pub fn select(&mut self, question: &Value, option: &str) {
        let outcome = json!({"outcome": "selected", "optionId": option});
        self.send(json!({"id": question["id"], "result": {"outcome": outcome}}));
    }

    pub fn cancel(&mut self, session: &Value) {
        self.send(json!({"method": "session/cancel", "params": {"sessionId": session}}));
    }

    pub fn updates(&self, kind: &str) -> Vec<Value> {
        let all = self.seen.iter().map(|message| &message["params"]["update"]);
        all.filter(|update| update["sessionUpdate"] == kind)
            .cloned()
            .collect()
    }

    /// The chunks of one kind, joined.
    pub fn text(&self, kind: &str) -> String {
        let chunks = self.updates(kind);
        chunks
            .iter()
            .filter_map(|chunk| chunk["content"]["text"].as_str())
            .collect()
    }

    /// Ends the input, and returns the exit code.
    pub fn leave(&mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

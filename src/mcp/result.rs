//! From the result of an MCP call to the text and images that the model gets.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use crate::{
    message::Image,
    tools::{ToolOutput, image},
};

/// Images are costly, and stay in the conversation.
const MAX_IMAGES: usize = 4;

/// What the blocks of a result have given so far.
#[derive(Default)]
struct ResultContent {
    texts: Vec<String>,
    images: Vec<Image>,
}

/// Content that cannot be passed on leaves a note, so that the model knows of it.
pub fn to_output(result: &Value) -> ToolOutput {
    let blocks = result["content"].as_array().map_or(&[][..], Vec::as_slice);
    let mut content = ResultContent::default();
    for block in blocks {
        content.add_block(block);
    }
    let structured = &result["structuredContent"];
    if !structured.is_null() && !is_said_in_text(structured, blocks) {
        content.texts.push(structured.to_string());
    }
    ToolOutput {
        output: content.texts.join("\n"),
        failed: result["isError"] == true,
        images: content.images,
        ..ToolOutput::default()
    }
}

impl ResultContent {
    fn add_block(&mut self, block: &Value) {
        match text_of(&block["type"]) {
            "text" => self.texts.push(text_of(&block["text"]).to_owned()),
            "resource" => self.add_resource(&block["resource"]),
            "resource_link" => {
                let facts = ["uri", "name", "description"].map(|key| text_of(&block[key]));
                self.texts.push(facts.join(" ").trim().to_owned());
            }
            kind => match decode(&block["data"]) {
                Some(bytes) if Image::media_type(&bytes).is_some() => self.add_image(&bytes),
                _ => self.leave_out(block["mimeType"].as_str().unwrap_or(kind)),
            },
        }
    }

    fn add_resource(&mut self, resource: &Value) {
        let uri = text_of(&resource["uri"]);
        self.texts.push(say!(external_resource, uri));
        if let Some(text) = resource["text"].as_str() {
            return self.texts.push(text.to_owned());
        }
        let kind = resource["mimeType"].as_str().unwrap_or("blob");
        let Some(bytes) = decode(&resource["blob"]) else {
            return self.leave_out(kind);
        };
        if Image::media_type(&bytes).is_some() {
            return self.add_image(&bytes);
        }
        match String::from_utf8(bytes) {
            Ok(text) if !text.contains('\0') => self.texts.push(text),
            _ => self.leave_out(kind),
        }
    }

    fn add_image(&mut self, bytes: &[u8]) {
        if self.images.len() == MAX_IMAGES {
            let note = say!(external_image_past_limit, limit = MAX_IMAGES);
            return self.texts.push(note);
        }
        match image::check_size(&say!(image_of_server), bytes, bytes.len() as u64) {
            Ok(()) => self.images.extend(Image::from_bytes(bytes)),
            Err(reason) => {
                let advice = say!(image_ask_smaller);
                self.texts.push(format!("[{reason} {advice}]"));
            }
        }
    }

    fn leave_out(&mut self, kind: &str) {
        self.texts.push(say!(external_content_left_out, kind));
    }
}

/// The protocol asks servers to repeat structured content as text. It must be an object, so they
/// wrap a plain value, or the very blocks, in one field. Python's SDK also gives each item of a list
/// a block of its own.
fn is_said_in_text(structured: &Value, blocks: &[Value]) -> bool {
    let texts: Vec<&str> = blocks
        .iter()
        .filter_map(|block| block["text"].as_str())
        .collect();
    if texts.iter().any(|text| says(text, structured)) {
        return true;
    }
    let one_field = structured.as_object().filter(|fields| fields.len() == 1);
    let Some(wrapped) = one_field.and_then(|fields| fields.values().next()) else {
        return false;
    };
    if wrapped
        .as_array()
        .is_some_and(|items| !items.is_empty() && items == blocks)
    {
        return true;
    }
    if let Value::Array(items) = wrapped
        && !items.is_empty()
        && items.len() == texts.len()
        && texts.iter().zip(items).all(|(text, item)| says(text, item))
    {
        return true;
    }
    texts.iter().any(|text| says(text, wrapped))
}

fn says(text: &str, value: &Value) -> bool {
    value == text || serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *value)
}

fn decode(data: &Value) -> Option<Vec<u8>> {
    STANDARD.decode(data.as_str()?).ok()
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

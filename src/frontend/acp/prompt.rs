//! From the blocks of a prompt to what the user says.

use std::{path::PathBuf, sync::Arc};

use agent_client_protocol_schema::v1::{self as acp, ContentBlock, EmbeddedResourceResource};
use base64::{Engine, engine::general_purpose::STANDARD};
use reqwest::Url;

use super::outgoing::{invalid, quoted};
use crate::{
    blocking,
    frontend::input::MAX_TASK_BYTES,
    message::{Image, ImageLoad},
    protocol::Input,
    settings::{
        Settings,
        named_rules::{Deed, NamedRule},
    },
    text::{self, frames},
    tools::image,
    workspace::{self, Workspace},
};

const MAX_BLOCKS: usize = 1000;

/// A prompt, taken apart.
///
/// Only `words` can name a command, since what is attached may be anyone's text.
#[derive(Default)]
pub struct PromptParts {
    /// The text blocks, with the name of each resource in its place.
    pub words: String,
    /// The texts that came with the prompt, each in its frame.
    embedded: Vec<String>,
    /// Linked files. The session reads them, under the guards of any other read.
    files: Vec<String>,
    images: Vec<Image>,
    pub warnings: Vec<String>,
}

struct PromptReader {
    workspace: Arc<Workspace>,
    named_rules: Arc<Vec<NamedRule>>,
    draft: PromptParts,
    image_load: ImageLoad,
    ends_in_name: bool,
}

/// On another thread, since images and attached texts may be large.
pub async fn read(
    blocks: Vec<ContentBlock>,
    settings: &Settings,
) -> Result<PromptParts, acp::Error> {
    let reader = PromptReader {
        workspace: Arc::clone(&settings.workspace),
        named_rules: Arc::clone(&settings.permissions.named_rules),
        draft: PromptParts::default(),
        image_load: ImageLoad::default(),
        ends_in_name: false,
    };
    blocking::run(move || reader.read(blocks))
        .await
        .map_err(invalid)
}

impl PromptParts {
    pub fn has_attachments(&self) -> bool {
        !self.embedded.is_empty() || !self.files.is_empty() || !self.images.is_empty()
    }

    pub fn into_input(self) -> Input {
        let mut text = self.words;
        // Some vendors refuse an empty text beside an image.
        if text.trim().is_empty() {
            text = say!(only_images);
        }
        for embedded in self.embedded {
            text.push_str("\n\n");
            text.push_str(&embedded);
        }
        Input {
            text,
            images: self.images,
            files: self.files,
        }
    }
}

impl PromptReader {
    fn read(mut self, blocks: Vec<ContentBlock>) -> Result<PromptParts, String> {
        if blocks.len() > MAX_BLOCKS {
            return Err(format!(
                "the prompt has over {MAX_BLOCKS} blocks; attach less"
            ));
        }
        for block in blocks {
            match block {
                ContentBlock::Text(block) => self.add_words(&block.text, false),
                ContentBlock::Image(block) => self.add_image("an image", &block.data)?,
                ContentBlock::ResourceLink(link) => self.add_link(&link.uri),
                ContentBlock::Resource(block) => self.add_resource(block.resource)?,
                _ => return Err("zero takes text, images and resources, but no audio".into()),
            }
        }
        let draft = self.draft;
        if draft.words.trim().is_empty() && !draft.has_attachments() {
            return Err("the prompt is empty; write a task".into());
        }
        let embedded_bytes: usize = draft.embedded.iter().map(String::len).sum();
        if draft.words.len() + embedded_bytes > MAX_TASK_BYTES {
            let message = "the prompt is over 10 MiB; put the data in a file and name that";
            return Err(message.into());
        }
        Ok(draft)
    }

    /// Editors cut a sentence into blocks around each mention, with or without the spaces.
    fn add_words(&mut self, more: &str, is_name: bool) {
        let words = &mut self.draft.words;
        let would_join = words.ends_with(|c: char| !c.is_whitespace())
            && more.starts_with(|c: char| !c.is_whitespace());
        if would_join {
            words.push(if is_name || self.ends_in_name {
                ' '
            } else {
                '\n'
            });
        }
        words.push_str(more);
        self.ends_in_name = is_name;
    }

    /// Any other address is only named. The model can fetch it, if it may.
    fn add_link(&mut self, uri: &str) {
        self.add_name(uri);
        if let Some(path) = local_path(uri) {
            let mut path = path.to_string_lossy().into_owned();
            if let Some((_, lines)) = uri.split_once("#L") {
                path = format!("{path}#L{lines}");
            }
            if !self.draft.files.contains(&path) {
                self.draft.files.push(path);
            }
        }
    }

    /// A file goes by the name that the tools use, with the part that says which lines are meant.
    fn add_name(&mut self, uri: &str) -> String {
        let mut name = uri.to_owned();
        if let Some(path) = local_path(uri) {
            name = self.workspace.display(&path);
            if let Some((_, fragment)) = uri.split_once('#') {
                name = format!("{name}#{fragment}");
            }
        }
        self.add_words(&frames::defuse(&name), true);
        name
    }

    fn add_resource(&mut self, resource: EmbeddedResourceResource) -> Result<(), String> {
        match resource {
            EmbeddedResourceResource::TextResourceContents(resource) => {
                if let Some(name) = self.admit(&resource.uri) {
                    self.add_text(&name, &resource.text);
                }
            }
            EmbeddedResourceResource::BlobResourceContents(resource) => {
                if let Some(name) = self.admit(&resource.uri) {
                    self.add_blob(&name, &resource.blob)?;
                }
            }
            _ => return Err("a resource must have a text or a blob".into()),
        }
        Ok(())
    }

    /// Returns the resource's name, unless its content must not reach the model. An editor may
    /// attach whatever file is open, without being asked.
    fn admit(&mut self, uri: &str) -> Option<String> {
        let name = self.add_name(uri);
        if local_path(uri).is_some_and(|path| self.is_guarded(path)) {
            let name = quoted(&name);
            let warning = format!("{name} is not attached: deny_read or a Read rule covers it");
            self.draft.warnings.push(warning);
            return None;
        }
        Some(name)
    }

    fn is_guarded(&self, path: PathBuf) -> bool {
        let mut spellings = workspace::links_in(&path);
        spellings.push(workspace::resolve_or_keep(path));
        for path in &spellings {
            let mut guards = self.named_rules.iter().filter(|rule| rule.is_guard());
            if self.workspace.is_unreadable(path)
                || guards.any(|rule| rule.covers(Deed::Read(path)))
            {
                return true;
            }
        }
        false
    }

    fn add_text(&mut self, name: &str, content: &str) {
        let path = frames::attribute(name);
        self.draft.embedded.push(say!(attachment, path, content));
    }

    fn add_blob(&mut self, name: &str, base64: &str) -> Result<(), String> {
        let shown = quoted(name);
        let bytes = decode(&shown, base64)?;
        if Image::media_type(&bytes).is_some() {
            return self.add_image(&shown, base64);
        }
        let Some(charset) = text::Charset::detect(&bytes, true) else {
            return Err(format!(
                "{shown} is neither text nor an image; leave it out"
            ));
        };
        self.add_text(name, &charset.decode(&bytes));
        Ok(())
    }

    /// The bytes decide the type, since a wrong one would make a vendor refuse every later request.
    fn add_image(&mut self, name: &str, base64: &str) -> Result<(), String> {
        let bytes = decode(name, base64)?;
        let image =
            image::admit(&bytes, bytes.len() as u64).map_err(|why| format!("{name} {why}"))?;
        self.image_load.add(&image);
        if !self.image_load.fits() {
            let limit = ImageLoad::describe_limit();
            return Err(format!(
                "the images are past the limit of {limit}; attach fewer"
            ));
        }
        self.draft.images.push(image);
        Ok(())
    }
}

fn decode(name: &str, base64: &str) -> Result<Vec<u8>, String> {
    let unwrapped: String = base64.split_ascii_whitespace().collect();
    STANDARD
        .decode(unwrapped)
        .map_err(|why| format!("{name} is not base64: {why}"))
}

/// Some editors give a path where the protocol has a URI.
fn local_path(uri: &str) -> Option<PathBuf> {
    if uri.starts_with('/') {
        return Some(uri.into());
    }
    let url = Url::parse(uri).ok()?;
    if url.scheme() != "file" {
        return None;
    }
    url.to_file_path().ok()
}

//! Images in a conversation, and the limits on them.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize};

use super::Message;
use crate::text::grouped;

/// An image for the model, already encoded as every wire format wants it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub media_type: String,
    pub base64: String,
}

impl Image {
    /// The most bytes that an image may have. In base64 they are 5 MB, the lowest vendor's limit.
    pub const MAX_BYTES: u64 = 3_750_000;

    /// The type that a file's first bytes announce, if it is one that models accept.
    pub fn media_type(bytes: &[u8]) -> Option<&'static str> {
        if bytes.starts_with(b"\x89PNG") {
            return Some("image/png");
        }
        if bytes.starts_with(b"\xFF\xD8\xFF") {
            return Some("image/jpeg");
        }
        if bytes.starts_with(b"GIF87a") || bytes.starts_with(b"GIF89a") {
            return Some("image/gif");
        }
        // Four bytes of length lie between the two marks.
        if bytes.starts_with(b"RIFF") && bytes.get(8..12) == Some(b"WEBP") {
            return Some("image/webp");
        }
        None
    }

    /// `None` if the bytes are not an image that models accept.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Some(Self {
            media_type: Self::media_type(bytes)?.to_owned(),
            base64: STANDARD.encode(bytes),
        })
    }

    pub fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }
}

/// How many images a conversation holds, and how large they are together.
///
/// Every request carries them all, and vendors refuse one with over 100 images or over 32 MB. So
/// an image that does not fit is refused before it enters the conversation.
#[derive(Debug, Clone, Copy, Default)]
pub struct ImageLoad {
    count: usize,
    bytes: u64,
}

impl ImageLoad {
    pub const MAX_COUNT: usize = 100;
    /// In base64 they are 28 MB, which leaves room for the text.
    pub const MAX_BYTES: u64 = 21_000_000;

    pub fn of(messages: &[Message]) -> Self {
        let mut load = Self::default();
        for image in messages.iter().flat_map(Message::images) {
            load.add(image);
        }
        load
    }

    pub fn add(&mut self, image: &Image) {
        self.count += 1;
        self.bytes += base64::decoded_len_estimate(image.base64.len()) as u64;
    }

    pub fn fits(self) -> bool {
        self.count <= Self::MAX_COUNT && self.bytes <= Self::MAX_BYTES
    }

    /// For the user.
    pub fn describe_limit() -> String {
        let bytes = grouped(Self::MAX_BYTES);
        format!(
            "{} images and {bytes} bytes of them in one conversation",
            Self::MAX_COUNT
        )
    }
}

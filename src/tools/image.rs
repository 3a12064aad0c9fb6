//! Which images a result may hold.
//!
//! An image stays in the conversation, so one that a vendor refuses would spoil every later
//! request. The limits are the strictest vendor's, since a conversation may change its model.

use imagesize::ImageSize;

use super::output::ToolOutcome;
use crate::{message::Image, text};

const MAX_PIXELS_A_SIDE: usize = 8000;

/// Refuses the image called `name` if it is too large. `start` is all of its `size` bytes, or at
/// least `Image::MAX_BYTES` of them.
pub fn check_size(name: &str, start: &[u8], size: u64) -> ToolOutcome<()> {
    if let Some(ImageSize { width, height }) = excessive_dimensions(start) {
        let limit = MAX_PIXELS_A_SIDE;
        let reason = say!(image_too_many_pixels, name, width, height, limit);
        return Err(reason);
    }
    let limit = Image::MAX_BYTES;
    if size > limit {
        return Err(say!(image_too_many_bytes, name, size, limit));
    }
    Ok(())
}

/// An image that the user gives, of which `bytes` may be only the start. An error follows its name.
pub fn admit(bytes: &[u8], size: u64) -> Result<Image, String> {
    if size > Image::MAX_BYTES {
        let limit = text::grouped(Image::MAX_BYTES);
        return Err(format!("is over {limit} bytes; scale it down"));
    }
    let Some(loaded) = Image::from_bytes(bytes) else {
        return Err("is not a PNG, JPEG, GIF or WebP image; convert it".into());
    };
    if let Some(ImageSize { width, height }) = excessive_dimensions(bytes) {
        let limit = MAX_PIXELS_A_SIDE;
        return Err(format!(
            "has {width}x{height} pixels, and the limit is {limit} a side; scale it down"
        ));
    }
    Ok(loaded)
}

/// The dimensions of the image that begins with `start`, if it has too many pixels.
fn excessive_dimensions(start: &[u8]) -> Option<ImageSize> {
    let size = imagesize::blob_size(start).ok()?;
    (size.width.max(size.height) > MAX_PIXELS_A_SIDE).then_some(size)
}

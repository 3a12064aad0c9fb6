//! `read_file`: reads a page of any text file in bounded memory, a notebook or an image.

mod notebook;
mod page;

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    mem,
    path::PathBuf,
};

use serde::Deserialize;

use super::{
    image,
    output::{ToolOutcome, ToolOutput, Touched},
    paths,
    plan::{MAX_DIGESTED_BYTES, version_of},
    scope::Scope,
    tool::{Tool, path_argument, text_argument},
};
use crate::{
    files,
    message::Image,
    protocol::ToolKind,
    text::{self, Charset},
};
use page::{PageCollector, PageRequest};

pub const TOOL: Tool = Tool {
    name: "read_file",
    aliases: &["Read"],
    counterpart: None,
    kind: ToolKind::Read,
    is_offered: |_| true,
    subject: |arguments| text_argument(arguments, "path"),
    paths: path_argument,
    prepare: |call| call.defer(run),
};

/// How much of a file is read first, to tell its type, its encoding and its version.
pub const SAMPLE_BYTES: u64 = MAX_DIGESTED_BYTES + 1;
/// A parser's error may quote a long value.
const MAX_ERROR_BYTES: usize = 160;

#[derive(Deserialize)]
struct ReadArguments {
    path: String,
    offset: Option<f64>,
    limit: Option<f64>,
}

impl ReadArguments {
    fn page_request(&self, scope: &Scope) -> PageRequest {
        // Weak models fill optional numbers with 0.
        let first_line = self.offset.unwrap_or(1.0).max(1.0) as u64;
        let end_line = match self.limit {
            Some(limit) if limit >= 1.0 => first_line.saturating_add(limit as u64),
            _ => u64::MAX,
        };
        PageRequest {
            first_line,
            end_line,
            from_end: -self.offset.unwrap_or_default() as u64,
            room: scope.room(),
            is_numbered: scope.line_numbers,
        }
    }
}

/// An open file whose start has been read.
struct OpenFile {
    real: PathBuf,
    size: u64,
    /// At least the first `SAMPLE_BYTES`, or all of a smaller file.
    sample: Vec<u8>,
    /// Goes on after the sample.
    rest: File,
}

impl OpenFile {
    fn open(real: PathBuf) -> io::Result<Self> {
        let (mut rest, size) = files::open_regular(&real)?;
        let mut sample = Vec::with_capacity(size.min(SAMPLE_BYTES) as usize);
        rest.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample)?;
        Ok(Self {
            real,
            size,
            sample,
            rest,
        })
    }

    /// Makes the sample `length` bytes long, or all of a smaller file.
    fn read_up_to(&mut self, length: u64, scope: &Scope) -> ToolOutcome<()> {
        let missing = length.saturating_sub(self.sample.len() as u64);
        match self
            .rest
            .by_ref()
            .take(missing)
            .read_to_end(&mut self.sample)
        {
            Ok(_) => Ok(()),
            Err(error) => Err(paths::explain(&scope.workspace, &self.real, &error)),
        }
    }
}

fn run(arguments: ReadArguments, scope: &Scope) -> ToolOutcome<ToolOutput> {
    let real = paths::resolve(&scope.workspace, &arguments.path)?;
    let file = OpenFile::open(real.clone())
        .map_err(|error| paths::explain(&scope.workspace, &real, &error))?;
    let version = version_of(&real, &file.sample);
    let request = arguments.page_request(scope);
    let extension = real.extension().unwrap_or_default();
    let mut output = if Image::media_type(&file.sample).is_some() {
        read_image(file, scope)?
    } else if extension.eq_ignore_ascii_case("ipynb") && file.size > 0 {
        ToolOutput::text(read_notebook(file, request, scope)?)
    } else {
        ToolOutput::text(read_text(file, request, scope)?)
    };
    output.touched.push(Touched {
        path: real,
        version: Some(version),
    });
    Ok(output)
}

fn read_image(mut file: OpenFile, scope: &Scope) -> ToolOutcome<ToolOutput> {
    let path = scope.workspace.display(&file.real);
    file.read_up_to(Image::MAX_BYTES, scope)?;
    if let Err(reason) = image::check_size(&path, &file.sample, file.size) {
        return Err(format!("{reason} {}", say!(image_shrink)));
    }
    let mut output = ToolOutput::text(say!(image_read, path));
    output.images.extend(Image::from_bytes(&file.sample));
    Ok(output)
}

/// A notebook that cannot be shown as cells is shown as it is stored, so that it can be mended.
fn read_notebook(
    mut file: OpenFile,
    mut request: PageRequest,
    scope: &Scope,
) -> ToolOutcome<String> {
    let cells = if file.size > notebook::MAX_BYTES {
        Err(say!(notebook_too_large, limit = notebook::MAX_BYTES))
    } else {
        file.read_up_to(notebook::MAX_BYTES, scope)?;
        notebook::render(&file.sample).map_err(|error| {
            let error = text::one_line(&error.to_string(), MAX_ERROR_BYTES);
            say!(notebook_invalid, error)
        })
    };
    let note = match &cells {
        Ok(_) => say!(notebook_editing),
        Err(cause) => cause.clone(),
    };
    request.room -= note.len().min(request.room / 2);
    let shown = if let Ok(cells) = cells {
        // Numbers would pass for those of the file's own lines, which a search gives.
        request.is_numbered = false;
        let mut page = PageCollector::new(request.in_text_of(cells.lines().count() as u64));
        page.push(&cells);
        show(&page, &scope.workspace.display(&file.real))?
    } else {
        read_text(file, request, scope)?
    };
    Ok(format!("{note}\n{shown}"))
}

fn read_text(mut file: OpenFile, request: PageRequest, scope: &Scope) -> ToolOutcome<String> {
    let path = scope.workspace.display(&file.real);
    let is_whole = file.sample.len() as u64 >= file.size;
    let Some(charset) = Charset::detect(&file.sample, is_whole) else {
        return Err(say!(file_binary, path, size = file.size));
    };
    let page = read_page(&mut file, charset, request)
        .map_err(|error| paths::explain(&scope.workspace, &file.real, &error))?;
    show(&page, &path)
}

/// Lines that are counted from the end take two passes, so that no more than a page is ever held.
fn read_page(
    file: &mut OpenFile,
    charset: Charset,
    mut request: PageRequest,
) -> io::Result<PageCollector> {
    if request.from_end > 0 {
        let mut counter = PageCollector::new(PageRequest {
            first_line: u64::MAX,
            end_line: u64::MAX,
            ..request
        });
        counter.fill(charset, file.sample.clone(), &file.rest)?;
        file.rest.seek(SeekFrom::Start(file.sample.len() as u64))?;
        request = request.in_text_of(counter.line_count());
    }
    let mut page = PageCollector::new(request);
    page.fill(charset, mem::take(&mut file.sample), &file.rest)?;
    Ok(page)
}

fn show(page: &PageCollector, path: &str) -> ToolOutcome<String> {
    if page.is_empty() {
        return match page.line_count() {
            0 => Ok(say!(file_empty)),
            lines => Err(say!(offset_past_end, path, lines)),
        };
    }
    let mut output = page.render();
    // Control characters are removed from every result. An edit that is copied from this one
    // would lose them.
    if output.contains(|c| text::is_unprintable(c) && c != '\r') {
        output.push('\n');
        output += &say!(controls_removed);
    }
    Ok(output)
}

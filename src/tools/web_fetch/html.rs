//! HTML as readable text.
//!
//! A parser that follows the standard needs quadratic time for deep nesting, and quadratic memory
//! for unclosed formatting. So `html2text` never sees the page itself, only an `FlatPage` of it.

use reqwest::Url;

use super::{
    is_web,
    tags::{Tag, Token, Tokens},
};

const MAX_DEPTH: usize = 12;
const MAX_ELEMENTS: usize = 100_000;
const MAX_OUTLINE_BYTES: usize = 6 << 20;
const MAX_LINK_BYTES: usize = 1000;
/// So wide that a paragraph is one line.
const WIDTH: usize = 4000;

const CONTAINERS: [&str; 4] = ["ul", "ol", "dl", "blockquote"];
/// These hold only text.
const LEAVES: [&str; 7] = ["pre", "h1", "h2", "h3", "h4", "h5", "h6"];
/// Each of these starts and ends a paragraph.
const BLOCKS: [&str; 20] = [
    "address",
    "article",
    "aside",
    "caption",
    "details",
    "div",
    "fieldset",
    "figcaption",
    "figure",
    "footer",
    "form",
    "header",
    "hr",
    "main",
    "nav",
    "p",
    "section",
    "summary",
    "table",
    "title",
];

pub struct Rendered {
    pub text: String,
    pub is_whole: bool,
}

/// Links are resolved against `url`.
pub fn render(html: &str, url: &Url) -> Result<Rendered, html2text::Error> {
    let mut outline = FlatPage::new(url);
    let mut tokens = Tokens::new(html);
    while !outline.is_full()
        && let Some(token) = tokens.next()
    {
        match token {
            Token::Text(text) => outline.add_text(text),
            Token::Open(tag) => outline.open(&tag),
            Token::Close(name) => outline.close(&name),
        }
    }
    let text = html2text::config::plain_no_decorate()
        .allow_width_overflow()
        .string_from_read(outline.html.as_bytes(), WIDTH)?;
    Ok(Rendered {
        text,
        is_whole: !outline.is_full(),
    })
}

/// A page rewritten as HTML that is shallow, bounded and free of inline elements.
///
/// Links, code and table cells become text in the manner of Markdown. Past `MAX_DEPTH` the text is
/// kept and only its indentation is lost.
struct FlatPage {
    html: String,
    base: Url,
    /// The containers that are open, and then at most one leaf.
    open: Vec<String>,
    elements: usize,
    /// What the next text must be set apart by. Waiting for text leaves out what would be empty.
    gap: Option<&'static str>,
    /// Whether the present paragraph, item or row has text yet.
    has_text: bool,
    /// Whether a list has opened, and no item of it yet.
    lacks_item: bool,
    is_in_cell: bool,
    link: Option<OpenAnchor>,
}

struct OpenAnchor {
    href: String,
    has_text: bool,
}

impl FlatPage {
    fn new(url: &Url) -> Self {
        Self {
            html: String::new(),
            base: url.clone(),
            open: Vec::new(),
            elements: 0,
            gap: None,
            has_text: false,
            lacks_item: false,
            is_in_cell: false,
            link: None,
        }
    }

    fn is_full(&self) -> bool {
        self.elements > MAX_ELEMENTS || self.html.len() > MAX_OUTLINE_BYTES
    }

    fn innermost(&self) -> &str {
        self.open.last().map_or("", String::as_str)
    }

    fn is_in_pre(&self) -> bool {
        self.innermost() == "pre"
    }

    fn is_in_leaf(&self) -> bool {
        LEAVES.contains(&self.innermost())
    }

    fn add_text(&mut self, text: &str) {
        if self.is_in_pre() {
            // A line costs the renderer as much as an element does.
            for line in text.split_inclusive('\n') {
                if self.elements > MAX_ELEMENTS {
                    break;
                }
                self.elements += usize::from(line.ends_with('\n'));
                self.html.push_str(&line.replace('<', "&lt;"));
            }
            return;
        }
        if !text.trim().is_empty() {
            self.start_text();
        }
        self.html.push_str(&text.replace('<', "&lt;"));
    }

    fn start_text(&mut self) {
        self.enter_item();
        if let Some(gap) = self.gap.take()
            && self.has_text
        {
            self.elements += 1;
            self.html.push_str(gap);
        }
        self.has_text = true;
        if let Some(link) = &mut self.link
            && !link.has_text
        {
            link.has_text = true;
            self.html.push('[');
        }
    }

    fn add_markup(&mut self, markup: &str) {
        self.elements += 1;
        self.html.push_str(markup);
        self.gap = None;
        self.has_text = false;
        self.lacks_item = false;
    }

    fn open(&mut self, tag: &Tag<'_>) {
        let name = tag.name.as_str();
        match name {
            "br" if self.is_in_pre() => self.add_text("\n"),
            _ if self.is_in_pre() => {}
            "a" => self.open_link(tag),
            "base" => self.set_base(tag),
            "code" => self.add_text("`"),
            "img" => self.add_text(tag.attribute("alt").unwrap_or_default()),
            "sup" => self.add_text("^"),
            "option" | "button" | "label" => self.add_text(" "),
            _ if self.is_in_leaf() && !is_structure(name) => self.separate_words(name),
            "br" | "tr" => self.gap = Some("<br>"),
            "td" | "th" => self.open_cell(),
            "li" | "dt" | "dd" => self.open_item(name),
            _ if is_structure(name) => self.open_structure(tag),
            _ if BLOCKS.contains(&name) => self.end_paragraph(),
            _ => {}
        }
    }

    fn close(&mut self, name: &str) {
        if let Some(position) = self.open.iter().rposition(|open| open == name) {
            self.close_from(position);
            return;
        }
        match name {
            "div" if self.is_in_pre() && !self.html.ends_with('\n') => self.add_text("\n"),
            _ if self.is_in_pre() => {}
            "a" => self.close_link(),
            "code" => self.add_text("`"),
            _ if self.is_in_leaf() => self.separate_words(name),
            "td" | "th" => self.is_in_cell = false,
            "table" => {
                self.is_in_cell = false;
                self.end_paragraph();
            }
            _ if BLOCKS.contains(&name) || is_structure(name) => self.end_paragraph(),
            _ => {}
        }
    }

    fn separate_words(&mut self, name: &str) {
        if name == "br" || BLOCKS.contains(&name) {
            self.add_text(" ");
        }
    }

    /// A row stays on one line, though its cells hold paragraphs.
    fn end_paragraph(&mut self) {
        if self.is_in_cell {
            self.add_text(" ");
        } else {
            self.gap = Some("<p>");
        }
    }

    fn open_cell(&mut self) {
        self.is_in_cell = true;
        self.add_text(" | ");
    }

    /// Items close one another only in their own kind of list. Elsewhere they would nest.
    fn open_item(&mut self, name: &str) {
        match (name, self.innermost()) {
            ("li", "ul" | "ol") | ("dt" | "dd", "dl") => self.add_markup(&format!("<{name}>")),
            _ => self.gap = Some("<br>"),
        }
    }

    fn open_structure(&mut self, tag: &Tag<'_>) {
        if self.is_in_leaf() {
            self.close_from(self.open.len() - 1);
        }
        let name = &tag.name;
        if self.open.len() >= MAX_DEPTH && CONTAINERS.contains(&name.as_str()) {
            self.end_paragraph();
            return;
        }
        self.enter_item();
        let start: Option<u16> = tag.attribute("start").and_then(|start| start.parse().ok());
        match start {
            Some(start) => self.add_markup(&format!("<{name} start={start}>")),
            None => self.add_markup(&format!("<{name}>")),
        }
        self.open.push(name.clone());
        self.lacks_item = matches!(name.as_str(), "ul" | "ol" | "dl");
    }

    /// The renderer drops what a list holds outside its items.
    fn enter_item(&mut self) {
        if self.lacks_item {
            self.open_item(if self.innermost() == "dl" { "dd" } else { "li" });
        }
    }

    fn close_from(&mut self, position: usize) {
        for name in self.open.split_off(position).into_iter().rev() {
            self.add_markup(&format!("</{name}>"));
        }
    }

    fn set_base(&mut self, tag: &Tag<'_>) {
        if let Some(base) = tag.attribute("href").and_then(|href| self.resolve(href)) {
            self.base = base;
        }
    }

    fn resolve(&self, href: &str) -> Option<Url> {
        let url = self.base.join(href).ok().filter(is_web)?;
        (url.as_str().len() <= MAX_LINK_BYTES).then_some(url)
    }

    fn open_link(&mut self, tag: &Tag<'_>) {
        self.close_link();
        // A link within the page leads to nothing new.
        if let Some(href) = tag.attribute("href")
            && !href.starts_with('#')
        {
            self.link = Some(OpenAnchor {
                href: href.to_owned(),
                has_text: false,
            });
        }
    }

    fn close_link(&mut self) {
        let Some(link) = self.link.take().filter(|link| link.has_text) else {
            return;
        };
        self.html.push(']');
        if let Some(url) = self.resolve(&link.href) {
            let url = url.as_str().replace('<', "&lt;");
            self.html.push_str(&format!("({url})"));
        }
    }
}

fn is_structure(name: &str) -> bool {
    CONTAINERS.contains(&name) || LEAVES.contains(&name)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn text_of(html: &str) -> String {
        let url = Url::parse("https://a.example/docs/page").unwrap();
        render(html, &url).unwrap().text
    }

    #[test]
    fn a_page_reads_like_markdown() {
        let html = "<!doctype html><script>if (a<b) x('</p>')</script><!-- <p>no -->\
            <h1>A &amp; B</h1><div><p title='a>b'>See <a href=../x?a=1&amp;b=2>this</a>, \
            <code>1 < 2</code>.</div><ol start=3><li>one<li><p>two</ol>\
            <pre><code>if a:\n    <b>b</b></code></pre>\
            <table><tr><th>K<th>V<tr><td><p>k</td><td>v</table>";
        let expected = "# A & B\n\nSee [this](https://a.example/x?a=1&b=2), `1 < 2`.\n3. one\n\
            4. two\n\nif a:\n    b\n| K | V\n| k | v\n";
        assert_eq!(
            text_of(html).replace("\n\n", "\n"),
            expected.replace("\n\n", "\n")
        );
    }

    #[test]
    fn deep_nesting_keeps_its_text() {
        for opening in [
            "<div>",
            "<ul><li>",
            "<li><dd>",
            "<b id=1><p>",
            "<table><td>",
        ] {
            let html = opening.repeat(20_000) + "BOTTOM";
            assert!(text_of(&html).contains("BOTTOM"), "{opening}");
        }
    }

    #[test]
    fn a_page_with_too_many_elements_is_marked_as_cut() {
        let url = Url::parse("https://a.example/").unwrap();
        let html = format!("<pre>{}", "\n".repeat(2 * MAX_ELEMENTS));
        assert!(!render(&html, &url).unwrap().is_whole);
    }

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn no_order_of_tags_loses_text(
            pieces in prop::collection::vec(
                "(</?(ul|ol|dl|li|dt|dd|pre|h2|p|td|tr|table|a href=x|blockquote|br)>|word)",
                0..40,
            )
        ) {
            let html = pieces.concat();
            prop_assert_eq!(text_of(&html).matches("word").count(), html.matches("word").count());
        }
    }
}

//! `duplicate`: passages that the model would get twice while it works on one file.

use std::collections::{HashMap, HashSet};

use super::{
    Code, Finding,
    documents::{AgentDocument, Reach},
    scopes,
    tree::{self, Tree},
};

/// Shorter texts repeat by chance, as labels do.
const MIN_BYTES: usize = 60;
/// A reference repeats an item under each entry that it applies to, and means to.
const MIN_BYTES_OF_OWN_ITEMS: usize = 300;
/// How many earlier copies in one folder's files a passage is compared with.
const MAX_COPIES: usize = 8;

#[derive(Clone, Copy)]
struct Occurrence {
    document: usize,
    line: usize,
}

/// Passages in a row that all repeat one file. They make one finding.
struct Repeat {
    line: usize,
    first: Occurrence,
    bytes: usize,
    is_in_list: bool,
}

struct Finder<'a> {
    documents: Vec<(&'a AgentDocument, &'a Reach)>,
    tree: &'a Tree<'a>,
    /// By the folder that a file applies in, and the passage's text.
    seen: HashMap<(&'a str, &'a str), Vec<Occurrence>>,
    meetings: HashMap<(usize, usize), bool>,
}

pub fn find(all: &[AgentDocument], tree: &Tree<'_>) -> Vec<Finding> {
    let mut documents = Vec::new();
    for document in all {
        documents.extend(document.reach.as_ref().map(|reach| (document, reach)));
    }
    // The copy that applies more widely counts as the first.
    documents.sort_by_key(|(_, reach)| (reach.folder.len(), reach.globs.is_some()));
    let mut finder = Finder {
        documents: documents.clone(),
        tree,
        seen: HashMap::new(),
        meetings: HashMap::new(),
    };
    let mut whole_texts = HashSet::new();
    let mut findings = Vec::new();
    for (index, (document, reach)) in documents.iter().enumerate() {
        // A text that several files have is sent once.
        let text = document.text.trim();
        let mut above = tree::folders_up_from(&reach.folder);
        if above.any(|folder| whole_texts.contains(&(folder, text))) {
            continue;
        }
        whole_texts.insert((reach.folder.as_str(), text));
        for repeat in finder.repeats_in(index) {
            let repeats_own_items = repeat.is_in_list && repeat.first.document == index;
            let min_bytes = if repeats_own_items {
                MIN_BYTES_OF_OWN_ITEMS
            } else {
                MIN_BYTES
            };
            if repeat.bytes >= min_bytes {
                let (first, _) = documents[repeat.first.document];
                let message = format!(
                    "the model already gets this passage from {}:{}",
                    first.label, repeat.first.line
                );
                findings.push(document.finding(repeat.line, Code::Duplicate, message));
            }
        }
    }
    findings
}

impl Finder<'_> {
    fn repeats_in(&mut self, index: usize) -> Vec<Repeat> {
        let (document, reach) = self.documents[index];
        let mut repeats = Vec::new();
        let mut open: Option<Repeat> = None;
        for passage in &document.outline.passages {
            let first = self.earlier_copy(&passage.text, index);
            let source = first.map(|first| first.document);
            repeats.extend(open.take_if(|repeat| Some(repeat.first.document) != source));
            if let Some(first) = first {
                let repeat = open.get_or_insert(Repeat {
                    line: passage.line,
                    first,
                    bytes: 0,
                    is_in_list: passage.is_item,
                });
                repeat.bytes += passage.text.len();
                continue;
            }
            let copies = self.seen.entry((&reach.folder, &passage.text)).or_default();
            if copies.len() < MAX_COPIES {
                copies.push(Occurrence {
                    document: index,
                    line: passage.line,
                });
            }
        }
        repeats.extend(open);
        repeats
    }

    fn earlier_copy(&mut self, text: &str, index: usize) -> Option<Occurrence> {
        let (_, reach) = self.documents[index];
        let mut copies: Vec<Occurrence> = Vec::new();
        for folder in tree::folders_up_from(&reach.folder) {
            copies.extend(self.seen.get(&(folder, text)).into_iter().flatten());
        }
        copies
            .into_iter()
            .find(|copy| self.meet(copy.document, index))
    }

    /// Whether some file falls under both. The folder of `outer` holds that of `inner`.
    fn meet(&mut self, outer: usize, inner: usize) -> bool {
        let (_, outer_reach) = self.documents[outer];
        let (_, inner_reach) = self.documents[inner];
        let Some(outer_globs) = &outer_reach.globs else {
            return true;
        };
        let tree = self.tree;
        *self.meetings.entry((outer, inner)).or_insert_with(|| {
            let mut paths: Box<dyn Iterator<Item = &String>> = match &inner_reach.globs {
                Some(globs) => Box::new(scopes::matches(globs, &inner_reach.folder, tree)),
                None => Box::new(tree.below(&inner_reach.folder).iter()),
            };
            paths.any(|path| outer_globs.matches(&tree.workspace.root.join(path)))
        })
    }
}

//! Markdown that must stay under a size: whole rows are dropped, the mildest first, and counted.

/// Each section keeps this many before any gets more, so that a flood of reds hides no crash.
const FAIR_SHARE: usize = 3;
/// Reserved for the line that counts what was dropped.
const OMISSION_BYTES: usize = 64;

pub struct Section {
    pub opening: String,
    /// Worst first, a line or a block each.
    pub items: Vec<String>,
    pub closing: &'static str,
}

impl Section {
    pub fn plain(opening: impl Into<String>, items: Vec<String>) -> Self {
        Self { opening: opening.into(), items, closing: "" }
    }

    /// `summary` is HTML, so it must hold nobody else's text.
    pub fn folded(summary: &str, opening: &str, items: Vec<String>) -> Self {
        Self {
            opening: format!("<details><summary>{summary}</summary>\n\n{opening}"),
            items,
            closing: "\n</details>\n",
        }
    }
}

/// `sections` come in order of importance; empty ones are left out.
pub fn fit(heading: &str, mut sections: Vec<Section>, limit: usize) -> String {
    sections.retain(|section| !section.items.is_empty());
    let frames: usize =
        sections.iter().map(|section| section.opening.len() + section.closing.len() + OMISSION_BYTES).sum();
    let mut room = limit.saturating_sub(heading.len() + frames);
    let mut kept = vec![0; sections.len()];
    for most in [FAIR_SHARE, usize::MAX] {
        for (section, kept) in sections.iter().zip(&mut kept) {
            while let Some(item) = section.items.get(*kept).filter(|item| *kept < most && item.len() < room) {
                room -= item.len() + 1;
                *kept += 1;
            }
        }
    }
    let mut text = heading.to_owned();
    for (section, kept) in sections.iter().zip(kept) {
        text += &format!("\n{}", section.opening);
        section.items[..kept].iter().for_each(|item| text += &format!("{item}\n"));
        if kept < section.items.len() {
            text += &format!("\n… and {} more, left out for size.\n", section.items.len() - kept);
        }
        text += section.closing;
    }
    text
}

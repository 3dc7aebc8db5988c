//! A differential flame graph, as an SVG with no script. Widths are the head's time, and red is what it added.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::results::Cause;
use crate::system::text_safety::one_line;

const WIDTH: f64 = 1200.0;
const ROW: usize = 18;
const HEADING: usize = 46;
const LETTER_WIDTH: f64 = 7.3;
const DEEPEST: usize = 100;
/// How a file is told from somebody else's.
pub const START: &str = r#"<svg xmlns="http://www.w3.org/2000/svg" class="bench-gate""#;

#[derive(Default)]
struct Node<'a> {
    base: f64,
    head: f64,
    callees: BTreeMap<&'a str, Node<'a>>,
}

pub fn svg(cause: &Cause) -> String {
    let mut root = Node::default();
    for stack in &cause.stacks {
        let mut node = &mut root;
        for function in stack.functions.iter().take(DEEPEST) {
            (node.base, node.head) = (node.base + stack.base, node.head + stack.head);
            node = node.callees.entry(function).or_default();
        }
        (node.base, node.head) = (node.base + stack.base, node.head + stack.head);
    }
    let mut boxes = String::new();
    let height = HEADING + ROW * draw(&mut boxes, ("all", &root), &root, 0.0, 0);
    format!(
        "{START} viewBox=\"0 0 {WIDTH} {height}\" font-family=\"monospace\" font-size=\"12\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n<text x=\"4\" y=\"17\" font-size=\"15\">{}</text>\n\
         <text x=\"4\" y=\"36\">Width is time in this change. Red takes longer than in the base for equal work, and blue less long.</text>\n\
         {boxes}</svg>\n",
        text(&cause.metric)
    )
}

/// Returns the rows that it and its callees reach down to.
fn draw(out: &mut String, (name, node): (&str, &Node), root: &Node, mut x: f64, depth: usize) -> usize {
    let width = WIDTH * node.head / root.head;
    if !(0.5..=WIDTH + 1.0).contains(&width) {
        return depth;
    }
    let (added, y) = (node.head - node.base, HEADING + ROW * depth);
    let pale = 235.0 - 135.0 * (added / (root.head - root.base)).abs().min(1.0);
    let fill = if added > 0.0 { format!("245,{pale:.0},{pale:.0}") } else { format!("{pale:.0},{pale:.0},245") };
    let label: String = name.chars().take(((width - 6.0) / LETTER_WIDTH) as usize).collect();
    let _ = writeln!(
        out,
        "<g><title>{}: {:+.1}% of the base's time</title><rect x=\"{x:.1}\" y=\"{y}\" width=\"{width:.1}\" height=\"{ROW}\" \
         fill=\"rgb({fill})\" stroke=\"white\"/><text x=\"{:.1}\" y=\"{}\">{}</text></g>",
        text(name),
        100.0 * added / root.base,
        x + 3.0,
        y + 13,
        text(&label)
    );
    let callee = |(name, callee): (&&str, &Node)| {
        let reached = draw(out, (name, callee), root, x, depth + 1);
        x += WIDTH * callee.head / root.head;
        reached
    };
    node.callees.iter().map(callee).max().unwrap_or(0).max(depth + 1)
}

fn text(text: &str) -> String {
    one_line(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

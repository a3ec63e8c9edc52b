//! DOT and Mermaid, which leave the layout to their readers. Nodes are numbered, so a name appears only in a label.

use std::fmt::Write;

use super::svg::SHADE;
use super::{Diagram, Mark, Node, lines};
use crate::wording::bar;

fn bar_lines(node: &Node) -> impl Iterator<Item = String> {
    node.bars
        .iter()
        .map(|(state, p)| format!("{p:.3} {} {}", lines(state).join(" "), bar(*p, 10)).trim_end().to_owned())
}

/// Graphviz reads backslashes and HTML entities even in a quoted string.
fn dot_text(line: &str) -> String {
    line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}

/// Mermaid reads Markdown, HTML, maths and icons in a label, so only letters and digits are written as they are.
fn mermaid_text(line: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || c == ' ' || ('█'..='▏').contains(&c);
    line.chars().map(|c| if is_plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) }).collect()
}

impl Diagram {
    /// For Graphviz.
    pub fn dot(&self) -> String {
        let mut dot = String::from("digraph {\n");
        if !self.layered {
            dot += "  layout=neato; overlap=false; splines=true;\n";
        }
        dot += "  node [shape=box, style=rounded, fontname=Helvetica];\n";
        for (id, node) in self.nodes.iter().enumerate() {
            let mut label = lines(&node.label).iter().map(|line| dot_text(line)).collect::<Vec<_>>().join("\\n");
            if !node.bars.is_empty() {
                label += "\\n";
                bar_lines(node).for_each(|line| label += &(dot_text(&line) + "\\l"));
            }
            let _ = match (node.mark, node.shaded) {
                (Mark::Given, _) => {
                    writeln!(dot, "  n{id} [shape=point, style=filled, width=0.14, xlabel=\"{label}\"];")
                }
                (Mark::Factor, _) => {
                    writeln!(
                        dot,
                        "  n{id} [style=filled, fillcolor=black, width=0.14, height=0.14, label=\"\", xlabel=\"{label}\"];"
                    )
                }
                (Mark::Separator, _) => {
                    writeln!(dot, "  n{id} [style=solid, fontsize=10, height=0.25, label=\"{label}\"];")
                }
                (Mark::Variable, true) => {
                    writeln!(dot, "  n{id} [style=\"rounded,filled\", fillcolor=\"{SHADE}\", label=\"{label}\"];")
                }
                (Mark::Variable, false) => writeln!(dot, "  n{id} [label=\"{label}\"];"),
            };
        }
        for edge in &self.edges {
            let _ =
                writeln!(dot, "  n{} -> n{}{};", edge.from, edge.to, if edge.directed { "" } else { " [dir=none]" });
        }
        dot + "}\n"
    }

    /// For Mermaid.
    pub fn mermaid(&self) -> String {
        let mut chart = String::from("flowchart TD\n");
        for (id, node) in self.nodes.iter().enumerate() {
            let text = lines(&node.label).into_iter().chain(bar_lines(node)).map(|line| mermaid_text(&line));
            let label = text.collect::<Vec<_>>().join("<br/>");
            let _ = match node.mark {
                Mark::Given => writeln!(chart, "  n{id}[\"{label}<br/>●\"]:::bare"),
                Mark::Factor => writeln!(chart, "  n{id}[\"■ {label}\"]:::bare"),
                Mark::Separator => writeln!(chart, "  n{id}[\"{label} \"]"),
                Mark::Variable => {
                    writeln!(chart, "  n{id}(\"{label} \"){}", if node.shaded { ":::observed" } else { "" })
                }
            };
        }
        for edge in &self.edges {
            let _ = writeln!(chart, "  n{} {} n{}", edge.from, if edge.directed { "-->" } else { "---" }, edge.to);
        }
        chart + &format!("  classDef bare fill:none,stroke:none\n  classDef observed fill:{SHADE}\n")
    }
}

//! DOT and Mermaid, which leave the layout to their readers. Nodes are numbered, so a name appears only in a label.

use std::fmt::Write;

use super::SHADE;
use super::{Diagram, Mark, Node, lines};
use crate::wording::{Probability, bar};

fn bar_lines(node: &Node) -> impl Iterator<Item = String> {
    node.bars.iter().map(|(state, p)| {
        format!("{:.3} {} {}", Probability(*p), lines(state).join(" "), bar(*p, 10)).trim_end().to_owned()
    })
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

fn dot_label(label: &str) -> String {
    lines(label).iter().map(|line| dot_text(line)).collect::<Vec<_>>().join("\\n")
}

fn mermaid_label(label: &str) -> String {
    lines(label).iter().map(|line| mermaid_text(line)).collect::<Vec<_>>().join("<br/>")
}

/// One line of nested groups.
enum Nesting<'a> {
    /// A group's number and label.
    Open(usize, &'a str),
    Node(usize),
    Close,
}

impl Diagram {
    /// Each line with its depth. Groups can only nest, so where plates cross, the smaller has a second box inside the larger.
    fn nesting(&self) -> Vec<(usize, Nesting<'_>)> {
        let mut members: Vec<_> = (0..self.nodes.len()).map(|node| (self.plates_of(node), node)).collect();
        members.retain(|(plates, _)| !plates.is_empty());
        members.sort();
        let (mut lines, mut open) = (Vec::new(), &[][..]);
        for (plates, node) in &members {
            let shared = open.iter().zip(plates).take_while(|(a, b)| a == b).count();
            lines.extend((shared..open.len()).rev().map(|depth| (depth, Nesting::Close)));
            for (depth, &plate) in plates.iter().enumerate().skip(shared) {
                lines.push((depth, Nesting::Open(lines.len(), &self.plates[plate].label)));
            }
            lines.push((plates.len(), Nesting::Node(*node)));
            open = plates;
        }
        lines.extend((0..open.len()).rev().map(|depth| (depth, Nesting::Close)));
        lines
    }

    /// For Graphviz.
    pub fn dot(&self) -> String {
        let mut dot = String::from("digraph {\n");
        // Only the layered engine keeps other nodes out of a cluster.
        if !self.layered && self.plates.is_empty() {
            dot += "  layout=neato; overlap=false; splines=true;\n";
        }
        dot += "  node [shape=box, style=rounded, fontname=Helvetica];\n";
        for (id, node) in self.nodes.iter().enumerate() {
            let mut label = dot_label(&node.label);
            if !node.bars.is_empty() {
                label += "\\n";
                bar_lines(node).for_each(|line| label += &(dot_text(&line) + "\\l"));
            }
            let pen = if node.bold { "penwidth=3, " } else { "" };
            let _ = match (node.mark, node.fill()) {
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
                (Mark::Utility, _) => writeln!(dot, "  n{id} [shape=diamond, style=solid, label=\"{label}\"];"),
                (Mark::Decision, Some(fill)) => {
                    writeln!(dot, "  n{id} [{pen}style=filled, fillcolor=\"{fill}\", label=\"{label}\"];")
                }
                (Mark::Decision, None) => writeln!(dot, "  n{id} [{pen}style=solid, label=\"{label}\"];"),
                (Mark::Variable, Some(fill)) => {
                    writeln!(dot, "  n{id} [{pen}style=\"rounded,filled\", fillcolor=\"{fill}\", label=\"{label}\"];")
                }
                (Mark::Variable, None) => writeln!(dot, "  n{id} [{pen}label=\"{label}\"];"),
            };
        }
        for (depth, line) in self.nesting() {
            dot += &"  ".repeat(depth + 1);
            let _ = match line {
                Nesting::Open(id, label) => {
                    let look = "labelloc=b; labeljust=r; margin=16; color=gray50; fontname=Helvetica; fontsize=11;";
                    writeln!(dot, "subgraph cluster{id} {{ label=\"{}\"; {look}", dot_label(label))
                }
                Nesting::Node(id) => writeln!(dot, "n{id};"),
                Nesting::Close => writeln!(dot, "}}"),
            };
        }
        for edge in &self.edges {
            let label = format!("label=\" {}\", fontname=Helvetica, fontsize=11", dot_label(&edge.label));
            let mut attributes = Vec::new();
            attributes.extend((!edge.directed).then_some("dir=none"));
            attributes.extend(self.informs(edge).then_some("style=dashed"));
            attributes.extend((!edge.label.is_empty()).then_some(label.as_str()));
            let look = if attributes.is_empty() { String::new() } else { format!(" [{}]", attributes.join(", ")) };
            let _ = writeln!(dot, "  n{} -> n{}{look};", edge.from, edge.to);
        }
        dot + "}\n"
    }

    /// For Mermaid.
    pub fn mermaid(&self) -> String {
        let mut chart = String::from("flowchart TD\n");
        for (id, node) in self.nodes.iter().enumerate() {
            let text = lines(&node.label).into_iter().chain(bar_lines(node)).map(|line| mermaid_text(&line));
            let label = text.collect::<Vec<_>>().join("<br/>");
            let class = if node.shaded { ":::observed" } else { "" };
            let _ = match node.mark {
                Mark::Given => writeln!(chart, "  n{id}[\"{label}<br/>●\"]:::bare"),
                Mark::Factor => writeln!(chart, "  n{id}[\"■ {label}\"]:::bare"),
                Mark::Separator => writeln!(chart, "  n{id}[\"{label} \"]"),
                Mark::Variable => writeln!(chart, "  n{id}(\"{label} \"){class}"),
                Mark::Decision => writeln!(chart, "  n{id}[\"{label} \"]{class}"),
                Mark::Utility => writeln!(chart, "  n{id}{{\"{label} \"}}"),
            };
        }
        for (depth, line) in self.nesting() {
            chart += &"  ".repeat(depth + 1);
            let _ = match line {
                Nesting::Open(id, label) => writeln!(chart, "subgraph p{id} [\"{} \"]", mermaid_label(label)),
                Nesting::Node(id) => writeln!(chart, "n{id}"),
                Nesting::Close => writeln!(chart, "end"),
            };
        }
        for edge in &self.edges {
            let label =
                if edge.label.is_empty() { String::new() } else { format!("|\"{}\"|", mermaid_label(&edge.label)) };
            let line = match (edge.directed, self.informs(edge)) {
                (true, true) => "-.->",
                (true, false) => "-->",
                (false, _) => "---",
            };
            let _ = writeln!(chart, "  n{} {line}{label} n{}", edge.from, edge.to);
        }
        for (id, node) in self.nodes.iter().enumerate() {
            if let (Some(_), Some(fill)) = (node.tint, node.fill()) {
                let _ = writeln!(chart, "  style n{id} fill:{fill},color:#000");
            }
            if node.bold {
                let _ = writeln!(chart, "  style n{id} stroke-width:3px");
            }
        }
        chart + &format!("  classDef bare fill:none,stroke:none\n  classDef observed fill:{SHADE}\n")
    }
}

//! SVG, on one line and without ids or style sheets, so that it can sit in Markdown or beside another in a page.

use std::fmt::Write;

use super::boxes::{self, Sizes};
use super::geometry::{Area, CORNER_RADIUS, Extent, Placement, Point, Route, point};
use super::{Diagram, Edge, MOST_EDGES, MOST_NODES, Mark, Node, layered, lines, stress};

pub(super) const INK: &str = "#26303c";
pub(super) const LINE: &str = "#5b6673";
pub(super) const BAR: &str = "#3b7dd8";
const PLATE: &str = "#8a94a0";
pub(super) const FONT: f64 = 13.0;
pub(super) const SMALL_FONT: f64 = 11.0;
const LEADING: f64 = 15.0;
const BAR_LENGTH: f64 = 50.0;
const FIGURE_WIDTH: f64 = 36.0;
const PADDING: f64 = 10.0;
const DOT_RADIUS: f64 = 5.0;
const ARROWHEAD: f64 = 8.0;

/// A generous guess, since the viewer chooses the font.
pub(super) fn text_width(text: &str, font: f64) -> f64 {
    let em = |c: char| match c {
        'i' | 'j' | 'l' | 'I' | ' ' | '.' | ',' | '\'' | '|' => 0.3,
        'w' | 'M' => 0.9,
        'm' | 'W' | '@' | '%' => 1.0,
        c if c.is_uppercase() => 0.72,
        '\u{1100}'.. => 1.05,
        _ => 0.58,
    };
    font * text.chars().map(em).sum::<f64>()
}

fn font(node: &Node) -> f64 {
    if matches!(node.mark, Mark::Factor | Mark::Separator) { SMALL_FONT } else { FONT }
}

fn label_size(label: &str, font: f64) -> Point {
    let lines = lines(label);
    point(lines.iter().map(|line| text_width(line, font)).fold(0.0, f64::max), LEADING * lines.len() as f64)
}

/// The middle of a route's middle curve.
fn halfway(route: &Route) -> Point {
    let curve = &route[(route.len() - 2) / 6 * 3..];
    (curve[0] + curve[3]) * 0.125 + (curve[1] + curve[2]) * 0.375
}

fn figure(probability: f64) -> String {
    format!("{:.3}", crate::wording::Probability(probability))
}

/// The room for the numbers beside a node's bars.
fn figure_width(node: &Node) -> f64 {
    let longest = node.bars.iter().map(|&(_, probability)| figure(probability).len()).max().unwrap_or(0);
    FIGURE_WIDTH * longest as f64 / "0.000".len() as f64
}

fn extent(node: &Node) -> Extent {
    let label = label_size(&node.label, font(node));
    let widths = node.bars.iter().map(|(state, _)| text_width(state, SMALL_FONT));
    let states = widths.map(|width| width + 6.0 + BAR_LENGTH + figure_width(node)).fold(0.0, f64::max);
    let body = match node.mark {
        Mark::Given | Mark::Factor => point(DOT_RADIUS, DOT_RADIUS),
        Mark::Separator => label * 0.5 + point(6.0, 2.0),
        Mark::Utility => point(0.7 * label.x + 14.0, label.y + 10.0),
        Mark::Variable | Mark::Decision => point(
            (label.x.max(states) / 2.0 + PADDING).max(16.0),
            (label.y + LEADING * node.bars.len() as f64) / 2.0 + 8.0,
        ),
    };
    let is_labelled_above = matches!(node.mark, Mark::Given | Mark::Factor) && !node.label.is_empty();
    let room = if is_labelled_above { point((label.x / 2.0).max(DOT_RADIUS), DOT_RADIUS + label.y) } else { body };
    Extent { body, room, is_diamond: node.mark == Mark::Utility }
}

pub(super) struct Canvas(String);

impl Canvas {
    /// An empty white page.
    pub(super) fn new(corner: Point, size: Point) -> Self {
        let (Point { x, y }, Point { x: width, y: height }) = (corner, size);
        let mut canvas = Self(format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0}" height="{height:.0}" viewBox="{x:.1} {y:.1} {width:.1} {height:.1}" "#
        ));
        let _ = write!(canvas.0, r#"font-family="Helvetica, Arial, sans-serif" fill="{INK}">"#);
        canvas.rectangle(corner, size, 6.0, r##"fill="#fff""##);
        canvas
    }

    pub(super) fn finish(self) -> String {
        self.0 + "</svg>"
    }

    pub(super) fn rectangle(&mut self, corner: Point, size: Point, radius: f64, paint: &str) {
        let Point { x, y } = corner;
        let Point { x: w, y: h } = size;
        let _ = write!(self.0, r#"<rect x="{x:.1}" y="{y:.1}" width="{w:.1}" height="{h:.1}" rx="{radius}" {paint}/>"#);
    }

    /// `at` is on the middle of the line's height. Everything but letters and digits is a character reference.
    pub(super) fn text(&mut self, at: Point, anchor: &str, font: f64, line: &str) {
        let (x, y) = (at.x, at.y + 0.35 * font);
        let _ = write!(self.0, r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}" font-size="{font}">"#);
        for c in line.chars() {
            let _ = if c.is_alphanumeric() || " _.,-".contains(c) {
                self.0.write_char(c)
            } else {
                write!(self.0, "&#{};", u32::from(c))
            };
        }
        self.0 += "</text>";
    }

    /// An edge may run under a label that has no box.
    fn backed_text(&mut self, at: Point, font: f64, line: &str) {
        let half = point(text_width(line, font) / 2.0, 6.0);
        self.rectangle(at - half, half * 2.0, 3.0, r##"fill="#fff" opacity="0.85""##);
        self.text(at, "middle", font, line);
    }

    fn edge_label(&mut self, label: &str, area: Area) {
        for (row, line) in lines(label).iter().enumerate().filter(|(_, line)| !line.is_empty()) {
            let at = point(f64::midpoint(area.low.x, area.high.x), area.low.y + LEADING * (row as f64 + 0.5));
            self.backed_text(at, SMALL_FONT, line);
        }
    }

    /// The label goes in a lower corner that no crossing box covers.
    fn plate(&mut self, label: &str, area: Area, boxes: &[(usize, Area)]) {
        self.rectangle(area.low, area.high - area.low, 4.0, &format!(r#"fill="none" stroke="{PLATE}""#));
        let right = area.high - point(6.0, 10.0);
        let is_crossed = boxes
            .iter()
            .any(|(_, other)| other.low.x > area.low.x && other.overlaps(Area::around(right, point(1.0, 1.0))));
        let (at, anchor) = if is_crossed { (point(area.low.x + 6.0, right.y), "start") } else { (right, "end") };
        self.text(at, anchor, SMALL_FONT, &lines(label).join(" "));
    }

    fn edge(&mut self, route: &Route, directed: bool, is_dashed: bool) {
        let mut route = route.clone();
        let last = route.len() - 1;
        if directed {
            let (tip, direction) = (route[last], (route[last] - route[last - 1]).unit());
            route[last] = tip - direction * (ARROWHEAD - 1.0);
            let [left, right] = [3.4, -3.4].map(|side| tip - direction * ARROWHEAD + direction.normal() * side);
            self.polygon(&[tip, left, right], &format!(r#"fill="{LINE}""#));
        }
        let points: Vec<_> = route.iter().map(|at| format!("{:.1},{:.1}", at.x, at.y)).collect();
        let (start, curves) = (&points[0], points[1..].join(" "));
        let dashes = if is_dashed { r#" stroke-dasharray="5 3""# } else { "" };
        let paint = format!(r#"fill="none" stroke="{LINE}" stroke-width="1.2"{dashes}"#);
        let _ = write!(self.0, r#"<path d="M{start} C{curves}" {paint}/>"#);
    }

    fn polygon(&mut self, corners: &[Point], paint: &str) {
        let corners: Vec<_> = corners.iter().map(|corner| format!("{:.1},{:.1}", corner.x, corner.y)).collect();
        let _ = write!(self.0, r#"<polygon points="{}" {paint}/>"#, corners.join(" "));
    }

    fn node(&mut self, node: &Node, centre: Point, Extent { room, body, is_diamond }: Extent) {
        let mut outlined = format!(r#"fill="{}" stroke="{INK}""#, node.fill().as_deref().unwrap_or("#fff"));
        if node.bold {
            outlined += r#" stroke-width="3""#;
        }
        let (radius, paint, top) = match node.mark {
            Mark::Variable => (if node.bars.is_empty() { CORNER_RADIUS } else { 8.0 }, outlined, body.y - 8.0),
            Mark::Decision => (0.0, outlined, body.y - 8.0),
            Mark::Utility => (0.0, outlined, body.y - 10.0 - label_size(&node.label, FONT).y / 2.0),
            Mark::Separator => (0.0, outlined, body.y - 2.0),
            Mark::Given => (DOT_RADIUS, format!(r#"fill="{INK}""#), room.y + 2.0),
            Mark::Factor => (0.0, format!(r#"fill="{INK}""#), room.y + 2.0),
        };
        if is_diamond {
            let [across, down] = [point(body.x, 0.0), point(0.0, body.y)];
            self.polygon(&[centre - across, centre - down, centre + across, centre + down], &paint);
        } else {
            self.rectangle(centre - body, body * 2.0, radius, &paint);
        }
        let mut rows = (0..).map(|row| centre.y - top + LEADING * (f64::from(row) + 0.5));
        for (line, y) in lines(&node.label).iter().zip(&mut rows).filter(|(line, _)| !line.is_empty()) {
            if matches!(node.mark, Mark::Given | Mark::Factor) {
                self.backed_text(point(centre.x, y), font(node), line);
            } else {
                self.text(point(centre.x, y), "middle", font(node), line);
            }
        }
        let right = centre.x + body.x - PADDING;
        for ((state, p), y) in node.bars.iter().zip(rows) {
            let corner = point(right - figure_width(node) - BAR_LENGTH, y - 4.5);
            self.text(point(corner.x - 6.0, y), "end", SMALL_FONT, &lines(state).join(" "));
            self.rectangle(corner, point(BAR_LENGTH, 9.0), 0.0, r##"fill="#e8ecf1""##);
            self.rectangle(corner, point(BAR_LENGTH * p, 9.0), 0.0, &format!(r#"fill="{BAR}""#));
            self.text(point(right, y), "end", SMALL_FONT, &figure(*p));
        }
    }
}

impl Diagram {
    /// `None` if there is too much to lay out.
    pub fn svg(&self) -> Option<String> {
        if self.nodes.len() > MOST_NODES || self.edges.len() > MOST_EDGES {
            return None;
        }
        let extents: Vec<_> = self.nodes.iter().map(extent).collect();
        let (Placement { centres, routes }, notes) = if !self.plates.is_empty() {
            let labels: Vec<_> = self.edges.iter().map(|edge| label_size(&edge.label, SMALL_FONT)).collect();
            let titles: Vec<_> = self.plates.iter().map(|plate| text_width(&plate.label, SMALL_FONT)).collect();
            boxes::place(self, Sizes { extents: &extents, labels: &labels, titles: &titles })?
        } else {
            let placement = if self.layered {
                layered::place(&extents, &self.edges)?
            } else {
                stress::place(&extents, &self.edges)
            };
            let label = |(route, edge): (&Route, &Edge)| {
                Area::around(halfway(route), label_size(&edge.label, SMALL_FONT) * 0.5)
            };
            let labels = placement.routes.iter().zip(&self.edges).map(label).collect();
            (placement, boxes::Notes { labels, boxes: Vec::new() })
        };

        let corners =
            centres.iter().zip(&extents).flat_map(|(&centre, extent)| [centre - extent.room, centre + extent.room]);
        let areas = notes.labels.iter().chain(notes.boxes.iter().map(|(_, area)| area));
        let all = corners.chain(areas.flat_map(|area| [area.low, area.high])).chain(routes.iter().flatten().copied());
        let bound = |pick: fn(f64, f64) -> f64| {
            all.clone().reduce(|a, b| point(pick(a.x, b.x), pick(a.y, b.y))).unwrap_or_default()
        };
        let corner = bound(f64::min) - point(PADDING, PADDING);
        let size = bound(f64::max) + point(PADDING, PADDING) - corner;

        let mut canvas = Canvas::new(corner, size);
        notes.boxes.iter().for_each(|&(plate, area)| canvas.plate(&self.plates[plate].label, area, &notes.boxes));
        routes.iter().zip(&self.edges).for_each(|(route, edge)| canvas.edge(route, edge.directed, self.informs(edge)));
        notes.labels.iter().zip(&self.edges).for_each(|(&area, edge)| canvas.edge_label(&edge.label, area));
        for ((node, centre), extent) in self.nodes.iter().zip(centres).zip(extents) {
            canvas.node(node, centre, extent);
        }
        Some(canvas.finish())
    }
}

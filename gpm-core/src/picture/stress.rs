//! Layout in which distances on the page follow those in the graph, by stress majorisation (Gansner, Koren and North,
//! 2004). Nodes are then pushed apart, and edges bent round the nodes in their way.

use std::collections::VecDeque;

use super::Edge;
use super::geometry::{CORNER_RADIUS, Extent, Placement, Point, Route, point};

const CLEARANCE: f64 = 13.0;
/// How far a parabola's control point may lie from the straight line.
pub const BENDS: [f64; 11] = [0.0, 30.0, -30.0, 60.0, -60.0, 100.0, -100.0, 150.0, -150.0, 210.0, -210.0];

pub fn place(extents: &[Extent], edges: &[Edge]) -> Placement {
    let mut centres = relax(&distances(extents.len(), edges));
    let typical =
        extents.iter().fold(Point::default(), |sum, extent| sum + extent.room) * (2.0 / extents.len().max(1) as f64);
    let spacing = point(1.15 * typical.x + 45.0, (typical.y + 45.0).max(typical.x + 40.0));
    centres.iter_mut().for_each(|centre| *centre = point(centre.x * spacing.x, centre.y * spacing.y));
    separate(&mut centres, extents);
    let avoids_nodes = edges.len() * extents.len() <= 1_000_000;
    let bends = if avoids_nodes { &BENDS[..] } else { &BENDS[..1] };
    Placement { routes: edges.iter().map(|edge| route(edge, &centres, extents, bends)).collect(), centres }
}

/// Edges on a shortest path between each pair. Unconnected parts are kept a little apart.
fn distances(nodes: usize, edges: &[Edge]) -> Vec<Vec<f32>> {
    let mut neighbours = vec![Vec::new(); nodes];
    for edge in edges {
        neighbours[edge.from].push(edge.to);
        neighbours[edge.to].push(edge.from);
    }
    let from = |start: usize| {
        let (mut row, mut queue) = (vec![f32::INFINITY; nodes], VecDeque::from([(start, 0.0)]));
        while let Some((node, distance)) = queue.pop_front() {
            if row[node].is_infinite() {
                row[node] = distance;
                queue.extend(neighbours[node].iter().map(|&other| (other, distance + 1.0)));
            }
        }
        row
    };
    let mut rows: Vec<_> = (0..nodes).map(from).collect();
    let diameter = rows.iter().flatten().copied().filter(|distance| distance.is_finite()).fold(0.0, f32::max);
    for distance in rows.iter_mut().flatten().filter(|distance| distance.is_infinite()) {
        *distance = 1.0 + 0.6 * diameter;
    }
    rows
}

/// Starts from distances to far-apart nodes, and minimises Σ (‖a - b‖ - d)² / d².
fn relax(distances: &[Vec<f32>]) -> Vec<Point> {
    let nodes = distances.len();
    let mut pivots = vec![0];
    while pivots.len() < 5 {
        let remoteness = |node: usize| {
            pivots[usize::from(pivots.len() > 1)..].iter().map(|&pivot| distances[pivot][node]).fold(f32::MAX, f32::min)
        };
        pivots.push((0..nodes).rev().max_by(|&a, &b| remoteness(a).total_cmp(&remoteness(b))).unwrap_or(0));
    }
    // The small offsets keep symmetric nodes from starting in one place.
    let axis = |node: usize, first: usize, irrational: f64| {
        0.5 * f64::from(distances[pivots[first]][node] - distances[pivots[first + 1]][node])
            + 0.3 * (node as f64 * irrational).fract()
    };
    let mut centres: Vec<_> =
        (0..nodes).map(|node| point(axis(node, 1, 0.754_877_666), axis(node, 3, 0.569_840_291))).collect();
    let sweeps = if nodes > 1 { (100_000_000 / (nodes * nodes)).clamp(10, 300) } else { 0 };
    for node in (0..sweeps).flat_map(|_| 0..nodes) {
        let (mut sum, mut total) = (Point::default(), 0.0);
        for (&other, &distance) in centres.iter().zip(&distances[node]).filter(|&(_, &distance)| distance > 0.0) {
            let weight = 1.0 / f64::from(distance * distance);
            (sum, total) =
                (sum + (other + (centres[node] - other).unit() * f64::from(distance)) * weight, total + weight);
        }
        centres[node] = sum * (1.0 / total);
    }
    lay_flat(&mut centres);
    centres
}

/// Turns the longest axis to the horizontal, with the first node on the left.
fn lay_flat(centres: &mut [Point]) {
    let mean = centres.iter().fold(Point::default(), |sum, &centre| sum + centre) * (1.0 / centres.len() as f64);
    centres.iter_mut().for_each(|centre| *centre = *centre - mean);
    let moments = centres.iter().fold(Point::default(), |sum, c| sum + point(c.x * c.x - c.y * c.y, 2.0 * c.x * c.y));
    // A layout with no longest axis, such as a cycle, stays as it is.
    let angle = if moments.length() < 1e-3 { 0.0 } else { 0.5 * libm::atan2(moments.y, moments.x) };
    let (sin, cos) = libm::sincos(angle);
    let side = if centres.first().is_some_and(|first| first.x * cos + first.y * sin > 0.0) { -1.0 } else { 1.0 };
    centres.iter_mut().for_each(|c| *c = point(c.x * cos + c.y * sin, c.y * cos - c.x * sin) * side);
}

/// Pushes overlapping nodes apart along the axis that needs less, and widens the whole while any remain.
fn separate(centres: &mut [Point], extents: &[Extent]) {
    let mut by_x: Vec<_> = (0..centres.len()).collect();
    let widest = extents.iter().map(|extent| extent.room.x).fold(0.0, f64::max);
    for _ in 0..400 {
        let mut is_clear = true;
        by_x.sort_by(|&a, &b| centres[a].x.total_cmp(&centres[b].x));
        for (position, &a) in by_x.iter().enumerate() {
            for &b in &by_x[position + 1..] {
                let apart = centres[b] - centres[a];
                let needed = extents[a].room + extents[b].room + point(2.0, 2.0) * CLEARANCE;
                if apart.x > 2.0 * (widest + CLEARANCE) {
                    break;
                }
                let short = point(needed.x - apart.x.abs(), needed.y - apart.y.abs());
                if short.x > 0.5 && short.y > 0.5 {
                    let push = if short.x < short.y {
                        point(short.x.copysign(apart.x), 0.0)
                    } else {
                        point(0.0, short.y.copysign(apart.y))
                    };
                    (centres[a], centres[b], is_clear) = (centres[a] - push * 0.5, centres[b] + push * 0.5, false);
                }
            }
        }
        if is_clear {
            return;
        }
        centres.iter_mut().for_each(|centre| *centre = *centre * 1.01);
    }
}

/// The first of these parabolas that passes through the fewest other nodes, cut at the outlines of its own.
pub fn route(edge: &Edge, centres: &[Point], extents: &[Extent], bends: &[f64]) -> Route {
    let (from, to) = (centres[edge.from], centres[edge.to]);
    let control = |bend: f64| (from + to) * 0.5 + (to - from).unit().normal() * bend;
    let hits = |bend: f64| {
        let at = |t: f64| from * ((1.0 - t) * (1.0 - t)) + control(bend) * (2.0 * t * (1.0 - t)) + to * (t * t);
        let samples: Vec<_> = (1..32).map(|step| at(f64::from(step) / 32.0)).collect();
        let is_hit = |&node: &usize| {
            let is_inside = |&sample: &Point| {
                let offset = sample - centres[node];
                offset.x.abs() < extents[node].room.x + 4.0 && offset.y.abs() < extents[node].room.y + 4.0
            };
            node != edge.from && node != edge.to && samples.iter().any(is_inside)
        };
        (0..centres.len()).filter(is_hit).count()
    };
    let control = control(if bends.len() > 1 && hits(bends[0]) > 0 {
        bends.iter().copied().min_by_key(|&bend| hits(bend)).unwrap_or(0.0)
    } else {
        bends[0]
    });
    let [start, end] = [edge.from, edge.to].map(|node| {
        let (direction, body) = ((control - centres[node]).unit(), extents[node].body);
        let radius = body.y.min(CORNER_RADIUS);
        let is_inside = |reach: f64| {
            if extents[node].is_diamond {
                return reach * (direction.x.abs() / body.x + direction.y.abs() / body.y) < 1.0;
            }
            let beyond = point((direction.x * reach).abs(), (direction.y * reach).abs()) - body + point(radius, radius);
            point(beyond.x.max(0.0), beyond.y.max(0.0)).length() < radius
        };
        let bisect = |reach: f64, halving: i32| {
            Some(reach + body.length() / 2_f64.powi(halving)).filter(|&further| is_inside(further)).unwrap_or(reach)
        };
        centres[node] + direction * (1..12).fold(0.0, bisect)
    });
    vec![start, start + (control - start) * (2.0 / 3.0), end + (control - end) * (2.0 / 3.0), end]
}

//! What plates add to a picture: boxes, and labels that say which elements a link joins.

use super::{Edge, Plate};
use crate::ir::{AxisId, Extent, Factor, Index, Model, VariableId};
use crate::plates::{Link, access_text, is_plain, links, plain_access};

/// `y[r, c]`
pub fn node_label(model: &Model, variable: VariableId) -> String {
    access_text(model, variable, &plain_access(&model.variables[variable]))
}

/// The indices alone, unless they are the plain ones.
pub fn access_label(model: &Model, variable: VariableId, access: &[Index]) -> String {
    if is_plain(access) {
        return String::new();
    }
    let text = access_text(model, variable, access);
    text[model.name_of(variable).len() + 1..text.len() - 1].to_owned()
}

fn axis_label(model: &Model, axis: AxisId) -> String {
    let axis = &model.axes[axis];
    let bound = match axis.bound {
        Some(Extent::Fixed(length)) => format!(" in {length}"),
        Some(Extent::Size(size)) => format!(" in {}", model.sizes[size]),
        None => String::new(),
    };
    let rows = axis.per.map(|outer| format!(" per {}", model.axes[outer].name)).unwrap_or_default();
    format!("{}{bound}{rows}{}", axis.name, if axis.wraps { " wrap" } else { "" })
}

/// The plates around the variables and then these factors, as nodes. Indices that repeat the same nodes share a box.
pub fn plates(model: &Model, factors: &[&Factor]) -> Vec<Plate> {
    // A factor along edges is drawn in the plate that they join.
    let drawn_in = |&axis: &AxisId| model.edge_sets.iter().find(|set| set.pairs == axis).map_or(axis, |set| set.axis);
    let of_variables = model.variables.iter().map(|variable| variable.axes.to_vec());
    let of_factors = factors.iter().map(|factor| factor.repeat.axes.iter().map(drawn_in).collect());
    let axes_of: Vec<Vec<_>> = of_variables.chain(of_factors).collect();
    let mut plates: Vec<Plate> = Vec::new();
    for axis in 0..model.axes.len() {
        let nodes: Vec<_> = (0..axes_of.len()).filter(|&node| axes_of[node].contains(&axis)).collect();
        match plates.iter_mut().find(|plate| plate.nodes == nodes) {
            Some(plate) => plate.label = format!("{}, {}", plate.label, axis_label(model, axis)),
            None if nodes.is_empty() => {}
            None => plates.push(Plate { label: axis_label(model, axis), nodes }),
        }
    }
    plates.sort_by_key(|plate| std::cmp::Reverse(plate.nodes.len()));
    plates
}

/// Whether a link with constant indices, such as `w[0] -> w[1]`, is one instance of another.
fn is_instance_of(link: &Link<'_>, general: &Link<'_>) -> bool {
    let shifts =
        link.from.1.iter().chain(link.to.1).zip(general.from.1.iter().chain(general.to.1)).map(|pair| match pair {
            (&Index::At(at), &Index::Offset(axis, offset)) => Some(Some((axis, Some(at as i128 - offset as i128)))),
            (&Index::Offset(axis, _), _) if pair.0 == pair.1 => Some(Some((axis, None))),
            _ => (pair.0 == pair.1).then_some(None),
        });
    let is_alike = (link.from.0, link.to.0, link.directed) == (general.from.0, general.to.0, general.directed);
    let Some(shifts) = shifts.collect::<Option<Vec<_>>>() else { return false };
    let agree = shifts.iter().flatten().all(|a| shifts.iter().flatten().all(|b| a.0 != b.0 || a == b));
    is_alike && link != general && agree
}

fn link_label(model: &Model, link: &Link<'_>) -> String {
    let Link { from, to, directed } = *link;
    let set =
        from.1.iter().chain(to.1).find_map(|index| if let Index::End(set, _) = *index { Some(set) } else { None });
    let is_running =
        |access: &[Index]| access.iter().all(|index| matches!(index, Index::Offset(_, 0) | Index::End(..)));
    // Only an arrowhead or a loop tells whose indices a label has.
    let one_end = |(variable, access): (VariableId, &[Index]), is_clear: bool| match is_clear {
        true => access_label(model, variable, access),
        false => access_text(model, variable, access),
    };
    match (set, is_plain(from.1), is_plain(to.1)) {
        (Some(_), ..) if from.1 == to.1 && is_running(to.1) && directed => String::new(),
        (Some(set), ..) if is_running(from.1) && is_running(to.1) => model.edge_sets[set].name.to_string(),
        (_, true, true) => String::new(),
        (None, false, true) => one_end(from, directed || from.0 == to.0),
        (None, true, false) => one_end(to, !directed && from.0 == to.0),
        _ => link.text(model).replace(" -> ", " → ").replace(" -- ", " — "),
    }
}

/// One edge for the links with labels between two arrays, and one for those without.
pub fn edges(model: &Model) -> Vec<Edge> {
    let (links, mut edges) = (links(model), Vec::<Edge>::new());
    for link in links.iter().filter(|link| !links.iter().any(|general| is_instance_of(link, general))) {
        let (label, mut ends) = (link_label(model, link), [link.from.0, link.to.0]);
        if !link.directed {
            ends.sort_by_key(|&variable| (!model.variables[variable].given, variable));
        }
        let is_same = |edge: &&mut Edge| {
            ([edge.from, edge.to], edge.directed, edge.label.is_empty()) == (ends, link.directed, label.is_empty())
        };
        match edges.iter_mut().find(is_same) {
            Some(edge) if label.is_empty() || edge.label.lines().any(|line| line == label) => {}
            Some(edge) => edge.label = format!("{}\n{label}", edge.label),
            None => edges.push(Edge { label, ..Edge::new(ends[0], ends[1], link.directed) }),
        }
    }
    edges
}

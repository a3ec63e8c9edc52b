//! Grounding a product of tables. Each variable is a node, and a wide noisy factor keeps its chain of helpers.

use gpm_core::ir::{Factor, Family, VariableId};

use super::numbering::NodeNumbering;
use super::{Clause, ClauseSource, ElementModel, Extra, Grounded, Knowledge, Sight, Weighing, weighed_decision};
use crate::Error;
use crate::decide::potential::{NodeId, Potential, offsets, position};
use crate::evidence::{Cell, Findings};
use crate::infer::Distribution;
use crate::infer::exact::compiled::Lease;
use crate::network::Network;
use crate::network::agenda::check_utilities;

enum CellPlace {
    Piece(usize),
    Likelihood,
}

struct CellTables<'a> {
    distribution: &'a Distribution,
    /// With each open decision in its first state, on which nothing in the background depends.
    seen: Findings<'a>,
    knowledge: &'a [Knowledge],
}

pub fn ground(
    network: &Network,
    arrows: &[Factor],
    utilities: &Distribution,
    seen: Findings<'_>,
    extra: Extra<'_>,
) -> Result<Grounded, Error> {
    let distribution = network.distribution();
    let mut room = None;
    let seen = distribution.adopt(seen, &mut room)?;
    network.schema().check_owns(seen.schema, "evidence")?;
    let mut cells = seen.cells.to_vec();
    for decision in arrows.iter().filter_map(Factor::child) {
        match cells[decision] {
            Cell::Unseen => cells[decision] = Cell::Seen(0),
            Cell::Weighed => return Err(weighed_decision(network.schema().model.name_of(decision))),
            _ => {}
        }
    }
    distribution.check_evidence(seen.with_cells(&cells))?;

    let ground = network.model().ground();
    let known = |node: NodeId| seen.cells.get(node).and_then(|cell| cell.state());
    let knowledge: Vec<_> =
        (0..ground.cards.len()).map(|node| known(node).map_or(Knowledge::Hidden, Knowledge::State)).collect();
    let source = CellTables { distribution, seen: seen.with_cells(&cells), knowledge: &knowledge };

    let mut conditionals: Vec<_> = knowledge.iter().map(|_| None).collect();
    let mut weights = Vec::new();
    for (id, piece) in ground.pieces.iter().enumerate() {
        let clause = Clause { scope: source.hidden(&piece.scope), place: CellPlace::Piece(id) };
        let own = piece.child.and(piece.scope.last().copied());
        match own {
            _ if piece.child.is_some_and(|child| matches!(seen.cells[child], Cell::Set(_))) => {}
            Some(node) if known(node).is_none() => conditionals[node] = Some(clause),
            finding => weights.push(Weighing { clause, finding }),
        }
    }
    for variable in seen.known().filter(|&variable| seen.likelihood(variable).is_some()) {
        weights.push(Weighing {
            clause: Clause { scope: vec![variable], place: CellPlace::Likelihood },
            finding: Some(variable),
        });
    }

    let sight = |(decision, parents): (VariableId, &[VariableId])| Sight {
        decision,
        parents: parents.iter().copied().map(Some).collect(),
    };
    let unrolled = ElementModel {
        cards: ground.cards.clone(),
        knowledge: knowledge.clone(),
        conditionals,
        weights,
        sights: arrows.iter().filter_map(Factor::arrow).map(sight).collect(),
        utilities: source.utilities(utilities)?,
    };
    unrolled.finish(&source, NodeNumbering::new(network, Vec::new()), extra)
}

impl CellTables<'_> {
    fn hidden(&self, scope: &[NodeId]) -> Vec<NodeId> {
        let mut hidden = scope.to_vec();
        hidden.retain(|&node| self.knowledge[node] == Knowledge::Hidden);
        hidden
    }

    /// The entries of a table over `scope` that agree with what is known.
    fn slice(&self, scope: &[NodeId], hidden: &[NodeId], table: &[f64]) -> Vec<f64> {
        if hidden.len() == scope.len() {
            return table.to_vec();
        }
        let cards = &self.distribution.model.ground().cards;
        let start =
            position(cards, scope, |node| if let Knowledge::State(state) = self.knowledge[node] { state } else { 0 });
        offsets(cards, hidden, scope).into_iter().map(|offset| table[start + offset]).collect()
    }

    fn of_piece(&self, piece: usize, hidden: &[NodeId], tables: &[f64]) -> Vec<f64> {
        let piece = &self.distribution.model.ground().pieces[piece];
        self.slice(&piece.scope, hidden, &tables[piece.range.clone()])
    }

    fn utilities(&self, utilities: &Distribution) -> Result<Vec<Potential>, Error> {
        let model = &utilities.model;
        let mut tables = Vec::with_capacity(model.factors.len());
        for (id, factor) in model.ir().factors.iter().enumerate() {
            let scope = self.hidden(&factor.scope);
            let layout = &model.slot_of(id).layout;
            let values = if layout.family == Family::Energy {
                self.slice(&factor.scope, &scope, &utilities.values()[layout.range.clone()])
            } else {
                let over = unique(&factor.scope);
                let ln_table = model.layout().ln_table(model.ir(), factor, &over, utilities.values());
                self.slice(&over, &scope, &ln_table.map(|ln| layout.family.utility(ln)).collect::<Vec<_>>())
            };
            check_utilities(model, id, &values)?;
            tables.push(Potential { scope, values });
        }
        Ok(tables)
    }
}

/// A given that a field mentions may also be one of the factor's own variables.
fn unique(scope: &[VariableId]) -> Vec<VariableId> {
    (0..scope.len()).filter(|&at| !scope[..at].contains(&scope[at])).map(|at| scope[at]).collect()
}

impl ClauseSource for CellTables<'_> {
    type Place = CellPlace;

    fn table(&self, clause: &Clause<CellPlace>) -> Result<Vec<f64>, Error> {
        Ok(match clause.place {
            CellPlace::Piece(piece) => self.of_piece(piece, &clause.scope, &self.distribution.tables().linear),
            CellPlace::Likelihood => self.seen.likelihood(clause.scope[0]).unwrap_or_default().to_vec(),
        })
    }

    fn ln_table(&self, clause: &Clause<CellPlace>) -> Result<Vec<f64>, Error> {
        Ok(match clause.place {
            CellPlace::Piece(piece) => self.of_piece(piece, &clause.scope, self.distribution.logarithms()),
            CellPlace::Likelihood => self.table(clause)?.into_iter().map(f64::ln).collect(),
        })
    }

    fn joint(&self, nodes: &[NodeId]) -> Result<Vec<f64>, Error> {
        let asked: Vec<_> = nodes.iter().map(|&variable| (variable, Vec::new())).collect();
        let mut engine = Lease::default();
        let joint = self.distribution.joint(&mut engine, self.seen, &asked);
        engine.give_back(self.distribution);
        Ok(joint?.values().to_vec())
    }
}

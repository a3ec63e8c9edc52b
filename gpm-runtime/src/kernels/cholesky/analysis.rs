//! The symbolic analysis: from the order of elimination to panels, and to where each panel's updates go.

use super::dense::TILE;
use super::ordering::{EliminationOrder, Expense, Pivot};
use super::{NodePlace, Panel, Pattern, TooLarge, Update};

/// Nodes are joined into a panel up to this many columns, so that a large front is worked in pieces that stay in the cache.
const WIDEST: usize = 64;
/// A panel may store this share of entries that are always 0, since dense loops are that much faster (Ashcraft and Grimes, 1989).
const MOST_ZEROS: f64 = 0.15;

/// Consecutive nodes that make one panel.
struct Supernode<'a> {
    pivots: &'a [Pivot],
    width: usize,
    /// The rows under the last node.
    below: usize,
}

impl<'a> Supernode<'a> {
    /// The one that starts with the first of these.
    fn starting(pivots: &'a [Pivot], widths: &[usize]) -> Self {
        let mut supernode =
            Self { pivots: &pivots[..1], width: widths[pivots[0].node as usize], below: pivots[0].below };
        let mut zeros = 0;
        for (last, next) in pivots.iter().zip(&pivots[1..]) {
            let added = widths[next.node as usize];
            let width = supernode.width + added;
            if last.parent != Some(next.node) || width > WIDEST {
                break;
            }
            zeros += supernode.width * (added + next.below - last.below);
            if zeros as f64 > MOST_ZEROS * (width * (width + 1) / 2 + width * next.below) as f64 {
                break;
            }
            supernode = Self { pivots: &pivots[..=supernode.pivots.len()], width, below: next.below };
        }
        supernode
    }

    fn all(mut pivots: &'a [Pivot], widths: &'a [usize]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let supernode = (!pivots.is_empty()).then(|| Self::starting(pivots, widths))?;
            pivots = &pivots[supernode.pivots.len()..];
            Some(supernode)
        })
    }
}

impl Pattern {
    /// For nodes of these widths, with a block for each pair in a clique. The budget is in bytes, and also limits the work.
    pub fn new<'a>(widths: &[usize], cliques: impl Iterator<Item = &'a [u32]>, budget: u64) -> Result<Self, TooLarge> {
        let order = EliminationOrder::new(widths, cliques, budget)?;
        let expense = price(&order, widths);
        expense.check(budget)?;
        let mut pattern = Self::default();
        pattern.number_columns(&order, widths);
        for supernode in Supernode::all(&order.pivots, widths) {
            pattern.add_panel(&supernode, &order.neighbours);
        }
        let mut panel_of_column = Vec::with_capacity(pattern.coordinates());
        for (number, panel) in (0_u32..).zip(&pattern.panels) {
            panel_of_column.extend(std::iter::repeat_n(number, panel.width()));
        }
        for number in 0..pattern.panels.len() {
            pattern.add_updates(number, &panel_of_column);
            // A list grows by doubling.
            let of_lists = 2 * (size_of_val(&pattern.updates[..]) + size_of_val(&pattern.positions[..]));
            Expense { bytes: expense.bytes + of_lists as f64, ..expense }.check(budget)?;
        }
        Ok(pattern)
    }

    fn number_columns(&mut self, order: &EliminationOrder, widths: &[usize]) {
        let mut start = 0;
        for &width in widths {
            self.nodes.push(NodePlace { start, width: width as u32, ..NodePlace::default() });
            start += width as u32;
        }
        for pivot in &order.pivots {
            let node = &mut self.nodes[pivot.node as usize];
            node.column = self.places.len() as u32;
            self.places.extend(node.start..node.start + node.width);
        }
    }

    fn add_panel(&mut self, supernode: &Supernode<'_>, neighbours: &[u32]) {
        let members = supernode.pivots.iter().map(|pivot| pivot.node);
        for node in members.clone() {
            self.nodes[node as usize].panel = self.panels.len() as u32;
        }
        let first_row = self.rows.len();
        let last = &supernode.pivots[supernode.pivots.len() - 1];
        for node in members.chain(neighbours[last.neighbours.clone()].iter().copied()) {
            let NodePlace { column, width, .. } = self.nodes[node as usize];
            self.rows.extend(column..column + width);
        }
        self.rows[first_row + supernode.width..].sort_unstable();
        let rows = first_row as u32..self.rows.len() as u32;
        let panel = Panel { offset: self.len as u32, width: supernode.width as u32, rows, updates: 0..0 };
        self.len = panel.numbers().end;
        self.panels.push(panel);
    }

    fn add_updates(&mut self, number: usize, panel_of_column: &[u32]) {
        let rows_of = |panel: &Panel| &self.rows[panel.rows.start as usize..panel.rows.end as usize];
        let first_update = self.updates.len();
        let mut rows = &rows_of(&self.panels[number])[self.panels[number].width()..];
        while let Some(&first) = rows.first() {
            let target = &self.panels[panel_of_column[first as usize] as usize];
            let target_rows = rows_of(target);
            let start = self.positions.len();
            push_positions(rows, target_rows, &mut self.positions);
            let (earlier, fresh) = self.positions.split_at(start);
            let columns = fresh.partition_point(|&position| position < target.width);
            let mut update = Update {
                offset: target.offset,
                height: target_rows.len() as u32,
                columns: columns as u32,
                positions: start as u32,
                shift: 0,
            };
            // The end of this panel's last list is for the same rows.
            if self.updates.len() > first_update
                && let Some(shift) = constant_excess(&earlier[start - fresh.len()..], fresh)
                && shift <= target.offset
            {
                update = Update { positions: (start - fresh.len()) as u32, shift, ..update };
                self.positions.truncate(start);
            }
            self.updates.push(update);
            rows = &rows[columns..];
        }
        self.panels[number].updates = first_update as u32..self.updates.len() as u32;
    }
}

/// All but the lists of updates.
fn price(order: &EliminationOrder, widths: &[usize]) -> Expense {
    let mut bytes = (widths.len() * size_of::<NodePlace>()) as f64;
    let mut largest_scratch = 0_f64;
    for Supernode { width, below, .. } in Supernode::all(&order.pivots, widths) {
        let height = (width + below) as f64;
        bytes += (8.0 * width as f64 + 4.0) * height + (12 * width + size_of::<Panel>()) as f64;
        let padded = below.next_multiple_of(TILE) as f64;
        largest_scratch = largest_scratch.max(8.0 * padded * (padded + 2.0 * width as f64));
    }
    Expense { bytes: bytes + largest_scratch, multiplications: order.multiplications }
}

/// Adds the position of each row among `all`. Both rise.
fn push_positions(rows: &[u32], all: &[u32], positions: &mut Vec<u32>) {
    let mut next = 0;
    for &row in rows {
        // It can be no farther on than if the rows had no gaps, which is where it is in a dense front.
        let farthest = (next + (row - all[next]) as usize).min(all.len() - 1);
        next = if all[farthest] == row {
            farthest
        } else {
            next + all[next..farthest].partition_point(|&other| other < row)
        };
        positions.push(next as u32);
        next += 1;
    }
}

/// What each of `higher` exceeds its place in `lower` by, if that is one number.
fn constant_excess(higher: &[u32], lower: &[u32]) -> Option<u32> {
    let excess = higher[0].checked_sub(lower[0])?;
    higher.iter().zip(lower).all(|(&high, &low)| high.checked_sub(low) == Some(excess)).then_some(excess)
}

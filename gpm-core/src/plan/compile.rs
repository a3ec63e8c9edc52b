//! From a tree of products to a program with a forward and a backward pass.

use std::ops::Range;

use super::contraction::{Assembler, Place, Table, span};
use super::packing::{self, Packing};
use super::tree::TableId;
use super::{Goal, Outline, Task, Treatment};
use crate::ground::Ground;
use crate::ir::VariableId;
use crate::program::{Op, Pair, Program, WEIGHTS};

/// Where a piece's table goes in memory, sliced at the evidence and with its axes reordered.
#[derive(Debug, Clone)]
pub struct Load {
    /// A position in [`Ground::pieces`].
    pub piece: usize,
    /// Its memory. If the goal is counts, that has no padding.
    pub at: Range<usize>,
    /// Where the derivatives by its entries start, if the goal is counts.
    pub derivative: usize,
    /// The outermost first.
    axes: Vec<LoadAxis>,
    /// Each fixed variable and its stride in the piece.
    pub fixed: Vec<(VariableId, usize)>,
}

#[derive(Debug, Clone, Copy)]
struct LoadAxis {
    length: usize,
    step_in_piece: usize,
    step_in_memory: usize,
}

impl Load {
    /// Copies the slice that starts `table` into `memory`, which is the piece's own. The padding stays as it is.
    pub fn copy(&self, table: &[f64], memory: &mut [f64]) {
        fn walk(axes: &[LoadAxis], table: &[f64], memory: &mut [f64]) {
            match *axes {
                [] => memory[0] = table[0],
                [axis] => (0..axis.length)
                    .for_each(|index| memory[index * axis.step_in_memory] = table[index * axis.step_in_piece]),
                [axis, ..] => (0..axis.length).for_each(|index| {
                    walk(&axes[1..], &table[index * axis.step_in_piece..], &mut memory[index * axis.step_in_memory..])
                }),
            }
        }
        walk(&self.axes, table, memory);
    }

    /// Calls `visit` with the position in the piece's table of each entry in memory, given the slice's `start`.
    pub fn for_each_source(&self, start: usize, visit: &mut impl FnMut(usize)) {
        fn walk(axes: &[LoadAxis], start: usize, visit: &mut impl FnMut(usize)) {
            match *axes {
                [] => visit(start),
                [axis] => (0..axis.length).for_each(|index| visit(start + index * axis.step_in_piece)),
                [axis, ..] => {
                    (0..axis.length).for_each(|index| walk(&axes[1..], start + index * axis.step_in_piece, visit))
                }
            }
        }
        walk(&self.axes, start, visit);
    }
}

/// A variable of a product, perhaps a helper.
#[derive(Debug, Clone, Copy)]
pub struct ChoiceAxis {
    /// Which.
    pub variable: VariableId,
    /// Its number of states.
    pub card: usize,
    /// Its steps in the two inputs.
    pub steps: [usize; 2],
}

/// How to choose states for the variables that one product sums out, once all that were eliminated later have theirs.
#[derive(Debug, Clone)]
pub struct Choice {
    /// The memory of the two tables whose product weighs their joint states.
    pub starts: [usize; 2],
    /// Those variables, in [`Plan::choice_axes`].
    pub open: Range<usize>,
    /// The tables' other variables.
    pub known: Range<usize>,
    /// The tables are in memory once this many ops have run. That is past the forward pass if they are computed again.
    pub ops_before: usize,
}

/// All that is needed to answer a task. It does not depend on the model's values.
#[derive(Debug, Clone)]
pub struct Plan {
    /// The question.
    pub task: Task,
    /// The arithmetic.
    pub program: Program,
    /// How to fill the leaves.
    pub loads: Vec<Load>,
    /// Whether some of them depend on the evidence.
    pub slices_tables: bool,
    /// The way back from the root.
    pub choices: Vec<Choice>,
    /// The variables of all choices.
    pub choice_axes: Vec<ChoiceAxis>,
    /// The multiplications of the forward pass.
    pub work: f64,
    /// If no table exceeds 1 and a pass without rescaling gives at least this total, no underflow can have moved a
    /// probability by as much as 1e-150. Infinite where such a pass could overflow.
    pub smallest_safe_total: f64,
}

impl Plan {
    /// The memory that running it takes.
    pub fn bytes(&self) -> u64 {
        let Program { ops, pairs, memory, .. } = &self.program;
        8 * *memory as u64 + (size_of::<Op>() * ops.len() + size_of::<Pair>() * pairs.len()) as u64
    }
}

/// `spacing` says which tables are stored for the way back, as in `ProductTree::checkpoints`.
pub(super) fn compile(ground: &Ground, outline: &Outline, spacing: f64) -> Plan {
    let Outline { task, tree, .. } = outline;
    let is_wanted = outline.wanted_derivatives(task.goal);
    let free_layouts = if task.goal == Goal::Counts { 0 } else { outline.pieces.len() };
    let mut compiler = Compiler {
        ground,
        outline,
        assembler: Assembler::new(&tree.cards, 3 * tree.products().len()),
        packings: packing::choose(tree, free_layouts, &is_wanted),
        is_wanted,
        is_stored: match task.goal {
            Goal::Root | Goal::Bound => vec![false; tree.nodes.len()],
            Goal::Trace | Goal::Marginals | Goal::Counts => tree.checkpoints(spacing).is_stored,
        },
        tables: vec![None; tree.nodes.len()],
        piece_scopes: Vec::new(),
        loads: Vec::with_capacity(outline.pieces.len()),
        choices: Vec::new(),
        choice_axes: Vec::new(),
    };
    compiler.place_leaves();
    compiler.forward();
    let forward = compiler.assembler.ops.len();
    let root = span(&compiler.table(tree.root()).at);
    if !matches!(task.goal, Goal::Root | Goal::Bound) {
        compiler.backward(forward, spacing > 1.0);
    }

    let Compiler { assembler: Assembler { memory, ops, pairs, .. }, loads, choices, choice_axes, .. } = compiler;
    Plan {
        task: task.clone(),
        program: Program { ops: ops.into(), forward, pairs: pairs.into(), root, memory: memory.peak() },
        slices_tables: loads.iter().any(|load| !load.fixed.is_empty()),
        loads,
        choices,
        choice_axes,
        work: outline.work(),
        smallest_safe_total: outline.smallest_safe_total(ground),
    }
}

struct Compiler<'a> {
    ground: &'a Ground,
    outline: &'a Outline,
    assembler: Assembler<'a>,
    // These four are indexed as the tree's nodes.
    packings: Vec<Packing>,
    is_wanted: Vec<bool>,
    is_stored: Vec<bool>,
    /// Those that are in memory.
    tables: Vec<Option<Table>>,
    /// If the goal is counts: the axes of each piece, in their order in memory.
    piece_scopes: Vec<Vec<VariableId>>,
    loads: Vec<Load>,
    choices: Vec<Choice>,
    choice_axes: Vec<ChoiceAxis>,
}

impl Compiler<'_> {
    fn table(&self, table: TableId) -> Table {
        self.tables[table].clone().expect("it has been computed")
    }

    /// Where the weights of a leaf start.
    fn weights_of(&self, leaf: TableId) -> usize {
        WEIGHTS + self.ground.offsets[self.outline.tree.nodes[leaf].scope[0]]
    }

    fn place_leaves(&mut self) {
        let Outline { task, tree, pieces, .. } = self.outline;
        self.assembler.memory.grow(WEIGHTS + 2 * self.ground.total_states());
        // A piece is loaded in the layout that its product wants.
        let mut packings = vec![Packing::NONE; tree.one + 1];
        for product in tree.products().filter(|_| task.goal != Goal::Counts) {
            for input in tree.nodes[product].inputs.into_iter().filter(|&input| input < pieces.len()) {
                if tree.nodes[input].scope.iter().any(|&variable| self.packings[product].has(variable)) {
                    packings[input] = self.packings[product];
                }
            }
        }
        (0..pieces.len()).for_each(|leaf| self.place_piece(leaf, packings[leaf]));
        for leaf in pieces.len()..tree.one {
            let place = Place::At(self.weights_of(leaf));
            self.tables[leaf] = Some(self.assembler.lay_out(&tree.nodes[leaf].scope, Packing::NONE, place));
        }
        self.tables[tree.one] = Some(Table::ONE);
    }

    fn place_piece(&mut self, leaf: TableId, packing: Packing) {
        let Outline { task, tree, pieces, .. } = self.outline;
        let in_piece = &self.ground.pieces[pieces[leaf]].scope;
        let cards = &self.ground.cards;
        let stride_of = |variable| match in_piece.iter().position(|&other| other == variable) {
            Some(position) => in_piece[position + 1..].iter().map(|&inner| cards[inner]).product(),
            None => 0,
        };

        let mut scope = in_piece.clone();
        scope.retain(|variable| tree.nodes[leaf].scope.contains(variable));
        let table = self.assembler.lay_out(&scope, packing, Place::Unused);
        let mut axes: Vec<LoadAxis> = Vec::new();
        for stride in self.assembler.strides_of(&table) {
            let length = tree.cards[stride.variable];
            let axis = LoadAxis { length, step_in_piece: stride_of(stride.variable), step_in_memory: stride.step };
            let continues = |outer: &LoadAxis| {
                outer.step_in_piece == length * axis.step_in_piece && outer.step_in_memory == length * stride.step
            };
            let merged = axes.pop_if(|outer| continues(outer)).map_or(1, |outer| outer.length);
            axes.push(LoadAxis { length: merged * length, ..axis });
        }
        let fixed = in_piece.iter().filter(|&&variable| task.treatment(variable).is_fixed());
        let fixed = fixed.map(|&variable| (variable, stride_of(variable))).collect();
        self.loads.push(Load { piece: pieces[leaf], at: table.at.clone(), derivative: 0, axes, fixed });
        self.tables[leaf] = Some(table);
        if task.goal == Goal::Counts {
            self.piece_scopes.push(scope);
        }
    }

    /// Gives back the memory of a message. Leaves stay.
    fn free(&mut self, table: TableId) {
        if table > self.outline.tree.one
            && let Some(message) = self.tables[table].take()
        {
            self.assembler.memory.give_back(&message.at);
        }
    }

    /// The inputs of a product, packed as it wants. Any that is no longer in memory is computed again.
    fn inputs(&mut self, product: TableId) -> [Table; 2] {
        self.outline.tree.nodes[product].inputs.map(|input| {
            if self.tables[input].is_none() {
                self.compute(input);
            }
            if let Some(packed) = self.assembler.pack(&self.table(input), self.packings[product]) {
                self.free(input);
                self.tables[input] = Some(packed);
            }
            self.table(input)
        })
    }

    fn compute(&mut self, product: TableId) {
        let Outline { task, tree, .. } = self.outline;
        let [x, y] = self.inputs(product);
        let is_maximised = |variable| task.treatment(variable) == Treatment::Max;
        let maximises = matches!(task.goal, Goal::Trace | Goal::Bound) && tree.eliminated(product).any(is_maximised);
        self.assembler.maximises = maximises;
        let place = if product == tree.root() { Place::Plain } else { Place::Free };
        let z = self.assembler.contract([&x, &y], &tree.nodes[product].scope, self.packings[product], place);
        self.tables[product] = Some(z);
    }

    fn forward(&mut self) {
        for product in self.outline.tree.products() {
            self.compute(product);
            for input in self.outline.tree.nodes[product].inputs {
                if !self.is_stored[input] {
                    self.free(input);
                }
            }
        }
    }

    /// Goes back from the root, to choose states or to differentiate. The forward pass took `forward` ops.
    fn backward(&mut self, forward: usize, recomputes: bool) {
        let Outline { task, tree, .. } = self.outline;
        // The universal plan for marginals also serves `map` and `sample`.
        let is_universal =
            task.goal == Goal::Marginals && !task.treatments.iter().any(|treatment| treatment.is_fixed());
        let mut derivatives = vec![None; tree.nodes.len()];
        derivatives[tree.root()] = self.is_wanted[tree.root()].then_some(Table::ONE);
        for product in tree.products().rev() {
            let inputs = self.inputs(product);
            if task.goal == Goal::Trace || is_universal {
                self.add_choice(product, &inputs, if recomputes { self.assembler.ops.len() } else { forward });
            }
            if let Some(of_output) = derivatives[product].take() {
                self.differentiate(product, &inputs, of_output, &mut derivatives);
            }
            tree.nodes[product].inputs.into_iter().for_each(|input| self.free(input));
        }
    }

    fn add_choice(&mut self, product: TableId, inputs: &[Table; 2], ops_before: usize) {
        let Outline { tree, .. } = self.outline;
        let mut axes = std::mem::take(&mut self.choice_axes);
        let axis = |variable: VariableId| ChoiceAxis {
            variable,
            card: tree.cards[variable],
            steps: inputs.each_ref().map(|input| self.assembler.step(input, variable)),
        };
        let first = axes.len();
        axes.extend(tree.eliminated(product).map(axis));
        let open = first..axes.len();
        if !open.is_empty() {
            axes.extend(tree.nodes[product].scope.iter().copied().map(axis));
            let starts = inputs.each_ref().map(|input| input.at.start);
            self.choices.push(Choice { starts, known: open.end..axes.len(), open, ops_before });
        }
        self.choice_axes = axes;
    }

    /// For z = Σ x · y, ∂total/∂x = Σ ∂total/∂z · y: the same kind of contraction.
    fn differentiate(&mut self, product: TableId, inputs: &[Table; 2], mut of_z: Table, all: &mut [Option<Table>]) {
        let Outline { tree, pieces, .. } = self.outline;
        let packing = self.packings[product];
        self.assembler.maximises = false;
        if let Some(packed) = self.assembler.pack(&of_z, packing) {
            self.assembler.memory.give_back(&std::mem::replace(&mut of_z, packed).at);
        }
        for (input, other) in tree.nodes[product].inputs.into_iter().zip(inputs.iter().rev()) {
            if !self.is_wanted[input] {
                continue;
            }
            let factors = [&of_z, other];
            if input < pieces.len() {
                let derivative = self.assembler.contract(factors, &self.piece_scopes[input], packing, Place::Plain);
                self.loads[input].derivative = derivative.at.start;
            } else {
                let is_weights = input < tree.one;
                let place = if is_weights {
                    Place::At(self.weights_of(input) + self.ground.total_states())
                } else {
                    Place::Free
                };
                all[input] = Some(self.assembler.contract(factors, &tree.nodes[input].scope, packing, place));
            }
        }
        self.assembler.memory.give_back(&of_z.at);
    }
}

//! A model of discrete variables outside plates as a product of plain tables, which is all that the compiled engine sees.

use std::sync::{Arc, Mutex, OnceLock};

use gpm_core::ground::Ground;
use gpm_core::layout::Layout;
use gpm_core::plan::order::FULL_EFFORT;
use gpm_core::plan::{Bottleneck, Circuit, Likeness, Outline, Plan, Task};

use super::SizedModel;

/// Made on first use, as is each of its plans.
#[derive(Debug)]
pub struct Tabulation {
    pub layout: Layout,
    pub ground: Ground,
    /// The pieces of all conditionals, parents first.
    pub ancestral: Vec<usize>,
    outline: OnceLock<Result<Outline, Bottleneck>>,
    pub for_marginals: UniversalPlan,
    pub for_counts: UniversalPlan,
    /// Kept because new values, as in learning, mostly have the same zeros.
    pub last_sparse: Mutex<Option<SparseCircuit>>,
}

/// The circuit for all tables that are alike in one way. It is `None` if it would not pay.
#[derive(Debug)]
pub struct SparseCircuit {
    pub likeness: Likeness,
    pub circuit: Option<Arc<Circuit>>,
}

/// A plan that takes evidence as weights, and so serves any pattern of it. Each form is `None` if it would cost too much.
#[derive(Debug, Default)]
pub struct UniversalPlan {
    pub plan: OnceLock<Option<Arc<Plan>>>,
    pub circuit: OnceLock<Option<Arc<Circuit>>>,
}

impl Tabulation {
    fn new(model: &SizedModel) -> Self {
        let layout = Layout { slots: model.slots.iter().map(|slot| slot.layout.clone()).collect() };
        let ground = Ground::of(model.ir(), &layout);
        let conditionals = model.topological.iter().flat_map(|&child| &model.variables[child].conditionals);
        Self {
            ancestral: conditionals.flat_map(|&factor| ground.pieces_of[factor].clone()).collect(),
            outline: OnceLock::new(),
            for_marginals: UniversalPlan::default(),
            for_counts: UniversalPlan::default(),
            last_sparse: Mutex::default(),
            layout,
            ground,
        }
    }

    /// The tree of products of the universal plans.
    pub fn outline(&self) -> &Result<Outline, Bottleneck> {
        self.outline.get_or_init(|| Outline::search(&self.ground, Task::universal(&self.ground), FULL_EFFORT))
    }
}

/// For a model that is a product of tables.
impl SizedModel {
    #[inline]
    pub fn tabulation(&self) -> &Tabulation {
        self.tabulation.get_or_init(|| Tabulation::new(self))
    }

    #[inline]
    pub fn ground(&self) -> &Ground {
        &self.tabulation().ground
    }

    #[inline]
    pub fn layout(&self) -> &Layout {
        &self.tabulation().layout
    }
}

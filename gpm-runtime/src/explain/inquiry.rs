//! What an explanation is about: a model, its evidence and a target.

use std::borrow::Cow;
use std::fmt;

use gpm_core::ir::{Kind, Variable, VariableId};

use super::cases;
use crate::Error;
use crate::evidence::{Case, Evidence, Findings, element_number};
use crate::infer::Distribution;
use crate::infer::exact::compiled::Lease;
use crate::infer::exact::questions::Asked;
use crate::infer::query::{Element, Query};
use crate::network::Network;
use crate::plain::domain::Domain;
use crate::structure::Picture;

/// Names a state of a target: its name as text, or a value such as `true`, `Sky::Clear` or `2`.
pub trait TargetState {
    #[doc(hidden)]
    fn find_in(&self, variable: &Variable) -> Result<usize, Error>;
}

impl TargetState for &str {
    fn find_in(&self, variable: &Variable) -> Result<usize, Error> {
        variable.states().find(self).ok_or_else(|| Error::unknown_state(variable, self))
    }
}

impl TargetState for String {
    fn find_in(&self, variable: &Variable) -> Result<usize, Error> {
        self.as_str().find_in(variable)
    }
}

impl TargetState for &String {
    fn find_in(&self, variable: &Variable) -> Result<usize, Error> {
        self.as_str().find_in(variable)
    }
}

/// A number is a name too, and never a position among states that have other names.
impl TargetState for usize {
    fn find_in(&self, variable: &Variable) -> Result<usize, Error> {
        self.to_string().find_in(variable)
    }
}

impl<D: Domain> TargetState for D {
    fn find_in(&self, variable: &Variable) -> Result<usize, Error> {
        // A file may spell the states of a `bool` in capitals, and list them in either order.
        match (D::STATES[self.index()], variable.states().index_of_true()) {
            ("true", Some(index)) => Ok(index),
            ("false", Some(index)) => Ok(1 - index),
            (name, _) => name.find_in(variable),
        }
    }
}

/// A target, in a model whose evidence is valid.
#[derive(Clone)]
pub struct Inquiry {
    pub network: Network,
    pub seen: Evidence,
    pub target: Element,
    /// As `rain` or `w[3]`.
    pub name: String,
    indices: Vec<usize>,
}

impl Inquiry {
    pub fn new(network: &Network, (variable, indices): Asked, seen: Findings<'_>) -> Result<Self, Error> {
        let distribution = network.distribution();
        let declared = &distribution.model.ir().variables[variable];
        if matches!(declared.kind, Kind::Sparse(_)) {
            return Err(Error::wrong_variable(format!(
                "`{}` is a sparse input, so it cannot be a target",
                declared.name
            )));
        }
        let mut room = None;
        let seen = distribution.adopt(seen, &mut room)?;
        let (element, name) = match distribution.case_of(seen)? {
            None => {
                distribution.check_evidence(seen)?;
                (element_number(&declared.name, &[], &indices)?, String::from(&*declared.name))
            }
            Some(case) => {
                let query = Query::new(distribution, &case)?;
                let target = query.element_at(variable, &indices)?;
                (target.1, query.name(target))
            }
        };
        let seen = Evidence::of_findings(network.schema().clone(), seen);
        Ok(Self { network: network.clone(), seen, target: (variable, element), name, indices })
    }

    pub fn distribution(&self) -> &Distribution {
        self.network.distribution()
    }

    /// The variable that the target is, or is an element of.
    pub fn variable(&self) -> &Variable {
        &self.network.schema().model.variables[self.target.0]
    }

    pub fn case(&self) -> Result<Cow<'_, Case>, Error> {
        self.seen.findings().to_case()
    }

    /// The probability of each of the target's states, or the mean of each of its coordinates, under any values and evidence.
    pub fn belief(&self, distribution: &Distribution, engine: &mut Lease, case: &Case) -> Result<Vec<f64>, Error> {
        let (variable, element) = self.target;
        let form = &distribution.model.variables[variable];
        let error = match cases::marginals(distribution, engine, case) {
            Ok(marginals) if form.card > 0 => {
                return Ok(marginals.at(variable)[element * form.card..][..form.card].to_vec());
            }
            Ok(marginals) => {
                let means = marginals.belief(gpm_core::step::Net::NONE, variable).means;
                return Ok(means[element * form.width..][..form.width].to_vec());
            }
            Err(error @ Error::ImpossibleEvidence { .. }) => return Err(error),
            Err(error) => error,
        };
        // One variable may be within reach where all are not.
        let asked = [(variable, self.indices.clone())];
        let alone = match form.card {
            0 => distribution.joint_moments_of_case(case, &asked).map(|moments| moments.mean.to_vec()),
            _ => distribution.joint_of_case(case, &asked).map(|joint| joint.values().to_vec()),
        };
        alone.map_err(|other| if matches!(other, Error::ImpossibleEvidence { .. }) { other } else { error })
    }

    /// The graph, with the target outlined and each variable tinted by the largest of its numbers.
    pub fn picture(&self, numbers: &mut dyn Iterator<Item = (VariableId, f64)>) -> Result<Picture, Error> {
        tinted_graph(&self.network, &self.seen, numbers)?.outlined(&self.variable().name)
    }
}

/// The graph, with what is observed shaded and each variable tinted by the largest of its numbers.
pub fn tinted_graph(
    network: &Network,
    seen: &Evidence,
    numbers: &mut dyn Iterator<Item = (VariableId, f64)>,
) -> Result<Picture, Error> {
    let mut largest = vec![None; network.schema().variables()];
    for (variable, number) in numbers {
        largest[variable] = Some(number.abs().max(largest[variable].unwrap_or(0.0)));
    }
    let named = network.variables().zip(largest).filter_map(|(name, number)| Some((name, number?)));
    network.structure().graph().picture()?.observed(seen)?.tinted(named)
}

impl fmt::Debug for Inquiry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} given {:?}", self.name, self.seen)
    }
}

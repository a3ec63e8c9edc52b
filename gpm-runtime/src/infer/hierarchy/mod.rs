//! Queries in which a hidden variable is an index, or is mentioned by a value.
//!
//! Such a factor has no table or density until those variables have values, so no schedule can take it. Here each factor's
//! instances are listed in arrays, and the methods work on those.
//!
//! | Module | Holds |
//! |---|---|
//! | `cohort`, `ancestry`, `listing` | The instances, their order, and which of them bear on the evidence |
//! | `switches`, `components`, `evaluation` | An instance under each joint state of its hidden states, and its values there |
//! | `point` | Any factor, where every element has a value |
//! | `affine_field` | A factor whose hidden reals are all in one affine field |
//! | `conjugate` | The updates of states, normals and priors, each given what it expects of the others |
//! | `predict` | The marginals of elements with nothing known at or below them |
//! | `exact`, `conditioning` | Plain queries |
//! | `progress` | How far an iteration still is from its fixed point |
//! | `gibbs` | Gibbs sampling of any model |
//! | `variational` | Coordinate ascent on the evidence's lower bound |
//! | `ep` | Expectation propagation |

mod affine_field;
mod ancestry;
mod cohort;
mod components;
mod conditioning;
mod conjugate;
mod edges;
pub mod ep;
mod evaluation;
pub mod exact;
pub mod gibbs;
mod listing;
mod point;
mod predict;
mod progress;
mod switches;
pub mod variational;

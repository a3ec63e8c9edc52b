//! Sizes past which input is refused.

/// States of one variable.
pub const STATES: usize = 1 << 20;
/// States of all variables together.
pub const TOTAL_STATES: usize = 1 << 24;
/// Coordinates of a vector, and of all the real variables of one factor.
pub const COORDINATES: usize = 4096;
/// Parameters of one model.
pub const PARAMETERS: usize = 1 << 26;
/// Bytes of a model file, after decompression.
pub const FILE_BYTES: usize = 256 << 20;
/// Bytes that an exact query may use unless told otherwise.
pub const DEFAULT_MEMORY_BUDGET: u64 = 2 << 30;
/// No budget allows more, since a plan addresses its numbers with 32 bits.
pub const LARGEST_MEMORY_BUDGET: u64 = 8 * u32::MAX as u64;
/// Multiplications that the forward pass of an exact query on tables may take, for each byte of its memory budget.
pub const WORK_PER_BYTE: f64 = 64.0;
/// The same for a plan that may run many times, or in logarithms.
pub const PLAIN_WORK_PER_BYTE: f64 = 4.0;
/// Items that a list of edges, cliques or independencies may hold, and steps that finding them may take.
pub const ENUMERATION: usize = 1 << 24;
/// Variables, states and parents that a file names, together; and the elements and runs of text of an XML file.
pub const FILE_NAMES: usize = 1 << 21;
/// Variables of a UAI file, its factors, and the cases and findings of its evidence.
pub const UAI_ITEMS: usize = 1 << 22;
/// XML elements inside one another.
pub const NESTING: usize = 256;
/// Numbers in the values and buffers of a model without the feature `std`.
pub const EMBEDDED_NUMBERS: usize = 1 << 18;

/// The most plates that one variable is in. Marginals add two axes, and `ndarray` has six.
pub const AXES: usize = 4;

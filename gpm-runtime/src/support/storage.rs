//! Buffers that are inline in a small declared model and shared otherwise.

use std::sync::Arc;

/// A buffer that is copied on write. A solver hands out clones of its own, and allocates only if the last answer is
/// still alive when it writes the next.
pub type Shared<T> = Arc<[T]>;

/// A buffer. Only a `Vec` grows.
pub trait Storage<T>: Clone + AsRef<[T]> + Send + Sync {
    /// Whether clones share it.
    const IS_SHARED: bool = false;
    /// Whether it can [`grow`](Self::grow).
    const GROWS: bool = false;

    /// An array ignores `length`, which is part of its type.
    fn filled(value: T, length: usize) -> Self;

    /// The contents, to change.
    fn edit(&mut self) -> &mut [T];

    /// Fills it up to a length with a value, if it can. Says whether it then has that length.
    #[inline]
    fn grow(&mut self, _value: T, length: usize) -> bool {
        self.as_ref().len() >= length
    }

    /// A buffer of zeros or of earlier contents, after `write` has filled it. A shared one is a clone of the `spare`.
    #[inline(always)]
    fn write<R>(
        _spare: &mut Option<Shared<T>>,
        length: usize,
        write: impl FnOnce(&mut [T]) -> Option<R>,
    ) -> Option<(Self, R)>
    where
        T: Default,
    {
        let mut buffer = Self::filled(T::default(), length);
        let result = write(buffer.edit().get_mut(..length)?)?;
        Some((buffer, result))
    }
}

impl<T: Copy + Send + Sync, const N: usize> Storage<T> for [T; N] {
    #[inline]
    fn filled(value: T, _: usize) -> Self {
        [value; N]
    }

    #[inline]
    fn edit(&mut self) -> &mut [T] {
        self
    }
}

impl<T: Copy + Send + Sync> Storage<T> for Shared<T> {
    const IS_SHARED: bool = true;

    fn filled(value: T, length: usize) -> Self {
        std::iter::repeat_n(value, length).collect()
    }

    #[inline]
    fn edit(&mut self) -> &mut [T] {
        Arc::make_mut(self)
    }

    #[inline(always)]
    fn write<R>(spare: &mut Option<Self>, length: usize, write: impl FnOnce(&mut [T]) -> Option<R>) -> Option<(Self, R)>
    where
        T: Default,
    {
        spare.take_if(|spare| spare.len() != length || Arc::strong_count(spare) > 1);
        let buffer = spare.get_or_insert_with(|| Self::filled(T::default(), length));
        let result = write(Arc::get_mut(buffer)?)?;
        Some((buffer.clone(), result))
    }
}

impl<T: Copy + Send + Sync> Storage<T> for Vec<T> {
    const GROWS: bool = true;

    #[inline]
    fn filled(value: T, length: usize) -> Self {
        vec![value; length]
    }

    #[inline]
    fn edit(&mut self) -> &mut [T] {
        self
    }

    #[inline]
    fn grow(&mut self, value: T, length: usize) -> bool {
        if self.len() < length {
            self.reserve_exact(length - self.len());
            self.resize(length, value);
        }
        true
    }
}

/// Chooses where `N` numbers go, once the compiler has counted them.
pub struct Room<const N: usize, const IS_INLINE: bool>;

/// The most numbers of a row or a step that are inline.
pub const MOST_INLINE: usize = 256;

/// What a [`Room`] chooses.
pub trait Stored {
    /// For evidence.
    type Seen: Storage<f64>;
    /// For marginals.
    type Answer: Storage<f64>;
}

impl<const N: usize> Stored for Room<N, true> {
    type Seen = [f64; N];
    type Answer = [f64; N];
}

impl<const N: usize> Stored for Room<N, false> {
    type Seen = Vec<f64>;
    type Answer = Shared<f64>;
}

/// Keeps a call from writing its result straight into the place where another branch leaves its own. That other result can then
/// stay in registers, and is not stored in pieces and read back whole, which stalls the processor.
#[inline(always)]
pub fn moved<T>(result: T) -> T {
    std::hint::black_box(&result);
    result
}

//! Strings and lists that are static in generated code and owned when made at run time.

use core::fmt;
use core::ops::Deref;

/// A string that needs no allocator when it is known at compile time.
#[derive(Clone)]
#[non_exhaustive]
pub enum Text {
    /// Part of the program.
    Static(&'static str),
    /// Made at run time.
    #[cfg(feature = "std")]
    Owned(String),
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Static(text) => text,
            #[cfg(feature = "std")]
            Self::Owned(text) => text,
        }
    }
}

impl From<&'static str> for Text {
    fn from(text: &'static str) -> Self {
        Self::Static(text)
    }
}

#[cfg(feature = "std")]
impl From<String> for Text {
    fn from(text: String) -> Self {
        Self::Owned(text)
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}

/// A list that needs no allocator when it is known at compile time.
#[derive(Clone)]
#[non_exhaustive]
pub enum List<T: 'static> {
    /// Part of the program.
    Static(&'static [T]),
    /// Made at run time.
    #[cfg(feature = "std")]
    Owned(Vec<T>),
}

impl<T> List<T> {
    /// The list of nothing.
    pub const EMPTY: Self = Self::Static(&[]);

    /// Its items.
    #[inline(always)]
    pub const fn as_slice(&self) -> &[T] {
        match self {
            Self::Static(items) => items,
            #[cfg(feature = "std")]
            Self::Owned(items) => items.as_slice(),
        }
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        self.as_slice()
    }
}

impl<'a, T> IntoIterator for &'a List<T> {
    type Item = &'a T;
    type IntoIter = core::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

#[cfg(feature = "std")]
impl<T> From<Vec<T>> for List<T> {
    fn from(items: Vec<T>) -> Self {
        Self::Owned(items)
    }
}

#[cfg(feature = "std")]
impl<T> FromIterator<T> for List<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::Owned(items.into_iter().collect())
    }
}

impl<T: PartialEq> PartialEq for List<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: fmt::Debug> fmt::Debug for List<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Text {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

#[cfg(feature = "serde")]
impl<T: serde::Serialize> serde::Serialize for List<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self)
    }
}

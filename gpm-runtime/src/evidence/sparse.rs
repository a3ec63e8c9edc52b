//! Inputs that are mostly zero, and the names of their indices.

use std::hash::BuildHasher;
use std::ops::Deref;
use std::sync::Arc;

use hashbrown::HashTable;

/// The value of a `given x: Sparse<n>`: (index, value) pairs in any order. The values of a repeated index add up. Collect
/// one from pairs, or from indices whose values are 1. Clones are cheap.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sparse(Arc<[(usize, f64)]>);

impl Deref for Sparse {
    type Target = [(usize, f64)];

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl FromIterator<(usize, f64)> for Sparse {
    fn from_iter<I: IntoIterator<Item = (usize, f64)>>(pairs: I) -> Self {
        let pairs = pairs.into_iter();
        let mut all = Vec::with_capacity(pairs.size_hint().1.unwrap_or(0).min(256));
        all.extend(pairs);
        Self(all.into())
    }
}

impl FromIterator<usize> for Sparse {
    fn from_iter<I: IntoIterator<Item = usize>>(indices: I) -> Self {
        indices.into_iter().map(|index| (index, 1.0)).collect()
    }
}

impl<const N: usize> From<[(usize, f64); N]> for Sparse {
    fn from(pairs: [(usize, f64); N]) -> Self {
        Self(pairs.into())
    }
}

/// Numbers strings from 0, in the order in which they first come: the attributes of a [`Sparse`] input, or labels. A model
/// keeps one for a variable with `with_vocabulary`, and saves it.
///
/// ```
/// let mut words = gpm::Vocabulary::new();
/// assert_eq!(*words.learn(["w=the", "pos=DT"]), [(0, 1.0), (1, 1.0)]);
/// assert_eq!(*words.encode(["w=a", "pos=DT"]), [(1, 1.0)]);
/// ```
#[derive(Clone, Default)]
pub struct Vocabulary {
    /// All strings, and where each ends. A lookup waits on memory, so it reads only the table and the text.
    text: String,
    ends: Vec<usize>,
    table: HashTable<Word>,
    hasher: foldhash::fast::RandomState,
}

/// Where a string is in a vocabulary's text, and its index.
#[derive(Clone, Copy)]
struct Word {
    start: usize,
    end: usize,
    index: usize,
}

impl Vocabulary {
    /// An empty one.
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// How many strings it has.
    #[must_use]
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether it has none.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The index of a string, which is added if it is new.
    pub fn add(&mut self, name: &str) -> usize {
        self.index(name).unwrap_or_else(|| {
            let Self { text, ends, table, hasher } = self;
            let word = Word { start: text.len(), end: text.len() + name.len(), index: ends.len() };
            text.push_str(name);
            ends.push(text.len());
            table.insert_unique(hasher.hash_one(name), word, |word| hasher.hash_one(&text[word.start..word.end]));
            word.index
        })
    }

    /// The index of a string that it has.
    #[inline]
    #[must_use]
    pub fn index(&self, name: &str) -> Option<usize> {
        self.find(name).map(|word| word.index)
    }

    #[inline]
    fn find(&self, name: &str) -> Option<Word> {
        self.table.find(self.hasher.hash_one(name), |word| self.spells(word, name)).copied()
    }

    #[inline]
    fn spells(&self, word: &Word, name: &str) -> bool {
        self.text.as_bytes()[word.start..word.end] == *name.as_bytes()
    }

    /// The string at an index.
    #[must_use]
    pub fn name(&self, index: usize) -> Option<&str> {
        (index < self.len()).then(|| self.at(index))
    }

    /// All strings, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.len()).map(|index| self.at(index))
    }

    fn at(&self, index: usize) -> &str {
        &self.text[index.checked_sub(1).map_or(0, |last| self.ends[last])..self.ends[index]]
    }

    /// A 1 for each attribute, adding those that are new. For training.
    pub fn learn(&mut self, attributes: impl IntoIterator<Item: AsRef<str>>) -> Sparse {
        attributes.into_iter().map(|name| self.add(name.as_ref())).collect()
    }

    /// A 1 for each attribute that it has. The others have no weights, so they are left out.
    pub fn encode(&self, attributes: impl IntoIterator<Item: AsRef<str>>) -> Sparse {
        // In stages with no branch on what is loaded, so that the lookups wait on memory together.
        let mut names: Vec<_> =
            attributes.into_iter().map(|name| (self.hasher.hash_one(name.as_ref()), name, None)).collect();
        names.iter_mut().for_each(|(hash, _, likely)| *likely = self.table.find(*hash, |_| true).copied());
        let firsts = names.iter().filter_map(|&(_, _, likely)| self.text.as_bytes().get(likely?.start));
        std::hint::black_box(firsts.fold(0, |all, byte| all ^ byte));
        names.retain_mut(|(_, name, likely)| {
            if likely.is_some_and(|word| !self.spells(&word, name.as_ref())) {
                *likely = self.find(name.as_ref());
            }
            likely.is_some()
        });
        // An iterator of known length fills the shared slice directly.
        Sparse(names.iter().map(|(_, _, word)| (word.map_or(0, |word| word.index), 1.0)).collect())
    }
}

impl std::fmt::Debug for Vocabulary {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl PartialEq for Vocabulary {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<S: AsRef<str>> FromIterator<S> for Vocabulary {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        let mut all = Self::new();
        names.into_iter().for_each(|name| _ = all.add(name.as_ref()));
        all
    }
}

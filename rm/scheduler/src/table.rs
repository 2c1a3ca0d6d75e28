//! Values by dense key.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

/// A small integer that indexes a [`Table`].
pub trait Key: Copy {
    /// The key of a table's row.
    fn from_index(index: usize) -> Self;
    /// The row that the key names.
    fn index(self) -> usize;
}

macro_rules! dense_key {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $crate::table::Key for $name {
            #[inline]
            fn from_index(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}
pub(crate) use dense_key;

/// A vector with holes. A table either hands out its own keys ([`add`](Self::add),
/// [`remove`](Self::remove)) or mirrors those of another ([`put`](Self::put),
/// [`take`](Self::take)). Indexing a hole is a bug, and panics.
#[derive(Debug)]
pub struct Table<K, T> {
    rows: Vec<Option<T>>,
    holes: Vec<u32>,
    key: PhantomData<K>,
}

impl<K, T> Default for Table<K, T> {
    fn default() -> Self {
        Self { rows: Vec::new(), holes: Vec::new(), key: PhantomData }
    }
}

impl<K: Key, T> Table<K, T> {
    /// The key that [`add`](Self::add) will give next.
    #[inline]
    pub fn next_key(&self) -> K {
        K::from_index(self.holes.last().map_or(self.rows.len(), |&hole| hole as usize))
    }

    /// Stores `value` under an unused key.
    #[inline]
    pub fn add(&mut self, value: T) -> K {
        let key = self.next_key();
        self.holes.pop();
        self.put(key, value);
        key
    }

    /// Takes a value out, and lets [`add`](Self::add) use its key again.
    #[inline]
    pub fn remove(&mut self, key: K) -> T {
        self.holes.push(key.index() as u32);
        self.take(key)
    }

    /// Stores `value` under a key that another table gave.
    #[inline]
    pub fn put(&mut self, key: K, value: T) {
        if key.index() >= self.rows.len() {
            self.rows.resize_with(key.index() + 1, || None);
        }
        debug_assert!(self.rows[key.index()].is_none(), "the key is in use");
        self.rows[key.index()] = Some(value);
    }

    /// Takes out a value that was [`put`](Self::put).
    #[inline]
    pub fn take(&mut self, key: K) -> T {
        self.rows[key.index()].take().expect("the key is not in use")
    }

    /// The value, if the key is in use.
    #[inline]
    pub fn get(&self, key: K) -> Option<&T> {
        self.rows.get(key.index())?.as_ref()
    }

    /// The value, if the key is in use.
    #[inline]
    pub fn get_mut(&mut self, key: K) -> Option<&mut T> {
        self.rows.get_mut(key.index())?.as_mut()
    }

    /// Starts bringing a row into the processor's cache.
    #[inline]
    pub fn prefetch(&self, key: K) {
        self.rows.get(key.index()).inspect(|row| prefetch(*row));
    }

    /// Every value, in key order.
    pub fn iter(&self) -> impl Iterator<Item = (K, &T)> {
        self.iter_from(0)
    }

    /// The values from row `start` on, in key order.
    pub fn iter_from(&self, start: usize) -> impl Iterator<Item = (K, &T)> {
        let rows = self.rows.iter().enumerate().skip(start);
        rows.filter_map(|(index, row)| Some((K::from_index(index), row.as_ref()?)))
    }

    /// The keys in use. They are copied, so that the caller can change the table meanwhile.
    pub fn keys(&self) -> Vec<K> {
        self.iter().map(|(key, _)| key).collect()
    }
}

/// Starts bringing a value into the processor's cache.
#[inline]
pub fn prefetch<T>(value: &T) {
    const CACHE_LINE: usize = 64;
    let start = std::ptr::from_ref(value).cast::<u8>();
    for offset in (0..size_of::<T>()).step_by(CACHE_LINE).chain([size_of::<T>().saturating_sub(1)])
    {
        branches::prefetch_read_data::<_, 0>(start.wrapping_add(offset));
    }
}

impl<K: Key, T> Index<K> for Table<K, T> {
    type Output = T;

    #[inline]
    fn index(&self, key: K) -> &T {
        self.get(key).expect("the key is not in use")
    }
}

impl<K: Key, T> IndexMut<K> for Table<K, T> {
    #[inline]
    fn index_mut(&mut self, key: K) -> &mut T {
        self.get_mut(key).expect("the key is not in use")
    }
}

//! The typed words and references that records are made of.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering};

/// A value that one thread writes. Another may read it at any moment, and then gets some recent value.
#[repr(transparent)]
pub struct Word<T = u64>(pub(crate) AtomicU64, PhantomData<fn() -> T>);

/// A record's offset in the arena, in words. 0 means none.
pub struct Ref<T>(pub u32, PhantomData<fn() -> T>);

/// Marks a reference to bytes, which follow a word that holds their length.
pub enum Text {}

impl<T> Copy for Ref<T> {}

impl<T> Clone for Ref<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Ref<T> {
    pub const NONE: Self = Self::at(0);

    pub const fn at(offset: u32) -> Self {
        Ref(offset, PhantomData)
    }
}

/// What a [`Word`] can hold.
pub trait Bits: Copy {
    fn to_bits(self) -> u64;
    fn from_bits(bits: u64) -> Self;
}

macro_rules! bits {
    ($($number:ty),*) => {$(
        impl Bits for $number {
            fn to_bits(self) -> u64 {
                self as u64
            }
            fn from_bits(bits: u64) -> Self {
                bits as Self
            }
        }
    )*};
}

bits!(u32, u64, i64);

impl<T> Bits for Ref<T> {
    fn to_bits(self) -> u64 {
        self.0.into()
    }
    fn from_bits(bits: u64) -> Self {
        Ref::at(bits as u32)
    }
}

impl<T: Bits> Word<T> {
    #[inline(always)]
    pub fn get(&self) -> T {
        T::from_bits(self.0.load(Ordering::Relaxed))
    }

    #[inline(always)]
    pub fn set(&self, value: T) {
        self.0.store(value.to_bits(), Ordering::Relaxed);
    }

    #[inline(always)]
    pub fn add(&self, value: T) {
        self.0.store(self.0.load(Ordering::Relaxed).wrapping_add(value.to_bits()), Ordering::Relaxed);
    }
}

/// Atomic updates, for the few words that any thread may write.
impl Word<u64> {
    pub fn add_shared(&self, value: u64) {
        self.0.fetch_add(value, Ordering::Relaxed);
    }

    /// Subtracts up to `wanted` from this budget, and returns the amount that was subtracted.
    pub fn take_shared(&self, wanted: u64) -> u64 {
        let less = |left: u64| (left > 0).then(|| left.saturating_sub(wanted));
        self.0.try_update(Ordering::Relaxed, Ordering::Relaxed, less).map_or(0, |left| left.min(wanted))
    }
}

//! Eight xoshiro256++ generators side by side (Blackman and Vigna, 2021), which give 64 random bytes at a step.

use fearless_simd::{Bytes, Simd, SimdBase, SimdInt, u8x64, u64x8};
use rand::Rng;

/// The four words of each generator's state.
pub struct RandomBytes<S: Simd>([u64x8<S>; 4]);

#[inline(always)]
fn rotated<S: Simd>(words: u64x8<S>, bits: u32) -> u64x8<S> {
    (words << bits) | (words >> (64 - bits))
}

impl<S: Simd> RandomBytes<S> {
    #[inline(always)]
    pub fn new(simd: S, seeder: &mut impl Rng) -> Self {
        let mut words = [[0; 8]; 4];
        words.as_flattened_mut().fill_with(|| seeder.next_u64());
        let [a, b, c, d] = &words;
        Self([
            u64x8::from_slice(simd, a),
            u64x8::from_slice(simd, b),
            u64x8::from_slice(simd, c),
            u64x8::from_slice(simd, d),
        ])
    }

    #[inline(always)]
    pub fn draw(&mut self) -> u8x64<S> {
        let [a, b, c, d] = self.0;
        let words = rotated(a + d, 23) + a;
        self.0 = [a ^ d ^ b, b ^ c ^ a, c ^ a ^ (b << 17), rotated(d ^ b, 45)];
        // The same bytes on every platform.
        (if cfg!(target_endian = "big") { words.swap_bytes() } else { words }).to_bytes()
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;
    use crate::support::parallel::{Random, stream};

    fn check<S: Simd>(simd: S) {
        let mut seeder = stream(1, 2);
        let mut generators = RandomBytes::new(simd, &mut seeder.clone());
        let words: Vec<_> = (0..32).map(|_| seeder.next_u64().to_le_bytes()).collect();
        let seed = |lane: usize| std::array::from_fn(|byte| words[byte / 8 * 8 + lane][byte % 8]);
        let mut twins: Vec<_> = (0..8).map(|lane| Random::from_seed(seed(lane))).collect();
        for _ in 0..20 {
            let expected: Vec<_> = twins.iter_mut().flat_map(|twin| twin.next_u64().to_le_bytes()).collect();
            assert_eq!(generators.draw().as_slice(), expected);
        }
    }

    #[test]
    fn each_lane_is_the_scalar_generator() {
        fearless_simd::dispatch!(crate::math::detect(), simd => check(simd));
    }
}

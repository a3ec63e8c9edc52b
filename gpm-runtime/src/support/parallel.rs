//! Threads and random streams whose results do not depend on the number of threads.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

use crate::Error;

/// A generator that gives the same numbers on every platform.
pub type Random = Xoshiro256PlusPlus;

/// One of many independent generators that a seed stands for.
pub fn stream(seed: u64, stream: usize) -> Random {
    Random::seed_from_u64(Random::seed_from_u64(seed).next_u64() ^ stream as u64)
}

/// How many threads there are to share work among.
pub fn threads() -> usize {
    #[cfg(feature = "threads")]
    return rayon::current_num_threads();
    #[cfg(not(feature = "threads"))]
    1
}

/// Runs `jobs` on rayon's threads, a few at a time, and hands over their results in order.
pub fn in_order<T: Send>(
    jobs: usize,
    run: impl Fn(usize) -> Result<T, Error> + Sync,
    mut take: impl FnMut(T),
) -> Result<(), Error> {
    #[cfg(feature = "threads")]
    if jobs > 1 && rayon::current_num_threads() > 1 {
        use rayon::prelude::*;
        let (wave, mut ready) = (4 * rayon::current_num_threads(), Vec::new());
        // Each wave runs while the one before is handed over.
        return (0..jobs + wave).step_by(wave).try_for_each(|first| {
            let mut earlier = std::mem::take(&mut ready).into_iter();
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| {
                    (first..jobs.min(first + wave))
                        .into_par_iter()
                        .with_max_len(1)
                        .map(&run)
                        .collect_into_vec(&mut ready)
                });
                earlier.try_for_each(|result: Result<T, Error>| result.map(&mut take))
            })
        });
    }
    (0..jobs).try_for_each(|job| run(job).map(&mut take))
}

/// `answer(worker, index)` for each index. If the first answers are slow to come, other threads join in, each with a clone
/// of the worker, unless `may_share` forbids that many.
#[cfg_attr(not(feature = "threads"), expect(unused_variables))]
pub fn each<W: Clone + Sync, T: Send>(
    worker: &mut W,
    count: usize,
    may_share: impl Fn(&W, usize) -> bool,
    answer: impl Fn(&mut W, usize) -> T + Sync,
) -> Vec<T> {
    let mut answers = Vec::with_capacity(count);
    #[cfg(feature = "threads")]
    if count > 2 && rayon::current_num_threads() > 1 {
        use rayon::prelude::*;
        const WORTH_WAKING: std::time::Duration = std::time::Duration::from_micros(100);
        let start = std::time::Instant::now();
        while answers.len() < count && (!answers.len().is_power_of_two() || start.elapsed() < WORTH_WAKING) {
            answers.push(answer(worker, answers.len()));
        }
        let (done, worker) = (answers.len(), &*worker);
        if count >= 3 * done && may_share(worker, rayon::current_num_threads()) {
            let rest = (done..count).into_par_iter().with_min_len(done);
            answers.par_extend(rest.map_init(|| worker.clone(), &answer));
        }
    }
    answers.extend((answers.len()..count).map(|index| answer(worker, index)));
    answers
}

/// Runs `work` on each item, on rayon's threads if there are several.
pub fn for_each<T: Send>(items: impl Iterator<Item = T>, work: impl Fn(T) + Sync) {
    #[cfg(feature = "threads")]
    if items.size_hint().0 > 1 && rayon::current_num_threads() > 1 {
        use rayon::prelude::*;
        return items.collect::<Vec<_>>().into_par_iter().for_each(&work);
    }
    items.for_each(work);
}

/// Runs `work` on one of rayon's threads if it `is_large`, so that the loops in it need not wake them each time.
#[cfg_attr(not(feature = "threads"), expect(unused_variables))]
pub fn within_pool<T: Send>(is_large: bool, work: impl FnOnce() -> T + Send) -> T {
    #[cfg(feature = "threads")]
    if is_large && rayon::current_num_threads() > 1 {
        return rayon::scope(|_| work());
    }
    work()
}

/// Calls `work(first, part)` on parts of `numbers`, on rayon's threads if there are several. Each part is some whole units of
/// this `length`, of which `first` is the first's number. How they are grouped depends on the threads.
#[cfg_attr(not(feature = "threads"), expect(unused_variables))]
pub fn for_each_part(numbers: &mut [f64], length: usize, work: &(dyn Fn(usize, &mut [f64]) + Sync)) {
    #[cfg(feature = "threads")]
    if numbers.len() > length && rayon::current_num_threads() > 1 {
        type Work<'a> = &'a (dyn Fn(usize, &mut [f64]) + Sync);
        fn halve(numbers: &mut [f64], first: usize, length: usize, parts: usize, work: Work<'_>) {
            let half = numbers.len() / length / 2;
            if half == 0 || parts < 2 {
                return work(first, numbers);
            }
            let (early, late) = numbers.split_at_mut(half * length);
            let part = |numbers, first| halve(numbers, first, length, parts / 2, work);
            rayon::join(|| part(early, first), || part(late, first + half));
        }
        return halve(numbers, 0, length, 4 * rayon::current_num_threads(), work);
    }
    work(0, numbers);
}

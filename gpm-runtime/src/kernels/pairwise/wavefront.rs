//! Sharing a pass over the sites among threads, with the result of taking them in order.
//!
//! A site's turn touches only its own edges, so any order gives the same bits if neighbours keep theirs. The sites are cut
//! into *bands* by their numbers, and into *waves* that never fall from a site to a later neighbour. On a grid these are
//! blocks of rows and of columns. A *tile* is what a band and a wave share. Both only rise along an edge, so no edge joins
//! two tiles with the same sum of band and wave, and such a *front* of tiles can run at once.

use std::ops::Range;

use super::adjacency::Adjacency;
use crate::support::parallel;

/// A smaller tile, in sites times labels, would take less time than to hand it to a thread.
const SMALLEST_TILE: usize = 8192;
/// The first and last fronts leave threads idle, so there are this many bands for each thread.
const BANDS_PER_THREAD: usize = 4;

/// Runs of sites, in order.
pub type Tile = Vec<Range<usize>>;

/// The fronts in order. Each site is in one tile, and no edge joins two tiles of a front.
pub fn fronts(graph: &Adjacency, labels: usize) -> Vec<Vec<Tile>> {
    let sites = graph.sites();
    let in_order = || vec![vec![Vec::from_iter(std::iter::once(0..sites))]];
    let most_parts = (sites * labels / SMALLEST_TILE).isqrt();
    if most_parts < BANDS_PER_THREAD || parallel::threads() == 1 {
        return in_order();
    }
    let parts = most_parts.min(BANDS_PER_THREAD * parallel::threads());
    // How many steps from a site to the next lie on the longest rising path to each. On a grid, that is its column.
    let mut depths = Vec::<u32>::with_capacity(sites);
    for site in 0..sites {
        let earlier = graph.arcs_of(site).iter().map(|arc| arc.head as usize).filter(|&head| head < site);
        depths.push(earlier.map(|head| depths[head] + u32::from(head + 1 == site)).max().unwrap_or(0));
    }
    let wave_depth = depths.iter().max().map_or(1, |&deepest| deepest / parts as u32 + 1);
    let band_length = sites.div_ceil(parts);
    let mut fronts = vec![vec![Tile::new(); parts]; 2 * parts];
    for (site, depth) in depths.iter().enumerate() {
        let band = site / band_length;
        let tile = &mut fronts[band + (depth / wave_depth) as usize][band];
        match tile.last_mut() {
            Some(run) if run.end == site => run.end += 1,
            _ => tile.push(site..site + 1),
        }
    }
    fronts.iter_mut().for_each(|front| front.retain(|tile| !tile.is_empty()));
    if fronts.iter().all(|front| front.len() < 2) { in_order() } else { fronts }
}

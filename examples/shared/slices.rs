//! Brain slices: the features of each pixel, some models of a tumour, and the Dice score.

#![allow(dead_code, reason = "each user takes a part")]

use gpm::prelude::*;
use ndarray::{Array2, Array3, ArrayView2, Axis, s};

/// How many [`relative_features`] there are.
pub const RELATIVE: usize = 10;
/// Which of them is the mean of FLAIR over 9 x 9 pixels. Its contrast tells more than that of single pixels.
const SMOOTH_FLAIR: usize = 5;

model! {
    /// Logistic regression, pixel by pixel.
    pub struct Pixels { size d; plate r, c { given x[r, c]: [f64; d]; y[r, c]: bool; clique(y[r, c], x[r, c]) as data; } }

    /// A Gaussian for each class, pixel by pixel.
    pub struct Classes { size d; plate r, c { y[r, c]: bool; x[r, c]: [f64; d]; x[r, c] <- y[r, c]; } }

    /// The same Gaussians under a prior that prefers smooth labels.
    pub struct Mrf {
        size d;
        plate r, c {
            y[r, c]: bool;
            x[r, c]: [f64; d];
            x[r, c] <- y[r, c];
            clique(y[r, c]) as prior;
            clique(y[r, c], y[r + 1, c]) as smooth ~ Potts;
            clique(y[r, c], y[r, c + 1]) as smooth ~ Potts;
        }
    }

    /// The logistic model with the same edge between all neighbours.
    pub struct Crf {
        size d;
        plate r, c {
            given x[r, c]: [f64; d];
            y[r, c]: bool;
            clique(y[r, c], x[r, c]) as data;
            clique(y[r, c], y[r + 1, c]) as smooth ~ Potts;
            clique(y[r, c], y[r, c + 1]) as smooth ~ Potts;
        }
    }

    /// A boundary costs `smooth` anywhere, and `contrast` more where the pixels on its two sides look alike.
    pub struct ContrastCrf {
        plate r, c {
            given x[r, c]: [f64; RELATIVE];
            given like_below[r, c]: f64;
            given like_right[r, c]: f64;
            y[r, c]: bool;
            clique(y[r, c], x[r, c]) as data;
            clique(y[r, c], y[r + 1, c]) as smooth ~ Potts;
            clique(y[r, c], y[r, c + 1]) as smooth ~ Potts;
            clique(y[r, c], y[r + 1, c]) as contrast ~ Potts { scale: like_below[r, c] };
            clique(y[r, c], y[r, c + 1]) as contrast ~ Potts { scale: like_right[r, c] };
        }
    }
}

impl Mrf {
    pub fn of(classes: &Classes, weight: f64) -> Result<Self, gpm::Error> {
        let ClassesParams { y, x } = classes.params();
        Self::from_params(MrfSizes { d: classes.sizes().d }, MrfParams { x, prior: y, smooth: gpm::Potts { weight } })
    }
}

impl Crf {
    pub fn of(pixels: &Pixels, weight: f64) -> Result<Self, gpm::Error> {
        let params = CrfParams { data: pixels.params().data, smooth: gpm::Potts { weight } };
        Self::from_params(CrfSizes { d: pixels.sizes().d }, params)
    }
}

impl ContrastCrf {
    /// The evidence for a slice with these [`relative_features`].
    pub fn read(x: &Array3<f64>) -> ContrastCrfEvidence {
        let flair = x.index_axis(Axis(2), SMOOTH_FLAIR);
        Self::evidence(x, likeness(flair, [1, 0]), likeness(flair, [0, 1]))
    }

    /// Trains all weights together, for the margin by which each true mask beats any other.
    ///
    /// Tumours are small, so a missed pixel costs as much as two false alarms. That weight, the features and the contrast had
    /// the best Dice score in three-fold cross-validation on the training slices, with the duality gap at 1%.
    pub fn train(cases: &[ContrastCrfEvidence]) -> Result<gpm::Fit<Self>, gpm::Error> {
        Self::learner().method(MaxMargin::default().class_weights("y", [1.0, 2.0])).tolerance(0.01).fit(cases)
    }
}

/// How like its neighbour at an offset each pixel is: exp(-difference² / (2 · the mean of that square)).
fn likeness(image: ArrayView2<'_, f64>, [down, across]: [usize; 2]) -> Array2<f64> {
    let squares = Array2::from_shape_fn(image.dim(), |(r, c)| {
        let neighbour = image.get([r + down, c + across]);
        neighbour.map_or(0.0, |neighbour| (image[[r, c]] - neighbour).powi(2))
    });
    let typical = squares.mean().unwrap_or(0.0).max(1e-18);
    squares.mapv(|square| (-square / (2.0 * typical)).exp())
}

/// The mean over the square of this radius round each pixel, with the border repeated outwards.
fn window_mean(image: ArrayView2<'_, f64>, radius: usize) -> Array2<f64> {
    let down = |image: ArrayView2<'_, f64>| {
        Array2::from_shape_fn((image.ncols(), image.nrows()), |(c, r)| {
            let window = (r..=r + 2 * radius).map(|r| image[[r.saturating_sub(radius).min(image.nrows() - 1), c]]);
            window.sum::<f64>() / (2 * radius + 1) as f64
        })
    };
    down(down(image).view())
}

/// For an image of pre-contrast, FLAIR and post-contrast channels: a constant; each channel, standardised over the head;
/// their means over 9 x 9 pixels; and the head's share of 21 x 21. The head is where FLAIR is above its mean.
pub fn features(image: &Array3<f64>) -> Array3<f64> {
    let mut features = Array3::ones((image.dim().0, image.dim().1, 8));
    let head = head(image);
    for (channel, values) in image.axis_iter(Axis(2)).enumerate() {
        let mean = |values: Array2<f64>| (values * &head).sum() / head.sum().max(1.0);
        let centred = &values - mean(values.to_owned());
        let standard = &centred / mean(centred.pow2()).sqrt().max(1e-9);
        features.slice_mut(s![.., .., 4 + channel]).assign(&window_mean(standard.view(), 4));
        features.slice_mut(s![.., .., 1 + channel]).assign(&standard);
    }
    features.slice_mut(s![.., .., 7]).assign(&window_mean(head.view(), 10));
    features
}

/// The same, but with each channel relative to its median in the depth of the head, which a bright scalp does not move. Two
/// more follow: the head's share of 41 x 41 pixels, and by how much the mean of FLAIR exceeds that on the head's other side.
pub fn relative_features(image: &Array3<f64>) -> Array3<f64> {
    let (rows, columns, _) = image.dim();
    let mut features = Array3::ones((rows, columns, RELATIVE));
    let head = head(image);
    let depth = window_mean(head.view(), 20);
    let deepest = depth.fold(0.0, |deepest, &depth| depth.max(deepest));
    for (channel, values) in image.axis_iter(Axis(2)).enumerate() {
        let deep = values.iter().zip(&depth).filter(|&(_, &depth)| depth >= 0.85 * deepest);
        let median = median(deep.map(|(&value, _)| value).collect());
        let relative = (&values - median) / (0.25 * median).max(1.0);
        features.slice_mut(s![.., .., 4 + channel]).assign(&window_mean(relative.view(), 4));
        features.slice_mut(s![.., .., 1 + channel]).assign(&relative);
    }
    features.slice_mut(s![.., .., 7]).assign(&window_mean(head.view(), 10));
    features.slice_mut(s![.., .., 8]).assign(&depth);
    let asymmetry = excess_over_mirror(features.index_axis(Axis(2), SMOOTH_FLAIR), &head);
    features.slice_mut(s![.., .., 9]).assign(&asymmetry);
    features
}

/// 1 where FLAIR is above its mean, and else 0.
fn head(image: &Array3<f64>) -> Array2<f64> {
    let flair = image.index_axis(Axis(2), 1);
    let level = flair.mean().unwrap_or(0.0);
    flair.mapv(|value| f64::from(value > level))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(0.0)
}

/// By how much each pixel exceeds both 0 and its mirror image about the head's middle column.
fn excess_over_mirror(image: ArrayView2<'_, f64>, head: &Array2<f64>) -> Array2<f64> {
    let moment: f64 = head.indexed_iter().map(|((_, c), weight)| c as f64 * weight).sum();
    let twice_middle = (2.0 * moment / head.sum().max(1.0)).round() as usize;
    Array2::from_shape_fn(image.dim(), |(r, c)| {
        let opposite = twice_middle.saturating_sub(c).min(image.ncols() - 1);
        (image[[r, c]] - image[[r, opposite]].max(0.0)).max(0.0)
    })
}

/// 1 where both are empty.
pub fn dice(a: &Array2<bool>, b: &Array2<bool>) -> f64 {
    let (both, each) =
        (a.iter().zip(b).filter(|&(&a, &b)| a && b).count(), a.iter().chain(b).filter(|&&own| own).count());
    if each == 0 { 1.0 } else { 2.0 * both as f64 / each as f64 }
}

//! Segments brain tumours with a per-pixel classifier, a generative MRF and a CRF that is trained by max-margin.
//!
//! `cargo run --release --example tumour -- [TRAIN_FOLDER TEST_FOLDER]`. A folder has slices `NAME.png`, whose channels are
//! pre-contrast, FLAIR and post-contrast, and masks `NAME_mask.png`. In the picture, a row is a slice and then its three
//! segmentations: green where a tumour is found, red where there is none, and blue where it is missed.

#[path = "shared/cli.rs"]
mod cli;
#[path = "shared/pictures.rs"]
mod pictures;
#[path = "shared/slices.rs"]
mod slices;

use cli::Result;
use gpm::prelude::*;
use gpm::rand::{RngExt, SeedableRng, rngs::StdRng};
use ndarray::{Array2, Array3, s};
use slices::{Classes, ClassesSizes, ContrastCrf, Mrf, Pixels, PixelsSizes, RELATIVE, dice, relative_features};

struct Slice {
    image: Array3<f64>,
    x: Array3<f64>,
    mask: Array2<bool>,
}

type Segmenter<'a> = &'a dyn Fn(&Slice) -> Result<Array2<bool>>;

impl Slice {
    fn new(image: Array3<f64>, mask: Array2<bool>) -> Self {
        Self { x: relative_features(&image), image, mask }
    }

    /// A round head with a faint round tumour.
    fn invent(random: &mut StdRng) -> Self {
        let distance = |(r, c): (usize, usize), [y, x]: [f64; 2]| (r as f64 - y).hypot(c as f64 - x);
        let (centre, radius) = ([(); 2].map(|()| random.random_range(32.0..64.0)), random.random_range(7.0..14.0));
        let mask = Array2::from_shape_fn((96, 96), |at| distance(at, centre) < radius);
        let image = Array3::from_shape_fn((96, 96, 3), |(r, c, channel)| {
            let (noise, tumour) =
                (random.random_range(-1.0..1.0), f64::from(mask[[r, c]]) * [-4.0, 12.0, 4.0][channel]);
            if distance((r, c), [48.0; 2]) < 44.0 { 130.0 + tumour + 50.0 * noise } else { 5.0 + 5.0 * noise }
        });
        Self::new(image, mask)
    }

    fn overlay(&self, found: &Array2<bool>) -> Array3<f64> {
        Array3::from_shape_fn(self.image.dim(), |(r, c, channel)| {
            let lit = [[None, Some(2)], [Some(0), Some(1)]][usize::from(found[[r, c]])][usize::from(self.mask[[r, c]])];
            lit.map_or(self.image[[r, c, 1]], |lit| 0.4 * self.image[[r, c, 1]] + 150.0 * f64::from(lit == channel))
        })
    }
}

fn read(folder: &str) -> Result<Vec<Slice>> {
    let files = std::fs::read_dir(folder).map_err(|error| format!("{folder}: {error}"))?;
    let mut paths = files.map(|file| Ok(file?.path().display().to_string())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    let slice = |stem: &str| {
        let (image, mask) = (pictures::read(format!("{stem}.png"))?, pictures::read(format!("{stem}_mask.png"))?);
        if image.dim() != mask.dim() {
            return Err(format!("{stem}.png and its mask differ in size").into());
        }
        Ok(Slice::new(image, mask.slice(s![.., .., 0]).mapv(|level| level > 0.0)))
    };
    let slices =
        paths.iter().filter_map(|path| path.strip_suffix("_mask.png")).map(slice).collect::<Result<Vec<_>>>()?;
    if slices.is_empty() { Err(format!("{folder} has no file NAME_mask.png").into()) } else { Ok(slices) }
}

fn mean_dice(slices: &[Slice], segment: Segmenter<'_>) -> Result<f64> {
    slices.iter().map(|slice| Ok(dice(&segment(slice)?, &slice.mask) / slices.len() as f64)).sum()
}

fn by_mrf(mrf: &Mrf, slice: &Slice) -> Result<Array2<bool>> {
    Ok(mrf.map(&Mrf::evidence().x(slice.x.slice(s![.., .., 1..])))?.state.y)
}

/// The Gaussians are counted, and the weight of the edges is the one that segments the training slices best.
fn train_mrf(train: &[Slice]) -> Result<Mrf> {
    let cases: Vec<_> =
        train.iter().map(|own| Classes::evidence().x(own.x.slice(s![.., .., 1..])).y(&own.mask)).collect();
    let (classes, mut scored) = (Classes::fit(ClassesSizes { d: RELATIVE - 1 }, &cases)?.model, Vec::new());
    for weight in [1.0, 2.0, 4.0, 8.0, 16.0, 32.0] {
        let mrf = Mrf::of(&classes, weight)?;
        scored.push((mean_dice(train, &|slice| by_mrf(&mrf, slice))?, mrf));
    }
    Ok(scored.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).ok_or("no weight was tried")?.1)
}

fn run() -> Result<()> {
    let random = &mut StdRng::seed_from_u64(1);
    let [train, test] = match std::env::args().skip(1).collect::<Vec<_>>().as_slice() {
        [] => [8, 4].map(|count| (0..count).map(|_| Slice::invent(random)).collect()),
        [train, test] => [read(train)?, read(test)?],
        _ => return Err("give a folder to train on and a folder to test on".into()),
    };
    let cases: Vec<_> = train.iter().map(|slice| Pixels::evidence(&slice.x).y(&slice.mask)).collect();
    let pixels = Pixels::learner(PixelsSizes { d: RELATIVE }).l2(1.0).tolerance(1e-7).fit(&cases)?.model;
    let cases: Vec<_> = train.iter().map(|slice| ContrastCrf::read(&slice.x).y(&slice.mask)).collect();
    let crf = ContrastCrf::train(&cases)?.model;
    let mrf = train_mrf(&train)?;

    let models: [(&str, Segmenter<'_>); 3] = [
        ("Per pixel", &|slice| Ok(pixels.map(&Pixels::evidence(&slice.x))?.state.y)),
        ("MRF", &|slice| by_mrf(&mrf, slice)),
        ("CRF", &|slice| Ok(crf.map(&ContrastCrf::read(&slice.x))?.state.y)),
    ];
    for (name, segment) in models {
        println!("{name:9}  mean Dice {:.3} on {} test slices", mean_dice(&test, segment)?, test.len());
    }
    let mut sheet = Vec::new();
    for slice in test.iter().take(6) {
        sheet.push(slice.image.clone());
        for (_, segment) in models {
            sheet.push(slice.overlay(&segment(slice)?));
        }
    }
    pictures::save("tumour", &sheet, 4, 1)
}

fn main() -> std::process::ExitCode {
    cli::report(run())
}

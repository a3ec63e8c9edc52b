//! Pictures as arrays of rows, columns and three channels from 0 to 255.

#![allow(dead_code, reason = "each user takes a part")]

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use gpm::ndarray::{Array2, Array3, Axis, s};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Reads a PNG file.
pub fn read(path: impl AsRef<Path>) -> Result<Array3<f64>> {
    decode(path.as_ref()).map_err(|error| format!("{}: {error}", path.as_ref().display()).into())
}

fn decode(path: &Path) -> Result<Array3<f64>> {
    let mut decoder = png::Decoder::new(BufReader::new(File::open(path)?));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info()?;
    let mut bytes = vec![0; reader.output_buffer_size().ok_or("the picture is too large")?];
    let frame = reader.next_frame(&mut bytes)?;
    // A pixel is one grey or three colours, and then perhaps its opacity.
    let samples = frame.color_type.samples();
    let level = |(r, c, own)| bytes[r * frame.line_size + c * samples + if samples < 3 { 0 } else { own }];
    Ok(Array3::from_shape_fn((frame.height as usize, frame.width as usize, 3), level).mapv(f64::from))
}

/// Whether each pixel is nearer to white than to black.
pub fn read_black_and_white(path: impl AsRef<Path>) -> Result<Array2<bool>> {
    Ok(read(path)?.sum_axis(Axis(2)).mapv(|sum| sum > 1.5 * 255.0))
}

/// From levels of 0 to 1.
pub fn grey(levels: &Array2<f64>) -> Array3<f64> {
    Array3::from_shape_fn((levels.nrows(), levels.ncols(), 3), |(r, c, _)| 255.0 * levels[[r, c]])
}

/// Lays pictures out in rows of `columns`, each pixel `zoom` times as large, and writes `target/plots/NAME.png`.
pub fn save(name: &str, pictures: &[Array3<f64>], columns: usize, zoom: usize) -> Result<()> {
    const GAP: usize = 4;
    let [height, width] =
        [0, 1].map(|axis| pictures.iter().map(|own| zoom * own.shape()[axis] + GAP).max().unwrap_or(GAP));
    let mut sheet = Array3::from_elem((pictures.len().div_ceil(columns) * height + GAP, columns * width + GAP, 3), 128);
    for (number, picture) in pictures.iter().enumerate() {
        let (top, left, (rows, across, _)) =
            (GAP + number / columns * height, GAP + number % columns * width, picture.dim());
        let zoomed = Array3::from_shape_fn((zoom * rows, zoom * across, 3), |(r, c, own)| {
            picture[[r / zoom, c / zoom, own]] as u8
        });
        sheet.slice_mut(s![top..top + zoom * rows, left..left + zoom * across, ..]).assign(&zoomed);
    }
    let (path, (rows, across, _)) = (format!("target/plots/{name}.png"), sheet.dim());
    std::fs::create_dir_all("target/plots")?;
    let mut encoder = png::Encoder::new(File::create(&path)?, across as u32, rows as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&sheet.into_raw_vec_and_offset().0)?;
    writer.finish()?;
    println!("Wrote {path}");
    Ok(())
}

//! One value by one coordinate.

use super::{Chart, Coordinate};

pub struct EntryChart {
    pub place: usize,
    /// The place across the diagonal of a symmetric matrix, or else the same place.
    pub mirror: usize,
    pub link: Link,
    pub coordinate: Coordinate,
}

#[derive(Debug, Clone, Copy)]
pub enum Link {
    Identity,
    /// value = exp(x)
    Exponential,
    /// value = `least` + exp(x)
    Above {
        least: f64,
    },
    /// value = `most` · exp(-x), for x ≥ 0
    Below {
        most: f64,
    },
}

impl Link {
    /// The coordinate of a value.
    pub fn inverse(self, value: f64) -> f64 {
        match self {
            Self::Identity => value,
            Self::Exponential => value.ln(),
            Self::Above { least } => (value - least).ln(),
            Self::Below { most } => (most / value).ln().max(0.0),
        }
    }
}

impl Chart for EntryChart {
    fn coordinates(&self) -> Vec<Coordinate> {
        vec![self.coordinate]
    }

    fn write(&self, point: &[f64], values: &mut [f64]) {
        values[self.place] = match self.link {
            Link::Identity => point[0],
            Link::Exponential => point[0].exp().max(f64::MIN_POSITIVE),
            Link::Above { least } => least + point[0].exp(),
            Link::Below { most } => most * (-point[0]).exp(),
        };
        values[self.mirror] = values[self.place];
    }

    fn pull_back(&self, _: &[f64], values: &[f64], by_values: &[f64], gradient: &mut [f64]) {
        let by_mirror = if self.mirror == self.place { 0.0 } else { by_values[self.mirror] };
        let slope = match self.link {
            Link::Identity => 1.0,
            Link::Exponential => values[self.place],
            Link::Above { least } => values[self.place] - least,
            Link::Below { .. } => -values[self.place],
        };
        gradient[0] = slope * (by_values[self.place] + by_mirror);
    }
}

//! What a layout takes and gives.

use std::ops::{Add, Mul, Sub};

/// Of a variable's box.
pub const CORNER_RADIUS: f64 = 15.0;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

pub fn point(x: f64, y: f64) -> Point {
    Point { x, y }
}

impl Point {
    pub fn length(self) -> f64 {
        (self.x * self.x + self.y * self.y).sqrt()
    }

    pub fn unit(self) -> Self {
        self * (1.0 / self.length().max(1e-9))
    }

    /// Turned by a right angle.
    pub fn normal(self) -> Self {
        point(-self.y, self.x)
    }
}

impl Add for Point {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        point(self.x + other.x, self.y + other.y)
    }
}

impl Sub for Point {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        point(self.x - other.x, self.y - other.y)
    }
}

impl Mul<f64> for Point {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        point(self.x * factor, self.y * factor)
    }
}

/// Half the width and height of a node, around its centre.
#[derive(Debug, Clone, Copy, Default)]
pub struct Extent {
    /// With its label: nothing else may be drawn here.
    pub room: Point,
    /// Of the shape that edges end on.
    pub body: Point,
    /// Whether that shape has its corners in the middles of the sides.
    pub is_diamond: bool,
}

/// An upright rectangle.
#[derive(Debug, Clone, Copy)]
pub struct Area {
    pub low: Point,
    pub high: Point,
}

impl Area {
    pub fn around(centre: Point, half: Point) -> Self {
        Self { low: centre - half, high: centre + half }
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            low: point(self.low.x.min(other.low.x), self.low.y.min(other.low.y)),
            high: point(self.high.x.max(other.high.x), self.high.y.max(other.high.y)),
        }
    }

    pub fn widened(self, margin: f64) -> Self {
        Self { low: self.low - point(margin, margin), high: self.high + point(margin, margin) }
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.low.x < other.high.x && other.low.x < self.high.x && self.low.y < other.high.y && other.low.y < self.high.y
    }
}

/// A start, then three points for each cubic Bézier curve.
pub type Route = Vec<Point>;

pub struct Placement {
    pub centres: Vec<Point>,
    pub routes: Vec<Route>,
}

#[derive(Clone, Copy, gpm::Domain)]
enum Sky {
    Clear,
    Rain(u8),
}

fn main() {}

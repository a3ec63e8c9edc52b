//! Times that are codes, such as `20234` for a year's last quarter. As numbers, they leap whenever their leading digits change.
//!
//! For some power of ten P, a code's last digits t mod P stay within a part of 0..P. So each period of length P has the same
//! stretch of steps that no subject has.

/// Leading digits from here up may be a year or a date, and then a single leap is telling.
const LEAST_YEAR: f64 = 1000.0;

/// The times on either side of the first leap, if these look like a code. They are distinct and rise, and `spans` has the
/// first and the last time of each subject.
pub fn leap_of_code(times: &[f64], spans: &[[f64; 2]], step: f64) -> Option<[f64; 2]> {
    let largest = times.last()?.abs();
    let periods = std::iter::successors(Some(10_f64.powf(step.log10().ceil())), |period| Some(10.0 * period));
    let mut periods = periods.take_while(|&period| period > 0.0 && period <= largest);
    periods.find_map(|period| leap_with_period(times, spans, step, period))
}

fn leap_with_period(times: &[f64], spans: &[[f64; 2]], step: f64, period: f64) -> Option<[f64; 2]> {
    let rounding = 0.01 * step;
    let leading = |time: f64| ((time + rounding) / period).floor();
    let trailing = |time: f64| time - period * leading(time);

    let lowest = times.iter().map(|&time| trailing(time)).fold(f64::INFINITY, f64::min);
    let highest = times.iter().map(|&time| trailing(time)).fold(0.0, f64::max);
    let unused = period - (highest - lowest) - step;
    if unused + rounding < f64::max(2.0 * step, period / 4.0) {
        return None;
    }
    let leaps: Vec<_> = times.windows(2).filter(|pair| leading(pair[0]) != leading(pair[1])).collect();
    let &&[before, after] = leaps.first()? else { return None };
    let starts_a_year = leading(after) >= LEAST_YEAR && trailing(after) <= step + rounding;
    let are_periods_filled = times.len() > 2 * leaps.len();
    let is_crossed = spans.iter().any(|&[first, last]| leading(first) != leading(last));
    (is_crossed && are_periods_filled && (leaps.len() > 1 || starts_a_year)).then_some([before, after])
}

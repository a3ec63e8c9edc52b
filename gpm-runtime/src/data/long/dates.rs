//! Dates that start with the year, as in ISO 8601. `01/02/2024` could be either of two days, so it is none.

use std::ops::RangeInclusive;

const SECONDS_IN_A_DAY: f64 = 86_400.0;
/// A number such as `202403` is a date only in these years.
const LIKELY_YEARS: RangeInclusive<i32> = 1800..=2200;

/// A month, a day or a moment.
#[derive(Debug, Clone, Copy)]
pub struct Date {
    year: i32,
    month: i32,
    day: Option<i32>,
    clock: Option<Clock>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Clock {
    /// Since midnight.
    seconds: f64,
    /// How many seconds it is ahead of UTC, if it says.
    zone: Option<f64>,
}

/// A number of nothing but digits.
fn field(text: &str, digits: RangeInclusive<usize>) -> Option<i32> {
    let is_plain = digits.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit());
    if is_plain { text.parse().ok() } else { None }
}

/// The seconds in `14:30`, `14:30:05` or `14:30:05.25`.
fn seconds_in(text: &str) -> Option<f64> {
    let mut parts = text.splitn(3, ':');
    let hours = field(parts.next()?, 1..=2).filter(|&hours| hours <= 24)?;
    let minutes = field(parts.next()?, 2..=2).filter(|&minutes| minutes < 60)?;
    let seconds: f64 = parts.next().unwrap_or("0").parse().ok().filter(|seconds| (0.0..61.0).contains(seconds))?;
    Some(f64::from(3600 * hours + 60 * minutes) + seconds)
}

/// The seconds in `+02`, `+0200` or `-02:00`.
fn zone_in(text: &str) -> Option<f64> {
    let digits = text[1..].replace(':', "");
    let number = field(&digits, 2..=2).map(|hours| 100 * hours).or_else(|| field(&digits, 4..=4))?;
    let seconds = f64::from(3600 * (number / 100) + 60 * (number % 100));
    Some(if text.starts_with('-') { -seconds } else { seconds })
}

impl Clock {
    fn parse(text: &str) -> Option<Self> {
        let (time, zone) = if let Some(time) = text.strip_suffix('Z').or_else(|| text.strip_suffix("UTC")) {
            (time, Some(0.0))
        } else if let Some(sign) = text.find(['+', '-']) {
            (&text[..sign], Some(zone_in(&text[sign..])?))
        } else {
            (text, None)
        };
        Some(Self { seconds: seconds_in(time.trim())?, zone })
    }
}

impl Date {
    /// `2024-03`, `2024-Q1`, `2024-03-31`, `2024/03/31` or `2024-03-31T14:30:05+02:00`.
    pub fn parse(text: &str) -> Option<Self> {
        if let Some((year, quarter)) = text.split_once('Q') {
            let year = field(year.trim_end_matches(['-', ' ']), 4..=4)?;
            return Self { year, month: 3 * field(quarter, 1..=1)? - 2, day: None, clock: None }.checked();
        }
        let (date, clock) = match text.split_once(['T', ' ']) {
            Some((date, clock)) => (date, Some(Clock::parse(clock)?)),
            None => (text, None),
        };
        let mut parts = date.splitn(3, ['-', '/']);
        let year = field(parts.next()?, 4..=4)?;
        let month = field(parts.next()?, 1..=2)?;
        let day = match parts.next() {
            Some(day) => Some(field(day, 1..=2)?),
            None if clock.is_some() => return None,
            None => None,
        };
        Self { year, month, day, clock }.checked()
    }

    /// `202403` or `20240331`.
    pub fn of_digits(number: f64) -> Option<Self> {
        let digits = Some(number as i32).filter(|&digits| f64::from(digits) == number)?;
        let (year_and_month, day) =
            if digits < 1_000_000 { (digits, None) } else { (digits / 100, Some(digits % 100)) };
        let date = Self { year: year_and_month / 100, month: year_and_month % 100, day, clock: None };
        date.checked().filter(|date| LIKELY_YEARS.contains(&date.year))
    }

    fn checked(self) -> Option<Self> {
        let has_day = self.day.is_none_or(|day| (1..=self.days_in_month()).contains(&day));
        ((1..=12).contains(&self.month) && has_day).then_some(self)
    }

    fn days_in_month(self) -> i32 {
        let is_leap_year = self.year % 4 == 0 && (self.year % 100 != 0 || self.year % 400 == 0);
        match self.month {
            2 => 28 + i32::from(is_leap_year),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        }
    }

    fn months(self) -> i32 {
        12 * self.year + self.month - 1
    }

    /// Since a fixed day. Years are taken to start in March, so that a leap day is their last.
    fn days(self) -> i32 {
        let year = (self.months() - 2).div_euclid(12);
        let month = (self.months() - 2).rem_euclid(12);
        let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
        365 * year + leap_days + (153 * month + 2) / 5 + self.day.unwrap_or(1)
    }

    fn zone(self) -> Option<f64> {
        self.clock?.zone
    }

    fn seconds(self) -> f64 {
        self.clock.map_or(0.0, |clock| clock.seconds)
    }
}

fn have_one_clock(dates: &[Date]) -> bool {
    dates.iter().all(|date| date.seconds() == dates[0].seconds())
}

/// Whether all are on one day of their months, or on the last day of a month that is too short for it.
fn are_months_apart(dates: &[Date]) -> bool {
    let day = dates.iter().filter_map(|date| date.day).max();
    have_one_clock(dates) && dates.iter().all(|date| date.day == day.min(Some(date.days_in_month())))
}

/// Whether a test holds for the whole table, or for each subject by itself. Those dates must differ in some `unit`.
fn is_regular(all: &[Date], subjects: &[Vec<Date>], test: fn(&[Date]) -> bool, unit: fn(Date) -> i32) -> bool {
    let differ = |dates: &[Date]| dates.iter().any(|&date| unit(date) != unit(dates[0]));
    (test(all) && differ(all)) || (subjects.iter().all(|own| test(own)) && subjects.iter().any(|own| differ(own)))
}

/// The dates of each subject in turn, in months, days or seconds, whichever they are written in. `None` if only some have a
/// day, or a time zone.
///
/// Months differ in length, and with summer time so do days. If the step `is_detected`, dates that are whole months apart are
/// counted in months, and those at one time of day go by the local clock.
pub fn on_one_scale(subjects: &[Vec<Date>], is_detected: bool) -> Option<Vec<f64>> {
    let dates = subjects.concat();
    let first = *dates.first()?;
    let is_like_first =
        |date: &Date| date.day.is_some() == first.day.is_some() && date.zone().is_some() == first.zone().is_some();
    if !dates.iter().all(is_like_first) {
        return None;
    }
    let in_months =
        first.day.is_none() || (is_detected && is_regular(&dates, subjects, are_months_apart, Date::months));
    let in_days = dates.iter().all(|date| date.clock.is_none());
    let is_local = is_detected && is_regular(&dates, subjects, have_one_clock, Date::days);
    let time_of = |date: &Date| {
        let days = f64::from(date.days() - first.days());
        if in_months {
            f64::from(date.months())
        } else if in_days {
            days
        } else {
            SECONDS_IN_A_DAY * days + date.seconds() - date.zone().filter(|_| !is_local).unwrap_or(0.0)
        }
    };
    Some(dates.iter().map(time_of).collect())
}

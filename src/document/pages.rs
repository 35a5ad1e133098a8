//! Which pages or frames are asked for, and how many are read at once.

use std::{fmt, ops::RangeInclusive, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::error::{Code, Result};

/// Numbers from 1, in ranges that are in order and apart.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Pages(Vec<RangeInclusive<u32>>);

/// The most that is read of one file at a time. The first page always is.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Budget {
    pub pages: usize,
    /// Pages and frames that a model has to look at.
    pub pictures: usize,
    /// Of the pages' own text.
    pub characters: usize,
}

impl Budget {
    /// For pages that the user has named.
    pub const UNLIMITED: Self = Self {
        pages: usize::MAX,
        pictures: usize::MAX,
        characters: usize::MAX,
    };

    /// The share of each of so many files.
    pub fn split_among(self, files: usize) -> Self {
        let share = |all: usize| (all / files.max(1)).max(1);
        Self {
            pages: share(self.pages),
            pictures: share(self.pictures),
            characters: share(self.characters),
        }
    }

    /// For a conversation, which has only so much room.
    pub fn with_pictures(pictures: usize) -> Self {
        Self {
            pages: 20,
            pictures,
            characters: 50_000,
        }
    }
}

impl Pages {
    pub fn only(number: u32) -> Self {
        Self(vec![number..=number])
    }

    fn of_ranges(mut ranges: Vec<RangeInclusive<u32>>) -> Self {
        ranges.retain(|range| !range.is_empty());
        ranges.sort_by_key(|range| *range.start());
        let mut merged: Vec<RangeInclusive<u32>> = Vec::new();
        for range in ranges {
            match merged.last_mut() {
                Some(last) if *range.start() <= last.end().saturating_add(1) => {
                    *last = *last.start()..=*last.end().max(range.end());
                }
                _ => merged.push(range),
            }
        }
        Self(merged)
    }

    /// Those of `asked` that a file with `count` pages has, or all of them.
    pub fn among(asked: Option<&Self>, count: u32) -> Result<Self> {
        let Some(asked) = asked else {
            return Ok(Self::of_ranges(vec![1..=count]));
        };
        let present = asked.between(1, count);
        if present.is_empty() {
            let cause = format!("There is no page or frame {asked}: the file has {count}");
            return Err(Code::BadArgument.because(cause).blaming_the_picture());
        }
        Ok(present)
    }

    pub fn after(&self, number: u32) -> Self {
        self.between(number + 1, u32::MAX)
    }

    fn between(&self, first: u32, last: u32) -> Self {
        let clipped = self
            .0
            .iter()
            .map(|it| first.max(*it.start())..=last.min(*it.end()));
        Self::of_ranges(clipped.collect())
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = u32> {
        self.0.iter().cloned().flatten()
    }

    pub fn contains(&self, number: u32) -> bool {
        self.0.iter().any(|range| range.contains(&number))
    }

    pub fn len(&self) -> usize {
        self.0.iter().cloned().map(Iterator::count).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<u32> for Pages {
    fn from_iter<I: IntoIterator<Item = u32>>(numbers: I) -> Self {
        Self::of_ranges(numbers.into_iter().map(|it| it..=it).collect())
    }
}

impl FromStr for Pages {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split([',', '，', '、']).map(str::trim);
        let ranges: Option<Vec<_>> = parts.filter(|it| !it.is_empty()).map(range_in).collect();
        match ranges {
            Some(ranges) if !ranges.is_empty() => Ok(Self::of_ranges(ranges)),
            _ => Err("pages count from 1, and are written as in 3, 2-4, 1,5-7 or 10-".into()),
        }
    }
}

fn range_in(text: &str) -> Option<RangeInclusive<u32>> {
    if text.eq_ignore_ascii_case("all") {
        return Some(1..=u32::MAX);
    }
    let (first, last) = text.split_once(['-', '–', '~']).unwrap_or((text, text));
    let first = first.trim().parse().ok()?;
    let last = match last.trim() {
        "" => u32::MAX,
        last => last.parse().ok()?,
    };
    (1..=last).contains(&first).then_some(first..=last)
}

impl fmt::Display for Pages {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ranges = self
            .0
            .iter()
            .map(|range| match (range.start(), range.end()) {
                (first, last) if first == last => first.to_string(),
                (first, &u32::MAX) => format!("{first}-"),
                (first, last) => format!("{first}-{last}"),
            });
        f.write_str(&ranges.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn pages_are_read_as_people_type_them() {
        for (typed, meant) in [
            (" 2 – 4 ", "2-4"),
            ("5，1、2,", "1-2,5"),
            ("10-", "10-"),
            ("All", "1-"),
        ] {
            assert_eq!(typed.parse::<Pages>().unwrap().to_string(), meant);
        }
        for wrong in ["", ",", "0", "4-2", "-3", "two", "1-2-3", "99999999999"] {
            assert!(wrong.parse::<Pages>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_range_ends_with_the_file_and_one_past_it_is_an_error() {
        let asked = "9-99".parse().unwrap();
        assert_eq!(Pages::among(Some(&asked), 10).unwrap().to_string(), "9-10");
        let failure = Pages::among(Some(&asked), 8).unwrap_err();
        assert!(failure.message.contains("9-99: the file has 8"));
    }

    #[test]
    fn any_list_means_the_set_of_its_numbers() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut expected = BTreeSet::new();
            let mut parts = Vec::new();
            for _ in 0..random.usize(1..6) {
                let first = random.u32(1..30);
                let last = first + random.u32(..4);
                expected.extend(first..=last);
                parts.push(format!("{first}-{last}"));
            }
            let pages: Pages = parts.join(",").parse().unwrap();
            assert!(pages.iter().eq(expected.iter().copied()));
            assert_eq!(pages.len(), expected.len());
            assert!(pages.after(15).iter().eq(expected.range(16..).copied()));
            assert_eq!(pages.to_string().parse(), Ok(pages));
        }
    }
}

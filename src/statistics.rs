//! Typical values that a few outliers do not move.

pub fn median<T: Copy + PartialOrd>(values: impl IntoIterator<Item = T>) -> Option<T> {
    percentile(values, 50)
}

pub fn percentile<T: Copy + PartialOrd>(
    values: impl IntoIterator<Item = T>,
    percent: usize,
) -> Option<T> {
    let mut values: Vec<T> = values.into_iter().collect();
    values.sort_unstable_by(|a, b| a.partial_cmp(b).expect("no value is NaN"));
    values.get(values.len() * percent / 100).copied()
}

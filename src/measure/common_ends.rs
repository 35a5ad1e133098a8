//! What two sequences share at their start and at their end.

/// Lengths, which never overlap in either sequence.
pub(super) struct CommonEnds {
    pub head: usize,
    pub tail: usize,
}

impl CommonEnds {
    pub fn of<T: PartialEq>(first: &[T], second: &[T]) -> Self {
        let forwards = first.iter().zip(second);
        let head = forwards.take_while(|(a, b)| a == b).count();
        let backwards = first[head..].iter().rev().zip(second[head..].iter().rev());
        let tail = backwards.take_while(|(a, b)| a == b).count();
        Self { head, tail }
    }

    /// The part of one of the two sequences in which it differs from the other.
    pub fn trim<'a, T>(&self, sequence: &'a [T]) -> &'a [T] {
        &sequence[self.head..sequence.len() - self.tail]
    }
}

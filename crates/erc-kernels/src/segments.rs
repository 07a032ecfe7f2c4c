//! How a flat list divides into sequences.

use std::ops::Range;

/// Consecutive spans of a flat list: the tokens of each utterance, or the utterances of each
/// conversation. Collect it from their lengths.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segments {
    /// Starts at 0, and has one more entry than there are segments.
    offsets: Vec<usize>,
}

impl Default for Segments {
    fn default() -> Self {
        Self { offsets: vec![0] }
    }
}

impl FromIterator<usize> for Segments {
    fn from_iter<I: IntoIterator<Item = usize>>(lengths: I) -> Self {
        let mut segments = Self::default();
        lengths.into_iter().for_each(|length| segments.push(length));
        segments
    }
}

impl Segments {
    /// Appends a segment.
    pub fn push(&mut self, length: usize) {
        self.offsets.push(self.total() + length);
    }

    /// The number of segments.
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there is no segment.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of items in all segments together.
    pub fn total(&self) -> usize {
        self.offsets[self.len()]
    }

    /// The items of one segment.
    pub fn span(&self, segment: usize) -> Range<usize> {
        self.offsets[segment]..self.offsets[segment + 1]
    }

    /// Every segment's span.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Range<usize>> + Send + '_ {
        self.offsets.windows(2).map(|pair| pair[0]..pair[1])
    }

    /// Each segment's part of `values`, which has `width` values per item.
    pub fn split<'a, T>(&'a self, values: &'a [T], width: usize) -> impl Iterator<Item = &'a [T]> {
        self.iter()
            .map(move |span| &values[span.start * width..span.end * width])
    }

    /// As [`Segments::split`], for writing.
    pub fn split_mut<'a, T>(
        &'a self,
        mut values: &'a mut [T],
        width: usize,
    ) -> impl Iterator<Item = &'a mut [T]> {
        self.iter()
            .map_while(move |span| values.split_off_mut(..span.len() * width))
    }

    /// The length of the longest segment.
    pub fn max_length(&self) -> usize {
        self.iter().map(|span| span.len()).max().unwrap_or(0)
    }

    /// Every span, the longest first.
    pub fn sort_by_length(&self) -> Vec<Range<usize>> {
        let mut spans: Vec<_> = self.iter().collect();
        spans.sort_by_key(|span| std::cmp::Reverse(span.len()));
        spans
    }

    /// For each item, its segment.
    pub fn segment_indices(&self) -> impl Iterator<Item = usize> + '_ {
        let spans = self.iter().enumerate();
        spans.flat_map(|(segment, span)| std::iter::repeat_n(segment, span.len()))
    }

    /// For each item, its position within its segment.
    pub fn positions(&self) -> impl Iterator<Item = usize> + '_ {
        self.iter().flat_map(|span| 0..span.len())
    }
}

/// The order in which a sequence is read.
#[derive(Clone, Copy)]
pub enum Direction {
    /// From its start.
    Forward = 0,
    /// From its end.
    Backward = 1,
}

impl Direction {
    /// In the order of their numbers.
    pub const BOTH: [Self; 2] = [Self::Forward, Self::Backward];
}

/// The order in which a recurrent network visits rows.
#[derive(Default)]
pub struct Steps {
    /// Those of all steps.
    pub rows: Vec<usize>,
    /// One segment of `rows` per step.
    pub segments: Segments,
}

impl Steps {
    /// `sequences` must come longest first.
    pub fn new(sequences: &[Range<usize>], direction: Direction) -> Self {
        let (mut rows, mut segments) = (Vec::new(), Segments::default());
        for step in 0..sequences.first().map_or(0, ExactSizeIterator::len) {
            let running = sequences.iter().take_while(|span| span.len() > step);
            rows.extend(running.map(|span| match direction {
                Direction::Forward => span.start + step,
                Direction::Backward => span.end - 1 - step,
            }));
            segments.push(rows.len() - segments.total());
        }
        Self { rows, segments }
    }
}

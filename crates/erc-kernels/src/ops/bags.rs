//! Sums of chosen rows: the one kernel behind gathering and pooling.

use multiversion::multiversion;
use tch::{Kind, Tensor};

use crate::Segments;
use crate::bridge::autograd::{attach_backward, run_in_parallel};
use crate::cpu::memory::{
    Buffer, Element, VALUES_PER_TASK, dispatch_by_kind, get_shape, view_values,
};
use crate::cpu::simd::{convert, update};
use crate::pass::PlannedLayer;
use crate::staging::Staging;

/// Lists of row indices.
pub struct Bags {
    /// Those of all bags.
    pub rows: Vec<u32>,
    /// Which of them each bag has.
    pub segments: Segments,
}

impl Bags {
    /// One bag per row of `rows`, which gathers them.
    pub fn from_rows(rows: Vec<u32>) -> Self {
        let segments = std::iter::repeat_n(1, rows.len()).collect();
        Self { rows, segments }
    }

    /// One bag per segment, which pools consecutive rows.
    pub fn from_segments(segments: &Segments) -> Self {
        Self {
            rows: (0..segments.total() as u32).collect(),
            segments: segments.clone(),
        }
    }

    /// One bag per list of rows.
    pub fn from_lists<L: IntoIterator<Item = u32>>(lists: impl IntoIterator<Item = L>) -> Self {
        let (mut rows, mut segments) = (Vec::new(), Segments::default());
        for list in lists {
            rows.extend(list);
            segments.push(rows.len() - segments.total());
        }
        Self { rows, segments }
    }

    /// For each of `row_count` rows, the bags that hold it.
    fn transposed(&self, row_count: usize) -> Self {
        let mut counts = vec![0; row_count];
        self.rows.iter().for_each(|&row| counts[row as usize] += 1);
        let segments: Segments = counts.into_iter().collect();
        let mut next: Vec<usize> = segments.iter().map(|span| span.start).collect();
        let mut rows = vec![0; self.rows.len()];
        for (bag, members) in self.segments.split(&self.rows, 1).enumerate() {
            for &row in members {
                rows[next[row as usize]] = bag as u32;
                next[row as usize] += 1;
            }
        }
        Self { rows, segments }
    }

    /// `[rows, width]` → `[bags, width]`.
    pub fn plan_sums(self, staging: &mut Staging) -> PlannedLayer<'static> {
        if !staging.is_fused() {
            let rows = staging.push_indices(self.rows.iter().map(|&row| row as usize));
            let starts = staging.push_indices(self.segments.iter().map(|span| span.start));
            return Box::new(move |x, pass| {
                let [rows, starts] = [rows, starts].map(|staged| pass.get_input(staged));
                Tensor::embedding_bag(x, &rows, &starts, false, 0, false, None::<Tensor>, false).0
            });
        }
        Box::new(move |x, _| {
            let row_count = get_shape(x).0;
            let output = dispatch_by_kind!(x, compute_fused(&x.contiguous(), &self));
            attach_backward(&output, [x], move |upstream| {
                let transposed = &self.transposed(row_count);
                [dispatch_by_kind!(
                    upstream,
                    compute_fused(upstream, transposed)
                )]
            })
        })
    }

    /// `[rows, width]` → `[bags, width]`, in `f32`. An empty bag gives zeros.
    pub fn plan_means(self, staging: &mut Staging) -> PlannedLayer<'static> {
        let sizes = staging.push_floats(self.segments.iter().map(|span| span.len().max(1) as f32));
        let sums = self.plan_sums(staging);
        Box::new(move |x, pass| {
            sums(x, pass).to_kind(Kind::Float) / pass.get_input(sizes).unsqueeze(1)
        })
    }
}

/// `[rows, width]` → `[segments, width]`, by libtorch on every device. An empty segment gives zeros.
pub fn plan_segment_maxima(segments: &Segments, staging: &mut Staging) -> PlannedLayer<'static> {
    let owners = staging.push_indices(segments.segment_indices());
    let count = staging.depend_on(segments.len()) as i64;
    Box::new(move |x, pass| {
        let owners = pass.get_input(owners).unsqueeze(1).expand_as(x);
        Tensor::zeros([count, x.size()[1]], (x.kind(), x.device()))
            .internal_scatter_reduce(0, &owners, x, "amax", false)
    })
}

fn compute_fused<T: Element>(x: &Tensor, bags: &Bags) -> Tensor {
    let width = get_shape(x).1;
    // SAFETY: nothing writes to the inputs, and the kernel writes every output before it reads it.
    let (mut output, source) = unsafe {
        (
            Buffer::<T>::allocate_uninitialised(bags.segments.len(), width),
            view_values(x),
        )
    };
    let block_rows = VALUES_PER_TASK.div_ceil(width);
    let blocks = output.chunks_mut(block_rows * width);
    run_in_parallel(blocks.enumerate(), |(block, output)| {
        sum_block(source, width, bags, block * block_rows, output);
    });
    output.into_tensor()
}

#[multiversion(targets = "simd")]
fn sum_block<T: Element>(source: &[T], width: usize, bags: &Bags, first: usize, output: &mut [T]) {
    let sum = &mut vec![0.0; width][..];
    for (bag, output) in (first..).zip(output.chunks_exact_mut(width)) {
        sum.fill(0.0);
        for &row in &bags.rows[bags.segments.span(bag)] {
            update(sum, &source[row as usize * width..][..width], |sum, x| {
                sum + x
            });
        }
        convert(output, sum);
    }
}

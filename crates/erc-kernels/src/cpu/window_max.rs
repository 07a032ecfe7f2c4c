//! Convolution and max-pooling over tokens whose products with every filter tap are known, on a CPU.

use multiversion::multiversion;
use tch::Tensor;

use super::memory::{Buffer, get_shape, view_values};
use super::simd::update;
use crate::Segments;
use crate::bridge::autograd::{attach_backward, run_in_parallel};

/// The largest response of each filter in each utterance, `[utterances, filters]`.
///
/// `taps` is `[distinct tokens, width × filters]`, tap after tap, and `tokens` names a row of it
/// for every token. A window starts on each token and is cut short by the utterance's end.
pub fn compute_window_maxima(
    taps: &Tensor,
    width: usize,
    tokens: &[u32],
    utterances: &Segments,
) -> Tensor {
    let (distinct, columns) = get_shape(taps);
    let filters = columns / width;
    // SAFETY: nothing writes to the inputs, and the kernel writes every output before it reads it.
    let (mut output, source) = unsafe {
        (
            Buffer::allocate_uninitialised(utterances.len(), filters),
            view_values(taps),
        )
    };
    let mut best_starts = vec![0; utterances.len() * filters];
    let outputs = output
        .chunks_mut(filters)
        .zip(best_starts.chunks_mut(filters));
    run_in_parallel(
        utterances.split(tokens, 1).zip(outputs),
        |(tokens, (best, best_starts))| {
            find_best_windows(source, width, tokens, best, best_starts);
        },
    );

    let (tokens, utterances) = (tokens.to_vec(), utterances.clone());
    attach_backward(&output.into_tensor(), [taps], move |upstream| {
        let mut gradient = Buffer::<f32>::allocate_zeroed(distinct, columns);
        let to_taps = &mut *gradient;
        // SAFETY: nothing writes to the gradient.
        let rows = unsafe { view_values::<f32>(upstream) }
            .chunks(filters)
            .zip(best_starts.chunks(filters));
        for (tokens, (upstream, best_starts)) in utterances.split(&tokens, 1).zip(rows) {
            for (filter, (upstream, &best_start)) in upstream.iter().zip(best_starts).enumerate() {
                for (tap, &token) in tokens[best_start as usize..].iter().take(width).enumerate() {
                    to_taps[token as usize * columns + tap * filters + filter] += upstream;
                }
            }
        }
        [gradient.into_tensor()]
    })
}

#[multiversion(targets = "simd")]
fn find_best_windows(
    taps: &[f32],
    width: usize,
    tokens: &[u32],
    best: &mut [f32],
    best_starts: &mut [u32],
) {
    let filters = best.len();
    let response = &mut vec![0.0; filters][..];
    best.fill(f32::NEG_INFINITY);
    for start in 0..tokens.len() {
        response.fill(0.0);
        for (tap, &token) in tokens[start..].iter().take(width).enumerate() {
            let products = &taps[(token as usize * width + tap) * filters..][..filters];
            update(response, products, |sum, product| sum + product);
        }
        // Branch-free, and NaN wins so that diverged weights show in the loss.
        for ((best, best_start), &response) in
            best.iter_mut().zip(&mut *best_starts).zip(&*response)
        {
            let is_better = (response > *best) | response.is_nan();
            *best = std::hint::select_unpredictable(is_better, response, *best);
            *best_start = std::hint::select_unpredictable(is_better, start as u32, *best_start);
        }
    }
}

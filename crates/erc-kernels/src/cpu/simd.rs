//! Arithmetic on slices, written so that the compiler vectorises it inside each kernel.

use super::memory::Element;

const LANES: usize = 16;
/// Adding 1.5 × 2²³ leaves the nearest integer in the low bits of the mantissa.
pub(crate) const ROUNDER: f32 = 12_582_912.0;

/// Visits pairs in blocks of one vector. Left to itself the compiler takes four vectors at a time,
/// and much of a row of 50 or 300 values would fall to its scalar remainder.
#[inline(always)]
fn for_each_pair<A: Copy, B: Copy>(target: &mut [A], source: &[B], new_value: impl Fn(A, B) -> A) {
    let (source_blocks, source_rest) = source[..target.len()].as_chunks::<LANES>();
    let (target_blocks, target_rest) = target.as_chunks_mut::<LANES>();
    visit_blocks(target_blocks, source_blocks, &new_value);
    let (source_blocks, source_rest) = source_rest.as_chunks::<4>();
    let (target_blocks, target_rest) = target_rest.as_chunks_mut::<4>();
    visit_blocks(target_blocks, source_blocks, &new_value);
    for (target, &source) in target_rest.iter_mut().zip(source_rest) {
        *target = new_value(*target, source);
    }
}

#[inline(always)]
fn visit_blocks<A: Copy, B: Copy, const N: usize>(
    targets: &mut [[A; N]],
    sources: &[[B; N]],
    new_value: &impl Fn(A, B) -> A,
) {
    for (target, source) in targets.iter_mut().zip(sources) {
        let (mut block, source) = (*target, *source);
        for lane in 0..N {
            block[lane] = new_value(block[lane], source[lane]);
        }
        *target = block;
        // Stops the compiler from vectorising across blocks, with gathers.
        std::hint::black_box(());
    }
}

/// Replaces each `target[i]` with `combine(target[i], source[i])`.
#[inline(always)]
pub(crate) fn update<A: Element, B: Element>(
    target: &mut [A],
    source: &[B],
    combine: impl Fn(f32, f32) -> f32,
) {
    for_each_pair(target, source, |a, b| {
        A::narrow(combine(a.widen(), b.widen()))
    });
}

/// Copies between number formats.
#[inline(always)]
pub(crate) fn convert<A: Element, B: Element>(target: &mut [A], source: &[B]) {
    for_each_pair(target, source, |_, b| A::narrow(b.widen()));
}

/// Sums `term(left[i], right[i])` in a fixed order, whatever the CPU's vector width.
#[inline(always)]
pub(crate) fn sum_pairs<T: Element>(
    left: &[T],
    right: &[T],
    term: impl Fn(f32, f32) -> f32,
) -> f32 {
    let (left_blocks, left_rest) = left.as_chunks::<LANES>();
    let (right_blocks, right_rest) = right.as_chunks::<LANES>();
    let mut lanes = [0.0; LANES];
    for (left, right) in left_blocks.iter().zip(right_blocks) {
        for lane in 0..LANES {
            lanes[lane] += term(left[lane].widen(), right[lane].widen());
        }
    }
    let rest: f32 = left_rest
        .iter()
        .zip(right_rest)
        .map(|(a, b)| term(a.widen(), b.widen()))
        .sum();
    // Opaque, or the compiler narrows the loop above to suit the sums below.
    let lanes = std::hint::black_box(lanes);
    let quarters: [f32; 4] =
        std::array::from_fn(|i| (lanes[i] + lanes[i + 4]) + (lanes[i + 8] + lanes[i + 12]));
    (quarters[0] + quarters[2]) + (quarters[1] + quarters[3]) + rest
}

/// The dot product, summed in a fixed order.
pub fn compute_dot_product(left: &[f32], right: &[f32]) -> f32 {
    sum_pairs(left, right, |a, b| a * b)
}

/// The greatest of `values`, a vector at a time.
#[inline(always)]
pub(crate) fn find_maximum(values: &[f32]) -> f32 {
    // Unlike `f32::max`, which looks for NaN, this is one instruction.
    let choose_greater = |a: f32, b: f32| if a > b { a } else { b };
    let (blocks, rest) = values.as_chunks::<LANES>();
    let of_rest = rest.iter().copied().fold(f32::MIN, choose_greater);
    if blocks.is_empty() {
        return of_rest;
    }
    let mut lanes = [of_rest; LANES];
    for block in blocks {
        for lane in 0..LANES {
            lanes[lane] = choose_greater(lanes[lane], block[lane]);
        }
    }
    std::hint::black_box(lanes)
        .into_iter()
        .fold(f32::MIN, choose_greater)
}

/// `e^x` to within 3e-7 relative, saturating outside ±87. The standard one is a scalar call.
#[inline(always)]
pub(crate) fn exp(x: f32) -> f32 {
    // ln 2 in two parts, of which the first times a small integer is exact.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    let x = x.clamp(-87.0, 87.0);
    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let power = shifted - ROUNDER;
    let rest = x - power * LN_2[0] - power * LN_2[1];
    let taylor = [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0]
        .iter()
        .fold(1.0 / 720.0, |sum, coefficient| sum * rest + coefficient);
    taylor * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

#[inline(always)]
pub(crate) fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp(-x))
}

#[inline(always)]
pub(crate) fn tanh(x: f32) -> f32 {
    2.0 * sigmoid(2.0 * x) - 1.0
}

/// GELU to within 2e-4. It needs a CPU with FMA to be fast.
#[inline(always)]
pub(crate) fn gelu(x: f32) -> f32 {
    const LIMIT: f32 = 4.0;
    // A minimax fit of `(Φ(x) - 0.5) / x` in `x²`, highest power first, with `Φ(LIMIT) = 1`.
    const COEFFICIENTS: [f32; 7] = [
        2.258_831_5e-8,
        -1.588_834_4e-6,
        4.776_408_6e-5,
        -8.121_902_4e-4,
        8.763_711e-3,
        -6.455_448e-2,
        0.397_870_36,
    ];
    let x = if x < -LIMIT { -LIMIT } else { x };
    let clamped = if x > LIMIT { LIMIT } else { x };
    let square = clamped * clamped;
    let slope =
        (COEFFICIENTS[1..].iter()).fold(COEFFICIENTS[0], |sum, &term| sum.mul_add(square, term));
    x * slope.mul_add(clamped, 0.5)
}

/// GELU and its derivative, to the precision of `f32`.
#[inline(always)]
pub(crate) fn compute_gelu_with_slope(x: f32) -> (f32, f32) {
    /// `1 / √(2π)`
    const PEAK_DENSITY: f32 = 0.398_942_3;
    // Abramowitz and Stegun's formula 26.2.17 for the normal distribution's tail, highest power first.
    const COEFFICIENTS: [f32; 5] = [
        1.330_274_5,
        -1.821_255_9,
        1.781_477_9,
        -0.356_563_78,
        0.319_381_53,
    ];
    // The floor keeps the products below from being subnormal, which is slow.
    let exponent = -0.5 * x * x;
    let density = PEAK_DENSITY * exp(if exponent < -40.0 { -40.0 } else { exponent });
    let t = (1.0 + 0.231_641_9 * x.abs()).recip();
    let ratio = (COEFFICIENTS[1..].iter()).fold(COEFFICIENTS[0], |sum, term| sum * t + term);
    let tail = density * ratio * t;
    let probability = if x < 0.0 { tail } else { 1.0 - tail };
    (x * probability, probability + x * density)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_matches_the_standard_library() {
        for step in -86_000..86_000 {
            let x = step as f32 / 1000.0;
            let error = f64::from(exp(x)) / f64::from(x).exp() - 1.0;
            assert!(error.abs() < 3e-7, "{x}: {error}");
        }
    }

    #[test]
    fn gelu_matches_libtorch() {
        let inputs = Vec::from_iter((-20_000..20_000).map(|step| step as f32 / 1000.0));
        let actual = Vec::from_iter(inputs.iter().map(|&x| gelu(x)));
        let [inputs, actual] = [inputs, actual].map(|x| tch::Tensor::from_slice(&x));
        assert!(actual.allclose(&inputs.gelu("none"), 0.0, 2e-4, false));
    }

    #[test]
    fn activations_saturate_and_keep_nan() {
        assert_eq!((sigmoid(1e9), tanh(1e9), tanh(-1e9)), (1.0, 1.0, -1.0));
        assert!(sigmoid(-1e9) < 1e-30);
        assert!(sigmoid(f32::NAN).is_nan());
    }
}

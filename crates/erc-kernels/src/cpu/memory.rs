//! CPU tensors as slices.

use std::fs::File;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};
use std::os::unix::fs::FileExt;

use half::bf16;
use tch::{Device, Kind, Tensor};

/// Enough work to hide the cost of dispatching it, and little enough to stay in cache.
pub(crate) const VALUES_PER_TASK: usize = 1 << 15;

/// A number format in which activations are stored. Kernels always compute in `f32`.
pub(crate) trait Element: Copy + Send + Sync + 'static {
    const KIND: Kind;
    fn widen(self) -> f32;
    fn narrow(value: f32) -> Self;
}

impl Element for f32 {
    const KIND: Kind = Kind::Float;

    #[inline(always)]
    fn widen(self) -> f32 {
        self
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        value
    }
}

/// `half`'s own conversions branch, which makes a loop over them more than twice as slow.
impl Element for bf16 {
    const KIND: Kind = Kind::BFloat16;

    #[inline(always)]
    fn widen(self) -> f32 {
        f32::from_bits(u32::from(self.to_bits()) << 16)
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        let bits = value.to_bits();
        let nearest_even = bits.wrapping_add(0x7FFF + ((bits >> 16) & 1));
        let rounded = std::hint::select_unpredictable(value.is_nan(), 0x7FC0_0000, nearest_even);
        Self::from_bits((rounded >> 16) as u16)
    }
}

/// Calls a function that is generic over [`Element`] with the type that a tensor holds.
macro_rules! dispatch_by_kind {
    ($tensor:expr, $function:ident($($argument:expr),* $(,)?)) => {
        match $tensor.kind() {
            tch::Kind::BFloat16 => $function::<half::bf16>($($argument),*),
            _ => $function::<f32>($($argument),*),
        }
    };
}
pub(crate) use dispatch_by_kind;

fn get_pointer<T: Element>(tensor: &Tensor) -> *mut T {
    assert!(tensor.device() == Device::Cpu && tensor.is_contiguous() && tensor.kind() == T::KIND);
    match tensor.numel() {
        0 => std::ptr::dangling_mut(),
        _ => tensor.data_ptr().cast(),
    }
}

/// The values of a contiguous CPU tensor.
///
/// # Safety
/// Nothing may write to its storage while the slice lives, through any tensor that shares it.
pub(crate) unsafe fn view_values<T: Element>(tensor: &Tensor) -> &[T] {
    // SAFETY: `get_pointer` checked the layout, and the caller promises the rest.
    unsafe { std::slice::from_raw_parts(get_pointer(tensor), tensor.numel()) }
}

/// # Safety
/// As for [`view_values`], and nothing else may read its storage either.
#[expect(clippy::mut_from_ref, reason = "a tensor is a shared handle")]
pub(crate) unsafe fn view_values_mut<T: Element>(tensor: &Tensor) -> &mut [T] {
    // SAFETY: as in `view_values`.
    unsafe { std::slice::from_raw_parts_mut(get_pointer(tensor), tensor.numel()) }
}

/// A new matrix that no tensor shares until it is finished, so that it is a plain slice until then.
pub(crate) struct Buffer<T>(Tensor, PhantomData<T>);

impl<T: Element> Buffer<T> {
    /// # Safety
    /// Every value must be written before it is read.
    pub(crate) unsafe fn allocate_uninitialised(rows: usize, columns: usize) -> Self {
        let size = [rows as i64, columns as i64];
        Self(Tensor::empty(size, (T::KIND, Device::Cpu)), PhantomData)
    }

    pub(crate) fn allocate_zeroed(rows: usize, columns: usize) -> Self {
        let size = [rows as i64, columns as i64];
        Self(Tensor::zeros(size, (T::KIND, Device::Cpu)), PhantomData)
    }

    pub(crate) fn copy_of(tensor: &Tensor) -> Self {
        Self(tensor.detach().contiguous().copy(), PhantomData)
    }

    pub(crate) fn into_tensor(self) -> Tensor {
        self.0
    }
}

impl<T: Element> Deref for Buffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: only this buffer holds the storage.
        unsafe { view_values(&self.0) }
    }
}

impl<T: Element> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: only this buffer holds the storage, and it is borrowed exclusively.
        unsafe { view_values_mut(&self.0) }
    }
}

/// A new CPU tensor whose bytes are read from `file`, in equal pieces at `offsets`.
pub fn read_tensor(
    file: &File,
    offsets: &[u64],
    size: &[i64],
    kind: Kind,
) -> anyhow::Result<Tensor> {
    let tensor = Tensor::f_empty(size, (kind, Device::Cpu))?;
    let byte_count = tensor.numel() * kind.elt_size_in_bytes();
    if byte_count > 0 {
        assert!(byte_count.is_multiple_of(offsets.len()));
        // SAFETY: the tensor is new, contiguous and of that many bytes, which are only written.
        let bytes = unsafe { std::slice::from_raw_parts_mut(tensor.data_ptr().cast(), byte_count) };
        for (piece, &offset) in bytes.chunks_mut(byte_count / offsets.len()).zip(offsets) {
            file.read_exact_at(piece, offset)?;
        }
    }
    Ok(tensor)
}

/// Starts to load `values` into the cache.
#[inline(always)]
pub(crate) fn prefetch(values: &[f32]) {
    #[cfg(target_arch = "x86_64")]
    for line in values.chunks(64 / size_of::<f32>()) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 CPU has SSE.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(line.as_ptr().cast()) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = values;
}

/// The rows and columns of a matrix.
pub(crate) fn get_shape(matrix: &Tensor) -> (usize, usize) {
    let (rows, columns) = matrix.size2().expect("a matrix");
    (rows as usize, columns as usize)
}

/// An output of which several threads each write their own scattered parts.
pub(crate) struct DisjointSlices<'a, T> {
    start: *mut T,
    len: usize,
    borrowed: PhantomData<&'a mut [T]>,
}

// SAFETY: threads reach the values through `get_slice` alone, whose ranges are disjoint.
unsafe impl<T: Send> Sync for DisjointSlices<'_, T> {}

impl<'a, T> DisjointSlices<'a, T> {
    pub(crate) fn new(values: &'a mut [T]) -> Self {
        Self {
            start: values.as_mut_ptr(),
            len: values.len(),
            borrowed: PhantomData,
        }
    }

    /// # Safety
    /// No two live slices may overlap.
    #[expect(clippy::mut_from_ref, reason = "the parts are disjoint")]
    pub(crate) unsafe fn get_slice(&self, range: Range<usize>) -> &mut [T] {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: in bounds, and exclusive by the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(range.start), range.len()) }
    }
}

#[test]
fn bf16_conversions_match_the_half_crate() {
    // Every tie, and the values on both sides of it.
    for bits in (0..=u32::MAX)
        .step_by(0x8000)
        .flat_map(|tie| [tie, tie + 1, tie + 0x7FFF])
    {
        let value = f32::from_bits(bits);
        let (actual, expected) = (bf16::narrow(value).widen(), bf16::from_f32(value).to_f32());
        assert!(actual == expected || actual.is_nan() && expected.is_nan());
    }
}

//! Single-threaded `f32` products of strided matrices.

/// A matrix within a slice.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a> {
    values: &'a [f32],
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    row_stride: usize,
    column_stride: usize,
}

impl<'a> Matrix<'a> {
    /// All of `values`, row after row.
    pub(crate) fn new(values: &'a [f32], columns: usize) -> Self {
        Self {
            values,
            rows: values.len() / columns,
            columns,
            row_stride: columns,
            column_stride: 1,
        }
    }

    pub(crate) fn transposed(self) -> Self {
        Self {
            values: self.values,
            rows: self.columns,
            columns: self.rows,
            row_stride: self.column_stride,
            column_stride: self.row_stride,
        }
    }

    /// `count` rows from `first` on.
    pub(crate) fn row_block(self, first: usize, count: usize) -> Self {
        assert!(first + count <= self.rows);
        Self {
            values: &self.values[first * self.row_stride..],
            rows: count,
            ..self
        }
    }

    /// `count` columns from `first` on.
    pub(crate) fn column_block(self, first: usize, count: usize) -> Self {
        self.transposed().row_block(first, count).transposed()
    }

    /// Writes `self × right` to rows that start `stride` apart in `output`.
    pub(crate) fn multiply_into(self, right: Matrix<'_>, output: &mut [f32], stride: usize) {
        self.compute_product(right, output, stride, false);
    }

    /// As [`Matrix::multiply_into`], but adds the product to the values of `output`.
    pub(crate) fn add_product_into(self, right: Matrix<'_>, output: &mut [f32], stride: usize) {
        self.compute_product(right, output, stride, true);
    }

    fn compute_product(self, right: Matrix<'_>, output: &mut [f32], stride: usize, adds: bool) {
        assert!(self.columns == right.rows && right.columns <= stride);
        assert!(self.rows == 0 || (self.rows - 1) * stride + right.columns <= output.len());
        // SAFETY: a `Matrix` lies within its slice by construction, and `output` was just checked.
        unsafe {
            gemm::gemm(
                self.rows,
                right.columns,
                self.columns,
                output.as_mut_ptr(),
                1,
                stride as isize,
                adds,
                self.values.as_ptr(),
                self.column_stride as isize,
                self.row_stride as isize,
                right.values.as_ptr(),
                right.column_stride as isize,
                right.row_stride as isize,
                1.0,
                1.0,
                false,
                false,
                false,
                gemm::Parallelism::None,
            );
        }
    }
}

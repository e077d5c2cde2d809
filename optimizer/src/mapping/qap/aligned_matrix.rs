//! A matrix for SIMD kernels.

/// The `f32` lanes of the widest supported vector, which is one cache line.
pub(super) const MAX_VECTOR_WIDTH: usize = 16;

/// A row-major matrix whose rows start on cache lines.
pub(super) struct AlignedMatrix {
    /// Has [`MAX_VECTOR_WIDTH`] spare entries, for the alignment.
    entries: Vec<f32>,
    start: usize,
    stride: usize,
}

impl AlignedMatrix {
    /// `stride` must be a multiple of [`MAX_VECTOR_WIDTH`].
    pub fn new(row_count: usize, stride: usize, value: f32) -> Self {
        let entries = vec![value; row_count * stride + MAX_VECTOR_WIDTH];
        Self { start: entries.as_ptr().align_offset(size_of::<[f32; MAX_VECTOR_WIDTH]>()), entries, stride }
    }

    #[inline(always)]
    pub fn iter_rows(&self) -> impl Iterator<Item = &[f32]> {
        self.entries[self.start..self.start + self.entries.len() - MAX_VECTOR_WIDTH].chunks_exact(self.stride)
    }

    #[inline(always)]
    pub fn iter_rows_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        let end = self.start + self.entries.len() - MAX_VECTOR_WIDTH;
        self.entries[self.start..end].chunks_exact_mut(self.stride)
    }

    #[inline(always)]
    pub fn get_row(&self, row: usize) -> &[f32] {
        &self.entries[self.start + row * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub fn get_row_mut(&mut self, row: usize) -> &mut [f32] {
        &mut self.entries[self.start + row * self.stride..][..self.stride]
    }
}

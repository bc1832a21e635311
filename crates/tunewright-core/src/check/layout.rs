//! The shape of a tensor within the array that is compared.

/// Where a tensor's elements lie in an array.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// The index of the first.
    pub offset: u64,
    /// The size and the stride of each axis.
    pub axes: Vec<(u64, u64)>,
}

impl Layout {
    /// How many elements it has.
    pub fn count(&self) -> u64 {
        self.axes.iter().map(|(size, _)| size).product()
    }

    /// Visits the index in the array, and the coordinates, of each element.
    pub(super) fn walk(&self, mut visit: impl FnMut(usize, &[u64])) {
        let (mut index, mut coordinates) = (self.offset, vec![0; self.axes.len()]);
        for _ in 0..self.count() {
            visit(index as usize, &coordinates);
            for (coordinate, &(size, stride)) in coordinates.iter_mut().zip(&self.axes).rev() {
                (*coordinate, index) = (*coordinate + 1, index + stride);
                if *coordinate < size {
                    break;
                }
                (*coordinate, index) = (0, index - size * stride);
            }
        }
    }
}

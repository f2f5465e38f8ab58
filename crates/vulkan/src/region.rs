//! The geometry of transfers: boxes of bytes in buffers, images and host memory.

/// The size of a box: bytes per row, rows, and slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent(pub [u64; 3]);

impl Extent {
    /// One row of bytes.
    pub fn linear(bytes: u64) -> Self {
        Self([bytes, 1, 1])
    }

    pub fn bytes(self) -> u64 {
        self.0.iter().product()
    }

    /// Splits the box into pieces of at most `limit` bytes, each with its origin. A row is cut at multiples of `limit`.
    pub fn pieces(self, limit: u64) -> impl Iterator<Item = ([u64; 3], Self)> {
        let [width, height, depth] = self.0;
        let step_x = width.min(limit).max(1);
        let step_y = (limit / step_x).min(height).max(1);
        let step_z = (limit / (step_x * step_y)).min(depth).max(1);
        let steps = |size: u64, step: u64| (0..size).step_by(step as usize).map(move |at| (at, step.min(size - at)));
        steps(depth, step_z).flat_map(move |(z, slices)| {
            steps(height, step_y).flat_map(move |(y, rows)| {
                steps(width, step_x).map(move |(x, bytes)| ([x, y, z], Self([bytes, rows, slices])))
            })
        })
    }
}

/// Where the rows of a box lie in linear memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub offset: u64,
    pub row_pitch: u64,
    pub slice_pitch: u64,
}

impl Layout {
    /// The rows of `extent` with no gaps between them.
    pub fn packed(offset: u64, Extent([width, height, _]): Extent) -> Self {
        Self { offset, row_pitch: width, slice_pitch: width * height }
    }

    /// The same pitches, starting at byte `x` of row `y` of slice `z`.
    pub fn at(self, [x, y, z]: [u64; 3]) -> Self {
        Self { offset: self.offset + x + y * self.row_pitch + z * self.slice_pitch, ..self }
    }

    /// The offset just past the last byte of a box that is not empty, unless that overflows.
    pub fn end(self, Extent([width, height, depth]): Extent) -> Option<u64> {
        let rows = (height - 1).checked_mul(self.row_pitch)?;
        let slices = (depth - 1).checked_mul(self.slice_pitch)?;
        self.offset.checked_add(width)?.checked_add(rows)?.checked_add(slices)
    }

    /// Whether a box here and one of the same size at `other` have a byte in common.
    pub fn overlaps(self, other: Self, extent: Extent) -> bool {
        if self.end(extent) <= Some(other.offset) || other.end(extent) <= Some(self.offset) {
            return false;
        }
        // The rows of each box ascend, so walking both finds every close pair.
        let Extent([width, height, depth]) = extent;
        let rows = |layout: Self| (0..depth).flat_map(move |z| (0..height).map(move |y| layout.at([0, y, z]).offset));
        let mut theirs = rows(other).peekable();
        rows(self).any(|ours| {
            while theirs.next_if(|&start| start + width <= ours).is_some() {}
            theirs.peek().is_some_and(|&start| start < ours + width)
        })
    }

    /// The contiguous runs that copy a box from this layout to another: source offset, target offset and length.
    pub(crate) fn runs(self, to: Self, extent: Extent) -> impl Iterator<Item = (u64, u64, u64)> {
        let [mut length, mut height, mut depth] = extent.0;
        if height == 1 || (self.row_pitch == length && to.row_pitch == length) {
            (length, height) = (length * height, 1);
            if self.slice_pitch == length && to.slice_pitch == length {
                (length, depth) = (length * depth, 1);
            }
        }
        (0..depth)
            .flat_map(move |z| (0..height).map(move |y| (self.at([0, y, z]).offset, to.at([0, y, z]).offset, length)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_cover_each_byte_once() {
        let extent = Extent([10, 3, 4]);
        let whole = Layout::packed(0, extent);
        for limit in [1, 4, 10, 25, 30, 70, 1000] {
            let mut seen = [0; 120];
            for (origin, piece) in extent.pieces(limit) {
                assert!(piece.bytes() <= limit);
                for (at, _, length) in whole.at(origin).runs(Layout::packed(0, piece), piece) {
                    seen[at as usize..][..length as usize].iter_mut().for_each(|count| *count += 1);
                }
            }
            assert_eq!(seen, [1; 120], "limit {limit}");
        }
    }

    #[test]
    fn boxes_side_by_side_do_not_overlap() {
        let (extent, left) = (Extent([4, 3, 1]), Layout { offset: 0, row_pitch: 8, slice_pitch: 24 });
        let overlapping: Vec<_> = (0..24).filter(|&shift| left.overlaps(left.at([shift, 0, 0]), extent)).collect();
        assert_eq!(overlapping, [0, 1, 2, 3, 5, 6, 7, 8, 9, 10, 11, 13, 14, 15, 16, 17, 18, 19]);
    }

    #[test]
    fn runs_join_what_is_contiguous_on_both_sides() {
        let extent = Extent([4, 2, 2]);
        let packed = Layout::packed(0, extent);
        assert_eq!(packed.runs(Layout::packed(7, extent), extent).collect::<Vec<_>>(), [(0, 7, 16)]);
        let padded = Layout { slice_pitch: 10, ..packed };
        assert_eq!(packed.runs(padded, extent).collect::<Vec<_>>(), [(0, 0, 8), (8, 10, 8)]);
    }
}

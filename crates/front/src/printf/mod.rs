//! `printf`: kernels append records to a buffer, and the host formats them.
//!
//! A record is a sequence of 32-bit words: its size in bytes, the offset of its format in the program's data, and then
//! for each argument a [`Shape`] and the lanes. A lane takes one word, or two if it has 64 bits. A pointer is two
//! 64-bit lanes: its address for `%p`, and its offset in the program's data for `%s`.

mod conversion;
mod format;
mod lower;

pub use format::format_printf;
pub(crate) use lower::lower;

/// How an argument lies in a record.
#[derive(Clone, Copy)]
struct Shape {
    is_pointer: bool,
    bits: u8,
    lanes: u8,
}

impl Shape {
    fn to_word(self) -> u32 {
        u32::from_le_bytes([self.is_pointer.into(), self.bits, self.lanes, 0])
    }

    fn from_word(word: u32) -> Option<Shape> {
        let [is_pointer, bits, lanes, _] = word.to_le_bytes();
        (1..=64).contains(&bits).then_some(Shape { is_pointer: is_pointer != 0, bits, lanes })
    }
}

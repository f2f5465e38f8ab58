//! The framing of a capture file: a header, and then records that are each compressed and checked.

pub const MAGIC: [u8; 8] = *b"\x7fCLCAPT\n";
pub const VERSION: u32 = 1;
pub const FILE_HEADER_BYTES: usize = MAGIC.len() + size_of::<u32>();

/// The most that a block holds. Data is told apart, and so stored once, in pieces of this size.
pub const BLOCK_BYTES: usize = 1 << 20;
/// The most that a record of steps holds.
pub const MAX_STEPS_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Steps = 1,
    Block = 2,
}

pub type Checksum = [u8; 16];

pub fn checksum(hasher: &blake3::Hasher) -> Checksum {
    *hasher.finalize().as_bytes().first_chunk().expect("a hash has 32 bytes")
}

/// What precedes the compressed bytes of a record.
pub struct Header {
    pub kind: Kind,
    pub stored_bytes: usize,
    pub plain_bytes: usize,
}

impl Header {
    const FIELD_BYTES: usize = 9;
    pub const BYTES: usize = Self::FIELD_BYTES + size_of::<Checksum>();

    /// The header of a record that holds `stored`. Its checksum covers the position too, so no record can be dropped,
    /// repeated or moved unnoticed.
    pub fn encode(&self, position: u64, stored: &[u8]) -> Vec<u8> {
        let [stored_bytes, plain_bytes] = [self.stored_bytes, self.plain_bytes].map(|size| (size as u32).to_le_bytes());
        let fields = [&[self.kind as u8][..], &stored_bytes, &plain_bytes].concat();
        let checksum = checksum(blake3::Hasher::new().update(&position.to_le_bytes()).update(&fields).update(stored));
        [&fields[..], &checksum].concat()
    }

    /// The fields, if they are within the limits. Whether they are right shows when they are encoded again.
    pub fn decode(bytes: &[u8; Self::BYTES]) -> Option<Self> {
        let (kind, limit) = match bytes[0] {
            1 => (Kind::Steps, MAX_STEPS_BYTES),
            2 => (Kind::Block, BLOCK_BYTES),
            _ => return None,
        };
        let (sizes, _) = bytes[1..].as_chunks();
        let [stored_bytes, plain_bytes] = [0, 1].map(|field| u32::from_le_bytes(sizes[field]) as usize);
        let fits = plain_bytes <= limit && stored_bytes <= zstd::zstd_safe::compress_bound(plain_bytes);
        fits.then_some(Self { kind, stored_bytes, plain_bytes })
    }
}

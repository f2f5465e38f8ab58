//! Writing a capture, in memory that does not grow with its length.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use crate::record::{self, BLOCK_BYTES, Checksum, Header, Kind, MAGIC, MAX_STEPS_BYTES, VERSION};
use crate::{Data, Output, Piece, Step};

/// The program waits for the compression, so it is the fast kind.
const COMPRESSION_LEVEL: i32 = 1;
/// Steps are written once this many bytes of them wait, and at the end of each frame.
const STEPS_BYTES: usize = 256 << 10;
/// Data up to this size is smaller in its step than in a record of its own.
const INLINE_BYTES: usize = 48;
/// A block is stored again only if more than this many others have come since it was last seen.
const REMEMBERED_BLOCKS: usize = 14_000;

pub struct Writer {
    output: Output,
    compressor: zstd::bulk::Compressor<'static>,
    steps: Vec<u8>,
    /// The positions of the blocks seen lately, and of those seen before them.
    blocks: [HashMap<Checksum, u64>; 2],
}

impl Writer {
    /// The file is not touched until there is something to write.
    pub fn new(path: &Path) -> io::Result<Self> {
        Ok(Self {
            output: Output::new(path, ""),
            compressor: zstd::bulk::Compressor::new(COMPRESSION_LEVEL)?,
            steps: Vec::new(),
            blocks: Default::default(),
        })
    }

    pub fn path(&self) -> &Path {
        self.output.path()
    }

    pub fn has_started(&self) -> bool {
        self.output.position() > 0
    }

    /// Stores what the file does not hold yet of `bytes`.
    pub fn data(&mut self, bytes: &[u8]) -> io::Result<Data> {
        bytes.chunks(BLOCK_BYTES).map(|piece| self.piece(piece)).collect::<io::Result<_>>().map(Data)
    }

    fn piece(&mut self, bytes: &[u8]) -> io::Result<Piece> {
        if bytes.len() <= INLINE_BYTES {
            return Ok(Piece::Inline(bytes.to_vec()));
        }
        let key = record::checksum(blake3::Hasher::new().update(bytes));
        let known = self.blocks.iter().find_map(|blocks| blocks.get(&key).copied());
        let position = known.map_or_else(|| self.record(Kind::Block, bytes), Ok)?;
        if self.blocks[0].len() == REMEMBERED_BLOCKS {
            self.blocks.swap(0, 1);
            self.blocks[0].clear();
        }
        self.blocks[0].insert(key, position);
        Ok(Piece::Block { position, bytes: bytes.len() as u32 })
    }

    pub fn step(&mut self, step: &Step) -> io::Result<()> {
        postcard::to_io(step, &mut self.steps).map_err(io::Error::other)?;
        let is_due = matches!(step, Step::FrameEnd | Step::End) || self.steps.len() >= STEPS_BYTES;
        if is_due { self.flush() } else { Ok(()) }
    }

    /// Hands the steps so far to the system, where they outlive the process.
    pub fn flush(&mut self) -> io::Result<()> {
        let mut steps = std::mem::take(&mut self.steps);
        if steps.len() > MAX_STEPS_BYTES {
            return Err(io::Error::other(format!("one step takes over {} MiB", MAX_STEPS_BYTES >> 20)));
        }
        if !steps.is_empty() {
            self.record(Kind::Steps, &steps)?;
        }
        steps.clear();
        self.steps = steps;
        Ok(())
    }

    /// Returns the record's position.
    fn record(&mut self, kind: Kind, plain: &[u8]) -> io::Result<u64> {
        if !self.has_started() {
            self.output.append(&[&MAGIC[..], &VERSION.to_le_bytes()].concat())?;
        }
        let (position, stored) = (self.output.position(), self.compressor.compress(plain)?);
        let mut record =
            Header { kind, stored_bytes: stored.len(), plain_bytes: plain.len() }.encode(position, &stored);
        record.extend(stored);
        self.output.append(&record).map(|()| position)
    }
}

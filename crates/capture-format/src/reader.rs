//! Reading a capture, a record at a time. Nothing is handed out before its checksum has been seen to match.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::record::{FILE_HEADER_BYTES, Header, Kind, MAGIC, VERSION};
use crate::{Data, Piece, Step};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the capture is empty: its program ran no OpenCL command on Clutch in the frames asked for")]
    Empty,
    #[error("this is not a capture file")]
    NotACapture,
    #[error("the capture has format version {0}, and this release of Clutch reads version {VERSION}")]
    Version(u32),
    #[error("the capture is cut short: its program crashed or was killed, the disk was full, or a copy is incomplete")]
    Cut,
    #[error("the capture is damaged in the record at byte {0}")]
    Damaged(u64),
    #[error("the record at byte {0} holds a step that this release of Clutch does not know")]
    UnknownStep(u64),
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        if error.kind() == ErrorKind::UnexpectedEof { Self::Cut } else { Self::Io(error) }
    }
}

pub struct Reader {
    file: File,
    bytes: u64,
    cursor: Cursor,
}

#[derive(Default)]
struct Cursor {
    /// Where the present record and the next one start.
    position: u64,
    next_position: u64,
    /// The present record, and how much of it is read.
    steps: Vec<u8>,
    consumed: usize,
    frame: Option<u64>,
    frame_has_ended: bool,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self, Error> {
        // Opening a pipe would wait for a writer, and blocks are found by their positions.
        let metadata = path.metadata()?;
        match metadata.len() {
            _ if !metadata.is_file() => return Err(Error::NotACapture),
            0 => return Err(Error::Empty),
            _ => {}
        }
        let mut reader = Self { file: File::open(path)?, bytes: metadata.len(), cursor: Cursor::default() };
        let (mut magic, mut version) = ([0; MAGIC.len()], [0; size_of::<u32>()]);
        let present = reader.file.read_at(&mut magic, 0)?;
        if magic[..present] != MAGIC[..present] {
            return Err(Error::NotACapture);
        }
        reader.file.read_exact_at(&mut version, MAGIC.len() as u64)?;
        if u32::from_le_bytes(version) != VERSION {
            return Err(Error::Version(u32::from_le_bytes(version)));
        }
        reader.rewind();
        Ok(reader)
    }

    pub fn rewind(&mut self) {
        self.cursor = Cursor { next_position: FILE_HEADER_BYTES as u64, ..Cursor::default() };
    }

    /// How many of the file's bytes are read, and how many it has.
    pub fn progress(&self) -> (u64, u64) {
        (self.cursor.next_position, self.bytes)
    }

    /// Whether the file stops right after the last step.
    pub fn is_exhausted(&self) -> bool {
        self.cursor.consumed == self.cursor.steps.len() && self.cursor.next_position == self.bytes
    }

    /// The frame of the last step, or none if that belongs to the set-up.
    pub fn frame(&self) -> Option<u64> {
        self.cursor.frame
    }

    /// The next step, or none at the end of a whole capture.
    pub fn step(&mut self) -> Result<Option<Step>, Error> {
        while self.cursor.consumed == self.cursor.steps.len() {
            let position = self.cursor.next_position;
            let (header, stored) = self.record(position)?;
            self.cursor.next_position += (Header::BYTES + stored.len()) as u64;
            if header.kind == Kind::Steps {
                self.cursor.steps.resize(header.plain_bytes, 0);
                expand(&stored, &mut self.cursor.steps, position)?;
                (self.cursor.position, self.cursor.consumed) = (position, 0);
            }
        }
        let cursor = &mut self.cursor;
        let decoded = postcard::take_from_bytes(&cursor.steps[cursor.consumed..]);
        let (step, rest): (Step, _) = decoded.map_err(|_| Error::UnknownStep(cursor.position))?;
        if step == Step::End {
            let is_last = rest.is_empty() && cursor.next_position == self.bytes;
            return if is_last { Ok(None) } else { Err(Error::Damaged(cursor.next_position)) };
        }
        cursor.consumed = cursor.steps.len() - rest.len();
        if std::mem::replace(&mut cursor.frame_has_ended, step == Step::FrameEnd) {
            cursor.frame = cursor.frame.map(|frame| frame.saturating_add(1));
        }
        if let Step::SetUpEnd { first_frame } = step {
            cursor.frame = Some(first_frame);
        }
        Ok(Some(step))
    }

    pub fn data(&self, data: &Data) -> Result<Vec<u8>, Error> {
        let mut all = Vec::new();
        all.try_reserve_exact(data.bytes() as usize).map_err(io::Error::from)?;
        for piece in &data.0 {
            match *piece {
                Piece::Inline(ref bytes) => all.extend(bytes),
                Piece::Block { position, bytes } => {
                    let (header, stored) = self.record(position)?;
                    if header.kind != Kind::Block || header.plain_bytes != bytes as usize {
                        return Err(Error::Damaged(position));
                    }
                    let mut block = vec![0; header.plain_bytes];
                    expand(&stored, &mut block, position)?;
                    all.extend(block);
                }
            }
        }
        Ok(all)
    }

    fn record(&self, position: u64) -> Result<(Header, Vec<u8>), Error> {
        let mut encoded = [0; Header::BYTES];
        self.file.read_exact_at(&mut encoded, position)?;
        let header = Header::decode(&encoded).ok_or(Error::Damaged(position))?;
        let mut stored = vec![0; header.stored_bytes];
        self.file.read_exact_at(&mut stored, position + Header::BYTES as u64)?;
        if header.encode(position, &stored) == encoded { Ok((header, stored)) } else { Err(Error::Damaged(position)) }
    }
}

/// Decompresses the record at `position`, which must fill `plain`.
fn expand(stored: &[u8], plain: &mut [u8], position: u64) -> Result<(), Error> {
    let expanded = zstd::bulk::decompress_to_buffer(stored, plain);
    if expanded.is_ok_and(|bytes| bytes == plain.len()) { Ok(()) } else { Err(Error::Damaged(position)) }
}

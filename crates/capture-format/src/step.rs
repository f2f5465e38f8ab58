//! The steps of a capture, in terms that any OpenCL driver can repeat.
//!
//! These types are the file format. Within a version, an enum may gain variants at its end, and nothing else changes.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Names an object from its [`Step::Create`] on. No two objects of a capture have the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Id(pub u64);

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Step {
    /// An API call has returned. It is there to be read; what it caused is in the other steps.
    Call {
        call: Call,
        thread: u32,
        arguments: String,
        outcome: String,
    },
    Create(Id, Object),
    Destroy(Id),
    /// Contents that an object got outside the captured commands.
    Restore(Span, Data),
    /// What an enqueued command did when its turn came.
    Command(Call, Action),
    /// The steps so far are the set-up, and the frame of this number starts.
    SetUpEnd {
        first_frame: u64,
    },
    FrameEnd,
    /// The program did something that no replay can repeat.
    Gap(String),
    /// The capture is whole.
    End,
}

/// An API call. Calls are numbered from 1, in the order in which they started.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub number: u64,
    pub function: String,
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "call {} ({})", self.number, self.function.escape_debug())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Object {
    /// With an `address`, the program knew where the buffer lay, and may have stored pointers into it.
    Buffer {
        bytes: u64,
        address: Option<u64>,
    },
    SubBuffer {
        parent: Id,
        offset: u64,
        bytes: u64,
    },
    Image(Image),
    Pipe {
        packet_bytes: u32,
        max_packets: u32,
    },
    Program(Program),
    /// An image with so many levels. As a span's object it stands for the first.
    Mipmap(Image, u32),
    /// One of the other levels of a mipmap, for spans to name.
    Level {
        parent: Id,
        level: u32,
    },
}

/// The numbers are OpenCL's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    /// The kernel access flags.
    pub flags: u64,
    pub image_type: u32,
    pub channel_order: u32,
    pub channel_type: u32,
    /// Width, height and depth, each at least 1. The layers of an array count as its depth.
    pub size: [u32; 3],
    /// The object whose memory the image uses, and the row pitch there.
    pub parent: Option<(Id, u64)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Program {
    pub input: Input,
    pub stage: Stage,
    /// Only options that the specification names. Definitions are part of the source.
    pub options: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Input {
    /// With every file that it includes.
    Source(Data),
    Il {
        module: Data,
        constants: Vec<(u32, Vec<u8>)>,
    },
    /// A program binary of Clutch's.
    Binary(Data),
    /// The programs that are linked.
    Programs(Vec<Id>),
}

/// The call that makes a program from its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    Build,
    Compile,
    Link,
    /// None: it is a compiled object or a library already.
    Given,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action {
    Write(Span, Data),
    /// The program, or the API that it shares with, was given this data.
    Read(Span, Data, Element),
    /// A buffer that is copied to or from an image has one row.
    Copy {
        source: Span,
        target: Span,
    },
    Fill {
        buffer: Id,
        offset: u64,
        bytes: u64,
        pattern: Vec<u8>,
    },
    Launch(Launch),
}

/// A box in a memory object, as OpenCL's calls take it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub object: Id,
    pub origin: [u64; 3],
    pub region: [u64; 3],
    pub shape: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Shape {
    /// One row of a buffer.
    Linear,
    Rect {
        row_pitch: u64,
        slice_pitch: u64,
    },
    Texels,
}

impl Span {
    pub fn linear(object: Id, offset: u64, bytes: u64) -> Self {
        Self { object, origin: [offset, 0, 0], region: [bytes, 1, 1], shape: Shape::Linear }
    }

    /// The region of a copy from here to `target`. A single row takes the shape of the other side.
    pub fn copied_region(&self, target: &Self) -> [u64; 3] {
        if self.shape == Shape::Linear { target.region } else { self.region }
    }

    /// The row and slice pitch, where 0 means that there are no gaps.
    pub fn pitches(&self) -> [u64; 2] {
        if let Shape::Rect { row_pitch, slice_pitch } = self.shape { [row_pitch, slice_pitch] } else { [0; 2] }
    }
}

/// What a channel of an image holds, or what the last kernel to write a buffer took it for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Element {
    #[default]
    Unknown,
    /// Each of these has the number of bytes.
    Signed(u8),
    Unsigned(u8),
    Float(u8),
    SignedNormalized(u8),
    UnsignedNormalized(u8),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub program: Id,
    pub kernel: String,
    pub args: Vec<Arg>,
    pub dimensions: u32,
    pub offset: [u64; 3],
    pub global: [u64; 3],
    pub local: Option<[u64; 3]>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Arg {
    Value(Vec<u8>),
    Memory(Id),
    /// A pointer into a buffer that has an address.
    Pointer {
        buffer: Id,
        offset: u64,
    },
    Null,
    Local {
        bytes: u64,
    },
    /// The numbers are OpenCL's.
    Sampler {
        normalized: bool,
        addressing_mode: u32,
        filter_mode: u32,
    },
    /// A sampler with properties that `clCreateSampler` cannot give, as their names and values in turn.
    SamplerWith(Vec<u64>),
}

/// Bytes with no gaps between rows, which a [`Writer`](crate::Writer) stores and a [`Reader`](crate::Reader) loads.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Data(pub(crate) Vec<Piece>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Piece {
    Inline(Vec<u8>),
    /// The block record at this position in the file.
    Block {
        position: u64,
        bytes: u32,
    },
}

impl Data {
    pub fn bytes(&self) -> u64 {
        let size = |piece: &Piece| match piece {
            Piece::Inline(bytes) => bytes.len() as u64,
            Piece::Block { bytes, .. } => u64::from(*bytes),
        };
        self.0.iter().map(size).sum()
    }

    /// These bytes, and then those of `more`.
    pub fn extend(&mut self, more: Data) {
        self.0.extend(more.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_keep_the_layout_of_format_1() {
        clutch_test_support::assert_layout!(
            include_str!("../tests/layout-1.txt"),
            [Piece, Element, Shape, Arg, Stage, Input, Object, Action, Step]
        );
    }
}

//! The IR as the back end holds it. A kernel ends up as one body, in which only primitives are left to call.
//!
//! Arithmetic is scalar. A vector is either a `Build` of scalars or the result of a load or primitive. The control-flow
//! graph is reducible, has no `Switch` and at most one `Return`, and each loop header has two predecessors, which both
//! end in a `Jump`. The [`Builder`](crate::build::Builder) establishes all of this.

use clutch_ir::abi::Input;
use clutch_ir::primitives::Query;
use clutch_ir::{Body, FuncId, Space, Type};
use rspirv::spirv::BuiltIn;

pub type Code = Body<Primitive>;
pub type Op = clutch_ir::Op<Primitive>;
pub type Inst = clutch_ir::Inst<Primitive>;

/// Which module an id belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Unit {
    Program,
    Library,
}

pub type Symbol = (Unit, FuncId);

/// The most instructions in a kernel.
pub const MAX_INSTRUCTIONS: usize = 2_000_000;

/// The variants up to `ImageWrite` are those of `shaders/include/primitives.h`, with the same arguments. The back end
/// makes the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Primitive {
    Fact,
    WorkItem,
    Glsl,
    Spirv,
    SubGroupReduce,
    SubGroupShuffle,
    SubGroupBallot,
    Barrier,
    Fence,
    Atomic,
    Clock,
    Space,
    Scratch,
    PrintfBuffer,
    ProgramData,
    Handle,
    ImageOrder,
    ImageChannelType,
    ImageSamples,
    ImageLevels,
    ImageSize,
    ImageRead,
    ImageSample,
    ImageWrite,
    /// A function whose code has yet to be brought in.
    Function(Symbol),
    /// The 4 or 8 bytes at an offset in a value of the input block.
    Input(Input, u32),
    /// One component of a Vulkan built-in variable.
    BuiltIn(BuiltIn, u8),
    /// The specialization constant with this id.
    Specialized(u32),
    /// The address of the kernel's n-th local argument.
    LocalArg(u32),
    /// The address of the work-group's lock for 64-bit atomics.
    Lock,
    /// `(index)`, in one of the shader's private or local arrays.
    LoadElement {
        array: u32,
        volatile: bool,
    },
    /// `(index, value)`
    StoreElement {
        array: u32,
        volatile: bool,
    },
    /// Like `Atomic`, with an index for the pointer.
    AtomicElement {
        array: u32,
    },
}

pub const CLK_LOCAL_MEM_FENCE: u64 = 1;

/// Clang's values of `memory_order`.
pub mod memory_order {
    pub const RELAXED: u64 = 0;
    pub const ACQUIRE: u64 = 2;
    pub const RELEASE: u64 = 3;
    pub const ACQ_REL: u64 = 4;
    pub const SEQ_CST: u64 = 5;
}

/// Clang's values of `memory_scope`.
pub mod memory_scope {
    pub const WORK_ITEM: u64 = 0;
    pub const WORK_GROUP: u64 = 1;
    pub const DEVICE: u64 = 2;
    pub const SUB_GROUP: u64 = 4;
}

/// How much code can tell of the way that work-items are grouped.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grouping {
    #[default]
    Unseen,
    WorkGroups,
    SubGroups,
}

impl Grouping {
    /// What the answer to a work-item query shows.
    pub fn of_query(query: Query) -> Grouping {
        use Query::*;
        match query {
            GlobalId | GlobalOffset | GlobalSize | WorkDim => Grouping::Unseen,
            LocalId | GroupId | LocalSize | EnqueuedLocalSize | GroupCount | LocalLinearId => Grouping::WorkGroups,
            SubGroupId | SubGroupLocalId | SubGroupCount => Grouping::SubGroups,
        }
    }
}

/// What an instruction does besides giving its result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// The same arguments always give the same result.
    None,
    /// The result depends on memory or on other work-items, but an unused one need not be computed.
    Reads,
    Writes,
}

pub fn effect(op: Op) -> Effect {
    use Primitive::*;
    match op {
        Op::Load(memory) if !memory.volatile => Effect::Reads,
        Op::Call(SubGroupReduce | SubGroupShuffle | SubGroupBallot | ImageRead) => Effect::Reads,
        Op::Call(LoadElement { volatile: false, .. }) => Effect::Reads,
        Op::Load(_) | Op::Store(_) | Op::Copy { .. } | Op::Fill(_) => Effect::Writes,
        Op::Call(Barrier | Fence | Atomic | Clock | ImageWrite | Function(_)) => Effect::Writes,
        Op::Call(LoadElement { .. } | StoreElement { .. } | AtomicElement { .. }) => Effect::Writes,
        _ => Effect::None,
    }
}

/// No load or store moves more bytes than this, so more alignment gains nothing.
pub const WIDEST_ACCESS: u32 = 16;

/// The alignment that an object is given: enough for the widest access that fits in it, whatever its type asks for.
pub fn generous_align(bytes: u64, align: u32) -> u32 {
    align.max(1 << bytes.clamp(1, WIDEST_ACCESS.into()).ilog2())
}

/// The integer as wide as one lane of `ty`.
pub fn int_like(ty: Type) -> Type {
    int_of_bytes(ty.lane().bytes())
}

/// `bytes` is 1, 2, 4 or 8.
pub fn int_of_bytes(bytes: u32) -> Type {
    Type::int(bytes * 8).expect("an integer has 1, 2, 4 or 8 bytes")
}

impl Primitive {
    /// Whether work-items must reach it together.
    pub fn is_convergent(self) -> bool {
        matches!(self, Self::Barrier | Self::SubGroupReduce | Self::SubGroupShuffle | Self::SubGroupBallot)
    }

    /// Whether its first argument is an image, which must be a constant in the end.
    pub fn takes_image(self) -> bool {
        use Primitive::*;
        matches!(self, ImageOrder | ImageChannelType | ImageSamples | ImageLevels | ImageSize) || self.takes_level()
    }

    /// Whether its last argument is a level of that image.
    pub fn takes_level(self) -> bool {
        matches!(self, Self::ImageRead | Self::ImageSample | Self::ImageWrite)
    }

    /// The primitive that is called by this name, less its `__clutch_` prefix.
    pub fn named(name: &str) -> Option<Primitive> {
        Some(match name {
            "fact" => Self::Fact,
            "work_item" => Self::WorkItem,
            "glsl" => Self::Glsl,
            "spirv" => Self::Spirv,
            "sub_group_reduce" => Self::SubGroupReduce,
            "sub_group_shuffle" => Self::SubGroupShuffle,
            "sub_group_ballot" => Self::SubGroupBallot,
            "barrier" => Self::Barrier,
            "fence" => Self::Fence,
            "atomic" => Self::Atomic,
            "clock" => Self::Clock,
            "space" => Self::Space,
            "scratch" => Self::Scratch,
            "printf_buffer" => Self::PrintfBuffer,
            "program_data" => Self::ProgramData,
            "handle" => Self::Handle,
            "image_order" => Self::ImageOrder,
            "image_channel_type" => Self::ImageChannelType,
            "image_samples" => Self::ImageSamples,
            "image_levels" => Self::ImageLevels,
            "image_size" => Self::ImageSize,
            "image_read_f" | "image_read_i" | "image_read_ui" => Self::ImageRead,
            "image_sample_f" | "image_sample_i" | "image_sample_ui" => Self::ImageSample,
            "image_write_f" | "image_write_i" | "image_write_ui" => Self::ImageWrite,
            _ => return None,
        })
    }

    /// Whether a program may declare the primitive with this signature.
    pub fn accepts(self, params: &[Type], result: Type) -> bool {
        const I32: Type = Type::I32;
        const I64: Type = Type::I64;
        const INT4: Type = Type::I32.with_lanes(4);
        const FLOAT4: Type = Type::F32.with_lanes(4);
        let number = |ty: Type| (ty.is_int() || ty.is_float()) && ty.lanes <= 4;
        let pointer = |ty: Type| ty.is_pointer() && !ty.is_vector();
        let texel = |ty: Type| ty == INT4 || ty == FLOAT4;
        match (self, params) {
            (Self::Fact, [I32]) => result == I32,
            (Self::WorkItem, [I32, I32]) | (Self::Handle, [I64]) | (Self::Clock, [I32]) => result == I64,
            (Self::Glsl | Self::Spirv, [I32, first, rest @ ..]) => {
                number(result) && number(*first) && rest.iter().all(|&ty| number(ty))
            }
            (Self::SubGroupReduce, &[I32, I32, value, I32]) | (Self::SubGroupShuffle, &[I32, value, I32]) => {
                number(value) && result == value
            }
            (Self::SubGroupBallot, [Type::BOOL]) | (Self::ImageSize, [I64]) => result == INT4,
            (Self::Barrier | Self::Fence, [I32, I32, I32]) => result == Type::VOID,
            (Self::Atomic, &[to, I32, value @ (I32 | I64 | Type::F32 | Type::F64), comparator, I32, I32]) => {
                pointer(to) && comparator == value && result == value
            }
            (Self::Space, &[address]) => pointer(address) && result == I32,
            (Self::Scratch, []) => result == Type::pointer(Space::Local),
            (Self::PrintfBuffer | Self::ProgramData, []) => pointer(result),
            (Self::ImageOrder | Self::ImageChannelType | Self::ImageSamples | Self::ImageLevels, [I64]) => {
                result == I32
            }
            (Self::ImageRead, [I64, INT4, I32]) | (Self::ImageSample, [I64, I32, FLOAT4, I32]) => texel(result),
            (Self::ImageWrite, &[I64, INT4, value, I32]) => texel(value) && result == Type::VOID,
            _ => false,
        }
    }
}

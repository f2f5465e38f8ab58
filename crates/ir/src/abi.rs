//! The contract between compiled kernels and the runtime that launches them.
//!
//! A [`Kernel`] describes a kernel as the OpenCL API shows it. Lowering it for a [`Variant`] gives a [`Shader`], which
//! lists the values and descriptors that it reads, so the runtime supplies only those.
//!
//! Program binaries store [`Arg`] and the types within it.

use serde::{Deserialize, Serialize};

/// The work-group size is specialization constants 0 to 2. From this one on, each [`ArgKind::Local`] argument, in
/// order, has one that holds its size in bytes.
pub const FIRST_LOCAL_SIZE_CONSTANT: u32 = 3;

/// The bit that a shader sets in its [`Input::Status`] word when the driver cut a loop short.
pub const STATUS_LOOP_CAPPED: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    pub name: String,
    pub args: Vec<Arg>,
    /// The text of `CL_KERNEL_ATTRIBUTES`.
    pub attributes: String,
    pub required_work_group_size: Option<[u32; 3]>,
    /// The global size must be a multiple of the work-group size.
    pub uniform_work_groups: bool,
    /// The kernel can tell how its work-items are grouped: it uses a local or group id or size, a barrier, local memory
    /// or a collective function.
    pub observes_work_groups: bool,
    /// The Vulkan driver takes long over each of its pipelines, and may be short of registers in a large work-group.
    pub is_large: bool,
    /// It has an atomic or a fence, whose scope may be the work-group that the application has asked for.
    pub has_scopes: bool,
    /// It has an atomic exchange, with which its work-items may be waiting for each other.
    pub may_lock: bool,
    /// The size of the `local` variables that the kernel declares.
    pub local_bytes: u64,
    pub private_bytes: u64,
}

impl Kernel {
    /// The attribute that fixes the size of sub-groups.
    pub const SUB_GROUP_SIZE: &str = "intel_reqd_sub_group_size";
    /// Stands for SPIR-V's `SubgroupsPerWorkgroup`, which OpenCL C has no attribute for.
    pub const SUB_GROUP_COUNT: &str = "reqd_num_sub_groups";

    /// The value of an attribute that is one number.
    pub fn attribute(&self, name: &str) -> Option<u32> {
        let value = |word: &str| word.strip_prefix(name)?.strip_prefix('(')?.strip_suffix(')')?.parse().ok();
        self.attributes.split(' ').find_map(value)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Arg {
    pub kind: ArgKind,
    /// Absent when the program's source did not carry it, as with SPIR-V.
    pub info: Option<ArgInfo>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ArgKind {
    /// A scalar, vector or struct, as the host lays it out.
    Value {
        bytes: u32,
    },
    /// A pointer to global memory. `read_only` means that the kernel provably never writes through it.
    Global {
        read_only: bool,
    },
    Constant,
    Local,
    Image {
        shape: ImageShape,
        access: Access,
        depth: bool,
        multisampled: bool,
    },
    Sampler,
    /// Passed as the address of the pipe's memory.
    Pipe {
        access: Access,
    },
}

/// What `clGetKernelArgInfo` reports beyond the [`ArgKind`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ArgInfo {
    pub name: String,
    pub type_name: String,
    /// The same with no `typedef`.
    pub base_type_name: String,
    pub is_const: bool,
    pub is_restrict: bool,
    pub is_volatile: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ImageShape {
    D1,
    D1Buffer,
    D1Array,
    D2,
    D2Array,
    D3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Access {
    Read,
    Write,
    ReadWrite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SamplerState {
    pub normalized: bool,
    pub addressing: Addressing,
    pub linear: bool,
    pub levels: LevelChoice,
}

/// How a sampler chooses among the levels of a mipmapped image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LevelChoice {
    /// It blends the two nearest levels.
    pub linear: bool,
    /// The least and the greatest level of detail, as the bits of floats.
    pub range: [u32; 2],
}

impl LevelChoice {
    pub const DEFAULT: LevelChoice = LevelChoice { linear: false, range: [0, f32::MAX.to_bits()] };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Addressing {
    None,
    ClampToEdge,
    Clamp,
    Repeat,
    MirroredRepeat,
}

/// An image's `cl_channel_order` and `cl_channel_type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ImageFormat {
    pub order: u32,
    pub channel_type: u32,
    /// 1 unless the image is multisampled. Its Vulkan image then holds each pixel's samples as a block of texels.
    pub samples: u32,
    /// 1 unless the image is mipmapped. Each level is a Vulkan image of its own.
    pub levels: u32,
}

/// The facts of a launch that are compiled into the shader.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Variant {
    /// The state of each sampler argument, in order.
    pub samplers: Vec<SamplerState>,
    /// The format of each image argument, in order.
    pub images: Vec<ImageFormat>,
    /// The launch is one whole dispatch with no global offset, and every global id is below 2^31. The shader then
    /// takes ids from Vulkan's built-in variables and [`Input::SliceStart`] alone.
    pub plain_range: bool,
    /// The dispatch is rounded up to whole work-groups, and work-items past the global size do nothing. Only for a
    /// kernel that does not observe work-groups. They need not be those that the application asked for.
    pub guarded: bool,
}

impl Variant {
    /// Stands in for a launch where there is none: it has no offset, RGBA float images and plain samplers.
    pub fn typical(kernel: &Kernel) -> Variant {
        const RGBA_FLOAT: ImageFormat = ImageFormat { order: 0x10B5, channel_type: 0x10DE, samples: 1, levels: 1 };
        const PLAIN: SamplerState = SamplerState {
            normalized: false,
            addressing: Addressing::ClampToEdge,
            linear: false,
            levels: LevelChoice::DEFAULT,
        };
        let kinds = || kernel.args.iter().map(|arg| arg.kind);
        Variant {
            samplers: kinds().filter_map(|kind| (kind == ArgKind::Sampler).then_some(PLAIN)).collect(),
            images: kinds().filter_map(|kind| matches!(kind, ArgKind::Image { .. }).then_some(RGBA_FLOAT)).collect(),
            plain_range: true,
            guarded: false,
        }
    }
}

/// A compute shader whose entry point is `main`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shader {
    pub spirv: Vec<u32>,
    /// The values that the shader reads, each with its byte offset in the input block.
    pub inputs: Vec<(u32, Input)>,
    /// The size of the input block, a multiple of 4.
    pub block_bytes: u32,
    /// If set, the block lies in a buffer, 128-byte aligned, and the push constants hold only its address. Otherwise
    /// the push constants are the block.
    pub block_in_buffer: bool,
    /// The descriptors of set 0; the index is the binding number.
    pub bindings: Vec<Binding>,
    /// The shader may reach memory through pointers that it did not get as arguments.
    pub follows_stored_pointers: bool,
}

/// One value in a shader's input block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Input {
    /// The bytes of a value argument, or the 8-byte address of a global, constant or pipe argument.
    Arg(u32),
    /// The width, height and depth in pixels of an image argument, as three `u32`. Layers count as depth.
    ImageSize(u32),
    /// `get_work_dim`, as a `u32`.
    WorkDim,
    /// `get_global_offset`, as three `u64`.
    GlobalOffset,
    /// `get_global_size`, as three `u64`.
    GlobalSize,
    /// `get_enqueued_local_size`, as three `u32`. A dispatch of trailing non-uniform groups has a smaller size.
    EnqueuedLocalSize,
    /// `get_num_groups`, as three `u64`.
    GroupCount,
    /// The group id of this dispatch's first work-group, as three `u64`.
    FirstGroup,
    /// The address of the program's [`ProgramData`].
    ProgramData,
    /// The address of the `printf` buffer: a `u32` count of the record bytes claimed so far, which starts at zero, a
    /// `u32` capacity in bytes, and then the records.
    PrintfBuffer,
    /// The address of a zeroed `u32` for `STATUS_*` bits.
    Status,
    /// Where a dispatch is cut into slices, the work-group of it at which this one starts, as three `u32`.
    SliceStart,
}

/// One descriptor. Images name their argument's index and a level. A 1D buffer image is a texel buffer of the same kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Binding {
    SampledImage(u32, u32),
    StorageImage(u32, u32),
    /// A Vulkan sampler with exactly this state. Its border is transparent black, of integer type if `integer`.
    Sampler {
        state: SamplerState,
        integer: bool,
    },
}

/// The initial contents of the buffer, 128-byte aligned, that holds a program's program-scope variables.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProgramData {
    pub bytes: Vec<u8>,
    /// The offsets of the 8-byte pointers in `bytes`, to each of which the buffer's address must be added.
    pub relocations: Vec<u64>,
    /// How many of the bytes belong to `global` variables, which kernels may write.
    pub global_bytes: u64,
}

//! What the compiler needs to know about a device. The Vulkan layer fills it in, and neither imports the other.

/// The capabilities and quirks of the Vulkan device that code is generated for.
///
/// Every target has Vulkan 1.2 (SPIR-V 1.5), buffer device addresses, 8-, 16- and 64-bit integers, and 8- and 16-bit
/// access to storage buffers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub fp16: bool,
    pub fp64: bool,
    /// Kernels have 64-bit atomics.
    pub int64_atomics: bool,
    /// The device has them in work-group memory too. Otherwise they take a lock there, which needs sub-groups.
    pub local_int64_atomics: bool,
    /// For floats, and for doubles.
    pub float_atomics: [FloatAtomics; 2],
    pub sub_groups: Option<SubGroups>,
    /// Kernels count on consecutive work-items forming sub-groups even if they call no sub-group function.
    pub implicit_sub_groups: bool,
    /// `shaderSubgroupClock`.
    pub sub_group_clock: bool,
    /// `shaderDeviceClock`.
    pub device_clock: bool,
    /// `scalarBlockLayout`: a vector in a buffer needs only the alignment of its lanes.
    pub scalar_layout: bool,
    /// `VK_KHR_workgroup_memory_explicit_layout`, with scalar layout and 8- and 16-bit access.
    pub explicit_local_layout: bool,
    /// `vulkanMemoryModel` and `vulkanMemoryModelDeviceScope`.
    pub memory_model: bool,
    /// `shaderStorageImageReadWithoutFormat`. Writing without a format always works.
    pub read_without_format: bool,
    /// Samplers can filter 32-bit float texels linearly.
    pub filters_floats: bool,
    /// `shaderSignedZeroInfNanPreserve`, for 16-, 32- and 64-bit floats.
    pub preserves_special_floats: [bool; 3],
    /// `shaderDenormPreserve`, for 16-, 32- and 64-bit floats.
    pub preserves_denormals: [bool; 3],
    /// `shaderRoundingModeRTE`, for 16-, 32- and 64-bit floats, where a shader should ask for it.
    pub rounds_to_even: [bool; 3],
    /// An instruction does an `fma` with one rounding, for 16- and 32-bit floats.
    pub fused_fma: bool,
    /// One does for doubles.
    pub fused_double_fma: bool,
    /// For each of those two, the instruction is `OpFmaKHR`, since GLSL's `Fma` may round twice.
    pub fma_khr: [bool; 2],
    /// `Exp2` and `Sqrt` of a 32-bit float are within 2 ULP, which is more than Vulkan promises.
    pub tight_float_functions: bool,
    /// A division of doubles is correctly rounded, for all operands.
    pub exact_double_division: bool,
    /// The driver silently ends loops once a shader has run 65,535 iterations in all.
    pub caps_loops: bool,
    /// The driver runs each fence as a barrier of the whole work-group. Its atomic changes are all ordered.
    pub waits_at_fences: bool,
    /// A work-item that has left a loop goes on computing that loop's values while others are still in it.
    pub clobbers_loop_results: bool,
    /// The driver simplifies arithmetic with a constant zero as if there were no NaN, infinity or negative zero.
    pub folds_float_zeros: bool,
    /// The driver rounds the product in an `Fma` if both its factors are constants.
    pub rounds_constant_products: bool,
    /// `Floor`, `Ceil`, `Trunc` and `RoundEven` give wrong results for some doubles.
    pub misrounds_doubles: bool,
    /// The driver runs code that no lane reaches, and does not mask its loads from uniform addresses.
    pub runs_unreached_loads: bool,
    /// The driver may move the chunks of a wide load far apart, and none of its addresses has the top bit set.
    pub scatters_wide_loads: bool,
    /// Asked to unroll a loop, the driver may copy it for the most trips that it can have, however many those are.
    pub unrolls_without_limit: bool,
    /// Shaders run in software, so division, square roots and conversions are a CPU's own instructions.
    pub exact_arithmetic: bool,
    /// The driver compiles each access to memory or an image into a loop over lanes, or worse.
    pub emulates_lanes: bool,
    /// How many instructions a kernel may grow to by inlining, before its calls share their callees' bodies.
    pub inline_budget: u32,
    pub max_push_constant_bytes: u32,
}

impl Target {
    /// Drivers take a few seconds over this much, and it is already more than a GPU's instruction cache holds.
    pub const GPU_INLINE_BUDGET: u32 = 32_000;
    /// The time of lavapipe's compiler grows with the square of a shader's size.
    pub const SOFTWARE_INLINE_BUDGET: u32 = 6_000;
}

/// Sub-groups with the basic, vote, arithmetic, ballot and both shuffle operation classes, on all types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SubGroups {
    pub size: u32,
}

/// The atomic updates of one float type that have an instruction: in global memory, and in local memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FloatAtomics {
    pub add: [bool; 2],
    pub min_max: [bool; 2],
}

//! What modules may declare on a device: the answers of `cl_khr_spirv_queries`.

use std::ffi::CStr;

use clutch_ir::Target;
use spirv::Capability::{self, *};

use crate::{extensions, features};

const CORE: &[Capability] = &[
    Addresses,
    Float16Buffer,
    GenericPointer,
    Groups,
    Image1D,
    ImageBasic,
    ImageBuffer,
    ImageReadWrite,
    Int8,
    Int16,
    Int64,
    Kernel,
    Linkage,
    LiteralSampler,
    Pipes,
    Sampled1D,
    SampledBuffer,
    UniformDecoration,
    Vector16,
];

/// What each extension or feature of OpenCL C comes to in SPIR-V, as the environment specification lists it.
const OPTIONAL: &[(&str, &[&CStr], &[Capability])] = &[
    ("cl_khr_fp16", &[], &[Float16]),
    ("cl_khr_fp64", &[], &[Float64]),
    ("cl_khr_int64_base_atomics", &[], &[Int64Atomics]),
    ("cl_khr_expect_assume", &[c"SPV_KHR_expect_assume"], &[ExpectAssumeKHR]),
    ("cl_khr_extended_bit_ops", &[c"SPV_KHR_bit_instructions"], &[BitInstructions]),
    (
        "cl_khr_integer_dot_product",
        &[c"SPV_KHR_integer_dot_product"],
        &[DotProduct, DotProductInput4x8Bit, DotProductInput4x8BitPacked],
    ),
    ("cl_khr_kernel_clock", &[c"SPV_KHR_shader_clock"], &[ShaderClockKHR]),
    ("cl_khr_mipmap_image_writes", &[], &[ImageMipmap]),
    ("cl_khr_spirv_linkonce_odr", &[c"SPV_KHR_linkonce_odr"], &[]),
    ("cl_khr_spirv_no_integer_wrap_decoration", &[c"SPV_KHR_no_integer_wrap_decoration"], &[]),
    ("__opencl_c_subgroups", &[], &[SubgroupDispatch]),
    ("cl_khr_subgroup_ballot", &[], &[GroupNonUniformBallot]),
    ("cl_khr_subgroup_clustered_reduce", &[], &[GroupNonUniformClustered]),
    ("cl_khr_subgroup_non_uniform_arithmetic", &[], &[GroupNonUniformArithmetic]),
    ("cl_khr_subgroup_non_uniform_vote", &[], &[GroupNonUniform, GroupNonUniformVote]),
    ("cl_khr_subgroup_rotate", &[c"SPV_KHR_subgroup_rotate"], &[GroupNonUniformRotateKHR]),
    ("cl_khr_subgroup_shuffle", &[], &[GroupNonUniformShuffle]),
    ("cl_khr_subgroup_shuffle_relative", &[], &[GroupNonUniformShuffleRelative]),
    (
        "cl_ext_float_atomics",
        &[c"SPV_EXT_shader_atomic_float_add", c"SPV_EXT_shader_atomic_float_min_max"],
        &[AtomicFloat32AddEXT, AtomicFloat32MinMaxEXT],
    ),
    (
        "__opencl_c_ext_fp16_global_atomic_add",
        &[c"SPV_EXT_shader_atomic_float16_add"],
        &[AtomicFloat16AddEXT, AtomicFloat16MinMaxEXT],
    ),
    ("__opencl_c_ext_fp64_global_atomic_add", &[], &[AtomicFloat64AddEXT, AtomicFloat64MinMaxEXT]),
];

/// The parts of SPIR-V that a device takes.
pub struct IlOffer {
    pub instruction_sets: Vec<&'static CStr>,
    pub extensions: Vec<&'static CStr>,
    pub capabilities: Vec<u32>,
}

impl IlOffer {
    pub fn of(target: &Target) -> IlOffer {
        let names = [extensions(target), features(target)].concat();
        let offered = || OPTIONAL.iter().filter(|(name, ..)| names.contains(name));
        let capabilities = CORE.iter().chain(offered().flat_map(|(.., capabilities)| *capabilities));
        IlOffer {
            instruction_sets: vec![c"OpenCL.std"],
            extensions: offered().flat_map(|(_, extensions, _)| *extensions).copied().collect(),
            capabilities: capabilities.map(|&capability| capability as u32).collect(),
        }
    }
}

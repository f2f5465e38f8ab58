//! What the compiler offers on a device. The runtime advertises these lists, and clang is told the same.

use clutch_ir::{FloatAtomics, SubGroups, Target};

/// What a device needs for an extension or a feature.
#[derive(Clone, Copy)]
enum Needs {
    Nothing,
    Half,
    Double,
    LongAtomics,
    DoubleAtomics,
    SubGroups,
    Clock,
    DeviceClock,
}

const EXTENSIONS: &[(&str, Needs)] = &[
    ("cl_khr_byte_addressable_store", Needs::Nothing),
    ("cl_khr_global_int32_base_atomics", Needs::Nothing),
    ("cl_khr_global_int32_extended_atomics", Needs::Nothing),
    ("cl_khr_local_int32_base_atomics", Needs::Nothing),
    ("cl_khr_local_int32_extended_atomics", Needs::Nothing),
    ("cl_khr_int64_base_atomics", Needs::LongAtomics),
    ("cl_khr_int64_extended_atomics", Needs::LongAtomics),
    ("cl_khr_3d_image_writes", Needs::Nothing),
    ("cl_khr_fp16", Needs::Half),
    ("cl_khr_fp64", Needs::Double),
    ("cl_khr_depth_images", Needs::Nothing),
    ("cl_khr_srgb_image_writes", Needs::Nothing),
    ("cl_khr_gl_depth_images", Needs::Nothing),
    ("cl_khr_gl_msaa_sharing", Needs::Nothing),
    ("cl_khr_mipmap_image", Needs::Nothing),
    ("cl_khr_mipmap_image_writes", Needs::Nothing),
    ("cl_khr_extended_bit_ops", Needs::Nothing),
    ("cl_khr_integer_dot_product", Needs::Nothing),
    ("cl_khr_expect_assume", Needs::Nothing),
    ("cl_khr_spirv_linkonce_odr", Needs::Nothing),
    ("cl_khr_spirv_no_integer_wrap_decoration", Needs::Nothing),
    ("cl_ext_float_atomics", Needs::Nothing),
    ("cl_khr_kernel_clock", Needs::Clock),
    ("cl_intel_required_subgroup_size", Needs::SubGroups),
    // `cl_khr_subgroups` itself demands independent forward progress, which Vulkan does not promise.
    ("cl_khr_subgroup_extended_types", Needs::SubGroups),
    ("cl_khr_subgroup_non_uniform_vote", Needs::SubGroups),
    ("cl_khr_subgroup_ballot", Needs::SubGroups),
    ("cl_khr_subgroup_non_uniform_arithmetic", Needs::SubGroups),
    ("cl_khr_subgroup_shuffle", Needs::SubGroups),
    ("cl_khr_subgroup_shuffle_relative", Needs::SubGroups),
    ("cl_khr_subgroup_clustered_reduce", Needs::SubGroups),
    ("cl_khr_subgroup_rotate", Needs::SubGroups),
];

const FEATURES: &[(&str, Needs)] = &[
    ("__opencl_c_int64", Needs::Nothing),
    ("__opencl_c_fp64", Needs::Double),
    ("__opencl_c_images", Needs::Nothing),
    ("__opencl_c_3d_image_writes", Needs::Nothing),
    ("__opencl_c_read_write_images", Needs::Nothing),
    ("__opencl_c_generic_address_space", Needs::Nothing),
    ("__opencl_c_program_scope_global_variables", Needs::Nothing),
    ("__opencl_c_atomic_order_acq_rel", Needs::Nothing),
    ("__opencl_c_atomic_order_seq_cst", Needs::Nothing),
    ("__opencl_c_atomic_scope_device", Needs::Nothing),
    ("__opencl_c_work_group_collective_functions", Needs::Nothing),
    ("__opencl_c_pipes", Needs::Nothing),
    ("__opencl_c_integer_dot_product_input_4x8bit", Needs::Nothing),
    ("__opencl_c_integer_dot_product_input_4x8bit_packed", Needs::Nothing),
    ("__opencl_c_subgroups", Needs::SubGroups),
    ("__opencl_c_kernel_clock_scope_device", Needs::DeviceClock),
    ("__opencl_c_kernel_clock_scope_work_group", Needs::DeviceClock),
    ("__opencl_c_kernel_clock_scope_sub_group", Needs::Clock),
    ("__opencl_c_ext_fp16_global_atomic_load_store", Needs::Half),
    ("__opencl_c_ext_fp16_local_atomic_load_store", Needs::Half),
    ("__opencl_c_ext_fp16_global_atomic_add", Needs::Half),
    ("__opencl_c_ext_fp16_local_atomic_add", Needs::Half),
    ("__opencl_c_ext_fp16_global_atomic_min_max", Needs::Half),
    ("__opencl_c_ext_fp16_local_atomic_min_max", Needs::Half),
    ("__opencl_c_ext_fp32_global_atomic_add", Needs::Nothing),
    ("__opencl_c_ext_fp32_local_atomic_add", Needs::Nothing),
    ("__opencl_c_ext_fp32_global_atomic_min_max", Needs::Nothing),
    ("__opencl_c_ext_fp32_local_atomic_min_max", Needs::Nothing),
    ("__opencl_c_ext_fp64_global_atomic_add", Needs::DoubleAtomics),
    ("__opencl_c_ext_fp64_local_atomic_add", Needs::DoubleAtomics),
    ("__opencl_c_ext_fp64_global_atomic_min_max", Needs::DoubleAtomics),
    ("__opencl_c_ext_fp64_local_atomic_min_max", Needs::DoubleAtomics),
];

/// The extensions of the language that work on `target`.
pub fn extensions(target: &Target) -> Vec<&'static str> {
    offered(EXTENSIONS, target)
}

/// The optional features of OpenCL C 3.0 that work on `target`.
pub fn features(target: &Target) -> Vec<&'static str> {
    offered(FEATURES, target)
}

/// The newest version of OpenCL, and of OpenCL C, that `target` meets. Of what 3.1 adds, only sub-groups need anything.
pub fn opencl_version(target: &Target) -> (u32, u32) {
    (3, target.sub_groups.is_some().into())
}

/// The versions of SPIR-V that programs may come in.
pub fn il_versions() -> &'static [(u32, u32)] {
    &[(1, 0), (1, 1), (1, 2), (1, 3), (1, 4), (1, 5), (1, 6)]
}

/// A GPU that has every optional capability, for building when there is no device.
pub fn full_target() -> Target {
    Target {
        fp16: true,
        fp64: true,
        int64_atomics: true,
        local_int64_atomics: true,
        float_atomics: [FloatAtomics { add: [true; 2], min_max: [false; 2] }; 2],
        sub_groups: Some(SubGroups { size: 32 }),
        implicit_sub_groups: false,
        sub_group_clock: true,
        device_clock: true,
        scalar_layout: true,
        explicit_local_layout: true,
        memory_model: true,
        read_without_format: true,
        filters_floats: true,
        preserves_special_floats: [true; 3],
        preserves_denormals: [true; 3],
        rounds_to_even: [true; 3],
        fused_fma: true,
        fused_double_fma: true,
        fma_khr: [false; 2],
        tight_float_functions: true,
        exact_double_division: true,
        caps_loops: false,
        waits_at_fences: false,
        clobbers_loop_results: false,
        folds_float_zeros: false,
        rounds_constant_products: false,
        misrounds_doubles: false,
        runs_unreached_loads: false,
        scatters_wide_loads: false,
        unrolls_without_limit: false,
        exact_arithmetic: false,
        emulates_lanes: false,
        inline_budget: Target::GPU_INLINE_BUDGET,
        max_push_constant_bytes: 256,
    }
}

fn offered(list: &[(&'static str, Needs)], target: &Target) -> Vec<&'static str> {
    let is_met = |needs| match needs {
        Needs::Nothing => true,
        Needs::Half => target.fp16,
        Needs::Double => target.fp64,
        Needs::LongAtomics => target.int64_atomics,
        Needs::DoubleAtomics => target.fp64 && target.int64_atomics,
        Needs::SubGroups => target.sub_groups.is_some(),
        Needs::Clock => target.sub_group_clock || target.device_clock,
        Needs::DeviceClock => target.device_clock,
    };
    list.iter().filter(|(_, needs)| is_met(*needs)).map(|(name, _)| *name).collect()
}

/// What a device adds to the language.
#[derive(Clone, Debug, Hash)]
pub(crate) struct Dialect {
    pub extensions: Vec<&'static str>,
    pub features: Vec<&'static str>,
    pub fast_fma: bool,
    /// The value of `__OPENCL_VERSION__`, such as 310.
    pub version: u32,
}

impl Dialect {
    pub fn of(target: &Target) -> Dialect {
        let (major, minor) = opencl_version(target);
        let version = major * 100 + minor * 10;
        Dialect { extensions: extensions(target), features: features(target), fast_fma: target.fused_fma, version }
    }

    /// Everything, and the widest memory scope, which the library treats as the device's.
    pub fn of_library() -> Dialect {
        let mut dialect = Dialect::of(&full_target());
        dialect.features.push("__opencl_c_atomic_scope_all_devices");
        Dialect { fast_fma: false, ..dialect }
    }
}

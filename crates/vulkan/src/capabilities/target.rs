//! What a device's shaders can do, and the faults of its driver's compiler.

use ash::vk;
use clutch_target::{FloatAtomics, SubGroups, Target};

use super::driver::{Driver, Radeon};
use super::{Features, allowed};
use crate::minimal;
use crate::sub_group::SizeControl;

pub(super) fn describe(
    driver: &Driver,
    features: &Features,
    core: &vk::PhysicalDeviceProperties,
    v11: &vk::PhysicalDeviceVulkan11Properties<'_>,
    v12: &vk::PhysicalDeviceVulkan12Properties<'_>,
    size_control: SizeControl,
    filters_floats: bool,
) -> Target {
    let is_software = core.device_type == vk::PhysicalDeviceType::CPU;
    let is_nvidia = *driver == Driver::Nvidia;
    let is_lavapipe = matches!(driver, Driver::Lavapipe(_));
    let is_lavapipe_before = |version: [u32; 2]| matches!(*driver, Driver::Lavapipe(mesa) if mesa < version);
    let is_lavapipe_from = |version: [u32; 2]| is_lavapipe && !is_lavapipe_before(version);
    // Vulkan lets `Fma` round twice. lavapipe's does up to 26.1, and RADV's does for floats before RDNA 2.
    let [fuses_floats, fuses_doubles] = match driver {
        _ if minimal::is_on() => [false; 2],
        Driver::Nvidia | Driver::Anv => [true; 2],
        Driver::Radv { generation, .. } => [*generation >= Radeon::Gfx10_3, true],
        Driver::Lavapipe(_) | Driver::Other => [is_lavapipe_from([26, 2]) && cpu_has_fma(); 2],
    };
    let fp16 = on(features.v12.shader_float16) && allowed("fp16");
    let [khr_halves, khr_floats, khr_doubles] = features.fma.widths();
    let fma_khr = [!fuses_floats && khr_floats && (khr_halves || !fp16), !fuses_doubles && khr_doubles];
    let sub_groups = has_sub_groups(features, &core.limits, v11, size_control);
    let local_int64_atomics = on(features.v12.shader_shared_int64_atomics);
    let layout = &features.local_layout;
    let explicit_local_layout = allowed("local-layout")
        && on(layout.workgroup_memory_explicit_layout)
        && on(layout.workgroup_memory_explicit_layout_scalar_block_layout)
        && on(layout.workgroup_memory_explicit_layout8_bit_access)
        && on(layout.workgroup_memory_explicit_layout16_bit_access);
    Target {
        fp16,
        fp64: on(features.core.shader_float64) && allowed("fp64"),
        int64_atomics: on(features.v12.shader_buffer_int64_atomics) && (local_int64_atomics || sub_groups),
        local_int64_atomics,
        sub_groups: sub_groups.then_some(SubGroups { size: v11.subgroup_size }),
        scalar_layout: on(features.v12.scalar_block_layout),
        implicit_sub_groups: size_control.pins_all(),
        float_atomics: float_atomics(features, explicit_local_layout),
        // In 22.3, a clock that is read after a loop gives 0.
        sub_group_clock: on(features.clock.shader_subgroup_clock) && !is_lavapipe_before([25, 0]),
        device_clock: on(features.clock.shader_device_clock) && !is_lavapipe_before([25, 0]),
        memory_model: on(features.v12.vulkan_memory_model_device_scope),
        explicit_local_layout,
        read_without_format: on(features.core.shader_storage_image_read_without_format),
        filters_floats,
        preserves_special_floats: [
            v12.shader_signed_zero_inf_nan_preserve_float16,
            v12.shader_signed_zero_inf_nan_preserve_float32,
            v12.shader_signed_zero_inf_nan_preserve_float64,
        ]
        .map(on),
        preserves_denormals: settable(
            v12.denorm_behavior_independence,
            [
                v12.shader_denorm_preserve_float16,
                v12.shader_denorm_preserve_float32,
                v12.shader_denorm_preserve_float64,
            ],
        ),
        rounds_to_even: settable(
            v12.rounding_mode_independence,
            [
                v12.shader_rounding_mode_rte_float16,
                // NVIDIA rounds so anyway. If asked to, it makes each division exact, at three times the cost.
                v12.shader_rounding_mode_rte_float32 & vk::Bool32::from(!is_nvidia),
                v12.shader_rounding_mode_rte_float64,
            ],
        ),
        fused_fma: fuses_floats || fma_khr[0],
        fused_double_fma: fuses_doubles || fma_khr[1],
        fma_khr,
        // The conformance suite has shown it on NVIDIA.
        tight_float_functions: is_nvidia,
        // Asked to round doubles to even, that driver divides them as CUDA does.
        exact_double_division: is_nvidia && on(v12.shader_rounding_mode_rte_float64),
        exact_arithmetic: is_software && allowed("cpu-arithmetic"),
        // 22.3 has the next three faults and 25.0 has none. Their cures are right on any version, so the releases in
        // between get them.
        caps_loops: is_lavapipe_before([25, 0]),
        waits_at_fences: is_lavapipe_before([25, 0]),
        clobbers_loop_results: is_lavapipe_before([25, 0]),
        // Without that float control, Mesa's optimizer does so even under `NoContraction`.
        folds_float_zeros: is_lavapipe || !on(v12.shader_signed_zero_inf_nan_preserve_float32),
        // Mesa 25.0 and 26.2 both turn `fma(1.1f, 1.3f, x)` into `1.43f + x`.
        rounds_constant_products: *driver == Driver::Anv,
        // On a CPU without AVX-512, lavapipe rounds doubles to integers by code that is right only for floats.
        misrounds_doubles: is_lavapipe,
        // 22.3 does not, and the cure is right on any version.
        runs_unreached_loads: is_lavapipe_from([23, 0]),
        scatters_wide_loads: is_nvidia,
        // All of Mesa's drivers do, and most that Clutch does not know are Mesa's.
        unrolls_without_limit: !is_nvidia,
        emulates_lanes: is_software,
        inline_budget: clutch_settings::INLINE_BUDGET.parse().unwrap_or(match is_software {
            true => Target::SOFTWARE_INLINE_BUDGET,
            false => Target::GPU_INLINE_BUDGET,
        }),
        max_push_constant_bytes: core.limits.max_push_constants_size,
    }
}

fn on(flag: vk::Bool32) -> bool {
    flag == vk::TRUE
}

/// Local memory can be seen as floats, whatever else it holds, only with an explicit layout.
fn float_atomics(Features { float_add, float_min_max, .. }: &Features, explicit_layout: bool) -> [FloatAtomics; 2] {
    let places = |global, local| [on(global), on(local) && explicit_layout];
    [
        FloatAtomics {
            add: places(float_add.shader_buffer_float32_atomic_add, float_add.shader_shared_float32_atomic_add),
            min_max: places(
                float_min_max.shader_buffer_float32_atomic_min_max,
                float_min_max.shader_shared_float32_atomic_min_max,
            ),
        },
        FloatAtomics {
            add: places(float_add.shader_buffer_float64_atomic_add, float_add.shader_shared_float64_atomic_add),
            min_max: places(
                float_min_max.shader_buffer_float64_atomic_min_max,
                float_min_max.shader_shared_float64_atomic_min_max,
            ),
        },
    ]
}

fn cpu_has_fma() -> bool {
    #[cfg(target_arch = "x86_64")]
    return std::is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    return cfg!(target_arch = "aarch64");
}

fn has_sub_groups(
    features: &Features,
    limits: &vk::PhysicalDeviceLimits,
    v11: &vk::PhysicalDeviceVulkan11Properties<'_>,
    size_control: SizeControl,
) -> bool {
    let operations = vk::SubgroupFeatureFlags::BASIC
        | vk::SubgroupFeatureFlags::VOTE
        | vk::SubgroupFeatureFlags::ARITHMETIC
        | vk::SubgroupFeatureFlags::BALLOT
        | vk::SubgroupFeatureFlags::SHUFFLE
        | vk::SubgroupFeatureFlags::SHUFFLE_RELATIVE;
    allowed("sub-groups")
        && v11.subgroup_supported_stages.contains(vk::ShaderStageFlags::COMPUTE)
        && v11.subgroup_supported_operations.contains(operations)
        && size_control.is_reliable(limits.max_compute_work_group_invocations)
        // A kernel that uses them is dispatched as one row.
        && limits.max_compute_work_group_size[0] >= limits.max_compute_work_group_invocations
        && on(features.v12.shader_subgroup_extended_types)
}

/// The float widths for which a shader can set a mode, given that some widths may have to agree.
fn settable(independence: vk::ShaderFloatControlsIndependence, supported: [vk::Bool32; 3]) -> [bool; 3] {
    let [half, single, double] = supported.map(on);
    match independence {
        vk::ShaderFloatControlsIndependence::ALL => [half, single, double],
        vk::ShaderFloatControlsIndependence::TYPE_32_ONLY => [half && double, single, half && double],
        _ => [half && single && double; 3],
    }
}

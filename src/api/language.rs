//! Querying the languages that a device compiles, and their optional built-in functions.

use std::ffi::CStr;

use clutch_compiler::IlOffer;

use super::platform::version_number;
use super::prelude::*;

// `cl_ext_float_atomics`, which `opencl_sys` lacks.
const CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT: cl_device_info = 0x4231;
const CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT: cl_device_info = 0x4232;
const CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT: cl_device_info = 0x4233;
/// Loads and stores, addition, and minimum and maximum, in global and in local memory.
const ALL_FLOAT_ATOMICS: cl_bitfield = 0x7_0007;

const C_VERSIONS: [(u32, u32); 5] = [(1, 0), (1, 1), (1, 2), (3, 0), (3, 1)];

/// The answer to a device's query, if it is about those.
pub fn device_info(device: &Device, name: cl_device_info, info: Info) -> Option<Result<Answered>> {
    let il_versions = clutch_compiler::il_versions().iter();
    let names = |names: Vec<&'static CStr>| {
        info.list(&names.iter().map(|name| name.as_ptr().expose_provenance()).collect::<Vec<_>>())
    };
    let if_offered = |feature: &str, bits: cl_bitfield| if device.has_feature(feature) { bits } else { 0 };
    let float_atomics = |ty: &str| info.value(if_offered(&format!("ext_{ty}_global_atomic_add"), ALL_FLOAT_ATOMICS));
    Some(match name {
        CL_DEVICE_COMPILER_AVAILABLE | CL_DEVICE_LINKER_AVAILABLE => info.flag(true),
        // OpenCL C 3.0 is not a superset of 2.0, so this older query names 1.2.
        CL_DEVICE_OPENCL_C_VERSION => info.text("OpenCL C 1.2 Clutch"),
        CL_DEVICE_OPENCL_C_NUMERIC_VERSION_KHR => info.value::<cl_version>(make_version(1, 2, 0)),
        CL_DEVICE_OPENCL_C_ALL_VERSIONS => {
            let met = C_VERSIONS.into_iter().filter(|&version| version <= device.version());
            info.versioned(met.map(|version| ("OpenCL C", version_number(version))))
        }
        CL_DEVICE_OPENCL_C_FEATURES => {
            info.versioned(device.features.iter().map(|&name| (name, make_version(3, 0, 0))))
        }
        CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT => info.flag(device.has_feature("generic_address_space")),
        CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT => {
            info.flag(device.has_feature("work_group_collective_functions"))
        }
        CL_DEVICE_IL_VERSION => {
            info.text(il_versions.map(|(major, minor)| format!("SPIR-V_{major}.{minor}")).collect::<Vec<_>>().join(" "))
        }
        CL_DEVICE_ILS_WITH_VERSION => {
            info.versioned(il_versions.map(|&(major, minor)| ("SPIR-V", make_version(major, minor, 0))))
        }
        // The version that `-cl-std=CLC++` selects.
        CL_DEVICE_CXX_FOR_OPENCL_NUMERIC_VERSION_EXT if device.has_extension("cl_ext_cxx_for_opencl") => {
            info.value::<cl_version>(make_version(1, 0, 0))
        }
        CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS_KHR => names(IlOffer::of(&device.target).instruction_sets),
        CL_DEVICE_SPIRV_EXTENSIONS_KHR => names(IlOffer::of(&device.target).extensions),
        CL_DEVICE_SPIRV_CAPABILITIES_KHR => info.list::<cl_uint>(&IlOffer::of(&device.target).capabilities),
        CL_DEVICE_SUB_GROUP_SIZES_INTEL => info.value(device.sub_group_size()? as usize),
        CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT => float_atomics("fp16"),
        CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT => float_atomics("fp32"),
        CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT => float_atomics("fp64"),
        CL_DEVICE_KERNEL_CLOCK_CAPABILITIES_KHR => info.value(
            if_offered("kernel_clock_scope_device", CL_DEVICE_KERNEL_CLOCK_SCOPE_DEVICE_KHR)
                | if_offered("kernel_clock_scope_work_group", CL_DEVICE_KERNEL_CLOCK_SCOPE_WORK_GROUP_KHR)
                | if_offered("kernel_clock_scope_sub_group", CL_DEVICE_KERNEL_CLOCK_SCOPE_SUB_GROUP_KHR),
        ),
        _ => return None,
    })
}

//! The attribute queries of the GPUs' makers, under `CLUTCH_VENDOR=native`. What nothing tells is refused, not guessed.

use clutch_vulkan::{Capabilities, DeviceKind, Maker};

use super::prelude::*;

const CL_DEVICE_PCI_DOMAIN_ID_NV: cl_device_info = 0x400A;
const CL_DEVICE_TOPOLOGY_TYPE_PCIE_AMD: u32 = 1;

/// The answer to a device's query, if it is one of its maker's.
pub fn device_info(device: &Device, name: cl_device_info, info: Info) -> Option<Result<Answered>> {
    let vulkan = device.capabilities();
    match vulkan.maker? {
        Maker::Nvidia(capability) => nvidia(vulkan, capability?, name, info),
        Maker::Amd(simds) => amd(device, simds?, name, info),
        Maker::Intel => (name == CL_DEVICE_ID_INTEL).then(|| info.value::<cl_uint>(vulkan.device_id)),
    }
}

fn nvidia(vulkan: &Capabilities, capability: [u32; 2], name: cl_device_info, info: Info) -> Option<Result<Answered>> {
    Some(info.value::<cl_uint>(match name {
        CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV => capability[0],
        CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV => capability[1],
        // Three chips of the Tegra line have half as many.
        CL_DEVICE_REGISTERS_PER_BLOCK_NV if matches!(capability, [3, 2] | [5, 3] | [6, 2]) => 32 << 10,
        CL_DEVICE_REGISTERS_PER_BLOCK_NV => 64 << 10,
        CL_DEVICE_WARP_SIZE_NV => vulkan.sub_group_size,
        // Copies have queues of their own, and Vulkan's work has a watchdog even where there is no display.
        CL_DEVICE_GPU_OVERLAP_NV | CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV => CL_TRUE,
        CL_DEVICE_INTEGRATED_MEMORY_NV => (vulkan.kind == DeviceKind::Integrated).into(),
        CL_DEVICE_PCI_DOMAIN_ID_NV => vulkan.pci_address?[0],
        CL_DEVICE_PCI_BUS_ID_NV => vulkan.pci_address?[1],
        CL_DEVICE_PCI_SLOT_ID_NV => vulkan.pci_address.map(|[_, _, device, function]| device << 3 | function)?,
        _ => return None,
    }))
}

fn amd(device: &Device, simds: u32, name: cl_device_info, info: Info) -> Option<Result<Answered>> {
    let vulkan = device.capabilities();
    Some(match name {
        CL_DEVICE_BOARD_NAME_AMD => info.text(&vulkan.name),
        CL_DEVICE_PCIE_ID_AMD => info.value::<cl_uint>(vulkan.device_id),
        CL_DEVICE_TOPOLOGY_AMD => {
            // A `cl_device_topology_amd` starts with its type, and ends with a byte for each of the three.
            let [_, bus, slot, function] = vulkan.pci_address?.map(|part| part as u8);
            let end = u32::from_ne_bytes([0, bus, slot, function]);
            info.list::<cl_uint>(&[CL_DEVICE_TOPOLOGY_TYPE_PCIE_AMD, 0, 0, 0, 0, end])
        }
        CL_DEVICE_WAVEFRONT_WIDTH_AMD => info.value::<cl_uint>(vulkan.sub_group_size),
        CL_DEVICE_SIMD_PER_COMPUTE_UNIT_AMD => info.value::<cl_uint>(simds),
        // Every compute unit has 64 lanes in all, and 64 KiB of local memory in 32 banks.
        CL_DEVICE_SIMD_WIDTH_AMD => info.value::<cl_uint>(64u32.checked_div(simds)?),
        CL_DEVICE_SIMD_INSTRUCTION_WIDTH_AMD => info.value::<cl_uint>(1),
        CL_DEVICE_LOCAL_MEM_SIZE_PER_COMPUTE_UNIT_AMD => info.value::<cl_uint>(64 << 10),
        CL_DEVICE_LOCAL_MEM_BANKS_AMD => info.value::<cl_uint>(32),
        CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD => info.value(device.max_work_group_items() as usize),
        CL_DEVICE_THREAD_TRACE_SUPPORTED_AMD => info.flag(false),
        _ => return None,
    })
}

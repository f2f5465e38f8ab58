//! Finding and querying devices.

use clutch_compiler::abi::ImageShape;
use clutch_vulkan::{Buffer, DeviceKind, Maker, host_time};

use super::prelude::*;
use super::{command_buffer, external_memory, language, makers, mutable_dispatch, platform, semaphore, usm};
use crate::runtime::device::{IMAGE_ALIGNMENT_TEXELS, MAX_PARAMETER_BYTES, MAX_PIPE_PACKET_BYTES, PRINTF_BUFFER_BYTES};
use crate::runtime::platform::Platform;

/// What a queue on the host can be asked for.
pub const QUEUE_FLAGS: cl_command_queue_properties = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

/// The devices of a type. There is at least one.
pub fn devices_of_type(wanted: cl_device_type) -> Result<Vec<Arc<Device>>> {
    let known = CL_DEVICE_TYPE_DEFAULT
        | CL_DEVICE_TYPE_CPU
        | CL_DEVICE_TYPE_GPU
        | CL_DEVICE_TYPE_ACCELERATOR
        | CL_DEVICE_TYPE_CUSTOM;
    // Bindings spell "all" with 32 or with 64 bits.
    let valid = wanted != 0 && (wanted & !known == 0 || wanted & CL_DEVICE_TYPE_ALL == CL_DEVICE_TYPE_ALL);
    ensure!(valid, CL_INVALID_DEVICE_TYPE, "{wanted:#x} is not a device type");
    let devices = Platform::get().devices().iter().enumerate();
    let devices: Vec<_> = devices
        .filter(|(index, device)| {
            wanted & device.device_type() != 0 || (wanted & CL_DEVICE_TYPE_DEFAULT != 0 && *index == 0)
        })
        .map(|(_, device)| device.clone())
        .collect();
    if devices.is_empty() {
        match clutch_vulkan::adapters() {
            Err(cause) => bail!(CL_DEVICE_NOT_FOUND, "{cause}"),
            Ok(_) => return Err(error!(CL_DEVICE_NOT_FOUND, "no device has the type {wanted:#x}").into_answer()),
        }
    }
    Ok(devices)
}

#[entry_point(clGetDeviceIDs)]
fn get_device_ids(
    platform: Handle<Platform>,
    device_type: cl_device_type,
    devices: OutList<Handle<Device>>,
) -> Result<()> {
    platform::resolve(platform)?;
    devices.check_wanted()?;
    devices.fill(std::iter::empty());
    devices.fill(devices_of_type(device_type)?.iter().map(Handle::of));
    Ok(())
}

/// Every device is a root device, which has no reference count.
#[entry_point(clRetainDevice)]
fn retain_device(device: Handle<Device>) -> Result<()> {
    device.get().map(drop)
}

#[entry_point(clReleaseDevice)]
fn release_device(device: Handle<Device>) -> Result<()> {
    device.get().map(drop)
}

/// Profiling times are on the host's clock, so that clock is the device's too.
#[entry_point(clGetDeviceAndHostTimer)]
fn get_device_and_host_timer(device: Handle<Device>, device_time: Out<cl_ulong>, host: Out<cl_ulong>) -> Result<()> {
    device.get()?;
    ensure!(!device_time.is_null() && !host.is_null(), CL_INVALID_VALUE, "a timestamp's pointer is null");
    let now = host_time();
    device_time.set(now);
    host.set(now);
    Ok(())
}

#[entry_point(clGetHostTimer)]
fn get_host_timer(device: Handle<Device>, host: Out<cl_ulong>) -> Result<()> {
    get_device_and_host_timer(device, host, host)
}

#[entry_point(clGetDeviceInfo)]
fn get_device_info(device: Handle<Device>, name: cl_device_info, info: Info) -> Result<Answered> {
    let device = device.get()?;
    let topics = [
        identity,
        execution,
        memory,
        images,
        arithmetic,
        extensions_of_the_api,
        language::device_info,
        makers::device_info,
        usm::device_info,
    ];
    topics.iter().find_map(|topic| topic(&device, name, info)).unwrap_or_else(|| info.unknown(name))
}

/// The answer, if the query belongs to the topic.
type Topical = Option<Result<Answered>>;

fn identity(device: &Device, name: cl_device_info, info: Info) -> Topical {
    let vulkan = device.capabilities();
    Some(match name {
        CL_DEVICE_TYPE => info.value::<cl_device_type>(device.device_type()),
        CL_DEVICE_NAME => info.text(&vulkan.name),
        CL_DEVICE_VENDOR_ID => info.value::<cl_uint>(vulkan.vendor_id),
        // Programs take the name of a GPU's maker as leave to use that maker's own driver's assembly and options.
        CL_DEVICE_VENDOR => info.text(vulkan.maker.map_or("Clutch", Maker::name)),
        CL_DEVICE_PLATFORM => info.value(Handle::of(Platform::get())),
        CL_DEVICE_PROFILE => info.text(platform::PROFILE),
        CL_DEVICE_VERSION => info.text(platform::version_text(device.version())),
        CL_DEVICE_NUMERIC_VERSION => info.value::<cl_version>(platform::version_number(device.version())),
        CL_DRIVER_VERSION => info.text(concat!(env!("CARGO_PKG_VERSION_MAJOR"), ".", env!("CARGO_PKG_VERSION_MINOR"))),
        // The format is prescribed. This date says that no version was passed.
        CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED => info.text("v0000-01-01-00"),
        CL_DEVICE_EXTENSIONS => info.text(platform::extension_names(&device.extensions)),
        CL_DEVICE_EXTENSIONS_WITH_VERSION => platform::extension_versions(&device.extensions, info),
        CL_DEVICE_AVAILABLE | CL_DEVICE_ENDIAN_LITTLE => info.flag(true),
        CL_DEVICE_UUID_KHR => info.list(&vulkan.device_uuid),
        CL_DRIVER_UUID_KHR => info.list(&vulkan.driver_uuid),
        CL_DEVICE_LUID_VALID_KHR => info.flag(false),
        CL_DEVICE_LUID_KHR => info.list(&[0u8; CL_LUID_SIZE_KHR]),
        CL_DEVICE_NODE_MASK_KHR => info.value::<cl_uint>(0),
        CL_DEVICE_PCI_BUS_INFO_KHR => info.list::<cl_uint>(&vulkan.pci_address?),
        CL_DEVICE_REFERENCE_COUNT => info.value::<cl_uint>(1),
        CL_DEVICE_PARENT_DEVICE => info.value(Handle::<Device>::default()),
        CL_DEVICE_PARTITION_MAX_SUB_DEVICES => info.value::<cl_uint>(0),
        CL_DEVICE_PARTITION_PROPERTIES => info.value::<cl_device_partition_property>(0),
        CL_DEVICE_PARTITION_AFFINITY_DOMAIN => info.value::<cl_device_affinity_domain>(0),
        CL_DEVICE_PARTITION_TYPE => info.list::<cl_device_partition_property>(&[]),
        _ => return None,
    })
}

fn execution(device: &Device, name: cl_device_info, info: Info) -> Topical {
    let vulkan = device.capabilities();
    let if_pipes = |value: cl_uint| info.value::<cl_uint>(if device.has_feature("pipes") { value } else { 0 });
    Some(match name {
        // Where nothing tells, these two are plausible: programs size their work by them.
        CL_DEVICE_MAX_COMPUTE_UNITS => info.value::<cl_uint>(vulkan.chip.compute_units.unwrap_or(16)),
        CL_DEVICE_MAX_CLOCK_FREQUENCY => info.value::<cl_uint>(vulkan.chip.max_clock_mhz.unwrap_or(1000)),
        CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => info.value::<cl_uint>(3),
        CL_DEVICE_MAX_WORK_ITEM_SIZES => info.list(&device.max_work_group_size().map(|size| size as usize)),
        CL_DEVICE_MAX_WORK_GROUP_SIZE => info.value(device.max_work_group_items() as usize),
        CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => info.value(vulkan.sub_group_size as usize),
        CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT => info.flag(true),
        CL_DEVICE_MAX_NUM_SUB_GROUPS => info
            .value::<cl_uint>(device.sub_group_size().map_or(0, |size| device.max_work_group_items().div_ceil(size))),
        CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS => info.flag(false),
        CL_DEVICE_MAX_PARAMETER_SIZE => info.value::<usize>(MAX_PARAMETER_BYTES),
        CL_DEVICE_PRINTF_BUFFER_SIZE => info.value(PRINTF_BUFFER_BYTES as usize),
        CL_DEVICE_EXECUTION_CAPABILITIES => info.value::<cl_bitfield>(CL_EXEC_KERNEL | CL_EXEC_NATIVE_KERNEL),
        CL_DEVICE_QUEUE_ON_HOST_PROPERTIES => info.value::<cl_bitfield>(QUEUE_FLAGS),
        CL_DEVICE_PROFILING_TIMER_RESOLUTION => info.value(vulkan.limits.timestamp_period.ceil().max(1.0) as usize),
        CL_DEVICE_PREFERRED_INTEROP_USER_SYNC => info.flag(false),
        CL_DEVICE_PIPE_SUPPORT => info.flag(device.has_feature("pipes")),
        CL_DEVICE_MAX_PIPE_ARGS => if_pipes(16),
        CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS => if_pipes(1),
        CL_DEVICE_PIPE_MAX_PACKET_SIZE => if_pipes(MAX_PIPE_PACKET_BYTES),
        CL_DEVICE_BUILT_IN_KERNELS => info.text(""),
        CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION => info.versioned([]),
        CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES | CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES => info.value::<cl_bitfield>(0),
        CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE
        | CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE
        | CL_DEVICE_MAX_ON_DEVICE_QUEUES
        | CL_DEVICE_MAX_ON_DEVICE_EVENTS => info.value::<cl_uint>(0),
        _ => return None,
    })
}

fn memory(device: &Device, name: cl_device_info, info: Info) -> Topical {
    let vulkan = device.capabilities();
    let variable_bytes = if device.has_feature("program_scope_global_variables") {
        clutch_compiler::MAX_VARIABLE_BYTES as usize
    } else {
        0
    };
    Some(match name {
        CL_DEVICE_ADDRESS_BITS => info.value::<cl_uint>(64),
        CL_DEVICE_GLOBAL_MEM_SIZE => info.value::<cl_ulong>(vulkan.memory_bytes),
        CL_DEVICE_MAX_MEM_ALLOC_SIZE => info.value::<cl_ulong>(device.max_allocation_bytes()),
        // Constant memory is global memory, so this bounds nothing. It is what programs may count on being cached.
        CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE => info.value::<cl_ulong>(64 << 20),
        CL_DEVICE_MAX_CONSTANT_ARGS => info.value::<cl_uint>(64),
        CL_DEVICE_MEM_BASE_ADDR_ALIGN => info.value(device.base_alignment() as cl_uint * 8),
        CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE => info.value(Buffer::ALIGNMENT as cl_uint),
        // Where nothing tells of the cache, these are figures that every device reaches.
        CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => info.value::<cl_device_mem_cache_type>(CL_READ_WRITE_CACHE),
        CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE => info.value::<cl_uint>(vulkan.chip.cache_line_bytes.unwrap_or(64)),
        CL_DEVICE_GLOBAL_MEM_CACHE_SIZE => info.value::<cl_ulong>(vulkan.chip.cache_bytes.unwrap_or(256 << 10).into()),
        CL_DEVICE_LOCAL_MEM_TYPE => info.value(if vulkan.kind == DeviceKind::Software { CL_GLOBAL } else { CL_LOCAL }),
        CL_DEVICE_LOCAL_MEM_SIZE => info.value::<cl_ulong>(device.local_memory_bytes()),
        CL_DEVICE_ERROR_CORRECTION_SUPPORT => info.flag(false),
        CL_DEVICE_HOST_UNIFIED_MEMORY => info.flag(vulkan.unified_memory),
        CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE | CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE => {
            info.value(variable_bytes)
        }
        CL_DEVICE_SVM_CAPABILITIES => info.value::<cl_bitfield>(device.svm_capabilities()),
        CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT => info.value::<cl_uint>(0),
        _ => return None,
    })
}

fn images(device: &Device, name: cl_device_info, info: Info) -> Topical {
    let largest = |shape: ImageShape, axis: usize| info.value(device.max_image_size(shape)[axis] as usize);
    let (read, written) = device.max_image_args();
    Some(match name {
        CL_DEVICE_IMAGE_SUPPORT => info.flag(true),
        CL_DEVICE_MAX_READ_IMAGE_ARGS => info.value::<cl_uint>(read),
        CL_DEVICE_MAX_WRITE_IMAGE_ARGS => info.value::<cl_uint>(written),
        CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS => {
            info.value(if device.has_feature("read_write_images") { written } else { 0 })
        }
        CL_DEVICE_MAX_SAMPLERS => info.value::<cl_uint>(16),
        CL_DEVICE_IMAGE2D_MAX_WIDTH | CL_DEVICE_IMAGE2D_MAX_HEIGHT => largest(ImageShape::D2, 0),
        CL_DEVICE_IMAGE3D_MAX_WIDTH | CL_DEVICE_IMAGE3D_MAX_HEIGHT | CL_DEVICE_IMAGE3D_MAX_DEPTH => {
            largest(ImageShape::D3, 0)
        }
        CL_DEVICE_IMAGE_MAX_BUFFER_SIZE => largest(ImageShape::D1Buffer, 0),
        CL_DEVICE_IMAGE_MAX_ARRAY_SIZE => largest(ImageShape::D2Array, 2),
        CL_DEVICE_IMAGE_PITCH_ALIGNMENT | CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT => info.value(IMAGE_ALIGNMENT_TEXELS),
        _ => return None,
    })
}

fn arithmetic(device: &Device, name: cl_device_info, info: Info) -> Topical {
    let (fp16, fp64) = (device.has_extension("cl_khr_fp16"), device.has_extension("cl_khr_fp64"));
    let dot_product = device.has_extension("cl_khr_integer_dot_product");
    let when = |condition: bool, bits: cl_bitfield| if condition { bits } else { 0 };
    let floats = CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN;
    let atomics = |always: cl_bitfield| {
        let optional = [
            ("atomic_order_acq_rel", CL_DEVICE_ATOMIC_ORDER_ACQ_REL),
            ("atomic_order_seq_cst", CL_DEVICE_ATOMIC_ORDER_SEQ_CST),
            ("atomic_scope_device", CL_DEVICE_ATOMIC_SCOPE_DEVICE),
            ("atomic_scope_all_devices", CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES),
        ];
        let always = always | CL_DEVICE_ATOMIC_ORDER_RELAXED | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP;
        info.value(optional.iter().fold(always, |bits, &(feature, bit)| bits | when(device.has_feature(feature), bit)))
    };
    Some(match name {
        CL_DEVICE_SINGLE_FP_CONFIG => info.value(
            floats
                | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
                | when(device.target.preserves_denormals[1], CL_FP_DENORM)
                | when(device.target.fused_fma, CL_FP_FMA),
        ),
        CL_DEVICE_DOUBLE_FP_CONFIG => {
            info.value(when(fp64, floats | CL_FP_FMA | CL_FP_DENORM | CL_FP_ROUND_TO_ZERO | CL_FP_ROUND_TO_INF))
        }
        CL_DEVICE_HALF_FP_CONFIG if fp16 => info.value(
            floats
                | when(device.target.preserves_denormals[0], CL_FP_DENORM)
                | when(device.target.fused_fma, CL_FP_FMA),
        ),
        // Work-items are the lanes, on software devices too.
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR..=CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR..=CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT => info.value::<cl_uint>(1),
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE | CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE => {
            info.value::<cl_uint>(fp64.into())
        }
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF | CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF => {
            info.value::<cl_uint>(fp16.into())
        }
        CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES => atomics(0),
        CL_DEVICE_ATOMIC_FENCE_CAPABILITIES => {
            atomics(CL_DEVICE_ATOMIC_ORDER_ACQ_REL | CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM)
        }
        CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES_KHR if dot_product => info.value::<cl_bitfield>(
            CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_KHR | CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_PACKED_KHR,
        ),
        #[expect(non_upper_case_globals, reason = "the specification's name")]
        CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT_KHR
        | CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED_KHR
            if dot_product =>
        {
            info.list::<cl_bool>(&[CL_FALSE; 6])
        }
        _ => return None,
    })
}

fn extensions_of_the_api(device: &Device, name: cl_device_info, info: Info) -> Topical {
    Some(match name {
        CL_DEVICE_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR
        | CL_DEVICE_EXTERNAL_MEMORY_IMPORT_ASSUME_LINEAR_IMAGES_HANDLE_TYPES_KHR => {
            info.list(&external_memory::handle_types([device].into_iter()))
        }
        CL_DEVICE_COMMAND_BUFFER_CAPABILITIES_KHR => info.value(command_buffer::CAPABILITIES),
        CL_DEVICE_COMMAND_BUFFER_SUPPORTED_QUEUE_PROPERTIES_KHR => info.value(QUEUE_FLAGS),
        CL_DEVICE_COMMAND_BUFFER_REQUIRED_QUEUE_PROPERTIES_KHR => info.value::<cl_command_queue_properties>(0),
        CL_DEVICE_MUTABLE_DISPATCH_CAPABILITIES_KHR => info.value(mutable_dispatch::UPDATABLE_FIELDS),
        CL_DEVICE_SEMAPHORE_TYPES_KHR => info.list(&semaphore::TYPES),
        CL_DEVICE_SEMAPHORE_IMPORT_HANDLE_TYPES_KHR | CL_DEVICE_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR => {
            info.list(&semaphore::handle_types([device].into_iter()))
        }
        _ => return None,
    })
}

//! The process's one Vulkan instance, and the devices that it offers.

use std::ffi::{CStr, c_void};
use std::io::Write;
use std::sync::OnceLock;

use ash::vk;
use clutch_float_modes::DefaultModes;
use clutch_settings as settings;
use parking_lot::Mutex;

use crate::{Adapter, Error, Result, validation};

const VALIDATION_LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";

static SKIPPED: OnceLock<Vec<Error>> = OnceLock::new();
/// Why drivers did not load, in the Vulkan loader's words.
static BROKEN_DRIVERS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// The devices that can run Clutch, real GPUs first. `CLUTCH_DEVICES` picks and orders them.
pub fn adapters() -> Result<&'static [Adapter]> {
    static ADAPTERS: OnceLock<Result<Vec<Adapter>>> = OnceLock::new();
    ADAPTERS.get_or_init(enumerate).as_deref().map_err(Error::clone)
}

/// An error for each Vulkan driver that does not load, and for each device that cannot run Clutch.
pub fn skipped_devices() -> &'static [Error] {
    let _ = adapters();
    SKIPPED.get().map_or(&[], Vec::as_slice)
}

pub(crate) fn loader() -> Result<&'static ash::Entry> {
    static LOADER: OnceLock<Result<ash::Entry>> = OnceLock::new();
    // SAFETY: loading the system's Vulkan loader runs no initializer with preconditions.
    let load = || unsafe { ash::Entry::load() }.map_err(|cause| Error::NoLoader(cause.to_string()));
    LOADER.get_or_init(load).as_ref().map_err(Error::clone)
}

fn enumerate() -> Result<Vec<Adapter>> {
    // lavapipe starts the threads that run kernels here.
    let _modes = DefaultModes::enter();
    // The instance lives as long as the process: drivers do not survive being torn down from an exit handler.
    let instance = create_instance(loader()?);
    let mut skipped = Vec::from_iter(BROKEN_DRIVERS.lock().drain(..).map(Error::BrokenDriver));
    skipped.iter().for_each(|error| tracing::warn!("{error}"));
    let no_driver = || skipped.first().cloned().unwrap_or(Error::NoDriver);
    let instance = instance.map_err(|error| if let Error::NoDriver = error { no_driver() } else { error })?;
    let instance = &*Box::leak(Box::new(instance));
    // SAFETY: the instance is valid.
    let physical_devices = unsafe { instance.enumerate_physical_devices() }.map_err(|_| no_driver())?;
    // SAFETY: the physical devices belong to the instance.
    let properties = |physical| unsafe { instance.get_physical_device_properties(physical) };

    // A GPU's driver opens its device file to describe it, and a child would share that with this process.
    if physical_devices.iter().any(|&physical| properties(physical).device_type != vk::PhysicalDeviceType::CPU) {
        clutch_process::forbid_children();
    }

    let mut adapters = Vec::new();
    for physical in physical_devices {
        match Adapter::new(instance, physical) {
            Ok(adapter) => adapters.push(adapter),
            Err(cause) => {
                let device = properties(physical).device_name_as_c_str().unwrap_or_default().to_string_lossy().into();
                let error = Error::Skipped { device, cause: cause.into() };
                tracing::warn!("{error}");
                skipped.push(error);
            }
        }
    }
    let skipped = SKIPPED.get_or_init(|| skipped);
    if adapters.is_empty() {
        return Err(skipped.last().cloned().unwrap_or(Error::NoDriver));
    }
    adapters.sort_by_key(|adapter| adapter.capabilities().kind);
    Ok(if settings::DEVICES.raw().is_some() { select(adapters) } else { adapters })
}

/// Keeps the adapters that `CLUTCH_DEVICES` names, in its order.
fn select(adapters: Vec<Adapter>) -> Vec<Adapter> {
    let mut left: Vec<_> = adapters.into_iter().enumerate().collect();
    let mut chosen = Vec::new();
    for item in settings::DEVICES.list() {
        let before = chosen.len();
        let matches = left.extract_if(.., |(index, adapter)| match item.parse::<usize>() {
            Ok(wanted) => wanted == *index,
            Err(_) => adapter.capabilities().name.to_lowercase().contains(&item.to_lowercase()),
        });
        chosen.extend(matches.map(|(_, adapter)| adapter));
        if chosen.len() == before {
            tracing::warn!("{}: no device matches {item:?}", settings::DEVICES.name);
        }
    }
    chosen
}

fn create_instance(entry: &ash::Entry) -> Result<ash::Instance> {
    let application = vk::ApplicationInfo::default().engine_name(c"Clutch").api_version(vk::API_VERSION_1_2);
    let mut listener = vk::DebugUtilsMessengerCreateInfoEXT::default()
        .message_severity(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR)
        .message_type(vk::DebugUtilsMessageTypeFlagsEXT::GENERAL)
        .pfn_user_callback(Some(note_broken_driver));
    // The loader itself has the first of these.
    let extensions = [ash::ext::debug_utils::NAME.as_ptr(), ash::ext::validation_features::NAME.as_ptr()];
    let info = vk::InstanceCreateInfo::default().application_info(&application).push_next(&mut listener);
    if !settings::VALIDATE.is_on() {
        // SAFETY: `info` is complete and outlives the call.
        return Ok(unsafe { entry.create_instance(&info.enabled_extension_names(&extensions[..1]), None) }?);
    }

    // SAFETY: the call has no preconditions.
    let installed = unsafe { entry.enumerate_instance_layer_properties() }?;
    if let Some(layer) = installed.iter().find(|layer| layer.layer_name_as_c_str() == Ok(VALIDATION_LAYER)) {
        validation::note_version(layer.spec_version);
    }
    let layers = [VALIDATION_LAYER.as_ptr()];
    let checks: &[_] = match settings::VALIDATE.text() {
        Some("sync") => &[vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION],
        _ => &[],
    };
    // The layer's cache of valid shaders is a file that concurrent processes would share.
    let mut features = vk::ValidationFeaturesEXT::default()
        .enabled_validation_features(checks)
        .disabled_validation_features(&[vk::ValidationFeatureDisableEXT::SHADER_VALIDATION_CACHE]);
    let info = info.enabled_layer_names(&layers).enabled_extension_names(&extensions).push_next(&mut features);
    // SAFETY: `info` and its chain are complete and outlive the call.
    let instance = unsafe { entry.create_instance(&info, None) }.map_err(|result| match result {
        vk::Result::ERROR_LAYER_NOT_PRESENT => {
            Error::Unsupported("the validation layer: install the package vulkan-validationlayers".into())
        }
        other => other.into(),
    })?;
    let messenger = vk::DebugUtilsMessengerCreateInfoEXT::default()
        .message_severity(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR)
        .message_type(vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION)
        .pfn_user_callback(Some(report_finding));
    // SAFETY: the extension is enabled, and the messenger lives as long as the instance.
    unsafe { ash::ext::debug_utils::Instance::new(entry, &instance).create_debug_utils_messenger(&messenger, None) }?;
    Ok(instance)
}

unsafe extern "system" fn note_broken_driver(
    _severity: vk::DebugUtilsMessageSeverityFlagsEXT,
    _types: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    _user_data: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the loader passes valid data, whose message is a C string.
    let message = unsafe { (*data).message_as_c_str() }.unwrap_or_default().to_string_lossy();
    let mut broken = BROKEN_DRIVERS.lock();
    // The loader passes on the dynamic linker's message, which names a library. Its other errors say what follows.
    if message.contains(".so") && !broken.iter().any(|known| *known == message) {
        broken.push(message.into());
    }
    vk::FALSE
}

unsafe extern "system" fn report_finding(
    _severity: vk::DebugUtilsMessageSeverityFlagsEXT,
    _types: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    _user_data: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer passes valid data, whose message is a C string.
    let message = unsafe { (*data).message_as_c_str() }.unwrap_or_default();
    let _ = writeln!(std::io::stderr(), "clutch: Vulkan validation: {}", message.to_string_lossy());
    vk::FALSE
}

//! Querying the platform.

use super::prelude::*;
use super::{external_memory, semaphore};
use crate::runtime::device::Extension;
use crate::runtime::platform::Platform;

pub const PROFILE: &str = "FULL_PROFILE";
/// A device may meet only an older one.
const VERSION: (u32, u32) = (3, 1);

pub fn version_text((major, minor): (u32, u32)) -> String {
    format!("OpenCL {major}.{minor} Clutch {}", env!("CARGO_PKG_VERSION"))
}

pub fn version_number((major, minor): (u32, u32)) -> cl_version {
    make_version(major, minor, 0)
}

/// The platform that a call means. Null is allowed, and means this one.
pub fn resolve(platform: Handle<Platform>) -> Result<&'static Arc<Platform>> {
    platform.get_some().map(|_| Platform::get())
}

pub fn extension_names(extensions: &[Extension]) -> String {
    extensions.iter().map(|extension| extension.name).collect::<Vec<_>>().join(" ")
}

pub fn extension_versions(extensions: &[Extension], info: Info) -> Result<Answered> {
    info.versioned(extensions.iter().map(|extension| (extension.name, extension.version)))
}

#[entry_point(clGetPlatformIDs)]
fn get_platform_ids(platforms: OutList<Handle<Platform>>) -> Result<()> {
    platforms.check_wanted()?;
    platforms.fill([Handle::of(Platform::get())].into_iter());
    Ok(())
}

#[entry_point(clGetPlatformInfo)]
fn get_platform_info(platform: Handle<Platform>, name: cl_platform_info, info: Info) -> Result<Answered> {
    let platform = resolve(platform)?;
    let devices = || platform.devices().iter().map(Arc::as_ref);
    match name {
        CL_PLATFORM_PROFILE => info.text(PROFILE),
        CL_PLATFORM_VERSION => info.text(version_text(VERSION)),
        CL_PLATFORM_NUMERIC_VERSION => info.value::<cl_version>(version_number(VERSION)),
        CL_PLATFORM_NAME | CL_PLATFORM_VENDOR => info.text("Clutch"),
        CL_PLATFORM_EXTENSIONS => info.text(extension_names(&platform.extensions())),
        CL_PLATFORM_EXTENSIONS_WITH_VERSION => extension_versions(&platform.extensions(), info),
        CL_PLATFORM_HOST_TIMER_RESOLUTION => info.value::<cl_ulong>(1),
        CL_PLATFORM_ICD_SUFFIX_KHR => info.text("CLUTCH"),
        CL_PLATFORM_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR => info.list(&external_memory::handle_types(devices())),
        CL_PLATFORM_SEMAPHORE_TYPES_KHR => info.list(&semaphore::TYPES),
        CL_PLATFORM_SEMAPHORE_IMPORT_HANDLE_TYPES_KHR | CL_PLATFORM_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR => {
            info.list(&semaphore::handle_types(devices()))
        }
        _ => info.unknown(name),
    }
}

/// The compiler stays loaded, which the specification allows.
#[entry_point(clUnloadPlatformCompiler)]
fn unload_platform_compiler(platform: Handle<Platform>) -> Result<()> {
    platform.get().map(drop)
}

#[entry_point(clUnloadCompiler)]
fn unload_compiler() -> Result<()> {
    Ok(())
}

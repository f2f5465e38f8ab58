//! Choosing devices, and contexts with two of them.

use std::{env, fs, ptr};

use opencl3::context::Context;
use opencl3::memory::ClMem;

use super::*;
use crate::harness::{devices, platform, scratch};

/// A process that has two devices: the Vulkan driver under test, and the distribution's lavapipe. If those are the
/// same, or there is only one of them, it is loaded twice.
pub fn two_devices() -> Process {
    let manifests = fs::read_dir("/usr/share/vulkan/icd.d").into_iter().flatten().map(|entry| entry.unwrap().path());
    let lavapipe = manifests.filter(|path| path.file_name().unwrap().to_str().unwrap().starts_with("lvp_icd")).max();
    let tested = env::var_os("VK_DRIVER_FILES")
        .and_then(|files| env::split_paths(&files).next())
        .or(lavapipe.clone())
        .expect("lavapipe should be installed");
    let second = scratch().join("second.json");
    fs::copy(lavapipe.as_ref().unwrap_or(&tested), &second).unwrap();
    Process::new().env("VK_DRIVER_FILES", env::join_paths([tested, second]).unwrap())
}

/// One context, with a queue on each device.
pub fn on_both() -> (Cl, CommandQueue) {
    let ids: Vec<_> = devices().iter().map(|device| device.id()).collect();
    assert_eq!(ids.len(), 2);
    let cl = Cl::new(Context::from_devices(&ids, &[], None, ptr::null_mut()).unwrap());
    let second = unsafe { CommandQueue::create_with_properties(&cl.context, ids[1], 0, 0) }.unwrap();
    (cl, second)
}

#[test]
fn a_setting_picks_devices() {
    two_devices().env("CLUTCH_DEVICES", "1").run(|| assert_eq!(devices().len(), 1));
    two_devices().env("CLUTCH_DEVICES", "1, 0, 1").run(|| assert_eq!(devices().len(), 2));
    two_devices().env("CLUTCH_DEVICES", "no such device").run(|| assert_eq!(devices().len(), 0));
}

#[test]
fn a_skipped_device_is_named_with_the_feature_that_it_lacks() {
    let name = Process::new().run(|| print!("{}", devices()[0].name().unwrap())).stdout;
    let lacking = Process::new().env("CLUTCH_DISABLE", "int64").env("CLUTCH_LOG", "warn");
    let log = lacking.run(|| assert_eq!(devices().len(), 0)).stderr;
    assert!(
        log.contains(&format!("{name} cannot run Clutch: the Vulkan device lacks the feature shaderInt64")),
        "{log}"
    );
}

#[test]
fn a_setting_presents_every_device_as_a_gpu() {
    Process::new().env("CLUTCH_SOFTWARE_AS_GPU", "1").run(|| {
        assert_eq!(platform().get_devices(CL_DEVICE_TYPE_GPU).unwrap().len(), devices().len());
        assert_eq!(platform().get_devices(CL_DEVICE_TYPE_CPU).unwrap().len(), 0);
    });
}

#[test]
fn memory_follows_its_commands_from_device_to_device() {
    two_devices().run(|| {
        let (cl, second) = on_both();
        let (kernel, buffer) = (cl.kernel(INCREMENT, ""), cl.buffer(&[10, 20]));
        let mut previous = cl.run(&kernel, &[2], &[&buffer]);
        for queue in [&second, &cl.queue, &second] {
            previous = unsafe {
                queue.enqueue_nd_range_kernel(kernel.get(), 1, ptr::null(), &2, ptr::null(), &[previous.get()])
            }
            .unwrap();
        }
        unsafe { cl.queue.enqueue_migrate_mem_object(1, &buffer.get(), 0, &[previous.get()]) }.unwrap();
        assert_eq!(cl.read(&buffer), [14, 24]);
    });
}

#[test]
pub fn two_devices_write_to_their_own_sub_buffers_at_once() {
    two_devices().run(|| {
        let (cl, second) = on_both();
        let whole = cl.zeros::<i32>(128);
        let [mut low, mut high] = [0, 64].map(|origin| unsafe { whole.create_sub_buffer(0, origin, 64) }.unwrap());
        for round in 0..20 {
            fill(&cl.queue, &mut low, round, &[]);
            fill(&second, &mut high, -round, &[]);
        }
        second.finish().unwrap();
        assert_eq!(cl.read(&whole), [[19; 64], [-19; 64]].concat());
    });
}

#[test]
fn shared_virtual_memory_needs_a_context_with_one_device() {
    let output = two_devices().env("CLUTCH_LOG", "warn").run(|| {
        let allocate = |context: &Context| unsafe { cl3::memory::svm_alloc(context.get(), 0, 64, 0) };
        for device in devices() {
            let is_offered = device.svm_mem_capability() & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER != 0;
            assert_eq!(allocate(&Context::from_device(&device).unwrap()).is_ok(), is_offered);
        }
        assert!(allocate(&on_both().0.context).is_err());
    });
    assert!(output.stderr.contains("needs a context with one device"), "{}", output.stderr);
}

#[test]
fn the_platforms_extensions_fit_in_a_kibibyte() {
    Process::new().run(|| {
        let (listed, on_device) = (platform().extensions().unwrap(), devices()[0].extensions().unwrap());
        assert!(listed.len() < 1024, "{listed}");
        let has = |list: &str, name: &str| list.split(' ').any(|listed| listed == name);
        assert!(listed.split(' ').all(|name| has(&on_device, name)));
        for name in ["cl_khr_icd", "cl_khr_gl_sharing", "cl_khr_semaphore", "cl_intel_unified_shared_memory"] {
            assert!(has(&listed, name), "{name}");
        }
    });
}

//! Every `CLUTCH_*` environment variable, declared once.
//!
//! A setting is read on first use and keeps that value for the life of the process. An empty variable counts as
//! unset. `docs/settings.md` lists the same variables for users.

use std::ffi::{OsStr, OsString};
use std::str::FromStr;
use std::sync::OnceLock;

/// One environment variable.
pub struct Setting {
    pub name: &'static str,
    pub help: &'static str,
    value: OnceLock<Option<OsString>>,
}

impl Setting {
    /// The value as the user gave it.
    pub fn raw(&self) -> Option<&OsStr> {
        self.value.get_or_init(|| std::env::var_os(self.name).filter(|value| !value.is_empty())).as_deref()
    }

    /// The value, if it is set and is UTF-8.
    pub fn text(&self) -> Option<&str> {
        self.raw()?.to_str()
    }

    /// The value, if it is set and parses.
    pub fn parse<T: FromStr>(&self) -> Option<T> {
        self.text()?.parse().ok()
    }

    /// Whether the variable is set to anything but `0`.
    pub fn is_on(&self) -> bool {
        self.raw().is_some_and(|value| value != "0")
    }

    /// The items of a comma-separated value.
    pub fn list(&self) -> impl Iterator<Item = &str> {
        self.text().unwrap_or_default().split(',').map(str::trim).filter(|item| !item.is_empty())
    }

    /// Whether a comma-separated value has this item.
    pub fn has(&self, item: &str) -> bool {
        self.list().any(|listed| listed == item)
    }
}

macro_rules! settings {
    ($($(#[doc = $help:literal])+ $name:ident;)*) => {
        $(
            $(#[doc = $help])+
            pub static $name: Setting = Setting {
                name: concat!("CLUTCH_", stringify!($name)),
                help: concat!($($help),+).trim_ascii(),
                value: OnceLock::new(),
            };
        )*

        /// All settings, in the order of their declaration.
        pub static ALL: &[&Setting] = &[$(&$name),*];
    };
}

settings! {
    /// What to print on standard error: `error`, `warn`, `info`, `debug` or `trace` (every call).
    LOG;

    /// The devices to offer, in order: comma-separated indices from `clutch info` or parts of names.
    DEVICES;

    /// `1` presents software devices as GPUs, for programs that ask for `CL_DEVICE_TYPE_GPU`.
    SOFTWARE_AS_GPU;

    /// `native` presents each GPU under its maker's name, for programs that refuse or mistune other vendors.
    VENDOR;

    /// The clang to run, as a path or a name in `PATH`. The default is the newest one found.
    CLANG;

    /// The folder of the compile cache. The default is `clutch` in `XDG_CACHE_HOME`, or else in `~/.cache`.
    CACHE_DIR;

    /// The most MiB that the compile cache may take: 512 by default. `0` turns the cache off.
    CACHE_SIZE;

    /// `1` turns on the Vulkan validation layer and `sync` adds its synchronization checks. Findings are printed.
    VALIDATE;

    /// The route for sharing with GL: `bridge` (the default, where it works), `bridge-host-waits`, `host` or `dma-buf`.
    GL_ROUTE;

    /// How to copy a shared GL image, where its format allows: `compute`, `copy-image`, `blit` or `pixels`.
    GL_COPY;

    /// `own` makes every copy in Clutch's GL context, and none in the application's.
    GL_CONTEXT;

    /// The file to which every call, command and result is captured.
    CAPTURE;

    /// The frames to capture, such as `2..5`. The default is all.
    CAPTURE_FRAMES;

    /// `USR1` or `USR2`: capturing waits for this signal, and its frames count from there.
    CAPTURE_SIGNAL;

    /// `1` ends the program once the last of those frames is captured.
    CAPTURE_EXIT;

    /// The file to which a timeline for Perfetto is written.
    TRACE;

    /// For tests: capabilities to go without, of `mapped-memory`, `cached-device-memory`, `local-layout`,
    /// `sub-groups`, `fp16`, `fp64`, `int64`, `timestamps`, `cpu-arithmetic`, `large-allocations`, `import-checks`,
    /// `sync-files` and `local-int64-atomics`.
    DISABLE;

    /// For tests: how many compute queues and transfer queues to run, such as `5,2`, whatever the device has.
    QUEUES;

    /// For tests: `1` lowers every device to Vulkan's minimum limits, with no optional features.
    MINIMAL;

    /// For tests: how many instructions a kernel may grow to by inlining. With `0`, calls share every body that they
    /// can.
    INLINE_BUDGET;

    /// For tests: a folder that gets the binary of each program that is built.
    KEEP_PROGRAMS;

    /// For tests: `out-of-memory:N` fails the Nth device allocation, and `device-lost:N` the Nth submission.
    /// `ignored-imports` has GL use memory of its own in place of what it imports, and `busy-queues` has import
    /// checks find no idle queue.
    INJECT;
}

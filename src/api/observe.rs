//! Where captures and timelines see the calls.

use std::path::Path;
use std::sync::LazyLock;

use clutch_settings::{CAPTURE, TRACE};

use super::argument::{Argument, Arguments};
use super::handle::Handle;
use super::{log, queue_locks};
use crate::recorder::{self, Returned};
use crate::runtime::call::Call;
use crate::runtime::error::Result;
use crate::runtime::memory::Mem;
use crate::runtime::trace;

/// A build log or a long list is cut after this many characters.
const MAX_TEXT: usize = 16 << 10;

/// Whether calls are observed. The first to ask starts what the settings call for.
pub fn is_on() -> bool {
    static IS_ON: LazyLock<bool> = LazyLock::new(|| {
        let captures = CAPTURE.raw().map(Path::new).map(recorder::start);
        TRACE.raw().map(Path::new).map(trace::start).or(captures).is_some()
    });
    *IS_ON
}

/// Runs the body of an entry point, which does not panic.
pub fn call<T: Argument>(
    function: &'static str,
    arguments: Arguments<'_>,
    body: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let listed = || format!("{:.MAX_TEXT$}", log::list(arguments).to_string());
    let outcome = |result: &Result<T>| match result {
        Ok(value) => log::success(arguments, value).to_string(),
        Err(error) => format!("{:.MAX_TEXT$}", error.to_string()),
    };
    let (call, result) = trace::show(
        "call",
        || Call::make(function, body),
        |(call, result)| {
            (
                function.into(),
                vec![("call", call.number.to_string()), ("arguments", listed()), ("result", outcome(result))],
            )
        },
    );
    // The capture's lock comes before a Vulkan queue's: another thread may hold that one and wait for this one.
    if queue_locks::is_any_held() {
        return result;
    }
    let made = result.as_ref().ok().and_then(|value| <dyn Argument>::as_a::<Handle<Mem>>(value)?.get().ok());
    recorder::returned(Returned { call, text: &|| (listed(), outcome(&result)), made: made.as_ref() });
    result
}

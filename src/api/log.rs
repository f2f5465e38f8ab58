//! `CLUTCH_LOG`. Without it, Clutch prints nothing.

use std::fmt::{self, Debug};
use std::hash::{BuildHasher, RandomState};
use std::sync::Once;

use clutch_names::named;
use opencl_sys::cl_uint;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::argument::Arguments;
use super::enqueue::EventOut;
use super::info::Info;
use crate::runtime::error::Error;

/// After so many different lines, the log forgets which it has said.
const MAX_REMEMBERED: usize = 4096;

/// Sets logging up, once. The subscriber and the panic hook are those of this library's own copy of Rust's runtime.
pub fn start() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        std::panic::set_hook(Box::new(|panic| tracing::error!("internal error: {panic}")));
        if clutch_settings::LOG.is_on() {
            let level = clutch_settings::LOG.text().filter(|text| *text != "1").and_then(|text| text.parse().ok());
            let logger = tracing_subscriber::fmt().with_writer(std::io::stderr).log_internal_errors(false);
            let logger = logger.with_timer(tracing_subscriber::fmt::time::uptime());
            let level = level.unwrap_or(Level::INFO);
            let once = (level <= Level::INFO).then(SayOnce::default);
            let _ = tracing::subscriber::set_global_default(logger.with_max_level(level).finish().with(once));
        }
    });
}

/// Drops a line that was said before. A mistake in a program's loop would otherwise bury all else.
#[derive(Default)]
struct SayOnce {
    hasher: RandomState,
    said: Mutex<FxHashSet<u64>>,
}

impl<S: Subscriber> Layer<S> for SayOnce {
    fn event_enabled(&self, event: &Event<'_>, _: Context<'_, S>) -> bool {
        let mut line = String::new();
        event.record(&mut |_: &Field, value: &dyn Debug| line += &format!("{value:?}"));
        let mut said = self.said.lock();
        if said.len() == MAX_REMEMBERED {
            said.clear();
        }
        said.insert(self.hasher.hash_one(line))
    }
}

/// Logs an error in a forked child, where a thread that is gone may hold the logger's locks.
pub fn without_locks(message: &str) {
    if std::env::var_os(clutch_settings::LOG.name).is_some_and(|value| !value.is_empty() && value != "0") {
        let _ = rustix::io::write(std::io::stderr(), format!("ERROR clutch: {message}\n").as_bytes());
    }
}

/// The arguments of a call, with their names.
pub fn list(arguments: Arguments<'_>) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        let is_query = arguments.iter().any(|(_, value)| value.as_a::<Info>().is_some());
        for (index, &(name, value)) in arguments.iter().enumerate() {
            write!(f, "{}{name}: ", if index > 0 { ", " } else { "" })?;
            match value.as_a::<cl_uint>().filter(|_| is_query && name == "name") {
                Some(query) => write!(f, "{}", named(query))?,
                None => write!(f, "{value:?}")?,
            }
        }
        Ok(())
    })
}

/// What a successful call has returned, with the event of its command.
pub fn success(arguments: Arguments<'_>, value: &dyn Debug) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        let event = arguments.iter().find_map(|(_, argument)| argument.as_a::<EventOut>()?.as_input().get());
        let value = format!("{value:?}");
        f.write_str(if value == "()" { "CL_SUCCESS" } else { &value })?;
        event.map_or(Ok(()), |event| write!(f, ", event {event:?}"))
    })
}

#[inline]
pub fn returned(name: &str, arguments: Arguments<'_>, value: &dyn Debug) {
    tracing::trace!(target: "clutch", "{name}({}) = {}", list(arguments), success(arguments, value));
}

pub fn failed(name: &str, arguments: Arguments<'_>, error: &Error) {
    let listed = list(arguments);
    if error.is_answer {
        tracing::debug!(target: "clutch", "{name}({listed}): {error}");
    } else if tracing::enabled!(Level::TRACE) {
        tracing::error!(target: "clutch", "{name}({listed}): {error}");
    } else {
        tracing::error!(target: "clutch", "{name}: {error}");
    }
}

//! `CLUTCH_LOG`. Without it, Clutch prints nothing.

use std::fmt::{self, Debug};
use std::sync::Once;

use tracing::Level;

use super::argument::Arguments;
use super::enqueue::EventOut;
use crate::runtime::error::Error;

/// Sets logging up, once. The subscriber and the panic hook are those of this library's own copy of Rust's runtime.
pub fn start() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        std::panic::set_hook(Box::new(|panic| tracing::error!("internal error: {panic}")));
        if clutch_settings::LOG.is_on() {
            let level = clutch_settings::LOG.text().filter(|text| *text != "1").and_then(|text| text.parse().ok());
            let logger = tracing_subscriber::fmt().with_writer(std::io::stderr).log_internal_errors(false);
            let logger = logger.with_timer(tracing_subscriber::fmt::time::uptime());
            let _ =
                tracing::subscriber::set_global_default(logger.with_max_level(level.unwrap_or(Level::INFO)).finish());
        }
    });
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
        (0..)
            .zip(arguments)
            .try_for_each(|(index, (name, value))| write!(f, "{}{name}: {value:?}", if index > 0 { ", " } else { "" }))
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

/// Logs a call that has returned.
pub fn call(name: &str, arguments: Arguments<'_>, result: Result<&dyn Debug, &Error>) {
    let listed = list(arguments);
    match result {
        Ok(value) => tracing::trace!(target: "clutch", "{name}({listed}) = {}", success(arguments, value)),
        Err(error) if tracing::enabled!(Level::TRACE) => {
            tracing::error!(target: "clutch", "{name}({listed}): {error}")
        }
        Err(error) => tracing::error!(target: "clutch", "{name}: {error}"),
    }
}

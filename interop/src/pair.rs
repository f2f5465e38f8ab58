//! An application's object, its twin, and the copies between the two.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use crate::copy::{BufferCopier, Copier, CopyDirection, Programs};
use crate::gl::Current;
use crate::original::{Change, Original};
use crate::surface::Surface;
use crate::twin::{Route, Twin};
use crate::worker::Own;
use crate::{Error, Result, format};

pub struct Pair {
    /// Absent when the application uses the twin's memory itself.
    partner: Option<(Original, Copiers)>,
    pub twin: Twin,
    /// No other pair has had it.
    pub serial: u64,
    /// Whether the application's object is the same memory as that of other pairs, by their serials.
    pub overlaps: Mutex<HashMap<u64, bool>>,
    /// Its contents when it was acquired, if the release of an overlapping object has changed them since.
    pub baseline: Mutex<Option<Vec<u8>>>,
}

enum Copiers {
    Buffer(BufferCopier),
    /// The twin's surface, and what [`Copier::choose`] gave.
    Image(Surface, Vec<Copier>),
    /// The twin has no GL object.
    None,
}

/// What one exchange does for a pair, given the present state of the application's object.
pub enum PreparedCopy<'a> {
    Nothing,
    /// [`Pair::stage_original`] does it all.
    ByHost,
    Buffer {
        buffer: u32,
        twin: u32,
        copier: &'a BufferCopier,
    },
    Image {
        image: &'a Surface,
        twin: &'a Surface,
        copier: &'a Copier,
    },
}

impl PreparedCopy<'_> {
    /// Whether this can run in the application's context as that stands, and leave no trace. Copies that draw or
    /// transfer pixels obey too much of its state.
    pub fn suits_application(&self, gl: &Current<'_>, may_dispatch: impl FnOnce() -> bool) -> bool {
        match self {
            Self::Nothing | Self::Buffer { copier: BufferCopier::Plain, .. } => true,
            Self::Buffer { .. } | Self::Image { copier: Copier::Compute { .. }, .. } => {
                gl.features.compute_copy && may_dispatch()
            }
            Self::Image { copier: Copier::CopyImage, .. } => gl.features.copy_image,
            Self::Image { .. } | Self::ByHost => false,
        }
    }

    pub fn run(&self, gl: &Current<'_>, direction: CopyDirection, ranges: &[Range<u64>]) {
        match *self {
            Self::Nothing | Self::ByHost => {}
            Self::Buffer { buffer, twin, copier } => {
                let (from, to) = direction.order(buffer, twin);
                ranges.iter().for_each(|range| copier.copy(gl, from, to, range));
            }
            Self::Image { image, twin, copier } => copier.copy(gl, direction, image, twin),
        }
    }
}

impl Pair {
    pub fn new(own: &Own<'_>, programs: &Programs, original: Option<Original>, twin: Twin) -> Result<Self> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let copiers = match (&original, twin.surface) {
            _ if own.features.is_old() => Some(Copiers::None),
            (Some(Original::Image(image)), Some(twin)) => {
                Some(Copiers::Image(twin, Copier::choose(own, programs, image, &twin)?))
            }
            (Some(Original::Buffer(buffer)), _) => {
                Some(Copiers::Buffer(BufferCopier::choose(own, programs, buffer.bytes)?))
            }
            _ => None,
        };
        let (serial, (overlaps, baseline)) = (SERIAL.fetch_add(1, Ordering::Relaxed), Default::default());
        Ok(Self { partner: original.zip(copiers), twin, serial, overlaps, baseline })
    }

    pub fn original(&self) -> Option<&Original> {
        self.partner.as_ref().map(|(original, _)| original)
    }

    pub fn is_used_directly(&self) -> bool {
        self.partner.is_none()
    }

    fn change(&self, gl: &Current<'_>) -> Option<Change> {
        self.original()?.change(gl)
    }

    /// Whether the application's name still stands for the object that the twin was made for.
    pub fn is_current(&self, gl: &Current<'_>) -> bool {
        matches!(self.change(gl), None | Some(Change::Mapped))
    }

    pub fn prepare(&self, gl: &Current<'_>, direction: CopyDirection) -> Result<PreparedCopy<'_>> {
        match (self.change(gl), &self.partner) {
            // Programs delete their objects and then release them, and nobody can miss what is not copied.
            (Some(Change::Deleted), _) if direction == CopyDirection::ToGl => Ok(PreparedCopy::Nothing),
            (Some(Change::Deleted), _) => Err(Error::Object(format!("{self} has been deleted"))),
            (Some(Change::Redefined), _) => Err(Error::Object(format!(
                "{self} has been given another size or format, so it needs a new memory object"
            ))),
            (Some(Change::Mapped), _) => Err(Error::Busy(format!("{self} is mapped in GL, and not persistently"))),
            (None, Some((Original::Buffer(buffer), Copiers::Buffer(copier)))) => {
                Ok(PreparedCopy::Buffer { buffer: buffer.name, twin: self.twin.id(), copier })
            }
            (None, Some((Original::Image(image), Copiers::Image(twin, copiers)))) => copiers
                .iter()
                .find(|copier| copier.works_now(gl, &image.surface))
                .map(|copier| PreparedCopy::Image { image: &image.surface, twin, copier })
                .ok_or_else(|| Error::Object(format!("{self} has become incomplete"))),
            (None, Some((_, Copiers::None))) => Ok(PreparedCopy::ByHost),
            (None, _) => Ok(PreparedCopy::Nothing),
        }
    }

    /// The route and the copy, for the log.
    pub fn method(&self) -> String {
        let route = self.twin.route();
        match &self.partner {
            None if route == Route::Bridge => "route shared-allocation".into(),
            None | Some((_, Copiers::None)) => format!("route {route}"),
            Some((_, Copiers::Buffer(copier))) => format!("route {route}, copy {}", copier.name()),
            Some((_, Copiers::Image(_, copiers))) => format!("route {route}, copy {}", copiers[0].name()),
        }
    }
}

impl fmt::Display for Pair {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (surface, name) = match self.original() {
            Some(Original::Image(image)) => (Some(&image.surface), image.surface.name),
            Some(Original::Buffer(buffer)) => (None, buffer.name),
            None => (self.twin.surface.as_ref(), self.twin.id()),
        };
        let Some(surface) = surface else { return write!(formatter, "GL buffer {name}") };
        let kind = if surface.is_renderbuffer() { "renderbuffer" } else { "texture" };
        let ([x, y, z], format) = (surface.extent(), format::name(surface.internal_format));
        write!(formatter, "GL {kind} {name} ({x}x{y}x{z}, {format})")
    }
}

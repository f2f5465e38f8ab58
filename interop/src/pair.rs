//! An application's object, its twin, and the copies between the two.

use std::fmt;

use crate::Result;
use crate::copy::{BufferCopier, Copier, CopyDirection, Programs};
use crate::describe::{Image, Original, Range};
use crate::gl::Current;
use crate::surface::Surface;
use crate::twin::{Route, Twin};
use crate::worker::Own;

pub struct Pair {
    /// Absent when the application uses the twin's memory itself.
    partner: Option<Partner>,
    pub twin: Twin,
}

enum Partner {
    Buffer(Range, BufferCopier),
    /// The copiers are as [`Copier::choose`] gave them.
    Image {
        image: Image,
        twin: Surface,
        copiers: Vec<Copier>,
    },
}

/// What one transfer does for a pair, given the present state of the application's object.
pub enum PreparedCopy<'a> {
    Nothing,
    Buffer { range: &'a Range, twin: u32, copier: &'a BufferCopier },
    Image { image: &'a Surface, twin: &'a Surface, copier: &'a Copier },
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
            Self::Image { .. } => false,
        }
    }

    pub fn copy(&self, gl: &Current<'_>, direction: CopyDirection) {
        match *self {
            Self::Nothing => {}
            Self::Buffer { range, twin, copier } => copier.copy(gl, direction, range, twin),
            Self::Image { image, twin, copier } => copier.copy(gl, direction, image, twin),
        }
    }
}

impl Pair {
    pub fn new(own: &Own<'_>, programs: &Programs, original: Option<Original>, twin: Twin) -> Result<Self> {
        let partner = match (original, twin.surface) {
            (Some(Original::Image(image)), Some(twin)) => {
                Some(Partner::Image { copiers: Copier::choose(own, programs, &image, &twin)?, image, twin })
            }
            (Some(Original::Range(range)), _) => {
                let copier = BufferCopier::choose(own, programs, &range)?;
                Some(Partner::Buffer(range, copier))
            }
            _ => None,
        };
        Ok(Self { partner, twin })
    }

    pub fn is_used_directly(&self) -> bool {
        self.partner.is_none()
    }

    pub fn prepare(&self, gl: &Current<'_>) -> PreparedCopy<'_> {
        let plan = match &self.partner {
            None => return PreparedCopy::Nothing,
            Some(Partner::Buffer(range, copier)) => {
                range.still_exists(gl).then_some(PreparedCopy::Buffer { range, twin: self.twin.name.id, copier })
            }
            Some(Partner::Image { image, twin, copiers }) if image.still_exists(gl) => copiers
                .iter()
                .find(|copier| !copier.needs_completeness() || image.is_complete(gl))
                .map(|copier| PreparedCopy::Image { image: &image.surface, twin, copier }),
            Some(Partner::Image { .. }) => None,
        };
        plan.unwrap_or_else(|| {
            tracing::warn!("not copying {self}: it was deleted or redefined while shared");
            PreparedCopy::Nothing
        })
    }

    /// The route and the copy, for the log.
    pub fn method(&self) -> String {
        let route = self.twin.route();
        match &self.partner {
            None if route == Route::Bridge => "route shared-allocation".into(),
            None => format!("route {route}"),
            Some(Partner::Buffer(_, copier)) => format!("route {route}, copy {}", copier.name()),
            Some(Partner::Image { copiers, .. }) => format!("route {route}, copy {}", copiers[0].name()),
        }
    }
}

impl fmt::Display for Pair {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (surface, name) = match &self.partner {
            Some(Partner::Image { image, .. }) => (Some(&image.surface), image.surface.name),
            Some(Partner::Buffer(range, _)) => (None, range.name),
            None => (self.twin.surface.as_ref(), self.twin.name.id),
        };
        let Some(surface) = surface else { return write!(formatter, "GL buffer {name}") };
        let kind = if surface.is_renderbuffer() { "renderbuffer" } else { "texture" };
        let ([x, y, z], format) = (surface.extent(), surface.internal_format);
        write!(formatter, "GL {kind} {name} ({x}x{y}x{z}, format {format:#x})")
    }
}

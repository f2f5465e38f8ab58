//! An application's object, its twin, and the copies between the two.

use std::fmt;

use crate::Result;
use crate::copy::{Copier, Direction, Programs};
use crate::describe::Original;
use crate::gl::Current;
use crate::twin::{Route, Twin};
use crate::worker::Own;

pub struct Pair {
    /// Absent when the application uses the twin itself.
    original: Option<Original>,
    /// For an image, as [`Copier::choose`] gave them.
    copiers: Vec<Copier>,
    pub twin: Twin,
}

/// What one transfer does for a pair, given the present state of the application's object.
pub enum Plan<'a> {
    Nothing,
    Buffer,
    Image(&'a Copier),
}

impl Pair {
    pub fn new(own: &Own<'_>, programs: &Programs, original: Option<Original>, twin: Twin) -> Result<Self> {
        let copiers = match (&original, &twin.surface) {
            (Some(Original::Image(image)), Some(surface)) => Copier::choose(own, programs, image, surface)?,
            _ => Vec::new(),
        };
        Ok(Self { original, copiers, twin })
    }

    pub fn is_used_directly(&self) -> bool {
        self.original.is_none()
    }

    pub fn plan(&self, gl: &Current<'_>) -> Plan<'_> {
        let plan = match &self.original {
            None => return Plan::Nothing,
            Some(Original::Range(range)) => range.still_exists(gl).then_some(Plan::Buffer),
            Some(Original::Image(image)) if image.still_exists(gl) => self
                .copiers
                .iter()
                .find(|copier| !copier.needs_completeness() || image.is_complete(gl))
                .map(Plan::Image),
            Some(Original::Image(_)) => None,
        };
        plan.unwrap_or_else(|| {
            tracing::warn!("not copying {self}: it was deleted or redefined while shared");
            Plan::Nothing
        })
    }

    pub fn copy(&self, gl: &Current<'_>, plan: &Plan<'_>, direction: Direction) {
        match (plan, &self.original, &self.twin.surface) {
            (Plan::Image(copier), Some(Original::Image(image)), Some(twin)) => {
                copier.copy(gl, direction, &image.surface, twin);
            }
            (Plan::Buffer, Some(Original::Range(range)), _) => {
                let (from, to) = direction.order((range.name, range.offset as isize), (self.twin.name.id, 0));
                let (read, write) = (glow::COPY_READ_BUFFER, glow::COPY_WRITE_BUFFER);
                let _bound = (gl.bind(read, from.0), gl.bind(write, to.0));
                gl.copy_buffer_sub_data(read, write, from.1, to.1, range.bytes as isize);
            }
            _ => {}
        }
    }

    /// The route and the copy, for the log.
    pub fn method(&self) -> String {
        let route = self.twin.route();
        match (&self.original, self.copiers.first()) {
            (None, _) if route == Route::Bridge => "route shared-allocation".into(),
            (None, _) => format!("route {route}"),
            (_, None) => format!("route {route}, copy buffer"),
            (_, Some(copier)) => format!("route {route}, copy {}", copier.name()),
        }
    }
}

impl fmt::Display for Pair {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (surface, name) = match &self.original {
            Some(Original::Image(image)) => (Some(&image.surface), image.surface.name),
            Some(Original::Range(range)) => (None, range.name),
            None => (self.twin.surface.as_ref(), self.twin.name.id),
        };
        let Some(surface) = surface else { return write!(formatter, "GL buffer {name}") };
        let kind = if surface.is_renderbuffer() { "renderbuffer" } else { "texture" };
        let ([x, y, z], format) = (surface.extent(), surface.internal_format);
        write!(formatter, "GL {kind} {name} ({x}x{y}x{z}, format {format:#x})")
    }
}

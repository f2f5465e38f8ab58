//! Telling an application's object from a later one with the same name.
//!
//! GL hands a deleted name out again, and has no other identity for an object. But a new object has no debug label. So
//! Clutch labels each object that it shares, unless the application has, and checks the label before every copy.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::gl::Current;
use crate::worker::Own;

const PREFIX: &str = "OpenCL share ";

pub struct Label {
    /// `GL_BUFFER`, `GL_TEXTURE` or `GL_RENDERBUFFER`.
    kind: u32,
    name: u32,
    /// Empty where GL has no labels.
    text: Vec<u8>,
}

impl Label {
    /// The label of an object that exists, which gets one if it has none.
    pub fn of(own: &Own<'_>, kind: u32, name: u32) -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        let mut label = Self { kind, name, text: Vec::new() };
        if own.features.debug {
            label.text = label.read(own);
            if label.text.is_empty() {
                label.text = format!("{PREFIX}{}", SERIAL.fetch_add(1, Ordering::Relaxed)).into();
                // SAFETY: the text is given with its length.
                unsafe { own.object_label(kind, name, label.text.len() as i32, label.text.as_ptr().cast()) };
            }
        }
        label
    }

    /// Whether the object that now has the name is another one. The application may label an object at any time, so a
    /// label of its own proves nothing.
    pub fn has_new_owner(&self, gl: &Current<'_>) -> bool {
        gl.features.debug && !self.text.is_empty() && {
            let text = self.read(gl);
            text != self.text && (text.is_empty() || text.starts_with(PREFIX.as_bytes()))
        }
    }

    /// The start of the label, which is enough to tell Clutch's apart.
    fn read(&self, gl: &Current<'_>) -> Vec<u8> {
        let (mut text, mut length) = ([0u8; 40], 0);
        // SAFETY: the buffer is given with its size.
        unsafe { gl.get_object_label(self.kind, self.name, text.len() as i32, &mut length, text.as_mut_ptr().cast()) };
        text.into_iter().take_while(|&byte| byte != 0).collect()
    }
}

//! A module whose functions are decoded one at a time.

use cranelift_entity::EntityRef;

use crate::{Body, FuncId, Module};

/// The form in which the built-in library is embedded: a program pays only for the bodies that it calls.
pub struct Archive<'a> {
    /// The module, with every function as a declaration.
    pub module: Module,
    bodies: Vec<Option<&'a [u8]>>,
}

impl<'a> Archive<'a> {
    pub fn encode(mut module: Module) -> postcard::Result<Vec<u8>> {
        let bodies = module.functions.values_mut().map(|f| f.body.take().as_ref().map(postcard::to_stdvec).transpose());
        let bodies = bodies.collect::<Result<Vec<_>, _>>()?;
        postcard::to_stdvec(&(module, bodies))
    }

    pub fn decode(bytes: &'a [u8]) -> postcard::Result<Self> {
        let (module, bodies) = postcard::from_bytes(bytes)?;
        Ok(Archive { module, bodies })
    }

    pub fn defines(&self, function: FuncId) -> bool {
        self.bodies[function.index()].is_some()
    }

    /// The body of a function that the archive defines.
    pub fn body(&self, function: FuncId) -> postcard::Result<Body> {
        postcard::from_bytes(self.bodies[function.index()].unwrap_or_default())
    }
}

//! How a program was made, kept for a capture. Its files may be gone by the time that a kernel of it runs.

use std::sync::Arc;

use clutch_compiler::{Header as Include, Options, Stage, portable_source};

use super::{Origin, Program, provenance};
use crate::runtime::call::Hook;
use crate::runtime::storage::Slot;

pub trait BuildObserver: Sync {
    /// A program is about to be built.
    fn build(&self, recipe: &Arc<Recipe>);
}

pub static BUILD_OBSERVER: Hook<dyn BuildObserver> = Hook::new();

/// How to make a program again, on any driver and with none of its files.
pub struct Recipe {
    pub input: Input,
    /// None for an object or a library that came as a binary.
    pub stage: Option<Stage>,
    pub options: String,
}

pub enum Input {
    Source(Vec<u8>),
    Il { module: Vec<u8>, constants: Vec<(u32, Vec<u8>)> },
    Binary(Vec<u8>),
    Programs(Vec<Arc<Recipe>>),
}

impl Program {
    /// Each build has a recipe of its own, as it has its own program-scope variables.
    pub fn recipe_on(&self, slot: Slot) -> Option<Arc<Recipe>> {
        let mut build = self.build_on(slot);
        if build.recipe.is_none() {
            let input = Input::Binary(build.binary.as_ref()?.to_bytes());
            build.recipe = Some(Arc::new(Recipe { input, stage: None, options: String::new() }));
        }
        build.recipe.clone()
    }

    /// `input` gives the recipe's input and its options.
    pub(super) fn show_to_observer(&self, slot: Slot, stage: Stage, input: impl FnOnce() -> Option<(Input, String)>) {
        let Some((observer, (input, options))) = BUILD_OBSERVER.get().and_then(|observer| Some((observer, input()?)))
        else {
            return;
        };
        let recipe = Arc::new(Recipe { input, stage: Some(stage), options });
        observer.build(&recipe);
        self.build_on(slot).recipe = Some(recipe);
    }

    pub(super) fn input(&self, slot: Slot, includes: &[Include<'_>], options: &Options) -> Option<(Input, String)> {
        let target = &self.context.devices[slot].target;
        let from_source = |source: &[u8], options: &Options| {
            (Input::Source(portable_source(source, includes, options, target)), options.portable_flags())
        };
        let input = match &self.origin {
            Origin::Source(source) => return Some(from_source(source, options)),
            Origin::Il { bytes, .. } => Input::Il { module: bytes.clone(), constants: self.constants.lock().clone() },
            Origin::Binary | Origin::Linked => {
                let binary = self.build_on(slot).binary.clone()?;
                match provenance::source_of(&binary, target) {
                    Some((source, options)) => return Some(from_source(&source, &options)),
                    None => Input::Binary(binary.to_bytes()),
                }
            }
        };
        Some((input, options.portable_flags()))
    }
}

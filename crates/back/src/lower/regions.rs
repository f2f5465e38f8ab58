//! Lays out each class of private or local objects as a region, and chooses the array that holds it.
//!
//! Vulkan has no pointers into private or local memory that could be chosen, cast or stored. It has typed arrays, and
//! an access must name its array. So all that one pointer may reach, which [`Origins`] finds, must be one array:
//!
//! ```c
//! local float a[64], b[64];
//! local uint counts[16];
//! uint words[4];
//!
//! (flip ? a : b)[i] = 1;
//! atomic_inc(&counts[j]);
//! words[k] = x;
//! ((uchar *)words)[n] = 7;
//! ```
//!
//! | Region | Layout | Accesses | Array | The last access becomes |
//! |---|---|---|---|---|
//! | `a`, `b` | At bytes 0 and 256 | `f32` | 128 floats | A store to element `(flip ? 0 : 64) + i` |
//! | `counts` | At 0 | Atomic `i32` | 16 words | An atomic on element `j` |
//! | `words` | At 0 | `i32`, `i8` | 4 words | A load of element `n / 4`, a merge of the byte, and a store |
//!
//! Regions stay apart where they can, since the driver then knows that their accesses are independent, and may keep a
//! small one in registers.
//!
//! Had `words` been local, the merge would lose what another work-item stores to the same word meanwhile. Its array
//! would then be of bytes. A device with an explicit layout does better: all local memory becomes one region, with an
//! array over the same bytes for each type of access.

use clutch_ir::{Cfg, Space, Type, Value};
use rustc_hash::FxHashMap;

use super::LARGEST_ALIGN;
use super::access::Access;
use super::origins::{Class, ESCAPED_LOCAL, Object, Origin, Origins};
use crate::Error;
use crate::build::Context;
use crate::code::{Code, WIDEST_ACCESS, int_like, int_of_bytes};

pub const SCRATCH_BYTES_PER_ITEM: u64 = 8;
pub const MAX_PRIVATE_BYTES: u64 = 16 << 20;
const MAX_LOCAL_BYTES: u64 = 1 << 30;

/// A local object whose size is known only when the pipeline is made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dynamic {
    Arg(u32),
    Scratch,
}

/// `fixed` bytes, and then the dynamic objects, each of which starts at a multiple of `align`.
#[derive(Clone, Default)]
pub struct Size {
    pub fixed: u64,
    pub dynamic: Vec<Dynamic>,
    pub align: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Private,
    Local,
    /// One of several views of all local memory.
    Aliased,
}

/// A variable of the shader.
pub struct Array {
    pub storage: Storage,
    pub element: Type,
    pub size: Size,
}

pub struct Region {
    pub space: Space,
    pub size: Size,
    objects: Vec<Object>,
    /// The types of the chunks that are accessed.
    chunks: Vec<Type>,
    /// The types of the atomic accesses.
    atomics: Vec<Type>,
    /// Indices into [`Regions::arrays`]: one, or one for each type of chunk.
    arrays: std::ops::Range<usize>,
}

/// Where in its region an object lies.
#[derive(Clone, Copy)]
pub enum Position {
    Fixed(u64),
    /// After this many dynamic objects.
    Dynamic(usize),
}

/// One of the places that an access may go to.
#[derive(Clone, Copy, PartialEq)]
pub enum Destination {
    Global,
    Region(usize),
}

pub struct Regions {
    origins: Origins,
    pub regions: Vec<Region>,
    pub arrays: Vec<Array>,
    pub places: FxHashMap<Object, (usize, Position)>,
    of_class: FxHashMap<Class, usize>,
    pub follows_stored_pointers: bool,
}

impl Regions {
    pub fn new(context: Context<'_>, code: &Code) -> Result<Regions, Error> {
        let cfg = Cfg::new(code);
        let insts = cfg.order.iter().flat_map(|&block| &code.blocks[block].insts);
        let accesses: Vec<Access> = insts.filter_map(|&value| Access::of(code, value)).collect();
        let mut regions = Regions::gather(Origins::new(code, &cfg), &accesses);
        let escapes = regions.of_class.contains_key(&ESCAPED_LOCAL);
        let is_mixed = |region: &Region| region.space == Space::Local && region.needs_views();
        let aliases = context.target.explicit_local_layout && regions.regions.iter().any(is_mixed);
        if aliases {
            // With an explicit layout, all local variables start at the same address.
            let mut origins = regions.origins;
            for (_, class) in origins.objects.clone().into_iter().filter(|&(object, _)| space(object) == Space::Local) {
                origins.unite(Some(class), Some(ESCAPED_LOCAL));
            }
            regions = Regions::gather(origins, &accesses);
        }
        for index in 0..regions.regions.len() {
            // More alignment than an access needs matters only to a kernel that looks at the bits of an address.
            regions.lay_out(context, code, index, if escapes { LARGEST_ALIGN } else { WIDEST_ACCESS })?;
            regions.choose_arrays(index, aliases)?;
        }
        Ok(regions)
    }

    fn gather(mut origins: Origins, accesses: &[Access]) -> Regions {
        let mut regions = Vec::new();
        let mut of_class = FxHashMap::default();
        for (object, class) in origins.objects.clone() {
            let index = *of_class.entry(origins.root(class)).or_insert_with(|| {
                let (size, objects, chunks, atomics) = Default::default();
                regions.push(Region { space: space(object), size, objects, chunks, atomics, arrays: 0..0 });
                regions.len() - 1
            });
            regions[index].objects.push(object);
        }
        let (arrays, places) = Default::default();
        let mut this = Regions { origins, regions, arrays, places, of_class, follows_stored_pointers: false };
        for access in accesses {
            this.follows_stored_pointers |= this.origins.of[access.pointer].stored;
            for destination in this.destinations(access.pointer, !access.is_atomic) {
                let Destination::Region(index) = destination else { continue };
                let region = &mut this.regions[index];
                for ty in access.chunks(false) {
                    if !region.chunks.contains(&ty) {
                        region.chunks.push(ty);
                    }
                }
                if access.is_atomic && !region.atomics.contains(&access.ty) {
                    region.atomics.push(access.ty);
                }
            }
        }
        this
    }

    /// Where a pointer may lead. Global memory comes last.
    pub fn destinations(&mut self, pointer: Value, with_private: bool) -> Vec<Destination> {
        let Origin { global, local, private, .. } = self.origins.of[pointer];
        let classes = local.into_iter().chain(private.filter(|_| with_private));
        let regions = classes.filter_map(|class| self.of_class.get(&self.origins.root(class)).copied());
        regions.map(Destination::Region).chain(global.then_some(Destination::Global)).collect()
    }

    /// The array through which a chunk of a region is accessed.
    pub fn array(&self, region: usize, chunk: Type) -> usize {
        let mut arrays = self.regions[region].arrays.clone();
        let first = arrays.start;
        arrays.find(|&array| self.arrays[array].element == chunk).unwrap_or(first)
    }

    fn lay_out(&mut self, context: Context<'_>, code: &Code, index: usize, align: u32) -> Result<(), Error> {
        let region = &mut self.regions[index];
        let mut fixed = Vec::new();
        for &object in &region.objects {
            let mut add_dynamic = |dynamic: Dynamic| {
                self.places.insert(object, (index, Position::Dynamic(region.size.dynamic.len())));
                region.size.dynamic.push(dynamic);
            };
            match object {
                Object::Slot(slot) => fixed.push((object, code.slots[slot].bytes, code.slots[slot].align)),
                Object::Variable(id) => {
                    let variable = context.variables.get(id);
                    fixed.push((object, variable.bytes, variable.align));
                }
                Object::LocalArg(arg) => add_dynamic(Dynamic::Arg(arg)),
                Object::Scratch => add_dynamic(Dynamic::Scratch),
                Object::Lock => fixed.push((object, 4, 4)),
            }
        }
        fixed.sort_by_key(|&(.., align)| std::cmp::Reverse(align));
        let (limit, name) =
            if region.space == Space::Local { (MAX_LOCAL_BYTES, "local") } else { (MAX_PRIVATE_BYTES, "private") };
        for (object, bytes, align) in fixed {
            let start = region.size.fixed.next_multiple_of(align.into());
            region.size.fixed = start.saturating_add(bytes);
            if region.size.fixed > limit {
                return Err(Error(format!("its {name} variables take more than {limit} bytes")));
            }
            self.places.insert(object, (index, Position::Fixed(start)));
        }
        region.size.align = align;
        Ok(())
    }

    fn choose_arrays(&mut self, index: usize, aliases: bool) -> Result<(), Error> {
        let region = &mut self.regions[index];
        let (storage, elements) = match region.space {
            Space::Local if aliases => (Storage::Aliased, region.chunks.clone()),
            Space::Local => (Storage::Local, vec![region.element()?]),
            _ => (Storage::Private, vec![region.element()?]),
        };
        region.arrays = self.arrays.len()..self.arrays.len() + elements.len();
        self.arrays.extend(elements.into_iter().map(|element| Array { storage, element, size: region.size.clone() }));
        Ok(())
    }
}

fn space(object: Object) -> Space {
    if let Object::Slot(_) = object { Space::Private } else { Space::Local }
}

impl Region {
    /// A type as which every chunk can be accessed whole.
    fn common_type(&self) -> Option<Type> {
        let shape = |ty: Type| int_like(ty).with_lanes(ty.lanes);
        match self.chunks[..] {
            [] => Some(Type::I32),
            [only] => Some(only),
            [first, ..] => self.chunks.iter().all(|&ty| shape(ty) == shape(first)).then(|| shape(first)),
        }
    }

    /// Whether no one array serves well. An atomic on a float cannot work on an array of integers at all.
    fn needs_views(&self) -> bool {
        self.common_type().is_none_or(|common| self.atomics.iter().any(|&ty| ty != common))
    }

    /// The element of an array that serves every access.
    fn element(&self) -> Result<Type, Error> {
        if let Some(ty) = self.common_type() {
            return Ok(ty);
        }
        let narrowest = self.chunks.iter().map(|ty| ty.lane()).min_by_key(|ty| ty.bits()).unwrap_or(Type::I32);
        match self.atomics[..] {
            [] if self.chunks.iter().all(|ty| ty.lane() == narrowest) => Ok(narrowest),
            // A narrow store to a word reads it too, which only private memory allows without an atomic.
            [] if self.space == Space::Private => Ok(int_of_bytes(narrowest.bytes().max(4))),
            [] => Ok(int_like(narrowest)),
            [only] => Ok(only),
            _ => Err(Error("this device cannot do both 32- and 64-bit atomics on one local variable".to_owned())),
        }
    }
}

//! Which of the program's objects the file has, and whether a replay would hold the same contents in them.
//!
//! Objects are held weakly and keyed by address. A weak reference keeps that address from being reused.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::Path;
use std::sync::{Arc, Weak};

use clutch_capture_format::{self as file, Data, Id, Object, Span, Step};
use clutch_compiler::Stage;
use clutch_compiler::abi::ImageShape;
use clutch_vulkan::{Extent, Layout};

use super::describe::{self, Sharing};
use super::elements::Elements;
use super::store::Store;
use crate::runtime::command::Execution;
use crate::runtime::memory::{Kind, Mem};
use crate::runtime::program::recipe::{Input, Recipe};
use crate::runtime::storage::{Corner, External, Region, Slot, Storage};

/// Released objects are looked for once this much memory has been created since the last time, and a page more for
/// each object that must be looked at.
const SWEEP_BYTES: u64 = 16 << 20;
const SWEEP_BYTES_PER_OBJECT: u64 = 4096;

pub struct Stored {
    storage: Weak<Storage>,
    /// Sorts storages by age, so that two captures of one run name them alike.
    serial: u64,
    /// Or why no replay can make it.
    object: Result<Object, &'static str>,
    /// For a smaller level of a mipmapped image, the storage of the first, and its own number.
    level: Option<(Arc<Storage>, u32)>,
    id: Option<Id>,
    /// The offset and size of the object in an imported buffer. What lies around it is not the program's to give.
    window: Option<(u64, u64)>,
    /// The value of [`Objects::epoch`] for which a replay has the right contents.
    epoch: Option<u64>,
    pub sharing: Sharing,
    /// The contents that the file gave last, if it is shared always.
    pub last_seen: Option<Data>,
    pub elements: Elements,
}

/// An object over part of a storage, or over all of it in another format.
struct View {
    mem: Weak<Mem>,
    base: Id,
    /// The object itself, after the sub-buffer that it may need.
    ids: Vec<Id>,
}

pub struct Objects {
    pub store: Store,
    storages: BTreeMap<usize, Stored>,
    views: HashMap<usize, View>,
    programs: HashMap<usize, (Weak<Recipe>, Id)>,
    /// The programs that were built before the first frame that is wanted.
    early_programs: Vec<Weak<Recipe>>,
    serials: u64,
    ids: u64,
    /// Counts the commands that were left out of the file.
    epoch: u64,
    /// For each context and device, how far its addresses have been brought in during this epoch.
    address_cursors: HashMap<(usize, Slot), u64>,
    /// By serial.
    host_allocations: BTreeMap<u64, Weak<Storage>>,
    added_since_sweep: usize,
    bytes_since_sweep: u64,
}

fn key<T>(object: &Arc<T>) -> usize {
    Arc::as_ptr(object).addr()
}

impl Objects {
    pub fn new(path: &Path) -> io::Result<Self> {
        Ok(Self {
            store: Store::new(path)?,
            storages: BTreeMap::new(),
            views: HashMap::new(),
            programs: HashMap::new(),
            early_programs: Vec::new(),
            serials: 0,
            ids: 0,
            epoch: 0,
            address_cursors: HashMap::new(),
            host_allocations: BTreeMap::new(),
            added_since_sweep: 0,
            bytes_since_sweep: 0,
        })
    }

    /// Takes note of a new memory object.
    pub fn register(&mut self, mem: &Mem) -> Sharing {
        let is_new = !self.storages.contains_key(&key(&mem.storage));
        for (number, level) in (1..).zip(mem.smaller_levels()) {
            let is_own = is_new && !self.storages.contains_key(&key(&level.storage));
            self.register(level);
            if is_own {
                self.stored(&level.storage).level = Some((mem.storage.clone(), number));
            }
        }
        let stored = self.stored(&mem.storage);
        if is_new {
            stored.sharing = describe::sharing(mem);
            stored.elements.set(0..u64::MAX, describe::element(mem));
            if let Some(object) = describe::storage_of(mem) {
                stored.object = object;
            }
            if mem.storage.external.is_some() && mem.storage.is_buffer() {
                stored.window = Some((mem.offset, mem.bytes.min(mem.storage.whole().1.bytes() - mem.offset)));
            }
        }
        stored.sharing
    }

    /// Takes note of a program that the set-up has if it still lives then.
    pub fn register_program(&mut self, recipe: &Arc<Recipe>) {
        self.added_since_sweep += 1;
        self.early_programs.push(Arc::downgrade(recipe));
    }

    pub fn stored(&mut self, storage: &Arc<Storage>) -> &mut Stored {
        self.storages.entry(key(storage)).or_insert_with(|| {
            let bytes = storage.model().whole().1.bytes();
            self.serials += 1;
            self.added_since_sweep += 1;
            self.bytes_since_sweep += bytes;
            Stored {
                storage: Arc::downgrade(storage),
                serial: self.serials,
                object: Ok(Object::Buffer { bytes, address: None }),
                level: None,
                id: None,
                window: None,
                epoch: None,
                // An object over the storage may tell otherwise, but unified shared memory has none.
                sharing: match storage.external {
                    Some(External::Unannounced) => Sharing::Always,
                    _ => Sharing::Nobody,
                },
                last_seen: None,
                elements: Elements::default(),
            }
        })
    }

    /// All that the file has of a storage, as a box.
    pub fn whole(&mut self, storage: &Arc<Storage>) -> (Region, Extent) {
        let (region, extent) = storage.whole();
        let Some((offset, bytes)) = self.stored(storage).window else { return (region, extent) };
        (
            Region { corner: Corner::Bytes(Layout::packed(offset, Extent::linear(bytes))), ..region },
            Extent::linear(bytes),
        )
    }

    /// Where the file's object starts in a storage.
    fn start(&mut self, storage: &Arc<Storage>) -> u64 {
        self.stored(storage).window.map_or(0, |(offset, _)| offset)
    }

    /// A box in the file, where its storage has the present contents.
    pub fn span(&mut self, region: &Region, extent: Extent) -> io::Result<Span> {
        Ok(describe::span(self.storage(&region.storage)?, self.start(&region.storage), region, extent))
    }

    /// A box in the file, for a step that leaves its storage with the present contents.
    pub fn span_to_set(&mut self, region: &Region, extent: Extent) -> io::Result<Span> {
        self.stored(&region.storage).epoch = Some(self.epoch);
        Ok(describe::span(self.create_storage(&region.storage)?, self.start(&region.storage), region, extent))
    }

    /// Notes that a command runs of which the file knows nothing.
    pub fn outdate_contents(&mut self) {
        self.epoch += 1;
        self.address_cursors.clear();
    }

    fn create(&mut self, object: Result<Object, &str>) -> io::Result<Id> {
        self.ids += 1;
        let id = Id(self.ids);
        self.store.writer.step(&object.map_or_else(|why| Step::Gap(why.into()), |object| Step::Create(id, object)))?;
        Ok(id)
    }

    /// The storage in the file, whatever its contents there.
    fn create_storage(&mut self, storage: &Arc<Storage>) -> io::Result<Id> {
        if let Some(id) = self.stored(storage).id {
            return Ok(id);
        }
        let object = match self.stored(storage).level.clone() {
            Some((first, level)) => Ok(Object::Level { parent: self.create_storage(&first)?, level }),
            None => self.stored(storage).object.clone(),
        };
        let id = self.create(object)?;
        Ok(*self.stored(storage).id.insert(id))
    }

    /// The storage in the file, with its present contents.
    pub fn storage(&mut self, storage: &Arc<Storage>) -> io::Result<Id> {
        let (id, epoch) = (self.create_storage(storage)?, Some(self.epoch));
        let stored = self.stored(storage);
        let is_current = std::mem::replace(&mut stored.epoch, epoch) == epoch;
        let may_change = stored.sharing == Sharing::Always || storage.has_unseen_uses();
        // Only kernels can fill a pipe.
        if (is_current && !may_change) || matches!(stored.object, Ok(Object::Pipe { .. }) | Err(_)) {
            return Ok(id);
        }
        let (region, extent) = self.whole(storage);
        let data = self.store.device(&region, extent)?;
        if may_change && self.stored(storage).last_seen.replace(data.clone()).as_ref() == Some(&data) && is_current {
            return Ok(id);
        }
        let span = self.span_to_set(&region, extent)?;
        self.store.writer.step(&Step::Restore(span, data)).map(|()| id)
    }

    /// The object in the file that a kernel gets for `mem`.
    pub fn mem(&mut self, mem: &Arc<Mem>) -> io::Result<Id> {
        let base = self.storage(&mem.storage)?;
        // A level of a GL texture has one storage, however often it is shared.
        let mut is_whole = self.stored(&mem.storage).level.is_none();
        for level in mem.smaller_levels() {
            self.storage(&level.storage)?;
            is_whole &=
                self.stored(&level.storage).level.as_ref().is_some_and(|(first, _)| key(first) == key(&mem.storage));
        }
        if !is_whole {
            return self.create(Err("it shares a GL texture both by single levels and whole"));
        }
        if let Some(view) = self.views.get(&key(mem)).filter(|view| view.base == base) {
            return Ok(*view.ids.last().unwrap_or(&base));
        }
        let mut ids = Vec::new();
        let offset = mem.offset - self.start(&mem.storage);
        if offset > 0 || (mem.image().is_none() && mem.bytes < self.whole(&mem.storage).1.bytes()) {
            ids.push(self.create(Ok(Object::SubBuffer { parent: base, offset, bytes: mem.bytes }))?);
        }
        if let Kind::Image(image) = &mem.kind
            && (mem.storage.is_buffer() || mem.parent.is_some())
        {
            let is_pitched = mem.storage.is_buffer() && image.shape == ImageShape::D2;
            let parent = Some((*ids.last().unwrap_or(&base), if is_pitched { image.layout.row_pitch } else { 0 }));
            let object = match image.shape {
                ImageShape::D2 | ImageShape::D1Buffer => {
                    Ok(Object::Image(file::Image { parent, ..describe::image(mem, image) }))
                }
                _ => Err("it uses an imported linear image that is not 2D, and that the device could only copy"),
            };
            ids.push(self.create(object)?);
        }
        let Some(&id) = ids.last() else { return Ok(base) };
        self.added_since_sweep += 1;
        let outdated = self.views.insert(key(mem), View { mem: Arc::downgrade(mem), base, ids });
        self.destroy(outdated.into_iter().flat_map(|view| view.ids).collect()).map(|()| id)
    }

    pub fn program(&mut self, recipe: &Arc<Recipe>) -> io::Result<Id> {
        // Libraries may nest deeply, so the inputs are followed by a list.
        let mut waiting = vec![recipe];
        while let Some(&next) = waiting.last() {
            let id = |recipe: &Arc<Recipe>| self.programs.get(&key(recipe)).map(|(_, id)| *id);
            if id(next).is_some() {
                waiting.pop();
                continue;
            }
            let writer = &mut self.store.writer;
            let input = match &next.input {
                Input::Source(text) => file::Input::Source(writer.data(text)?),
                Input::Binary(bytes) => file::Input::Binary(writer.data(bytes)?),
                Input::Il { module, constants } => {
                    file::Input::Il { module: writer.data(module)?, constants: constants.clone() }
                }
                Input::Programs(inputs) => match inputs.iter().map(id).collect() {
                    Some(ids) => file::Input::Programs(ids),
                    None => {
                        waiting.extend(inputs);
                        continue;
                    }
                },
            };
            let stage = match next.stage {
                Some(Stage::Build) => file::Stage::Build,
                Some(Stage::Compile) => file::Stage::Compile,
                Some(Stage::Link) => file::Stage::Link,
                None => file::Stage::Given,
            };
            let id = self.create(Ok(Object::Program(file::Program { input, stage, options: next.options.clone() })))?;
            self.added_since_sweep += 1;
            self.programs.insert(key(next), (Arc::downgrade(next), id));
        }
        Ok(self.programs[&key(recipe)].1)
    }

    /// Brings in every live program, and every storage that no other API shares. Those come with their next use.
    pub fn bring_all(&mut self) -> io::Result<()> {
        for recipe in std::mem::take(&mut self.early_programs).iter().filter_map(Weak::upgrade) {
            self.program(&recipe)?;
        }
        let own = self.storages.values().filter(|stored| stored.sharing == Sharing::Nobody);
        let by_age: BTreeMap<_, _> =
            own.filter_map(|stored| Some((stored.serial, stored.storage.upgrade()?))).collect();
        by_age.values().try_for_each(|storage| self.storage(storage).map(drop))
    }

    /// Brings in the storages whose addresses the program knows. Any data may point into them, and any kernel may
    /// follow such a pointer.
    pub fn bring_addressed(&mut self, on: &Execution<'_>) -> io::Result<()> {
        // A new context at an old one's address has only later serials, so it can take the cursor over.
        let cursor = self.address_cursors.entry((key(on.context), on.slot)).or_default();
        let published = on.context.addresses.published_since(on.slot, cursor);
        for (start, storage) in &published {
            let stored = self.stored(storage);
            if let Ok(Object::Buffer { address: address @ None, .. }) = &mut stored.object {
                // A replay makes such a buffer another way.
                (*address, stored.epoch) = (Some(*start), None);
                let plain = stored.id.take();
                self.destroy(plain.into_iter().collect())?;
            }
            self.create_storage(storage)?;
            if let &mut Stored { sharing: Sharing::Always, serial, .. } = self.stored(storage) {
                self.host_allocations.insert(serial, Arc::downgrade(storage));
            }
        }
        published.iter().try_for_each(|(_, storage)| self.storage(storage).map(drop))
    }

    /// The live storages that have addresses, and that the host can change at any time.
    pub fn host_allocations(&mut self) -> Vec<Arc<Storage>> {
        self.host_allocations.retain(|_, storage| storage.strong_count() > 0);
        self.host_allocations.values().filter_map(Weak::upgrade).collect()
    }

    /// Tells the file of the objects that are gone. It looks seldom enough that each object costs constant time.
    pub fn sweep(&mut self) -> io::Result<()> {
        let known = self.storages.len() + self.views.len() + self.programs.len() + self.early_programs.len();
        let due_bytes = SWEEP_BYTES + known as u64 * SWEEP_BYTES_PER_OBJECT;
        if self.added_since_sweep * 8 <= known && self.bytes_since_sweep < due_bytes {
            return Ok(());
        }
        (self.added_since_sweep, self.bytes_since_sweep) = (0, 0);
        self.early_programs.retain(|recipe| recipe.strong_count() > 0);
        let storages = self.storages.extract_if(.., |_, stored| stored.storage.strong_count() == 0);
        let mut gone: Vec<_> = storages.filter_map(|(_, stored)| stored.id).collect();
        gone.extend(self.views.extract_if(|_, view| view.mem.strong_count() == 0).flat_map(|(_, view)| view.ids));
        gone.extend(self.programs.extract_if(|_, (recipe, _)| recipe.strong_count() == 0).map(|(_, (_, id))| id));
        self.destroy(gone)
    }

    /// The newest goes first, and so before what it was made from.
    fn destroy(&mut self, mut ids: Vec<Id>) -> io::Result<()> {
        ids.sort();
        ids.into_iter().rev().try_for_each(|id| self.store.writer.step(&Step::Destroy(id)))
    }
}

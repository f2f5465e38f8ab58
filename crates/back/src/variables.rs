//! The variables of the program and of the library under one numbering, and their places in the program's data.

use clutch_ir::abi::ProgramData;
use clutch_ir::{EntityRef, Global, GlobalId, Module, PrimaryMap, Space};

use crate::Error;
use crate::code::{Unit, generous_align};

const MAX_DATA_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy)]
pub struct Variable {
    pub space: Space,
    pub bytes: u64,
    pub align: u32,
    /// Where in the program's data a global or constant variable lies, if it is used.
    pub offset: Option<u64>,
}

pub struct Variables {
    all: PrimaryMap<GlobalId, Variable>,
    first_in_library: usize,
    pub data: ProgramData,
}

impl Variables {
    /// Lays out the program's global variables, the `used` constants, and whatever those point to.
    pub fn new(program: &Module, library: &Module, used: Vec<(Unit, GlobalId)>) -> Result<Variables, Error> {
        let describe = |g: &Global| Variable {
            space: g.space,
            bytes: g.bytes,
            align: generous_align(g.bytes, g.align),
            offset: None,
        };
        let mut variables = Variables {
            all: program.globals.values().chain(library.globals.values()).map(describe).collect(),
            first_in_library: program.globals.len(),
            data: ProgramData::default(),
        };
        let global = |unit: Unit, id: GlobalId| &(if unit == Unit::Program { program } else { library }).globals[id];
        let writable = program.globals.iter().filter(|(_, g)| g.space == Space::Global && g.initializer.is_some());
        let mut wanted: Vec<_> = writable.map(|(id, _)| (Unit::Program, id)).chain(used).collect();
        let mut placed = Vec::new();
        let mut next = 0;
        while let Some(&(unit, id)) = wanted.get(next) {
            next += 1;
            let (global, id) = (global(unit, id), variables.id(unit, id));
            let undefined = || Error(format!("the variable '{}' is declared but not defined", global.name));
            let initializer = global.initializer.as_ref().ok_or_else(undefined)?;
            if global.space != Space::Local && variables.all[id].offset.is_none() {
                placed.push((unit, variables.place(id, &initializer.bytes)?, initializer));
                wanted.extend(initializer.relocations.iter().map(|relocation| (unit, relocation.target)));
            }
        }
        for (unit, start, initializer) in placed {
            for relocation in &initializer.relocations {
                let target = variables.all[variables.id(unit, relocation.target)].offset.unwrap_or_default();
                let at = start + relocation.offset;
                let pointer = target.wrapping_add_signed(relocation.addend).to_le_bytes();
                variables.data.bytes[at as usize..][..8].copy_from_slice(&pointer);
                variables.data.relocations.push(at);
            }
        }
        variables.data.relocations.sort_unstable();
        Ok(variables)
    }

    fn place(&mut self, id: GlobalId, initial: &[u8]) -> Result<u64, Error> {
        let variable = &mut self.all[id];
        let start = (self.data.bytes.len() as u64).next_multiple_of(variable.align.into());
        let end = start.saturating_add(variable.bytes.max(1));
        if end > MAX_DATA_BYTES {
            return Err(Error(format!("the program's variables take more than {MAX_DATA_BYTES} bytes")));
        }
        self.data.bytes.resize(end as usize, 0);
        self.data.bytes[start as usize..][..initial.len()].copy_from_slice(initial);
        if variable.space == Space::Global {
            self.data.global_bytes += variable.bytes;
        }
        variable.offset = Some(start);
        Ok(start)
    }

    /// The number that the back end gives a variable of the program or of the library.
    pub fn id(&self, unit: Unit, id: GlobalId) -> GlobalId {
        GlobalId::new(id.index() + if unit == Unit::Library { self.first_in_library } else { 0 })
    }

    pub fn get(&self, id: GlobalId) -> Variable {
        self.all[id]
    }

    /// Up to 8 bytes of a variable, if they never change and are not part of an address.
    pub fn read(&self, id: GlobalId, offset: u64, bytes: u64) -> Option<u64> {
        let variable = self.all[id];
        if variable.space != Space::Constant || offset.checked_add(bytes)? > variable.bytes {
            return None;
        }
        let start = variable.offset? + offset;
        let pointers = &self.data.relocations;
        if pointers.get(pointers.partition_point(|&at| at + 8 <= start)).is_some_and(|&at| at < start + bytes) {
            return None;
        }
        let bytes = &self.data.bytes[start as usize..][..bytes as usize];
        Some(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }
}

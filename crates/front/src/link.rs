//! Joins modules. Calls of built-in functions stay open for the back end.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use clutch_ir::{EntityRef, FuncId, Function, Global, GlobalId, Linkage, Module, Op, PrimaryMap, SecondaryMap};

use crate::{Binary, BinaryKind, Built, Failure, Options};

/// Links objects and libraries into a library or an executable, as `options` say.
pub fn link(inputs: &[&Binary], options: &Options) -> Result<Built, Failure> {
    let kind = if options.create_library { BinaryKind::Library } else { BinaryKind::Executable };
    // A build has logged its notes when it compiled.
    let log = if options.stage == crate::Stage::Link { options.notes.clone() } else { String::new() };
    let binary = match inputs {
        [only] => only.with_kind(kind),
        _ => Binary::new(kind, merge(inputs.iter().map(|input| Module::clone(input.module())))?)?,
    };
    let pruned = (kind == BinaryKind::Executable).then(|| without_unused_code(binary.module())).flatten();
    let binary = pruned.map_or(Ok(binary), |module| Binary::new(kind, module))?;
    let undefined = binary.module().globals.values().find(|global| global.initializer.is_none());
    match undefined.filter(|_| kind == BinaryKind::Executable) {
        Some(global) => Err(Failure::error(format_args!("the variable '{}' is never defined", global.name))),
        None => Ok(Built { binary, log }),
    }
}

/// The module with only the bodies that its kernels and constructors reach, if it has others. Programs include whole
/// libraries of functions, and then store and load the executable on each run.
fn without_unused_code(module: &Module) -> Option<Module> {
    let kernels = module.functions.iter().filter(|(_, function)| function.kernel.is_some()).map(|(id, _)| id);
    let mut pending: Vec<FuncId> = kernels.chain(module.constructors.iter().copied()).collect();
    let mut is_used = SecondaryMap::<FuncId, bool>::new();
    while let Some(id) = pending.pop() {
        if let (false, Some(body)) = (std::mem::replace(&mut is_used[id], true), &module.functions[id].body) {
            let ops = body.blocks.values().flat_map(|block| &block.insts).map(|&value| body.values[value].op);
            pending.extend(ops.filter_map(|op| op.without_call::<()>().err()));
        }
    }
    module.functions.iter().find(|&(id, function)| function.is_defined() && !is_used[id])?;
    let kept = module
        .functions
        .iter()
        .map(|(id, function)| if is_used[id] { function.clone() } else { function.declaration() });
    Some(Module {
        functions: kept.collect(),
        globals: module.globals.clone(),
        constructors: module.constructors.clone(),
    })
}

pub(crate) fn merge(modules: impl IntoIterator<Item = Module>) -> Result<Module, Failure> {
    let (mut functions, mut globals) = (Table::<FuncId, Function>::default(), Table::<GlobalId, Global>::default());
    let mut constructors = Vec::new();
    for module in modules {
        let function_ids = functions.enter(module.functions.values())?;
        let global_ids = globals.enter(module.globals.values())?;
        for (id, mut function) in module.functions {
            for inst in function.body.iter_mut().flat_map(|body| body.values.values_mut()) {
                // An instruction that lies in no block may name anything, and is never looked at.
                match &mut inst.op {
                    Op::Call(callee) => *callee = *function_ids.get(callee.index()).unwrap_or(callee),
                    Op::Global(global) => *global = global_ids[global.index()],
                    _ => {}
                }
            }
            functions.offer(function_ids[id.index()], function)?;
        }
        for (id, mut global) in module.globals {
            for relocation in global.initializer.iter_mut().flat_map(|initializer| &mut initializer.relocations) {
                relocation.target = global_ids[relocation.target.index()];
            }
            globals.offer(global_ids[id.index()], global)?;
        }
        constructors.extend(module.constructors.iter().map(|id| function_ids[id.index()]));
    }
    Ok(Module { functions: functions.symbols, globals: globals.symbols, constructors })
}

/// A function or a variable.
trait Symbol: Sized {
    fn name(&self) -> &str;
    fn linkage(&self) -> Linkage;
    fn is_defined(&self) -> bool;
    fn declaration(&self) -> Self;
    /// Whether code that was compiled against one can use the other.
    fn agrees_with(&self, other: &Self) -> bool;
}

impl Symbol for Function {
    fn name(&self) -> &str {
        &self.name
    }

    fn linkage(&self) -> Linkage {
        self.linkage
    }

    fn is_defined(&self) -> bool {
        self.body.is_some()
    }

    fn declaration(&self) -> Function {
        Function { name: self.name.clone(), params: self.params.clone(), kernel: None, body: None, ..*self }
    }

    fn agrees_with(&self, other: &Function) -> bool {
        self.params == other.params && self.result == other.result
    }
}

impl Symbol for Global {
    fn name(&self) -> &str {
        &self.name
    }

    fn linkage(&self) -> Linkage {
        self.linkage
    }

    fn is_defined(&self) -> bool {
        self.initializer.is_some()
    }

    fn declaration(&self) -> Global {
        Global { name: self.name.clone(), initializer: None, ..*self }
    }

    fn agrees_with(&self, other: &Global) -> bool {
        self.space == other.space
    }
}

/// The symbols of one kind in the linked module.
struct Table<Id: EntityRef, S> {
    symbols: PrimaryMap<Id, S>,
    exported: HashMap<String, Id>,
}

impl<Id: EntityRef, S> Default for Table<Id, S> {
    fn default() -> Self {
        Table { symbols: PrimaryMap::new(), exported: HashMap::new() }
    }
}

impl<Id: EntityRef, S: Symbol> Table<Id, S> {
    /// Gives each of a module's symbols its id in the linked module.
    fn enter<'a>(&mut self, symbols: impl Iterator<Item = &'a S>) -> Result<Vec<Id>, Failure>
    where
        S: 'a,
    {
        let enter = |symbol: &S| {
            if symbol.linkage() == Linkage::Internal {
                return Ok(self.symbols.push(symbol.declaration()));
            }
            match self.exported.entry(symbol.name().to_owned()) {
                Entry::Vacant(entry) => Ok(*entry.insert(self.symbols.push(symbol.declaration()))),
                Entry::Occupied(entry) if self.symbols[*entry.get()].agrees_with(symbol) => Ok(*entry.get()),
                Entry::Occupied(_) => Err(Failure::error(format_args!("'{}' has conflicting types", symbol.name()))),
            }
        };
        symbols.map(enter).collect()
    }

    /// Keeps `symbol` if it is the best definition so far.
    fn offer(&mut self, id: Id, symbol: S) -> Result<(), Failure> {
        let known = &mut self.symbols[id];
        if !symbol.is_defined() || (known.is_defined() && symbol.linkage() == Linkage::Weak) {
            return Ok(());
        }
        if known.is_defined() && known.linkage() != Linkage::Weak {
            return Err(Failure::error(format_args!("'{}' is defined more than once", symbol.name())));
        }
        *known = symbol;
        Ok(())
    }
}

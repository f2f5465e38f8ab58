//! Reads a module's functions and variables.

use clutch_ir as ir;

use super::codes::Linkage;
use super::handles::{Module, Value};
use super::symbols::Symbols;
use super::{function, kernel};
use crate::builder::Unit;
use crate::{Failure, Options};

pub fn read(module: &Module, options: &Options) -> std::result::Result<ir::Module, Failure> {
    let mut unit = Unit::new(options);
    let mut symbols = Symbols::new(module);
    let within = |symbol: Value<'_>, cause| Failure::error(format_args!("in '{}': {cause}", symbol.name()));
    let (mut constructors, mut variables) = (Vec::new(), Vec::new());
    for global in module.globals() {
        match global.initializer() {
            Some(list) if global.name() == "llvm.global_ctors" => constructors = list_constructors(list),
            Some(value) if global.linkage() != Linkage::Appending => {
                variables.push((global, value));
                symbols.global(&mut unit, global).map_err(|cause| within(global, cause))?;
            }
            _ => {}
        }
    }
    // All are declared by now, so one's fault is not laid on another that points to it.
    for (global, value) in variables {
        symbols.define_global(&mut unit, global, value).map_err(|cause| within(global, cause))?;
    }
    for function in module.functions().filter(|function| !function.is_declaration()) {
        // Clang makes constructors kernels, but they are not the application's to launch.
        let is_kernel = function.is_kernel() && !constructors.contains(&function);
        let mut define = || {
            let id = symbols.function(&mut unit, function)?;
            let body = function::read(&mut symbols, &mut unit, function, id)?;
            let defined = &mut unit.module.functions[id];
            defined.kernel = is_kernel.then(|| kernel::describe(module, function, options)).transpose()?;
            defined.body = Some(body);
            Ok(())
        };
        define().map_err(|cause: String| within(function, cause))?;
    }
    unit.module.constructors =
        constructors.iter().filter_map(|function| symbols.functions.get(function)).copied().collect();
    Ok(unit.module)
}

/// The functions of a list of `{ priority, function, data }`, in the order in which they run.
fn list_constructors(list: Value<'_>) -> Vec<Value<'_>> {
    let entries = (0..).map_while(|index| list.constant_element(index));
    let mut entries: Vec<_> =
        entries.filter_map(|entry| Some((entry.constant_element(0)?.integer(), entry.constant_element(1)?))).collect();
    entries.sort_by_key(|(priority, _)| *priority);
    entries.into_iter().map(|(_, function)| function).collect()
}

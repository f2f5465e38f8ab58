//! Describes a kernel's arguments and attributes, from its signature and the metadata that clang gives it.

use clutch_ir::abi::{Arg, ArgInfo, ArgKind, Kernel};
use clutch_ir::{KernelInfo, Space};

use super::handles::{Module, Shape, Type, Value};
use super::{Result, types, unsupported};
use crate::mangle::{self, Sign};
use crate::{Options, opaque};

pub fn describe(module: &Module, kernel: Value<'_>, options: &Options) -> Result<KernelInfo> {
    let [names, type_names, base_type_names, qualifiers] =
        ["kernel_arg_name", "kernel_arg_type", "kernel_arg_base_type", "kernel_arg_type_qual"]
            .map(|name| module.metadata(kernel, name).unwrap_or_default());
    let arg = |(index, parameter): (usize, Value<'_>)| {
        let text = |list: &[Value<'_>]| list.get(index).map(|item| item.string()).unwrap_or_default();
        let has = |qualifier| text(&qualifiers).split(' ').any(|word| word == qualifier);
        let info = ArgInfo {
            name: text(&names),
            type_name: text(&type_names),
            base_type_name: text(&base_type_names),
            is_const: has("const"),
            is_restrict: has("restrict"),
            is_volatile: has("volatile"),
        };
        let ty = kernel.by_value(index).map_or(parameter.ty(), |(ty, _)| ty);
        Ok(Arg { kind: kind(module, ty)?, info: Some(info) })
    };
    let args = kernel.parameters().enumerate().map(arg).collect::<Result<_>>()?;

    let size = |name| match module.metadata(kernel, name)?[..] {
        [x, y, z] => Some([x, y, z].map(|size| size.integer() as u32)),
        _ => None,
    };
    let mut attributes = Vec::new();
    for name in ["reqd_work_group_size", "work_group_size_hint"] {
        attributes.extend(size(name).map(|[x, y, z]| format!("{name}({x},{y},{z})")));
    }
    if let Some(&[example, is_signed]) = module.metadata(kernel, "vec_type_hint").as_deref() {
        let sign = if is_signed.integer() == 0 { Sign::Unsigned } else { Sign::Signed };
        attributes.push(format!("vec_type_hint({})", mangle::type_name(types::single(example.ty())?, sign)));
    }
    if let Some(&[size]) = module.metadata(kernel, Kernel::SUB_GROUP_SIZE).as_deref() {
        attributes.push(format!("{}({})", Kernel::SUB_GROUP_SIZE, size.integer()));
    }
    Ok(KernelInfo {
        args,
        attributes: attributes.join(" "),
        required_work_group_size: size("reqd_work_group_size"),
        uniform_work_groups: options.uniform_work_groups || options.language.version < 200,
    })
}

fn kind(module: &Module, ty: Type<'_>) -> Result<ArgKind> {
    let kind = match ty.shape() {
        Shape::Pointer(number) => match types::space(number)? {
            Space::Global => Some(ArgKind::Global { read_only: false }),
            Space::Constant => Some(ArgKind::Constant),
            Space::Local => Some(ArgKind::Local),
            Space::Private | Space::Generic => None,
        },
        Shape::Opaque => opaque_kind(&ty.to_string()),
        _ => u32::try_from(module.size_of(ty)).ok().map(|bytes| ArgKind::Value { bytes }),
    };
    kind.map_or_else(|| unsupported(format_args!("a kernel argument of type {ty}")), Ok)
}

/// Reads a type such as `target("spirv.Image", void, 1, 0, 0, 0, 0, 0, 0)`, whose numbers are SPIR-V's operands.
/// LLVM's C API shows them only from version 19.
fn opaque_kind(text: &str) -> Option<ArgKind> {
    let name = text.split('"').nth(1)?;
    let numbers: Vec<u32> = text.trim_end_matches(')').split(", ").filter_map(|word| word.parse().ok()).collect();
    match (name, &numbers[..]) {
        ("spirv.Sampler", _) => Some(ArgKind::Sampler),
        ("spirv.Pipe", &[code]) => opaque::pipe(code),
        ("spirv.Image", _) => opaque::image(&numbers),
        _ => None,
    }
}

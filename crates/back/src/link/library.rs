//! Finds the definition of a built-in function.
//!
//! The library defines a pointer overload once for all address spaces, and an element-wise function for scalars alone.

use clutch_ir::{Archive, Body, Cast, FloatOp, FuncId, Function, Inst, Linkage, Math, Op, Type};
use rustc_hash::FxHashMap;

use super::mangling::{self, Param};
use crate::Error;
use crate::code::Primitive;

const PREFIX: &str = "__clutch_";

/// The built-in library, indexed by name.
pub struct Library {
    pub(super) archive: Archive<'static>,
    overloads: FxHashMap<String, Vec<FuncId>>,
}

/// How a call to a built-in is carried out.
#[derive(Clone)]
pub enum Builtin {
    Primitive(Primitive),
    Whole(FuncId),
    /// A call for each lane of the result. A pointer argument advances by its stride.
    Lanes {
        function: FuncId,
        strides: Vec<u64>,
    },
}

/// An operator of the program for which Vulkan's instruction is too loose.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operator {
    /// Vulkan's is accurate over only part of the range.
    Divide(Type),
    /// Drivers go by way of float, and so round twice.
    DoubleToHalf,
}

impl Operator {
    pub fn of(body: &Body, inst: &Inst) -> Option<Operator> {
        match (inst.op, inst.ty.lane()) {
            // No option lets a double division be less than correctly rounded.
            (Op::Float { op: FloatOp::Div, relaxed }, ty) if !relaxed || ty == Type::F64 => Some(Operator::Divide(ty)),
            (Op::Cast(Cast::Float), Type::F16) if body.ty(inst.args[0]).lane() == Type::F64 => {
                Some(Operator::DoubleToHalf)
            }
            _ => None,
        }
    }
}

impl Library {
    /// Opens what [`Archive::encode`] wrote.
    pub fn new(archive: &'static [u8]) -> Result<Library, Error> {
        let archive = Archive::decode(archive).map_err(Library::damaged)?;
        let mut overloads = FxHashMap::<String, Vec<FuncId>>::default();
        for (id, function) in archive.module.functions.iter() {
            if archive.defines(id) && function.linkage != Linkage::Internal {
                overloads.entry(mangling::split(&function.name).0.to_owned()).or_default().push(id);
            }
        }
        Ok(Library { archive, overloads })
    }

    pub(super) fn damaged(cause: impl std::fmt::Display) -> Error {
        Error(format!("the built-in library is damaged: {cause}"))
    }

    pub(super) fn resolve(&self, declaration: &Function, math: Math) -> Option<Builtin> {
        let (name, mangled) = mangling::split(&declaration.name);
        let Function { params: types, result, .. } = declaration;
        if let Some(primitive) = name.strip_prefix(PREFIX).and_then(|rest| Primitive::named(rest.split('.').next()?)) {
            return primitive.accepts(types, *result).then_some(Builtin::Primitive(primitive));
        }
        let Some(mangled) = mangled else {
            return self.unmangled(name, types, *result, math).map(Builtin::Whole);
        };
        let params = mangling::params(mangled).filter(|params| params.len() == types.len())?;
        if let Some(function) = self.best(name, &[name], math, &params) {
            return self.fits(function, types, *result).then_some(Builtin::Whole(function));
        }
        if !result.is_vector() || types.iter().any(|ty| ty.is_vector() && ty.lanes != result.lanes) {
            return None;
        }
        let name = without_lane_count(name);
        let scalars: Vec<Param<'_>> = params.iter().map(|&param| Param { lanes: 1, ..param }).collect();
        let function = self.best(&name, &[&format!("{PREFIX}lane_{name}"), &name], math, &scalars)?;
        let strides = params.iter().map(|p| if p.is_pointer && p.lanes > 1 { p.element_bytes() } else { 0 }).collect();
        let lanes: Vec<Type> = types.iter().map(|ty| ty.lane()).collect();
        self.fits(function, &lanes, result.lane()).then_some(Builtin::Lanes { function, strides })
    }

    /// A function that has no overloads, or one of C's math library, which is what `__builtin_cbrtf` and its kin call.
    fn unmangled(&self, name: &str, params: &[Type], result: Type, math: Math) -> Option<FuncId> {
        let is_named = |&id: &FuncId| self.archive.module.functions[id].name == name;
        let of_c = || {
            let (name, element) = match result {
                Type::F32 => (name.strip_suffix('f')?, "f"),
                Type::F64 => (name, "d"),
                _ => return None,
            };
            params
                .iter()
                .all(|&ty| ty == result)
                .then(|| self.best(name, &[name], math, &vec![scalar(element); params.len()]))?
        };
        let own = self.overloads.get(name).and_then(|ids| ids.iter().copied().find(is_named));
        own.or_else(of_c).filter(|&id| self.fits(id, params, result))
    }

    /// The function that does an operator's work, if the library has one.
    pub(super) fn operator(&self, operator: Operator, math: Math) -> Option<FuncId> {
        let element = match operator {
            Operator::DoubleToHalf => return self.overload("convert_half", &[scalar("d")]),
            Operator::Divide(Type::F16) => "Dh",
            Operator::Divide(Type::F32) => "f",
            Operator::Divide(_) => "d",
        };
        self.best("divide", &[&format!("{PREFIX}divide")], math, &[scalar(element); 2])
    }

    /// The first overload among the forms of `name` that `math` asks for, and then `plain`.
    fn best(&self, name: &str, plain: &[&str], math: Math, params: &[Param<'_>]) -> Option<FuncId> {
        let forms = [(math.rounded_divide_sqrt, "rounded"), (math.relaxed, "relaxed")];
        let mut special = forms.iter().filter(|(is_on, _)| *is_on).map(|(_, form)| format!("{PREFIX}{form}_{name}"));
        let found = special.find_map(|name| self.overload(&name, params));
        found.or_else(|| plain.iter().find_map(|name| self.overload(name, params)))
    }

    /// Of the overloads that differ from `wanted` in address spaces at most, the one that differs least.
    fn overload(&self, name: &str, wanted: &[Param<'_>]) -> Option<FuncId> {
        const GENERIC: u8 = 4;
        let candidates = self.overloads.get(name)?.iter().filter_map(|&id| {
            let params = mangling::params(mangling::split(&self.archive.module.functions[id].name).1?)?;
            let pairs = || params.iter().zip(wanted);
            let distance =
                pairs().filter(|(a, b)| a.space != b.space).map(|(a, _)| 1 + 16 * u32::from(a.space != GENERIC));
            let matches = params.len() == wanted.len() && pairs().all(|(a, b)| a.matches_but_for_space(b));
            matches.then(|| (distance.sum::<u32>(), id))
        });
        candidates.min().map(|(_, id)| id)
    }

    /// Whether values of these types can be passed to and from a function, if need be by a cast.
    fn fits(&self, id: FuncId, params: &[Type], result: Type) -> bool {
        let function = &self.archive.module.functions[id];
        let converts = |a: Type, b: Type| {
            a == b || (a.is_int() && b.is_int() && a.lanes == b.lanes) || (a.bytes() > 0 && a.bytes() == b.bytes())
        };
        params.len() == function.params.len()
            && params.iter().zip(&function.params).all(|(&a, &b)| converts(a, b))
            && converts(function.result, result)
    }
}

fn scalar(element: &str) -> Param<'_> {
    Param { element, lanes: 1, is_pointer: false, space: 0 }
}

/// `convert_int4_sat` is `convert_int_sat` for each lane.
fn without_lane_count(name: &str) -> String {
    name.chars().filter(|c| !(name.starts_with("convert_") && c.is_ascii_digit())).collect()
}

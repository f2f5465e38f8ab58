//! Reads what lies outside functions, and makes a kernel of each entry point.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use clutch_ir::abi::{Arg, ArgKind, Kernel};
use clutch_ir::{self as ir, Global, KernelInfo, Linkage, Space, Target, Terminator, Type};
use spirv::{BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, FunctionControl, LinkageType, Op};

use super::annotations::Annotations;
use super::declarations::{Callee, Constant, Declarations, Set};
use super::types::{self, Kind, Ty, Types};
use super::words::{self, Id, Inst, take, take_rest};
use super::{Result, evaluate, function};
use crate::Options;
use crate::binary::check_size;
use crate::builder::{Builder, Unit};

pub fn read(
    insts: &[Inst<'_>],
    specialized: &HashMap<u32, u64>,
    options: &Options,
    target: &Target,
) -> Result<ir::Module> {
    let annotations = Annotations::read(insts)?;
    let mut unit = Unit::new(options);
    let mut declared = Declarations {
        has_packed_structs: annotations.has_packed_structs(),
        annotations,
        types: Types::default(),
        constants: HashMap::new(),
        functions: HashMap::new(),
        sets: HashMap::new(),
    };
    let (head, code) = insts.split_at(insts.iter().position(|inst| inst.op == Op::Function).unwrap_or(insts.len()));
    for &inst in head {
        let declare = check_capability(inst, target).and_then(|()| declared.add(&mut unit, inst, specialized));
        declare.map_err(|cause| inst.blame(cause))?;
    }
    let modes = Modes::read(head);
    unit.fuses |= !modes.0.keys().any(|&(_, mode)| mode == ExecutionMode::ContractionOff);

    // Non-semantic instructions may lie between functions.
    let functions = code.split(|inst| inst.op == Op::FunctionEnd);
    let functions: Vec<_> =
        functions.filter_map(|insts| insts.get(insts.iter().position(|inst| inst.op == Op::Function)?..)).collect();
    let entry_points = head.iter().filter(|inst| inst.op == Op::EntryPoint).map(|inst| EntryPoint::read(inst.words));
    let entry_points = entry_points.collect::<Result<Vec<_>>>()?;
    let kernel_names: HashSet<&str> = entry_points.iter().map(|entry| &*entry.name).collect();
    if kernel_names.len() < entry_points.len() {
        return Err("two entry points have one name".into());
    }
    let declare = |insts: &&[Inst<'_>]| {
        declared.add_function(&mut unit, insts[0], &kernel_names).map_err(|cause| insts[0].blame(cause))
    };
    let ids = functions.iter().map(declare).collect::<Result<Vec<_>>>()?;
    for (id, insts) in ids.iter().zip(&functions) {
        let callee = &declared.functions[id];
        let body = function::read(&declared, &mut unit, callee, &insts[1..]);
        let function = &mut unit.module.functions[callee.id];
        function.body = body.map_err(|cause| format!("in '{}': {cause}", function.name))?;
        let control = FunctionControl::from_bits_retain(take::<3>(insts[0].words)?[2]);
        // Unoptimized code says `DontInline` of every function, along with `OptNone`.
        if control.contains(FunctionControl::DONT_INLINE) && !control.contains(FunctionControl::OPT_NONE_EXT) {
            function.body.iter_mut().for_each(ir::Body::set_noinline);
        }
    }
    for entry in &entry_points {
        entry.add(&declared, &mut unit, &modes, options).map_err(|cause| format!("in '{}': {cause}", entry.name))?;
    }
    Ok(unit.module)
}

fn check_capability(inst: Inst<'_>, target: &Target) -> Result<()> {
    let (Op::Capability, &[code]) = (inst.op, inst.words) else { return Ok(()) };
    let capability = Capability::from_u32(code).ok_or_else(|| format!("the capability {code} is unknown"))?;
    // Most capabilities are judged by the instructions that use them, since compilers declare more than they need.
    let is_present = match capability {
        Capability::Float64 => target.fp64,
        Capability::Int64Atomics => target.int64_atomics,
        Capability::Shader => false,
        _ => true,
    };
    if is_present { Ok(()) } else { Err(format!("the device lacks {capability:?}")) }
}

fn linkage(kind: Option<LinkageType>) -> Linkage {
    match kind {
        None => Linkage::Internal,
        Some(LinkageType::Export | LinkageType::Import) => Linkage::External,
        Some(_) => Linkage::Weak,
    }
}

impl<'w> Declarations<'w> {
    fn add(&mut self, unit: &mut Unit, inst: Inst<'w>, specialized: &HashMap<u32, u64>) -> Result<()> {
        match inst.op {
            Op::Capability
            | Op::Extension
            | Op::MemoryModel
            | Op::EntryPoint
            | Op::ExecutionMode
            | Op::ExecutionModeId => Ok(()),
            op if op.is_debug() || op.is_annotation() => Ok(()),
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => Ok(()),
            Op::ExtInstImport => {
                let ([id], name) = take_rest(inst.words)?;
                let set = match &*words::string(name) {
                    "OpenCL.std" => Set::OpenCl,
                    name if name.starts_with("NonSemantic.") || name.to_lowercase().contains("debug") => Set::Debugging,
                    name => return Err(format!("the instruction set '{name}' is not supported")),
                };
                self.sets.insert(id, set);
                Ok(())
            }
            Op::TypeArray => {
                let [id, element, length] = take(inst.words)?;
                let length = evaluate::number(self, unit, length)?;
                self.types.define_array(id, element, length)
            }
            op if op.is_type() || op == Op::TypeForwardPointer => {
                self.types.define(inst, self.annotations.has(take::<1>(inst.words)?[0], Decoration::CPacked))
            }
            _ => self.add_constant(unit, inst, specialized),
        }
    }

    fn add_constant(&mut self, unit: &mut Unit, inst: Inst<'w>, specialized: &HashMap<u32, u64>) -> Result<()> {
        let ([ty, id], operands) = take_rest(inst.words)?;
        let chosen = self.annotations.number(id, Decoration::SpecId).and_then(|id| specialized.get(&id).copied());
        let constant = match inst.op {
            Op::Constant | Op::SpecConstant => Constant::Bits(chosen.unwrap_or(words::number(operands))),
            Op::ConstantTrue | Op::SpecConstantTrue => Constant::Bits(chosen.unwrap_or(1).min(1)),
            Op::ConstantFalse | Op::SpecConstantFalse => Constant::Bits(chosen.unwrap_or(0).min(1)),
            Op::ConstantSampler => {
                // The CLK_* flags that OpenCL C would write.
                let [addressing @ ..=4, normalized @ ..=1, linear @ ..=1] = take(operands)? else {
                    return Err("there is no such sampler".into());
                };
                Constant::Bits((normalized | addressing << 1 | 0x10 << linear).into())
            }
            Op::ConstantNull => Constant::Null,
            Op::Undef => Constant::Undefined,
            Op::ConstantComposite | Op::SpecConstantComposite => Constant::Composite(operands),
            Op::SpecConstantOp => {
                let ([code], operands) = take_rest(operands)?;
                Constant::Computed(Op::from_u32(code).ok_or("its operation is unknown")?, operands)
            }
            Op::Variable => match self.annotations.number(id, Decoration::BuiltIn) {
                Some(code) => Constant::BuiltIn(BuiltIn::from_u32(code).ok_or("its built-in is unknown")?),
                None => return self.add_variable(unit, self.types.get(ty)?, id, operands),
            },
            _ => return Err("this instruction is not supported outside a function".into()),
        };
        self.constants.insert(id, (self.types.get(ty)?, constant));
        Ok(())
    }

    fn add_variable(&mut self, unit: &mut Unit, pointer: Rc<Ty>, id: Id, operands: &[u32]) -> Result<()> {
        let ([storage_class], initializer) = take_rest(operands)?;
        let (ty, (name, kind)) = (self.types.pointee(&pointer)?, self.annotations.symbol(id));
        check_size(ty.bytes).map_err(|cause| format!("in '{name}': {cause}"))?;
        let global = unit.module.globals.push(Global {
            name,
            linkage: linkage(kind),
            space: types::space(storage_class)?,
            bytes: ty.bytes,
            align: self.alignment(id, &ty),
            initializer: None,
        });
        self.constants.insert(id, (pointer, Constant::Variable(global)));
        unit.module.globals[global].initializer = match initializer {
            _ if kind == Some(LinkageType::Import) => None,
            &[value] => Some(evaluate::initializer(self, unit, value, &ty)?),
            _ => Some(Default::default()),
        };
        Ok(())
    }

    fn add_function(&mut self, unit: &mut Unit, inst: Inst<'_>, kernel_names: &HashSet<&str>) -> Result<Id> {
        let [_, id, _, signature] = take(inst.words)?;
        let Kind::Function(types) = &self.types.get(signature)?.kind else { return Err("it has no signature".into()) };
        let (result, params) = (types[0].clone(), types[1..].to_vec());
        // An aggregate is returned through one more parameter.
        let passed = params.iter().chain(result.is_aggregate().then_some(&result)).map(|ty| ty.passed_as());
        let returned = if result.is_aggregate() { Type::VOID } else { result.single()? };
        let (name, kind) = self.annotations.symbol(id);
        // Compilers export a kernel's code under the kernel's own name, which then belongs to the entry point.
        let linkage = if kernel_names.contains(&*name) { Linkage::Internal } else { linkage(kind) };
        let callee =
            Callee { id: unit.declare(name, linkage, passed.collect::<Result<_>>()?, returned), result, params };
        match self.functions.insert(id, callee) {
            None => Ok(id),
            Some(_) => Err(format!("%{id} is defined twice")),
        }
    }
}

/// The operands of each execution mode, by function.
struct Modes<'w>(HashMap<(Id, ExecutionMode), &'w [u32]>);

impl<'w> Modes<'w> {
    fn read(head: &[Inst<'w>]) -> Self {
        let mode = |inst: &Inst<'w>| match (inst.op, inst.words) {
            (Op::ExecutionMode | Op::ExecutionModeId, [function, mode, operands @ ..]) => {
                Some(((*function, ExecutionMode::from_u32(*mode)?), operands))
            }
            _ => None,
        };
        Modes(head.iter().filter_map(mode).collect())
    }
}

struct EntryPoint {
    function: Id,
    name: String,
}

impl EntryPoint {
    fn read(operands: &[u32]) -> Result<EntryPoint> {
        let ([model, function], name) = take_rest(operands)?;
        let name = words::string(name);
        if model == ExecutionModel::Kernel as u32 {
            Ok(EntryPoint { function, name })
        } else {
            Err(format!("'{name}' is not a kernel"))
        }
    }

    /// Adds a kernel that calls the function, since several entry points may share one.
    fn add(&self, declared: &Declarations<'_>, unit: &mut Unit, modes: &Modes<'_>, options: &Options) -> Result<()> {
        let callee = declared.functions.get(&self.function).ok_or("its function is not defined")?;
        let mode = |mode| modes.0.get(&(self.function, mode)).copied();
        if mode(ExecutionMode::Initializer).is_some() {
            unit.module.constructors.push(callee.id);
            return Ok(());
        }
        let required_work_group_size = match (mode(ExecutionMode::LocalSize), mode(ExecutionMode::LocalSizeId)) {
            (Some(sizes), _) => Some(take(sizes)?),
            (_, Some(ids)) => {
                let [x, y, z] = take(ids)?.map(|id| evaluate::number(declared, unit, id).map(|size| size as u32));
                Some([x?, y?, z?])
            }
            _ => None,
        };
        if required_work_group_size.is_some_and(|size| size.contains(&0)) {
            return Err("its work-group size is zero".into());
        }
        let count = match mode(ExecutionMode::SubgroupsPerWorkgroupId) {
            Some(ids) => Some(evaluate::number(declared, unit, take::<1>(ids)?[0])? as u32),
            None => mode(ExecutionMode::SubgroupsPerWorkgroup).and_then(<[_]>::first).copied(),
        };
        let size = mode(ExecutionMode::SubgroupSize).and_then(<[_]>::first).copied();
        let attributes = [(Kernel::SUB_GROUP_SIZE, size), (Kernel::SUB_GROUP_COUNT, count)];
        let attributes: Vec<_> = attributes.iter().filter_map(|&(name, n)| Some(format!("{name}({})", n?))).collect();
        let args = callee.params.iter().map(|ty| Ok(Arg { kind: argument_kind(&declared.types, ty)?, info: None }));
        let kernel = KernelInfo {
            args: args.collect::<Result<_>>()?,
            attributes: attributes.join(" "),
            required_work_group_size,
            uniform_work_groups: options.uniform_work_groups,
        };
        let params = unit.module.functions[callee.id].params.clone();
        let mut out = Builder::new(unit, &params);
        let args = out.body.params().to_vec();
        out.emit(ir::Op::Call(callee.id), Type::VOID, &args);
        out.end(Terminator::Return(None));
        let body = out.body;
        let id = unit.declare(self.name.clone(), Linkage::External, params, Type::VOID);
        (unit.module.functions[id].body, unit.module.functions[id].kernel) = (Some(body), Some(kernel));
        Ok(())
    }
}

fn argument_kind(types: &Types, ty: &Ty) -> Result<ArgKind> {
    let value = |ty: &Ty| {
        u32::try_from(ty.bytes).map(|bytes| ArgKind::Value { bytes }).map_err(|_| "an argument is too large".into())
    };
    match ty.kind {
        Kind::Handle(kind) => Ok(kind),
        Kind::Pointer(Space::Global, _) => Ok(ArgKind::Global { read_only: false }),
        Kind::Pointer(Space::Constant, _) => Ok(ArgKind::Constant),
        Kind::Pointer(Space::Local, _) => Ok(ArgKind::Local),
        Kind::Pointer(Space::Private, _) => value(&*types.pointee(ty)?),
        Kind::Pointer(Space::Generic, _) => Err("an argument cannot be a generic pointer".into()),
        _ => value(ty),
    }
}

//! Types, laid out as OpenCL C lays them out.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use clutch_ir::abi::ArgKind;
use clutch_ir::{Space, Type};
use spirv::{Op, StorageClass};

use super::words::{Id, Inst, take, take_rest};
use super::{MAX_DEPTH, Result};
use crate::builder::MAX_PARTS;
use crate::opaque;

pub enum Kind {
    /// A scalar, a vector, an event, or no value.
    Plain(Type),
    /// The type that it points to may be declared later.
    Pointer(Space, Id),
    /// An image, sampler or pipe.
    Handle(ArgKind),
    Array(Rc<Ty>, u64),
    /// The offset and type of each field. A sampled image is a struct of its image and its sampler.
    Struct(Vec<(u64, Rc<Ty>)>),
    /// The result, and then the parameters.
    Function(Vec<Rc<Ty>>),
}

pub struct Ty {
    pub kind: Kind,
    pub bytes: u64,
    pub align: u32,
    /// How many parts a value has.
    pub parts: u64,
    depth: u32,
}

impl Ty {
    fn leaf(kind: Kind, ty: Type) -> Ty {
        let bytes =
            if ty == Type::VOID { 0 } else { ty.lane().bytes().max(1) * u32::from(ty.lanes).next_power_of_two() };
        Ty { kind, bytes: bytes.into(), align: bytes.max(1), parts: (bytes > 0).into(), depth: 0 }
    }

    fn plain(ty: Type) -> Ty {
        Ty::leaf(Kind::Plain(ty), ty)
    }

    fn structure(fields: impl IntoIterator<Item = Rc<Ty>>, is_packed: bool) -> Result<Ty> {
        let (mut laid_out, mut ty) = (Vec::new(), Ty::plain(Type::VOID));
        for field in fields {
            let align = if is_packed { 1 } else { field.align };
            let offset = ty.bytes.next_multiple_of(align.into());
            ty.bytes = checked_size(offset.checked_add(field.bytes))?;
            (ty.align, ty.parts, ty.depth) =
                (ty.align.max(align), ty.parts + field.parts, ty.depth.max(field.depth + 1));
            laid_out.push((offset, field));
        }
        Ok(Ty { kind: Kind::Struct(laid_out), bytes: ty.bytes.next_multiple_of(ty.align.into()), ..ty })
    }

    pub fn is_aggregate(&self) -> bool {
        matches!(self.kind, Kind::Array(..) | Kind::Struct(_))
    }

    /// The type of a value that has one part, or of no value.
    pub fn single(&self) -> Result<Type> {
        match self.kind {
            Kind::Plain(ty) => Ok(ty),
            Kind::Pointer(space, _) => Ok(Type::pointer(space)),
            Kind::Handle(_) => Ok(Type::HANDLE),
            _ => Err("a scalar, vector or pointer is needed".into()),
        }
    }

    /// The type of a parameter. An aggregate is passed as a pointer to a copy.
    pub fn passed_as(&self) -> Result<Type> {
        if self.is_aggregate() { Ok(Type::pointer(Space::Private)) } else { self.single() }
    }

    /// The offset and type of an element of an array, a struct or a vector. Only a struct's index is checked.
    pub fn element(&self, index: u64) -> Result<(u64, Rc<Ty>)> {
        let element = match &self.kind {
            Kind::Struct(fields) => {
                return fields.get(index as usize).cloned().ok_or("a struct has no such field".into());
            }
            Kind::Array(element, _) => element.clone(),
            Kind::Plain(ty) if ty.is_vector() => Rc::new(Ty::plain(ty.lane())),
            _ => return Err("an index is applied to a scalar".into()),
        };
        Ok((element.bytes.wrapping_mul(index), element))
    }

    /// Which of an aggregate's parts belong to one element.
    pub fn part_range(&self, index: u32) -> Result<Range<usize>> {
        let parts = self.element(index.into())?.1.parts;
        let start = match &self.kind {
            Kind::Struct(fields) => fields[..index as usize].iter().map(|(_, field)| field.parts).sum(),
            Kind::Array(_, length) if u64::from(index) < *length => parts * u64::from(index),
            _ => return Err("an index is out of range".into()),
        };
        Ok(start as usize..(start + parts) as usize)
    }

    /// The offset and type of each part of a value.
    pub fn leaves(&self) -> Result<Vec<(u64, Type)>> {
        if self.parts > MAX_PARTS as u64 {
            return Err(format!("a value has {} elements, and the limit outside memory is {MAX_PARTS}", self.parts));
        }
        let mut leaves = Vec::new();
        self.add_leaves(0, &mut leaves).map(|()| leaves)
    }

    fn add_leaves(&self, base: u64, leaves: &mut Vec<(u64, Type)>) -> Result<()> {
        match &self.kind {
            _ if self.parts == 0 => Ok(()),
            Kind::Array(element, length) => {
                (0..*length).try_for_each(|index| element.add_leaves(base + index * element.bytes, leaves))
            }
            Kind::Struct(fields) => {
                fields.iter().try_for_each(|(offset, field)| field.add_leaves(base + offset, leaves))
            }
            _ => self.single().map(|ty| leaves.push((base, ty))),
        }
    }
}

/// Keeps sums of sizes far from overflowing.
fn checked_size(bytes: Option<u64>) -> Result<u64> {
    bytes.filter(|&bytes| bytes < 1 << 48).ok_or_else(|| "a type is larger than any memory".into())
}

pub fn space(storage_class: u32) -> Result<Space> {
    match StorageClass::from_u32(storage_class) {
        // Built-in variables are read into private memory.
        Some(StorageClass::Function | StorageClass::Input) => Ok(Space::Private),
        Some(StorageClass::CrossWorkgroup) => Ok(Space::Global),
        Some(StorageClass::UniformConstant) => Ok(Space::Constant),
        Some(StorageClass::Workgroup) => Ok(Space::Local),
        Some(StorageClass::Generic) => Ok(Space::Generic),
        _ => Err(format!("OpenCL has no storage class {storage_class}")),
    }
}

#[derive(Default)]
pub struct Types(HashMap<Id, Rc<Ty>>);

impl Types {
    pub fn get(&self, id: Id) -> Result<Rc<Ty>> {
        self.0.get(&id).cloned().ok_or_else(|| format!("%{id} is not a type"))
    }

    pub fn pointee(&self, pointer: &Ty) -> Result<Rc<Ty>> {
        match pointer.kind {
            Kind::Pointer(_, pointee) => self.get(pointee),
            _ => Err("a pointer is needed".into()),
        }
    }

    pub fn define_array(&mut self, id: Id, element: Id, length: u64) -> Result<()> {
        let element = self.get(element)?;
        let bytes = checked_size(element.bytes.checked_mul(length))?;
        let (align, parts, depth) = (element.align, element.parts * length, element.depth + 1);
        self.insert(id, Ty { kind: Kind::Array(element, length), bytes, align, parts, depth })
    }

    /// Defines any type but an array, whose length has to be evaluated.
    pub fn define(&mut self, inst: Inst<'_>, is_packed: bool) -> Result<()> {
        let ([id], operands) = take_rest(inst.words)?;
        let handle = |kind: Option<ArgKind>| kind.map(|kind| Ty::leaf(Kind::Handle(kind), Type::HANDLE));
        let all = || operands.iter().map(|&id| self.get(id)).collect::<Result<Vec<_>>>();
        let ty = match (inst.op, operands) {
            (Op::TypeVoid | Op::TypeOpaque, _) => Some(Ty::plain(Type::VOID)),
            (Op::TypeBool, _) => Some(Ty::plain(Type::BOOL)),
            (Op::TypeInt, &[bits @ 8..=64, _]) => Type::int(bits).map(Ty::plain),
            (Op::TypeFloat, &[bits]) => {
                [Type::F16, Type::F32, Type::F64].into_iter().find(|ty| ty.bits() == bits).map(Ty::plain)
            }
            (Op::TypeVector, &[lane, lanes @ (2..=4 | 8 | 16)]) => {
                let lane = self.get(lane)?.single()?;
                (!lane.is_vector() && (lane.is_int() || lane.is_float()))
                    .then(|| Ty::plain(lane.with_lanes(lanes as u8)))
            }
            (Op::TypePointer | Op::TypeForwardPointer, _) => {
                let space = space(take::<1>(operands)?[0])?;
                Some(Ty::leaf(Kind::Pointer(space, operands.get(1).copied().unwrap_or_default()), Type::pointer(space)))
            }
            (Op::TypeStruct, _) => Some(Ty::structure(all()?, is_packed)?),
            (Op::TypeFunction, [_, ..]) => {
                let types = all()?;
                let depth = types.iter().map(|ty| ty.depth + 1).max().unwrap_or_default();
                Some(Ty { kind: Kind::Function(types), depth, ..Ty::plain(Type::VOID) })
            }
            (Op::TypeImage, [_, operands @ ..]) => handle(opaque::image(operands)),
            (Op::TypeSampler, _) => handle(Some(ArgKind::Sampler)),
            (Op::TypePipe, &[access]) => handle(opaque::pipe(access)),
            (Op::TypeSampledImage, &[image]) => {
                Some(Ty::structure([self.get(image)?, Rc::new(Ty::plain(Type::HANDLE))], false)?)
            }
            (Op::TypeEvent | Op::TypeReserveId, _) => Some(Ty::plain(Type::HANDLE)),
            _ => None,
        };
        self.insert(id, ty.ok_or("OpenCL has no such type")?)
    }

    fn insert(&mut self, id: Id, ty: Ty) -> Result<()> {
        if ty.depth > MAX_DEPTH {
            return Err(format!("types nest more than {MAX_DEPTH} deep"));
        }
        self.0.insert(id, Rc::new(ty));
        Ok(())
    }
}

//! The `OpenCL.std` instructions, each of which is a built-in function of nearly the same name.

use clutch_ir::Type;
use smallvec::smallvec;
use spirv::OpenclStd100Op as Std;

use super::Result;
use super::arithmetic::rounding_suffix;
use super::declarations::Set;
use super::function::{Expr, Reader};
use super::words::{Id, take_rest};
use crate::builder::Parts;
use crate::mangle::{self, Sign};
use crate::printf;

impl Reader<'_> {
    pub fn extended(&mut self, expr: &Expr<'_>) -> Result<Parts> {
        let ([set, code], mut operands) = take_rest(expr.args)?;
        match self.declared.sets.get(&set).ok_or_else(|| format!("%{set} is not an instruction set"))? {
            Set::OpenCl => {}
            Set::Debugging => return Ok(Parts::new()),
        }
        let op = Std::from_u32(code).ok_or_else(|| format!("OpenCL.std has no instruction {code}"))?;
        let (ty, mut name) = (expr.ty.single()?, format!("{op:?}"));
        match op {
            Std::prefetch => return Ok(Parts::new()),
            Std::printf => {
                let ([format], args) = (self.first(operands)?, self.singles(&operands[1..])?);
                return Ok(smallvec![printf::lower(&mut self.out, format, &args)]);
            }
            Std::fclamp => name = "clamp".into(),
            Std::fmax_common => name = "max".into(),
            Std::fmin_common => name = "min".into(),
            // These end with their number of lanes.
            Std::vloadn | Std::vload_halfn | Std::vloada_halfn => {
                operands = operands.get(..2).unwrap_or_default();
                name = with_lanes(&name, ty);
            }
            Std::vstoren | Std::vstore_halfn | Std::vstorea_halfn => {
                name = self.first(operands).map(|[data]| with_lanes(&name, self.out.ty(data)))?;
            }
            Std::vstore_half_r | Std::vstore_halfn_r | Std::vstorea_halfn_r => {
                let ([data, _, _, mode], _) = take_rest(operands)?;
                let data = self.single(data)?;
                name = with_lanes(name.trim_end_matches("_r"), self.out.ty(data)) + rounding_suffix(mode)?;
                operands = &operands[..3];
            }
            _ => {}
        }
        let is_memory = name.starts_with("vload") || name.starts_with("vstore");
        let sign = |position: usize| {
            let is_last = position + 1 == operands.len();
            let is_unsigned = match op {
                Std::nan => true,
                Std::shuffle | Std::shuffle2 | Std::s_upsample => is_last,
                _ if is_memory => position + 2 == operands.len(),
                _ => name.starts_with("u_"),
            };
            if is_unsigned { Sign::Unsigned } else { Sign::Signed }
        };
        let parameters = operands.iter().enumerate().map(|(position, &id)| self.mangled(id, sign(position)));
        let parameters = parameters.collect::<Result<Vec<_>>>()?;
        let symbol = mangle::function(name.trim_start_matches("u_").trim_start_matches("s_"), parameters);
        let args = self.singles(operands)?;
        Ok(smallvec![self.out.call(&symbol, ty, &args)])
    }

    /// The mangled type of an operand.
    pub fn mangled(&mut self, id: Id, sign: Sign) -> Result<String> {
        let ty = self.operand(id)?.ty.single()?;
        Ok(match ty.space() {
            Some(space) => mangle::pointer(space, self.pointee(id)?.single()?, sign),
            None => mangle::value(ty, sign),
        })
    }
}

/// A name that ends in `n`, for a vector of this type.
fn with_lanes(name: &str, ty: Type) -> String {
    let stem = name.trim_end_matches('n');
    if ty.is_vector() { format!("{stem}{}", ty.lanes) } else { stem.to_owned() }
}

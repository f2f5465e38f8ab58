//! Image instructions, as calls of `read_image*`, `write_image*` and `get_image_*`.

use clutch_ir::abi::{ArgKind, ImageShape};
use clutch_ir::{self as ir, IntOp, IntTest, Scalar, Type, Value};
use spirv::{ImageOperands, Op};

use super::Result;
use super::function::{Expr, Reader};
use super::types::Kind;
use super::words::{Id, take, take_rest};
use crate::builder::Builder;
use crate::mangle::{self, Sign};
use crate::opaque;

// SPIR-V numbers channel orders and types from zero, and OpenCL from these.
const CL_R: u64 = 0x10B0;
const CL_SNORM_INT8: u64 = 0x10D0;
/// The first of the three signed integer channel types.
const CL_SIGNED_INT8: u64 = 0x10D7;

/// The arguments of a built-in image function so far, each with its mangled type.
struct Call {
    shape: ImageShape,
    /// A texel is a scalar in OpenCL C, and may be a vector in SPIR-V.
    is_depth: bool,
    args: Vec<Value>,
    parameters: Vec<String>,
}

impl Call {
    fn push(&mut self, out: &Builder<'_>, value: Value, sign: Sign) {
        self.args.push(value);
        self.parameters.push(mangle::value(out.ty(value), sign));
    }

    fn emit(&self, out: &mut Builder<'_>, name: &str, result: Type) -> Value {
        out.call(&mangle::function(name, self.parameters.clone()), result, &self.args)
    }
}

impl Reader<'_> {
    pub fn image(&mut self, expr: &Expr<'_>) -> Result<Option<Value>> {
        let ty = expr.ty.single()?;
        let mut query = |name, first| {
            let answer = self.image_call(take::<1>(expr.args)?[0])?.emit(&mut self.out, name, Type::I32);
            Result::Ok(self.out.int_with(IntOp::Sub, answer, first))
        };
        Ok(Some(match expr.op {
            Op::ImageQueryOrder => query("get_image_channel_order", CL_R)?,
            Op::ImageQueryFormat => query("get_image_channel_data_type", CL_SNORM_INT8)?,
            Op::ImageQuerySamples => query("get_image_num_samples", 0)?,
            Op::ImageQueryLevels => query("get_image_num_mip_levels", 0)?,
            Op::ImageQuerySize | Op::ImageQuerySizeLod => self.image_size(take::<1>(expr.args)?[0], ty)?,
            Op::ImageRead | Op::ImageSampleExplicitLod => {
                let ([image, coordinates], operands) = take_rest(expr.args)?;
                let mut call = self.texel_call(image, coordinates)?;
                let mask = image_operands(operands);
                if let Some(&sample) = operands.last().filter(|_| mask.contains(ImageOperands::SAMPLE)) {
                    let sample = self.single(sample)?;
                    call.push(&self.out, sample, Sign::Signed);
                }
                self.push_level(&mut call, operands)?;
                let result = if call.is_depth { ty.lane() } else { ty };
                let texel = self.by_texel_type(call.args[0], ty, mask, |out, suffix, _| {
                    call.emit(out, &format!("read_image{suffix}"), result)
                });
                if call.is_depth { self.out.splat(texel, ty.lanes) } else { texel }
            }
            _ => return Ok(None),
        }))
    }

    pub fn write_image(&mut self, operands: &[u32]) -> Result<()> {
        let ([image, coordinates, texel], operands) = take_rest(operands)?;
        let (mut call, texel) = (self.texel_call(image, coordinates)?, self.single(texel)?);
        let texel = if call.is_depth { self.out.lane(texel, 0) } else { texel };
        let ty = self.out.ty(texel);
        self.push_level(&mut call, operands)?;
        call.push(&self.out, texel, Sign::Signed);
        self.by_texel_type(call.args[0], ty, image_operands(operands), |out, suffix, sign| {
            call.parameters.pop();
            call.parameters.push(mangle::value(ty, sign));
            call.emit(out, &format!("write_image{suffix}"), Type::VOID)
        });
        Ok(())
    }

    /// Adds the level of detail or the gradients among these image operands. Every plain read states a level of 0.
    fn push_level(&mut self, call: &mut Call, operands: &[u32]) -> Result<()> {
        let (mask, ids) = (image_operands(operands), operands.get(1..).unwrap_or_default());
        if mask.contains(ImageOperands::LOD) {
            let [level] = self.first(ids)?;
            if self.out.body.bits(level) != Some(0) {
                call.push(&self.out, level, Sign::Signed);
            }
        } else if mask.contains(ImageOperands::GRAD) {
            let axes = match call.shape {
                ImageShape::D2 | ImageShape::D2Array => 2,
                ImageShape::D3 => 4,
                _ => 1,
            };
            for gradient in self.first::<2>(ids)? {
                let gradient = self.with_lanes(gradient, axes);
                call.push(&self.out, gradient, Sign::Signed);
            }
        }
        Ok(())
    }

    /// The first lanes of `value`, filled up with zeros.
    fn with_lanes(&mut self, value: Value, count: usize) -> Value {
        let (ty, mut lanes) = (self.out.ty(value), self.out.lanes(value));
        lanes.resize(count, self.out.detached(ir::Op::Const(0), ty.lane()));
        self.out.vector(ty.with_lanes(count as u8), &lanes)
    }

    /// Emits the form of a function that suits a texel's type. Before SPIR-V 1.4 only the image's format tells whether
    /// integers are signed; the format is a constant by the time that code is generated.
    fn by_texel_type(
        &mut self,
        image: Value,
        texel: Type,
        mask: ImageOperands,
        mut emit: impl FnMut(&mut Builder<'_>, &str, Sign) -> Value,
    ) -> Value {
        let mut integer = |out: &mut Builder<'_>, is_signed| match texel.scalar {
            Scalar::F16 => emit(out, "h", Sign::Signed),
            Scalar::F32 => emit(out, "f", Sign::Signed),
            _ if is_signed => emit(out, "i", Sign::Signed),
            _ => emit(out, "ui", Sign::Unsigned),
        };
        if texel.is_float() || mask.intersects(ImageOperands::SIGN_EXTEND | ImageOperands::ZERO_EXTEND) {
            return integer(&mut self.out, mask.contains(ImageOperands::SIGN_EXTEND));
        }
        let channel_type = self.out.call("__clutch_image_channel_type.spirv", Type::I32, &[image]);
        let (rank, count) =
            (self.out.int_with(IntOp::Sub, channel_type, CL_SIGNED_INT8), self.out.constant(Type::I32, 3));
        let is_signed = self.out.test(IntTest::ULt, rank, count);
        self.out.either(is_signed, integer)
    }

    /// A call that starts with an image, and its sampler if it has one.
    fn image_call(&mut self, id: Id) -> Result<Call> {
        let operand = self.operand(id)?;
        let image = if operand.ty.is_aggregate() { operand.ty.element(0)?.1 } else { operand.ty };
        let Kind::Handle(ArgKind::Image { shape, access, depth, multisampled }) = image.kind else {
            return Err(format!("%{id} is not an image"));
        };
        let names = [opaque::image_name(shape, access, depth, multisampled), "ocl_sampler".into()];
        let parameters = names.iter().take(operand.parts.len()).map(|name| mangle::named(name)).collect();
        Ok(Call { shape, is_depth: depth, args: operand.parts.to_vec(), parameters })
    }

    fn texel_call(&mut self, image: Id, coordinates: Id) -> Result<Call> {
        let (mut call, coordinates) = (self.image_call(image)?, self.single(coordinates)?);
        // OpenCL C has four coordinates where three are needed.
        let coordinates = self.with_lanes(coordinates, size_queries(call.shape).len().next_power_of_two());
        call.push(&self.out, coordinates, Sign::Signed);
        Ok(call)
    }

    fn image_size(&mut self, image: Id, ty: Type) -> Result<Value> {
        let call = self.image_call(image)?;
        let query = |&(name, result): &(&str, Type)| {
            let size = call.emit(&mut self.out, name, result);
            self.out.resize(size, ty.lane(), Sign::Unsigned)
        };
        let sizes: Vec<Value> = size_queries(call.shape).iter().map(query).collect();
        Ok(self.out.vector(ty, &sizes))
    }
}

fn image_operands(operands: &[u32]) -> ImageOperands {
    ImageOperands::from_bits_retain(operands.first().copied().unwrap_or_default())
}

/// The function that gives the size along each coordinate, and its result.
fn size_queries(shape: ImageShape) -> &'static [(&'static str, Type)] {
    const WIDTH: (&str, Type) = ("get_image_width", Type::I32);
    const HEIGHT: (&str, Type) = ("get_image_height", Type::I32);
    const LAYERS: (&str, Type) = ("get_image_array_size", Type::I64);
    match shape {
        ImageShape::D1 | ImageShape::D1Buffer => &[WIDTH],
        ImageShape::D1Array => &[WIDTH, LAYERS],
        ImageShape::D2 => &[WIDTH, HEIGHT],
        ImageShape::D2Array => &[WIDTH, HEIGHT, LAYERS],
        ImageShape::D3 => &[WIDTH, HEIGHT, ("get_image_depth", Type::I32)],
    }
}

//! Writes image operations, and declares the descriptors that they use.

use clutch_ir::abi::{Access, ArgKind, Binding, ImageFormat, ImageShape};
use clutch_ir::{Type, Value};
use rspirv::spirv::{self, Capability, Decoration, Dim, ImageOperands, Op as Spv, StorageClass};

use super::Emitter;
use super::writer::Id;
use crate::Error;
use crate::code::Primitive;
use crate::lower::sampler_state;

const CL_R: u32 = 0x10B0;
const CL_RG: u32 = 0x10B2;
const CL_RGBA: u32 = 0x10B5;
const CL_DEPTH: u32 = 0x10BD;
const CL_SNORM_INT8: u32 = 0x10D0;
const CL_SIGNED_INTS: std::ops::RangeInclusive<u32> = 0x10D7..=0x10D9;
const CL_UNSIGNED_INTS: std::ops::RangeInclusive<u32> = 0x10DA..=0x10DC;

pub fn not_an_argument() -> Error {
    Error("an image must be one kernel argument, not a choice among several".to_owned())
}

/// An image argument, loaded from its descriptor.
struct Image {
    id: Id,
    ty: Id,
    /// The type of a texel, as the format dictates it.
    texel: Id,
    is_integer: bool,
    is_sampled: bool,
    is_buffer: bool,
    coordinates: u8,
}

/// The format to declare for a storage image on a device that cannot read one without.
fn declared_format(format: ImageFormat) -> Option<spirv::ImageFormat> {
    use spirv::ImageFormat::*;
    // By channel type, from `CL_SNORM_INT8` on, with one, two and four channels.
    const FORMATS: [Option<[spirv::ImageFormat; 3]>; 15] = [
        Some([R8Snorm, Rg8Snorm, Rgba8Snorm]),
        Some([R16Snorm, Rg16Snorm, Rgba16Snorm]),
        Some([R8, Rg8, Rgba8]),
        Some([R16, Rg16, Rgba16]),
        None,
        None,
        None,
        Some([R8i, Rg8i, Rgba8i]),
        Some([R16i, Rg16i, Rgba16i]),
        Some([R32i, Rg32i, Rgba32i]),
        Some([R8ui, Rg8ui, Rgba8ui]),
        Some([R16ui, Rg16ui, Rgba16ui]),
        Some([R32ui, Rg32ui, Rgba32ui]),
        Some([R16f, Rg16f, Rgba16f]),
        Some([R32f, Rg32f, Rgba32f]),
    ];
    let [one, two, four] = (*FORMATS.get(format.channel_type.checked_sub(CL_SNORM_INT8)? as usize)?)?;
    match format.order {
        CL_R | CL_DEPTH => Some(one),
        CL_RG => Some(two),
        CL_RGBA => Some(four),
        _ => None,
    }
}

impl Emitter<'_> {
    pub(super) fn image(&mut self, primitive: Primitive, ty: Type, args: &[Value]) -> Result<Id, Error> {
        let image = self.load_image(args[0], args[args.len() - 1])?;
        let has_levels = image.is_sampled && !image.is_buffer;
        let texel = match primitive {
            Primitive::ImageSample if has_levels => self.sample(&image, args[1], args[2])?,
            Primitive::ImageRead if image.is_sampled => {
                let mut operands = vec![image.id, self.coordinates(&image, args[1])];
                if has_levels {
                    operands.extend([ImageOperands::LOD.bits(), self.out.word(0)]);
                }
                self.out.value_of(Spv::ImageFetch, image.texel, &operands)
            }
            Primitive::ImageRead => {
                let operands = self.storage_operands(&image, args[1], None);
                self.out.value_of(Spv::ImageRead, image.texel, &operands)
            }
            Primitive::ImageWrite if !image.is_sampled => {
                let (value, from) = (self.operand(args[2]), self.out.ty(self.code.ty(args[2])));
                let texel = self.reinterpret(value, from, image.texel);
                let operands = self.storage_operands(&image, args[1], Some(texel));
                self.out.statement(Spv::ImageWrite, &operands);
                return Ok(0);
            }
            _ => return Err(Error("an image is used in a way that its type does not allow".to_owned())),
        };
        let ty = self.out.ty(ty);
        Ok(self.reinterpret(texel, image.texel, ty))
    }

    fn reinterpret(&mut self, value: Id, from: Id, to: Id) -> Id {
        if from == to { value } else { self.out.value_of(Spv::Bitcast, to, &[value]) }
    }

    fn storage_operands(&mut self, image: &Image, coordinates: Value, texel: Option<Id>) -> Vec<u32> {
        let mut operands = vec![image.id, self.coordinates(image, coordinates)];
        operands.extend(texel.into_iter().chain(self.orders_memory.then_some(ImageOperands::NON_PRIVATE_TEXEL.bits())));
        operands
    }

    /// The lanes of a four-lane vector that the image has coordinates for.
    fn coordinates(&mut self, image: &Image, vector: Value) -> Id {
        let (id, ty) = (self.operand(vector), self.code.ty(vector).with_lanes(image.coordinates));
        match image.coordinates {
            1 => self.out.value(Spv::CompositeExtract, ty, &[id, 0]),
            count => self.out.value(Spv::VectorShuffle, ty, &[id, id, 0, 1, 2][..2 + usize::from(count)]),
        }
    }

    fn sample(&mut self, image: &Image, flags: Value, coordinates: Value) -> Result<Id, Error> {
        let state = self.code.bits(flags).and_then(sampler_state);
        let state = state.ok_or_else(|| Error("a sampler must be one constant or kernel argument".to_owned()))?;
        let sampler_type = self.out.declare(Spv::TypeSampler, None, &[]);
        let sampler = self.load_descriptor(Binding::Sampler { state, integer: image.is_integer }, sampler_type, None);
        let coordinates = self.coordinates(image, coordinates);
        let pair_type = self.out.declare(Spv::TypeSampledImage, None, &[image.ty]);
        let pair = self.out.value_of(Spv::SampledImage, pair_type, &[image.id, sampler]);
        let operands = [pair, coordinates, ImageOperands::LOD.bits(), self.out.constant(Type::F32, 0)];
        Ok(self.out.value_of(Spv::ImageSampleExplicitLod, image.texel, &operands))
    }

    fn load_descriptor(&mut self, binding: Binding, ty: Id, decoration: Option<Decoration>) -> Id {
        let known = self.bindings.iter().find(|(known, _)| *known == binding).map(|&(_, variable)| variable);
        let variable = known.unwrap_or_else(|| {
            let variable = self.out.variable(StorageClass::UniformConstant, ty);
            self.out.decorate(variable, Decoration::DescriptorSet, &[0]);
            self.out.decorate(variable, Decoration::Binding, &[self.bindings.len() as u32]);
            decoration.into_iter().for_each(|decoration| self.out.decorate(variable, decoration, &[]));
            self.bindings.push((binding, variable));
            variable
        });
        self.out.value_of(Spv::Load, ty, &[variable])
    }

    fn load_image(&mut self, handle: Value, level: Value) -> Result<Image, Error> {
        let arg = self.code.bits(handle).ok_or_else(not_an_argument)?;
        let format = self.launch.image_format(arg).ok_or_else(not_an_argument)?;
        let ArgKind::Image { shape, access, .. } = self.launch.kernel.args[arg as usize].kind else {
            return Err(not_an_argument());
        };
        let level = self.literal(level)?.min(format.levels - 1);
        let is_sampled = access == Access::Read;
        let (dim, arrayed, coordinates) = match shape {
            ImageShape::D1 => (Dim::Dim1D, false, 1),
            ImageShape::D1Buffer => (Dim::DimBuffer, false, 1),
            ImageShape::D1Array => (Dim::Dim1D, true, 2),
            ImageShape::D2 => (Dim::Dim2D, false, 2),
            ImageShape::D2Array => (Dim::Dim2D, true, 3),
            ImageShape::D3 => (Dim::Dim3D, false, 3),
        };
        match dim {
            Dim::Dim1D => self.out.require(if is_sampled { Capability::Sampled1D } else { Capability::Image1D }),
            Dim::DimBuffer if is_sampled => self.out.require(Capability::SampledBuffer),
            Dim::DimBuffer => self.out.require(Capability::ImageBuffer),
            _ => {}
        }
        let is_signed = CL_SIGNED_INTS.contains(&format.channel_type);
        let is_integer = is_signed || CL_UNSIGNED_INTS.contains(&format.channel_type);
        let lane = match is_integer {
            true => self.out.declare(Spv::TypeInt, None, &[32, is_signed.into()]),
            false => self.out.ty(Type::F32),
        };
        let declared = self.storage_format(access, format)?;
        let operands = [lane, dim as u32, 0, arrayed.into(), 0, if is_sampled { 1 } else { 2 }, declared as u32];
        let ty = self.out.declare(Spv::TypeImage, None, &operands);
        let (binding, decoration) = match access {
            Access::Read => (Binding::SampledImage(arg as u32, level), None),
            Access::Write => (Binding::StorageImage(arg as u32, level), Some(Decoration::NonReadable)),
            Access::ReadWrite => {
                (Binding::StorageImage(arg as u32, level), (!self.orders_memory).then_some(Decoration::Coherent))
            }
        };
        let id = self.load_descriptor(binding, ty, decoration);
        let texel = self.out.declare(Spv::TypeVector, None, &[lane, 4]);
        Ok(Image { id, ty, texel, is_integer, is_sampled, is_buffer: dim == Dim::DimBuffer, coordinates })
    }

    fn storage_format(&mut self, access: Access, format: ImageFormat) -> Result<spirv::ImageFormat, Error> {
        match access {
            Access::Read => {}
            Access::ReadWrite if !self.target.read_without_format => {
                self.out.require(Capability::StorageImageExtendedFormats);
                let unsupported = || Error("this device cannot both read and write images of that format".to_owned());
                return declared_format(format).ok_or_else(unsupported);
            }
            Access::ReadWrite => {
                self.out.require(Capability::StorageImageReadWithoutFormat);
                self.out.require(Capability::StorageImageWriteWithoutFormat);
            }
            Access::Write => self.out.require(Capability::StorageImageWriteWithoutFormat),
        }
        Ok(spirv::ImageFormat::Unknown)
    }
}

//! The planes of video frames, each as an image of its own.

use opencl3::memory::Image;
use vk::{Format, ImageAspectFlags as Aspect, ImageCreateFlags as Flags};

use super::own_image::{OwnImage, Part, image_info};
use super::*;
use crate::harness::dma_buf::DmaBuf;

const SIZE: [u32; 2] = [322, 182];
const NV12: Format = Format::G8_B8R8_2PLANE_420_UNORM;
const P010: Format = Format::G10X6_B10X6R10X6_2PLANE_420_UNORM_3PACK16;

/// The size of a 4:2:0 frame's plane.
fn size_of_plane(plane: u32) -> [u32; 2] {
    SIZE.map(|side| side >> plane)
}

fn described(plane: u32, channel_type: u32) -> (cl_image_format, cl_image_desc) {
    let [width, height] = size_of_plane(plane);
    let (_, desc) = Shape::Image { size: [width, height, 1], tiling: vk::ImageTiling::OPTIMAL }.for_opencl();
    (
        cl_image_format { image_channel_order: [CL_R, CL_RG][plane as usize], image_channel_data_type: channel_type },
        desc,
    )
}

/// Kernels turn each plane of one frame upside down into another, and swap the two chroma channels.
fn flip_frame(cl: &Cl, gpu: &Rc<Gpu>, format: Format, open: impl Fn(&OwnImage, u32) -> Image) {
    const SOURCE: &str = "kernel void k(read_only image2d_t source, write_only image2d_t target) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        float4 texel = read_imagef(source, (int2)(at.x, get_image_height(source) - 1 - at.y));
        write_imagef(target, at, get_image_channel_order(source) == CLK_RG ? texel.yxzw : texel);
    }";
    let sample_bytes = if format == NV12 { 1 } else { 2 };
    let parts = [(Aspect::PLANE_0, 0), (Aspect::PLANE_1, 1)].map(|(aspect, plane)| Part {
        aspect,
        level: 0,
        size: size_of_plane(plane),
    });
    let row_bytes = SIZE[0] as usize * sample_bytes;
    let mut data = parts.map(|part| noise(row_bytes * part.size[1] as usize));
    if format == P010 {
        data.iter_mut().flatten().step_by(2).for_each(|low| *low &= 0xC0);
    }
    let info = image_info(format, SIZE).flags(Flags::MUTABLE_FORMAT | Flags::EXTENDED_USAGE);
    let [source, target] = [(); 2].map(|()| OwnImage::new(gpu, info, vk::ImageLayout::GENERAL));
    source.write(&[(parts[0], &data[0]), (parts[1], &data[1])]);
    target.write(&[(parts[0], &vec![0; data[0].len()])]);

    let (kernel, images) = (cl.kernel(SOURCE, ""), [0, 1].map(|plane| [open(&source, plane), open(&target, plane)]));
    acquired(cl, &Vec::from_iter(images.as_flattened().iter().map(Image::get)), || {
        for (part, [input, output]) in parts.iter().zip(&images) {
            cl.run(&kernel, &part.size.map(|side| side as usize), &[input, output]);
        }
    });
    let mut expected = data.map(|plane| plane.rchunks(row_bytes).flatten().copied().collect::<Vec<_>>());
    expected[1].chunks_mut(2 * sample_bytes).for_each(|pair| pair.rotate_left(sample_bytes));
    assert!(target.read(&[0, 1].map(|plane| (parts[plane], expected[plane].len()))) == expected, "{format:?}");
}

#[test]
#[ignore = "needs Vulkan's multi-planar formats"]
fn multi_planar_images_are_imported_by_the_plane() {
    with_vulkan(Process::new(), |cl, gpu| {
        for (format, channel_type) in [(NV12, CL_UNORM_INT8), (P010, CL_UNORM_INT16)] {
            flip_frame(cl, gpu, format, |frame, plane| {
                let properties =
                    [frame.exported(), vec![PLANAR_FORMAT, format.as_raw() as u64, PLANE, plane.into()]].concat();
                image(&cl.context, &properties, 0, &described(plane, channel_type)).unwrap()
            });
        }
    });
}

#[test]
#[ignore = "needs Vulkan's multi-planar formats"]
fn multi_planar_images_are_lent_by_the_plane() {
    with_lent(Process::new(), Lending::ComputeQueue, |cl, gpu| {
        for format in [NV12, P010] {
            flip_frame(cl, gpu, format, |frame, plane| {
                extensions(cl).lent_image(&cl.context, 0, &frame.lent(0, plane)).unwrap()
            });
        }
    });
}

#[test]
#[ignore = "needs scripts/test-dma-bufs"]
fn frames_come_by_real_dma_bufs() {
    const SOURCE: &str = "kernel void k(read_write image2d_t plane) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagef(plane, at, 1 - read_imagef(plane, at));
    }";
    Process::new().with_cl(|cl| {
        let (kernel, height) = (cl.kernel(SOURCE, "-cl-std=CL3.0"), SIZE[1] as usize);
        for (fourcc, channel_type, sample_bytes) in [(b"NV12", CL_UNORM_INT8, 1), (b"P010", CL_UNORM_INT16, 2)] {
            let (pitch, row_bytes) = (384 * sample_bytes, SIZE[0] as usize * sample_bytes);
            let offsets = [0, pitch * (height + 10)];
            let mut expected = noise(2 * offsets[1]);
            let dma_buf = DmaBuf::new(&expected);
            let import = |plane: u32, stated_planes: usize| {
                let mut properties = vec![MEMORY_DMA_BUF, dma_buf.lend(), PLANE, plane.into()];
                properties.extend([DRM_FOURCC, u32::from_le_bytes(*fourcc).into(), DRM_MODIFIER, 0]);
                for (index, &offset) in (0..).zip(&offsets[..stated_planes]) {
                    properties.extend([
                        DRM_PLANE_OFFSET + 2 * index,
                        offset as u64,
                        DRM_PLANE_PITCH + 2 * index,
                        pitch as u64,
                    ]);
                }
                image(&cl.context, &properties, 0, &described(plane, channel_type))
            };
            assert_eq!(code(import(1, 1)), CL_INVALID_PROPERTY);
            for plane in 0..2 {
                let (image, size) = (import(plane, 2).unwrap(), size_of_plane(plane).map(|side| side as usize));
                acquired(cl, &[image.get()], || cl.run(&kernel, &size, &[&image]));
                let rows = expected[offsets[plane as usize]..].chunks_mut(pitch).take(size[1]);
                rows.flat_map(|row| &mut row[..row_bytes]).for_each(|byte| *byte = !*byte);
                assert!(dma_buf.read() == expected, "plane {plane} with {sample_bytes} bytes a sample");
            }
        }
    });
}

#[test]
fn a_plane_that_is_misdescribed_is_refused() {
    let log = with_vulkan(Process::new().env("CLUTCH_LOG", "info"), |cl, gpu| {
        let (memory, nv12) = (vulkan_buffer(gpu, &[0; 64], |_| {}), NV12.as_raw() as u64);
        let error = |properties: &[u64], plane| {
            let fd = memory.export().unwrap();
            let properties = [&[MEMORY_OPAQUE_FD, std::os::fd::AsRawFd::as_raw_fd(&fd) as u64], properties].concat();
            code(image(&cl.context, &properties, 0, &described(plane, CL_UNORM_INT8)))
        };
        assert_eq!(error(&[PLANE, 1], 1), CL_INVALID_PROPERTY);
        assert_eq!(error(&[PLANAR_FORMAT, nv12, TILING, 1], 0), CL_INVALID_PROPERTY);
        assert_eq!(error(&[PLANAR_FORMAT, nv12, PLANE, 1], 0), CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);
        assert_eq!(error(&[PLANAR_FORMAT, nv12, PLANE, 2], 1), CL_INVALID_VALUE);
        assert_eq!(error(&[PLANAR_FORMAT, nv12, CREATE_FLAGS, 0], 0), CL_INVALID_VALUE);
        assert_eq!(error(&[PLANAR_FORMAT, Format::R8_UNORM.as_raw() as u64], 0), CL_INVALID_VALUE);
        let (format, desc) = described(0, CL_UNORM_INT8);
        let odd =
            |properties: &[u64]| image(&cl.context, properties, 0, &(format, cl_image_desc { image_width: 7, ..desc }));
        assert!(memory.lend(&[PLANAR_FORMAT, nv12], odd).is_err());
        assert_eq!(code(image(&cl.context, &[PLANE, 0], 0, &described(0, CL_UNORM_INT8))), CL_INVALID_PROPERTY);
    });
    let causes = [
        "offset and pitch",
        "CL_RG with CL_UNORM_INT8",
        "no plane 2",
        "multiple of 2 x 2",
        "MUTABLE_FORMAT",
        "R8_UNORM is no multi-planar",
    ];
    causes.iter().for_each(|cause| assert!(log.contains(cause), "{cause}\n{log}"));
}

//! The window's surface and swapchain. Nothing here concerns OpenCL.

use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use raw_window_handle::{HasDisplayHandle, HasWindowHandle};
use vk_sharing::ash::khr;
use vk_sharing::{Gpu, Semaphore, vk};
use winit::window::Window;

/// Without that file the driver still claims to support the window, and then fails with `VK_ERROR_UNKNOWN`.
const NO_SWAPCHAIN: &str =
    "no swapchain. On NVIDIA, check for /dev/nvidia-modeset, which servers and containers often lack";

/// An image of the swapchain, with the semaphores that its frame waits for and signals.
pub struct Target {
    index: u32,
    pub is_free: vk::Semaphore,
    pub is_drawn: vk::Semaphore,
}

pub struct Swapchain {
    gpu: Rc<Gpu>,
    surfaces: khr::surface::Instance,
    swapchains: khr::swapchain::Device,
    surface: vk::SurfaceKHR,
    raw: vk::SwapchainKHR,
    /// The window's size that the swapchain is good for, if any.
    made_for: Option<[u32; 2]>,
    extent: vk::Extent2D,
    /// Each with the semaphore that its presentation waits for.
    images: Vec<(vk::Image, Semaphore)>,
    /// Used in turn. There are more than there are frames under way.
    acquisitions: Vec<Semaphore>,
}

impl Swapchain {
    /// # Safety
    /// The window must outlive the result.
    pub unsafe fn new(gpu: &Rc<Gpu>, window: &Window) -> Result<Self> {
        let (display, window) = (window.display_handle()?.as_raw(), window.window_handle()?.as_raw());
        let acquisitions = (0..=Gpu::IN_FLIGHT).map(|_| Semaphore::new(gpu, Default::default()));
        let swapchain = Self {
            gpu: gpu.clone(),
            surfaces: khr::surface::Instance::new(&gpu.entry, &gpu.instance),
            swapchains: khr::swapchain::Device::new(&gpu.instance, &gpu.device),
            acquisitions: acquisitions.collect::<Result<_>>()?,
            // SAFETY: the instance has the window system's extensions, and the caller keeps the window.
            surface: unsafe { ash_window::create_surface(&gpu.entry, &gpu.instance, display, window, None) }?,
            raw: vk::SwapchainKHR::null(),
            made_for: None,
            extent: vk::Extent2D::default(),
            images: Vec::new(),
        };
        // SAFETY: all three belong to the instance.
        let presents = unsafe {
            swapchain.surfaces.get_physical_device_surface_support(gpu.physical, gpu.family, swapchain.surface)
        }?;
        ensure!(presents, "OpenCL's device cannot present to this window");
        Ok(swapchain)
    }

    fn remake(&mut self, [width, height]: [u32; 2]) -> Result<()> {
        self.gpu.finish()?;
        // SAFETY: the surface belongs to the instance.
        let (limits, formats) = unsafe {
            (
                self.surfaces
                    .get_physical_device_surface_capabilities(self.gpu.physical, self.surface)
                    .context("no surface limits")?,
                self.surfaces
                    .get_physical_device_surface_formats(self.gpu.physical, self.surface)
                    .context("no surface formats")?,
            )
        };
        let plain = formats.iter().find(|offered| offered.format == vk::Format::B8G8R8A8_UNORM);
        let format = plain.or(formats.first()).context("the window has no format")?;
        let (least, most) = (limits.min_image_extent, limits.max_image_extent);
        self.extent.width = width.clamp(least.width, most.width).max(1);
        self.extent.height = height.clamp(least.height, most.height).max(1);
        let info = vk::SwapchainCreateInfoKHR::default()
            .surface(self.surface)
            .min_image_count(limits.min_image_count)
            .image_format(format.format)
            .image_color_space(format.color_space)
            .image_extent(self.extent)
            .image_array_layers(1)
            .image_usage(vk::ImageUsageFlags::TRANSFER_DST)
            .pre_transform(limits.current_transform)
            .composite_alpha(vk::CompositeAlphaFlagsKHR::OPAQUE)
            .present_mode(vk::PresentModeKHR::FIFO)
            .old_swapchain(self.raw);
        // SAFETY: `info` lies within the surface's limits, and the queue has finished with the old swapchain.
        let images = unsafe {
            let old =
                std::mem::replace(&mut self.raw, self.swapchains.create_swapchain(&info, None).context(NO_SWAPCHAIN)?);
            self.swapchains.destroy_swapchain(old, None);
            self.swapchains.get_swapchain_images(self.raw)?
        };
        let with_semaphore = |image| Ok((image, Semaphore::new(&self.gpu, Default::default())?));
        self.images = images.into_iter().map(with_semaphore).collect::<Result<_>>()?;
        self.made_for = Some([width, height]);
        Ok(())
    }

    /// The image for the next frame of a window that has this size, unless that size is out of date.
    pub fn next(&mut self, size: [u32; 2]) -> Result<Option<Target>> {
        if self.made_for != Some(size) {
            self.remake(size)?;
        }
        self.acquisitions.rotate_left(1);
        let is_free = self.acquisitions[0].raw;
        // SAFETY: the frame that last waited for this semaphore is complete.
        let acquired = unsafe { self.swapchains.acquire_next_image(self.raw, u64::MAX, is_free, vk::Fence::null()) };
        let index = self.unless_out_of_date(acquired)?;
        Ok(index.map(|(index, _)| Target { index, is_free, is_drawn: self.images[index as usize].1.raw }))
    }

    /// Stretches `picture`, which is in the `GENERAL` layout, over the target.
    pub fn blit(&self, commands: vk::CommandBuffer, picture: vk::Image, size: [u32; 2], target: &Target) {
        use vk::ImageLayout as Layout;
        let (image, same_family) = (self.images[target.index as usize].0, [vk::QUEUE_FAMILY_IGNORED; 2]);
        let corners = |[x, y]: [u32; 2]| [vk::Offset3D::default(), vk::Offset3D { x: x as i32, y: y as i32, z: 1 }];
        let whole = [vk::ImageBlit {
            src_subresource: Gpu::ONLY_LAYER,
            src_offsets: corners(size),
            dst_subresource: Gpu::ONLY_LAYER,
            dst_offsets: corners([self.extent.width, self.extent.height]),
        }];
        let (device, layout) = (&self.gpu.device, Layout::TRANSFER_DST_OPTIMAL);
        self.gpu.image_barrier(commands, image, same_family, [Layout::UNDEFINED, layout]);
        // SAFETY: the command buffer is recording, and both images are in these layouts.
        unsafe { device.cmd_blit_image(commands, picture, Layout::GENERAL, image, layout, &whole, vk::Filter::LINEAR) };
        self.gpu.image_barrier(commands, image, same_family, [layout, Layout::PRESENT_SRC_KHR]);
    }

    pub fn present(&mut self, target: &Target) -> Result<()> {
        let (waits, swapchains, indices) = ([target.is_drawn], [self.raw], [target.index]);
        let info =
            vk::PresentInfoKHR::default().wait_semaphores(&waits).swapchains(&swapchains).image_indices(&indices);
        // SAFETY: the image is acquired, and its frame is submitted.
        let presented = self.gpu.with_queue(|queue| unsafe { self.swapchains.queue_present(queue, &info) })?;
        self.unless_out_of_date(presented).map(drop)
    }

    fn unless_out_of_date<T>(&mut self, result: Result<T, vk::Result>) -> Result<Option<T>> {
        if matches!(result, Err(vk::Result::ERROR_OUT_OF_DATE_KHR)) {
            self.made_for = None;
            return Ok(None);
        }
        Ok(Some(result?))
    }
}

impl Drop for Swapchain {
    fn drop(&mut self) {
        let _ = self.gpu.finish();
        // SAFETY: the queue is idle.
        unsafe {
            self.swapchains.destroy_swapchain(self.raw, None);
            self.surfaces.destroy_surface(self.surface, None);
        }
    }
}

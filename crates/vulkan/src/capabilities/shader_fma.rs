//! `VK_KHR_shader_fma`, which is newer than `ash`.

use std::ffi::{CStr, c_void};

use ash::vk;

pub const NAME: &CStr = c"VK_KHR_shader_fma";
/// The first release of Vulkan's headers, and so of the validation layer, that has it.
pub const FIRST_KNOWN_IN: u32 = vk::make_api_version(0, 1, 4, 329);

/// `VkPhysicalDeviceShaderFmaFeaturesKHR`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ShaderFmaFeatures {
    pub s_type: vk::StructureType,
    pub p_next: *mut c_void,
    pub shader_fma_float16: vk::Bool32,
    pub shader_fma_float32: vk::Bool32,
    pub shader_fma_float64: vk::Bool32,
}

impl ShaderFmaFeatures {
    /// For 16-, 32- and 64-bit floats.
    pub fn widths(&self) -> [bool; 3] {
        [self.shader_fma_float16, self.shader_fma_float32, self.shader_fma_float64].map(|on| on == vk::TRUE)
    }
}

impl Default for ShaderFmaFeatures {
    fn default() -> Self {
        Self {
            s_type: <Self as vk::TaggedStructure>::STRUCTURE_TYPE,
            p_next: std::ptr::null_mut(),
            shader_fma_float16: vk::FALSE,
            shader_fma_float32: vk::FALSE,
            shader_fma_float64: vk::FALSE,
        }
    }
}

// SAFETY: this is the structure's type in the specification.
unsafe impl vk::TaggedStructure for ShaderFmaFeatures {
    const STRUCTURE_TYPE: vk::StructureType = vk::StructureType::from_raw(1_000_579_000);
}
// SAFETY: nothing reads through `p_next` but a Vulkan call that is given a copy, as with `ash`'s own structures.
unsafe impl Send for ShaderFmaFeatures {}
// SAFETY: as above.
unsafe impl Sync for ShaderFmaFeatures {}
// SAFETY: the structure has Vulkan's layout, and extends this one.
unsafe impl vk::ExtendsPhysicalDeviceFeatures2 for ShaderFmaFeatures {}

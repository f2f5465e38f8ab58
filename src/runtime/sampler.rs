//! Samplers. Their state is compiled into shaders, so they own nothing on the device.

use std::sync::Arc;

use clutch_compiler::abi::SamplerState;
use opencl_sys::{CL_INVALID_SAMPLER, cl_sampler_properties};

use super::context::Context;
use super::object::{Header, object};

#[repr(C)]
pub struct Sampler {
    header: Header,
    pub context: Arc<Context>,
    pub state: SamplerState,
    /// As the application gave them.
    pub properties: Vec<cl_sampler_properties>,
}

object!(Sampler, CL_INVALID_SAMPLER);

impl Sampler {
    pub fn new(context: Arc<Context>, state: SamplerState, properties: Vec<cl_sampler_properties>) -> Arc<Self> {
        Arc::new(Self { header: Header::default(), context, state, properties })
    }
}

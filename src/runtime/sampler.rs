//! Samplers. Their state is compiled into shaders, so they own nothing on the device.

use std::sync::Arc;

use clutch_compiler::abi::{Addressing, SamplerState};
use opencl_sys::*;

use super::context::Context;
use super::object::{Header, object};

pub const ADDRESSING_MODES: [(cl_addressing_mode, Addressing); 5] = [
    (CL_ADDRESS_NONE, Addressing::None),
    (CL_ADDRESS_CLAMP_TO_EDGE, Addressing::ClampToEdge),
    (CL_ADDRESS_CLAMP, Addressing::Clamp),
    (CL_ADDRESS_REPEAT, Addressing::Repeat),
    (CL_ADDRESS_MIRRORED_REPEAT, Addressing::MirroredRepeat),
];

pub fn addressing_mode(addressing: Addressing) -> cl_addressing_mode {
    ADDRESSING_MODES.iter().find(|(_, known)| *known == addressing).expect("every mode is listed").0
}

pub fn filter_mode(is_linear: bool) -> cl_filter_mode {
    if is_linear { CL_FILTER_LINEAR } else { CL_FILTER_NEAREST }
}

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

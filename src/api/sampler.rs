//! Samplers.

use clutch_compiler::abi::{LevelChoice, SamplerState};

use super::handle::reference_count;
use super::params::distinct_pairs;
use super::prelude::*;
use crate::runtime::sampler::{ADDRESSING_MODES, Sampler, addressing_mode, filter_mode};

// `opencl_sys` gives these the type of a property's name only.
const MIP_FILTER_MODE: cl_sampler_info = CL_SAMPLER_MIP_FILTER_MODE_KHR as _;
const LOD_MIN: cl_sampler_info = CL_SAMPLER_LOD_MIN_KHR as _;
const LOD_MAX: cl_sampler_info = CL_SAMPLER_LOD_MAX_KHR as _;

fn is_linear(filter: cl_filter_mode) -> Result<bool> {
    ensure!(
        matches!(filter, CL_FILTER_NEAREST | CL_FILTER_LINEAR),
        CL_INVALID_VALUE,
        "{} is not a filter",
        named(filter)
    );
    Ok(filter == CL_FILTER_LINEAR)
}

fn state(normalized: cl_bool, addressing: cl_addressing_mode, filter: cl_filter_mode) -> Result<SamplerState> {
    ensure!(normalized <= CL_TRUE, CL_INVALID_VALUE, "{normalized} is not a boolean");
    let Some(&(_, addressing)) = ADDRESSING_MODES.iter().find(|(mode, _)| *mode == addressing) else {
        bail!(CL_INVALID_VALUE, "{} is not an addressing mode", named(addressing))
    };
    Ok(SamplerState {
        normalized: normalized == CL_TRUE,
        addressing,
        linear: is_linear(filter)?,
        levels: LevelChoice::DEFAULT,
    })
}

#[entry_point(clCreateSampler)]
fn create_sampler(
    context: Handle<Context>,
    normalized: cl_bool,
    addressing: cl_addressing_mode,
    filter: cl_filter_mode,
) -> Result<Handle<Sampler>> {
    Ok(Handle::give(Sampler::new(context.get()?, state(normalized, addressing, filter)?, Vec::new())))
}

#[entry_point(clCreateSamplerWithProperties)]
fn create_sampler_with_properties(
    context: Handle<Context>,
    properties: Properties<cl_sampler_properties>,
) -> Result<Handle<Sampler>> {
    let (context, properties) = (context.get()?, properties.to_vec());
    let (mut normalized, mut addressing, mut filter) = (CL_TRUE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST);
    let mut levels = LevelChoice::DEFAULT;
    for &[name, value] in distinct_pairs(&properties, CL_INVALID_VALUE)? {
        match (name.try_into(), value.try_into()) {
            (Ok(CL_SAMPLER_NORMALIZED_COORDS), Ok(value)) => normalized = value,
            (Ok(CL_SAMPLER_ADDRESSING_MODE), Ok(value)) => addressing = value,
            (Ok(CL_SAMPLER_FILTER_MODE), Ok(value)) => filter = value,
            (Ok(MIP_FILTER_MODE), Ok(value)) => levels.linear = is_linear(value)?,
            // The float is in the low half, and programs that write it through a union leave the other undefined.
            (Ok(LOD_MIN), _) => levels.range[0] = value as u32,
            (Ok(LOD_MAX), _) => levels.range[1] = value as u32,
            _ => bail!(CL_INVALID_VALUE, "{} = {value:#x} is not a sampler property", named(name)),
        }
    }
    Ok(Handle::give(Sampler::new(
        context,
        SamplerState { levels, ..state(normalized, addressing, filter)? },
        properties,
    )))
}

#[entry_point(clRetainSampler)]
fn retain_sampler(sampler: Handle<Sampler>) -> Result<()> {
    sampler.retain()
}

#[entry_point(clReleaseSampler)]
fn release_sampler(sampler: Handle<Sampler>) -> Result<()> {
    sampler.release()
}

#[entry_point(clGetSamplerInfo)]
fn get_sampler_info(sampler: Handle<Sampler>, name: cl_sampler_info, info: Info) -> Result<Answered> {
    let sampler = sampler.get()?;
    let SamplerState { normalized, addressing, linear, levels } = sampler.state;
    match name {
        CL_SAMPLER_REFERENCE_COUNT => info.value(reference_count(&sampler)),
        CL_SAMPLER_CONTEXT => info.value(Handle::of(&sampler.context)),
        CL_SAMPLER_NORMALIZED_COORDS => info.flag(normalized),
        CL_SAMPLER_ADDRESSING_MODE => info.value(addressing_mode(addressing)),
        CL_SAMPLER_FILTER_MODE => info.value(filter_mode(linear)),
        MIP_FILTER_MODE => info.value(filter_mode(levels.linear)),
        LOD_MIN => info.value(levels.range[0]),
        LOD_MAX => info.value(levels.range[1]),
        CL_SAMPLER_PROPERTIES => info.list(&sampler.properties),
        _ => info.unknown(name),
    }
}

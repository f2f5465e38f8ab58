//! Saving what a replay reads: images as PNG, and buffers as they are.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;

use anyhow::{Context, Result};
use clutch_capture_format::{Element, Image, Span};
use opencl_sys::*;

use crate::compare::{Value, element_bytes};

/// Writes a file whose name is `stem` with the extension for its kind.
pub fn save(stem: &Path, image: Option<&Image>, span: &Span, element: Element, data: &[u8]) -> Result<()> {
    let channels = image.and_then(|image| channel_places(image, element));
    let path = stem.with_extension(if channels.is_some() { "png" } else { "bin" });
    let saved = match channels {
        Some(channels) => save_picture(&path, span, element, channels, data),
        None => fs::write(&path, data).map_err(Into::into),
    };
    saved.with_context(|| format!("cannot write {}", path.display()))
}

/// Where red, green, blue and alpha lie in a texel, unless its channels are packed into a word.
#[expect(non_upper_case_globals, reason = "the specification's names")]
fn channel_places(image: &Image, element: Element) -> Option<[Option<usize>; 4]> {
    match image.channel_order {
        _ if element == Element::Unknown => None,
        CL_R | CL_A | CL_INTENSITY | CL_LUMINANCE | CL_DEPTH => Some([Some(0), Some(0), Some(0), None]),
        CL_RG => Some([Some(0), Some(1), None, None]),
        CL_RGBA | CL_sRGBA => Some([0, 1, 2, 3].map(Some)),
        CL_BGRA | CL_sBGRA => Some([2, 1, 0, 3].map(Some)),
        _ => None,
    }
}

/// Slices and layers lie below each other. Channels wider than a byte get 16 bits.
fn save_picture(path: &Path, span: &Span, element: Element, channels: [Option<usize>; 4], data: &[u8]) -> Result<()> {
    let [width, height, depth] = span.region;
    let (channel_bytes, texel_bytes) = (element_bytes(element), data.len() / (width * height * depth) as usize);
    let (bit_depth, sample_bytes) =
        if channel_bytes == 1 { (png::BitDepth::Eight, 1) } else { (png::BitDepth::Sixteen, 2) };
    let brightest = u16::MAX >> (16 - 8 * sample_bytes);

    let mut samples = Vec::new();
    for texel in data.chunks(texel_bytes) {
        for (place, absent) in channels.into_iter().zip([0, 0, 0, brightest]) {
            let channel = place.and_then(|place| texel.chunks(channel_bytes).nth(place));
            let level = channel.map_or(absent, |bytes| match Value::new(element, bytes) {
                Value::Real(value) => (value.clamp(0.0, 1.0) * f64::from(brightest)).round() as u16,
                Value::Integer(value) => value.clamp(0, brightest.into()) as u16,
                Value::Word(_) => absent,
            });
            samples.extend_from_slice(&level.to_be_bytes()[2 - sample_bytes..]);
        }
    }
    let mut encoder =
        png::Encoder::new(BufWriter::new(File::create(path)?), width.try_into()?, (height * depth).try_into()?);
    encoder.set_color(png::ColorType::Rgba);
    encoder.set_depth(bit_depth);
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&samples)?;
    Ok(writer.finish()?)
}

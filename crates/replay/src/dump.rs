//! Saving what a replay reads: images as PNG, and buffers as they are.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result};
use clutch_capture_format::{Element, Image, Span};
use opencl_sys::*;

use crate::compare::{Value, element_bytes};

/// The values of a colour channel that a picture shows as black and as white.
#[derive(Clone, Copy)]
pub enum Levels {
    Between(f64, f64),
    /// The least and the greatest finite value in each picture.
    Auto,
}

impl FromStr for Levels {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let end = |text: &str| text.parse().ok().filter(|value: &f64| value.is_finite());
        match text.split_once("..").and_then(|(black, white)| end(black).zip(end(white))) {
            Some((black, white)) if black != white => Ok(Self::Between(black, white)),
            _ if text == "auto" => Ok(Self::Auto),
            _ => Err("it must be `auto`, or two different numbers such as -1..1"),
        }
    }
}

/// Some channels, and what they hold.
type Texels<'a> = (Element, &'a [u8]);

/// Writes a file whose name is `stem` with the extension for its kind.
pub fn save(
    stem: &Path,
    image: Option<&Image>,
    span: &Span,
    (element, data): Texels<'_>,
    levels: Option<Levels>,
) -> Result<()> {
    let channels = image.and_then(|image| channel_places(image, element));
    let path = stem.with_extension(if channels.is_some() { "png" } else { "bin" });
    let saved = match channels {
        Some(channels) => save_picture(&path, span, (element, data), channels, levels),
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
        CL_RA => Some([Some(0), Some(0), Some(0), Some(1)]),
        CL_RGBA | CL_sRGBA => Some([0, 1, 2, 3].map(Some)),
        CL_BGRA | CL_sBGRA => Some([2, 1, 0, 3].map(Some)),
        CL_ARGB => Some([1, 2, 3, 0].map(Some)),
        CL_ABGR => Some([3, 2, 1, 0].map(Some)),
        _ => None,
    }
}

/// Slices and layers lie below each other. Channels wider than a byte get 16 bits.
fn save_picture(
    path: &Path,
    span: &Span,
    (element, data): Texels<'_>,
    channels: [Option<usize>; 4],
    levels: Option<Levels>,
) -> Result<()> {
    let [width, height, depth] = span.region;
    let (channel_bytes, texel_bytes) = (element_bytes(element), data.len() / (width * height * depth) as usize);
    let (bit_depth, sample_bytes) =
        if channel_bytes == 1 { (png::BitDepth::Eight, 1) } else { (png::BitDepth::Sixteen, 2) };
    let brightest = u16::MAX >> (16 - 8 * sample_bytes);

    let value = |texel: &[u8], place: Option<usize>| match Value::new(element, texel.chunks(channel_bytes).nth(place?)?)
    {
        Value::Real(value) => Some((value, 1.0)),
        Value::Integer(value) => Some((value as f64, f64::from(brightest))),
        Value::Word(_) => None,
    };
    let colours = levels.map(|levels| match levels {
        Levels::Between(black, white) => (black, white),
        Levels::Auto => (data.chunks(texel_bytes))
            .flat_map(|texel| channels[..3].iter().filter_map(|&place| value(texel, place)))
            .filter(|(value, _)| value.is_finite())
            .fold((f64::MAX, f64::MIN), |(least, most), (value, _)| (least.min(value), most.max(value))),
    });
    // A picture of one value has no range of its own.
    let colours = colours.filter(|(black, white)| black != white);

    let mut samples = Vec::new();
    for texel in data.chunks(texel_bytes) {
        for (place, (absent, levels)) in
            channels.into_iter().zip([(0, colours), (0, colours), (0, colours), (brightest, None)])
        {
            let level = value(texel, place).map_or(absent, |(value, full)| {
                let (black, white) = levels.unwrap_or((0.0, full));
                (((value - black) / (white - black)).clamp(0.0, 1.0) * f64::from(brightest)).round() as u16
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

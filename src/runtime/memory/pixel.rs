//! Encoding a fill colour as one texel, as `write_image` would.

use clutch_vulkan::Format;
use clutch_vulkan::format::{channel, order};
use half::f16;

/// `color` holds red, green, blue and alpha: integers for an integer format, and otherwise the bits of floats.
pub fn encode(format: &Format, color: [u32; 4]) -> Vec<u8> {
    let [mut r, mut g, mut b, a] = color;
    if format.is_srgb() {
        [r, g, b] = [r, g, b].map(|bits| to_srgb(f32::from_bits(bits)).to_bits());
    }
    let unorm = |bits: u32, max: u32| (f32::from_bits(bits).clamp(0.0, 1.0) * max as f32).round_ties_even() as u32;
    let snorm = |bits: u32, max: i32| (f32::from_bits(bits) * max as f32).round_ties_even() as i32;
    let signed = |value: i32, max: i32| value.clamp(-max - 1, max) as u32;
    let channels: &[u32] = match (format.order, format.channel_type) {
        (_, channel::UNORM_SHORT_565) => &[unorm(r, 31) << 11 | unorm(g, 63) << 5 | unorm(b, 31)],
        (_, channel::UNORM_SHORT_555) => &[unorm(r, 31) << 10 | unorm(g, 31) << 5 | unorm(b, 31)],
        (_, channel::UNORM_INT_101010) => &[unorm(r, 1023) << 20 | unorm(g, 1023) << 10 | unorm(b, 1023)],
        (order::A, _) => &[a],
        (order::RG, _) => &[r, g],
        (order::RA, _) => &[r, a],
        (order::RGBA | order::SRGBA, _) => &[r, g, b, a],
        (order::BGRA | order::SBGRA, _) => &[b, g, r, a],
        (order::ARGB, _) => &[a, r, g, b],
        (order::ABGR, _) => &[a, b, g, r],
        _ => &[r],
    };
    let encoded = channels.iter().map(|&bits| match format.channel_type {
        channel::UNORM_INT8 => unorm(bits, 0xFF),
        channel::UNORM_INT16 => unorm(bits, 0xFFFF),
        channel::SNORM_INT8 => signed(snorm(bits, 0x7F), 0x7F),
        channel::SNORM_INT16 => signed(snorm(bits, 0x7FFF), 0x7FFF),
        channel::SIGNED_INT8 => signed(bits as i32, 0x7F),
        channel::SIGNED_INT16 => signed(bits as i32, 0x7FFF),
        channel::UNSIGNED_INT8 => bits.min(0xFF),
        channel::UNSIGNED_INT16 => bits.min(0xFFFF),
        channel::HALF_FLOAT => f16::from_f32(f32::from_bits(bits)).to_bits().into(),
        _ => bits,
    });
    let channel_bytes = format.texel_bytes as usize / channels.len();
    encoded.flat_map(|value| value.to_le_bytes().into_iter().take(channel_bytes)).collect()
}

fn to_srgb(linear: f32) -> f32 {
    if linear <= 0.003_130_8 { linear * 12.92 } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 }
}

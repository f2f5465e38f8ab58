//! The luminance, alpha and intensity formats, which the core profile has dropped and `glow` has no constants for.

use clutch_vulkan::format::channel::{FLOAT, HALF_FLOAT, UNORM_INT8, UNORM_INT16};
use clutch_vulkan::format::order::{A, INTENSITY, LUMINANCE, RA};

pub struct Row {
    internal_format: u32,
    pub name: &'static str,
    pub order: u32,
    /// `None` where GL chooses the size.
    pub channel_type: Option<u32>,
}

pub fn find(internal_format: u32) -> Option<&'static Row> {
    ROWS.iter().find(|row| row.internal_format == internal_format)
}

macro_rules! rows {
    ($($value:literal $name:ident => $order:ident, $channel_type:expr;)*) => {
        &[$(Row { internal_format: $value, name: stringify!($name), order: $order, channel_type: $channel_type }),*]
    };
}

static ROWS: &[Row] = rows! {
    0x1906 ALPHA => A, None;
    0x803B ALPHA4 => A, Some(UNORM_INT8);
    0x803C ALPHA8 => A, Some(UNORM_INT8);
    0x803D ALPHA12 => A, Some(UNORM_INT16);
    0x803E ALPHA16 => A, Some(UNORM_INT16);
    0x881C ALPHA16F => A, Some(HALF_FLOAT);
    0x8816 ALPHA32F => A, Some(FLOAT);
    0x1909 LUMINANCE => LUMINANCE, None;
    0x803F LUMINANCE4 => LUMINANCE, Some(UNORM_INT8);
    0x8040 LUMINANCE8 => LUMINANCE, Some(UNORM_INT8);
    0x8041 LUMINANCE12 => LUMINANCE, Some(UNORM_INT16);
    0x8042 LUMINANCE16 => LUMINANCE, Some(UNORM_INT16);
    0x881E LUMINANCE16F => LUMINANCE, Some(HALF_FLOAT);
    0x8818 LUMINANCE32F => LUMINANCE, Some(FLOAT);
    0x190A LUMINANCE_ALPHA => RA, None;
    0x8043 LUMINANCE4_ALPHA4 => RA, Some(UNORM_INT8);
    0x8044 LUMINANCE6_ALPHA2 => RA, Some(UNORM_INT8);
    0x8045 LUMINANCE8_ALPHA8 => RA, Some(UNORM_INT8);
    0x8046 LUMINANCE12_ALPHA4 => RA, Some(UNORM_INT16);
    0x8047 LUMINANCE12_ALPHA12 => RA, Some(UNORM_INT16);
    0x8048 LUMINANCE16_ALPHA16 => RA, Some(UNORM_INT16);
    0x881F LUMINANCE_ALPHA16F => RA, Some(HALF_FLOAT);
    0x8819 LUMINANCE_ALPHA32F => RA, Some(FLOAT);
    0x8049 INTENSITY => INTENSITY, None;
    0x804A INTENSITY4 => INTENSITY, Some(UNORM_INT8);
    0x804B INTENSITY8 => INTENSITY, Some(UNORM_INT8);
    0x804C INTENSITY12 => INTENSITY, Some(UNORM_INT16);
    0x804D INTENSITY16 => INTENSITY, Some(UNORM_INT16);
    0x881D INTENSITY16F => INTENSITY, Some(HALF_FLOAT);
    0x8817 INTENSITY32F => INTENSITY, Some(FLOAT);
    // OpenGL 1.0 took the number of components for a format.
    1 LUMINANCE => LUMINANCE, None;
    2 LUMINANCE_ALPHA => RA, None;
};

//! Where frames come from: a Y4M stream, or a test pattern. Nothing here concerns OpenCL.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};

const LONGEST_SIDE: u32 = 16384;
const LONGEST_HEADER: u64 = 1024;

/// Luma and the two chromas of the bars: white, yellow, cyan, green, magenta, red, blue and black, in BT.601.
const BARS: [[u8; 8]; 3] = [
    [235, 210, 170, 145, 106, 81, 41, 16],
    [128, 16, 166, 54, 202, 90, 240, 128],
    [128, 146, 16, 34, 222, 240, 110, 128],
];

/// Frames in 8-bit 4:2:0.
pub struct Film {
    pub size: [u32; 2],
    frames_per_second: f32,
    /// Luma, blue chroma and red chroma of the current frame, row by row from the top.
    pub planes: [Vec<u8>; 3],
    frames_read: u32,
    stream: Option<BufReader<File>>,
}

fn plane_sizes(size: [u32; 2]) -> [[u32; 2]; 3] {
    let halved = size.map(|side| side.div_ceil(2));
    [size, halved, halved]
}

/// Empty at the end of the stream.
fn header(stream: &mut impl BufRead) -> Result<String> {
    let mut line = Vec::new();
    stream.take(LONGEST_HEADER).read_until(b'\n', &mut line)?;
    Ok(String::from_utf8_lossy(&line).trim_end().to_owned())
}

impl Film {
    fn new(size: [u32; 2], frames_per_second: f32, stream: Option<BufReader<File>>) -> Self {
        let planes = plane_sizes(size).map(|[width, height]| vec![0; width as usize * height as usize]);
        Self { size, frames_per_second, planes, frames_read: 0, stream }
    }

    /// Colour bars that drift to the left.
    pub fn bars() -> Self {
        Self::new([640, 360], 60.0, None)
    }

    pub fn open(path: &Path) -> Result<Self> {
        let mut stream = BufReader::new(File::open(path)?);
        let header = header(&mut stream)?;
        let fields = header.strip_prefix("YUV4MPEG2 ").context("it is no Y4M stream")?;
        let field = |tag: char| fields.split(' ').find_map(|field| field.strip_prefix(tag));
        let side = |tag| field(tag)?.parse().ok().filter(|side| (1..=LONGEST_SIDE).contains(side));
        let size = side('W').zip(side('H')).with_context(|| format!("its sides are not from 1 to {LONGEST_SIDE}"))?;
        let colours = field('C').unwrap_or("420");
        ensure!(matches!(colours, "420" | "420jpeg" | "420mpeg2" | "420paldv"), "it is {colours}, and not 8-bit 420");
        let ratio = |(frames, seconds): (&str, &str)| Some(frames.parse::<f32>().ok()? / seconds.parse::<f32>().ok()?);
        let rate =
            field('F').and_then(|rate| ratio(rate.split_once(':')?)).filter(|rate| (0.01..1000.0).contains(rate));
        Ok(Self::new(size.into(), rate.unwrap_or(25.0), Some(stream)))
    }

    pub fn plane_sizes(&self) -> [[u32; 2]; 3] {
        plane_sizes(self.size)
    }

    /// The shares of red and blue in luma. Y4M does not tell, so this goes by the size, as players do: BT.709 or BT.601.
    pub fn luma_weights(&self) -> [f32; 2] {
        if self.size[1] >= 720 { [0.2126, 0.0722] } else { [0.299, 0.114] }
    }

    /// Goes on to the frame that is due after so many seconds, and returns whether that is a new one. The last one stays.
    pub fn play_until(&mut self, seconds: f32) -> Result<bool> {
        let before = self.frames_read;
        while self.frames_read as f32 <= seconds * self.frames_per_second && self.read_frame()? {
            self.frames_read += 1;
        }
        Ok(self.frames_read > before)
    }

    fn read_frame(&mut self) -> Result<bool> {
        let Some(stream) = &mut self.stream else {
            for ((plane, levels), [width, _]) in self.planes.iter_mut().zip(BARS).zip(plane_sizes(self.size)) {
                let shift = self.frames_read % 320 * width / 320;
                let row = Vec::from_iter((0..width).map(|x| levels[((x + shift) * 8 / width % 8) as usize]));
                plane.chunks_mut(row.len()).for_each(|each| each.copy_from_slice(&row));
            }
            return Ok(true);
        };
        let header = header(stream)?;
        if header.is_empty() && self.frames_read > 0 {
            return Ok(false);
        }
        let is_whole =
            header.starts_with("FRAME") && self.planes.iter_mut().all(|plane| stream.read_exact(plane).is_ok());
        ensure!(is_whole, "frame {} of the film is broken", self.frames_read);
        Ok(true)
    }
}

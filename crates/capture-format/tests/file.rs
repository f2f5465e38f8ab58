//! The capture file: what is written is read back, and no damage passes for a whole capture.

use std::fs;
use std::path::Path;

use clutch_capture_format::{Action, BLOCK_BYTES, Call, Error, Id, Reader, Span, Step, Writer};
use tempfile::NamedTempFile;

fn noise(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// A capture in which each frame writes one of `contents`.
fn capture(contents: &[Vec<u8>]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    let mut writer = Writer::new(file.path()).unwrap();
    writer.step(&Step::SetUpEnd { first_frame: 7 }).unwrap();
    for (number, bytes) in (1..).zip(contents) {
        let write = Action::Write(Span::linear(Id(1), 0, bytes.len() as u64), writer.data(bytes).unwrap());
        writer.step(&Step::Command(Call { number, function: "clEnqueueWriteBuffer".into() }, write)).unwrap();
        writer.step(&Step::FrameEnd).unwrap();
    }
    writer.step(&Step::End).unwrap();
    file
}

/// What the frames write, as far as they can be read, and how the reading ends.
fn read(path: &Path) -> (Vec<Vec<u8>>, Result<(), Error>) {
    let mut contents = Vec::new();
    let end = Reader::open(path).and_then(|mut reader| {
        while let Some(step) = reader.step()? {
            if let Step::Command(call, Action::Write(_, data)) = step {
                assert_eq!(reader.frame(), Some(6 + call.number));
                contents.push(reader.data(&data)?);
            }
        }
        Ok(())
    });
    (contents, end)
}

fn read_bytes(bytes: &[u8]) -> (Vec<Vec<u8>>, Result<(), Error>) {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    read(file.path())
}

/// The contents of a few small frames, and the bytes of their capture.
fn sample() -> (Vec<Vec<u8>>, Vec<u8>) {
    let contents = vec![noise(1, 100), noise(2, 10), noise(1, 100), noise(3, 70)];
    let bytes = fs::read(capture(&contents)).unwrap();
    (contents, bytes)
}

#[test]
fn data_of_any_size_is_read_back() {
    let contents = [0, 1, 48, 49, BLOCK_BYTES, BLOCK_BYTES + 1, 2 * BLOCK_BYTES + 100].map(|len| noise(1, len));
    let (found, end) = read(capture(&contents).path());
    assert!(found == contents && end.is_ok(), "{end:?}");
}

#[test]
fn data_is_compressed_and_stored_once() {
    let size = |contents: &[Vec<u8>]| capture(contents).path().metadata().unwrap().len();
    assert!(size(&[vec![7; BLOCK_BYTES]]) < 1000);
    assert!((100_000..120_000).contains(&size(&vec![noise(1, 100_000); 100])));
}

#[test]
fn a_cut_capture_gives_its_whole_frames_and_then_says_so() {
    let (contents, bytes) = sample();
    let mut frames = Vec::new();
    for len in 1..bytes.len() {
        let (found, end) = read_bytes(&bytes[..len]);
        assert!(contents.starts_with(&found) && matches!(end, Err(Error::Cut)), "{len}: {end:?}");
        frames.push(found.len());
    }
    frames.dedup();
    assert_eq!(frames, [0, 1, 2, 3, 4]);
}

#[test]
fn a_change_to_any_byte_is_noticed() {
    let ((contents, bytes), mut generator) = (sample(), fastrand::Rng::with_seed(1));
    for at in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[at] ^= generator.u8(1..);
        let (found, end) = read_bytes(&damaged);
        assert!(contents.starts_with(&found) && end.is_err(), "byte {at}");
    }
}

#[test]
fn no_range_is_dropped_or_repeated_unnoticed() {
    let (contents, bytes) = sample();
    let mut starts = vec![12];
    while let Some(header) = bytes[starts[starts.len() - 1]..].first_chunk::<25>() {
        let stored = u32::from_le_bytes(header[1..5].try_into().unwrap()) as usize;
        starts.push(starts[starts.len() - 1] + header.len() + stored);
    }
    // Two blocks, four frames and the end.
    assert_eq!((starts.len(), starts.last()), (8, Some(&bytes.len())));
    for (&end, &start) in starts.iter().flat_map(|end| starts.iter().map(move |start| (end, start))) {
        let (found, result) = read_bytes(&[&bytes[..end], &bytes[start..]].concat());
        assert!(contents.starts_with(&found) && result.is_ok() == (end == start), "..{end}, {start}..");
    }
}

#[test]
fn other_files_and_later_versions_are_named_as_such() {
    assert!(matches!(read_bytes(b"").1, Err(Error::Empty)));
    assert!(matches!(read_bytes(b"kernel void k() {}").1, Err(Error::NotACapture)));
    assert!(matches!(read(Path::new("/dev/zero")).1, Err(Error::NotACapture)));
    assert!(matches!(read_bytes(b"\x7fCLCAPT\n\x02\0\0\0").1, Err(Error::Version(2))));
}

#[test]
fn a_file_with_contents_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("taken");
    fs::write(&path, "precious").unwrap();
    let mut writer = Writer::new(&path).unwrap();
    writer.step(&Step::End).unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"precious");
    assert_eq!(writer.path(), path.with_extension(std::process::id().to_string()));
    assert!(read(writer.path()).1.is_ok());
}

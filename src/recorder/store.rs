//! Moving the contents of memory into the file, a block at a time.

use std::io;
use std::path::Path;

use clutch_capture_format::{BLOCK_BYTES, Data, Writer};
use clutch_vulkan::{Extent, HostAllocation, HostMemory, Layout};

use crate::runtime::storage::HostRegion;
use crate::runtime::storage::Region;

pub struct Store {
    pub writer: Writer,
    scratch: HostMemory,
}

impl Store {
    pub fn new(path: &Path) -> io::Result<Self> {
        let scratch = HostAllocation::anywhere(BLOCK_BYTES as u64).map_err(io::Error::other)?;
        Ok(Self { writer: Writer::new(path)?, scratch })
    }

    /// What a box holds after the commands that have started.
    pub fn device(&mut self, region: &Region, extent: Extent) -> io::Result<Data> {
        self.store(extent, |origin, piece, scratch| {
            let target = HostRegion::packed(scratch.clone(), piece);
            region.at(origin).read_back(&target, piece).map_err(|error| io::Error::other(error.message.clone()))
        })
    }

    pub fn host(&mut self, region: &HostRegion, extent: Extent) -> io::Result<Data> {
        self.store(extent, |origin, piece, scratch| {
            region.memory.copy(region.layout.at(origin), scratch, Layout::packed(0, piece), piece);
            Ok(())
        })
    }

    fn store(
        &mut self,
        extent: Extent,
        fetch: impl Fn([u64; 3], Extent, &HostMemory) -> io::Result<()>,
    ) -> io::Result<Data> {
        let (mut data, mut bytes) = (Data::default(), Vec::new());
        for (origin, piece) in extent.pieces(BLOCK_BYTES as u64) {
            fetch(origin, piece, &self.scratch)?;
            bytes.resize(piece.bytes() as usize, 0);
            self.scratch.read(0, &mut bytes);
            data.extend(self.writer.data(&bytes)?);
        }
        Ok(data)
    }
}

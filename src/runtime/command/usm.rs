//! Which allocations of unified shared memory a command may use, so that a blocking free waits for no others.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Command, Transfer};
use crate::runtime::kernel::Arg;
use crate::runtime::storage::usm::{Allocation, User, Usm};
use crate::runtime::storage::{HostRegion, Region};

pub enum UsmUses {
    All,
    These(SmallVec<[Arc<Allocation>; 4]>),
}

impl UsmUses {
    /// Has a blocking free of any of them wait for `user`.
    pub fn note(self, usm: &Usm, user: &Arc<impl User + 'static>) {
        match self {
            Self::All => usm.users_of_all.add(Arc::downgrade(user) as _),
            Self::These(all) => all.iter().for_each(|allocation| allocation.users.add(Arc::downgrade(user) as _)),
        }
    }
}

impl Command {
    pub fn usm_uses(&self, usm: &Usm) -> UsmUses {
        let on_host = |host: &HostRegion| usm.find(host.as_ptr() as u64);
        let owner = |region: &Region| region.owner.clone()?.downcast::<Allocation>().ok();
        let pair = match self {
            Self::Read(Transfer { region, host, .. }) | Self::Write(Transfer { region, host, .. }) => {
                [owner(region), on_host(host)]
            }
            Self::Copy { source, target } => [owner(&source.0), owner(&target.0)],
            Self::Fill { target, .. } => [owner(target), None],
            Self::HostCopy { source, target, .. } => [on_host(source), on_host(target)],
            Self::Launch(launch) if !launch.plan.grid.variant.shader.follows_stored_pointers => {
                // An address may be an allocation's end.
                let bytes = launch.args.iter().flat_map(|arg| match *arg {
                    Arg::Address(address @ 1..) => [address, address - 1],
                    _ => [0; 2],
                });
                return UsmUses::These(bytes.filter_map(|address| usm.find(address)).collect());
            }
            _ if self.reaches_anywhere() => return UsmUses::All,
            _ => [None, None],
        };
        UsmUses::These(pair.into_iter().flatten().collect())
    }
}

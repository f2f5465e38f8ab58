//! Which allocations of unified shared memory a command may use, so that a blocking free waits for no others.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Command, Launch, Transfer};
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
            Self::Launch(launch) if launch.reaches_anywhere => return of_launch(launch, usm),
            Self::Sequence(sequence) if sequence.reaches_anywhere => {
                let mut all = SmallVec::new();
                for command in &sequence.commands {
                    let UsmUses::These(more) = command.usm_uses(usm) else { return UsmUses::All };
                    all.extend(more);
                }
                return UsmUses::These(all);
            }
            _ => [None, None],
        };
        UsmUses::These(pair.into_iter().flatten().collect())
    }
}

fn of_launch(launch: &Launch, usm: &Usm) -> UsmUses {
    if launch.is_indirect || launch.plan.grid.variant.shader.follows_stored_pointers {
        return UsmUses::All;
    }
    let mut all = SmallVec::new();
    for arg in &launch.args {
        let Arg::Address(address @ 1..) = *arg else { continue };
        // An address may be an allocation's end. One that is in none may lead to any, by an index.
        match [address, address - 1].map(|byte| usm.find(byte)) {
            [None, None] => return UsmUses::All,
            found => all.extend(found.into_iter().flatten()),
        }
    }
    UsmUses::These(all)
}

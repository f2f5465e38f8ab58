//! Twins whose GL objects are the same memory, though their names do not show it.
//!
//! A texture view, an `EGLImage` and an object in a second OpenCL context each get a twin of their own. A release copies
//! all of a twin, and so would undo what another has delivered meanwhile. With X and Y over the same three texels:
//!
//! ```text
//!                         GL's memory   twin X   twin Y   Y's baseline
//! acquire both, write     a a a         b a a    a c a
//! release X               b a a                           a a a          read just before
//! release Y               b c a                                          only what differs from the baseline
//! ```
//!
//! GL cannot be asked whether two objects overlap. So when one is about to be overwritten while another of its size is
//! acquired, Clutch changes its first texels and looks at the other's. That happens once for any two objects.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Weak};

use clutch_vulkan::DeviceQueue;
use parking_lot::Mutex;

use crate::Result;
use crate::contents::{Part, Size};
use crate::exchange::{Item, Timing};
use crate::group::ShareGroup;
use crate::pair::Pair;
use crate::worker::{Mailbox, Own};

/// A pair forgets what it knows of others beyond this number, most of which are gone.
const MAX_VERDICTS: usize = 4096;

/// The pairs that are acquired, in any share group.
static ACQUIRED: LazyLock<Mutex<HashMap<Size, Vec<WeakMember>>>> = LazyLock::new(Mutex::default);
/// Held while any thread probes or merges, since both read what they then write.
static TOUCHING: Mutex<()> = Mutex::new(());

#[derive(Clone)]
struct Member<P = Arc<Pair>> {
    pair: P,
    mailbox: Mailbox,
    /// Tells share groups apart.
    group: usize,
}

type WeakMember = Member<Weak<Pair>>;

impl Member {
    fn call<T: Send + 'static>(&self, job: impl FnOnce(&Pair, &Own<'_>) -> Result<T> + Send + 'static) -> Result<T> {
        let pair = self.pair.clone();
        self.mailbox.call(move |own| job(&pair, own))
    }

    fn read(&self, part: Part) -> Result<Vec<u8>> {
        self.call(move |pair, own| pair.read(own, part))
    }

    fn write(&self, part: Part, bytes: Vec<u8>) -> Result<()> {
        self.call(move |pair, own| pair.write(own, part, &bytes))
    }

    fn verdict(&self, other: &Self) -> Option<bool> {
        match self.pair.size() {
            _ if Arc::ptr_eq(&self.pair, &other.pair) => Some(false),
            // A buffer has one twin in each group.
            Some(Size::Buffer { .. }) if self.group == other.group => Some(false),
            _ => self.pair.overlaps.lock().get(&other.pair.serial).copied(),
        }
    }

    fn set_verdict(&self, other: &Self, overlaps: bool) {
        let mut verdicts = self.pair.overlaps.lock();
        if verdicts.len() >= MAX_VERDICTS {
            verdicts.clear();
        }
        verdicts.insert(other.pair.serial, overlaps);
    }
}

impl ShareGroup {
    /// Gives twins to Vulkan. Commands that follow in `queue` see the new contents. If one object cannot be copied, none
    /// is. With no items, this makes Vulkan wait for GL's work so far.
    pub fn acquire(&self, items: &[Item], queue: DeviceQueue<'_>, timing: Timing<'_>) -> Result<()> {
        self.give_to_vulkan(items, queue, timing)?;
        let mut acquired = ACQUIRED.lock();
        for (item, size) in items.iter().filter_map(|item| Some((item, item.pair.size()?))) {
            item.pair.baseline.lock().take_if(|_| item.copies());
            let Member { pair, mailbox, group } = self.member(item);
            let members = acquired.entry(size).or_default();
            members.retain(|member| member.pair.strong_count() > 0 && member.pair.as_ptr() != Arc::as_ptr(&pair));
            members.push(Member { pair: Arc::downgrade(&pair), mailbox, group });
        }
        Ok(())
    }

    /// Gives twins back to GL, after the commands so far in `queue`. If one object cannot be copied, others still may be.
    pub fn release(&self, items: &[Item], queue: DeviceQueue<'_>, timing: Timing<'_>) -> Result<()> {
        items.iter().filter(|item| !item.copies()).for_each(forget);
        let mut written = HashMap::<Size, Vec<Member>>::new();
        for (item, size) in items.iter().filter(|item| item.copies()).filter_map(|item| Some((item, item.pair.size()?)))
        {
            written.entry(size).or_default().push(self.member(item));
        }
        written.iter().try_for_each(|(size, written)| self.protect_others(size, written, timing))?;

        let (merged, plain): (Vec<_>, Vec<_>) =
            items.iter().cloned().partition(|item| item.copies() && item.pair.baseline.lock().is_some());
        merged.iter().try_for_each(|item| self.merge(item, queue, timing))?;
        self.give_to_gl(&plain, queue, timing)?;
        items.iter().for_each(forget);
        Ok(())
    }

    fn member(&self, item: &Item) -> Member {
        Member {
            pair: item.pair.clone(),
            mailbox: Mailbox::clone(&self.worker),
            group: Arc::as_ptr(&self.state).addr(),
        }
    }

    /// Gives a baseline to each acquired object that the release of `written`, which have this size, will change.
    fn protect_others(&self, size: &Size, written: &[Member], timing: Timing<'_>) -> Result<()> {
        let upgrade = |Member { pair, mailbox, group }: &WeakMember| {
            Some(Member { pair: pair.upgrade()?, mailbox: mailbox.clone(), group: *group })
        };
        let mut others: Vec<_> = ACQUIRED.lock().get(size).into_iter().flatten().filter_map(upgrade).collect();
        others.retain(|other| written.iter().any(|member| member.verdict(other) != Some(false)));
        if others.is_empty() {
            return Ok(());
        }
        let _touching = TOUCHING.lock();
        self.await_gl(timing)?;
        if others.iter().any(|other| written.iter().any(|member| member.verdict(other).is_none())) {
            // One probe does not tell which of them overlap, and merging is right for any.
            let overlaps = any_overlap(written, &others);
            for (member, other) in written.iter().flat_map(|member| others.iter().map(move |other| (member, other))) {
                member.set_verdict(other, overlaps);
                other.set_verdict(member, overlaps);
            }
        }
        for other in others.iter().filter(|other| written.iter().any(|member| member.verdict(other) == Some(true))) {
            // One that GL cannot read had no part in the probe.
            if other.pair.baseline.lock().is_none() && other.read(Part::Corner).is_ok() {
                tracing::info!("{} overlaps another acquired object, so it is merged on the host", other.pair);
                *other.pair.baseline.lock() = Some(other.read(Part::Whole)?);
            }
        }
        Ok(())
    }

    /// Releases an object, and puts back what others have delivered to the texels that it did not change.
    fn merge(&self, item: &Item, queue: DeviceQueue<'_>, timing: Timing<'_>) -> Result<()> {
        let (_touching, member) = (TOUCHING.lock(), self.member(item));
        self.await_gl(timing)?;
        let theirs = member.read(Part::Whole)?;
        self.give_to_gl(std::slice::from_ref(item), queue, timing)?;
        self.settle()?;
        let Some(baseline) = item.pair.baseline.lock().take() else { return Ok(()) };
        member.call(move |pair, own| {
            let (mut ours, unit) = (pair.read(own, Part::Whole)?, pair.unit());
            let texels = ours.chunks_mut(unit).zip(baseline.chunks(unit).zip(theirs.chunks(unit)));
            texels.filter(|(ours, (old, _))| ours == old).for_each(|(ours, (_, theirs))| ours.copy_from_slice(theirs));
            pair.write(own, Part::Whole, &ours)
        })
    }

    /// Waits for the copies that the application's context has been given.
    fn await_gl(&self, timing: Timing<'_>) -> Result<()> {
        self.check_caller_if_in_call(timing)?;
        let mark = matches!(timing, Timing::InCall).then(|| self.mark_caller()).flatten();
        self.worker.call(move |own| {
            mark.iter().for_each(|mark| own.block_on(mark.fence));
            Ok(())
        })?;
        self.settle()
    }
}

fn forget(item: &Item) {
    let (mut acquired, Some(size)) = (ACQUIRED.lock(), item.pair.size()) else { return };
    let members = acquired.entry(size).or_default();
    members.retain(|member| member.pair.strong_count() > 0 && member.pair.as_ptr() != Arc::as_ptr(&item.pair));
    if members.is_empty() {
        acquired.remove(&size);
    }
}

/// Whether a change to any of `written` shows in another of them, or in one of `others`. It is undone afterwards.
fn any_overlap(written: &[Member], others: &[Member]) -> bool {
    let others = others.iter().filter(|other| !written.iter().any(|member| Arc::ptr_eq(&member.pair, &other.pair)));
    let with_corner = |member| Some((member, Member::read(member, Part::Corner).ok()?));
    let written: Vec<_> = written.iter().filter_map(with_corner).collect();
    let others: Vec<_> = others.filter_map(with_corner).collect();
    let has_changed = |(member, corner): &(&Member, Vec<u8>)| member.read(Part::Corner).is_ok_and(|now| now != *corner);

    let mut overlaps = false;
    for entry @ (member, corner) in &written {
        overlaps |= has_changed(entry);
        // These bits change the value in every format. An object that GL cannot write to counts as separate.
        let _ = member.write(Part::Corner, corner.iter().map(|byte| byte ^ 0x3F).collect());
    }
    overlaps |= others.iter().any(has_changed);
    for (member, corner) in written {
        let _ = member.write(Part::Corner, corner);
    }
    overlaps
}

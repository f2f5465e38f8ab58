//! A GL share group that Clutch has joined.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};

use clutch_settings as settings;
use clutch_vulkan::Gpu;
use parking_lot::Mutex;

use crate::copy::Programs;
use crate::describe::Source;
use crate::descriptors::DescriptorBudget;
use crate::gl::{Current, Features, RawSync};
use crate::identity::{Identity, Verdict};
use crate::import_check::ImportChecks;
use crate::pair::Pair;
use crate::pending::{PendingReleases, Semaphore};
use crate::window::Handles;
use crate::worker::{Mailbox, Worker};
use crate::{Error, Result};

/// The link between one share group and one Vulkan device.
pub struct ShareGroup {
    handles: Handles,
    /// Those of the application's context, which can be read only while it is current.
    application: OnceLock<Features>,
    pub(crate) state: Arc<State>,
    /// A second context, made on first need, that waits for the application's fences and so holds nothing else up.
    pub(crate) watcher: Mutex<Option<Worker>>,
    /// Last, so that it deletes the GL objects of the fields above before it stops.
    pub(crate) worker: Worker,
}

/// The part that jobs use. They never hold the group, which would have its thread wait for itself to stop.
pub(crate) struct State {
    pub gpu: Arc<Gpu>,
    pub verdict: Verdict,
    pub pending: PendingReleases,
    pub programs: Programs,
    pub descriptors: DescriptorBudget,
    pub checks: ImportChecks,
    /// The latest twin of each GL object.
    pub pairs: Mutex<HashMap<Source, Weak<Pair>>>,
}

/// The GL context of the calling thread.
pub(crate) enum Caller<'a> {
    None,
    /// The one that the application gave to OpenCL.
    Application(Current<'a>),
    /// Another, which may be in any share group; or one that is too old to work in, or that would compile Clutch's calls
    /// into a display list. Only `glFinish` is safe there.
    Stranger(Current<'a>),
}

impl ShareGroup {
    /// Joins the group of the application's context. Given only an EGL display, starts a group there.
    ///
    /// Of these devices, it uses the one that GL runs on, or else the first.
    pub fn join(handles: Handles, gpus: Arc<[Arc<Gpu>]>) -> Result<Arc<Self>> {
        let worker = Worker::start(handles.with_profile())?;
        let state = worker.call(move |own| {
            let (identity, pending) = (Identity::query(own), PendingReleases::default());
            let same_device = gpus.iter().find(|gpu| identity.runs_on(gpu.device().capabilities()));
            let gpu = same_device.unwrap_or(&gpus[0]).clone();
            let mut verdict = identity.verdict(gpu.device().capabilities());
            if verdict.semaphores {
                match Semaphore::new(own, gpu.device()) {
                    Ok(semaphore) => pending.return_semaphore(semaphore),
                    Err(error) => {
                        verdict.semaphores = false;
                        verdict.reason = format!("GL imports Vulkan's memory, and the host waits after {error}");
                    }
                }
            }
            let (Identity { renderer, version, .. }, system) = (identity, handles.system());
            tracing::info!(
                "sharing with {renderer} ({version}) under {system}, by route {}: {}",
                verdict.route,
                verdict.reason
            );
            let (programs, descriptors, checks, pairs) = Default::default();
            Ok(Arc::new(State { gpu, verdict, pending, programs, descriptors, checks, pairs }))
        })?;
        Ok(Arc::new(Self { handles, application: OnceLock::new(), state, watcher: Mutex::default(), worker }))
    }

    pub fn handles(&self) -> Handles {
        self.handles
    }

    /// The device that holds the shared objects.
    pub fn gpu(&self) -> &Arc<Gpu> {
        &self.state.gpu
    }

    /// Blocks until every release so far has taken effect for every GL context, and for mapped buffers.
    pub fn settle(&self) -> Result<()> {
        if self.state.pending.is_settled() {
            return Ok(());
        }
        if let Caller::Application(gl) = self.caller() {
            self.state.pending.settle(&gl);
            return Ok(());
        }
        let state = self.state.clone();
        self.worker.call(move |own| {
            state.pending.settle(own);
            Ok(())
        })
    }

    /// Whether the calling thread has a GL context, whose work must be ordered with acquiring and releasing.
    pub fn caller_has_context(&self) -> bool {
        self.handles.is_current().is_some()
    }

    /// Fails if the calling thread has a GL context that takes no commands, so that its work cannot be ordered.
    pub(crate) fn check_caller(&self) -> Result<()> {
        // SAFETY: a context is current.
        let gl = self.handles.is_current().map(|_| unsafe { Current::new(&self.worker.functions, &Features::NONE) });
        match gl {
            Some(gl) if !gl.takes_commands() => Err(Error::Busy("the GL context is between glBegin and glEnd".into())),
            _ => Ok(()),
        }
    }

    pub(crate) fn caller(&self) -> Caller<'_> {
        let Some(is_application) = self.handles.is_current() else { return Caller::None };
        let functions = &self.worker.functions;
        // SAFETY: a context is current, and stays so while the application is inside this call.
        unsafe {
            let unknown = Current::new(functions, &Features::NONE);
            if !is_application || self.application.get().is_none() && !unknown.takes_commands() {
                return Caller::Stranger(unknown);
            }
            let gl = Current::new(functions, self.application.get_or_init(|| Features::query(functions)));
            if gl.features.fences && !gl.is_compiling_list() {
                Caller::Application(gl)
            } else {
                Caller::Stranger(unknown)
            }
        }
    }

    /// The application's context, if it is current and Clutch may copy there.
    pub(crate) fn workplace(&self) -> Option<Current<'_>> {
        match self.caller() {
            Caller::Application(gl) if settings::GL_CONTEXT.text() != Some("own") => Some(gl),
            _ => None,
        }
    }

    /// Lets Clutch's context follow the GL work of the calling thread: by a mark, or by finishing that work now.
    pub fn mark_caller(&self) -> Option<Mark> {
        match self.caller() {
            Caller::None => None,
            Caller::Application(gl) => {
                gl.barrier();
                Some(Mark { fence: gl.fence(), mailbox: Mailbox::clone(&self.worker) })
            }
            Caller::Stranger(gl) => {
                gl.finish();
                None
            }
        }
    }
}

/// A point in the GL work of the application's context.
pub struct Mark {
    pub(crate) fence: RawSync,
    mailbox: Mailbox,
}

impl Drop for Mark {
    fn drop(&mut self) {
        let fence = self.fence;
        self.mailbox.post(move |own| own.delete_sync(fence));
    }
}

//! Starts the workers of each driver and paces their rounds.

use std::io::{BufRead, BufReader, Write};
use std::path::{self, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result, anyhow};
use tempfile::TempDir;

use crate::jobs::{Job, Kind};
use crate::meter::ANSWER;
use crate::worker::DESCRIBE;

/// Where drivers keep compiled code. Each driver gets an empty folder, so that no earlier run counts.
const CACHE_VARIABLES: [&str; 5] =
    ["XDG_CACHE_HOME", "CLUTCH_CACHE_DIR", "CUDA_CACHE_PATH", "__GL_SHADER_DISK_CACHE_PATH", "POCL_CACHE_DIR"];

/// How to measure.
pub struct Plan {
    pub rounds: u16,
    pub round_time: Duration,
    pub timeout: Duration,
    pub small: bool,
}

/// What came of one job on one driver.
pub enum Outcome {
    /// The median of the rounds, with the result checked, and the job's note on how it ran.
    Measured(f64, Option<String>),
    Refused(String),
    Failed(String),
}

/// The Clutch beside this program, then the system's other drivers.
pub fn installed() -> Result<Vec<PathBuf>> {
    let mut others: Vec<_> =
        fs::read_dir("/etc/OpenCL/vendors").into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    others.retain(|icd| icd.extension().is_some_and(|extension| extension == "icd") && !icd.ends_with("clutch.icd"));
    others.sort();
    others.insert(0, env::current_exe()?.with_file_name("libclutch.so"));
    Ok(others)
}

/// An OpenCL driver and its first device.
pub struct Driver {
    pub name: String,
    pub device: String,
    pub is_cpu: bool,
    icd: PathBuf,
    cache: TempDir,
}

impl Driver {
    pub fn open(icd: PathBuf, timeout: Duration) -> Result<Self> {
        fs::metadata(&icd).with_context(|| format!("cannot open {}", icd.display()))?;
        let (icd, cache) = (path::absolute(icd)?, TempDir::with_prefix("clutch-bench-")?);
        let mut driver = Self { name: String::new(), device: String::new(), is_cpu: false, icd, cache };
        let plan = Plan { rounds: 0, round_time: Duration::ZERO, timeout, small: false };
        let described = Worker::start(&driver, DESCRIBE, &plan)
            .and_then(|mut worker| Ok([worker.answer()?, worker.answer()?, worker.answer()?]));
        let [name, is_cpu, device] =
            described.map_err(|(Stop::Refused(why) | Stop::Failed(why))| anyhow!("{}: {why}", driver.icd.display()))?;
        (driver.name, driver.is_cpu, driver.device) = (name, is_cpu == "true", device);
        Ok(driver)
    }
}

/// Measures `job` on each driver, a round at a time.
pub fn measure(drivers: &[Driver], job: &Job, plan: &Plan) -> Vec<Outcome> {
    // The drivers set up side by side, but no round starts before all are ready.
    let mut trials: Vec<_> = drivers.iter().map(|driver| Trial::start(driver, job, plan)).collect();
    let mut each = |step: &dyn Fn(&mut Trial) -> Result<(), Stop>| {
        for slot in &mut trials {
            if let Ok(trial) = slot
                && let Err(stop) = step(trial)
            {
                *slot = Err(stop);
            }
        }
    };
    each(&|trial| trial.await_set_up());
    (0..plan.rounds).for_each(|_| each(&|trial| trial.round()));
    // Ending its input makes a worker check its result.
    each(&|trial| {
        trial.worker.child.stdin = None;
        Ok(())
    });
    trials
        .into_iter()
        .map(|trial| match trial.and_then(Trial::median) {
            Ok((figure, note)) => Outcome::Measured(figure, note),
            Err(Stop::Refused(why)) => Outcome::Refused(why),
            Err(Stop::Failed(why)) => Outcome::Failed(why),
        })
        .collect()
}

/// Why a job gave no figure.
enum Stop {
    Refused(String),
    Failed(String),
}

/// One job on one driver, under way.
struct Trial<'a> {
    driver: &'a Driver,
    job: &'a Job,
    plan: &'a Plan,
    worker: Worker,
    figures: Vec<f64>,
}

impl<'a> Trial<'a> {
    fn start(driver: &'a Driver, job: &'a Job, plan: &'a Plan) -> Result<Self, Stop> {
        let mut worker = Worker::start(driver, job.name, plan)?;
        // Where each round has its own process, the first only warms up. It runs alone, as the others will.
        if job.kind != Kind::Repeated {
            worker.answer()?;
            worker.finish()?;
        }
        Ok(Self { driver, job, plan, worker, figures: Vec::new() })
    }

    fn await_set_up(&mut self) -> Result<(), Stop> {
        if self.job.kind == Kind::Repeated { self.worker.answer().map(drop) } else { Ok(()) }
    }

    fn round(&mut self) -> Result<(), Stop> {
        let answer = if self.job.kind == Kind::Repeated {
            // If the worker has died, the missing answer says how.
            let _ = self.worker.child.stdin.as_ref().map(|mut input| writeln!(input));
            self.worker.answer()?
        } else {
            self.worker = Worker::start(self.driver, self.job.name, self.plan)?;
            let answer = self.worker.answer()?;
            self.worker.finish()?;
            answer
        };
        self.figures.push(answer.parse().map_err(|_| Stop::Failed(format!("answered `{answer}`")))?);
        Ok(())
    }

    fn median(mut self) -> Result<(f64, Option<String>), Stop> {
        if self.job.kind == Kind::Repeated {
            self.worker.finish()?;
        }
        self.figures.sort_by(f64::total_cmp);
        let last = self.figures.len() - 1;
        Ok((self.figures[last / 2].midpoint(self.figures[last.div_ceil(2)]), self.worker.note.take()))
    }
}

/// A worker process, killed when dropped.
struct Worker {
    child: Child,
    answers: Receiver<String>,
    timeout: Duration,
    note: Option<String>,
}

impl Worker {
    fn start(driver: &Driver, task: &str, plan: &Plan) -> Result<Self, Stop> {
        let spawn = || {
            Command::new(env::current_exe()?)
                .args(["--worker", task, "--round-time", &plan.round_time.as_millis().to_string()])
                .args(plan.small.then_some("--small"))
                .env("OCL_ICD_VENDORS", &driver.icd)
                .env_remove("OCL_ICD_FILENAMES")
                .envs(CACHE_VARIABLES.map(|name| (name, driver.cache.path())))
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
        };
        let mut child = spawn().map_err(|error| Stop::Failed(format!("cannot start: {error}")))?;
        let lines = BufReader::new(child.stdout.take().expect("it is piped")).lines().map_while(Result::ok);
        let (sender, answers) = mpsc::channel();
        thread::spawn(move || {
            lines.filter_map(|line| Some(line.split_once(ANSWER)?.1.to_owned())).try_for_each(|line| sender.send(line))
        });
        Ok(Self { child, answers, timeout: plan.timeout, note: None })
    }

    fn answer(&mut self) -> Result<String, Stop> {
        let answer = self.answers.recv_timeout(self.timeout).map_err(|error| self.explain(error))?;
        match answer.split_once(' ') {
            Some(("refused", why)) => Err(Stop::Refused(why.to_owned())),
            Some(("failed", why)) => Err(Stop::Failed(why.to_owned())),
            Some(("note", text)) => {
                self.note = Some(text.to_owned());
                self.answer()
            }
            _ => Ok(answer),
        }
    }

    /// Waits for the word that the result is right, and for the exit, in which a driver may still write its cache.
    fn finish(&mut self) -> Result<(), Stop> {
        self.answer()?;
        match self.answers.recv_timeout(self.timeout) {
            Err(RecvTimeoutError::Disconnected) if self.child.wait().is_ok_and(|status| status.success()) => Ok(()),
            Err(error) => Err(self.explain(error)),
            Ok(answer) => Err(Stop::Failed(format!("answered `{answer}`"))),
        }
    }

    fn explain(&mut self, silence: RecvTimeoutError) -> Stop {
        Stop::Failed(match silence {
            RecvTimeoutError::Timeout => format!("no answer in {:?}", self.timeout),
            RecvTimeoutError::Disconnected => {
                self.child.wait().map_or_else(|error| error.to_string(), |status| format!("ended with {status}"))
            }
        })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

//! Two processes that work on one OpenCL buffer. A Unix socket carries its descriptor, and then only whose turn it is.
//!
//! The owner doubles every number, and its guest adds each number's index.

use std::io::{IoSlice, IoSliceMut, Read, Write, stdin};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, IntoRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use gl_sharing::Cl;
use opencl3::memory::{Buffer, ClMem};
use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage};
use vk_sharing::Extensions;
use vk_sharing::opencl::{self, EXPORTABLE, MEMORY_OPAQUE_FD, PARAMETERS};

const LEN: usize = 1 << 18;
const SOURCE: &str = "
    kernel void clear(global uint *numbers) { numbers[get_global_id(0)] = 0; }
    kernel void twice(global uint *numbers) { numbers[get_global_id(0)] *= 2; }
    kernel void add_index(global uint *numbers) { numbers[get_global_id(0)] += get_global_id(0); }";

/// The values of [`PARAMETERS`], as they travel.
type Message = [[u8; 8]; PARAMETERS.len()];

/// Two processes take turns to run kernels on one buffer, which is never copied.
#[derive(Parser)]
struct Options {
    /// How many turns each process takes
    #[arg(long, default_value_t = 10)]
    rounds: u32,
    /// Be the second process, with the socket as standard input
    #[arg(long, hide = true)]
    guest: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    if options.guest { guest(stdin().as_fd().try_clone_to_owned()?.into()) } else { owner(options.rounds) }
}

fn owner(rounds: u32) -> Result<()> {
    let (mut socket, guests_end) = UnixStream::pair()?;
    let mut guest = Command::new(std::env::current_exe()?).arg("--guest").stdin(OwnedFd::from(guests_end)).spawn()?;

    let cl = Cl::first()?;
    let extensions = Extensions::of(&cl.device)?;
    let numbers = opencl::buffer::<u32>(&cl.context, &[EXPORTABLE, MEMORY_OPAQUE_FD], 0, LEN);
    let numbers = numbers.context("no exportable buffer: this needs cl_clutch_external_memory")?;
    let (fd, values) = extensions.export(numbers.get())?;
    send(&socket, &fd, &values.map(u64::to_ne_bytes))?;

    let [clear, twice] = cl.kernels(SOURCE, ["clear", "twice"])?;
    take_turn(&cl, &numbers, &clear)?;
    for _ in 0..rounds {
        take_turn(&cl, &numbers, &twice)?;
        socket.write_all(&[0])?;
        socket.read_exact(&mut [0]).context("the guest has gone")?;
    }
    drop(socket);
    ensure!(guest.wait()?.success(), "the guest has failed");

    let results = extensions.with_acquired(&cl.queue, &[numbers.get()], || cl.read(&numbers))??;
    println!("After {rounds} rounds in two processes: {:?} ... {}", &results[..4], results[LEN - 1]);
    Ok(())
}

fn guest(mut socket: UnixStream) -> Result<()> {
    let cl = Cl::first()?;
    let (fd, values) = receive(&socket)?;
    let mut properties = vec![MEMORY_OPAQUE_FD, fd.into_raw_fd() as u64];
    properties.extend(PARAMETERS.into_iter().zip(values).flat_map(|(name, value)| [name, u64::from_ne_bytes(value)]));
    let numbers = opencl::buffer::<u32>(&cl.context, &properties, 0, LEN)?;

    let [add_index] = cl.kernels(SOURCE, ["add_index"])?;
    while socket.read(&mut [0])? == 1 {
        take_turn(&cl, &numbers, &add_index)?;
        socket.write_all(&[0])?;
    }
    Ok(())
}

/// On return, the other process may have the buffer.
fn take_turn(cl: &Cl, numbers: &Buffer<u32>, kernel: &opencl3::kernel::Kernel) -> Result<()> {
    Extensions::of(&cl.device)?
        .with_acquired(&cl.queue, &[numbers.get()], || cl.run(kernel, [LEN], None, &[numbers]))??;
    cl.finish()
}

fn send(socket: &UnixStream, fd: &OwnedFd, message: &Message) -> Result<()> {
    let (mut space, fds) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [fd.as_fd()]);
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&fds));
    let sent = net::sendmsg(socket, &[IoSlice::new(message.as_flattened())], &mut control, net::SendFlags::empty())?;
    ensure!(sent == size_of::<Message>(), "the message was cut short");
    Ok(())
}

fn receive(socket: &UnixStream) -> Result<(OwnedFd, Message)> {
    let (mut space, mut message) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], Message::default());
    let mut control = RecvAncillaryBuffer::new(&mut space);
    net::recvmsg(socket, &mut [IoSliceMut::new(message.as_flattened_mut())], &mut control, net::RecvFlags::WAITALL)?;
    let fd = control.drain().find_map(|part| match part {
        RecvAncillaryMessage::ScmRights(mut fds) => fds.next(),
        _ => None,
    });
    Ok((fd.context("the owner sent no descriptor")?, message))
}

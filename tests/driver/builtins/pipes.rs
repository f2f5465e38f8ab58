//! Pipes, from the kernels' side.

use opencl3::kernel::Kernel;
use opencl3::memory::{CL_MEM_READ_WRITE, ClMem, Pipe};

use crate::harness::{Cl, Value, with_cl};

const SOURCE: &str = "
    kernel void put(write_only pipe int2 out, global int *refused, int first) {
        int2 packet = (int2)(first + get_global_id(0), 7);
        if (write_pipe(out, &packet) != 0)
            atomic_inc(refused);
    }
    kernel void take(read_only pipe int2 in, global int *seen) {
        int2 packet;
        if (read_pipe(in, &packet) == 0)
            atomic_add(&seen[packet.x], packet.y);
    }
    kernel void put_in_order(write_only pipe int2 out, int first) {
        reserve_id_t id = work_group_reserve_write_pipe(out, get_local_size(0));
        int2 packet = (int2)(first + get_local_id(0), get_pipe_max_packets(out));
        if (is_valid_reserve_id(id)) {
            write_pipe(out, id, get_local_id(0), &packet);
            work_group_commit_write_pipe(out, id);
        }
    }
    kernel void take_all(read_only pipe int2 in, global int2 *out) {
        uint count = get_pipe_num_packets(in);
        if (is_valid_reserve_id(reserve_read_pipe(in, count + 1)))
            return;
        reserve_id_t id = reserve_read_pipe(in, count);
        for (uint i = 0; i < count; i++)
            read_pipe(in, id, i, &out[i]);
        commit_read_pipe(in, id);
    }";

/// A pipe of 100 packets, and two of the kernels.
fn prepare(cl: &Cl, names: [&str; 2]) -> (Pipe, [Kernel; 2]) {
    let program = cl.build(SOURCE, "-cl-std=CL3.0");
    let pipe = unsafe { cl3::memory::create_pipe(cl.context.get(), CL_MEM_READ_WRITE, 8, 100) };
    (Pipe::new(pipe.unwrap()), names.map(|name| Kernel::create(&program, name).unwrap()))
}

#[test]
fn a_pipe_delivers_each_packet_once_and_refuses_when_full() {
    with_cl(|cl| {
        let (pipe, [put, take]) = prepare(cl, ["put", "take"]);
        let (pipe, refused, seen) = (Value(pipe.get()), cl.zeros::<i32>(1), cl.zeros::<i32>(1000));
        cl.run(&put, &[70], &[&pipe, &refused, &0]);
        cl.run(&take, &[64], &[&pipe, &seen]);
        cl.run(&put, &[930], &[&pipe, &refused, &70]);
        cl.run(&take, &[500], &[&pipe, &seen]);
        assert_eq!(cl.read(&refused), [930 - 94]);
        let seen = cl.read(&seen);
        assert_eq!(seen[..70], [7; 70]);
        assert_eq!(seen[70..].iter().filter(|&&sum| sum != 0).collect::<Vec<_>>(), [&7; 94]);
    });
}

#[test]
fn reservations_keep_their_order_round_the_end_of_a_pipe() {
    with_cl(|cl| {
        let (pipe, [put, take]) = prepare(cl, ["put_in_order", "take_all"]);
        let (pipe, out) = (Value(pipe.get()), cl.zeros::<[i32; 2]>(80));
        for first in [0, 1000, 2000] {
            // The third does not fit.
            for offset in [0, 40, 80] {
                cl.run_in_groups(&put, &[40], &[40], &[&pipe, &(first + offset)]);
            }
            cl.run(&take, &[1], &[&pipe, &out]);
            assert_eq!(cl.read(&out), Vec::from_iter((first..first + 80).map(|value| [value, 100])));
        }
    });
}

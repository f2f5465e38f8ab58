//! Commands on objects that the program has not acquired.

use opencl3::event::{CL_COMPLETE, set_user_event_status};
use opencl3::memory::*;

use super::texture::*;
use super::*;

const CL_COMMAND_NDRANGE_KERNEL: u32 = 0x11F0;

#[test]
fn every_kind_of_command_reads_and_writes_gls_buffer() {
    on_every_path(|gl, cl| unsafe {
        let increment = cl.kernel("kernel void k(global uchar *a) { a[get_global_id(0)]++; }", "");
        let (mut expected, ordinary) = (pattern(1, 2048), cl.buffer(&[7u8; 8]));
        let buffer = new_buffer(gl, &expected);
        let mut shared = try_share_buffer(cl, buffer.0.get()).unwrap();
        let mut half = shared.create_sub_buffer(CL_MEM_READ_WRITE, 1024, 1024).unwrap();
        assert_eq!(cl.read(&shared), expected);

        let launch = cl.run(&increment, &[8], &[&shared]);
        assert_eq!(launch.command_type().unwrap().0, CL_COMMAND_NDRANGE_KERNEL);
        expected[..8].iter_mut().for_each(|byte| *byte += 1);
        assert_eq!(read_buffer(gl, buffer, 2048), expected);

        cl.queue.enqueue_write_buffer(&mut shared, CL_BLOCKING, 8, &[5; 8], &[]).unwrap();
        fill_buffer(cl, &mut half, 6, 0..8);
        cl.queue.enqueue_copy_buffer(&ordinary, &mut shared, 0, 16, 8, &[]).unwrap();
        let mut mapped = ptr::null_mut();
        cl.queue.enqueue_map_buffer(&shared, CL_BLOCKING, CL_MAP_WRITE, 24, 8, &mut mapped, &[]).unwrap();
        mapped.cast::<u8>().write_bytes(8, 4);
        write_buffer(gl, buffer, 32, &[9; 8]);
        cl.queue.enqueue_unmap_mem_object(shared.get(), mapped, &[]).unwrap();
        for (range, value) in [(8..16, 5), (1024..1032, 6), (16..24, 7), (24..28, 8), (32..40, 9)] {
            expected[range].fill(value);
        }
        assert_eq!(read_buffer(gl, buffer, 2048), expected);
        assert_eq!(acquired(cl, &[shared.get()], || cl.read(&shared)), expected);
    });
}

#[test]
fn a_command_may_mix_them_with_acquired_ones() {
    on_every_path(|gl, cl| {
        let [source, target] = [1, 2].map(|seed| Texture::plain(gl, RGBA8, [8, 8], &pattern(seed, 256)));
        let [from, mut to] = [source, target].map(|texture| texture.share(cl, CL_MEM_READ_WRITE));
        for (seed, held) in [(3, from.get()), (4, to.get())] {
            source.write(gl, &pattern(seed, 256));
            acquired(cl, &[held], || copy_image(cl, &from, &mut to));
            assert_eq!(target.read(gl), pattern(seed, 256));
        }
    });
}

#[test]
fn such_a_command_can_wait_for_a_user_event_on_any_thread() {
    on_every_path(|gl, cl| unsafe {
        let buffer = new_buffer(gl, &[1; 16]);
        let (mut shared, gate) = (try_share_buffer(cl, buffer.0.get()).unwrap(), user_event(cl));
        let fill = std::thread::scope(|scope| {
            let work = || cl.queue.enqueue_fill_buffer(&mut shared, &[2], 0, 8, &[gate.get()]).unwrap();
            scope.spawn(work).join().unwrap()
        });
        set_user_event_status(gate.get(), CL_COMPLETE).unwrap();
        fill.wait().unwrap();
        assert_eq!(read_buffer(gl, buffer, 16), [[2; 8], [1; 8]].concat());
    });
}

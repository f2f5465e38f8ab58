use std::ptr;

use opencl3::kernel::Kernel;

use super::run;
use crate::harness::{Local, Process, Value, with_cl};

#[test]
fn neighbours_store_bytes_of_one_word() {
    let source = "kernel void k(global uchar *io) {
        local union { uchar bytes[64]; uint words[16]; } plain, counted;
        uint id = get_local_id(0);
        plain.bytes[id] = io[id];
        counted.bytes[id] = io[id];
        barrier(CLK_LOCAL_MEM_FENCE);
        atomic_add(&counted.words[id / 4], 1 << 8 * (id % 4));
        barrier(CLK_LOCAL_MEM_FENCE);
        io[id] = (plain.words[id / 4] >> 8 * (3 - id % 4)) + counted.bytes[63 - id];
    }";
    let input: Vec<u8> = (0..64).collect();
    let expected: Vec<u8> = (0..64).map(|id| (id ^ 3) + (64 - id)).collect();
    with_cl(|cl| assert_eq!(run(cl, source, 64, &input, &[]), expected));
}

#[test]
fn local_arguments_and_variables_stay_apart_when_a_pointer_chooses() {
    let source = "kernel void k(global uint *io, local uchar *odd, local ulong2 *wide) {
        local uint fixed[5];
        uint id = get_local_id(0);
        local uchar *places[] = {odd, (local uchar *)wide, (local uchar *)fixed};
        for (int i = 0; i < 3; i++) places[io[i]][id] = 16 * i + id;
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        if (id == 0) { io[0] = odd[6]; io[1] = wide->x >> 24; io[2] = fixed[0]; io[3] = (size_t)wide % 16; }
    }";
    let expected = [0x16, 0x2625_2423, 0x0302_0100, 0];
    with_cl(|cl| assert_eq!(run::<u32>(cl, source, 7, &[2, 0, 1, 9], &[&Local(7), &Local(16)]), expected));
}

#[test]
fn a_generic_pointer_goes_where_the_run_sends_it() {
    let source = "typedef struct { int *target; } Box;
    kernel void k(global int *io) {
        local int shared[4];
        int id = get_local_id(0), own[2] = {30, 40};
        shared[id] = 20;
        Box boxes[4] = {{io + 4}, {shared + id}, {own + id % 2}, {0}};
        int *p = boxes[io[id]].target;
        if (p) *p += 1;
        io[id] = !p ? -1 : *p + 100 * !!to_global(p) + 200 * !!to_local(p) + 300 * !!to_private(p);
    }";
    with_cl(|cl| assert_eq!(run(cl, source, 4, &[2, 3, 0, 1, 10], &[]), [331, -1, 111, 221, 11]));
}

#[test]
fn a_null_pointer_behind_its_test_is_never_followed() {
    let source = "kernel void k(global int *io, global int *absent) {
        int id = get_global_id(0), value = 7;
        if (absent && io[id]) value = *absent;
        for (global long *link = (global long *)absent; link; link = (global long *)*link) value++;
        io[id] = value;
    }";
    for disabled in ["", "cpu-arithmetic,sub-groups"] {
        Process::new().env("CLUTCH_DISABLE", disabled).with_cl(|cl| {
            assert_eq!(run(cl, source, 2, &[0, 1], &[&0u64]), [7, 7]);
        });
    }
}

#[test]
fn pointers_survive_in_global_memory() {
    let source = "typedef struct Node { global struct Node *next; long value; } Node;
    kernel void link(global Node *nodes) {
        size_t id = get_global_id(0);
        nodes[id] = (Node){id >= 3 ? nodes + id - 3 : 0, id};
    }
    kernel void walk(global Node *nodes, global long *sums) {
        for (global Node *node = nodes + get_global_id(0); node; node = node->next) sums[get_global_id(0)] += node->value;
    }";
    with_cl(|cl| {
        let program = cl.build(source, "");
        let [link, walk] = ["link", "walk"].map(|name| Kernel::create(&program, name).unwrap());
        let (nodes, sums) = (cl.zeros::<u64>(20), cl.zeros::<i64>(10));
        cl.run(&link, &[10], &[&nodes]);
        cl.run(&walk, &[10], &[&nodes, &sums]);
        assert_eq!(cl.read(&sums), [0, 1, 2, 3, 5, 7, 9, 12, 15, 18]);
    });
}

#[test]
fn arguments_may_be_null_or_the_same_buffer() {
    let source = "kernel void k(global int *a, global int *b, global int *none) {
        a[0] = 1; b[0] = 2; a[1] = a[0]; a[2] = a == b; a[3] = none ? *none : -1;
    }";
    with_cl(|cl| {
        let values = cl.zeros::<i32>(4);
        cl.run(&cl.kernel(source, ""), &[1], &[&values, &values, &Value(ptr::null::<u8>())]);
        assert_eq!(cl.read(&values), [2, 2, 1, -1]);
    });
}

#[test]
fn a_load_past_the_exit_of_a_loop_or_the_kernel_does_not_happen() {
    let source = "kernel void k(global int *io, global ulong *none) {
        io[get_global_id(0)] = 1;
        for (global ulong *node = none; node; node = (global ulong *)*node) io[get_global_id(0)] += 1;
        if (!none) return;
        io[get_global_id(0)] = *none;
    }";
    with_cl(|cl| assert_eq!(run(cl, source, 8, &[0; 8], &[&Value(ptr::null::<u8>())]), [1; 8]));
}

#[test]
fn a_load_in_a_branch_that_is_not_taken_does_not_happen() {
    let source = "kernel void k(global int *io, global int *none) {
        int value = 0;
        if (none) value = *none;
        io[get_global_id(0)] = value + 1;
    }";
    with_cl(|cl| {
        for items in [1, 8] {
            assert_eq!(run(cl, source, items, &vec![0; items], &[&Value(ptr::null::<u8>())]), vec![1; items]);
        }
    });
}

#[test]
fn packed_structs_lie_as_on_the_host() {
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    #[repr(C, packed)]
    struct Packed(u8, u64, [u16; 2], f32);
    let source = "typedef struct __attribute__((packed)) { uchar a; ulong b; ushort2 c; float d; } Packed;
    kernel void k(global Packed *io) {
        local Packed shared[3];
        uint id = get_local_id(0);
        shared[id] = io[id];
        shared[id].b += shared[id].a;
        barrier(CLK_LOCAL_MEM_FENCE);
        Packed own[2] = {shared[2 - id], shared[id]};
        own[id == 1].c = own[id == 1].c.yx;
        own[id == 1].d *= 2;
        io[id] = own[id == 1];
    }";
    let input = [1, 2, 3].map(|n| Packed(n, 0x0102_0304_0506_0700 << n, [n.into(), 0x1234], f32::from(n) + 0.25));
    let expected =
        [2, 1, 0].map(|i| input[i]).map(|Packed(a, b, c, d)| Packed(a, b + u64::from(a), [c[1], c[0]], d * 2.0));
    with_cl(|cl| assert_eq!(run(cl, source, 3, &input, &[]), expected));
}

#[test]
fn a_large_struct_is_passed_by_value() {
    #[repr(C)]
    struct Large(u8, [[i16; 3]; 160], i64);
    let source = "typedef struct { uchar tag; short rows[160][3]; long last; } Large;
    long spoil(Large copy, int row) { copy.rows[row][1] = 0; return copy.rows[row][2] + copy.last; }
    kernel void k(global long *io, char before, Large large, ushort after) {
        int row = io[get_global_id(0)];
        io[get_global_id(0)] = spoil(large, row) + 1000 * large.rows[row][1] + large.tag + before + after;
    }";
    let large = Value(Large(7, std::array::from_fn(|row| [0, row as i16, -(row as i16)]), 1 << 40));
    let expected = [0, 77, 159].map(|row| (1 << 40) + 999 * row + 7 - 3 + 60_000);
    with_cl(|cl| assert_eq!(run::<i64>(cl, source, 3, &[0, 77, 159], &[&-3_i8, &large, &60_000_u16]), expected));
}

#[test]
fn long_copies_and_fills_reach_every_byte() {
    let source = "typedef struct { uchar bytes[1501]; } Long;
    kernel void k(global Long *io, int count) {
        Long copy = io[0], blank = {0};
        __builtin_memmove(copy.bytes + 1, copy.bytes, count);
        blank.bytes[count] = 9;
        io[0] = copy;
        io[1] = blank;
    }";
    let input: Vec<u8> = (0..3002).map(|n| (n % 251) as u8).collect();
    let mut expected = input.clone();
    expected.copy_within(0..700, 1);
    expected[1501..].fill(0);
    expected[1501 + 700] = 9;
    with_cl(|cl| assert_eq!(run(cl, source, 1, &input, &[&700]), expected));
}

#[test]
fn program_variables_keep_their_values_and_point_at_each_other() {
    let source = r#"constant char *constant names[] = {"zero", "one", "two"};
    global int counts[3] = {10, 20, 30};
    global int *global cursor = counts + 1;
    kernel void k(global int *io) { io[0] = names[io[0]][1]; io[1] = ++*cursor; cursor = counts + 2; }"#;
    with_cl(|cl| {
        let kernel = cl.kernel(source, "-cl-std=CL3.0");
        for (index, expected) in [(2, [b'w'.into(), 21]), (0, [b'e'.into(), 31]), (1, [b'n'.into(), 32])] {
            let values = cl.buffer(&[index, 0]);
            cl.run(&kernel, &[1], &[&values]);
            assert_eq!(cl.read(&values), expected);
        }
    });
}

#[test]
fn a_kernel_calls_another_that_has_local_memory() {
    let source = "kernel void reverse(global int *io) {
        local int shared[4];
        shared[get_local_id(0)] = io[get_local_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        io[get_local_id(0)] = shared[3 - get_local_id(0)];
    }
    kernel void outer(global int *io) { reverse(io); io[get_local_id(0)] *= 2; }";
    with_cl(|cl| {
        let (kernel, values) = (Kernel::create(&cl.build(source, ""), "outer").unwrap(), cl.buffer(&[1, 2, 3, 4]));
        cl.run_in_groups(&kernel, &[4], &[4], &[&values]);
        assert_eq!(cl.read(&values), [8, 6, 4, 2]);
        assert_eq!(kernel.get_local_mem_size(cl.device.id()).unwrap(), 16);
    });
}

#[test]
fn neighbouring_accesses_keep_their_order() {
    let source = "typedef struct __attribute__((aligned(16))) { int a; short2 b; long c; } Record;
    kernel void k(global Record *r) {
        global int *alias = (global int *)r + r[3].a;
        Record first = r[0];
        r[1].a = first.c;
        r[1].b = first.b.yx;
        r[1].c = first.a;
        r[2].a = 5;
        int seen = *alias;
        r[2].b = (short2)(seen, 0);
        int before = r[0].a;
        alias[-7] = 9;
        r[2].c = before + r[0].b.x;
    }";
    let input = [1, 0x2_0003, 4, 0, 0, 0, 0, 0, 0, 0, 0, 0, 8, 0, 0, 0];
    let expected = [1, 9, 4, 0, 4, 0x3_0002, 1, 0, 5, 5, 10, 0, 8, 0, 0, 0];
    with_cl(|cl| assert_eq!(run(cl, source, 1, &input, &[]), expected));
}

#[test]
fn narrow_loads_find_their_bytes_among_wider_stores() {
    let source = "typedef struct __attribute__((packed)) { uchar a; ushort b; ulong c; float d; ulong e; } Record;
    typedef struct __attribute__((packed)) { ushort value; } Pair;
    kernel void k(global ulong *io, uint rounds) {
        Record record = {1, 0x0302, io[0], 1.5f, io[1]};
        uchar *bytes = (uchar *)&record;
        for (uint round = 0; round < rounds; round++) {
            record.c += bytes[22];
            record.e ^= ((Pair *)(bytes + 7))->value;
        }
        #pragma unroll
        for (int at = 0; at < 22; at++)
            io[at] = bytes[at] | ((Pair *)(bytes + at))->value << 8;
    }";
    let (mut c, mut e) = (0x1122_3344_5566_7788_u64, 0xf1e2_d3c4_b5a6_9788_u64);
    let input = [&[c, e][..], &[0; 20]].concat();
    for _ in 0..3 {
        c += e >> 56;
        e ^= c >> 32 & 0xffff;
    }
    let bytes = [&[1, 2, 3][..], &c.to_le_bytes(), &1.5f32.to_le_bytes(), &e.to_le_bytes()].concat();
    let expected = bytes.windows(2).map(|pair| u64::from_le_bytes([pair[0], pair[0], pair[1], 0, 0, 0, 0, 0]));
    with_cl(|cl| assert_eq!(run(cl, source, 1, &input, &[&3u32]), Vec::from_iter(expected)));
}

//! Work-group and sub-group functions.

use std::fmt::Write;

use super::scalars::{assert_no_faults, has_types_of};
use crate::harness::{Cl, Process, with_cl};

/// An expression of `x`, and its value given the `x` of the whole group and this work-item's place in it.
type Case = (&'static str, fn(&[i64], usize) -> i64);

fn input(rank: usize) -> i64 {
    (rank as i64 * 37 + 11) % 101 - 50
}

/// Runs one work-group of the given shape. `size` is an expression for the size of the groups that the cases speak of.
fn check(cl: &Cl, shape: &[usize], size: &str, cases: &[Case]) {
    let cases: Vec<_> = cases.iter().filter(|(expression, _)| has_types_of(cl, expression)).collect();
    let mut source = format!(
        "kernel void k(global const long *in, global long *out, global uint *size, int count) {{
            int rank = get_local_linear_id();
            long x = in[rank];
            *size = {size};\n"
    );
    for (index, (expression, _)) in cases.iter().enumerate() {
        writeln!(source, "out[{index} * count + rank] = {expression};").unwrap();
    }
    let count: usize = shape.iter().product();
    let inputs: Vec<_> = (0..count).map(input).collect();
    let (results, size) = (cl.zeros::<i64>(count * cases.len()), cl.zeros::<u32>(1));
    let kernel = cl.kernel(&(source + "}"), "-cl-std=CL3.0");
    cl.run_in_groups(&kernel, shape, shape, &[&cl.buffer(&inputs), &results, &size, &(count as i32)]);

    let groups = inputs.chunks(cl.read(&size)[0] as usize);
    assert_no_faults(cases.iter().zip(cl.read(&results).chunks(count)).filter_map(|((expression, exact), got)| {
        let exact: Vec<_> = groups.clone().flat_map(|group| (0..group.len()).map(|at| exact(group, at))).collect();
        (got != exact).then(|| format!("{expression} in {shape:?} gave {got:?}, not {exact:?}"))
    }));
}

#[test]
fn work_groups_reduce_scan_and_broadcast() {
    const CASES: &[Case] = &[
        ("work_group_reduce_add(x)", |all, _| all.iter().sum()),
        ("work_group_reduce_min((float)x)", |all, _| *all.iter().min().unwrap()),
        ("work_group_scan_inclusive_max((int)x)", |all, at| *all[..=at].iter().max().unwrap()),
        ("work_group_scan_exclusive_add((double)x)", |all, at| all[..at].iter().sum()),
        ("work_group_scan_exclusive_min((uint)x)", |all, at| {
            all[..at].iter().fold(u32::MAX, |a, &b| a.min(b as u32)).into()
        }),
        ("work_group_broadcast(x, get_local_size(0) - 1, get_local_size(1) - 1)", |all, _| all[all.len() - 1]),
        ("work_group_any(x == -2) != 0", |all, _| all.contains(&-2).into()),
        ("work_group_all(x) != 0", |all, _| (!all.contains(&0)).into()),
    ];
    let body = |cl: &Cl| {
        let large = cl.device.max_work_group_size().unwrap().min(256);
        [&[1][..], &[7, 11], &[large]].into_iter().for_each(|shape| check(cl, shape, "count", CASES));
    };
    with_cl(body);
    Process::new().env("CLUTCH_DISABLE", "sub-groups").with_cl(body);
}

#[test]
fn sub_groups_reduce_vote_and_shuffle() {
    const CASES: &[Case] = &[
        ("get_sub_group_local_id()", |_, at| at as i64),
        ("get_sub_group_size()", |all, _| all.len() as i64),
        ("sub_group_reduce_add(x)", |all, _| all.iter().sum()),
        ("sub_group_scan_inclusive_min((char)x)", |all, at| *all[..=at].iter().min().unwrap()),
        ("sub_group_scan_exclusive_add((float)x)", |all, at| all[..at].iter().sum()),
        ("sub_group_broadcast((long2)(0, x), 1).y", |all, _| all[1]),
        ("sub_group_shuffle((short)x, get_sub_group_size() - 1 - get_sub_group_local_id())", |all, at| {
            all[all.len() - 1 - at]
        }),
        ("sub_group_shuffle_xor(x, 1)", |all, at| all[at ^ 1]),
        ("sub_group_clustered_rotate(x, 1, 2)", |all, at| all[at ^ 1]),
        ("sub_group_any(x > 45) != 0", |all, _| all.iter().any(|&x| x > 45).into()),
        ("sub_group_ballot_exclusive_scan(sub_group_ballot(x > 0))", |all, at| {
            all[..at].iter().filter(|&&x| x > 0).count() as i64
        }),
        ("sub_group_ballot_find_msb(get_sub_group_ge_mask() & sub_group_ballot(1))", |all, _| all.len() as i64 - 1),
        ("sub_group_ballot_bit_count(~(uint4)0) == get_max_sub_group_size()", |_, _| 1),
        ("sub_group_clustered_reduce_add(x, 4)", |all, at| all.chunks(4).nth(at / 4).unwrap().iter().sum()),
        ("x > 0 ? sub_group_non_uniform_reduce_xor(x) : 0", |all, at| {
            all.iter().filter(|&&x| x > 0 && all[at] > 0).fold(0, |a, b| a ^ b)
        }),
        ("x > 0 ? sub_group_broadcast_first(x) : 0", |all, at| {
            all.iter().copied().find(|&x| x > 0 && all[at] > 0).unwrap_or(0)
        }),
    ];
    with_cl(|cl| {
        [&[70][..], &[6, 7]].into_iter().for_each(|shape| check(cl, shape, "get_max_sub_group_size()", CASES))
    });
}

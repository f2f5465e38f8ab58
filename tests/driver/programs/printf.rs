//! `printf` in kernels.

use crate::harness::Process;

#[test]
fn every_kind_of_value_prints_with_and_without_doubles() {
    let source = r#"kernel void k(int one) {
        printf("%d %5u|%-3hhd|%#lx %c %%\n", -one, 7 * one, 255 * one, (ulong)one << 40, 'a' + one);
        printf("%.2f %e %g %a\n", one / 8.0f, one * 1024.0f, one * 0.5f, one * 3.0f);
        printf("%v4hhx %+v3hd %.1v2hlf %v2ld\n", (uchar4)(one, 2, 254, 255), (short3)(-one), (float2)(one, 2), (long2)(one, -5));
        printf(one ? "[%6.3s] %s\n" : "never\n", "string", one > 1 ? "many" : "one");
        printf("plain");
    }"#;
    for disabled in ["", "fp64"] {
        let output = Process::new().env("CLUTCH_DISABLE", disabled).with_cl(|cl| {
            cl.run(&cl.kernel(source, ""), &[1], &[&1]).wait().unwrap();
        });
        let expected = "-1     7|-1 |0x10000000000 b %\n0.12 1.024000e+03 0.5 0x1.8p+1\n\
            1,2,fe,ff -1,-1,-1 1.0,2.0 1,-5\n[   str] one\nplain";
        assert_eq!(output.stdout, expected);
    }
}

#[test]
fn a_full_buffer_fails_whole_calls() {
    let source = r#"kernel void k(global int *printed) {
        if (printf("%d %v16ld\n", (int)get_global_id(0), (long16)7) == 0) atomic_inc(printed);
    }"#;
    let output = Process::new().with_cl(|cl| {
        let (items, printed) = (cl.device.printf_buffer_size().unwrap() / 128, cl.zeros::<i32>(1));
        cl.run(&cl.kernel(source, ""), &[items], &[&printed]).wait().unwrap();
        let printed = cl.read(&printed)[0] as usize;
        assert!(items / 2 < printed && printed < items, "{printed} of {items}");
        println!("{printed}");
    });
    let (lines, count) = output.stdout.trim_end().rsplit_once('\n').unwrap();
    let ids: std::collections::HashSet<_> =
        lines.lines().map(|line| line.strip_suffix(" 7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7").unwrap()).collect();
    assert_eq!(ids.len().to_string(), count);
}

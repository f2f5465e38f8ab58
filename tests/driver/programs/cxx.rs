//! C++ for OpenCL.

use opencl3::kernel::Kernel;

use super::linking::{compile, link};
use super::{evaluate, results};
use crate::harness::with_cl;

#[test]
fn a_template_sets_a_variable_that_another_kernel_reads() {
    with_cl(|cl| {
        let source = "__global int shared;
            template <typename T> void set(T &place, T value) { place = value; }
            kernel void write(int value) { set<int>(shared, value); }
            kernel void k(global int *out) { out[0] = shared, out[1] = __OPENCL_CPP_VERSION__; }";
        for (name, version) in [("CLC++", 100), ("CLC++1.0", 100), ("CLC++2021", 202100)] {
            let program = cl.build(source, &format!("-cl-std={name}"));
            cl.run(&Kernel::create(&program, "write").unwrap(), &[1], &[&42]);
            assert_eq!(results(cl, &program, 2), [42, version]);
        }
    });
}

#[test]
fn classes_and_lambdas_work() {
    with_cl(|cl| {
        let prelude = "struct Scale { int by; int operator()(int x) const { return x * by; } };
            struct Doubler : Scale { Doubler() : Scale{2} {} };
            template <class F> int twice(F f, int x) { return f(f(x)); }
            int mixed(int base) {
                int calls = 0;
                int result = twice([&](int x) { calls++; return x + base; }, twice(Doubler(), 5));
                return result * 10 + calls;
            }";
        assert_eq!(evaluate(cl, prelude, "mixed(*out + 3)", "-cl-std=CLC++2021"), 262);
    });
}

#[test]
fn templates_recurse_deeply() {
    with_cl(|cl| {
        let prelude = "template <int n> int sum(int x) { return sum<n - 1>(x) + n * x; }
            template <> int sum<0>(int x) { return 0; }";
        assert_eq!(evaluate(cl, prelude, "sum<500>(*out + 2)", "-cl-std=CLC++2021"), 500 * 501);
    });
}

#[test]
fn globals_are_constructed_once_and_in_order() {
    with_cl(|cl| {
        let header = [("ticket.h", "extern __global int issued;
            template <int step> struct Ticket { int number; Ticket() : number(issued += step) {} ~Ticket() { issued = 0; } };")];
        let first = "#include \"ticket.h\"\n__global int issued = 100; __global Ticket<1> a, b; int second() { return b.number; }";
        let main = "#include \"ticket.h\"\n__global Ticket<1> c; int second();
            kernel void k(global int *out) { out[0] = second(), out[1] = c.number, out[2] = issued; }";
        let [first, main] = [first, main].map(|source| compile(cl, source, &header, "-cl-std=CLC++2021"));
        let program = link(cl, &[&first, &main], "");
        assert_eq!(program.get_kernel_names().unwrap(), "k");
        for _ in 0..2 {
            assert_eq!(results(cl, &program, 3), [102, 103, 103]);
        }
    });
}

// A generic pointer whose space is known after inlining needs no test; one that is chosen at run time needs one.
// lowered 1: lshr(
// lowered 1: branch
int read(int *p) { return *p; }

kernel void k(global int *g, local int *l, int choice) {
    *l = read(g);
    *g = read(choice ? (int *)l + 1 : (int *)g + 1) + read(l);
}

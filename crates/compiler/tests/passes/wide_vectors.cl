// Vectors move in aligned pieces of 16 bytes, and short lanes travel as words.
// lowered 4: f32x4 = load.align
// lowered 1: i32x4 = load.align16
// lowered 5: store.align
// lowered 0: i8x
kernel void k(global float16 *f, global uchar16 *c) {
    f[get_global_id(0)] *= 2;
    c[get_global_id(0)] += (uchar)1;
}

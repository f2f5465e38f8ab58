//! Random kernels with defined results: any control flow, trees of calls, pointers into every address space, integers,
//! vectors and conversions between integers and floats.

use std::fmt::Write;

use fastrand::Rng;

/// The words of global memory that each work-item owns. It gets its input there, and leaves its whole state.
pub const WORDS: usize = 64;
pub const GROUP: usize = 4;

const PRELUDE: &str = "
#define ALIAS(T) typedef T __attribute__((may_alias)) any_##T;
ALIAS(uchar) ALIAS(ushort) ALIAS(uint) ALIAS(ulong) ALIAS(uchar4) ALIAS(ushort2) ALIAS(uint2) ALIAS(uint4)
typedef struct __attribute__((packed, may_alias)) { uchar c; uint u; ushort s; ulong w; } Packed;
typedef struct { uint u; any_uint *p; uchar c[3]; ulong w; } Record;
typedef struct __attribute__((aligned(16), may_alias)) { uint x, y; ulong w; } Quad;
typedef union { uint u[4]; uchar c[16]; ushort s[8]; ulong w[2]; uint4 v; } Pun;
#ifdef NO_DOUBLES
typedef float real;
#define low_bits(x) as_uint(x)
#else
typedef double real;
#define low_bits(x) (uint)(as_ulong(x) >> 8)
#endif
#ifdef REFERENCE
#define IN(space)
#else
#define IN(space) space
#endif
#ifndef CALLED
#define CALLED
#endif
constant uint table[8] = {3, 1, 4, 1, 5, 9, 2, 0xfffffff6};
Record changed(Record r, uint x) { r.c[x % 3] ^= x; if (x & 4) return r; r.w += r.p[x & 7]; return r; }
uint find(any_uint *p, uint x) { for (uint i = 0; i < 8; i++) if ((p[i] & 3) == (x & 3)) return i; return ~x; }
void swap(any_uint *a, any_uint *b) { uint t = *a; *a = *b; *b = t; }
";

/// Each area of memory has eight words and is aligned to 16 bytes. PoCL has no generic address space, so for the
/// `REFERENCE` all are private.
const DECLARATIONS: &str = "
    local uint shared[8 * GROUP] __attribute__((aligned(16))), mail[GROUP];
#ifdef REFERENCE
    any_uint g[WORDS] __attribute__((aligned(16))), l[8] __attribute__((aligned(16))), d[8] __attribute__((aligned(16)));
    for (int i = 0; i < WORDS; i++) g[i] = io[WORDS * get_global_id(0) + i];
    #define add_to_l(i, x) l[i] += x
#else
    global any_uint *g = io + WORDS * get_global_id(0);
    local any_uint *l = shared + 8 * get_local_id(0), *d = dynamic + 8 * get_local_id(0);
    #define add_to_l(i, x) atomic_add((local uint *)l + i, x)
#endif
    any_uint a[8] __attribute__((aligned(16))), z[8] __attribute__((aligned(16))) = {0};
    for (int i = 0; i < 8; i++) { a[i] = g[8 + i]; l[i] = g[16 + i]; d[i] = g[24 + i]; }
    uint u0 = g[32], u1 = g[33], u2 = g[34], fuel = 12, i0 = 0, i1 = 0, i2 = 0, i3 = 0;
    ulong w = upsample(g[35], g[36]); uchar c = g[37]; short s = g[38];
    uint4 v = vload4(10, g); uchar16 b = as_uchar16(vload4(11, g)); short8 h = as_short8(vload4(12, g));
    any_uint *p = a, *q = g;
    Packed k = {1, 2, 3, 4}; Record r = {5, q, {6, 7, 8}, 9}; Pun n = {{u0, u1, u2, 0}};
";

const RESULTS: &str = "
    for (int i = 0; i < 8; i++) { g[8 + i] = a[i] + 3 * z[i]; g[16 + i] = l[i]; g[24 + i] = d[i]; }
    g[32] = u0; g[33] = u1; g[34] = u2; g[35] = w; g[36] = w >> 32; g[37] = c; g[38] = s; g[39] = fuel;
    vstore4(v, 10, g); vstore4(as_uint4(b), 11, g); vstore4(as_uint4(h), 12, g); vstore4(n.v, 13, g);
    g[56] = k.c + k.u + k.s + k.w; g[57] = r.u + r.c[0] + r.c[1] * r.c[2] + r.w;
#ifdef REFERENCE
    for (int i = 0; i < WORDS; i++) io[WORDS * get_global_id(0) + i] = g[i];
#endif
";

/// A word goes to a neighbour and comes back. PoCL can crash on barriers among such loops, so it keeps the word.
const EXCHANGE: &str = "
#ifdef REFERENCE
    u0 += l[3];
#else
    barrier(CLK_LOCAL_MEM_FENCE);
    mail[(get_local_id(0) + 1) % GROUP] = shared[(8 * get_local_id(0) + 11) % (8 * GROUP)];
    barrier(CLK_LOCAL_MEM_FENCE);
    u0 += mail[get_local_id(0)];
#endif
";

/// The grammar. `E` is an expression, `L` a place, `A` an area, and `N` a small number.
#[rustfmt::skip]
const PLACES: &[&str] = &[
    "u0", "u1", "u2", "u0", "u1", "u2", "w", "c", "v.x", "v.w", "b.s3", "b.sc", "A[N]", "A[N]", "A[E & 7]", "k.u", "k.s",
    "k.w", "r.u", "r.w", "n.u[N & 3]", "n.c[N + 5]", "n.s[N]", "n.w[N & 1]",
];
#[rustfmt::skip]
const RARE_PLACES: &[&str] = &[
    "((any_uchar *)A)[E & 31]", "((any_ushort *)A)[E & 15]", "((any_ulong *)A)[E & 3]", "((any_uchar *)A)[N]",
    "n.c[E & 15]", "r.c[E % 3]", "r.p[E & 7]",
];
const LEAVES: &[&str] = &["Nu", "0x80000000u", "0xffffffffu", "0xff00u", "i0", "i1", "i2", "(uint)s", "(uint)h.s5"];
#[rustfmt::skip]
const EXPRESSIONS: &[&str] = &[
    "E + E", "E - E", "E * E", "E & E", "E | E", "E ^ E", "E << E", "E >> E", "E << N", "E >> N * 4", "~E", "-E", "!E",
    "(int)E >> E", "E / (E | 1)", "E % (E | 1)", "E / 8", "E % 4", "(int)E / (int)(E % 200 + 1)", "(int)E % -(N + 2)",
    "(int)E / 4", "E < E", "(int)E <= (int)E", "E == E", "E && E", "E || E", "E & 1 ? E : E", "(char)E", "(ushort)E",
    "(long)(int)E * (int)E >> 29", "((ulong)E << 32 | E) >> (E & 63)", "((ulong)E + E + N) * 12 >> 20", "w / (E | 1ul)",
    "(long)(int)E < (long)E", "(ulong)(int)E < (ulong)(int)E", "(long)w >> (E & 63)", "(w * E + N) << 3",
    "table[E & 7]", "table[N]", "find(A, E)", "min(E, E)", "max((int)E, (int)E)", "rotate(E, E)", "mul_hi(E, E)",
    "clz(E)", "as_uchar4(E).z", "as_uint((ushort2)(E, E))", "as_uint2(w).y", "v[E & 3]", "p == q", "any(h < (short)E)",
    "(p + (E & 7)) - p", "q + N < q + (E & 7)", "(ulong)(float)E", "(long)(float)(int)E", "(int)(float)(E >> 2)",
    "as_uint((float)w)", "as_uint((float)(long)w)", "(long)((float)(int)E * 0.75f)",
    "(uchar)((float)(E & 0xfff) * 0.0625f)", "as_uint((float)(short)E * 0.f)",
    "convert_int_sat_rte((float)(int)E * 1.5f)", "as_uint(convert_float_rtz(E))", "low_bits((real)(float)(real)w)",
    "as_uint((float)(real)w)", "(ulong)(real)(float)(real)(w >> 1) >> 20",
];
#[rustfmt::skip]
const STATEMENTS: &[&str] = &[
    "{ any_uint *t = A; uint j = E & 7; while (j < 7 && t[j] & 8) j += 1 + t[j] % (7 - j); t[j] = E; }", "L = E",
    "L = E", "L = E", "L += E", "L ^= E", "s = E", "p = A", "q = A", "p = E & 1 ? (any_uint *)A : (any_uint *)A",
    "r.p = A", "q = r.p", "r = changed(r, E)", "swap(A + N, A + (E & 7))", "swap(&u0, &u1)", "v = v.yzwx * E + v",
    "v.zx = (uint2)(E, E)", "v = v < E ? v >> N : as_uint4(b)", "b = b.sfedcba9876543210 + (uchar)E", "b.even ^= b.hi",
    "h = convert_short8(b.odd) | (h >> (short)E)", "h = as_short8(v) ^ (h > (short)E)", "v += convert_uint4(h.lo)",
    "v ^= ((any_uint4 *)A)[E & 1]", "((any_uint4 *)A)[N & 1] = v", "((any_uint2 *)A)[E & 3] = v.hi", "n.v += v",
    "((any_uchar4 *)A)[E & 7] = b.s0369", "u2 += as_uint(((any_ushort2 *)A)[N].yx)", "*(Packed *)((char *)A + N) = k",
    "k = *(Packed *)((char *)A + (E & 15))", "__builtin_memmove((char *)A + N, (char *)A + N, E & 15)",
    "p = (any_uint *)((ulong)(any_uint *)A + 0)", "add_to_l(N, E)",
    "{ Quad t = ((Quad *)A)[E & 1]; u0 += t.x; t.y ^= t.w; t.w += u1; ((Quad *)A)[N & 1] = t; }",
    "{ any_uint *t = A, *end = t + 7; while (t < end && *t & 3) t += 1 + *t % (end - t); u1 += *t; *t ^= E; }",
    "{ any_uint *t = A; uint j = 0, x; do x = t[j]; while (x & 1 && (j += 1 + (x >> 1 & 1)) < 8); u2 ^= x + j; }",
];
/// A function gets four words behind each pointer, which may overlap. `F` is a function that comes before it.
const PARAMETERS: &str =
    "any_uint *x, any_uint *y, IN(global) any_uint *g, IN(local) any_uint *l, constant uint *t, uint u";
#[rustfmt::skip]
const FUNCTION_STATEMENTS: &[&str] = &[
    "x[N & 3] += y[N & 3] * 3 + u", "y[N & 3] ^= x[N & 3] >> N", "u = u * 5 + x[N & 3]", "own[N & 3] += u ^ y[N & 3]",
    "if (u & 1 << N) x[N & 3] = own[N & 3] + N", "if ((x[N & 3] & 7) == N) return u", "g[u & 3] += t[N & 3]",
    "l[N & 3] ^= u", "u += l[N & 3] + g[N & 3]", "for (uint i = 0; i < (u & 3); i++) own[0] += y[1] << i",
    "for (int i = 0; i < 4; i++) x[i] += own[3 - i]", "((any_uchar *)y)[N] += u",
];
const RARE_FUNCTION_STATEMENTS: &[&str] = &["u += y[u & 3]", "u += x == y", "*(u & 4 ? x : own) += N"];
#[rustfmt::skip]
const CALLS_IN_FUNCTIONS: &[&str] = &[
    "u += F(x, y, g, l, t, u + N)", "u ^= F(y, own, g, l, t, N)", "if (u & 2) F(own, x, g, l, table + N / 2, u)",
    "for (uint i = u & 1; i < 2; i++) u -= F(x, x, g, l, t, i)",
];
#[rustfmt::skip]
const CALLS: &[&str] = &[
    "u2 ^= F(A + N / 2, A + N / 2, g + N / 2, l, table, E)", "u1 += F(a + N / 2, z + N / 2, g, l + N / 2, table + N / 2, E)",
    "F(n.u, a + 4, g, l, table, E)",
];
const FUNCTIONS: usize = 3;
const AREAS: [&str; 7] = ["a", "z", "g", "l", "d", "p", "q"];
const LABELS: usize = 4;

struct Generator {
    random: Rng,
    /// Each kernel uses some of the areas and rare places only, so that many stay in registers or typed arrays.
    areas: Vec<&'static str>,
    rare_places: Vec<&'static str>,
    statements: Vec<&'static str>,
    phase: usize,
    /// How many functions there are to call.
    functions: usize,
    /// How many of this phase's labels have been placed, if it uses `goto`.
    labels: Option<usize>,
}

/// A program whose one kernel takes the global words, and eight words of local memory for each work-item.
pub fn program(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let mut some = |all: &[&'static str], kept: usize| {
        let share = random.f32();
        all.iter().enumerate().filter(|&(index, _)| index < kept || random.f32() < share).map(|(_, &s)| s).collect()
    };
    let (areas, rare_places, statements) = (some(&AREAS, 1), some(RARE_PLACES, 0), some(STATEMENTS, 6));
    let mut generator = Generator { random, areas, rare_places, statements, phase: 0, functions: 0, labels: None };
    let mut source = format!("#define WORDS {WORDS}\n#define GROUP {GROUP}{PRELUDE}");
    for _ in 0..FUNCTIONS {
        source += &generator.function();
    }
    write!(source, "kernel void k(global uint *io, local uint *dynamic) {{{DECLARATIONS}").unwrap();
    for phase in 0..2 {
        generator.phase = phase;
        generator.labels = generator.random.bool().then_some(0);
        source += &(0..5).map(|_| generator.statement(0, false)).collect::<String>();
        for label in generator.labels.unwrap_or(LABELS)..LABELS {
            writeln!(source, "label{phase}_{label}:;").unwrap();
        }
        source += EXCHANGE;
    }
    source + RESULTS + "}\n"
}

impl Generator {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.random.usize(..choices.len())]
    }

    fn expand(&mut self, pattern: &str, depth: usize) -> String {
        let expand = |symbol: char| match symbol {
            'E' => {
                let pattern = match self.random.usize(..5) {
                    0 => self.pick(LEAVES),
                    roll if roll > depth + 1 => self.pick(EXPRESSIONS),
                    _ if depth > 3 => "u1",
                    _ => "L",
                };
                format!("(uint)({})", self.expand(pattern, depth + 1))
            }
            'L' => {
                let rare = self.random.choice(&self.rare_places).copied().filter(|_| self.random.usize(..4) == 0);
                let pattern = rare.unwrap_or_else(|| self.pick(PLACES));
                self.expand(pattern, depth + 1)
            }
            'A' => self.random.choice(&self.areas).unwrap().to_string(),
            'F' => format!("f{}", self.random.usize(..self.functions)),
            'N' => self.random.usize(..8).to_string(),
            other => other.to_string(),
        };
        pattern.chars().map(expand).collect()
    }

    fn function(&mut self) -> String {
        let mut text = format!("CALLED uint f{}({PARAMETERS}) {{\nany_uint own[4] = {{u, 1, 2, 3}};\n", self.functions);
        for _ in 0..5 {
            let pattern = match self.random.usize(..16) {
                0 => self.pick(RARE_FUNCTION_STATEMENTS),
                1..6 if self.functions > 0 => self.pick(CALLS_IN_FUNCTIONS),
                _ => self.pick(FUNCTION_STATEMENTS),
            };
            text += &(self.expand(pattern, 0) + ";\n");
        }
        self.functions += 1;
        text + "return u + own[0] + own[1] * own[2] + own[3];\n}\n"
    }

    fn block(&mut self, depth: usize, in_loop: bool) -> String {
        format!(
            "{{\n{}}}\n",
            (0..self.random.usize(1..4)).map(|_| self.statement(depth + 1, in_loop)).collect::<String>()
        )
    }

    /// Every loop counts up a variable of its own depth, and every `goto` spends fuel, so the kernel ends.
    fn statement(&mut self, depth: usize, in_loop: bool) -> String {
        let condition = self.expand("E & 2", 1);
        let counter = format!("i{depth}");
        match (self.random.usize(..if depth < 4 { 20 } else { 12 }), self.labels) {
            (0, _) if in_loop => format!("if ({condition}) {};\n", self.pick(&["break", "continue"])),
            (1 | 2, Some(_)) => {
                format!(
                    "if (fuel && {condition}) {{ fuel--; goto label{}_{}; }}\n",
                    self.phase,
                    self.random.usize(..LABELS)
                )
            }
            (3 | 4, Some(label)) if label < LABELS => {
                self.labels = Some(label + 1);
                format!("label{}_{label}:;\n", self.phase)
            }
            (5 | 6, _) => {
                let pattern = self.pick(CALLS);
                self.expand(pattern, 0) + ";\n"
            }
            (12 | 13, _) => format!("if ({condition}) {}", self.block(depth, in_loop)),
            (14 | 15, _) => {
                format!("if ({condition}) {}else {}", self.block(depth, in_loop), self.block(depth, in_loop))
            }
            (16 | 17, _) => {
                let bound = self.pick(&["N / 2", "3", "(E & 3)", "(uint)c % 7"]);
                let head = format!("for ({counter} = 0; {counter} < {}; {counter}++)", self.expand(bound, 1));
                format!("{head} {}", self.block(depth, true))
            }
            (18, _) => {
                format!("{counter} = 0; do {}while (++{counter} < 3 && {condition});\n", self.block(depth, true))
            }
            (19, _) => {
                let mut cases = String::new();
                for case in ["case 5", "case 0: case 7", "default", "case 1: case 2"] {
                    let (body, end) = (self.statement(depth + 1, in_loop), self.pick(&["break;", "break;", ""]));
                    writeln!(cases, "{case}: {body}{end}").unwrap();
                }
                format!("switch ({}) {{\n{cases}}}\n", self.expand("E & 7", 1))
            }
            _ => {
                let pattern = *self.random.choice(&self.statements).unwrap();
                self.expand(pattern, 0) + ";\n"
            }
        }
    }
}

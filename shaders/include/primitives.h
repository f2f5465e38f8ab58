// The operations that the compiler's back end turns into SPIR-V. The built-in library is written on top of these.
//
// A primitive is known by its name alone, whether mangled or followed by a dot and any suffix. Its types are those of
// the call, so more overloads may be declared anywhere. A `const` parameter must be a constant once the kernel is
// inlined and folded. Code behind a condition that folds to false is removed, and may use what the device lacks.
//
// The constants that they take and give are macros, which come from crates/ir/src/primitives.rs.
#ifndef CLUTCH_PRIMITIVES_H
#define CLUTCH_PRIMITIVES_H

#define CLUTCH_PURE __attribute__((overloadable, const))
#define CLUTCH_EFFECT __attribute__((overloadable, convergent))

// A fact about the device, one of CLUTCH_FACT_*. It folds to a constant.
CLUTCH_PURE uint __clutch_fact(const int fact);

// The library's own float operators are single instructions with Vulkan's precision, never merged or reordered, except
// that `a * b + c` under FP_CONTRACT ON may be fused.

// The work-item functions, such as CLUTCH_GLOBAL_ID. Any dimension is allowed, and past the last gives what OpenCL
// specifies.
CLUTCH_PURE ulong __clutch_work_item(const int query, uint dimension);

// __clutch_glsl is the GLSL.std.450 instruction with that number, and __clutch_spirv the core instruction with that
// opcode; it must be pure, and take only values. Both have Vulkan's precision and Vulkan's limits on types: bit counts
// and bit fields are 32-bit, and the transcendental functions have no double form. Vectors have at most four lanes.
// Fma is never split or merged with its neighbours. Of an instruction that gives two values (UMulExtended,
// SMulExtended, IAddCarry, ISubBorrow), the result is the second.
#define CLUTCH_INSTRUCTIONS(T)                                         \
    CLUTCH_PURE T __clutch_glsl(const int instruction, T a);           \
    CLUTCH_PURE T __clutch_glsl(const int instruction, T a, T b);      \
    CLUTCH_PURE T __clutch_glsl(const int instruction, T a, T b, T c); \
    CLUTCH_PURE T __clutch_spirv(const int opcode, T a);               \
    CLUTCH_PURE T __clutch_spirv(const int opcode, T a, T b);

// Sub-group instructions, by their OpGroupNonUniform* opcode. `operation` is a SPIR-V group operation, and `cluster`
// counts only for ClusteredReduce. A shuffle is Shuffle, ShuffleXor, ShuffleUp or ShuffleDown.
#define CLUTCH_SUB_GROUP(T)                                                                                      \
    CLUTCH_EFFECT T __clutch_sub_group_reduce(const int opcode, const int operation, T value, const uint cluster); \
    CLUTCH_EFFECT T __clutch_sub_group_shuffle(const int opcode, T value, uint lane);
CLUTCH_EFFECT uint4 __clutch_sub_group_ballot(bool predicate);

#define CLUTCH_SCALAR(T) CLUTCH_INSTRUCTIONS(T) CLUTCH_SUB_GROUP(T)
CLUTCH_SCALAR(char)
CLUTCH_SCALAR(uchar)
CLUTCH_SCALAR(short)
CLUTCH_SCALAR(ushort)
CLUTCH_SCALAR(int)
CLUTCH_SCALAR(uint)
CLUTCH_SCALAR(long)
CLUTCH_SCALAR(ulong)
CLUTCH_SCALAR(float)
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
CLUTCH_SCALAR(double)
#endif
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
CLUTCH_SCALAR(half)
#endif

// `flags` are CLK_*_MEM_FENCE bits. Scopes and orders have the values of clang's memory_scope and memory_order. Where
// one of the three is not a constant, the strongest stands in for it.
CLUTCH_EFFECT void __clutch_barrier(const int execution_scope, uint flags, int memory_scope);
CLUTCH_EFFECT void __clutch_fence(uint flags, int order, int scope);

// The OpAtomic* instruction with that opcode, from Load (227) to Xor (242), which returns the old value. Only
// CompareExchange reads `comparator`, and Load ignores `value` too.
CLUTCH_EFFECT uint __clutch_atomic(volatile void *pointer, const int opcode, uint value, uint comparator, int order,
                                   int scope);
CLUTCH_EFFECT ulong __clutch_atomic(volatile void *pointer, const int opcode, ulong value, ulong comparator, int order,
                                    int scope);

// OpAtomicFAddEXT, OpAtomicFMinEXT or OpAtomicFMaxEXT, where CLUTCH_FACT_FLOAT_ATOMICS says that the device has it.
#define CLUTCH_FLOAT_ATOMIC(T, space) \
    CLUTCH_EFFECT T __clutch_atomic(volatile space void *pointer, const int opcode, T value, T unused, int order, int scope);
CLUTCH_FLOAT_ATOMIC(float, global)
CLUTCH_FLOAT_ATOMIC(float, local)
#ifdef cl_khr_fp64
CLUTCH_FLOAT_ATOMIC(double, global)
CLUTCH_FLOAT_ATOMIC(double, local)
#endif

// A counter that the work-items in that memory_scope share.
CLUTCH_EFFECT ulong __clutch_clock(const int scope);

// Where a generic pointer points, as one of CLUTCH_SPACE_*. A cast between address spaces keeps the pointer's bits.
CLUTCH_PURE int __clutch_space(const void *pointer);

// Local memory for work-group collectives: 8 bytes for each work-item. Every call gives the same memory.
CLUTCH_PURE local void *__clutch_scratch(void);

// The printf buffer: a count of the record bytes claimed, a capacity, then the records.
CLUTCH_PURE global uint *__clutch_printf_buffer(void);
// The start of the program's variables and strings. The host knows a string by its distance from here.
CLUTCH_PURE global char *__clutch_program_data(void);

// The bits of an opaque object. A sampler's are its CLK_* flags; they and an image's fold to constants.
// A sampler argument also has bit 15 set if it blends levels, its least level of detail in 65,536ths in bits 16 to 39,
// and the complement of its greatest in the 24 bits above.
CLUTCH_PURE ulong __clutch_handle(sampler_t sampler);
#define CLUTCH_HANDLES(T)                             \
    CLUTCH_PURE ulong __clutch_handle(read_only T);  \
    CLUTCH_PURE ulong __clutch_handle(write_only T); \
    CLUTCH_PURE ulong __clutch_handle(read_write T);
CLUTCH_HANDLES(image1d_t)
CLUTCH_HANDLES(image1d_buffer_t)
CLUTCH_HANDLES(image1d_array_t)
CLUTCH_HANDLES(image2d_t)
CLUTCH_HANDLES(image2d_array_t)
CLUTCH_HANDLES(image2d_depth_t)
CLUTCH_HANDLES(image2d_array_depth_t)
CLUTCH_HANDLES(image3d_t)

// An image's cl_channel_order, cl_channel_type and numbers of samples and of levels, which fold to constants.
CLUTCH_PURE uint __clutch_image_order(const ulong image);
CLUTCH_PURE uint __clutch_image_channel_type(const ulong image);
CLUTCH_PURE uint __clutch_image_samples(const ulong image);
CLUTCH_PURE uint __clutch_image_levels(const ulong image);
// The number of pixels of level 0 along each coordinate, the layer among them, and 1 in the other lanes.
CLUTCH_PURE int4 __clutch_image_size(const ulong image);

// Coordinates fill the first lanes, the layer last, as in SPIR-V. Reads and writes must lie inside the image.
// Sampling is of read-only images, through a Vulkan sampler with exactly the state that the CLK_* flags give and a
// transparent black border, so Vulkan's rules for unnormalized ones apply.
#define CLUTCH_TEXELS(T, suffix)                                                                                      \
    CLUTCH_EFFECT T __clutch_image_read_##suffix(const ulong image, int4 coordinates, int level);                     \
    CLUTCH_PURE T __clutch_image_sample_##suffix(const ulong image, const uint flags, float4 coordinates, int level); \
    CLUTCH_EFFECT void __clutch_image_write_##suffix(const ulong image, int4 coordinates, T texel, int level);
CLUTCH_TEXELS(float4, f)
CLUTCH_TEXELS(int4, i)
CLUTCH_TEXELS(uint4, ui)

#endif

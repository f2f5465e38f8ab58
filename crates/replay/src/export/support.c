/* An OpenCL program, exported from a capture by Clutch.
 *
 *     cc main.c -o replay -lOpenCL
 *     ./replay [PASSES [PLATFORM]]
 *
 * It runs its frames twice, or PASSES times, with a reset in between, on the first device of the platform with that
 * index. It needs data.bin beside it or in the working directory. The exit status is 0 if every read gives the
 * captured bytes, 1 if one differs, and 2 if a call fails.
 */

#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_2_2_APIS
#include <CL/cl.h>
#include <libgen.h>
#include <search.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define XYZ(x, y, z) ((const size_t[]){x, y, z})
/* An origin in an image, with the level that the object stands for. */
#define TEXEL(id, x, y, z) ((const size_t[]){x, y + objects[id].level[1], z + objects[id].level[2], objects[id].level[3]})
#define CHECK(call) check((call), __LINE__)
/* Checks a call that reports through `&status`. */
#define MAKE(target, call) ((target) = (call), CHECK(status))

/* One of the capture's objects. A buffer whose address the program knew lies in shared virtual memory. */
struct object {
    cl_mem memory;
    cl_program program;
    char *pointer;
    /* The index of its size in `pieces`, or 0 if it has an allocation of its own. */
    int piece_size;
    /* For a level of a mipmap, its number at the place that it has in an origin. */
    size_t level[4];
};

/* Each launch names every allocation of shared virtual memory. To keep that list short, the buffers after the first few
 * are cut from slabs, in pieces whose sizes are powers of two. */
enum { SHORT_LIST = 64, SMALLEST_PIECE = 12, LARGEST_PIECE = 20, SLAB_BYTES = 32 << 20 };

struct list {
    void **items;
    size_t count, room;
};

/* Where a buffer lay in the captured program, and where it lies now. */
struct move {
    uint64_t captured_address, bytes;
    char *pointer;
};

extern struct object objects[];
extern const size_t object_count;
extern const uint64_t data_bytes;
void set_up(void);
void frames(void);

cl_device_id device;
cl_context context;
cl_command_queue queue;
cl_kernel kernel;
cl_int status;

static FILE *data_file;
static unsigned long reads, differences;
/* A search tree, by captured address. A buffer stays here until its address is used again, as pointers to it may outlive it. */
static void *moves;
static struct list allocations;
/* The free pieces of 2 to the power of each index bytes. */
static struct list pieces[LARGEST_PIECE + 1];
/* The samplers of the next launch. */
static cl_sampler samplers[1024];
static size_t sampler_count;

void fail(const char *why) {
    fprintf(stderr, "%s\n", why);
    exit(2);
}

void check(cl_int result, int line) {
    if (result != CL_SUCCESS) {
        fprintf(stderr, "main.c:%d: OpenCL error %d\n", line, result);
        exit(2);
    }
}

void *resize(void *memory, size_t bytes) {
    memory = realloc(memory, bytes + 1);
    if (!memory)
        fail("out of memory");
    return memory;
}

/* Memory for a read. It lasts until the next one. */
void *room(size_t bytes) {
    static void *memory;
    return memory = resize(memory, bytes);
}

/* Bytes of data.bin. They last until the next are asked for. */
void *data(uint64_t position, size_t bytes) {
    static void *memory;
    memory = resize(memory, bytes);
    if (fseeko(data_file, (off_t)position, SEEK_SET) != 0 || fread(memory, 1, bytes, data_file) != bytes)
        fail("cannot read data.bin");
    return memory;
}

static void push(struct list *list, void *item) {
    if (list->count == list->room)
        list->items = resize(list->items, (list->room = 2 * list->room + 1) * sizeof item);
    list->items[list->count++] = item;
}

/* Moves that overlap count as equal. */
static int order(const void *first, const void *second) {
    const struct move *a = first, *b = second;
    if (a->captured_address < b->captured_address)
        return b->captured_address - a->captured_address < a->bytes ? 0 : -1;
    return a->captured_address - b->captured_address < b->bytes ? 0 : 1;
}

/* A move that overlaps this range of captured addresses, or null. */
static struct move *find_move(uint64_t captured_address, uint64_t bytes) {
    struct move **found = tfind(&(struct move){captured_address, bytes, NULL}, &moves, order);
    return found ? *found : NULL;
}

/* Makes each aligned word that points into a captured buffer point to the same place now. `offset` is where the bytes
 * start in their object. */
void *relocate(void *memory, size_t bytes, size_t offset) {
    for (size_t at = -offset % 8; moves && at + 8 <= bytes; at += 8) {
        uint64_t word;
        memcpy(&word, (char *)memory + at, 8);
        /* A pointer may lie just past the end of its buffer. */
        struct move *move = find_move(word, 1);
        if (move || (move = find_move(word - 1, 1))) {
            word += (uintptr_t)move->pointer - move->captured_address;
            memcpy((char *)memory + at, &word, 8);
        }
    }
    return memory;
}

/* Likewise for the rows of a box. */
void *relocate_box(char *memory, const size_t *origin, const size_t *region, size_t row_pitch, size_t slice_pitch) {
    for (size_t row = 0; row < region[1] * region[2]; row++) {
        size_t y = origin[1] + row % region[1], z = origin[2] + row / region[1];
        relocate(memory + row * region[0], region[0], origin[0] + y * row_pitch + z * slice_pitch);
    }
    return memory;
}

/* Compares the last read with the captured bytes. */
void compare(const char *what, const unsigned char *captured, size_t bytes) {
    const unsigned char *actual = room(bytes);
    reads++;
    for (size_t at = 0; at < bytes; at++) {
        if (actual[at] != captured[at]) {
            printf("%s: byte %zu is %u, and was %u\n", what, at, actual[at], captured[at]);
            differences++;
            return;
        }
    }
}

static char *ask_driver(size_t bytes) {
    char *pointer = clSVMAlloc(context, CL_MEM_READ_WRITE, bytes, 0);
    if (!pointer)
        fail("the driver has no shared virtual memory");
    push(&allocations, pointer);
    return pointer;
}

static char *take_piece(int size) {
    if (pieces[size].count == 0) {
        char *slab = ask_driver(SLAB_BYTES);
        for (size_t index = SLAB_BYTES >> size; index-- > 0;)
            push(&pieces[size], slab + (index << size));
    }
    return pieces[size].items[--pieces[size].count];
}

void *allocate_shared(struct object *object, size_t bytes, uint64_t captured_address) {
    if (allocations.count < SHORT_LIST || bytes > 1 << LARGEST_PIECE) {
        object->pointer = ask_driver(bytes);
    } else {
        for (object->piece_size = SMALLEST_PIECE; (size_t)1 << object->piece_size < bytes;)
            object->piece_size++;
        object->pointer = take_piece(object->piece_size);
    }
    /* What lay there is gone, though the capture may not have said so yet. */
    struct move *move;
    while ((move = find_move(captured_address, bytes))) {
        if (move->captured_address < captured_address) {
            move->bytes = captured_address - move->captured_address;
        } else {
            tdelete(move, &moves, order);
            free(move);
        }
    }
    move = resize(NULL, sizeof *move);
    *move = (struct move){captured_address, bytes, object->pointer};
    if (!tsearch(move, &moves, order))
        fail("out of memory");
    return object->pointer;
}

void destroy(struct object *object) {
    if (object->memory)
        CHECK(clReleaseMemObject(object->memory));
    if (object->program)
        CHECK(clReleaseProgram(object->program));
    if (object->piece_size) {
        push(&pieces[object->piece_size], object->pointer);
    } else if (object->pointer) {
        CHECK(clFinish(queue));
        clSVMFree(context, object->pointer);
        size_t at = allocations.count - 1;
        while (allocations.items[at] != object->pointer)
            at--;
        allocations.items[at] = allocations.items[--allocations.count];
    }
    *object = (struct object){0};
}

/* A build may have failed in the captured program too, so only the use of its result is an error. */
void show_log(cl_program program, cl_int result) {
    size_t bytes = 0;
    if (result == CL_SUCCESS)
        return;
    fprintf(stderr, "a program does not build: OpenCL error %d\n", result);
    if (program && clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes) == CL_SUCCESS) {
        CHECK(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, bytes, room(bytes), NULL));
        fprintf(stderr, "%.*s\n", (int)bytes, (const char *)room(bytes));
    }
}

static const cl_sampler *keep_sampler(cl_sampler made) {
    CHECK(status);
    if (sampler_count == sizeof samplers / sizeof *samplers)
        fail("too many samplers");
    samplers[sampler_count] = made;
    return &samplers[sampler_count++];
}

const cl_sampler *sampler(cl_bool normalized, cl_addressing_mode addressing, cl_filter_mode filter) {
    return keep_sampler(clCreateSampler(context, normalized, addressing, filter, &status));
}

const cl_sampler *sampler_with(const cl_sampler_properties *properties) {
    return keep_sampler(clCreateSamplerWithProperties(context, properties, &status));
}

/* Has `object` stand for a level of `image`, which it returns with one more reference. */
cl_mem name_level(struct object *object, cl_mem image, size_t level) {
    cl_mem_object_type type;
    CHECK(clGetMemObjectInfo(image, CL_MEM_TYPE, sizeof type, &type, NULL));
    int has_two = type == CL_MEM_OBJECT_IMAGE1D_ARRAY || type == CL_MEM_OBJECT_IMAGE2D;
    object->level[type == CL_MEM_OBJECT_IMAGE1D ? 1 : has_two ? 2 : 3] = level;
    status = clRetainMemObject(image);
    return image;
}

/* Enqueues `kernel`, and releases it. */
cl_int launch(cl_uint dimensions, const size_t *offset, const size_t *global, const size_t *local) {
    size_t bytes = allocations.count * sizeof(void *);
    if (bytes > 0)
        CHECK(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, bytes, allocations.items));
    cl_int result = clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, 0, NULL, NULL);
    while (sampler_count > 0)
        CHECK(clReleaseSampler(samplers[--sampler_count]));
    CHECK(clReleaseKernel(kernel));
    return result;
}

/* Returns to the state before the set-up. */
void reset(void) {
    CHECK(clFinish(queue));
    for (size_t id = object_count; id-- > 0;)
        destroy(&objects[id]);
    while (allocations.count > 0)
        clSVMFree(context, allocations.items[--allocations.count]);
    for (int size = 0; size <= LARGEST_PIECE; size++)
        pieces[size].count = 0;
    tdestroy(moves, free);
    moves = NULL;
}

static void open_data(char *program) {
    char *beside;
    if (asprintf(&beside, "%s/data.bin", dirname(program)) < 0)
        fail("out of memory");
    if (!(data_file = fopen(beside, "rb")) && !(data_file = fopen("data.bin", "rb")))
        fail("cannot open data.bin");
    free(beside);
    if (fseeko(data_file, 0, SEEK_END) != 0 || (uint64_t)ftello(data_file) != data_bytes)
        fail("data.bin is cut short, or belongs to another program");
}

int main(int count, char **arguments) {
    int passes = count > 1 ? atoi(arguments[1]) : 2, index = count > 2 ? atoi(arguments[2]) : 0;
    cl_platform_id platforms[16];
    cl_uint platform_count = 0;
    if (passes < 1 || index < 0 || index >= 16)
        fail("usage: replay [PASSES [PLATFORM]]");
    open_data(arguments[0]);
    if (clGetPlatformIDs(16, platforms, &platform_count) != CL_SUCCESS || (cl_uint)index >= platform_count)
        fail("no such OpenCL platform");
    CHECK(clGetDeviceIDs(platforms[index], CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    MAKE(context, clCreateContext(NULL, 1, &device, NULL, NULL, &status));
    MAKE(queue, clCreateCommandQueue(context, device, 0, &status));
    for (int pass = 1; pass <= passes; pass++) {
        set_up();
        frames();
        reset();
    }
    CHECK(clReleaseCommandQueue(queue));
    CHECK(clReleaseContext(context));
    printf("%lu of %lu reads differ from the capture\n", differences, reads);
    return differences > 0;
}

/* What follows is the capture. */

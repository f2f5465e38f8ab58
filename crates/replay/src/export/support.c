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
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define XYZ(x, y, z) ((const size_t[]){x, y, z})
#define CHECK(call) check((call), __LINE__)
/* Checks a call that reports through `&status`. */
#define MAKE(target, call) ((target) = (call), CHECK(status))

/* One of the capture's objects. A buffer whose address the program knew lies in shared virtual memory. */
struct object {
    cl_mem memory;
    cl_program program;
    char *pointer;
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
/* By captured address. A buffer stays here until its address is used again, as pointers to it may outlive it. */
static struct move *moves;
static size_t move_count;
/* Those of the live objects. */
static void **pointers;
static size_t pointer_count;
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

/* The number of moves from below `address`. */
static size_t moves_below(uint64_t address) {
    size_t low = 0, high = move_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (moves[middle].captured_address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Makes each aligned word that points into a captured buffer point to the same place now. `offset` is where the bytes
 * start in their object. */
void *relocate(void *memory, size_t bytes, size_t offset) {
    for (size_t at = -offset % 8; move_count > 0 && at + 8 <= bytes; at += 8) {
        uint64_t word;
        memcpy(&word, (char *)memory + at, 8);
        size_t count = moves_below(word + 1);
        if (count > 0 && word - moves[count - 1].captured_address <= moves[count - 1].bytes) {
            word += (uintptr_t)moves[count - 1].pointer - moves[count - 1].captured_address;
            memcpy((char *)memory + at, &word, 8);
        }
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

void *allocate_shared(struct object *object, size_t bytes, uint64_t captured_address) {
    object->pointer = clSVMAlloc(context, CL_MEM_READ_WRITE, bytes, 0);
    if (!object->pointer)
        fail("the driver has no shared virtual memory");
    pointers = resize(pointers, (pointer_count + 1) * sizeof *pointers);
    pointers[pointer_count++] = object->pointer;

    size_t first = moves_below(captured_address), end = moves_below(captured_address + bytes);
    moves = resize(moves, (move_count + 1) * sizeof *moves);
    memmove(&moves[first + 1], &moves[end], (move_count - end) * sizeof *moves);
    moves[first] = (struct move){captured_address, bytes, object->pointer};
    move_count += 1 - (end - first);
    return object->pointer;
}

void destroy(struct object *object) {
    if (object->memory)
        CHECK(clReleaseMemObject(object->memory));
    if (object->program)
        CHECK(clReleaseProgram(object->program));
    if (object->pointer) {
        CHECK(clFinish(queue));
        clSVMFree(context, object->pointer);
        size_t at = pointer_count - 1;
        while (pointers[at] != object->pointer)
            at--;
        pointers[at] = pointers[--pointer_count];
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

const cl_sampler *sampler(cl_bool normalized, cl_addressing_mode addressing, cl_filter_mode filter) {
    if (sampler_count == sizeof samplers / sizeof *samplers)
        fail("too many samplers");
    MAKE(samplers[sampler_count], clCreateSampler(context, normalized, addressing, filter, &status));
    return &samplers[sampler_count++];
}

/* Enqueues `kernel`, and releases it. */
cl_int launch(cl_uint dimensions, const size_t *offset, const size_t *global, const size_t *local) {
    if (pointer_count > 0)
        CHECK(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, pointer_count * sizeof *pointers, pointers));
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
    move_count = 0;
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

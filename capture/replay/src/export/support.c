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
    uint64_t captured_address, bytes;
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
/* The objects that have a pointer, and those pointers. */
static struct object **shared;
static void **pointers;
static size_t shared_count;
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

/* Makes each aligned word that points into a captured buffer point to the same place now. `offset` is where the bytes
 * start in their object. */
void *relocate(void *memory, size_t bytes, size_t offset) {
    for (size_t at = -offset % 8; shared_count > 0 && at + 8 <= bytes; at += 8) {
        uint64_t word;
        memcpy(&word, (char *)memory + at, 8);
        /* A pointer may be one past the end of a buffer, unless another starts there. */
        const struct object *found = NULL;
        for (size_t i = 0; i < shared_count; i++) {
            uint64_t distance = word - shared[i]->captured_address;
            if (distance < shared[i]->bytes || (distance == shared[i]->bytes && !found))
                found = shared[i];
        }
        if (found) {
            char *pointer = found->pointer + (word - found->captured_address);
            memcpy((char *)memory + at, &pointer, 8);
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
    *object = (struct object){.bytes = bytes, .captured_address = captured_address};
    object->pointer = clSVMAlloc(context, CL_MEM_READ_WRITE, bytes, 0);
    if (!object->pointer)
        fail("the driver has no shared virtual memory");
    shared = resize(shared, (shared_count + 1) * sizeof *shared);
    shared[shared_count++] = object;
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
        size_t kept = 0;
        for (size_t i = 0; i < shared_count; i++) {
            if (shared[i] != object)
                shared[kept++] = shared[i];
        }
        shared_count = kept;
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
    if (shared_count > 0) {
        pointers = resize(pointers, shared_count * sizeof *pointers);
        for (size_t i = 0; i < shared_count; i++)
            pointers[i] = shared[i]->pointer;
        CHECK(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, shared_count * sizeof *pointers, pointers));
    }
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

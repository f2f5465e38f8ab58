/* Builds six kernels from one source, runs one per frame, and prints each frame's values. */

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

enum { KERNELS = 6, FRAMES = 12, ITEMS = 128 };

static const char *source =
    "kernel void hello(global float *a) { a[get_global_id(0)] = get_global_id(0); }\n"
    "kernel void add(global float *a) { int i = get_global_id(0); a[i] = i + i; }\n"
    "kernel void sub(global float *a) { int i = get_global_id(0); a[i] = i - i; }\n"
    "kernel void mult(global float *a) { int i = get_global_id(0); a[i] = i * i; }\n"
    "kernel void div(global float *a) { int i = get_global_id(0); a[i] = i / i; }\n"
    "kernel void root(global float *a) { int i = get_global_id(0); a[i] = sqrt((float)i); }\n";
static const char *names[KERNELS] = {"hello", "add", "sub", "mult", "div", "root"};

static void check(cl_int status, int line) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "line %d: error %d\n", line, status);
        exit(1);
    }
}
#define CHECK(status) check(status, __LINE__)

int main(void) {
    cl_int status;
    cl_platform_id platform;
    cl_device_id device;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    CHECK(status);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
    CHECK(status);
    float values[ITEMS];
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof values, NULL, &status);
    CHECK(status);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    CHECK(status);
    CHECK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernels[KERNELS];
    for (int k = 0; k < KERNELS; k++) {
        kernels[k] = clCreateKernel(program, names[k], &status);
        CHECK(status);
        CHECK(clSetKernelArg(kernels[k], 0, sizeof buffer, &buffer));
    }

    for (int frame = 0; frame < FRAMES; frame++) {
        /* The other objects keep the context alive, and go on working. */
        if (frame == FRAMES / 2)
            CHECK(clReleaseContext(context));
        size_t items = ITEMS;
        CHECK(clEnqueueNDRangeKernel(queue, kernels[frame % KERNELS], 1, NULL, &items, NULL, 0, NULL, NULL));
        CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
        for (int i = 0; i < ITEMS; i++)
            printf("%.9g%c", values[i], i + 1 < ITEMS ? ' ' : '\n');
    }

    CHECK(clReleaseCommandQueue(queue));
    CHECK(clReleaseProgram(program));
    CHECK(clReleaseMemObject(buffer));
    for (int k = 0; k < KERNELS; k++)
        CHECK(clReleaseKernel(kernels[k]));
    return 0;
}

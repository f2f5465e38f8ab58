/* A kernel paints ripples around the mouse into a GL texture. Escape closes the window.
 *
 *   cc ripples.c -o ripples -lOpenCL -lglut -lGL && clutch run ./ripples
 */

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_gl.h>
#include <GL/glut.h>
#include <GL/glx.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 512 };

static const char *source =
    "kernel void ripples(write_only image2d_t picture, float2 centre, float time) {\n"
    "    int2 at = (int2)(get_global_id(0), get_global_id(1));\n"
    "    float radius = distance(convert_float2(at), centre);\n"
    "    float wave = 0.5f + 0.5f * sin(radius / 8 - 4 * time);\n"
    "    write_imagef(picture, at, (float4)(exp(-radius / 128), 0.6f * wave, wave, 1));\n"
    "}\n";

static cl_command_queue queue;
static cl_kernel kernel;
static cl_mem picture;
static cl_float2 centre = {{SIDE / 2, SIDE / 2}};

static void check(cl_int status, const char *what) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "cannot %s: OpenCL error %d\n", what, status);
        exit(EXIT_FAILURE);
    }
}

static void share(GLuint texture) {
    cl_platform_id platform;
    check(clGetPlatformIDs(1, &platform, NULL), "find a platform");
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform,
                                          CL_GLX_DISPLAY_KHR,  (cl_context_properties)glXGetCurrentDisplay(),
                                          CL_GL_CONTEXT_KHR,   (cl_context_properties)glXGetCurrentContext(),
                                          0};
    cl_device_id device;
    check(clGetGLContextInfoKHR(properties, CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR, sizeof device, &device, NULL),
          "find GL's device");

    cl_int status;
    cl_context context = clCreateContext(properties, 1, &device, NULL, NULL, &status);
    check(status, "share with GL");
    queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
    check(status, "make a queue");
    picture = clCreateFromGLTexture(context, CL_MEM_WRITE_ONLY, GL_TEXTURE_2D, 0, texture, &status);
    check(status, "share the texture");
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    check(clBuildProgram(program, 0, NULL, NULL, NULL, NULL), "build the program");
    kernel = clCreateKernel(program, "ripples", NULL);
    check(clSetKernelArg(kernel, 0, sizeof picture, &picture), "pass the texture");
}

static void draw(void) {
    float time = glutGet(GLUT_ELAPSED_TIME) / 1000.0f;
    check(clSetKernelArg(kernel, 1, sizeof centre, &centre), "pass the centre");
    check(clSetKernelArg(kernel, 2, sizeof time, &time), "pass the time");

    /* Acquire and release are all the ordering there is: no glFinish, no clFinish. */
    check(clEnqueueAcquireGLObjects(queue, 1, &picture, 0, NULL, NULL), "acquire the texture");
    check(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, (size_t[]){SIDE, SIDE}, NULL, 0, NULL, NULL), "paint");
    check(clEnqueueReleaseGLObjects(queue, 1, &picture, 0, NULL, NULL), "release the texture");

    /* One triangle covers the window. */
    glBegin(GL_TRIANGLES);
    glTexCoord2i(0, 0), glVertex2i(-1, 1);
    glTexCoord2i(2, 0), glVertex2i(3, 1);
    glTexCoord2i(0, 2), glVertex2i(-1, -3);
    glEnd();
    glutSwapBuffers();
    glutPostRedisplay();
}

static void follow(int x, int y) {
    centre = (cl_float2){{x * SIDE / glutGet(GLUT_WINDOW_WIDTH), y * SIDE / glutGet(GLUT_WINDOW_HEIGHT)}};
}

static void press(unsigned char key, int x, int y) {
    (void)x, (void)y;
    if (key == '\033')
        exit(EXIT_SUCCESS);
}

int main(int argc, char **argv) {
    glutInit(&argc, argv);
    glutInitDisplayMode(GLUT_RGB | GLUT_DOUBLE);
    glutInitWindowPosition(0, 0);
    glutInitWindowSize(SIDE, SIDE);
    glutCreateWindow("ripples");

    GLuint texture;
    glGenTextures(1, &texture);
    glBindTexture(GL_TEXTURE_2D, texture);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, SIDE, SIDE, 0, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
    /* With the default filter the texture would need mipmaps to be complete, and OpenCL would refuse it. */
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_LINEAR);
    glEnable(GL_TEXTURE_2D);
    share(texture);

    glutDisplayFunc(draw);
    glutPassiveMotionFunc(follow);
    glutKeyboardFunc(press);
    glutMainLoop();
}

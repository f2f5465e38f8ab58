// Has a kernel fill a GL texture through Boost.Compute's OpenGL interop, and prints the texels that GL then holds.

#define CL_TARGET_OPENCL_VERSION 300
#include <GL/glut.h>
#include <boost/compute/core.hpp>
#include <boost/compute/interop/opengl.hpp>
#include <cstdio>

namespace compute = boost::compute;

constexpr size_t width = 40, height = 30;

constexpr char source[] = R"(
    kernel void paint(write_only image2d_t image) {
        int x = get_global_id(0), y = get_global_id(1);
        write_imagef(image, (int2)(x, y), (float4)(x, y, x ^ y, 255) / 255.0f);
    })";

int main(int argc, char **argv) {
    glutInit(&argc, argv);
    glutCreateWindow("Boost.Compute");
    GLuint name;
    glGenTextures(1, &name);
    glBindTexture(GL_TEXTURE_2D, name);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_NEAREST);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA, width, height, 0, GL_RGBA, GL_UNSIGNED_BYTE, nullptr);

    compute::context context = compute::opengl_create_shared_context();
    compute::command_queue queue(context, context.get_device());
    compute::opengl_texture texture(context, GL_TEXTURE_2D, 0, name, CL_MEM_WRITE_ONLY);
    compute::kernel paint = compute::kernel::create_with_source(source, "paint", context);
    paint.set_arg(0, texture);
    const size_t size[] = {width, height};
    compute::opengl_enqueue_acquire_gl_objects(1, &texture.get(), queue);
    queue.enqueue_nd_range_kernel(paint, 2, nullptr, size, nullptr);
    compute::opengl_enqueue_release_gl_objects(1, &texture.get(), queue);

    GLubyte texels[width * height * 4];
    glGetTexImage(GL_TEXTURE_2D, 0, GL_RGBA, GL_UNSIGNED_BYTE, texels);
    for (GLubyte channel : texels) std::printf("%d\n", channel);
}

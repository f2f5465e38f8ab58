"""A kernel bends a turning rose curve in a GL vertex buffer. Escape closes the window.

clutch run /usr/bin/python3 rose.py
"""

import numpy as np
import pyopencl as cl
from OpenGL import GL, GLUT
from pyopencl.tools import get_gl_sharing_context_properties

POINTS: int = 4096
SOURCE: str = """
kernel void rose(global float2 *points, float time) {
    float angle = 2 * M_PI_F * get_global_id(0) / get_global_size(0);
    points[get_global_id(0)] = (0.6f + 0.3f * cos(7 * angle - time)) * (float2)(cos(angle), sin(angle));
}
"""


def main() -> None:
    GLUT.glutInit()
    GLUT.glutInitDisplayMode(GLUT.GLUT_RGB | GLUT.GLUT_DOUBLE)
    GLUT.glutInitWindowPosition(0, 0)
    GLUT.glutInitWindowSize(512, 512)
    GLUT.glutCreateWindow(b"rose")

    vertices = int(GL.glGenBuffers(1))
    GL.glBindBuffer(GL.GL_ARRAY_BUFFER, vertices)
    GL.glBufferData(GL.GL_ARRAY_BUFFER, POINTS * 8, None, GL.GL_DYNAMIC_DRAW)
    GL.glVertexPointer(2, GL.GL_FLOAT, 0, None)
    GL.glEnableClientState(GL.GL_VERTEX_ARRAY)
    GL.glColor3ub(255, 80, 140)
    GL.glLineWidth(3)

    platform = cl.get_platforms()[0]
    sharing = [(cl.context_properties.PLATFORM, platform), *get_gl_sharing_context_properties()]
    context = cl.Context(platform.get_devices()[:1], sharing)
    queue = cl.CommandQueue(context)
    rose = cl.Program(context, SOURCE).build().rose
    points = cl.GLBuffer(context, cl.mem_flags.WRITE_ONLY, vertices)

    def draw() -> None:
        # Acquire and release are all the ordering there is: no glFinish, no clFinish.
        cl.enqueue_acquire_gl_objects(queue, [points])
        rose(queue, (POINTS,), None, points, np.float32(GLUT.glutGet(GLUT.GLUT_ELAPSED_TIME) / 400))
        cl.enqueue_release_gl_objects(queue, [points])

        GL.glClear(GL.GL_COLOR_BUFFER_BIT)
        GL.glDrawArrays(GL.GL_LINE_LOOP, 0, POINTS)
        GLUT.glutSwapBuffers()
        GLUT.glutPostRedisplay()

    def press(key: bytes, _x: int, _y: int) -> None:
        if key == b"\x1b":
            GLUT.glutLeaveMainLoop()

    GLUT.glutDisplayFunc(draw)
    GLUT.glutKeyboardFunc(press)
    GLUT.glutMainLoop()


if __name__ == "__main__":
    main()

#version 450
#extension GL_GOOGLE_include_directive : require
#include "buffers.glsl"
layout(points) in;
layout(line_strip, max_vertices = 2) out;
layout(location = 0) out float shade;

void main() {
    for (int i = 0; i < 2; i++) {
        gl_Position = gl_in[0].gl_Position * inputs[i].x + gl_in[0].gl_Position * inputs[i].y;
        shade = gain(inputs[2 + i].x, inputs[4].xyz);
        EmitVertex();
    }
}

#version 450
#extension GL_GOOGLE_include_directive : require
#include "buffers.glsl"
layout(location = 0) out vec4 colour;

void main() {
    int id = gl_VertexIndex;
    vec4 a = inputs[id], b = inputs[64 + id];
    mat4 m = mat4(inputs[128], inputs[129], inputs[130], inputs[131]);
#ifdef OTHER
    vec4 shared_product = b.y * a;
    colour = vec4(shared_product.xy, gain(a.x, b.yzw), gain(a.y, b.wzx));
    float swell = gain(a.w, b.xyz);
    vec4 moved = shared_product + a * b.x + a * b.z;
#else
    vec4 moved = a * b.y + a * b.x + a * b.z;
    float swell = gain(a.w, b.xyz);
    colour = vec4(gain(a.x, b.yzw), gain(a.y, b.wzx), 0.0, 1.0);
#endif
    gl_Position = m * (moved * swell) + m * (moved * b.w);
    gl_PointSize = 1.0;
    outputs[4 * id] = gl_Position;
    outputs[4 * id + 1] = colour;
}

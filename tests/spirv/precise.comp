#version 450
#extension GL_GOOGLE_include_directive : require
#include "buffers.glsl"
layout(local_size_x = 64) in;

void main() {
    uint id = gl_LocalInvocationIndex;
    vec4 a = inputs[id], b = inputs[64u + id];
    precise vec4 sums = a * b.x + a * b.y + (a + 1024.0) - 1024.0 + a / b + a * 3.0 * 5.0;
    precise vec4 others = vec4(dot(a, b), mix(a.x, b.x, a.y) * b.y, length(a) * a.z, fma(a.x, b.x, b.z) + a.w * 1.0);
    uvec4 bits = floatBitsToUint(a);
    outputs[4u * id] = sums;
    outputs[4u * id + 1u] = others;
    outputs[4u * id + 2u].x = uintBitsToFloat((bits.x * bits.y + bits.x * bits.z + bits.x * bits.w + bits.x * id) >> 2);
}

#version 450
#extension GL_GOOGLE_include_directive : require
#include "buffers.glsl"
layout(local_size_x = 64) in;

void main() {
    uint id = gl_LocalInvocationIndex;
    uvec4 a = floatBitsToUint(inputs[id]) * 2654435761u, b = floatBitsToUint(inputs[64u + id]) * 40503u;
    ivec4 s = ivec4(a);
    uint rotated = (a.x << (b.x & 31u)) | (a.x >> ((32u - b.x) & 31u));
    uvec4 sums = uvec4(a.x * b.y + a.x * b.z + a.x * b.w, (a.y & b.x) | (a.y & b.y) | (a.y & b.z), rotated, a.z / 7u + a.w % 10u);
    uvec4 fields = uvec4((a.x >> 8 & 255u) + (b.x >> 16), (s.y << 8) >> 24, bitfieldInsert(a.z, b.z, 4, 9), findMSB(a.w) + bitCount(b.w));
    uvec4 choices = uvec4(s.x < s.y ? s.x : s.y, abs(s.z) + sign(s.w), uint(a.x < b.x && a.y < b.y || a.z == b.z), clamp(a.w, b.x >> 1, ~0u - 9u));
    outputs[4u * id] = uintBitsToFloat(sums >> 2);
    outputs[4u * id + 1u] = uintBitsToFloat(fields & 0x3fffffffu);
    outputs[4u * id + 2u] = uintBitsToFloat(choices >> 2);
}

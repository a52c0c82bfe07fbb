#version 450
#extension GL_GOOGLE_include_directive : require
#include "buffers.glsl"
layout(local_size_x = 64) in;

float hash(vec2 p) { return fract(sin(dot(p, vec2(12.9898, 78.233))) * 43758.5453); }

void main() {
    uint id = gl_LocalInvocationIndex;
    vec4 a = inputs[id], b = inputs[64u + id];
    float seed = a.x;
    if (a.y > 1.0) seed = sqrt(gain(a.z, b.xyz));
    outputs[4u * id] = vec4(hash(vec2(seed, gain(a.w, b.yzw))), hash(vec2(3.0, 7.0)) * a.x, gain(b.w, a.yzw), 0.0);
}

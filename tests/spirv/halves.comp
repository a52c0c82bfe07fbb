#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#include "buffers.glsl"
layout(local_size_x = 64) in;

void main() {
    uint id = gl_LocalInvocationIndex;
    f16vec4 a = f16vec4(inputs[id]), b = f16vec4(inputs[64u + id]);
    f16vec4 blend = a * b.x * b.y + a * b.z * b.y + a * b.w * b.y;
    outputs[4u * id] = vec4(blend * (a.x > b.x ? 0.5hf : 0.25hf) + step(a, b) + clamp(a - b, 0.0hf, 1.0hf));
}

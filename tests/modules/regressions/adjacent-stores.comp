#version 450
// Mesa merges eight adjacent stores, unless an index base + k is written as base | k.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer A { vec4 a[]; };
layout(binding = 1) writeonly buffer D { float d[]; };
void main() {
    uint i = gl_GlobalInvocationID.x, base = 8 * i;
    vec4 v = a[i];
    float s = v.w * (0.5 + v.z) * 0.25;
    d[base + 0] = s * v.x * 3.0; d[base + 1] = s * v.y * 3.0; d[base + 2] = s * v.z * 3.0; d[base + 3] = s * v.w * 3.0;
    d[base + 4] = s * v.x * 5.0; d[base + 5] = s * v.y * 5.0; d[base + 6] = s * v.z * 5.0; d[base + 7] = s * v.w * 5.0;
}

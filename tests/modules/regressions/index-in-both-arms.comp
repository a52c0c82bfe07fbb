#version 450
// Both arms compute the same index. Mesa computes it once, unless the arms get different forms.
layout(local_size_x = 64) in;
layout(binding = 0) buffer D { float d[]; };
layout(binding = 1) readonly buffer A { float a[]; };
layout(push_constant) uniform P { uint count, w, h, depth, m0, m1, m2, shifts, s0, s1, s2, s3, w2, h2, depth2, n0, n1, n2, shifts2, t0, t1, t2, t3, offset; };
uint divide(uint n, uint m, uint s, uint slot) { uint hi, lo; umulExtended(n, m, hi, lo); return (hi + n) >> ((s >> (slot * 8)) & 63u); }
uvec4 split(uint i, uint w, uint h, uint depth, uint m0, uint m1, uint m2, uint s) {
    uint t = divide(i, m0, s, 0), to = t * depth * h * w;
    uint z = divide(i - to, m1, s, 1), zo = z * h * w;
    uint y = divide(i - to - zo, m2, s, 2);
    return uvec4(i - to - zo - y * w, y, z, t);
}
uint source(uint i) { uvec4 q = split(i, w, h, depth, m0, m1, m2, shifts); return (offset >> 16) + (q.w * s3 + q.z * s2 + q.y * s1 + q.x * s0); }
uint target(uint i) { uvec4 q = split(i, w2, h2, depth2, n0, n1, n2, shifts2); return (offset & 65535u) + (q.w * t3 + q.z * t2 + q.y * t1 + q.x * t0); }
void main() {
    uint i = gl_GlobalInvocationID.z * 262144 + gl_GlobalInvocationID.y * 512 + gl_GlobalInvocationID.x;
    if (i >= count) return;
    uvec4 p = split(i, w, h, depth, m0, m1, m2, shifts);
    if (p.x > p.y) { float v = a[source(i)]; d[target(i)] = v; } else d[target(i)] = 0.0;
}

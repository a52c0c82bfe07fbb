#version 450
// A gradient is picked by the low bits of a hash. Those bit tests fold into `and.nz`.
layout(location = 0) in vec4 p; layout(location = 0) out vec4 c;
float flip(float v, bool b) { return b ? -v : v; }
float gradient(uint hash, vec3 d) {
    uint h = hash & 15u;
    float u = h < 8u ? d.x : d.y, v = h < 4u ? d.y : (h == 12u || h == 14u) ? d.x : d.z;
    return flip(u, bool(h & 1u)) + flip(v, bool(h & 2u));
}
vec3 three(uint h, vec3 d) { return vec3(gradient(h & 255u, d), gradient(h >> 8 & 255u, d), gradient(h >> 16 & 255u, d)); }
void main() {
    uvec2 h = uvec2(ivec2(p.xy * 8.0)) * 2654435761u; vec3 f = fract(p.xyz * 8.0), w = f * f * f * (f * (f * 6.0 - 15.0) + 10.0);
    vec3 a = three(h.x, f), b = three(h.y, f - vec3(1, 0, 0)), e = three(h.x ^ h.y, f - vec3(0, 1, 0)), g = three(h.x + h.y, f - vec3(1, 1, 0));
    c = vec4(0.98 * ((1.0 - w.y) * (a * (1.0 - w.x) + b * w.x) + w.y * (e * (1.0 - w.x) + g * w.x)), 1);
}

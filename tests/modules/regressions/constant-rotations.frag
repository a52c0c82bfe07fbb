#version 450
// Inlining folds `32 - k`, and Mesa finds no rotation in two shifts by constants.
// must: rewrite
layout(location = 0) in vec4 p; layout(location = 0) out vec4 c;
uint rotate(uint x, int k) { return x << k | x >> (32 - k); }
void main() {
    uvec2 h = floatBitsToUint(p.xy);
    h.x += rotate(h.y, 5); h.y ^= rotate(h.x, 11); h.x -= rotate(h.y, 17); h.y += rotate(h.x, 23);
    c = vec4(h, p.x * p.y * p.w + p.z * p.w * p.x + p.w * p.x * p.x, 1);
}

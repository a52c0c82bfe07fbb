#version 450
// spirv-opt shares a pointer between a loop and the code after it.
// must: rewrite
// prepare: -O
// in: 1 2 3 4 1u 2u 2u
// want: 0=21 1=1 2=6
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer I { vec4 k0; int n[]; };
layout(binding = 1) buffer O { float o[]; };
vec4 k = k0;
void main() {
  o[0] = k.x*k.y*k.z + k.w*k.z*k.x + k.z*k.x*k.x;
  int i = 0;
  for (;; i++) {
    if (n[i] < 0) return;
    o[n[i]] += 1.0;
    if (o[n[i]] > 1.5) break;
  }
  o[n[i]] += 4.0;
}

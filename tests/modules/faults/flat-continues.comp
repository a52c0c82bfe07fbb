#version 450
// Runs of `continue` and `break` are not nesting.
// must: rewrite
// in: 1 2 3 4 14u 70u 114u 70u
// want: 0=21 1=1
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer I { vec4 k0; int n[]; };
layout(binding = 1) buffer O { float o[]; };
vec4 k = k0;
#define R4(i) STEP(i) STEP(i + 1) STEP(i + 2) STEP(i + 3)
#define R16(i) R4(i) R4(i + 4) R4(i + 8) R4(i + 12)
#define STEP(i) if (which == i) continue; if (which == i + 100) break;
void main() {
  o[0] = k.x*k.y*k.z + k.w*k.z*k.x + k.z*k.x*k.x;
  for (int j = 0; j < 4; j++) {
    int which = n[j];
    R16(0)
    o[1] += 1.0;
  }
}

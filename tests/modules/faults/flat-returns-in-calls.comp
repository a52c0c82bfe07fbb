#version 450
// Runs of early returns, some of them conditional twice over, in functions that call each other.
// must: rewrite
// in: 1 2 3 4 18u 38u 200u
// want: 0=21 1=18 2=38 3=-1
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer I { vec4 k0; int n[]; };
layout(binding = 1) buffer O { float o[]; };
vec4 k = k0;
#define R4(i) STEP(i) STEP(i + 1) STEP(i + 2) STEP(i + 3)
#define R16(i) R4(i) R4(i + 4) R4(i + 8) R4(i + 12)
#define STEP(i) if (which >= i) { if (which == i) return float(i); }
float inner(int which) { R16(20) R4(36) return -1.0; }
float outer(int which) { R16(0) R4(16) return inner(which); }
void main() {
  o[0] = k.x*k.y*k.z + k.w*k.z*k.x + k.z*k.x*k.x;
  o[1] = outer(n[0]); o[2] = outer(n[1]); o[3] = outer(n[2]);
}

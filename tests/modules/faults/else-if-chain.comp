#version 450
// SPIR-V nests each `else if` one level deeper. lavapipe cannot run a chain this long.
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer I { vec4 k0; int n[]; };
layout(binding = 1) buffer O { float o[]; };
vec4 k = k0;
#define R4(i) STEP(i) STEP(i + 1) STEP(i + 2) STEP(i + 3)
#define R16(i) R4(i) R4(i + 4) R4(i + 8) R4(i + 12)
#define R64(i) R16(i) R16(i + 16) R16(i + 32) R16(i + 48)
#define R256(i) R64(i) R64(i + 64) R64(i + 128) R64(i + 192)
#define STEP(i) if (which == i) o[1] = float(i); else
void main() {
  o[0] = k.x*k.y*k.z + k.w*k.z*k.x + k.z*k.x*k.x;
  int which = n[0];
  R256(0) R16(256) o[1] = -1.0;
}

#version 450
// The function in the continue construct has blocks that are never reached.
// must: rewrite
// in: 1 2 3 4 6u
// want: 0=21 1=4 2=2
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer I { vec4 k0; int n[]; };
layout(binding = 1) buffer O { float o[]; };
vec4 k = k0;
int next(int i) {
  for (;;) {
    switch (i & 1) {
      case 0: return i + 1;
      default: if (k.y > 0.0) return i + 2; else return i + 3;
    }
  }
}
void main() {
  o[0] = k.x*k.y*k.z + k.w*k.z*k.x + k.z*k.x*k.x;
  for (int i = 0; i < n[0]; i = next(i)) {
    if (k.x > 0.0) { o[1] += 1.0; if (i > 2) continue; }
    o[2] += 1.0;
  }
}

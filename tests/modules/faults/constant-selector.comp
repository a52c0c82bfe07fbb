#version 450
// Inlining makes the selectors constants. One of the chosen cases falls through.
// must: rewrite
// in: 1 2 3 4
// want: 0=21 1=2 2=9 3=6 4=5
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer I { vec4 k0; int n[]; };
layout(binding = 1) buffer O { float o[]; };
vec4 k = k0;
float pick(int which) {
  float x = k.y;
  switch (which) {
    case -1: if (k.x > 0.0) break; x = 9.0; break;
    case 1: x += k.z;
    case 2: x += k.w; break;
    default: return 5.0;
  }
  return x;
}
void main() {
  o[0] = k.x*k.y*k.z + k.w*k.z*k.x + k.z*k.x*k.x;
  o[1] = pick(-1); o[2] = pick(1); o[3] = pick(2); o[4] = pick(7);
}

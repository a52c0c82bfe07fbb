#version 450
// The continue construct of this loop never branches back.
// must: rewrite
// in: 1 2 3 4
// want: 0=21 1=2 2=0
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer I { vec4 k0; int n[]; };
layout(binding = 1) buffer O { float o[]; };
vec4 k = k0;
void main() {
  o[0] = k.x*k.y*k.z + k.w*k.z*k.x + k.z*k.x*k.x;
  float x = 1.0;
  do {
    if (k.x > 0.0) { x = 2.0; if (k.y > 0.0) continue; x = 3.0; }
    o[2] = x;
  } while (false);
  o[1] = x;
}

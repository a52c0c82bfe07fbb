#version 450
// The code after the loops is dead once the argument is known.
// must: rewrite
// in: 1 2 3 4 2u
// want: 0=21 1=3
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer I { vec4 k0; int n[]; };
layout(binding = 1) buffer O { float o[]; };
vec4 k = k0;
float find(bool gives_up) {
  float last;
  for (int i = 0; ; i++) {
    for (int j = 0; j < n[0]; j++) if (i + j > 3) return float(i);
    if (gives_up) { last = o[i]; break; }
  }
  return last;
}
void main() {
  o[0] = k.x*k.y*k.z + k.w*k.z*k.x + k.z*k.x*k.x;
  o[1] = find(false);
}

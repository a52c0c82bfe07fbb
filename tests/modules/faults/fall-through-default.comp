#version 450
// Cases fall into the default and out of it.
// must: rewrite
// in: 1 2 3 4 0u 1u 2u 3u 4u
// want: 0=21 1=12 2=14 3=16 4=8 5=15
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer I { vec4 k0; int n[]; };
layout(binding = 1) buffer O { float o[]; };
vec4 k = k0;
void main() {
  o[0] = k.x*k.y*k.z + k.w*k.z*k.x + k.z*k.x*k.x;
  for (int i = 0; i < 5; i++) {
    float sum = 0.0;
    switch (n[i]) {
      case 4: sum += 1.0;
      case 1: sum += 2.0;
      default: sum += 4.0;
      case 3: sum += 8.0; break;
      case 2: sum += 16.0;
    }
    o[1 + i] = sum;
  }
}

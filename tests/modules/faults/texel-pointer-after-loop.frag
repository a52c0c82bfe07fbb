#version 450
// A texel pointer is defined in a loop and used after it.
// must: rewrite
// prepare: -O
layout(location = 0) in vec4 k;
layout(location = 0) out vec4 o;
layout(binding = 0, r32ui) uniform uimage2D counts;
void main() {
  o = vec4(k.x*k.y*k.z + k.w*k.z*k.x + k.z*k.x*k.x);
  ivec2 at = ivec2(k.xy);
  while (imageAtomicAdd(counts, at, 1u) > 3u) at.x++;
  imageAtomicMax(counts, at, 7u);
}

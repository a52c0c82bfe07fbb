#version 450
// An image, a sampler and their indices are defined in a loop and used after it.
// must: rewrite
// prepare: -O
layout(location = 0) in vec4 k;
layout(location = 0) out vec4 o;
layout(binding = 0) uniform texture2D images[4];
layout(binding = 1) uniform sampler point;
vec4 tap(texture2D image, sampler how, vec2 at) {
  if (at.x < 0.0) return vec4(0.0);
  return textureLod(sampler2D(image, how), at, 0.0);
}
void main() {
  o = vec4(k.x*k.y*k.z + k.w*k.z*k.x + k.z*k.x*k.x);
  int i = 0;
  for (;; i++) {
    if (k.x > float(i)) return;
    if (tap(images[i & 3], point, k.xy).x > 0.5) break;
  }
  o += tap(images[i & 3], point, k.zw);
}

#version 450
// The discard is inside a loop and a switch of the continue construct.
// must: rewrite
// glslang: --target-env vulkan1.3
// has: OpTerminateInvocation
layout(location = 0) in vec4 k;
layout(location = 0) out vec4 o;
bool advance(inout float x) {
  for (int j = 0; j < int(k.w); j++) {
    switch (j) { case 3: discard; case 4: x += 1.0; break; default: if (x > 9.0) discard; }
  }
  return x < k.z;
}
void main() {
  o = vec4(k.x*k.y*k.z + k.w*k.z*k.x + k.z*k.x*k.x);
  float x = k.x;
  do {
    if (x > 1.0) { o.x += x; if (k.y > x) continue; }
    o.y += x;
  } while (advance(x));
}

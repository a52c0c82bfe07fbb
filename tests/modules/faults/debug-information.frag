#version 450
// Lines and scopes survive calls, early returns and switches.
// must: rewrite
// glslang: -g
// has: OpLine
layout(location = 0) in vec4 k;
layout(location = 0) out vec4 o;
float shade(int i) {
  switch (i) { case 0: return k.x; case 1: if (k.y > 0.0) discard; default: break; }
  return k.z;
}
void main() {
  o = vec4(k.x*k.y*k.z + k.w*k.z*k.x + k.z*k.x*k.x);
  for (int i = 0; i < int(k.w); i++) o.x += shade(i);
}

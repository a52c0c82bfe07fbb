#version 450
// No path through the continue construct reaches its end.
// must: rewrite
// has: OpKill
layout(location = 0) in vec4 k;
layout(location = 0) out vec4 o;
int stop(int i) { if (i >= 0) discard; else discard; return i; }
void main() {
  o = vec4(k.x*k.y*k.z + k.w*k.z*k.x + k.z*k.x*k.x);
  for (int i = 0; i < int(k.z); i = stop(i)) {
    if (k.x > 1.0) { o.x += 1.0; if (k.y > 1.0) continue; }
    if (k.w > 1.0) break;
  }
}

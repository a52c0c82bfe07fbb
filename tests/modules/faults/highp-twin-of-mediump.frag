#version 310 es
// The same operations at two precisions are not common subexpressions.
// has: (?s)(OpFMul[^\n]*mediump.*){2}
// has: (?s)(OpFMul[^;\n]*\n.*){2}
// flags: --float fast
// must: rewrite
precision highp float;
layout(location=0) in highp vec4 p;
layout(location=1) in highp vec4 q;
layout(location=0) out highp float big;
layout(location=2) out highp float gain;
layout(location=1) out mediump float small;
void main() {
  mediump vec4 k = p;
  small = k.x*k.y*k.z + k.w*k.z*k.x + k.z*k.x*k.x;
  big = p.x*p.y*p.z + p.w*p.z*p.x + p.z*p.x*p.x;
  gain = q.x*q.y*q.z + q.w*q.z*q.x + q.z*q.x*q.x + q.z*q.w*q.x*q.y + q.x*3.0*q.z;
}

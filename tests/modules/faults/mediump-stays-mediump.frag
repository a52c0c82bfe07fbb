#version 310 es
// Mediump work stays mediump, through a branch and where highp work feeds it or reads it.
// lacks: OpPhi %float [^;\n]*\n
// has: (?s)(OpFMul[^\n]*mediump.*){2}
// has: OpFMul %float %\w+ %float_100000\n
// flags: --float fast
// must: rewrite
precision highp float;
layout(location=0) in mediump vec4 m;
layout(location=1) in highp float depth;
layout(location=0) out highp float big;
layout(location=1) out mediump float small;
void main() {
  mediump vec4 k = m;
  k.w = depth * depth;
  mediump float sum = k.x*k.y*k.z + k.w*k.z*k.x + k.z*k.x*k.x;
  if (depth > 0.5) sum = sqrt(sum);
  small = sum;
  highp float wide = sum;
  big = wide * 100000.0;
}

#version 310 es
// Arithmetic on highp values must not become RelaxedPrecision.
// lacks: [NF]Min.*mediump
// must: rewrite
precision highp float;
layout(location=0) in highp vec4 p;
layout(location=1) in mediump vec4 k;
layout(location=0) out highp vec4 o;
layout(location=1) out mediump float c;
void main() {
  o.x = p.x < 5000.0 ? p.x : 5000.0;          // highp only
  o.y = (p.y < p.w || p.z < p.w) ? 1.0 : 0.0; // highp only
  o.zw = vec2(0);
  c = k.x*k.y*k.z + k.w*k.z*k.x + k.z*k.x*k.x;
}

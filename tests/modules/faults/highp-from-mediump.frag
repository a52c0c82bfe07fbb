#version 310 es
// The highp product must not be made from the mediump one.
// has: (?s)(OpFMul.*){3}
precision highp float;
layout(location=0) in mediump vec2 m;
layout(location=1) in highp float scale;
layout(location=0) out highp float big;
layout(location=1) out mediump float small;
void main() {
  small = m.x * m.y;
  big = m.x * scale * m.y;   // both products are highp
}

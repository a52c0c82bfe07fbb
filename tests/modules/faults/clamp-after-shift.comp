#version 450
// A shift by 32 or more gives any value, so either the clamp stays or the shift is masked.
// has: (?s)OpShiftRightLogical.*UMin|OpBitwiseAnd %uint %\w+ %uint_31
// must: rewrite
layout(local_size_x=1) in;
layout(binding=0) readonly buffer I { vec4 k0; uint x, n; };
layout(binding=1) buffer O { float c; uint a; };
void main() {
  vec4 k = k0;
  uint shifted = (x & 255u) >> n;
  if (k.x > 0.0) a = min(shifted, 255u);
  c = k.x*k.y*k.z + k.w*k.z*k.x + k.z*k.x*k.x;
}

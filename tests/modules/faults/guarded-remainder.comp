#version 450
// Nothing that can be undefined leaves its guard, even if both arms set the variable.
// has: (?s)OpBranchConditional.*OpUMod.*OpBranchConditional.*OpConvertFToS.*OpBranchConditional.*OpBitFieldUExtract
// must: rewrite
layout(local_size_x=1) in;
layout(binding=0) readonly buffer I { vec4 k0; uint x0, n0; };
layout(binding=1) buffer O { float c; uint a; int b; uint d; };
void main() {
  vec4 k = k0; uint x = x0, n = n0, r = 0u, field = 0u; int i = 0;
  if (n != 0u) r = x % n;
  if (abs(k.x) < 1e9) i = int(k.x);
  if (n < 28u) field = bitfieldExtract(x, int(n), 4);
  a = r; b = i; d = field;
  c = k.x*k.y*k.z + k.w*k.z*k.x + k.z*k.x*k.x;
}

#version 450
// A uniform that has been read already is safe to read again, so this `if` becomes a select.
// lacks: OpBranchConditional
// must: rewrite
layout(location=0) in vec4 k;
layout(location=0) out float c;
layout(binding=0) uniform L { float bias; };
void main() {
  c = k.x*k.y*k.z + k.w*k.z*k.x + k.z*k.x*k.x + bias;
  if (k.y > 0.0) c *= bias;
}

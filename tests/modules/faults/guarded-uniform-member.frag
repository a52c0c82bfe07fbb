#version 450
// The bound range of a uniform buffer may end before a member that the shader does not read.
// has: (?s)OpBranchConditional.*OpAccessChain %_ptr_Uniform
// must: rewrite
layout(location=0) in vec4 k;
layout(location=0) out float c;
layout(push_constant) uniform P { uint count; };
layout(binding=0) uniform L { vec4 lights[64]; };
void main() {
  c = k.x*k.y*k.z + k.w*k.z*k.x + k.z*k.x*k.x;
  if (count > 63u) c += lights[63].x;
}

#version 450
// P * (V * p) takes 32 operations, and (P * V) * p takes 80.
// lacks: (?s)OpMatrixTimesMatrix|(?:(?:OpFMul|Fma).*){33}
// must: rewrite
layout(binding=0) uniform U { mat4 P; mat4 V; };
layout(location=0) in vec4 p; layout(location=0) out vec4 o;
void main(){ o = P * V * p; }

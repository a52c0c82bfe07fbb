// The buffers of run.c. The inputs lie between 0.25 and 2.
layout(std430, binding = 0) readonly buffer Inputs { vec4 inputs[]; };
layout(std430, binding = 1) writeonly buffer Outputs { vec4 outputs[]; };

// It factors in a way that Mesa does not find, so there is something to rewrite.
float gain(float x, vec3 k) { return x * k.x * k.y + k.z * k.y * x + k.y * x * x; }

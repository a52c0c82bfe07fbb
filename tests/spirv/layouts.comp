#version 450
#extension GL_EXT_scalar_block_layout : require
// Uniform work on every kind of member. LAYOUT is std140, std430 or scalar.
layout(local_size_x = 64, local_size_y_id = 6) in;
layout(constant_id = 4) const int TAPS = 3;
layout(constant_id = 5) const bool SHARPEN = false;
const int WIDTH = 2 * TAPS + 1;

struct Part { vec3 axis; float weights[3]; };
layout(binding = 0) readonly buffer In { float x[]; };
layout(binding = 1) writeonly buffer Out { float y[]; };
layout(binding = 2, LAYOUT) uniform Uniforms {
    float scale;
    vec3 offset;
    layout(row_major) mat3x2 rows[2];
    mat3 columns;
    Part parts[2];
    uint count;
    uint divisor;
};
layout(push_constant) uniform Push { layout(offset = 16) vec2 gain; int shift; } push;

void main() {
    uint i = gl_LocalInvocationIndex, at = 16 * i;
    vec3 p = vec3(x[i], x[i + 64], x[i + 128]);
    vec2 q = rows[1] * (columns * p);
    y[at] = q.x;
    y[at + 1] = q.y;
    y[at + 2] = dot(normalize(parts[1].axis + offset), p) * scale * push.gain.y;
    y[at + 3] = p.x / (parts[0].weights[2] + parts[1].weights[1]);
    y[at + 4] = smoothstep(0.1 * scale, 2.5 + offset.z, p.y);
    uint none = divisor >> 31;
    y[at + 5] = none != 0u ? float(count / none) : float((count / (divisor >> 20) + i) & 255u);
    y[at + 6] = float((push.shift >> 22) * 3 + int(i));
    float sum = 0.0;
    for (int tap = 0; tap < WIDTH; tap++)
        sum += x[i + tap] * exp2(-scale * float(tap));
    y[at + 7] = SHARPEN ? sqrt(sum) : sum;
    y[at + 8] = fract(sin(scale * 12.9898 + offset.x * 78.233) * 43758.5453);
}

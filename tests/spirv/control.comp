#version 450
#extension GL_GOOGLE_include_directive : require
#include "buffers.glsl"
layout(local_size_x = 64) in;

struct Light { vec3 colour; float reach[2]; };
float calls = 0.0;
shared float neighbours[64];

float early(float x, vec3 k) {
    calls += 1.0;
    if (x < 0.5) return gain(x, k);
    if (x < 1.0) {
        if (k.x > 1.0) return k.y;
        x += gain(k.z, k);
    }
    return x * 0.5;
}

float search(vec4 v, out int steps) {
    for (steps = 0; steps < 9; steps++) {
        for (int j = 0; j < steps; j++) {
            if (v[j & 3] > 1.75) return gain(v.x, v.yzw);
            if (v[j & 3] < 0.5) continue;
            v.w += 0.0625;
        }
        if (v.y < 0.375) break;
    }
    return v.w;
}

float choose(int which, inout vec3 k) {
    float sum = 0.0;
    switch (which) {
    case 0: sum += gain(k.x, k);
    case 1:
    case 2: sum += k.y; break;
    case 3: return gain(k.z, k.zyx);
    default: k = k.yzx;
    case 5: if (k.x > 1.0) break; sum -= k.z;
    }
    return sum;
}

void main() {
    uint id = gl_LocalInvocationIndex;
    vec4 a = inputs[id], b = inputs[64u + id];
    int steps;
    vec3 k = b.xyz;
    outputs[4u * id] = vec4(early(a.x, k) + early(a.y, k.zxy), search(a, steps), choose(int(id % 7u), k), k.x + calls);

    Light lights[3];
    for (int i = 0; i < 3; i++) lights[i] = Light(a.xyz * float(i + 1), float[](b[i], gain(b.w, a.xyz)));
    float table[4] = float[](a.x, gain(a.y, k), a.z, a.w);
    table[id & 3u] += 1.0;
    float x = a.x, y = b.x;
    int turns = 0;
    do {
        float swapped = x;
        x = y;
        y = swapped + 0.125;
        if (x > 1.5) { if (y > 1.0) continue; y += 0.25; }
        y += 0.01 * gain(a.z, k);
    } while (++turns < steps);
    outputs[4u * id + 1u] = vec4(lights[2].colour.y + lights[1].reach[1], table[(id >> 2) & 3u], x, y);

    mat3 m = mat3(a.xyz, b.xyz, k);
    vec3 n = normalize(transpose(m) * a.yzw + b.yzw * m);
    outputs[4u * id + 2u] = vec4(reflect(n, cross(a.xyz, k)) + (m * outerProduct(n, k))[1], smoothstep(0.1, 4.0, distance(a, b)));

    neighbours[id] = gain(a.w, b.xyz);
    barrier();
    if (a.x > 1.9) return;
    outputs[4u * id + 3u] = mix(vec4(neighbours[id ^ 1u]), vec4(atan(a.x, b.x), pow(a.y, b.y), exp(a.z), step(a.w, b.w)), 0.25);
}

#version 450
// lacks: OpLoopMerge
// Four turns, no loads or stores. Right: no loop is left. Result 30.
// in: 1
// want: 0=30
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer In { float v[]; };
layout(binding = 1) buffer Out { float o[]; };
vec3 v3(int i) { return vec3(v[i], v[i + 1], v[i + 2]); }
// Easily improved arithmetic, so that the entry point is rewritten.
float filler(vec3 n, vec3 l) { float d = sqrt(l.x * l.x + l.y * l.y + l.z * l.z); return n.x * (l.x / d) + n.y * (l.y / d) + n.z * (l.z / d); }

void main() {
    o[100] = filler(v3(32), v3(35));
    float s = 0.0, a = v[0];
    for (int i = 1; i <= 4; i++) { float x = a * float(i); s += x * x; }
    o[0] = s;
}

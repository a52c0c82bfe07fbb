#version 450
// Dynamic and constant indices alternate in a local struct of mixed types.
// must: rewrite
// in: 1 2 3 4 1u 0u
// want: 0=21 1=14 2=9
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer I { vec4 k0; int n[]; };
layout(binding = 1) buffer O { float o[]; };
vec4 k = k0;
struct Part { bool on; ivec2 at; mat2 m; };
struct Scene { uint id; Part parts[2]; };
void bump(inout Part part) { part.on = true; part.at += 10; }
void main() {
  o[0] = k.x*k.y*k.z + k.w*k.z*k.x + k.z*k.x*k.x;
  Scene s = Scene(7u, Part[2](Part(true, ivec2(1, 2), mat2(k)), Part(false, ivec2(3, 4), mat2(k.wzyx))));
  bump(s.parts[n[0]]);
  s.parts[n[1]].m[n[0]].x = 9.0;
  o[1] = float(s.parts[1].at[n[0]]);
  o[2] = s.parts[n[0]].on ? s.parts[0].m[1][n[1]] : 0.0;
}

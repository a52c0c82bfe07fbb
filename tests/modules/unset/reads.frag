#version 450
// Each of these variables is read before it is set, for some inputs or for all.
// warns: `never`
// warns: `oneArm`
// warns: `accumulator`
// warns: `inRareBranch`
// warns: `withoutDefault`
// warns: `onlyInLoop`
// warns: `outParameter`
// warns: `global`
// warns: `indexed`
// warns: `lastLane`
// warns: `afterTexel`
// warns: `condition`
// warns: `color`
layout(location = 0) in vec4 p;
layout(location = 0) out vec4 color;
layout(binding = 0) uniform Settings { int mode; int count; float level; } u;
layout(binding = 1) uniform sampler2D image;
float global;
void setIfPositive(float x, out float outParameter) { if (x > 0.5) outParameter = x; }
void main() {
    float never, oneArm, accumulator, withoutDefault, onlyInLoop, result, indexed[4], afterTexel;
    float sum = never * p.x + global + indexed[u.mode & 3];
    if (p.x > 0.5) oneArm = 1.0;
    if (atan(p.y, p.x) > 0.0) sum = sin(sum);
    for (int i = 0; i < 100; i++) accumulator += sin(p.y * float(i));
    if (u.mode == 12345) { float inRareBranch; sum *= inRareBranch; }
    switch (u.mode) { case 0: withoutDefault = p.x; break; case 1: withoutDefault = p.y; }
    for (int i = 0; i < u.count; i++) onlyInLoop = p.z * float(i);
    setIfPositive(p.w, result);
    if (texture(image, p.xy).a > 0.5) afterTexel = p.z;
    vec3 lastLane;
    lastLane.xy = p.xy;
    bool condition;
    if (condition) sum = cos(sum);
    color += vec4(lastLane, sum + oneArm + accumulator + withoutDefault + onlyInLoop + result + afterTexel);
}

#version 450
// No variable is read before it is set, although some paths of the control-flow graph say so.
layout(location = 0) in vec4 p;
layout(location = 0) out vec4 color;
layout(binding = 0) uniform Settings { int mode; int count; float level; } u;
layout(binding = 1) uniform sampler2D image;
struct Hit { float distance; vec3 normal; };
bool intersect(vec3 ray, out Hit hit) {
    if (ray.z <= 0.25) return false;
    hit = Hit(1.0 / ray.z, ray.yxz);
    return true;
}
void main() {
    float sum = 0.0, sameTest, opaqueTest, texelTest, exhaustive, previous, inLoop, t, unused, table[40];
    if (p.x > 0.5) sameTest = p.y;
    if (asin(p.x) > 0.5) opaqueTest = p.z;
    if (texture(image, p.xy).r > 0.5) texelTest = p.z;
    if (!(p.x <= 0.5)) sum += sameTest;
    if (asin(p.x) > 0.5) sum += opaqueTest;
    if (texture(image, p.xy).r > 0.75) sum += texelTest;
    switch (u.mode & 1) { case 0: exhaustive = p.x; break; case 1: exhaustive = p.y; }
    for (int i = 0; i < u.count; i++) { if (i > 0) sum += previous; previous = sin(sum); }
    for (int i = 0; i <= abs(u.count); i++) inLoop = p.z * float(i);
    for (int i = 0; i < 40; i++) table[i] = p.w * float(i);
    Hit hit;
    if (intersect(p.xyz, hit)) sum += hit.distance * hit.normal.x;
    bool found = p.w > u.level;
    if (found) t = p.x;
    if (found && t > 0.5) sum += found ? t : 2.0;
    float dead = unused * 2.0;
    vec4 partly;
    partly.xy = p.zw;
    color.rgb = vec3((partly * 2.0).xy, sum + exhaustive + inLoop + table[u.mode & 31]);
}

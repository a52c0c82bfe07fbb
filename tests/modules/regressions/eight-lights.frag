#version 450
// Mesa unrolls this loop over 8 lights, and then has no register to spare.
struct L { vec4 position, colour; };
layout(binding = 0) uniform U { L lights[8]; vec4 specular; };
layout(binding = 1) uniform sampler2D t;
layout(location = 0) in vec3 position; layout(location = 1) in vec3 normal; layout(location = 2) in vec2 uv;
layout(location = 0) out vec4 c;
void main() {
    vec3 n = normalize(normal), v = normalize(position), albedo = texture(t, uv).rgb, diffuse = vec3(0), gloss = vec3(0);
    for (int i = 0; i < 8; i++) {
        vec3 l = position - lights[i].position.xyz; float d = length(l); l = normalize(l);
        float fade = lights[i].position.w / (lights[i].position.w + d);
        diffuse += max(dot(n, l), 0.0) * fade * lights[i].colour.rgb * albedo;
        gloss += pow(max(dot(n, normalize(l + v)), 0.0), specular.w) * fade * lights[i].colour.rgb * specular.rgb;
    }
    c = vec4(diffuse + gloss, 1);
}

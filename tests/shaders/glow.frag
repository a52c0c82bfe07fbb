#version 450
// A few taps of a texture, tinted. glow.nir is Mesa's final form of it, for Tiger Lake.
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;
layout(binding = 0) uniform sampler2D image;
layout(binding = 1) uniform Glow { vec4 tint; float radius; int taps; };

void main() {
    vec3 sum = vec3(0.0);
    for (int i = 0; i < taps; i++) {
        sum += texture(image, uv + vec2(float(i) * radius, 0.0)).rgb;
    }
    float fade = 1.0 - length(uv - 0.5);
    if (fade + tint.a < 0.0) discard;
    colour = vec4(sum * tint.rgb * fade * tint.a, 1.0);
}

#version 450
// Six texture reads. Issuing one of them later costs more than the arithmetic can gain.
layout(binding = 0) uniform U { vec4 light, colour; };
layout(binding = 1) uniform sampler2D control; layout(binding = 2) uniform sampler2D s0; layout(binding = 3) uniform sampler2D s1;
layout(binding = 4) uniform sampler2D s2; layout(binding = 5) uniform sampler2D s3; layout(binding = 6) uniform sampler2D shadow;
layout(location = 0) in vec4 uv0; layout(location = 1) in vec4 uv1; layout(location = 2) in vec2 uv2;
layout(location = 3) in vec3 n; layout(location = 4) in vec3 ambient; layout(location = 5) in vec4 screen;
layout(location = 0) out vec4 c;
void main() {
    vec4 w = texture(control, uv0.xy);
    vec3 albedo = w.x * texture(s0, uv0.zw).rgb + w.y * texture(s1, uv1.xy).rgb + w.z * texture(s2, uv1.zw).rgb + w.w * texture(s3, uv2).rgb;
    c = vec4(albedo * ambient + albedo * colour.rgb * (max(0.0, dot(n, light.xyz)) * textureProj(shadow, screen).x * 2.0), 1);
}

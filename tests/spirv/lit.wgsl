struct Light { direction: vec3f, intensity: f32, color: vec3f, range: f32 }
struct Scene { lights: array<Light, 2>, exposure: f32, gamma: f32, fog: f32, mode: u32 }

@group(0) @binding(0) var<uniform> scene: Scene;
@group(0) @binding(1) var albedo: texture_2d<f32>;
@group(0) @binding(2) var bilinear: sampler;

@fragment
fn main(@location(0) normal: vec3f, @location(1) uv: vec2f) -> @location(0) vec4f {
    let light = scene.lights[0];
    let lambert = max(dot(normal, normalize(light.direction)), 0.0);
    var color = textureSample(albedo, bilinear, uv).rgb * lambert * light.color * light.intensity;
    if scene.mode == 1u {
        color = pow(color * exp2(scene.exposure), vec3(1.0 / scene.gamma));
    }
    return vec4(color, 1.0);
}

#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_EXT_debug_printf : require
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#include "buffers.glsl"

layout(constant_id = 3) const float exposure = 1.5;
layout(constant_id = 4) const int taps = 4;
layout(buffer_reference, std430) buffer Link { vec4 value; f16vec2 packed; };
layout(push_constant) uniform Push { Link first, second; dvec2 wide; };
layout(binding = 2) uniform texture2D images[];
layout(binding = 3) uniform sampler nearest;
layout(location = 0) in mediump vec4 uv;
layout(location = 1) flat in int which;
layout(location = 0) out vec4 colour;

vec2 bend(vec2 p) {
    if (p.x > 0.5) return p * inversesqrt(gain(p.y, uv.xyz));
    return p;
}

void main() {
    if (uv.w < 0.0) discard;
    Link link = which > 0 ? first : second;
    colour = texture(nonuniformEXT(sampler2D(images[which], nearest)), bend(uv.xy));
    float weights[taps];
    for (int i = 0; i < taps; i++) weights[i] = gain(float(i), uv.yzw);
    float whole, slope = dFdx(gain(exposure, uv.xyz));
    colour.rgb *= subgroupAdd(weights[which]) + slope + modf(uv.z, whole) + whole;
    colour += link.value * float(wide.x * wide.y + wide.x) + vec2(link.packed).xyxy;
    debugPrintfEXT("slope %f", slope);
}

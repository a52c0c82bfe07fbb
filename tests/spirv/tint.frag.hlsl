Texture2D image : register(t0);
SamplerState linear_filter : register(s1);
cbuffer Tint : register(b2) { float4 k; };

float4 main(float2 uv : TEXCOORD0) : SV_Target {
    float4 texel = image.Sample(linear_filter, uv);
    return texel * k.x * k.y + k.z * k.y * texel + k.y * texel * k.w;
}

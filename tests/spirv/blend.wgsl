@group(0) @binding(0) var<storage, read> inputs: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> outputs: array<vec4f>;

fn gain(x: vec4f, k: vec3f) -> vec4f {
    if x.x > 1.5 { return x; }
    return x * k.x * k.y + k.z * k.y * x + k.y * x * x;
}

@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) id: u32) {
    var sum = vec4f();
    var i = 0u;
    loop {
        let next = inputs[64u + id + i];
        if next.w < 0.5 { continue; }
        sum += gain(inputs[id], next.xyz);
        continuing {
            i++;
            break if i > id % 4u || next.x > 1.9;
        }
    }
    outputs[4u * id] = sum;
}

@fragment
fn shade(@location(0) uv: vec4f) -> @location(0) vec4f {
    return gain(uv, inputs[0].xyz);
}

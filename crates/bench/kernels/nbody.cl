#define GROUP 256

// A body is its position and its mass.
kernel void forces(global const float4 *bodies, global float4 *result) {
    local float4 tile[GROUP];
    float3 here = bodies[get_global_id(0)].xyz, force = 0.0f;
    for (uint start = 0; start < get_global_size(0); start += GROUP) {
        tile[get_local_id(0)] = bodies[start + get_local_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = 0; i < GROUP; i++) {
            float3 way = tile[i].xyz - here;
            float nearness = rsqrt(dot(way, way) + 0.01f);
            force += way * (tile[i].w * nearness * nearness * nearness);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    result[get_global_id(0)] = (float4)(force, 0.0f);
}

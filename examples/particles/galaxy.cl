// A spiral galaxy. Every star follows an ellipse, and each ellipse is turned a little further than the one inside
// it. Stars crowd where neighbouring ellipses come close, and those places are the arms.

typedef struct {
    float radius, phase, turn, height;
    // How far the pointer has pushed the star from its orbit, and how fast that changes.
    float2 offset, velocity;
} Star;

typedef struct {
    float x, y, size;
    uchar4 colour;
} Vertex;

// From 0 to 1.
float random(uint *state) {
    uint x = *state += 0x9e3779b9;
    x = (x ^ x >> 16) * 0x85ebca6b;
    x = (x ^ x >> 13) * 0xc2b2ae35;
    return (x >> 8) / 16777216.0f;
}

// From -1.5 to 1.5, and mostly near 0.
float bell(uint *state) {
    return random(state) + random(state) + random(state) - 1.5f;
}

float2 turned(float2 point, float angle) {
    float c = native_cos(angle), s = native_sin(angle);
    return (float2)(c * point.x - s * point.y, s * point.x + c * point.y);
}

kernel void scatter(global Star *stars, global Vertex *vertices) {
    uint i = get_global_id(0), state = i * 0x632be5ab;
    float radius = -0.27f * log(max(random(&state) * random(&state), 1e-6f));
    float phase = 2 * M_PI_F * random(&state);
    float turn = 5.8f * radius + 0.3f * bell(&state);
    float height = bell(&state) * (0.02f + 0.12f * exp(-radius * radius * 30));
    stars[i] = (Star){radius, phase, turn, height, (float2)0, (float2)0};

    // Old yellow stars in the middle, young blue ones outside, and a few pink clouds.
    float3 colour = mix((float3)(0.95f, 0.55f, 0.25f), (float3)(0.22f, 0.42f, 1.0f), smoothstep(0.1f, 0.65f, radius));
    float kind = random(&state);
    if (kind < 0.08f && radius > 0.3f)
        colour = (float3)(1.0f, 0.25f, 0.6f);
    bool giant = i < 500;
    colour = giant ? mix(colour, 1.0f, 0.6f) : colour * (0.25f + 0.5f * random(&state));
    vertices[i].size = giant ? 2 : 1;
    vertices[i].colour = convert_uchar4_sat((float4)(colour, 1) * 255);
}

kernel void advance(global Star *stars, global Vertex *vertices, float time, float step, float2 pointer) {
    size_t i = get_global_id(0);
    Star star = stars[i];
    star.phase += step * 0.22f / (star.radius + 0.15f);
    star.phase -= star.phase > M_PI_F ? 2 * M_PI_F : 0;

    float2 orbit = star.radius * (float2)(1.35f * native_cos(star.phase), 1.02f * native_sin(star.phase));
    orbit = turned(orbit, star.turn + 0.03f * time);
    // The disc is seen from above, at a slant.
    float2 place = turned((float2)(orbit.x, 0.55f * orbit.y + 0.8f * star.height), 0.3f) + star.offset;

    float2 away = place - pointer;
    float squared = dot(away, away) + 1e-6f;
    float2 push = away * rsqrt(squared) * 12 * native_exp(-30 * squared);
    star.velocity += step * (push - 10 * star.offset - 5 * star.velocity);
    star.offset += step * star.velocity;

    stars[i] = star;
    vertices[i].x = place.x;
    vertices[i].y = place.y;
}

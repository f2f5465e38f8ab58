#version 330
// Glossy balls that circle a mirror ball, on a tiled floor at dusk. Ray traced, with two reflections.

uniform float time, aspect;
in vec2 place;
out vec4 pixel;

const int BALLS = 7;
const float FAR = 1e4;
const vec3 SUN = normalize(vec3(-0.6, 0.65, -0.45));

// The centre and the radius. Ball 0 is the mirror.
vec4 ball(int index) {
    float angle = 0.4 * time + 6.2832 * float(index) / float(BALLS - 1);
    float hop = 0.7 * abs(sin(1.5 * time + 2.0 * float(index)));
    return index == 0 ? vec4(0, 1.1, 0, 1.1) : vec4(2.5 * cos(angle), 0.55 + hop, 2.5 * sin(angle), 0.55);
}

// How far a ray goes before it meets the ball.
float reach(vec3 origin, vec3 ray, vec4 ball) {
    vec3 way = ball.xyz - origin;
    float along = dot(way, ray), inside = ball.w * ball.w - dot(way, way) + along * along;
    return along > 0.0 && inside > 0.0 ? along - sqrt(inside) : FAR;
}

vec3 sky(vec3 ray) {
    float up = max(ray.y, 0.0);
    return mix(mix(vec3(1.0, 0.5, 0.25), vec3(0.3, 0.2, 0.5), min(6.0 * up, 1.0)), vec3(0.05, 0.15, 0.5), up);
}

// From 0 to 1. The tiles' edges blur with distance, so that they do not shimmer.
float tiles(vec2 point, float distance) {
    vec2 wave = clamp(sin(3.1416 * point) / (0.002 * distance * distance), -1.0, 1.0);
    return 0.5 + 0.5 * wave.x * wave.y;
}

void main() {
    vec3 origin = vec3(0, 2.3, -6.5), ray = normalize(vec3(place.x * aspect, place.y - 0.58, 2.6));
    vec3 light = vec3(0), share = vec3(1);
    float travelled = 0.0;
    for (int bounce = 0; bounce < 3; bounce++) {
        float nearest = ray.y < 0.0 ? min(-origin.y / ray.y, FAR) : FAR;
        int hit = -1;
        for (int i = 0; i < BALLS; i++) {
            float distance = reach(origin, ray, ball(i));
            hit = distance < nearest ? i : hit;
            nearest = min(distance, nearest);
        }
        if (nearest == FAR) {
            light += share * sky(ray);
            break;
        }
        travelled += nearest;
        origin += nearest * ray;
        vec3 normal = hit < 0 ? vec3(0, 1, 0) : normalize(origin - ball(hit).xyz);
        origin += 1e-3 * normal;

        float sun = max(dot(normal, SUN), 0.0);
        for (int i = 0; i < BALLS; i++)
            sun *= float(reach(origin, SUN, ball(i)) == FAR);
        vec3 paint = hit < 0 ? mix(vec3(0.03, 0.03, 0.08), vec3(0.25, 0.4, 0.55), tiles(origin.xz, travelled))
                             : pow(0.5 + 0.5 * cos(1.047 * float(hit) + vec3(0, 2.1, 4.2)), vec3(2));
        float gloss = hit == 0 ? 0.9 : mix(0.08, 0.8, pow(1.0 - abs(dot(ray, normal)), 5.0));
        float haze = 1.0 - exp(-0.0006 * nearest * nearest);
        light += share * haze * sky(vec3(0));
        share *= 1.0 - haze;

        ray = reflect(ray, normal);
        light += share * ((1.0 - gloss) * paint * (0.2 + sun) + sun * pow(max(dot(ray, SUN), 0.0), 80.0));
        share *= gloss;
    }
    pixel = vec4(sqrt(light), 1);
}

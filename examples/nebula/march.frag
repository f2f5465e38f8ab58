#version 330
// Follows each pixel's ray through the sphere that holds the gas.

uniform sampler3D gas;
uniform float aspect, yaw, pitch, steps;
in vec2 place;
out vec4 pixel;

float hash(vec3 p) {
    p = fract(p * vec3(0.1031, 0.1137, 0.0973));
    p += dot(p, p.yzx + 19.19);
    return fract((p.x + p.y) * p.z);
}

vec3 sky(vec3 ray) {
    vec3 cell = floor(ray * 110.0);
    float star = smoothstep(0.35, 0.0, length(ray * 110.0 - cell - 0.5)) * pow(hash(cell), 50.0);
    return vec3(0.003, 0.003, 0.012) + star * vec3(0.8, 0.85, 1.0);
}

void main() {
    vec3 back = vec3(sin(yaw) * cos(pitch), sin(pitch), cos(yaw) * cos(pitch));
    vec3 right = vec3(cos(yaw), 0.0, -sin(yaw)), eye = 2.4 * back;
    vec3 ray = normalize(place.x * aspect * right + place.y * cross(back, right) - 2.9 * back);

    float middle = -dot(eye, ray), miss = length(eye + middle * ray);
    float reach = sqrt(max(1.0 - miss * miss, 0.0)), stride = 2.0 / steps;
    // Starting each ray a little differently hides the steps.
    float jitter = fract(dot(gl_FragCoord.xy, vec2(0.7549, 0.5698)));
    vec3 light = vec3(0.0);
    float clarity = 1.0;
    for (float along = middle - reach + jitter * stride; along < middle + reach; along += stride) {
        vec4 texel = textureLod(gas, 0.5 + 0.5 * (eye + along * ray), 0.0);
        light += 20.0 * stride * clarity * texel.rgb * texel.rgb;
        clarity *= 1.0 - 7.0 * stride * texel.a;
    }
    pixel = vec4(pow(1.0 - exp(-light - clarity * sky(ray)), vec3(0.7)), 1.0);
}

// As in the window, the light is painted on beforehand, and a photo is draped where it fits.
uniform sampler2D light, cover, nextLight, nextCover, dip, strata, joints, grain;
uniform sampler2D spot, photo, depths;
uniform float blend, draped, strictness, pixel;
uniform bool sides, depthOnly, rough, spotlit;
uniform mat4 toPhoto;
uniform vec3 haze, eye, faces[4];
uniform vec2 sun;
in vec3 point;
flat in int side;
out vec4 colour;

vec4 at(sampler2D grid) {
  float count = float(textureSize(grid, 0).x);
  return texture(grid, (point.xy / SPAN * (count - 1.0) + 0.5) / count);
}

vec3 bed(float z) {
  return texture(strata, vec2((z - BOTTOM) / (TOP - BOTTOM), 0.5), -0.7).rgb;
}

float setback(vec2 cell, float level) {
  float slip = fract(sin(floor(level * 1.6) * 12.9898) * 437.585);
  vec2 turned = mat2(0.062, -0.044, 0.044, 0.062) * cell;
  return 0.72 * texture(joints, 0.0325 * cell).r + 0.28 * texture(joints, turned + slip * vec2(1, 3)).r;
}

// What multiplies level ground: a bush in some squares of it, and the bush's shadow.
vec3 scrub() {
  vec2 square = floor(point.xy / 3.0);
  vec3 dice = fract(sin(vec3(dot(square, vec2(12.9, 78.2))) + vec3(0, 1.7, 4.1)) * vec3(437.5, 281.3, 613.7));
  float thickness = (0.1 + 0.3 * smoothstep(24.0, 33.0, point.z)) * 4.0 * pow(textureLod(grain, square * 0.004, 0.0).r, 2.0);
  if (dice.z > thickness) return vec3(1);
  vec2 away = point.xy - (square + 0.3 + 0.4 * dice.xy) * 3.0;
  float size = 0.2 + 0.22 * fract(dice.x * 7.0), soft = 0.04 + 0.6 * pixel;
  float shadow = length(away + sun * clamp(dot(away, -sun), 0.0, 1.3 * size));
  // It stands up, so it is as tall as it is wide from wherever it is seen.
  vec3 seen = vec3(away, -0.4 * size);
  float crown = length(seen - eye * dot(seen, eye)) / 0.7;
  vec3 tint = mix(vec3(0.62, 0.64, 0.8), vec3(1), smoothstep(-soft, soft, shadow - 0.8 * size));
  vec3 leaves = vec3(0.36, 0.5, 0.42) * (1.0 + 0.3 * dot(away, sun) / size);
  return mix(leaves, tint, smoothstep(-soft, soft, crown - size));
}

vec3 land(float level) {
  vec3 lit = at(light).rgb, soil = at(cover).rgb;
  if (blend > 0.0) {
    lit = mix(lit, at(nextLight).rgb, blend);
    soil = mix(soil, at(nextCover).rgb, blend);
  }
  if (rough) return bed(level) * lit * LIGHT_RANGE + soil;
  // Jointed blocks face the sun or turn from it, and varnish runs down them.
  float back = setback(point.xy, level), reach = 0.06 + 0.5 * pixel;
  float facing = clamp((setback(point.xy + sun * reach, level) - back) / reach, -1.0, 1.0);
  float sunny = smoothstep(0.0, 0.2, lit.r - lit.b);
  float streak = texture(grain, 0.066 * point.xy + 0.0035 * point.z).r - 0.5;
  float grit = texture(grain, 0.12 * point.xy + vec2(0.18, -0.23) * point.z).r - 0.5;
  vec3 cliff = bed(level + 0.25 * grit) * lit * LIGHT_RANGE;
  cliff *= 1.14 - 0.36 * smoothstep(0.45, 0.95, back) + 0.06 + facing * (0.06 + 0.2 * sunny) + 0.25 * grit;
  cliff *= mix(vec3(1), vec3(0.72, 0.66, 0.72), smoothstep(0.05, 0.4, streak));
  float lumps = texture(grain, 0.051 * point.xy).r - texture(grain, 0.051 * (point.xy + 0.15 * sun)).r;
  float dry = smoothstep(-0.02, 0.08, soil.r - soil.b);
  soil *= 1.0 + dry * (0.3 * lumps + 0.3 * grit);
  return cliff + soil * mix(vec3(1), scrub(), dry * (1.0 - smoothstep(0.04, 0.2, lit.r)));
}

void main() {
  if (depthOnly) return;
  float bend = !sides ? 1.0 : clamp((point.z - BOTTOM - 4.0) / 8.0, 0.0, 1.0);
  float level = point.z + at(dip).r * bend;
  vec3 seen = vec3(0);
  if (sides) seen = bed(level) * faces[side];
  else if (draped < 1.0 || strictness > 0.0) seen = land(level);
  seen = mix(seen, HAZE, clamp(dot(haze, vec3(point.xy, 1)), 0.0, THICKEST_HAZE));

  if (draped > 0.0 && !sides) {
    vec3 then = (toPhoto * vec4(point, 1)).xyz * 0.5 + 0.5;
    float hidden = (then.z - texture(depths, then.xy).r) * strictness;
    vec3 taken = texture(photo, vec2(then.x, 1.0 - then.y), -0.6).rgb;
    seen = mix(seen, taken, draped * clamp(2.0 - hidden, 0.0, 1.0));
  }
  if (spotlit && !sides) {
    vec3 fill = vec3(0.75, 0.68, 0.45) * (1.0 - smoothstep(0.27, 0.75, seen.r));
    seen *= mix(vec3(0.54, 0.55, 0.66), vec3(1.04, 1.04, 1) + fill, at(spot).r);
  }
  colour = vec4(seen, 1);
}

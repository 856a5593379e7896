// Each instance is a row of the land, or one of the block's four sides, as a triangle strip.
uniform mat4 toClip;
uniform int last;
uniform bool sides;
uniform float blend;
uniform sampler2D heights, nextHeights;
out vec3 point;
flat out int side;

float heightIn(sampler2D grid, vec2 place) {
  float count = float(textureSize(grid, 0).x);
  return textureLod(grid, (place * (count - 1.0) + 0.5) / count, 0.0).r;
}

void main() {
  int along = gl_VertexID >> 1, second = gl_VertexID & 1;
  ivec2 node = ivec2(along, gl_InstanceID + second);
  side = gl_InstanceID;
  if (sides) {
    int edge = side < 2 ? last : 0;
    node = (side & 1) == 0 ? ivec2(along, edge) : ivec2(edge, along);
  }
  vec2 place = vec2(node) / float(last);
  float z = heightIn(heights, place);
  if (blend > 0.0) z = mix(z, heightIn(nextHeights, place), blend);
  point = vec3(place * SPAN, sides && second == 1 ? BOTTOM : z);
  gl_Position = toClip * vec4(point, 1);
}

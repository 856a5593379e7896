"""The OpenGL renderer's shaders. Like the CPU renderer, they only project, sample and look up."""

from isotop._scene import BOTTOM, SPAN, TOP
from isotop.render._daylight import HAZE, THICKEST_HAZE
from isotop.render._drape import FEATHER_PIXELS
from isotop.render._frame import DEPTH_PIXELS
from isotop.render._shading import DIP_STEPS, LIGHT_RANGE

_COMMON = f"""#version 330 core
const float SPAN = {SPAN:f}, BOTTOM = {BOTTOM:f}, TOP = {TOP:f};
const float DIP_STEPS = {DIP_STEPS:f}, LIGHT_RANGE = {LIGHT_RANGE:f};
uniform vec2 size;
uniform vec3 haze;
uniform mat4 to_pixels, to_photo;
uniform float strength, strictness;
uniform sampler2D heights, light, cover, strata, image, photo, depths;

vec4 clip(vec2 pixel, float depth) {{
    return vec4(pixel / size * vec2(2, -2) + vec2(-1, 1), depth, 1);
}}
vec4 project(vec3 point) {{
    vec4 pixel = to_pixels * vec4(point, 1);
    return clip(pixel.xy, pixel.z);
}}
vec3 on_land(ivec2 node) {{
    vec2 cell = vec2(node) * SPAN / (textureSize(heights, 0).x - 1);
    return vec3(cell, texelFetch(heights, node, 0).r);
}}
vec2 texel(vec2 cell) {{
    float count = textureSize(light, 0).x;
    return (cell / SPAN * (count - 1) + 0.5) / count;
}}
vec3 rock(float z, float dip, float bend) {{
    z += (dip * 255 - 128) / DIP_STEPS * bend;
    return texture(strata, vec2((z - BOTTOM) / (TOP - BOTTOM), 0.5)).rgb / 255;
}}
vec4 seen(vec3 colour, vec3 point) {{
    float mist = clamp(dot(haze, vec3(point.xy, 1)), 0.0, {THICKEST_HAZE:f});
    vec3 then = (to_photo * vec4(point, 1)).xyz;
    vec2 extent = textureSize(photo, 0), inset = min(then.xy, extent - then.xy);
    vec2 coarse = ((then.xy - 0.5) / {DEPTH_PIXELS} + 0.5) / textureSize(depths, 0);
    float share = strength * clamp(min(inset.x, inset.y) / {FEATHER_PIXELS:f}, 0.0, 1.0);
    share *= clamp(2 - abs(texture(depths, coarse).r - then.z) * strictness, 0.0, 1.0);
    colour = mix(colour, vec3{HAZE} / 255, mist);
    return vec4(mix(colour, texture(photo, then.xy / extent).rgb, share), 1);
}}
vec2 corner(int vertex) {{ return vec2(vertex & 1, vertex >> 1); }}
"""

#: Each instance is one row of the grid, drawn as a triangle strip.
_LAND = (
    """centroid out vec3 point;
    void main() {
        point = on_land(ivec2(gl_VertexID >> 1, gl_InstanceID + (gl_VertexID & 1)));
        gl_Position = project(point);
    }""",
    """centroid in vec3 point;
    out vec4 colour;
    void main() {
        vec4 lit = texture(light, texel(point.xy));
        vec3 soil = texture(cover, texel(point.xy)).rgb;
        colour = seen(rock(point.z, lit.a, 1.0) * lit.rgb * LIGHT_RANGE + soil, point);
    }""",
)

_SIDE = (
    """uniform ivec2 first, along;
    centroid out vec3 point;
    void main() {
        point = on_land(first + along * (gl_VertexID >> 1));
        if ((gl_VertexID & 1) == 1) point.z = BOTTOM;
        gl_Position = project(point);
    }""",
    """uniform vec3 face;
    centroid in vec3 point;
    out vec4 colour;
    void main() {
        float bend = clamp((point.z - BOTTOM - 4) * 0.125, 0.0, 1.0);
        colour = seen(rock(point.z, texture(light, texel(point.xy)).a, bend) * face, point);
    }""",
)

_STROKE = (
    """uniform float margin;
    in vec4 ends, tint;
    out vec2 offset;
    flat out vec2 run;
    flat out vec4 paint;
    void main() {
        vec2 low = min(ends.xy, ends.zw) - margin, high = max(ends.xy, ends.zw) + margin;
        vec2 pixel = mix(low, high, corner(gl_VertexID));
        offset = pixel - ends.xy;
        run = ends.zw - ends.xy;
        paint = tint;
        gl_Position = clip(pixel, 0.0);
    }""",
    """uniform float margin;
    in vec2 offset;
    flat in vec2 run;
    flat in vec4 paint;
    out vec4 colour;
    void main() {
        float along = clamp(dot(offset, run) / (dot(run, run) + 1e-6), 0.0, 1.0);
        colour = vec4(paint.rgb, paint.a * clamp(margin - length(offset - run * along), 0.0, 1.0));
    }""",
)

_IMAGE = (
    """uniform vec4 box;
    out vec2 place;
    void main() {
        place = corner(gl_VertexID);
        gl_Position = clip(box.xy + box.zw * place, 0.0);
    }""",
    """in vec2 place;
    out vec4 colour;
    void main() { colour = texture(image, place); }""",
)

_SOURCES = {"land": _LAND, "side": _SIDE, "stroke": _STROKE, "image": _IMAGE}
#: Vertex and fragment source by name.
SHADERS = {name: [_COMMON + part for part in parts] for name, parts in _SOURCES.items()}

/* What fog does to the splats behind it, where no sheet has them. */

/* About how Blender shows some light. */
vec3 shown_of(vec3 light)
{
  vec3 exposed = max(light, vec3(0.0)) * frame.scene_options.z;
  vec3 lifted = pow(exposed, vec3(0.8));
  vec3 shown = frame.scene_options.y != 0.0 ?
                   lifted / (lifted + 0.26) :
                   pow(min(exposed, vec3(1.0)), vec3(1.0 / DISPLAY_GAMMA));
  return pow(shown, vec3(1.0 / frame.scene_options.w));
}

/* The inverse of `shown_of`. */
vec3 light_of(vec3 shown)
{
  shown = pow(clamp(shown, 0.0, 1.0), vec3(frame.scene_options.w));
  vec3 exposed = frame.scene_options.y != 0.0 ?
                     pow(0.26 * shown / max(1.0 - shown, vec3(0.03)), vec3(1.0 / 0.8)) :
                     pow(shown, vec3(DISPLAY_GAMMA));
  return exposed / frame.scene_options.z;
}

/* The texture of a FogPicture (draw/fog.py) at the point that this pixel has at some depth. */
vec4 fog_picture_at(vec2 place, float depth)
{
  float divisor = frame.depth_projection.z * depth + frame.depth_projection.w;
  vec4 point = vec4(place * divisor, depth, 1.0);
  float then = max(dot(frame.to_fog_divisor, point), 1e-9);
  place = vec2(dot(frame.to_fog_x, point), dot(frame.to_fog_y, point)) / then;
  vec2 inside = clamp(place, 0.0, 1.0);
  float outside = smoothstep(0.0, 0.3, min(length(place - inside), 1.0));
  return mix(bilinear(fog_picture, inside), frame.fog_elsewhere, outside);
}

/* Premultiplied splats as they look through the fog in front of them. */
vec4 through_fog(vec4 splats, ivec2 texel, vec2 place)
{
  vec3 spans = texelFetch(fog_spans, texel, 0).xyz;
  if (splats.a <= 0.0 || spans.x <= 1e-5) {
    return splats;
  }
  vec4 seen = fog_picture_at(place, spans.y / spans.x);
  vec3 shown = splats.rgb / splats.a;
  vec3 light = light_of(shown);
  vec3 fogged;
  float showing = 0.0; /* of Blender's picture */
  if (frame.more_options.w == FOG_DRAWN) {
    float clear = pow(max(1.0 - seen.a, 1e-4), spans.x / max(spans.z, spans.x));
    fogged = clear * light + (1.0 - clear) * seen.rgb / max(seen.a, 1e-4);
  }
  else {
    vec4 fog = max(texelFetch(fog_depths, texel, 0), vec4(0.0));
    float thickness = max(seen.a * (fog.r + fog.g + fog.b) / 3.0, 1e-3);
    float opacity = 1.0 - exp(-thickness);
    float glow = fog.a * opacity / thickness;
    showing = frame.more_options.w == FOG_FROM_NODES ? min(min(glow, opacity), 0.999) : 0.0;
    fogged = (exp(-seen.a * fog.rgb) * light + glow * seen.rgb) / (1.0 - showing);
  }
  shown = max(shown + shown_of(fogged) - shown_of(light), vec3(0.0));
  return vec4(shown, 1.0) * splats.a * (1.0 - showing);
}

// Marks on a canvas. Series differ by shape, dash and hatching as well as by colour.

const FONT = "12px system-ui, sans-serif";
const DASHES = [[], [7, 4], [2, 3], [10, 3, 2, 3]];
/** Outlines within a unit circle; the empty one is the circle. @type {[number, number][][]} */
const SHAPES = [
  [],
  [
    [-0.9, -0.9],
    [0.9, -0.9],
    [0.9, 0.9],
    [-0.9, 0.9],
  ],
  [
    [0, -1.2],
    [1.15, 0.9],
    [-1.15, 0.9],
  ],
  [
    [0, -1.3],
    [1.3, 0],
    [0, 1.3],
    [-1.3, 0],
  ],
  [
    [0, 1.2],
    [1.15, -0.9],
    [-1.15, -0.9],
  ],
];
const DIAMOND = 3;
const HUES = 8;

/** A colour of the current theme. @param {string} name */
function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** @param {number} index */
function hue(index) {
  return colour(`hue-${index % HUES}`);
}

/** A line that breaks at each null.
 * @param {CanvasRenderingContext2D} ctx @param {([number, number] | null)[]} corners
 * @param {string} style @param {number} width @param {number[]} dash */
function stroke(ctx, corners, style, width = 1.5, dash = []) {
  ctx.beginPath();
  corners.forEach((corner, at) => {
    if (corner) ctx[corners[at - 1] ? "lineTo" : "moveTo"](...corner);
  });
  ctx.strokeStyle = style;
  ctx.lineWidth = width;
  ctx.lineJoin = "round";
  ctx.setLineDash(dash);
  ctx.stroke();
  ctx.setLineDash([]);
}

/** @param {CanvasRenderingContext2D} ctx @param {[number, number][]} corners @param {string | CanvasPattern} style */
function fill(ctx, corners, style) {
  ctx.beginPath();
  for (const corner of corners) ctx.lineTo(...corner);
  ctx.fillStyle = style;
  ctx.fill();
}

/** @param {CanvasRenderingContext2D} ctx @param {number} x @param {number} y
 * @param {number} radius @param {string} style @param {number} shape */
function marker(ctx, x, y, radius, style, shape = 0) {
  const outline = SHAPES[shape % SHAPES.length];
  ctx.beginPath();
  if (outline.length === 0) ctx.arc(x, y, radius, 0, 2 * Math.PI);
  for (const [dx, dy] of outline) ctx.lineTo(x + dx * radius, y + dy * radius);
  ctx.fillStyle = style;
  ctx.fill();
}

/** @param {CanvasRenderingContext2D} ctx @param {number} x @param {number} y @param {number} radius @param {string} style */
function ring(ctx, x, y, radius, style) {
  marker(ctx, x, y, radius, style);
  marker(ctx, x, y, radius - 1.5, colour("card"));
}

/** @param {CanvasRenderingContext2D} ctx @param {number} x @param {number} y @param {string} style */
function cross(ctx, x, y, style) {
  stroke(ctx, [[x - 3.5, y - 3.5], [x + 3.5, y + 3.5], null, [x - 3.5, y + 3.5], [x + 3.5, y - 3.5]], style, 2);
}

/** @param {CanvasRenderingContext2D} ctx @param {number} x @param {number} from @param {number} to @param {string} style */
function whisker(ctx, x, from, to, style) {
  stroke(ctx, [[x - 4, from], [x + 4, from], null, [x, from], [x, to], null, [x - 4, to], [x + 4, to]], style);
}

/** Text with a margin of the background round it.
 * @param {CanvasRenderingContext2D} ctx @param {string} text @param {number} x @param {number} y
 * @param {string} style @param {CanvasTextAlign} align */
function caption(ctx, text, x, y, style, align = "left") {
  Object.assign(ctx, { font: FONT, textAlign: align, textBaseline: "middle", lineJoin: "round" });
  Object.assign(ctx, { lineWidth: 4, strokeStyle: colour("card"), fillStyle: style });
  ctx.strokeText(text, x, y);
  ctx.fillText(text, x, y);
}

/** Shortens text in the middle until it fits.
 * @param {CanvasRenderingContext2D} ctx @param {string} text @param {number} width */
function fitted(ctx, text, width) {
  let shown = text;
  for (let kept = Math.min(text.length >> 1, 100); kept > 0 && ctx.measureText(shown).width > width; kept--) {
    shown = `${text.slice(0, kept)}…${text.slice(-kept)}`;
  }
  return shown;
}

/** The fill of a bar or an area. @param {CanvasRenderingContext2D} ctx @param {number} index */
function hatching(ctx, index) {
  const [tile, tileCtx] = canvas(8, 8);
  tileCtx.fillStyle = hue(index);
  tileCtx.fillRect(0, 0, 8, 8);
  /** @type {([number, number] | null)[][]} */
  const strokes = [
    [],
    [
      [0, 8],
      [8, 0],
    ],
    [
      [3, 4],
      [5, 4],
    ],
    [
      [0, 0],
      [8, 8],
    ],
    [
      [0, 4],
      [8, 4],
    ],
    [
      [4, 0],
      [4, 8],
    ],
    [[0, 0], [8, 8], null, [0, 8], [8, 0]],
  ];
  tileCtx.globalAlpha = 0.55;
  stroke(tileCtx, strokes[index % strokes.length], colour("card"));
  const pattern = ctx.createPattern(tile, "repeat");
  pattern?.setTransform(new DOMMatrix().scale(8 / tile.width));
  return pattern ?? hue(index);
}

/** @param {string} label @param {number} index @returns {Swatch} */
function hatchedSwatch(label, index) {
  return { label, paint: (ctx) => fill(ctx, box(0, 0, 24, 14), hatching(ctx, index)) };
}

/** @param {number} left @param {number} top @param {number} right @param {number} bottom @returns {[number, number][]} */
function box(left, top, right, bottom) {
  return [
    [left, top],
    [right, top],
    [right, bottom],
    [left, bottom],
  ];
}

/** A canvas that is drawn on in CSS pixels. @param {number} width @param {number} height
 * @returns {[HTMLCanvasElement, CanvasRenderingContext2D]} */
function canvas(width, height) {
  const element = h("canvas", { "aria-hidden": "true" });
  element.width = Math.round(width * devicePixelRatio);
  element.height = Math.round(height * devicePixelRatio);
  const ctx = /** @type {CanvasRenderingContext2D} */ (element.getContext("2d"));
  ctx.scale(element.width / width, element.height / height);
  return [element, ctx];
}

/** @param {string} label @param {number} index @returns {Swatch} */
function lineSwatch(label, index) {
  /** @type {[number, number][]} */
  const ends = [
    [0, 7],
    [24, 7],
  ];
  /** @type {Swatch["paint"]} */
  const paint = (ctx) => {
    stroke(ctx, ends, hue(index), 2, DASHES[index % DASHES.length]);
    marker(ctx, 12, 7, 4, hue(index), index);
  };
  return { label, paint };
}

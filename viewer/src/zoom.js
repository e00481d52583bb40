// Pans and zooms a drawing inside its SVG element.

const SMALLEST_SCALE = 0.05;
const LARGEST_SCALE = 3;
const LARGEST_FIT = 1.2;
const DRAG_THRESHOLD = 4;
const MARGIN = 16;

/** @param {Point} a @param {Point} b */
export function distance(a, b) {
  return Math.hypot(a.x - b.x, a.y - b.y);
}

export class Zoom {
  x = 0;
  y = 0;
  scale = 1;
  /** The last press moved the drawing, so it is no click. */
  dragged = false;
  /** Those that are down, by id. @type {Map<number, Point>} */
  pointers = new Map();

  /** @param {SVGSVGElement} frame @param {SVGGElement} drawing */
  constructor(frame, drawing) {
    this.frame = frame;
    this.drawing = drawing;
    frame.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    frame.addEventListener("pointerdown", (event) => this.press(event));
    addEventListener("pointermove", (event) => this.move(event));
    addEventListener("pointerup", ({ pointerId }) => this.pointers.delete(pointerId));
    addEventListener("pointercancel", ({ pointerId }) => this.pointers.delete(pointerId));
  }

  /** @param {WheelEvent} event */
  wheel(event) {
    event.preventDefault();
    const speed = event.ctrlKey ? 0.01 : 0.002;
    this.by(Math.exp(-event.deltaY * speed), this.pointOf(event));
  }

  /** @param {PointerEvent} event */
  press(event) {
    if (event.button !== 0) return;
    if (event.isPrimary) this.pointers.clear();
    this.dragged = this.pointers.size > 0;
    this.pointers.set(event.pointerId, this.pointOf(event));
  }

  /** One pointer drags, and two also pinch. @param {PointerEvent} event */
  move(event) {
    const [from, to] = [this.pointers.get(event.pointerId), this.pointOf(event)];
    if (!from) return;
    this.dragged ||= distance(from, to) > DRAG_THRESHOLD;
    if (!this.dragged) return;
    const other = [...this.pointers.values()].find((point) => point !== from);
    const share = other ? 0.5 : 1;
    this.pointers.set(event.pointerId, to);
    this.place(this.x + (to.x - from.x) * share, this.y + (to.y - from.y) * share, this.scale);
    if (other) {
      const middle = { x: (to.x + other.x) / 2, y: (to.y + other.y) / 2 };
      this.by(distance(to, other) / Math.max(1, distance(from, other)), middle);
    }
  }

  /** @param {MouseEvent} event */
  pointOf({ clientX, clientY }) {
    const { left, top } = this.frame.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  }

  /** Pans as little as brings a box into view. @param {Box} box */
  bring({ x, y, width, height }) {
    const shift = (/** @type {number} */ middle, /** @type {number} */ size, /** @type {number} */ room) => {
      const half = Math.min((size * this.scale) / 2 + MARGIN, room / 2);
      return Math.min(Math.max(middle, half), room - half) - middle;
    };
    const dx = shift(this.x + x * this.scale, width, this.frame.clientWidth);
    const dy = shift(this.y + y * this.scale, height, this.frame.clientHeight);
    this.place(this.x + dx, this.y + dy, this.scale);
  }

  /** @param {number} factor @param {Point} still The point of the frame that stays in place. */
  by(factor, still = { x: this.frame.clientWidth / 2, y: this.frame.clientHeight / 2 }) {
    const scale = Math.min(LARGEST_SCALE, Math.max(SMALLEST_SCALE, this.scale * factor));
    const ratio = scale / this.scale;
    this.place(still.x - (still.x - this.x) * ratio, still.y - (still.y - this.y) * ratio, scale);
  }

  /** Shows all of these boxes, or else the topmost. @param {Box[]} boxes @param {number} leastScale */
  fit(boxes, leastScale) {
    const { clientWidth, clientHeight } = this.frame;
    if (boxes.length === 0 || clientWidth === 0) return;
    const xs = boxes.flatMap((box) => [box.x - box.width / 2, box.x + box.width / 2]);
    const ys = boxes.flatMap((box) => [box.y - box.height / 2, box.y + box.height / 2]);
    const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
    const scale = Math.min(
      LARGEST_FIT,
      clientWidth / (right - left + 2 * MARGIN),
      clientHeight / (bottom - top + 2 * MARGIN),
    );
    this.place(
      (clientWidth - (left + right) * scale) / 2,
      (clientHeight - (top + bottom) * scale) / 2,
      scale,
    );
    if (scale >= leastScale) return;
    this.by(leastScale / scale);
    this.bring(boxes.reduce((topmost, box) => (box.y < topmost.y ? box : topmost)));
  }

  /** @param {number} x @param {number} y @param {number} scale */
  place(x, y, scale) {
    Object.assign(this, { x, y, scale });
    this.drawing.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  }
}

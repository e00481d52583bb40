// Pans and zooms a drawing inside its SVG element.

const SMALLEST_SCALE = 0.05;
const LARGEST_SCALE = 3;
const LARGEST_FIT = 1.2;
const DRAG_THRESHOLD = 4;

export class Zoom {
  x = 0;
  y = 0;
  scale = 1;
  /** The last press moved the drawing, so it is no click. */
  dragged = false;

  /** @param {SVGSVGElement} frame @param {SVGGElement} drawing */
  constructor(frame, drawing) {
    this.frame = frame;
    this.drawing = drawing;
    frame.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    frame.addEventListener("pointerdown", (event) => this.drag(event));
  }

  /** @param {WheelEvent} event */
  wheel(event) {
    event.preventDefault();
    const { left, top } = this.frame.getBoundingClientRect();
    const speed = event.ctrlKey ? 0.01 : 0.002;
    this.by(Math.exp(-event.deltaY * speed), { x: event.clientX - left, y: event.clientY - top });
  }

  /** @param {PointerEvent} start */
  drag(start) {
    if (start.button !== 0) return;
    const { x, y } = this;
    const pressed = new AbortController();
    const move = (/** @type {PointerEvent} */ event) => {
      const [dx, dy] = [event.clientX - start.clientX, event.clientY - start.clientY];
      this.dragged ||= Math.hypot(dx, dy) > DRAG_THRESHOLD;
      if (this.dragged) this.place(x + dx, y + dy, this.scale);
    };
    this.dragged = false;
    addEventListener("pointermove", move, { signal: pressed.signal });
    for (const end of ["pointerup", "pointercancel"]) {
      addEventListener(end, () => pressed.abort(), { signal: pressed.signal });
    }
  }

  /** @param {number} factor @param {Point} still The point of the frame that stays in place. */
  by(factor, still = { x: this.frame.clientWidth / 2, y: this.frame.clientHeight / 2 }) {
    const scale = Math.min(LARGEST_SCALE, Math.max(SMALLEST_SCALE, this.scale * factor));
    const ratio = scale / this.scale;
    this.place(still.x - (still.x - this.x) * ratio, still.y - (still.y - this.y) * ratio, scale);
  }

  /** Shows all of these boxes. @param {Box[]} boxes */
  fit(boxes) {
    const { clientWidth, clientHeight } = this.frame;
    if (boxes.length === 0 || clientWidth === 0) return;
    const xs = boxes.flatMap((box) => [box.x - box.width / 2, box.x + box.width / 2]);
    const ys = boxes.flatMap((box) => [box.y - box.height / 2, box.y + box.height / 2]);
    const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
    const scale = Math.min(
      LARGEST_FIT,
      clientWidth / (right - left + 32),
      clientHeight / (bottom - top + 32),
    );
    this.place(
      (clientWidth - (left + right) * scale) / 2,
      (clientHeight - (top + bottom) * scale) / 2,
      scale,
    );
  }

  /** @param {number} x @param {number} y @param {number} scale */
  place(x, y, scale) {
    Object.assign(this, { x, y, scale });
    this.drawing.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  }
}

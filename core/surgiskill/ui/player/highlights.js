export default function ({ parentElement, data }) {
  const root = parentElement.querySelector(".player");
  root.player ??= new HighlightPlayer(root, parentElement, data);
  root.player.update(data);
}

const AXIS = 44; // pixels left of the curve
const BAND = 22; // the height of the gestures

// A player over a timeline of impacts and gestures. Times are the video's.
class HighlightPlayer extends Player {
  constructor(root, parent, { video }) {
    super(root, video ? undefined : new Clock());
    this.timeline = parent.querySelector(".timeline");
    this.moments = parent.querySelector(".moments");
    this.differences = parent.querySelector(".differences");
    this.legend = parent.querySelector(".legend");
    this.now = parent.querySelector(".now");
    root.onkeydown = (event) => pressKey(event, this.keys(event));
    this.timeline.onpointerdown = this.timeline.onpointermove = ({ buttons, offsetX }) => {
      const { start_s, end_s } = this.data, share = (offsetX - AXIS) / (this.timeline.clientWidth - AXIS);
      if (buttons && this.info) this.seekTime(start_s + share * (end_s - start_s));
    };
    keepDrawn(this.timeline, () => this.drawAll());
  }

  update(data) {
    const before = this.data;
    this.data = data;
    this.setSource(data.video);
    if (data.video && !before) {
      this.load(data.frames);
    } else if (!before) {
      this.setSamples(data.count, data.hz, data.first);
    }
    const button = (time_s, ...content) => {
      const onclick = () => {
        this.video.pause();
        this.seekTime(time_s);
        this.root.focus({ preventScroll: true });
      };
      return make("button", { onclick }, ...content);
    };
    const at = (time_s) => clock(Math.max(0, time_s));
    this.moments.replaceChildren(...data.moments.map(({ text, impact, time_s }) => button(time_s, make("b", {}, impact), ` at ${at(time_s)} ${text}`)));
    this.differences.replaceChildren(...data.differences.map(({ text, time_s }) => button(time_s, make("b", {}, at(time_s)), ` ${text}`)));
    this.timeline.classList.toggle("flat", !data.impacts.length);
    this.timeline.ariaLabel = data.impacts.length ? "Impact in points, over time" : "Gestures over time";
    const kinds = new Map(data.gestures.map(({ words, colour }) => [words, colour]));
    this.legend.replaceChildren(
      ...[...kinds].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true })).map(([words, colour]) => make("li", { style: `border-color: ${colour}` }, words)),
      ...(data.gestures.some(({ is_predicted }) => is_predicted) ? [make("li", { className: "predicted" }, "striped: predicted, and not confirmed")] : []),
    );
    this.drawAll();
  }

  x(time) {
    const { start_s, end_s } = this.data;
    return AXIS + ((time - start_s) / (end_s - start_s)) * (this.timeline.clientWidth - AXIS);
  }

  // The curve is drawn once; only the cursor moves with each frame.
  drawAll() {
    const { timeline, data } = this, { clientWidth: width, clientHeight: height } = timeline;
    const pen = penFor(timeline.querySelector("canvas")), ink = getComputedStyle(timeline).color;
    const bottom = height - BAND - 20, most = Math.max(1e-9, ...data.impacts.map(Math.abs));
    const y = (impact) => 8 + ((1 - impact / most) / 2) * (bottom - 14);
    Object.assign(pen, { font: "12px sans-serif", textBaseline: "middle", textAlign: "center" });
    for (const { start_s, end_s, colour, name, is_predicted } of data.gestures) {
      const left = Math.max(AXIS, this.x(start_s)), size = this.x(end_s) - left;
      Object.assign(pen, { fillStyle: colour, globalAlpha: 0.14 }).fillRect(left, 0, size, bottom);
      Object.assign(pen, { globalAlpha: 1 }).fillRect(left, bottom, size - 0.5, BAND);
      if (is_predicted) hatch(pen, left, bottom, size - 0.5, BAND);
      pen.fillStyle = parseInt(colour.slice(3, 5), 16) > 130 ? "#000" : "#fff";
      if (pen.measureText(name).width < size) pen.fillText(name, left + size / 2, bottom + BAND / 2 + 1);
    }
    Object.assign(pen, { fillStyle: ink, strokeStyle: ink, lineWidth: 1.5, lineJoin: "round" });
    const step = tickStep((time) => this.x(time));
    for (let time = Math.max(0, Math.ceil(data.start_s / step) * step); this.x(time) < width - 14; time += step) {
      pen.fillText(minutes(time), this.x(time), height - 8);
    }
    this.draw();
    if (!data.impacts.length) return;
    pen.textAlign = "right";
    for (const impact of [most, 0, -most]) pen.fillText(Number(impact.toPrecision(2)), AXIS - 5, y(impact));
    pen.fillText("points", AXIS - 5, y(most / 2));
    pen.fillRect(AXIS, y(0), width, 0.5);
    pen.beginPath();
    data.impacts.forEach((impact, i) => pen.lineTo(this.x(data.times[i]), y(impact)));
    pen.stroke();
  }

  draw() {
    super.draw();
    if (!this.info) return;
    const time = this.info.times[this.shown], { gestures, paths } = this.data;
    this.timeline.querySelector(".cursor").style.left = `${this.x(time)}px`;
    const now = gestures.find(({ start_s, end_s }) => start_s <= time && time < end_s);
    this.now.textContent = now ? `${now.words}${now.is_predicted ? " (predicted)" : ""}` : "";
    if (paths) drawPaths(this.find("canvas"), paths, this.shown);
  }
}

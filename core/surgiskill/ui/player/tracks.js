// Streamlit calls this on every run and keeps the DOM between runs, so a player is made once.
export default function (component) {
  const root = component.parentElement.querySelector(".player");
  root.player ??= new TrackPlayer(root, component.data);
  root.player.update(component);
}

// A player that draws tracks, relabels them on a click, and marks a range.
class TrackPlayer extends Player {
  marks = {};
  data = {};

  constructor(root, { video }) {
    super(root, video ? undefined : new Clock());
    const { find } = this;
    this.canvas = find("canvas");
    this.menu = find(".menu");
    find(".mark-start").onclick = () => this.mark("start");
    find(".mark-end").onclick = () => this.mark("end");
    find(".show-boxes").onchange = find(".show-trails").onchange = () => this.draw();
    for (const name of ["play", "seeking"]) find("video").addEventListener(name, () => (this.menu.hidden = true));
    this.canvas.onclick = (event) => this.click(event);
    this.canvas.onmousemove = (event) => (this.canvas.style.cursor = this.trackAt(event) ? "pointer" : "");
    root.onkeydown = (event) => this.key(event);
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  async update(component) {
    const before = this.data, data = (this.data = component.data);
    this.component = component;
    for (const element of this.root.querySelectorAll(".marking")) element.hidden = !data.marking;
    for (const element of this.root.querySelectorAll(".tracking")) element.hidden = data.marking;
    this.setSource(data.video);
    if (data.frames !== before.frames) await this.load(data.frames);
    if (data.relabel) this.outbox ??= Outbox.open(data.relabel, this.find(".status"), (results) => this.saved(results));
    if (this.info && data.seek != null && data.seek !== before.seek) this.seek(data.seek - this.info.first);
    this.draw();
  }

  mark(side) {
    const { index } = this;
    this.marks = { ...this.marks, [side]: this.info.times[side === "end" ? index + 1 : index] };
    this.component.setStateValue("marks", this.marks);
  }

  key(event) {
    const isInMenu = this.menu.contains(event.target);
    if (event.key === "Escape" && !this.menu.hidden) this.closeMenu();
    if (isInMenu && (event.key.toLowerCase() !== "t" || event.target.matches("input"))) return event.stopPropagation();
    const marks = this.data.marking && { i: () => this.mark("start"), o: () => this.mark("end") };
    pressKey(event, { ...this.keys(event), ...marks, t: () => this.askNextLabel() });
  }

  boxOf(track, index) {
    const at = 4 * (this.info.first + index - track.first);
    return at >= 0 && at < track.boxes.length ? track.boxes.slice(at, at + 4) : null;
  }

  // The camera's turn and shift on a frame, as complex numbers, between the samples around it.
  poseAt(index) {
    const { frames, values } = this.info.poses, frame = this.frameAt(index);
    const before = floorIndex(frames, frame), after = Math.min(before + 1, frames.length - 1);
    const share = Math.max(0, (frame - frames[before]) / (frames[after] - frames[before] || Infinity));
    return values[before].map((value, i) => value + share * (values[after][i] - value));
  }

  // Where the tissue under a point of one frame is on another.
  carry(x, y, from, to) {
    const [a, b, u, v] = this.poseAt(from), [c, d, s, t] = this.poseAt(to), norm = a * a + b * b;
    const p = ((x - u) * a + (y - v) * b) / norm, q = ((y - v) * a - (x - u) * b) / norm;
    return [c * p - d * q + s, d * p + c * q + t];
  }

  draw() {
    super.draw();
    if (!this.info) return;
    const { width, tracks } = this.info, { canvas, shown: index } = this;
    const pen = penFor(canvas);
    Object.assign(pen, { lineWidth: 2, lineJoin: "round", font: "13px sans-serif", textBaseline: "middle" });
    for (const track of tracks) {
      if (this.boxOf(track, index)) this.drawTrack(pen, track, index, canvas.clientWidth / width);
    }
  }

  drawTrack(pen, track, index, scale) {
    const { times, trail_s, colours, poses } = this.info;
    pen.strokeStyle = pen.fillStyle = colours[track.label] ?? "#fff";
    if (this.find(".show-trails").checked) {
      pen.beginPath();
      for (let i = floorIndex(times, times[index] - trail_s); i <= index; i++) {
        const box = this.boxOf(track, i);
        if (!box) continue;
        const centre = [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];
        const [x, y] = this.data.steady && poses ? this.carry(...centre, i, index) : centre;
        pen.lineTo(x * scale, y * scale);
      }
      pen.stroke();
    }
    if (this.find(".show-boxes").checked) {
      const [x1, y1, x2, y2] = this.boxOf(track, index).map((side) => side * scale);
      const text = `${track.label} ${track.id}`, top = Math.max(0, y1 - 18);
      pen.strokeRect(x1, y1, x2 - x1, y2 - y1);
      pen.fillRect(x1 - 1, top, pen.measureText(text).width + 10, 18);
      pen.fillStyle = track.label === "bipolar" ? "#fff" : "#000";
      pen.fillText(text, x1 + 4, top + 10);
    }
  }

  // The smallest box under the pointer, so that one inside another can be reached.
  trackAt({ offsetX, offsetY }) {
    if (!this.info || !this.outbox) return;
    const scale = this.info.width / this.canvas.clientWidth, x = offsetX * scale, y = offsetY * scale;
    let best, smallest = Infinity;
    for (const track of this.info.tracks) {
      const [x1, y1, x2, y2] = this.boxOf(track, this.shown) ?? [];
      const area = (x2 - x1) * (y2 - y1);
      if (x >= x1 && x <= x2 && y >= y1 - 18 * scale && y <= y2 && area < smallest) [best, smallest] = [track, area];
    }
    return best;
  }

  click(event) {
    const track = this.trackAt(event);
    if (track) this.askLabel(track, event.offsetX, event.offsetY);
    else if (this.menu.hidden) this.toggle();
    else this.closeMenu();
  }

  // Each press goes on to another of the boxes on screen.
  askNextLabel() {
    if (!this.info || !this.outbox) return;
    const shown = this.info.tracks.filter((track) => this.boxOf(track, this.shown));
    const track = shown[(shown.findIndex(({ id }) => id === this.askedId && !this.menu.hidden) + 1) % shown.length];
    if (!track) return;
    const [, y, x] = this.boxOf(track, this.shown).map((side) => (side * this.canvas.clientWidth) / this.info.width);
    this.askLabel(track, x, y);
    this.menu.querySelector("button").focus();
  }

  closeMenu() {
    this.menu.hidden = true;
    this.root.focus();
  }

  askLabel(track, x, y) {
    const { menu, canvas } = this;
    this.askedId = track.id;
    this.video.pause();
    const choices = Object.entries(this.info.colours).map(([label, colour]) => {
      const button = make("button", { textContent: label, onclick: () => this.relabel(track.id, label) });
      button.style.borderColor = colour;
      return button;
    });
    const other = make("input", { type: "text", placeholder: "another label", maxLength: 40, ariaLabel: "Another label" });
    other.addEventListener("keydown", ({ key }) => key === "Enter" && other.value.trim() && this.relabel(track.id, other.value));
    menu.replaceChildren(make("b", { textContent: `Track ${track.id} is a` }), ...choices, other);
    menu.hidden = false;
    menu.style.left = `${Math.max(0, Math.min(x, canvas.clientWidth - menu.offsetWidth))}px`;
    menu.style.top = `${Math.max(0, Math.min(y, canvas.clientHeight - menu.offsetHeight))}px`;
  }

  relabel(id, label) {
    this.info.tracks.find((track) => track.id === id).label = label.trim().toLowerCase();
    this.closeMenu();
    this.draw();
    this.outbox.add({ track: id, label });
  }

  saved(results) {
    if (results.some(({ error }) => error)) this.load(this.data.frames); // it shows a label that was refused
    if (this.root.isConnected) this.component.setTriggerValue("saved", Date.now());
  }
}

export default function ({ parentElement, data }) {
  const root = parentElement.querySelector(".player");
  root.player ??= new OperationPlayer(root, parentElement.querySelector(".operation"), data);
  root.player.setSource(data.video);
}

const NAMES = 116; // pixels left of the lanes
const ROW = 18; // the height of a lane, of the title and of the axis
const LEAD_S = 1; // played before and after a proposal
const AROUND_S = 15; // shown either side of it
const NEW_S = 15; // the paper's mean clip application

// Rows of spans between two times. It is drawn once; only the cursor moves with each frame.
class Lanes {
  constructor(element, onseek) {
    this.element = element;
    element.onpointerdown = element.onpointermove = ({ buttons, offsetX }) => {
      if (buttons && this.span && offsetX >= NAMES) onseek(this.timeAt(offsetX));
    };
  }

  timeAt(x) {
    const [start, end] = this.span;
    return start + ((x - NAMES) / (this.element.clientWidth - NAMES)) * (end - start);
  }

  x(time) {
    const [start, end] = this.span;
    return NAMES + ((time - start) / (end - start)) * (this.element.clientWidth - NAMES);
  }

  holds(time) {
    return this.span && this.span[0] <= time && time <= this.span[1];
  }

  // A span is [start, end], and may add how opaque it is.
  draw(title, lanes, span) {
    const { element } = this, height = (lanes.length + 2) * ROW, width = element.clientWidth;
    this.span = span;
    element.style.height = `${height}px`;
    const pen = penFor(element.querySelector("canvas")), ink = getComputedStyle(element).color;
    Object.assign(pen, { font: "bold 12px sans-serif", textBaseline: "middle", fillStyle: ink }).fillText(title, 0, ROW / 2);
    pen.font = "12px sans-serif";
    lanes.forEach(({ label, colour, spans }, i) => {
      const top = (i + 1) * ROW;
      Object.assign(pen, { fillStyle: ink, globalAlpha: 1 }).fillText(label, 0, top + ROW / 2, NAMES - 6);
      Object.assign(pen, { globalAlpha: 0.05 }).fillRect(NAMES, top + 2, width, ROW - 4);
      for (const [start, end, globalAlpha = 1] of spans) {
        if (end < span[0] || start > span[1]) continue;
        const left = Math.max(NAMES, this.x(start)), size = Math.max(1, this.x(end) - left - 0.5);
        Object.assign(pen, { fillStyle: colour, globalAlpha }).fillRect(left, top + 2, size, ROW - 4);
      }
    });
    Object.assign(pen, { fillStyle: ink, globalAlpha: 1, textAlign: "center" });
    const step = tickStep((time) => this.x(time));
    for (let time = Math.ceil(span[0] / step) * step; time <= span[1]; time += step) {
      if (this.x(time) < width - 18) pen.fillText(minutes(time), this.x(time), height - ROW / 2);
    }
  }

  point(time) {
    const cursor = this.element.querySelector(".cursor");
    cursor.hidden = !this.holds(time);
    if (this.span) cursor.style.left = `${this.x(time)}px`;
  }
}

// A whole recording, with proposed clip applications that one key confirms or rejects.
class OperationPlayer extends Player {
  proposals = [];
  history = []; // for each action, its proposals as they were before

  constructor(root, area, data) {
    super(root, data.video ? undefined : new Clock());
    Object.assign(this, { area, data });
    this.close = new Lanes(area.querySelector(".close"), (time) => this.seekTime(time));
    this.whole = new Lanes(area.querySelector(".whole"), (time) => this.seekTime(time));
    const actions = {
      confirm: ["y", () => this.decide("confirmed")],
      reject: ["n", () => this.decide("rejected")],
      undo: ["z", () => this.undo()],
      start: ["i", () => this.adjust({ start_frame: this.index })],
      end: ["o", () => this.adjust({ end_frame: this.index + 1 })],
      split: ["s", () => this.split()],
      add: ["a", () => this.add()],
    };
    for (const [name, [, act]] of Object.entries(actions)) area.querySelector(`.actions .${name}`).onclick = act;
    area.onclick = ({ target }) => target.matches("select") || root.focus({ preventScroll: true });
    area.onkeydown = (event) => {
      const moves = { arrowup: () => this.move(-1), arrowdown: () => this.move(1) };
      const once = event.repeat ? {} : Object.fromEntries(Object.values(actions)); // a held key decides one
      if (this.info) pressKey(event, { ...this.keys(event), l: null, ...moves, ...once });
    };
    keepDrawn(area, () => this.drawLanes());
    this.outbox = Outbox.open(data.outbox, this.status, (results) => this.saved(results));
    this.load(data.timeline);
  }

  // The server's proposals, with the edits that it does not have yet.
  setFrames(info) {
    const isFirst = !this.info, key = this.current?.key;
    this.proposals = info.proposals;
    for (const edit of this.outbox.edits) this.apply(edit);
    this.current = this.proposals.find((each) => each.key === key);
    super.setFrames(info);
    if (isFirst) {
      this.select(this.proposals.find(({ state }) => state === "open") ?? this.proposals[0]);
      this.root.focus({ preventScroll: true });
    }
    this.show();
    this.area.dataset.ready = "";
  }

  apply({ key, start_frame, end_frame, state }) {
    let proposal = this.proposals.find((each) => each.key === key);
    if (!proposal) this.proposals.push((proposal = { key }));
    Object.assign(proposal, { start_frame, end_frame, state });
    this.proposals.sort((a, b) => a.start_frame - b.start_frame);
    return proposal;
  }

  // Gives the last of the changed proposals.
  send(changed) {
    for (const { key, start_frame, end_frame, state } of changed) this.outbox.add({ key, start_frame, end_frame, state });
    return changed.map((each) => this.apply(each)).at(-1);
  }

  hint(text) {
    this.area.querySelector(".hint").textContent = text;
  }

  change(...changed) {
    this.hint("");
    const before = (each) => this.proposals.find(({ key }) => key === each.key) ?? { ...each, state: "rejected" };
    this.history.push(changed.map((each) => ({ ...before(each) })).reverse());
    return this.send(changed);
  }

  saved(results) {
    if (results.some(({ error }) => error)) return this.load(this.data.timeline);
    for (const { key, clip } of results) Object.assign(this.proposals.find((each) => each.key === key) ?? {}, { clip });
    this.show();
  }

  decide(state) {
    const { current, proposals } = this;
    if (!current) return;
    if (current.state !== state) this.change({ ...current, state });
    const at = proposals.indexOf(current);
    const next = [...proposals.slice(at), ...proposals].find((each) => each.state === "open");
    if (next) return this.select(next);
    this.video.pause();
    this.show();
  }

  adjust(ends) {
    if (!this.current) return;
    const changed = { ...this.current, ...ends };
    if (changed.start_frame >= changed.end_frame) return this.hint("It must end after it starts.");
    this.change(changed);
    this.show();
  }

  split() {
    const { current, index } = this;
    if (!current) return;
    if (index <= current.start_frame || index >= current.end_frame) return this.hint("Go to a moment inside it first.");
    this.change({ ...current, end_frame: index }, { ...current, key: crypto.randomUUID(), start_frame: index, state: "open" });
    this.select(current);
  }

  add() {
    if (!this.info) return;
    const { index, info: { times } } = this, end_frame = Math.max(index + 1, floorIndex(times, times[index] + NEW_S));
    this.select(this.change({ key: crypto.randomUUID(), start_frame: index, end_frame, state: "open" }));
  }

  undo() {
    if (this.history.length) this.select(this.send(this.history.pop()));
  }

  move(steps) {
    const next = this.proposals[this.proposals.indexOf(this.current) + steps];
    if (next) this.select(next);
  }

  spanOf({ start_frame, end_frame }) {
    return [this.info.times[start_frame], this.info.times[end_frame]];
  }

  // It plays over and over, until the person goes elsewhere.
  select(proposal) {
    if (!(this.current = proposal)) return;
    const [start, end] = this.spanOf(proposal);
    this.around = [start - AROUND_S, end + AROUND_S];
    if (this.video.paused) this.toggle();
    this.replay();
    this.show();
    const list = this.area.querySelector(".proposals");
    list.scrollTop = list.querySelector("[aria-current=true]").offsetTop - list.clientHeight / 2;
  }

  replay() {
    this.seekTime(this.spanOf(this.current)[0] - LEAD_S);
    this.replaying = true;
  }

  seek(index) {
    this.replaying = false;
    super.seek(index);
  }

  show() {
    if (!this.info) return;
    const { area, proposals, current } = this, counts = Object.groupBy(proposals, ({ state }) => state);
    const number = (state) => counts[state]?.length ?? 0;
    const tally = `${number("open")} to check, ${number("confirmed")} confirmed, ${number("rejected")} rejected`;
    const others = this.info.others.length;
    area.querySelector(".count").textContent = (proposals.length ? tally : "Nothing is proposed") + (others ? `; ${others} already cut` : "");
    for (const button of area.querySelectorAll(".actions :is(.confirm, .reject, .start, .end, .split)")) button.disabled = !current;
    area.querySelector(".undo").disabled = !this.history.length;
    const rows = proposals.map((proposal) => {
      const { state, clip } = proposal, [start, end] = this.spanOf(proposal);
      const words = { open: "to check", confirmed: `confirmed${clip ? ` as ${clip}` : ""}`, rejected: "rejected" }[state];
      const properties = { className: state, ariaCurrent: String(proposal === current), onclick: () => this.select(proposal) };
      return make("button", properties, make("b", {}, minutes(start)), ` for ${(end - start).toFixed(1)} s, ${words}`);
    });
    const list = area.querySelector(".proposals"), hadFocus = list.matches(":focus-within");
    list.replaceChildren(...rows);
    if (hadFocus) this.root.focus({ preventScroll: true });
    this.drawLanes();
  }

  drawLanes() {
    if (!this.info) return;
    const { lanes, times } = this.info, length = times.at(-1), [start, end] = this.around ?? [0, 2 * AROUND_S];
    const spans = this.proposals.filter(({ state }) => state !== "rejected").map((each) => [...this.spanOf(each), each.state === "open" ? 0.35 : 1]);
    spans.push(...this.info.others.map((frames) => frames.map((frame) => times[frame])));
    const own = { label: "applications", colour: getComputedStyle(this.area.querySelector(".confirm")).backgroundColor, spans };
    const near = lanes.filter((lane) => lane.spans.some(([from, to]) => to > start && from < end));
    const timed = lanes.map((lane) => ({ ...lane, label: `${lane.label} ${minutes(lane.seconds)}` }));
    this.whole.draw("Whole recording, and time in view", [own, ...timed], [0, length]);
    this.close.draw("Around this moment", [own, ...near], [Math.max(0, start), Math.min(length, end)]);
    for (const each of [this.close, this.whole]) each.point(times[this.shown]);
  }

  draw() {
    super.draw();
    if (!this.info) return;
    const { video, current } = this, time = this.info.times[this.shown];
    if (!this.data.video) this.drawBoxes(time);
    for (const each of [this.close, this.whole]) each.point(time);
    if (video.seeking) return;
    if (this.replaying && current) {
      if (!video.paused && video.currentTime > this.spanOf(current)[1] + LEAD_S) this.replay();
    } else if (!this.close.holds(time)) {
      this.around = [time - AROUND_S, time + AROUND_S];
      this.drawLanes();
    }
  }

  // Without a picture, each box stays until the next sample.
  drawBoxes(time) {
    const { lanes, times, width, hold_s } = this.info, canvas = this.find("canvas"), pen = penFor(canvas);
    Object.assign(pen, { lineWidth: 2, font: "13px sans-serif", fillStyle: "#fff" }).fillText("Boxes only: no picture.", 10, canvas.clientHeight - 10);
    for (const lane of lanes) {
      const frames = (lane.frames ??= lane.boxes.map(([frame]) => frame));
      let at = floorIndex(frames, this.shown);
      if (!(frames[at] <= this.shown && time - times[frames[at]] < hold_s)) continue;
      pen.strokeStyle = pen.fillStyle = lane.colour;
      for (const frame = frames[at]; frames[at] === frame; at--) {
        const [x1, y1, x2, y2] = lane.boxes[at].slice(1).map((side) => (side * canvas.clientWidth) / width);
        pen.strokeRect(x1, y1, x2 - x1, y2 - y1);
        pen.fillText(lane.label, x1 + 4, y1 + 15);
      }
    }
  }
}

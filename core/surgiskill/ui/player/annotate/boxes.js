const FAR_S = 60;
const DASHES = { propagated: [8, 4], proposed: [2, 4] };
const NOTHING_FOLLOWED = "Nothing is propagated near here. That takes an instrument on two frames, and unchecked frames between them.";
const NUDGES = { i: [0, -1], j: [-1, 0], k: [0, 1], l: [1, 0] };

const centre = (box) => [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];
const newTrack = () => 2 ** 20 + Math.floor(Math.random() * 2 ** 40);
const inkOn = (colour) => (parseInt(colour.slice(3, 5), 16) < 130 ? "#fff" : "#000");

// Draws and edits the boxes of the frame on screen. An item is `{key, value}`; one that is only
// suggested has a `name` in place of a key.
class BoxTool {
  kind = "instrument";
  help =
    "Drag to draw; with Shift, over another box. The wheel or two fingers zoom, and the right button pans. " +
    "I, J, K and L move the selected box, and with Shift resize it. [ and ] change the brightness. " +
    "Box an instrument on two frames, and the frames between are filled in: dashed boxes are propagated, " +
    "dotted ones proposed, and neither is kept until you accept it.";

  constructor(app) {
    Object.assign(this, { app, sheet: app.sheet, view: new View(app.player.find("canvas"), app.player) });
    this.suggestions = new Suggestions(app);
    this.pointers = new Pointers(this);
    app.find(".options").hidden = false;
    app.find(".options").oninput = () => app.draw();
    app.find(".follow").parentElement.hidden = !app.data.has_video;
    app.strip.onpointerdown = ({ offsetX }) => app.player.seek(Math.round((offsetX / app.strip.clientWidth) * app.player.last));
  }

  get actions() {
    const { app } = this, hasBox = () => this.selected, hasVideo = app.data.has_video;
    return [
      { title: "Accept, and next", key: "Enter", run: () => this.finish(), main: true },
      { title: "Accept", key: "A", run: () => this.commit(this.accept(app.frame)), when: () => this.items.some(({ name }) => name) },
      { title: "Empty", key: "E", run: () => this.markEmpty() },
      { title: "Previous", key: "P", run: () => this.goOn(-1) },
      { title: "Next", key: "N", run: () => this.goOn(1) },
      { title: "Next unchecked", key: "U", run: () => this.findUnchecked() },
      hasVideo && { title: "Most doubtful", key: "W", run: () => this.far((frames) => this.findWorst(frames)) },
      hasVideo && { title: "Accept the rest", key: "G", run: () => this.far((frames) => this.acceptAll(frames)) },
      { title: "Uncheck", key: "X", run: () => this.uncheck([app.frame]), when: () => this.sheet.checked.has(app.frame) },
      hasVideo && { title: "Uncheck nearby", key: "V", run: () => this.uncheck(this.boxedNearby) },
      { title: "New box", key: "B", run: () => this.addInView() },
      { title: "Select", key: "S", run: () => this.selectNext(), when: () => this.items.length },
      { title: "Copy to next", key: "C", run: () => this.copy(), when: () => this.items.length },
      { title: "Occluded", key: "O", run: () => this.edit({ occluded: !this.selected.value.occluded }), when: hasBox },
      hasVideo && { title: "New track", key: "T", run: () => this.edit({ track: newTrack() }), when: hasBox },
      { title: "Delete", key: "Delete", run: () => this.remove(), when: hasBox },
      { title: "Zoom in", key: "+", run: () => this.zoom(2) },
      { title: "Zoom out", key: "-", run: () => this.zoom(0.5) },
    ].filter(Boolean);
  }

  keys({ shiftKey }) {
    const brighten = (by) => () => (this.app.find(".brightness").valueAsNumber += by);
    const nudges = Object.entries(NUDGES).map(([key, way]) => [key, () => this.nudge(way, shiftKey)]);
    return { "[": brighten(-0.1), "]": brighten(0.1), ...(this.selected && Object.fromEntries(nudges)) };
  }

  get items() {
    return [...this.sheet.boxesOn(this.app.frame), ...this.suggestions.on(this.app.frame)];
  }

  isSelected(item) {
    return (item.key ?? item.name) === this.chosen;
  }

  get selected() {
    return this.items.find((item) => this.isSelected(item));
  }

  select(item) {
    this.chosen = item?.key ?? item?.name;
    this.app.draw();
  }

  selectNext() {
    const { items } = this;
    this.select(items[(items.findIndex((item) => this.isSelected(item)) + 1) % items.length]);
  }

  commit(changes) {
    this.sheet.commit(changes, this.app.frame);
  }

  // After any change, or after loading with none given.
  changed(changes) {
    const isKey = (value) => value?.box && value.origin !== "propagated";
    const isLost = ({ before, after }) => isKey(before) && before.track !== after?.track;
    const hasLost = !changes || changes.some(isLost) || this.skipsTrack(changes);
    const isHarmless = ({ type, before, after }) => (type === "check" ? after : !isKey(before) && !isKey(after));
    if (hasLost || !changes.every(isHarmless)) this.suggestions.keyframesChanged(hasLost, changes ? this.app.frame : null);
  }

  // Whether a frame was checked without one of the tracks that were followed through it.
  skipsTrack(changes) {
    return changes.some(({ type, key, before, after }) => {
      const frame = type === "check" ? key : (before ?? after).frame, tracks = this.sheet.boxesOn(frame).map(({ value }) => value.track);
      const followed = [...(this.suggestions.followed.get(frame) ?? []).map(({ value }) => value.track), before?.track];
      return this.sheet.checked.has(frame) && followed.some((track) => track && !tracks.includes(track));
    });
  }

  // A box in order, and within the picture.
  fit(box) {
    const { width, height } = this.app.player.info;
    const [x1, y1, x2, y2] = box.map((side, i) => Math.round(100 * Math.max(0, Math.min(i % 2 ? height : width, side))) / 100);
    return [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];
  }

  shift(box, sides, by) {
    return this.fit(box.map((side, i) => side + (sides[i] ? by[i % 2] : 0)));
  }

  nudge(way, isResizing) {
    const item = this.selected, step = Math.max(1, Math.round(2 * this.view.grain));
    const box = this.shift(item.value.box, [!isResizing, !isResizing, true, true], way.map((by) => by * step));
    if (box[0] < box[2] && box[1] < box[3]) this.place(item, box);
  }

  addInView() {
    this.place(null, this.fit([...this.view.toPicture([0.4, 0.4]), ...this.view.toPicture([0.6, 0.6])]));
  }

  // Put a box somewhere. A new one over a propagated box of its label corrects that track.
  place(item, box, frame = this.app.frame) {
    const overlap = ({ value }) => (value.origin === "propagated" && value.label === this.app.label ? iou(value.box, box) : 0);
    item ??= this.suggestions.on(frame).filter((each) => overlap(each) > 0.2).sort((a, b) => overlap(b) - overlap(a))[0];
    if (!item && !this.app.label) return this.app.say("There is no label yet. A researcher can add one.");
    const value = { frame, label: this.app.label, track: null, occluded: false, ...item?.value, box, origin: "drawn" };
    this.store(item, { ...value, track: value.track ?? this.findTrack(value) });
  }

  edit(details) {
    const item = this.selected, value = { ...item.value, ...details };
    this.store(item, { ...value, track: value.track ?? this.findTrack(value) });
  }

  store(item, value) {
    const made = change("box", item, value);
    if (item?.name && (value.track === null || value.track !== item.value.track)) this.suggestions.dismissed.add(item.name);
    this.chosen = made.key;
    this.commit([made]);
  }

  // Another label is another instrument, so the box looks for another track.
  relabel(label) {
    if (this.selected && this.selected.value.label !== label) this.edit({ label, track: null, origin: "drawn" });
  }

  // The track that a box most likely goes on with: one of its label, free here, and nearest.
  findTrack({ frame, label, box }, busy = []) {
    if (!this.app.data.has_video) return null;
    const { times, first } = this.app.player.info, { sheet } = this;
    const seen = new Set([null, ...busy, ...sheet.boxesOn(frame).map(({ value }) => value.track)]);
    let best = newTrack(), least = Infinity;
    for (let steps = 1, isInReach = true; isInReach; steps++) {
      const frames = [frame - steps, frame + steps].filter((at) => Math.abs(times[at - first] - times[frame - first]) <= sheet.maxGap);
      isInReach = frames.length > 0;
      for (const other of frames.flatMap((at) => [...(sheet.boxes.get(at)?.values() ?? [])])) {
        if (seen.has(other.track)) continue;
        seen.add(other.track);
        const distance = Math.hypot(...centre(other.box).map((at, i) => at - centre(box)[i])) + steps / 10;
        if (sheet.label(other.label).name === sheet.label(label).name && distance < least) [best, least] = [other.track, distance];
      }
    }
    return best;
  }

  remove() {
    const item = this.selected;
    if (item.key) this.commit([change("box", item, null)]);
    else this.suggestions.dismissed.add(item.name);
  }

  // The changes that keep a frame's suggestions.
  accept(frame, items = this.suggestions.on(frame)) {
    const busy = items.map(({ value }) => value.track);
    return items.map(({ value }) => {
      const track = value.track ?? this.findTrack(value, busy);
      busy.push(track);
      return change("box", null, { ...value, track });
    });
  }

  check(frame) {
    return this.sheet.checked.has(frame) ? [] : [{ type: "check", key: frame, before: null, after: true }];
  }

  uncheck(frames) {
    this.commit(frames.filter((key) => this.sheet.checked.has(key)).map((key) => ({ type: "check", key, before: true, after: null })));
  }

  get boxedNearby() {
    const { times, first } = this.app.player.info, now = times[this.app.frame - first];
    return [...this.sheet.boxes.keys()].filter((frame) => this.sheet.boxes.get(frame).size && Math.abs(times[frame - first] - now) <= FAR_S);
  }

  // A frame that nobody could see must not count as checked.
  isUnseen() {
    const { isMissing, video } = this.app.player, isUnseen = isMissing || video.error;
    if (isUnseen) this.app.say("The picture did not load, so it cannot be checked. Reload the page.");
    return isUnseen;
  }

  finish() {
    if (this.isUnseen()) return;
    const { frame } = this.app, isChecked = this.sheet.checked.has(frame);
    if (!isChecked && !this.suggestions.isKnown(frame)) return this.app.say("Still looking at this frame. Try again in a moment, or switch the suggestions off.");
    if (!isChecked && !this.items.length) return this.app.say("There is no box here. If that is right, mark the frame as empty.");
    this.commit([...this.accept(frame), ...this.check(frame)]);
    this.goOn(1);
  }

  markEmpty() {
    if (this.isUnseen()) return;
    const { frame } = this.app;
    this.commit([...this.sheet.boxesOn(frame).map((item) => change("box", item, null)), ...this.check(frame)]);
    this.goOn(1);
  }

  nextToDo(way) {
    const { toDo } = this.sheet, { frame } = this.app;
    return way > 0 ? toDo.find((each) => each > frame) : toDo.findLast((each) => each < frame);
  }

  goOn(way) {
    const frame = this.nextToDo(way);
    if (frame === undefined) this.app.say(`That is the ${way > 0 ? "last" : "first"} frame to do.`);
    else this.app.go(frame);
  }

  findUnchecked() {
    const waiting = this.sheet.toDo.filter((frame) => !this.sheet.checked.has(frame));
    if (waiting.length) this.app.go(waiting.find((frame) => frame > this.app.frame) ?? waiting[0]);
    else this.app.say("Every frame is checked.");
  }

  // The selected box, or all, go to the next frame to do. A track that is there already stays.
  copy() {
    const frame = this.nextToDo(1);
    if (frame === undefined) return this.goOn(1);
    const there = this.sheet.boxesOn(frame).map(({ value }) => value);
    const isThere = (value) => there.some((other) => (value.track ? other.track === value.track : iou(other.box, value.box) > 0.9));
    const values = (this.selected ? [this.selected] : this.items).map(({ value }) => value).filter((value) => !isThere(value));
    const changes = this.accept(frame, values.map((value) => ({ value: { ...value, frame, origin: "drawn" } })));
    this.chosen = changes.length === 1 ? changes[0].key : null;
    this.commit(changes);
    this.app.go(frame);
  }

  // Act on the propagated boxes within a minute, once the newest keyframes have been followed.
  async far(act) {
    const { app, suggestions } = this;
    if (this.isWaiting) return;
    this.isWaiting = app.find(".follow").checked = true;
    app.say("Following the keyframes…");
    try {
      while (this.sheet.outbox.edits.length) await new Promise((resolve) => setTimeout(resolve, 20));
      const frames = await suggestions.follow(FAR_S);
      app.say("");
      if (frames) act(frames);
    } catch (error) {
      app.say(`That did not work. ${error.message}`);
    }
    this.isWaiting = false;
    app.draw();
  }

  propagatedOn(frame) {
    return this.suggestions.on(frame).filter(({ value }) => value.origin === "propagated");
  }

  findWorst(frames) {
    const items = frames.flatMap((frame) => this.propagatedOn(frame));
    if (!items.length) return this.app.say(NOTHING_FOLLOWED);
    const worst = items.reduce((a, b) => (b.doubt > a.doubt ? b : a));
    this.chosen = worst.name;
    this.app.label = worst.value.label;
    this.app.go(worst.value.frame);
    this.app.say(`The most doubtful box: its overlap with the truth may be ${Math.round(100 - 100 * worst.doubt)}%.`);
  }

  acceptAll(frames) {
    const toDo = new Set(this.sheet.toDo), isBoxed = (frame) => this.propagatedOn(frame).length || this.sheet.boxesOn(frame).length;
    const ready = frames.filter((frame) => toDo.has(frame) && !this.sheet.checked.has(frame) && isBoxed(frame));
    this.commit(ready.flatMap((frame) => [...this.accept(frame, this.propagatedOn(frame)), ...this.check(frame)]));
    this.app.say(ready.length ? `Frames accepted and checked: ${ready.length}.` : NOTHING_FOLLOWED);
  }

  // By key, towards the selected box.
  zoom(factor, from, to) {
    const middle = [0.5, 0.5], box = this.selected?.value.box;
    if (from) this.view.move(factor, from, to);
    else this.view.move(factor, box ? this.view.fromPicture(centre(box)) : middle, middle);
    this.app.draw();
  }

  get left() {
    return this.sheet.toDo.filter((frame) => !this.sheet.checked.has(frame)).length;
  }

  get count() {
    const { sheet, app } = this, total = sheet.toDo.length;
    const state = !sheet.checked.has(app.frame) ? "Not checked" : sheet.boxesOn(app.frame).length ? "Checked" : "Checked and empty";
    return `${state} · ${total - this.left} of ${total} done`;
  }

  draw() {
    const { view, app } = this, { drag } = this.pointers, pen = penFor(view.canvas), frame = app.player.frameAt(app.player.shown);
    view.show(app.find(".brightness").valueAsNumber);
    Object.assign(pen, { font: "12px sans-serif", textBaseline: "middle" });
    for (const item of [...this.suggestions.on(frame), ...this.sheet.boxesOn(frame)]) {
      this.drawBox(pen, item, (drag?.item && this.isSelected(item) && drag.box) || item.value.box);
    }
    if (drag?.box && !drag.item) this.drawBox(pen, { key: "new", value: { label: app.label, origin: "drawn" } }, drag.box);
    this.drawStrip();
    this.suggestions.want();
  }

  drawBox(pen, item, box) {
    const { label, occluded, origin } = item.value, { name, colour } = this.sheet.label(label);
    const [x1, y1, x2, y2] = this.view.onCanvas(box), isSelected = this.isSelected(item);
    Object.assign(pen, { strokeStyle: colour, fillStyle: colour, lineWidth: 2 });
    pen.setLineDash(item.key ? [] : DASHES[origin]);
    pen.strokeRect(x1, y1, x2 - x1, y2 - y1);
    const notes = [origin !== "drawn" && origin, item.score && `${Math.round(100 * item.score)}%`, occluded && "occluded"];
    const text = [name, ...notes].filter(Boolean).join(" · "), top = y1 < 22 ? y2 + 5 : y1 - 21;
    pen.fillRect(x1 - 1, top, pen.measureText(text).width + 10, 16);
    pen.fillStyle = inkOn(colour);
    pen.fillText(text, x1 + 4, top + 9);
    pen.fillStyle = "#fff";
    for (const x of isSelected ? [x1, x2] : []) for (const y of [y1, y2]) pen.fillRect(x - 3.5, y - 3.5, 7, 7);
  }

  // Under the slider: green for checked frames, blue for other boxed ones, and orange for doubt.
  drawStrip() {
    const { sheet, suggestions, app: { strip, player } } = this, { clientWidth: width, clientHeight: height } = strip;
    const state = `${sheet.version} ${suggestions.fresh.size} ${width}`;
    if (state === this.stripState) return;
    this.stripState = state;
    const pen = penFor(strip), step = width / (player.last + 1);
    const bars = (colour, frames, tall = () => 1) => {
      const columns = new Map();
      for (const frame of frames) {
        const x = Math.floor(player.indexOf(frame) * step);
        columns.set(x, Math.max(columns.get(x) ?? 0, tall(frame)));
      }
      pen.fillStyle = colour;
      for (const [x, share] of columns) pen.fillRect(x, height, Math.max(2, step), -height * share);
    };
    bars("#8884", sheet.toDo, () => 0.35);
    bars("#E69F00", suggestions.fresh, (frame) => Math.max(0, ...this.propagatedOn(frame).map(({ doubt }) => 0.1 + 2 * doubt)));
    bars("#0072B2", sheet.boxes.keys(), (frame) => Math.sign(sheet.boxes.get(frame).size));
    bars("#009E73", sheet.checked);
  }
}

const LANES = ["phase", "event", "gesture"];
const SLACK_S = 0.002; // times are rounded

// Marks phases, events and gestures. Ranges of one kind never overlap: a new one cuts into the rest.
// Here a range is `{key, value, start, end}`, with its first frame and the one after its last.
// A predicted gesture has a `source` too. It shows where no range is, and any change makes it one.
class RangeTool {
  kinds = LANES;
  kind = "event";
  markedIn = null;
  dismissed = new Set();
  left = 0;
  help =
    "Mark in and out to make a range with the chosen label. The other keys act on the selected range, or the one " +
    "under the playhead. On the timeline, drag a range or its ends, or drag in an empty lane to make one. The wheel " +
    "zooms, and ↑ and ↓ jump between ends.";

  constructor(app) {
    Object.assign(this, { app, sheet: app.sheet });
    this.timeline = new Timeline(this);
    app.find(".predict").onchange = () => app.changed();
  }

  get actions() {
    const { app } = this, when = () => this.target, shown = () => this.sheet.predicted.length;
    return [
      { title: "Accept, and next", key: "A", run: () => this.acceptOne(), when: () => this.kind === "gesture" && this.predicted.length, shown },
      { title: "Accept the rest", key: "G", run: () => this.accept(this.predicted), when: () => this.predicted.length, shown },
      { title: "Mark in", key: "I", run: () => (this.markedIn = this.index) },
      { title: "Mark out", key: "O", run: () => this.markOut(), when: () => this.markedIn !== null, main: true },
      { title: "Select", key: "Enter", run: () => (this.chosen = this.here?.key), when: () => this.here },
      { title: "Start here", key: "[", run: () => this.resize(this.target, this.index, this.target.end), when },
      { title: "End here", key: "]", run: () => this.resize(this.target, this.target.start, this.index + 1), when },
      { title: "Split", key: "S", run: () => this.split(), when: () => this.here?.start < this.index },
      { title: "Merge with next", key: "M", run: () => this.merge(), when: () => this.following },
      { title: "Delete", key: "Delete", run: () => this.remove(this.target), when },
      app.data.may_cut && { title: "Make a clip", key: "K", run: () => this.sheet.send({ clip: this.target.key }), when: () => this.target && !this.target.source },
      { title: "Next kind", key: "T", run: () => app.setKind(LANES[(LANES.indexOf(this.kind) + 1) % LANES.length]) },
      { title: "Zoom in", key: "+", run: () => this.timeline.zoom(2) },
      { title: "Zoom out", key: "-", run: () => this.timeline.zoom(0.5) },
    ].filter(Boolean);
  }

  keys() {
    const ends = () => this.lane(this.kind).flatMap(({ start, end }) => [start, end - 1]);
    const go = (index) => index === undefined || this.app.go(this.app.player.frameAt(index));
    return {
      arrowup: () => go(ends().findLast((index) => index < this.index)),
      arrowdown: () => go(ends().find((index) => index > this.index)),
    };
  }

  get index() {
    return this.app.player.index;
  }

  changed() {
    this.lanes = null;
  }

  lane(kind) {
    const { times } = this.app.player.info, indexAt = (seconds) => floorIndex(times, seconds + SLACK_S);
    this.lanes ??= Object.groupBy(
      [...this.sheet.ranges, ...this.pieces()]
        .map(([key, value, source]) => ({ key, value, source, start: indexAt(value.start_s), end: indexAt(value.end_s) }))
        .filter(({ start, end }) => start < end)
        .sort((a, b) => a.start - b.start),
      ({ value }) => this.sheet.label(value.label).kind,
    );
    return this.lanes[kind] ?? [];
  }

  // What the sheet's gestures leave of the predictions, as `fill_gaps` does on the server.
  pieces() {
    const { ranges, predicted, leastPiece } = this.sheet, { times } = this.app.player.info;
    const marked = [...ranges.values()].filter(({ label }) => this.sheet.label(label).kind === "gesture").sort((a, b) => a.start_s - b.start_s);
    return (this.app.find(".predict").checked ? predicted : []).flatMap(({ label, start_s, end_s }) => {
      const source = `${label} ${start_s}`, over = marked.filter((each) => Math.min(each.end_s, end_s) - Math.max(each.start_s, start_s) > SLACK_S);
      if (this.dismissed.has(source) || over.some((each) => each.label === label)) return [];
      const starts = [start_s, ...over.map((each) => each.end_s)], ends = [...over.map((each) => each.start_s), end_s];
      return starts
        .map((from, i) => [`${source} ${i}`, { label, start_s: Math.max(from, times[0]), end_s: Math.min(ends[i], times.at(-1)) }, source])
        .filter(([, value]) => !over.length || value.end_s - value.start_s >= leastPiece);
    });
  }

  get predicted() {
    return this.lane("gesture").filter(({ source }) => source);
  }

  get here() {
    return this.lane(this.kind).find(({ start, end }) => start <= this.index && this.index < end);
  }

  get selected() {
    return this.lane(this.kind).find(({ key }) => key === this.chosen);
  }

  get target() {
    return this.selected ?? this.here;
  }

  get following() {
    const { target } = this;
    return target && this.lane(this.kind).find(({ start }) => start > target.start);
  }

  select(range) {
    this.chosen = range?.key;
    if (!range) this.markedIn = null;
  }

  commit(changes) {
    this.sheet.commit(changes.filter(({ before, after }) => before || after), this.app.frame);
  }

  // A prediction is not stored, so what it becomes is new.
  change(range, after) {
    const made = change("range", range?.source ? null : range, after);
    if (range?.source && range.key === this.chosen) this.chosen = made.key;
    return made;
  }

  accept(ranges) {
    this.commit(ranges.map((range) => this.change(range, range.value)));
  }

  // The one in hand, if it is predicted. Then on to the next that is.
  acceptOne() {
    const { target } = this, from = target?.start ?? this.index;
    if (target?.source) this.accept([target]);
    const next = this.predicted.find(({ start }) => start >= from) ?? this.predicted[0];
    this.chosen = next?.key;
    if (next) this.app.go(this.app.player.frameAt(next.start));
  }

  remove(range) {
    if (!range.source) return this.commit([this.change(range, null)]);
    this.dismissed.add(range.source);
    this.changed();
    this.app.say("That prediction is hidden until the page is opened again.");
  }

  // A range's value with other ends. An end that stays keeps its time, which may be outside the video shown.
  span(range, start, end) {
    const { times } = this.app.player.info, { value } = range;
    return { ...value, start_s: start === range.start ? value.start_s : times[start], end_s: end === range.end ? value.end_s : times[end] };
  }

  // Put a range from `start` to `end`, and take that much from the others in its lane.
  resize(range, start, end) {
    if (start >= end) return this.app.say("A range must end after it starts.");
    const changes = [], value = this.span(range, start, end);
    for (const other of this.lane(this.kind)) {
      if (other.source || other.key === range.key || other.end <= start || other.start >= end) continue;
      // In seconds, since what is left of it may lie outside the video shown.
      const pieces = [{ ...other.value, end_s: value.start_s }, { ...other.value, start_s: value.end_s }];
      const [first, second] = pieces.filter(({ start_s, end_s }) => end_s - start_s > SLACK_S);
      changes.push(change("range", other, first ?? null));
      if (second) changes.push(change("range", null, second));
    }
    this.commit([...changes, this.change(range, value)]);
  }

  add(start, end) {
    this.chosen = null;
    if (this.app.label) this.resize({ value: { label: this.app.label } }, start, end);
    else this.app.say("There is no label of this kind yet. A researcher can add one.");
  }

  // Phases and gestures follow each other, so the next one starts where this one ends.
  markOut() {
    const start = Math.min(this.markedIn, this.index), end = Math.max(this.markedIn, this.index) + 1;
    this.add(start, end);
    this.markedIn = this.kind !== "event" && end <= this.app.player.last ? end : null;
  }

  split() {
    const { here, index } = this;
    this.commit([this.change(here, this.span(here, here.start, index)), change("range", null, this.span(here, index, here.end))]);
  }

  merge() {
    const { target, following } = this, value = { ...target.value, end_s: following.value.end_s };
    this.commit([this.change(following, null), this.change(target, value)]);
  }

  relabel(label) {
    const range = this.selected;
    if (range && range.value.label !== label) this.commit([this.change(range, { ...range.value, label })]);
  }

  get count() {
    const { target } = this;
    const { length } = this.predicted;
    if (!target) return `Ranges: ${LANES.flatMap((kind) => this.lane(kind)).length - length}${length ? `, and ${length} predicted` : ""}`;
    return `${this.sheet.label(target.value.label).name}, ${clock(target.value.start_s)} to ${clock(target.value.end_s)}${target.source ? " (predicted)" : ""}`;
  }

  draw() {
    const { note, predicted } = this.sheet, { find } = this.app;
    find(".predictions").hidden = !note || this.kind !== "gesture";
    find("label:has(.predict)").hidden = !predicted.length;
    find(".source").textContent = predicted.length ? `${note} They count once you accept or change them.` : note;
    this.timeline.draw();
  }
}

const randomKey = () => crypto.randomUUID().replaceAll("-", "").slice(0, 20);

async function getJson(address) {
  const response = await fetch(address);
  if (!response.ok) throw new Error(response.status === 409 ? await response.text() : "The server refused it.");
  return response.json();
}

// A sheet's boxes, checked frames and ranges. Every change goes through `commit`, in the form
// that study/annotation/edits.py describes, so it can be undone and is saved at once.
class Sheet {
  boxes = new Map(); // by frame, then by key
  checked = new Set();
  ranges = new Map();
  predicted = []; // gestures, which are nobody's work until they are accepted
  labels = new Map();
  toDo = [];
  done = [];
  undone = [];
  version = 0;

  constructor(data, outbox, changed) {
    Object.assign(this, { data, outbox, changed });
  }

  // What the server has, unless this tab has changed something meanwhile. Says which it was.
  async load() {
    const { address, kind, rate_hz } = this.data, { version } = this;
    if (this.outbox.edits.length) return false;
    const [content] = await Promise.all([getJson(`${address}?kind=${kind}&rate=${rate_hz}`), this.loadLabels()]);
    if (version !== this.version) return false;
    this.boxes.clear();
    for (const [key, frame, label, track, occluded, origin, ...box] of content.boxes ?? []) {
      this.put("box", key, null, { frame, label, track, box, occluded: Boolean(occluded), origin });
    }
    this.ranges = new Map((content.ranges ?? []).map(([key, label, start_s, end_s]) => [key, { label, start_s, end_s }]));
    this.predicted = (content.predicted ?? []).map(([label, start_s, end_s]) => ({ label, start_s, end_s }));
    Object.assign(this, { note: content.note, leastPiece: content.least_s });
    Object.assign(this, { checked: new Set(content.checked), toDo: content.to_do ?? [], maxGap: content.max_gap_s });
    this.version++;
    return true;
  }

  async loadLabels() {
    this.labels = new Map((await getJson(`${this.data.address}/labels`)).map((label) => [label.id, label]));
  }

  // A label that was added elsewhere has no name here until the labels are loaded again.
  label(id) {
    return this.labels.get(id) ?? { name: "…", colour: "#fff" };
  }

  offered(kind) {
    return [...this.labels.values()].filter((label) => label.kind === kind && label.offered);
  }

  boxesOn(frame) {
    return [...(this.boxes.get(frame) ?? [])].map(([key, value]) => ({ key, value }));
  }

  put(type, key, before, after) {
    if (type === "check") return after ? this.checked.add(key) : this.checked.delete(key);
    const { frame } = after ?? before;
    if (type === "box" && !this.boxes.has(frame)) this.boxes.set(frame, new Map());
    const items = type === "box" ? this.boxes.get(frame) : this.ranges;
    if (after) items.set(key, after);
    else items.delete(key);
  }

  // `frame` is where the person was, for undo to go back to.
  commit(changes, frame) {
    if (!changes.length) return;
    this.done.push({ changes, frame });
    this.undone = [];
    this.apply(changes);
  }

  undo() {
    return this.reverse(this.done, this.undone);
  }

  redo() {
    return this.reverse(this.undone, this.done);
  }

  reverse(from, to) {
    if (!from.length) return null;
    const step = from.pop();
    const changes = step.changes.toReversed().map((change) => ({ ...change, before: change.after, after: change.before }));
    to.push({ ...step, changes });
    this.apply(changes);
    return step.frame;
  }

  apply(changes) {
    for (const { type, key, before, after } of changes) this.put(type, key, before, after);
    this.version++;
    this.send({ changes });
    this.changed(changes);
  }

  send(edit) {
    this.outbox.add({ sheet: this.data.sheet, ...edit });
  }
}

// A box or range as `{key, value}` becomes `after`. With no item it is new; with no `after`, gone.
function change(type, item, after) {
  return { type, key: item?.key ?? randomKey(), before: item?.key ? item.value : null, after };
}

export default function (component) {
  const root = component.parentElement.querySelector(".annotate");
  root.app ??= new Annotator(root, component.data);
  root.app.update(component);
  return () => setTimeout(() => root.isConnected || root.app.stop.abort());
}

const SAME_KEYS = { backspace: "delete", "=": "+" };
const HELD_KEYS = ["P", "N", "Z", "Y", "+", "-"]; // any other action, held down, would run over frames unseen

// The player, one sheet, and the tool that edits it: boxes or ranges. It talks to the routes alone.
class Annotator {
  constructor(root, data) {
    Object.assign(this, { root, data });
    const find = (this.find = (name) => root.querySelector(name));
    root.classList.add(data.kind);
    find(".holder").innerHTML = data.player;
    find(".player").removeAttribute("tabindex");
    find(".seek").after((this.strip = find(".strip")));
    const stage = find(".player");
    const player = (this.player = data.has_video ? new Player(stage) : data.is_signal ? new SignalPlayer(stage) : new StillsPlayer(stage, data.address));
    if (data.has_video) player.video.src = `${data.address}/video`;
    find(".state").append(player.status);
    player.ondraw = () => this.draw();
    // Stop exactly on the frame that the boxes are drawn for.
    player.video.addEventListener?.("pause", () => player.wanted === null && player.seek(player.shown));

    const outbox = Outbox.open(data.outbox, find(".status"), (results) => this.saved(results));
    this.sheet = new Sheet(data, outbox, (changes) => this.changed(changes));
    this.tool = data.kind === "boxes" ? new BoxTool(this) : new RangeTool(this);
    this.actions = this.makeActions();
    find(".help").textContent = this.tool.help;

    root.onkeydown = (event) => this.key(event);
    // The keys go on working after a click or a choice.
    for (const name of ["pointerup", "change"]) {
      root.addEventListener(name, ({ type, target }) => (type === "change" || !target.matches("select, option")) && this.focus());
    }
    const { signal } = (this.stop = new AbortController());
    addEventListener("focus", () => root.isConnected && this.isReady && this.reload(), { signal }); // another tab may have been busy
    keepDrawn(this.strip, () => this.draw());
    player.load(`${data.address}/frames`).then(() => this.reload());
    this.focus();
  }

  update(component) {
    this.component = component;
    const { seek } = component.data;
    if (seek !== this.sought && seek != null) this.pending = seek;
    this.sought = seek;
    this.draw();
  }

  focus() {
    this.root.focus({ preventScroll: true });
  }

  get isReady() {
    return this.sheet.version > 0 && Boolean(this.player.info?.width);
  }

  get frame() {
    return this.player.frameAt(this.player.index);
  }

  go(frame) {
    this.player.video.pause();
    if (frame !== null) this.player.seek(this.player.indexOf(frame));
  }

  say(text) {
    this.find(".notice").textContent = text;
  }

  switchOff(option, cause) {
    this.find(`.${option}`).checked = false;
    this.say(`${this.find(`.${option}`).parentElement.textContent.trim()}: switched off. ${cause}`);
  }

  // Take the server's state. With edits on their way, that waits until they are saved.
  async reload() {
    this.isStale = true;
    try {
      if (!(await this.sheet.load())) return this.sheet.outbox.edits.length || this.reload();
    } catch {
      return this.say("The annotations cannot be loaded. Reload the page.");
    }
    if (!this.root.dataset.ready) this.pending ??= this.data.may_hand_in ? this.sheet.toDo.find((frame) => !this.sheet.checked.has(frame)) : null;
    if (!this.root.dataset.ready && (this.data.is_signal || this.sheet.predicted.length)) this.tool.kind = "gesture";
    this.root.dataset.ready = true;
    this.isStale = false;
    this.setKind(this.tool.kind);
    this.changed();
  }

  changed(changes) {
    this.tool.changed(changes);
    this.draw();
  }

  saved(results) {
    const own = results.filter(({ sheet }) => sheet === this.data.sheet), last = (name) => own.findLast((result) => result[name])?.[name];
    if (last("notice")) this.say(last("notice"));
    if (last("made")) this.say(`Made the clip ${last("made")}. It is being analysed.`);
    if (this.isStale || last("notice") || last("error")) this.reload();
    const isHandedIn = own.some(({ changes }) => changes?.[0].type === "hand_in");
    if (this.root.isConnected && isHandedIn) this.component.setTriggerValue("done", Date.now());
    this.draw();
  }

  makeActions() {
    const { sheet, tool } = this;
    const actions = [
      ...tool.actions,
      { title: "Undo", key: "Z", run: () => this.go(sheet.undo()), when: () => sheet.done.length },
      { title: "Redo", key: "Y", run: () => this.go(sheet.redo()), when: () => sheet.undone.length },
      ...(this.data.may_hand_in ? [{ title: "Hand in", key: "H", run: () => sheet.send({ changes: [{ type: "hand_in" }] }), when: () => !tool.left, main: true }] : []),
    ];
    for (const action of actions) {
      const { title, key, main } = action;
      action.button = this.button(title, key, () => this.act(action), { className: main ? "main-action" : "" });
      this.find(".actions").append(action.button);
    }
    return actions;
  }

  button(title, key, onclick, more) {
    const hint = key ? [make("kbd", { textContent: key, ariaHidden: true })] : [];
    return make("button", { onclick, ariaKeyShortcuts: key, ...more }, title, ...hint);
  }

  act({ run, when }) {
    if (!this.isReady || (when && !when())) return;
    this.say("");
    run();
    this.draw();
  }

  setKind(kind) {
    const offered = (this.offered = this.sheet.offered((this.tool.kind = kind)));
    if (!offered.some(({ id }) => id === this.label)) this.label = offered[0]?.id;
    const kinds = (this.tool.kinds ?? []).map((each) => this.button(`${each}s`, null, () => this.setKind(each), { ariaPressed: each === kind }));
    const labels = offered.map(({ id, name, colour }, i) => {
      const button = this.button(name, i < 20 ? `${i < 10 ? "" : "⇧"}${(i + 1) % 10}` : null, () => this.choose(id), { value: id });
      button.style.borderLeftColor = colour;
      return button;
    });
    this.find(".kinds").replaceChildren(...kinds);
    this.find(".labels").replaceChildren(...labels);
    this.draw();
  }

  choose(label) {
    if (label === undefined) return;
    this.label = label;
    this.tool.relabel(label);
    this.draw();
  }

  key(event) {
    const { key, code, shiftKey, ctrlKey, metaKey } = event;
    if (!this.isReady) return;
    event.stopPropagation(); // Streamlit would take r, c and Escape
    const keys = { ...this.player.keys(event), escape: () => this.tool.select(null) };
    for (const action of this.actions) keys[action.key.toLowerCase()] = () => (!event.repeat || HELD_KEYS.includes(action.key)) && this.act(action);
    Object.assign(keys, this.tool.keys(event));
    for (const [other, same] of Object.entries(SAME_KEYS)) keys[other] = keys[same];
    // By the key's place, since some keyboards need Shift for a digit, and Shift changes it on others.
    const digit = /^(?:Digit|Numpad)(\d)$/.exec(code)?.[1];
    if (digit) keys[key.toLowerCase()] ??= () => this.choose(this.offered[((Number(digit) + 9) % 10) + 10 * shiftKey]?.id);
    if ((ctrlKey || metaKey) && /^[zy]$/i.test(key)) {
      event.preventDefault();
      keys[shiftKey ? "y" : key.toLowerCase()]();
    } else pressKey(event, keys);
    this.draw();
  }

  draw() {
    if (!this.isReady || !this.offered || !this.root.isConnected) return;
    if (this.pending != null) {
      const { pending } = this;
      this.pending = null;
      this.go(pending);
    }
    this.tool.draw();
    this.find(".count").textContent = this.tool.count;
    for (const { button, when, shown } of this.actions) Object.assign(button, { disabled: Boolean(when) && !when(), hidden: Boolean(shown) && !shown() });
    for (const button of this.find(".labels").children) button.ariaPressed = Number(button.value) === this.label;
  }
}

export default function ({ parentElement, data }) {
  const root = parentElement.querySelector(".shown");
  root.feedback ??= new Feedback(root, data);
  return () => root.feedback.pause();
}

const SLACK_S = 0.3; // a video stops a little after it is told to

// A player whose times count from the start of its clip. Without a video, its paths move.
class Side extends Player {
  constructor(figure, data) {
    super(figure.querySelector(".player"), data.video ? undefined : new Clock());
    Object.assign(this, { data, caption: figure.querySelector(".now") });
    this.root.onkeydown = (event) => pressKey(event, this.keys(event));
    this.find(".seek").addEventListener("input", () => this.letGo());
    if (data.video) {
      this.video.src = data.video;
      this.ready = this.load(data.frames);
    } else {
      this.setSamples(data.count, data.hz);
      new ResizeObserver(() => this.draw()).observe(this.root);
    }
  }

  get time() {
    return this.info ? this.info.times[this.shown] - this.info.times[0] + (this.data.start_s ?? 0) : 0;
  }

  indexAt(time) {
    return floorIndex(this.info.times, this.info.times[0] + time - (this.data.start_s ?? 0) + 0.001);
  }

  // Go to `start`, and play up to `end` if there is one. Resolves to whether it got there.
  async show([start, end]) {
    this.pause();
    await this.ready;
    if (!this.info) return true;
    this.seek(this.indexAt(start));
    if (end === undefined) return true;
    const from = this.indexAt(start), to = Math.min(this.last, this.indexAt(end) - 1);
    if (to <= from) return true;
    return new Promise((done) => {
      this.span = { to, done };
      super.toggle();
    });
  }

  letGo(isFinished = false) {
    this.span?.done(isFinished);
    this.span = null;
  }

  pause(isFinished = false) {
    this.letGo(isFinished);
    this.video.pause();
    this.onmove?.();
  }

  toggle() {
    this.letGo();
    super.toggle();
  }

  draw() {
    super.draw();
    if (!this.info) return;
    this.find(".clock").textContent = clock(Math.max(0, this.time)).slice(0, -1);
    if (this.data.paths) drawPaths(this.find("canvas"), this.data.paths, this.shown);
    // The video's own time, since a picture from before the seek can still arrive.
    const { times } = this.info, { span } = this;
    if (span && times[0] + this.video.currentTime >= times[span.to]) {
      queueMicrotask(() => this.span === span && this.pause(true)); // a Clock is in mid tick
    }
    this.onmove?.();
  }
}

class Feedback {
  constructor(root, { html, players, steps }) {
    root.innerHTML = html; // the server has escaped everyone's text
    Object.assign(this, { root, steps, step: -1, both: root.querySelector(".play-both") });
    this.sides = Object.entries(players).map(([name, data]) =>
      Object.assign(new Side(root.querySelector(`figure.${name}`), data), { name }),
    );
    for (const side of this.sides) (side.onmove = () => this.follow(side))();
    root.onclick = ({ target }) => this.click(target.closest("[data-step], button"));
  }

  click(target) {
    if (!target || !this.sides.length || target.closest(".player")) return;
    const { start, end, step } = target.dataset, wasPlaying = this.run;
    this.pause();
    if (target === this.both) return wasPlaying || this.playBoth();
    if (target.matches(".step-back")) return this.showStep(Math.max(0, this.step - 1));
    if (target.matches(".step-on")) return this.showStep(Math.min(this.steps.length - 1, this.step + 1));
    this.root.querySelector(".watching").scrollIntoView({ block: "start" });
    if (step) this.showStep(Number(step));
    else this.showMoment(Number(start), end && Number(end));
  }

  // The example shows the same step as the moment, if it has one.
  showMoment(start, end) {
    const index = this.stepAt("own", end ? (start + end) / 2 : start), [own, example] = this.sides;
    const partner = this.steps[index]?.example;
    this.mark(index);
    own.show([start, end]);
    if (partner) example?.show(end ? partner : [partner[0]]);
  }

  async showStep(index) {
    this.mark(index);
    const plays = this.sides.map((side) => (this.steps[index][side.name] ? side.show(this.steps[index][side.name]) : true));
    return (await Promise.all(plays)).every(Boolean);
  }

  // Step by step, the quicker one waiting for the other. Without steps, both from the start.
  async playBoth() {
    const run = (this.run = {});
    this.both.textContent = "Pause both";
    if (!this.steps.length) await Promise.all(this.sides.map((side) => side.show([0, Infinity])));
    let index = this.step < this.steps.length - 1 ? Math.max(0, this.step) : 0;
    while (index < this.steps.length && this.run === run && (await this.showStep(index))) index++;
    if (this.run === run) this.pause();
  }

  pause() {
    this.run = null;
    if (this.both) this.both.textContent = "Play both";
    for (const side of this.sides) side.pause();
  }

  stepAt(name, time) {
    return this.steps.findIndex(({ [name]: span }) => span && span[0] <= time && time < span[1]);
  }

  mark(index) {
    this.step = index;
    for (const each of this.root.querySelectorAll("[data-step]")) {
      each.setAttribute("aria-current", Number(each.dataset.step) === index);
    }
    for (const side of this.sides) this.follow(side);
  }

  // Name the step on screen. One that only the other has is named as such.
  follow({ name, time, caption, video }) {
    if (!caption) return;
    const marked = this.steps[this.step]?.[name], isLeftOut = marked === null && video.paused;
    const isAtMarked = marked && time > marked[0] - SLACK_S && time < marked[1] + SLACK_S;
    const index = isAtMarked ? this.step : this.stepAt(name, time);
    const words = this.root.querySelector(`.steps [data-step="${index}"] .name`)?.textContent ?? "";
    caption.textContent = isLeftOut ? "has no such step here" : words;
  }
}

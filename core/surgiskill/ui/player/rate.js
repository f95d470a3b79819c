export default function ({ parentElement, data }) {
  const root = parentElement.querySelector(".rate");
  root.form ??= new RatingForm(root, data);
}

const PRELOADED = 2;
const DOUBLE_TAP_MS = 300;
const TICK_MS = 500;
const REFRESH_MS = 5000;

const isDone = ({ answer, rubric }) => rubric.items.every(({ key }) => key in answer.scores);

// One clip after another, each in a player of its own that has loaded before its turn.
class RatingForm {
  clips = []; // the one on screen, then those that wait
  history = []; // the finished ones, for undo
  players = new Map();
  edits = 0;
  refreshedAt = -Infinity;

  constructor(root, data) {
    Object.assign(this, { root, data });
    const find = (this.find = (name) => root.querySelector(name));
    find("template").innerHTML = data.player;
    this.note = find(".note input");
    this.note.maxLength = data.max_comment;
    this.outbox = Outbox.open(data.address, find(".saved"), (results) => this.saved(results));

    find(".undo").onclick = () => this.undo();
    find(".next").onclick = () => this.advance();
    find(".cannot").onclick = (event) => this.isMeant(event) && this.cannotAssess();
    for (const [flag, textContent] of Object.entries(data.flags)) {
      find(".flags").append(make("button", { textContent, value: flag, onclick: () => this.flag(flag) }));
    }
    this.note.onfocus = () => this.player?.video.pause();
    this.note.addEventListener("keydown", (event) => {
      event.stopPropagation(); // Streamlit cannot see that this is a text field, and would take r and c
      if (event.key === "Escape") this.note.blur();
    });
    find(".note").onsubmit = (event) => {
      event.preventDefault();
      this.keepComment();
    };
    // A clicked button gives up the focus, so that Space still pauses.
    root.addEventListener("click", ({ detail, target }) => detail && target.matches("button, [type=checkbox]") && target.blur());
    root.addEventListener("change", ({ target }) => target.matches("select") && target.blur());

    this.stop = new AbortController();
    const { signal } = this.stop;
    document.addEventListener("keydown", (event) => this.key(event), { signal });
    addEventListener("pagehide", () => this.keepComment() && this.outbox.flush(), { signal });
    root.focus({ preventScroll: true }); // or the link that led here would take Space and Enter
    this.tick();
  }

  get clip() {
    return this.clips[0];
  }

  get player() {
    return this.players.get(this.clip?.key);
  }

  tick() {
    if (!this.root.isConnected) {
      this.keepComment();
      return this.stop.abort();
    }
    const isStuck = this.clips.slice(0, PRELOADED + 1).some(({ ready }) => !ready);
    if (!document.hidden && (isStuck || performance.now() - this.refreshedAt > REFRESH_MS)) this.refresh();
    this.measure();
    setTimeout(() => this.tick(), TICK_MS);
  }

  async refresh() {
    if (this.refreshing) return;
    this.refreshing = true;
    const edits = this.edits, wasIdle = !this.outbox.edits.length;
    const response = await fetch(this.data.address, { signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(() => null);
    const queue = response?.ok && (await response.json().catch(() => null));
    this.refreshing = false;
    this.refreshedAt = performance.now();
    if (queue) this.merge(queue, wasIdle && edits === this.edits);
    else if ([401, 403].includes(response?.status)) this.shut();
  }

  // The server's list holds, unless answers were on their way while it was made.
  merge({ clips, last, total }, isCurrent) {
    const mine = new Map(this.clips.map((clip) => [clip.key, clip]));
    const unsent = new Map(this.outbox.edits.map(({ key, answer }) => [key, answer]));
    const finished = new Set(isCurrent ? [] : this.history.map(({ key }) => key));
    for (const { key, answer: { scores, flags, comments } } of isCurrent ? clips : []) {
      const own = mine.get(key)?.answer; // which another device may have added to
      if (!own || JSON.stringify([own.scores, own.flags, own.comments]) === JSON.stringify([scores, flags, comments])) continue;
      Object.assign(own, { scores, flags, comments });
      this.drawn = null;
    }
    const listed = clips
      .filter(({ key }) => !finished.has(key))
      .map(({ answer, ...clip }) => Object.assign(mine.get(clip.key) ?? { answer: unsent.get(clip.key) ?? answer }, clip))
      .filter((clip) => !isDone(clip));
    const stays = (clip) => !isCurrent || (clip === this.clip && (listed.includes(clip) || isDone(clip)));
    const merged = [...new Set([...this.clips.filter(stays), ...listed])];
    if (merged[0] !== this.clip) this.keepComment(); // or it would go to the next clip
    this.clips = merged;
    if (isCurrent && last?.key !== this.clip?.key && last?.key !== this.history.at(-1)?.key) this.history = last ? [last] : [];
    Object.assign(this, { total, isCurrent, isShut: false });
    this.show();
  }

  shut() {
    this.keepComment();
    Object.assign(this, { clips: [], history: [], isShut: true });
    this.show();
  }

  saved(results) {
    const reference = results.findLast(({ key }) => key === this.clip?.key)?.reference;
    if (reference) {
      this.clip.reference = reference;
      this.drawForm();
    }
    this.refreshedAt = -Infinity;
    if (this.clips.length <= 2 * PRELOADED) this.refresh();
  }

  show() {
    const { clip, find } = this, before = this.onScreen;
    const settings = before?.video ?? { playbackRate: 1, loop: true };
    const { playbackRate, loop } = settings;
    const wanted = this.clips.slice(0, PRELOADED + 1).filter(({ ready }) => ready).map(({ key }) => key);
    wanted.forEach((key) => this.loadPlayer(key));
    if (this.player && this.player !== before) {
      const player = (this.onScreen = this.player);
      player.root.hidden = false;
      player.setSpeed(playbackRate);
      player.setLoop(loop);
      player.video.play().catch(() => {});
      this.shownAt = this.measuredAt = performance.now();
    }
    for (const [key, player] of this.players) {
      if (player !== this.player) player.video.pause();
      player.root.hidden = player !== this.player;
      if (wanted.includes(key)) continue;
      player.root.remove();
      player.video.removeAttribute("src"); // frees the decoder
      player.video.load();
      this.players.delete(key);
    }
    find(".work").hidden = !this.player;
    find(".notice").hidden = !!this.player;
    find(".notice").textContent = this.notice();
    find(".title").textContent = clip ? `${clip.practice ? "Practice" : "Clip"} ${clip.number} of ${this.total} · ${clip.task}` : "Rate";
    Object.assign(find("progress"), { max: this.total || 1, value: clip ? clip.number - 1 : this.total, hidden: !this.total || this.isShut });
    if (this.drawn !== clip || !clip) this.drawForm();
  }

  notice() {
    if (this.isShut) return "Your link has ended, or someone else has signed in here. Open your own link, or ask for a new one.";
    if (this.clip) return "The next video is being prepared…";
    if (!this.isCurrent) return "Saving your answers…";
    return this.total ? "That was the last clip. Thank you." : "No clips are waiting for you. New ones will appear here.";
  }

  loadPlayer(key) {
    if (!this.players.has(key)) {
      const root = this.find("template").content.firstElementChild.cloneNode(true);
      this.find(".players").append(Object.assign(root, { hidden: true }));
      this.players.set(key, new Player(root));
    }
    const player = this.players.get(key), { video } = player;
    if (!video.src || video.error) {
      video.src = `api/rate/${key}/video`;
      if (player === this.onScreen) video.play().catch(() => {});
    }
    if (!player.info) player.load(`api/rate/${key}/frames`);
  }

  drawForm() {
    const { clip, find } = this;
    const last = Object.values((Object.keys(clip?.answer.scores ?? {}).length ? clip : this.history.at(-1))?.answer.scores ?? {});
    find(".undo").disabled = !last.length;
    find(".undo").textContent = last.length ? `Undo ${last.at(-1) ?? "“cannot”"}` : "Undo";
    if (!(this.drawn = clip)) return;
    const { rubric, answer } = clip;
    find(".items").replaceChildren(...rubric.items.map((item) => this.drawItem(item)));
    if (rubric.items.length > 1) find(".active")?.scrollIntoView({ block: "nearest" });
    find(".reveal").hidden = !isDone(clip);
    find(".reveal span").textContent = clip.reference ? "This was practice, and does not count." : "The reference comes once this is saved.";
    find(".credit").textContent = `${rubric.name}. ${rubric.credit}`;
    for (const button of this.root.querySelectorAll(".flags [value]")) button.ariaPressed = answer.flags.includes(button.value);
    this.note.disabled = answer.comments.length >= this.data.max_comments;
    find(".comments").replaceChildren(...answer.comments.map((comment) => this.drawComment(comment)));
  }

  drawItem(item) {
    const { rubric: { low, high, items }, answer, reference } = this.clip;
    const points = Array.from({ length: high - low + 1 }, (_, i) => low + i);
    const choices = [...points, ...(items.length > 1 ? [null] : [])].map((score) =>
      make("button", {
        textContent: score ?? "?",
        title: score === null ? "Cannot assess this item (?)" : "",
        ariaPressed: answer.scores[item.key] === score,
        onclick: (event) => this.isMeant(event) && this.score({ [item.key]: score }),
      }),
    );
    const anchors = [[low, item.low], [(low + high) / 2, item.middle], [high, item.high]]
      .filter(([, text]) => text)
      .flatMap(([score, text]) => [make("dt", {}, score), make("dd", {}, text)]);
    const legend = make("legend", {}, item.title, reference && isDone(this.clip) ? make("b", {}, ` · reference ${reference[item.key]}`) : "");
    const className = item === this.openItem || items.length === 1 ? "active" : "";
    return make("fieldset", { className }, legend, make("div", { className: "choices" }, ...choices), make("dl", { className: "anchors" }, ...anchors));
  }

  drawComment(comment) {
    const { answer } = this.clip;
    const jump = () => this.player.seekTime(comment.time_s);
    const remove = () => {
      answer.comments = answer.comments.filter((other) => other !== comment);
      this.save({ undo: true });
    };
    return make(
      "li",
      {},
      make("button", { onclick: jump }, clock(comment.time_s)),
      make("span", {}, comment.text),
      make("button", { ariaLabel: "Remove this comment", onclick: remove }, "×"),
    );
  }

  get openItem() {
    return this.clip.rubric.items.find(({ key }) => !(key in this.clip.answer.scores));
  }

  // The second half of a double tap must not score the clip that the first half brought up.
  isMeant({ detail }) {
    return detail < 2 || performance.now() - this.shownAt > DOUBLE_TAP_MS || Object.keys(this.clip.answer.scores).length > 0;
  }

  key(event) {
    if (!this.root.isConnected) return;
    const actions = { z: () => this.undo(), backspace: () => this.undo() };
    if (this.player) {
      const { low, high } = this.clip.rubric, item = this.openItem;
      actions.x = () => this.cannotAssess();
      actions.n = () => this.note.focus();
      if (!item) actions.enter = () => this.advance();
      else actions["?"] = () => this.score({ [item.key]: null });
      for (let score = high; item && score >= low; score--) actions[score % 10] = () => this.score({ [item.key]: score });
    }
    // A key that is held down steps through frames, but never through clips.
    pressKey(event, { ...this.player?.keys(event), ...(!event.repeat && actions) });
  }

  cannotAssess() {
    this.score(Object.fromEntries(this.clip.rubric.items.map(({ key }) => [key, null])));
  }

  score(scores) {
    const { clip, player: { video } } = this;
    const isUnseen = video.readyState < 2 && !video.played.length;
    if (isUnseen && !(video.error && navigator.onLine && Object.values(scores).every((score) => score === null))) return;
    for (const key in scores) delete clip.answer.scores[key]; // undo goes by this order
    Object.assign(clip.answer.scores, scores);
    this.takeComment();
    this.save();
    if (isDone(clip) && !clip.practice) this.advance();
  }

  advance() {
    this.keepComment();
    this.history.push(this.clips.shift());
    this.isCurrent = false;
    this.show();
  }

  undo() {
    this.keepComment();
    if (!Object.keys(this.clip?.answer.scores ?? {}).length) {
      if (!this.history.length) return;
      this.clips.unshift(this.history.pop());
    }
    const { answer } = this.clip, given = Object.entries(answer.scores);
    answer.scores = Object.fromEntries(given.every(([, score]) => score === null) ? [] : given.slice(0, -1));
    this.show();
    this.save({ undo: true });
  }

  flag(flag) {
    const { answer } = this.clip;
    const undo = answer.flags.includes(flag);
    answer.flags = undo ? answer.flags.filter((other) => other !== flag) : [...answer.flags, flag];
    this.save({ undo });
  }

  // What is typed is saved with its clip, even if it was never added.
  keepComment() {
    const isTaken = this.takeComment();
    if (isTaken) this.save();
    return isTaken;
  }

  takeComment() {
    const text = this.note.value.trim();
    if (!text || !this.player) return false;
    this.clip.answer.comments.push({ time_s: Number(this.player.mediaTime.toFixed(3)), text });
    this.note.value = "";
    this.note.blur();
    return true;
  }

  // Time counts while the tab is in view. The speed is the mean over the time spent playing.
  measure() {
    const seconds = Math.min(performance.now() - this.measuredAt, 4 * TICK_MS) / 1000;
    this.measuredAt = performance.now();
    if (!this.player || document.hidden) return;
    const { clip } = this, { answer } = clip, { played, duration, paused, playbackRate } = this.player.video;
    answer.seconds_spent += seconds;
    if (!paused && seconds) {
      clip.playing = (clip.playing ?? 0) + seconds;
      answer.playback_speed += ((playbackRate - answer.playback_speed) * seconds) / clip.playing;
    }
    let watched = 0;
    for (let i = 0; i < played.length; i++) watched += (played.end(i) - played.start(i)) / duration;
    answer.share_watched = Math.min(1, Math.max(answer.share_watched, watched || 0));
  }

  save(options) {
    this.measure();
    this.edits++;
    this.outbox.add({ key: this.clip.key, answer: this.clip.answer, ...options });
    this.drawForm();
  }
}

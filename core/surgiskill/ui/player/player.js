const SETTLE_MS = 250;
const LABEL_STEPS_S = [1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600];

// The last index whose value is at most `value`, or 0.
function floorIndex(sorted, value) {
  let low = 0, high = sorted.length - 1;
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (sorted[middle] <= value) low = middle;
    else high = middle - 1;
  }
  return low;
}

function clock(seconds) {
  const hundredths = Math.round(seconds * 100);
  return `${Math.floor(hundredths / 6000)}:${((hundredths % 6000) / 100).toFixed(2).padStart(5, "0")}`;
}

const minutes = (seconds) => clock(Math.round(seconds)).slice(0, -3);

// The seconds between the labels of a time axis, on which `x` gives a time's place in pixels.
const tickStep = (x) => LABEL_STEPS_S.find((step) => x(step) - x(0) > 65) ?? LABEL_STEPS_S.at(-1);

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// A cleared canvas, drawn on in CSS pixels.
function penFor(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}

// A video that knows which frame it shows.
class Player {
  // Indexes count the copy's frames from 0. `shown` is on screen; `wanted` is being sought.
  shown = 0;
  wanted = null;
  mediaTime = 0;

  constructor(root, video = root.querySelector("video")) {
    Object.assign(this, { root, video, status: root.querySelector(".status") });
    const find = (this.find = (name) => root.querySelector(name));
    video.muted = true;

    find(".play").onclick = find("canvas").onclick = () => this.toggle();
    find(".back").onclick = () => this.step(-1);
    find(".forward").onclick = () => this.step(1);
    find(".seek").oninput = (event) => this.seek(Number(event.target.value));
    find(".speed").onchange = (event) => this.setSpeed(Number(event.target.value));
    find(".loop").onchange = (event) => this.setLoop(event.target.checked);
    video.onplay = video.onpause = () => (find(".play").textContent = video.paused ? "Play" : "Pause");
    video.onerror = () => (this.status.textContent = "The video cannot be loaded.");
    video.onloadstart = () => (this.status.textContent = "");

    // Only this callback knows which picture is on screen; currentTime runs ahead of it.
    const onFrame = (_, { mediaTime }) => {
      this.mediaTime = mediaTime;
      if (root.isConnected) this.draw();
      else video.pause(); // a Clock would run on after its page has gone
      video.requestVideoFrameCallback(onFrame);
    };
    video.requestVideoFrameCallback(onFrame);
    // It misses a picture that arrives while it runs. A finished seek is as sure, once it is painted.
    video.onseeked = () => {
      clearTimeout(this.settling);
      this.settling = setTimeout(() => {
        if (this.wanted === null || video.seeking || !video.paused) return;
        this.mediaTime = video.currentTime;
        this.draw();
      }, SETTLE_MS);
    };
  }

  // The frame that is on screen, or about to be.
  get index() {
    return this.wanted ?? this.shown;
  }

  frameAt(index) {
    return this.info.first + index;
  }

  indexOf(frame) {
    return frame - this.info.first;
  }

  async load(address) {
    this.address = address;
    const info = await fetch(address).then((response) => response.ok && response.json()).catch(() => null);
    if (address !== this.address) return;
    if (!info) return (this.status.textContent = "The frames cannot be loaded.");
    this.setFrames(info);
  }

  setFrames(info) {
    this.info = info;
    if (!(this.video instanceof HTMLVideoElement)) this.video.duration = info.times.at(-1) - info.times[0];
    this.last = info.times.length - 2;
    this.find(".seek").max = this.last;
    this.root.style.setProperty("--aspect", info.width / info.height);
    this.draw();
  }

  // For a signal with no video.
  setSamples(count, hz, first = 0) {
    this.setFrames({ width: 16, height: 9, first, times: Array.from({ length: count + 1 }, (_, i) => (first + i) / hz) });
  }

  // A copy that is made again has a new address.
  setSource(address) {
    if (address && address !== this.video.getAttribute("src")) this.video.src = address;
  }

  setSpeed(speed) {
    this.find(".speed").value = this.video.playbackRate = this.video.defaultPlaybackRate = speed;
  }

  setLoop(loop) {
    this.find(".loop").checked = this.video.loop = loop;
  }

  changeSpeed(steps) {
    const { options, selectedIndex } = this.find(".speed");
    this.setSpeed(Number(options[selectedIndex + steps]?.value ?? this.video.playbackRate));
  }

  toggle() {
    this.wanted = null;
    if (this.video.paused) this.video.play().catch(() => {});
    else this.video.pause();
  }

  step(frames) {
    this.video.pause();
    this.seek(this.index + frames);
  }

  // The middle of a frame, since its edge may round to the frame before.
  seek(index) {
    if (!this.info) return;
    const { times } = this.info;
    index = Math.max(0, Math.min(this.last, index));
    this.wanted = this.video.paused ? index : null;
    this.video.currentTime = (times[index] + times[index + 1]) / 2 - times[0];
  }

  seekTime(time) {
    if (this.info) this.seek(floorIndex(this.info.times, time));
  }

  keys({ shiftKey }) {
    return {
      " ": () => this.toggle(),
      arrowleft: () => this.step(shiftKey ? -10 : -1),
      arrowright: () => this.step(shiftKey ? 10 : 1),
      l: () => this.setLoop(!this.video.loop),
      ",": () => this.changeSpeed(-1),
      ".": () => this.changeSpeed(1),
    };
  }

  draw() {
    if (!this.info) return;
    const { times, first } = this.info;
    const index = (this.shown = Math.min(this.last, floorIndex(times, times[0] + this.mediaTime + 0.0005)));
    if (this.wanted === index) this.wanted = null;
    this.root.dataset.frame = first + index;
    this.find(".seek").value = this.wanted ?? index;
    this.find(".clock").textContent = `${clock(times[index])} · frame ${first + index}`;
    this.ondraw?.();
  }
}

// Run the action for a key, unless the key means something where the focus is.
function pressKey(event, actions) {
  const target = event.composedPath()[0], key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey || event.altKey || !actions[key]) return;
  if (target.matches("select") && /^( |arrow.*)$/.test(key)) return;
  if (target.matches("a, button, [type=checkbox]") && /^( |enter)$/.test(key)) return;
  event.preventDefault();
  actions[key]();
}

// For a canvas drawn in the text's colour: again at another size, and in another theme.
function keepDrawn(element, draw) {
  new ResizeObserver(draw).observe(element);
  element.style.transition = "color 1ms";
  element.addEventListener("transitionend", draw);
}

const RULER_PX = 18;
const THUMBNAIL_PX = 52;
const LANE_PX = 30;
const KEPT_THUMBNAILS = 300;
const TICKS_S = [0.2, 1, 5, 15, 60, 300, 900, 3600];

// The timeline under the video: a ruler, thumbnails or a signal's curves, and a lane for each kind of range.
class Timeline {
  from = 0; // the index at its left edge
  scale = 1;
  thumbnails = new Map();

  constructor(tool) {
    const { strip, data } = tool.app;
    Object.assign(this, { tool, strip, player: tool.app.player });
    if (data.has_video) {
      this.source = make("video", { src: `${data.address}/video`, muted: true, preload: "metadata" });
      this.source.onloadedmetadata = () => tool.app.draw();
      this.source.onseeked = () => this.keepThumbnail();
    }
    strip.onpointerdown = (event) => this.press(event);
    strip.onpointermove = (event) => this.move(event);
    strip.onpointerup = strip.onpointercancel = (event) => this.release(event);
    strip.onwheel = (event) => {
      event.preventDefault();
      this.from += event.deltaX / this.step;
      this.zoom(Math.exp(-Math.max(-100, Math.min(100, event.deltaY)) / 200), this.indexAt(event));
    };
  }

  get frames() {
    return this.player.last + 1;
  }

  // Pixels in a frame.
  get step() {
    return (this.strip.clientWidth * this.scale) / this.frames;
  }

  x(index) {
    return (index - this.from) * this.step;
  }

  indexAt({ clientX }) {
    return Math.max(0, Math.min(this.frames, this.from + (clientX - this.strip.getBoundingClientRect().left) / this.step));
  }

  zoom(factor, around = this.player.index) {
    const x = this.x(around);
    this.scale = Math.max(1, Math.min(this.frames / 20, this.scale * factor));
    this.from = around - x / this.step;
    this.tool.app.draw();
  }

  // What a pointer is over: a lane's `kind`, a `range` in it, and which of its ends would move.
  grab(event) {
    const at = this.indexAt(event), y = event.clientY - this.strip.getBoundingClientRect().top;
    const kind = LANES[Math.floor((y - RULER_PX - THUMBNAIL_PX) / LANE_PX)], reach = (REACH_PX[event.pointerType] ?? 6) / this.step;
    const away = ({ start, end }) => Math.max(start - at, at - end);
    const range = kind && this.tool.lane(kind).filter((each) => away(each) < reach).sort((a, b) => away(a) - away(b))[0];
    if (!range) return { at, kind };
    const edge = Math.min(reach, (range.end - range.start) / 4), ends = [at < range.start + edge, at > range.end - edge];
    return { at, kind, range, ends: ends.includes(true) ? ends : [true, true] };
  }

  press(event) {
    const { app } = this.tool;
    if (!app.isReady) return;
    this.strip.setPointerCapture(event.pointerId);
    const drag = (this.drag = this.grab(event));
    if (drag.kind && drag.kind !== this.tool.kind) app.setKind(drag.kind);
    this.tool.chosen = drag.range?.key;
    this.player.seek(Math.floor(drag.at));
    app.draw();
  }

  move(event) {
    const { drag, tool } = this;
    if (!drag) {
      const { ends } = tool.app.isReady ? this.grab(event) : {};
      return (this.strip.style.cursor = !ends ? "" : ends[0] && ends[1] ? "grab" : "ew-resize");
    }
    const at = this.indexAt(event), { range, ends } = drag;
    if (!drag.kind) return this.player.seek(Math.floor(at));
    if (!drag.span && Math.abs(at - drag.at) * this.step < MIN_DRAG_PX) return;
    let by = Math.round(at - drag.at);
    if (range) {
      const least = ends[0] ? -range.start : range.start + 1 - range.end;
      by = Math.max(least, Math.min(ends[1] ? this.frames - range.end : range.end - 1 - range.start, by));
    }
    drag.span = range ? [range.start + by * ends[0], range.end + by * ends[1]] : [drag.at, at].map(Math.round).sort((a, b) => a - b);
    this.player.seek(range ? (ends[0] ? drag.span[0] : drag.span[1] - 1) : Math.floor(at));
    tool.app.draw();
  }

  release({ type }) {
    const { span, range } = this.drag ?? {};
    this.drag = null;
    if (span && type === "pointerup") range ? this.tool.resize(range, ...span) : this.tool.add(...span);
    this.tool.app.draw();
  }

  draw() {
    const { strip, player, tool } = this, shown = this.frames / this.scale, { index } = player;
    if (index !== this.followed && !this.drag && (index < this.from || index >= this.from + shown)) this.from = index - shown / 4;
    this.followed = index;
    this.from = Math.max(0, Math.min(this.frames - shown, this.from));
    const pen = penFor(strip), ink = getComputedStyle(strip).color;
    Object.assign(pen, { font: "11px sans-serif", textBaseline: "middle", fillStyle: ink });
    this.drawRuler(pen, shown);
    if (this.source) this.drawThumbnails(pen, shown);
    else this.drawCurves(pen, shown);
    LANES.forEach((kind, row) => this.drawLane(pen, kind, RULER_PX + THUMBNAIL_PX + row * LANE_PX + 3, ink));
    pen.fillStyle = "#D55E00";
    pen.fillRect(this.x(index + 0.5) - 1, 0, 2, strip.clientHeight);
  }

  drawRuler(pen, shown) {
    const { times } = this.player.info, start = times[Math.floor(this.from)], end = times[Math.floor(this.from + shown)];
    const tick = TICKS_S.find((seconds) => (seconds / (end - start)) * this.strip.clientWidth > 70) ?? TICKS_S.at(-1);
    for (let n = Math.ceil(start / tick); n * tick < end; n++) {
      const x = this.x(floorIndex(times, n * tick + SLACK_S));
      pen.fillRect(x, 2, 1, RULER_PX - 2);
      pen.fillText(clock(n * tick).replace(/\.00$/, ""), x + 4, RULER_PX / 2);
    }
  }

  // Each slot shows the frame at its middle. Slots lie on a fixed grid, so that panning keeps them.
  drawThumbnails(pen, shown) {
    const { width, height, times } = this.player.info, wide = (THUMBNAIL_PX * width) / height, frames = wide / this.step;
    for (let slot = Math.floor(this.from / frames); slot * frames < this.from + shown; slot++) {
      const index = Math.min(this.player.last, Math.floor((slot + 0.5) * frames)), thumbnail = this.thumbnails.get(index);
      if (thumbnail) pen.drawImage(thumbnail, this.x(slot * frames), RULER_PX, wide - 1, THUMBNAIL_PX);
      else if (this.sought === undefined && this.source.readyState) {
        this.sought = index;
        this.source.currentTime = (times[index] + times[index + 1]) / 2 - times[0];
      }
    }
  }

  drawCurves(pen, shown) {
    const { step, lines } = this.player.curves, first = Math.floor(this.from / step);
    for (const { colour, heights } of lines) {
      pen.beginPath();
      heights.slice(first, first + shown / step + 2).forEach((height, i) => pen.lineTo(this.x((first + i + 0.5) * step), RULER_PX + 2 + (1 - height) * (THUMBNAIL_PX - 4)));
      Object.assign(pen, { strokeStyle: colour, lineWidth: 1, lineJoin: "round" }).stroke();
    }
  }

  keepThumbnail() {
    const { width, height } = this.player.info, tall = THUMBNAIL_PX * devicePixelRatio;
    const canvas = make("canvas", { width: (tall * width) / height, height: tall });
    canvas.getContext("2d").drawImage(this.source, 0, 0, canvas.width, canvas.height);
    this.thumbnails.set(this.sought, canvas);
    if (this.thumbnails.size > KEPT_THUMBNAILS) this.thumbnails.delete(this.thumbnails.keys().next().value);
    this.sought = undefined;
    this.tool.app.draw();
  }

  drawLane(pen, kind, top, ink) {
    const { tool, drag } = this, tall = LANE_PX - 4, isOwn = kind === tool.kind;
    const bar = (start, end, label, isOutlined, isPredicted) => {
      const { name, colour } = tool.sheet.label(label), x = this.x(start), wide = Math.max(2, this.x(end) - x - 1);
      if (x > this.strip.clientWidth || x + wide < 0) return;
      pen.save();
      pen.beginPath();
      pen.rect(x, top, wide, tall);
      pen.clip();
      Object.assign(pen, { fillStyle: colour, strokeStyle: ink, lineWidth: 5 });
      pen.fill();
      if (isOutlined) pen.stroke();
      if (isPredicted) hatch(pen, x, top, wide, tall);
      pen.fillStyle = inkOn(colour);
      if (wide > 16) pen.fillText(name, Math.max(x, 0) + 6, top + tall / 2);
      pen.restore();
    };
    pen.fillStyle = isOwn ? "#8884" : "#8882";
    pen.fillRect(0, top, this.strip.clientWidth, tall);
    pen.fillStyle = ink;
    pen.fillText(`${kind}s`, 6, top + tall / 2);
    for (const { key, start, end, value, source } of tool.lane(kind)) {
      if (!(drag?.span && key === drag.range?.key)) bar(start, end, value.label, key === tool.chosen, source);
    }
    if (isOwn && drag?.span) bar(...drag.span, drag.range?.value.label ?? tool.app.label, true);
    pen.globalAlpha = 0.5;
    if (isOwn && tool.markedIn !== null) bar(tool.markedIn, Math.max(tool.markedIn, tool.index + 1), tool.app.label, true);
    pen.globalAlpha = 1;
  }
}

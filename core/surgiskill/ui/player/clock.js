// Stands in for a video where there is none, with as much of its interface as a Player uses.
class Clock {
  paused = true;
  playbackRate = 1;
  time = 0;

  get currentTime() {
    return this.time;
  }

  set currentTime(time) {
    this.time = time;
    this.callback?.(0, { mediaTime: time });
  }

  requestVideoFrameCallback(callback) {
    this.callback = callback;
  }

  async play() {
    if (this.time >= this.duration) this.time = 0;
    this.paused = false;
    this.onplay();
    let before = performance.now();
    const tick = () => {
      const now = performance.now(), time = this.time + ((now - before) / 1000) * this.playbackRate;
      before = now;
      this.currentTime = this.loop ? time % this.duration : Math.min(time, this.duration);
      if (this.time >= this.duration) this.pause();
      else if (!this.paused) this.request = requestAnimationFrame(tick);
    };
    this.request = requestAnimationFrame(tick);
  }

  pause() {
    cancelAnimationFrame(this.request);
    this.paused = true;
    this.onpause();
  }
}

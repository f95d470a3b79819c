// A recording with a signal and no video: its tools' paths move behind the player's controls.
class SignalPlayer extends Player {
  constructor(root) {
    super(root, new Clock());
    new ResizeObserver(() => this.draw()).observe(root);
  }

  setFrames({ first, count, hz, paths, curves }) {
    Object.assign(this, { paths, curves });
    super.setFrames({ width: 16, height: 9, first, times: Array.from({ length: count + 1 }, (_, i) => (first + i) / hz) });
  }

  draw() {
    super.draw();
    if (this.info) drawPaths(this.find("canvas"), this.paths, this.shown);
  }
}

// A folder of stills, or frames picked from a video, behind the player's controls.
class StillsPlayer extends Player {
  constructor(root, address) {
    super(root);
    this.pictures = `${address}/pictures`;
    this.loaded = new Map();
    this.video.hidden = true;
    this.picture = make("img", { alt: "" });
    this.video.after(this.picture);
    for (const name of [".play", ".speed", "label:has(.loop)"]) this.find(name).hidden = true;
  }

  setFrames(info) {
    this.info = info;
    this.find(".seek").max = this.last = info.sizes.length - 1;
    this.seek(0);
  }

  frameAt(index) {
    return this.info.frames[index];
  }

  indexOf(frame) {
    return floorIndex(this.info.frames, frame);
  }

  toggle() {}

  // The last few pictures are kept, so that a step shows at once.
  fetch(index) {
    if (!this.loaded.has(index)) {
      const picture = make("img", { alt: "", src: `${this.pictures}/${this.frameAt(index)}` });
      this.loaded.set(index, picture.decode().then(() => picture, () => (this.loaded.delete(index), null)));
      if (this.loaded.size > 8) this.loaded.delete(this.loaded.keys().next().value);
    }
    return this.loaded.get(index);
  }

  async seek(index) {
    if (!this.info) return;
    this.wanted = index = Math.max(0, Math.min(this.last, index));
    const picture = await this.fetch(index);
    if (index !== this.wanted) return;
    const shown = picture ?? make("img", { alt: "This picture cannot be loaded." });
    this.picture.replaceWith(shown);
    [this.info.width, this.info.height] = this.info.sizes[index];
    this.root.style.setProperty("--aspect", this.info.width / this.info.height);
    Object.assign(this, { picture: shown, shown: index, wanted: null, isMissing: !picture });
    this.draw();
    if (index < this.last) this.fetch(index + 1);
  }

  draw() {
    if (!this.info?.width) return;
    this.root.dataset.frame = this.frameAt(this.shown);
    this.find(".seek").value = this.index;
    this.find(".clock").textContent = `picture ${this.shown + 1} of ${this.last + 1}`;
    this.ondraw?.();
  }
}

const RETRY_MS = 1000;
const TIMEOUT_MS = 15000;
const SLOWEST_BYTES_MS = 50; // a large edit gets longer
const BATCH = 50;
const BEACON_BYTES = 60000;
const REFUSAL_MS = 10000; // so that the next edit's "Saved" does not hide it
const SIGN_IN = "Open your own link in this browser.";
const ADVICE = { 401: SIGN_IN, 403: SIGN_IN, 507: "The server's disk is full: tell the study's researcher. Your work waits in this browser." };

// Edits go by POST, in order, each with an id, until the server has them: Streamlit's own
// triggers drop rapid ones. They wait in localStorage, so a closed tab loses none. The address
// names the study and the person, so they never reach another's account.
class Outbox {
  refusedAt = -Infinity;

  // Edits that this person left on another page or clip go too, since they may never go back there.
  static open(address, status, done) {
    const whose = address.slice(address.indexOf("?")), addresses = new Set(Object.keys(localStorage).map((key) => key.split(" ")[0]));
    for (const other of addresses) if (other !== address && other.endsWith(whose)) new Outbox(other, make("span"), () => {});
    return new Outbox(address, status, done);
  }

  constructor(address, status, done) {
    Object.assign(this, { address, status, done });
    const kept = Object.entries(localStorage).filter(([key]) => key.startsWith(`${address} `));
    this.edits = kept.map(([, edit]) => JSON.parse(edit)).sort((a, b) => a.order - b.order);
    if (this.edits.length) this.send();
  }

  // Each edit has an item of its own, so two tabs never write over each other's.
  add(content) {
    const order = Math.max(Date.now(), (this.edits.at(-1)?.order ?? 0) + 1);
    const edit = { ...structuredClone(content), id: crypto.randomUUID(), order };
    this.edits.push(edit);
    this.send();
    try {
      localStorage.setItem(`${this.address} ${edit.id}`, JSON.stringify(edit));
    } catch {
      this.isInMemory = true; // the storage is full, so leaving the page would lose it
    }
  }

  say(state, text) {
    this.status.dataset.state = state;
    this.status.textContent = text;
  }

  async send() {
    if (this.sending) return;
    const { signal } = (this.sending = new AbortController()), results = [];
    let isLate = false, size = BATCH;
    addEventListener("pagehide", () => this.flush(), { signal });
    addEventListener("beforeunload", (event) => (isLate || this.isInMemory) && event.preventDefault(), { signal });
    this.say("saving", "Saving…");
    for (let batch; (batch = this.edits.slice(0, size)).length; ) {
      const { replies, status } = await this.post(batch);
      // One at a time after a failure, in case the batch was too large.
      [isLate, size] = [!replies, replies ? Math.min(BATCH, 2 * size) : 1];
      if (replies) {
        results.push(...replies.map((reply, i) => ({ ...batch[i], ...reply })));
        for (const { id } of this.edits.splice(0, batch.length)) localStorage.removeItem(`${this.address} ${id}`);
      } else {
        this.say("waiting", `Not saved yet. ${ADVICE[status] ?? "Trying again…"}`);
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
    this.sending.abort();
    this.sending = this.isInMemory = false;
    const error = results.findLast((result) => result.error)?.error;
    if (error) Object.assign(this, { error, refusedAt: performance.now() });
    if (error) this.say("failed", `Not saved: ${error}`);
    else if (performance.now() - this.refusedAt < REFUSAL_MS) this.say("failed", `Saved, but not an earlier change: ${this.error}`);
    else this.say("saved", "Saved");
    this.done(results);
  }

  // Only a reply to each edit counts: a proxy or a Wi-Fi portal can answer in the server's place.
  async post(batch) {
    const body = JSON.stringify(batch), signal = AbortSignal.timeout(TIMEOUT_MS + Math.round(body.length / SLOWEST_BYTES_MS));
    const response = await fetch(this.address, { method: "POST", body, signal }).catch(() => null);
    const replies = response?.ok && (await response.json().catch(() => null));
    return Array.isArray(replies) && replies.length === batch.length ? { replies } : { status: response?.status };
  }

  // A closing tab gets one more request. The edits stay, since no reply will come.
  flush() {
    let bytes = 0;
    const edits = this.edits.filter((edit) => (bytes += new Blob([JSON.stringify(edit)]).size + 1) < BEACON_BYTES);
    if (edits.length) navigator.sendBeacon(this.address, JSON.stringify(edits));
  }
}

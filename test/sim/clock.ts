/** Virtual time, which passes only when it is told to. */
export class Clock {
  nowMs = 0;
  readonly #events: { atMs: number; happen: () => void }[] = [];

  after(ms: number, happen: () => void): void {
    const atMs = this.nowMs + ms;
    const at = this.#events.findLastIndex((event) => event.atMs <= atMs) + 1;
    this.#events.splice(at, 0, { atMs, happen });
  }

  get untilNextEventMs(): number {
    return (this.#events[0]?.atMs ?? Infinity) - this.nowMs;
  }

  pass(ms: number): void {
    const endMs = this.nowMs + ms;
    for (let [next] = this.#events; next && next.atMs <= endMs; [next] = this.#events) {
      this.#events.shift();
      this.nowMs = next.atMs;
      next.happen();
    }
    this.nowMs = endMs;
  }
}

import { HostError, type HostFault } from './host.ts';

/** A time limit. Its timer is what keeps the process alive while a host works: idle shells do not. */
export class Deadline {
  readonly #timer: NodeJS.Timeout;
  readonly #passed: Promise<never>;

  constructor(timeoutMs: number, what: string, fault: HostFault = 'timeout') {
    let expire: (error: HostError) => void;
    this.#passed = new Promise((_, reject) => (expire = reject));
    this.#passed.catch(() => {});
    this.#timer = setTimeout(
      () => expire(new HostError(fault, `${what} within ${timeoutMs / 1000} s`)),
      Math.min(timeoutMs, 2 ** 31 - 1),
    );
  }

  race<T>(work: Promise<T>): Promise<T> {
    return Promise.race([work, this.#passed]);
  }

  restart(): void {
    this.#timer.refresh();
  }

  clear(): void {
    clearTimeout(this.#timer);
  }

  /** For a limit on one piece of work. */
  limit<T>(work: Promise<T>): Promise<T> {
    return this.race(work).finally(() => this.clear());
  }
}

/** Waits for something that may never happen, and says whether it did. */
export const happens = (event: Promise<unknown>, withinMs: number): Promise<boolean> =>
  new Deadline(withinMs, 'nothing happened').limit(event).then(
    () => true,
    () => false,
  );

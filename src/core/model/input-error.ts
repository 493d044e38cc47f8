/** Bad usage, a bad file or no access. Shown without a stack trace, with exit code 3. */
export class InputError extends Error {
  /** What the operator should do about it. */
  readonly next: string;

  constructor(cause: string, next: string, options?: ErrorOptions) {
    super(cause, options);
    this.name = 'InputError';
    this.next = next;
  }
}

export const messageOf = (error: unknown): string =>
  error instanceof Error ? error.message : String(error);

export interface Figure {
  readonly what: string;
  readonly value: string;
  readonly baseline?: string;
  readonly ratio?: string;
  /** A goal for speed or memory is a ratio to something measured in the same run. */
  readonly goal?: { readonly text: string; readonly isMet: boolean };
}

/** Takes the path of the built CLI. A wrong result throws, since its speed would mean nothing. */
export type Benchmark = (cli: string) => Promise<Figure[]>;

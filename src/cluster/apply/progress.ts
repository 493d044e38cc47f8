export type Progress =
  /** A step with no `number` is a precaution, taken before a resumed plan goes on. */
  | {
      readonly kind: 'step';
      readonly number?: number;
      readonly of: number;
      readonly text: string;
      /** The time within which it ends when nothing is wrong, where that is known. */
      readonly usualMs?: number | undefined;
    }
  | { readonly kind: 'waiting'; readonly text: string }
  | { readonly kind: 'step-done'; readonly tookMs: number };

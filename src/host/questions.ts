// ssh, a credential plugin and quorate itself all ask on the one terminal, so nothing may draw over them.
let open = 0;
let beforeQuestion: (() => void) | undefined;

export const isAsking = (): boolean => open > 0;

/** Lets the owner of the terminal's last line clear it. */
export const onQuestion = (listener: () => void): void => void (beforeQuestion = listener);

/** Call this before anything that may ask a person, and call its result once that is over. */
export function beginQuestion(): () => void {
  if (open++ === 0) beforeQuestion?.();
  let isOver = false;
  return () => {
    if (!isOver) open--;
    isOver = true;
  };
}

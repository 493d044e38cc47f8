/** An ID as etcdctl prints it: lower-case hex, not padded. */
export const hex = (id: bigint): string => id.toString(16);

export function parseId(text: string): bigint | undefined {
  return /^[0-9a-f]{1,16}$/i.test(text) ? BigInt(`0x${text}`) : undefined;
}

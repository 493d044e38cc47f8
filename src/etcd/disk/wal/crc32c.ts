// Castagnoli's polynomial, which node:zlib lacks. Eight tables take eight bytes a step.
const TABLE = new Int32Array(8 * 256);
const at = (table: number, byte: number): number => TABLE[table * 256 + (byte & 0xff)] ?? 0;

for (let byte = 0; byte < 256; byte++) {
  let crc = byte;
  for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? (crc >>> 1) ^ 0x82f63b78 : crc >>> 1;
  TABLE[byte] = crc;
}
for (let slot = 256; slot < TABLE.length; slot++) {
  const shorter = TABLE[slot - 256] ?? 0;
  TABLE[slot] = (shorter >>> 8) ^ at(0, shorter);
}

/** Continues the running CRC `seed` over `data`, or a part of it. */
export function crc32c(data: Uint8Array, seed = 0, from = 0, to = data.length): number {
  let crc = ~seed;
  let next = from;
  if (to - from >= 256) {
    const view = new DataView(data.buffer, data.byteOffset, data.length);
    for (; next + 8 <= to; next += 8) {
      const low = crc ^ view.getInt32(next, true);
      const high = view.getInt32(next + 4, true);
      crc = at(7, low) ^ at(6, low >>> 8) ^ at(5, low >>> 16) ^ at(4, low >>> 24);
      crc ^= at(3, high) ^ at(2, high >>> 8) ^ at(1, high >>> 16) ^ at(0, high >>> 24);
    }
  }
  for (; next < to; next++) crc = (crc >>> 8) ^ (TABLE[(crc ^ (data[next] ?? 0)) & 0xff] ?? 0);
  return ~crc >>> 0;
}

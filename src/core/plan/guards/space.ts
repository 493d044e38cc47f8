/** etcd preallocates two WAL segments. */
export const NEW_WAL_BYTES = 128_000_000;
/** By default it keeps five full ones, beside the one that it writes to. */
export const OLD_WAL_BYTES = 384_000_000;

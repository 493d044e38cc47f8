import type { KeyObject } from 'node:crypto';
import { memoize } from '../../core/model/memoize.ts';
import { HostError, type Host } from '../host.ts';

/** `unknown` is a key that does not hold its public half, as an Ed25519 key does not. */
type KeyFit = 'fits' | 'other' | 'unknown' | 'missing' | 'unreadable';

const FITS: readonly KeyFit[] = ['fits', 'other', 'unknown', 'missing', 'unreadable'];

/** In base64. The longest elliptic key without its public half is shorter than any with it. */
const SHORTEST_WITH_PUBLIC_HALF = 148;

/** Only built-ins touch the key, so it reaches no other process. */
const MATCH = `key=$1; shift
if [ ! -e "$key" ]; then
  case $(ls -L "$key" 2>&1) in
    *': No such file or directory' | *': Not a directory') echo missing ;;
    *) echo unreadable ;;
  esac
  exit
fi
[ -f "$key" ] && [ -r "$key" ] || { echo unreadable; exit; }
text= state=before
while read -r line || [ -n "$line" ]; do
  case $state$line in
    before*-----BEGIN*'PRIVATE KEY'-----*) state=inside ;;
    inside*-----END*) state=after; break ;;
    inside*) text=$text\${line%%[!A-Za-z0-9+/=]*} ;;
  esac
done <"$key"
[ $state = after ] || { echo other; exit; }
for sample; do
  case $text in *"$sample"*) echo fits; exit ;; esac
done
if [ \${#text} -lt ${SHORTEST_WITH_PUBLIC_HALF} ]; then echo unknown; else echo other; fi`;

/** Whether a key file belongs to a public key, found on the host so that the key stays there. */
export async function keyFit(host: Host, path: string, publicKey: KeyObject): Promise<KeyFit> {
  const { stdout } = await host.ask(MATCH, [path, ...samplesOf(publicKey)]);
  const said = FITS.find((fit) => stdout.toString() === `${fit}\n`) ?? 'unreadable';
  return said === 'unknown' && publicKey.asymmetricKeyType === 'rsa' ? 'other' : said;
}

/** The end of the modulus or point, in base64 at each offset that it may have in the file. */
const samplesOf = memoize((publicKey: KeyObject): string[] => {
  const tail = publicKey.export({ type: 'spki', format: 'der' }).subarray(-32, -6);
  return [0, 1, 2].map((offset) => tail.toString('base64', offset, offset + 24));
});

const CERTIFICATES = `exec sed -n '/-----BEGIN CERTIFICATE-----/,/-----END /p' <"$1"`;

/** The certificates of a file that holds their key too. Undefined if it does not exist. */
export async function readWithoutKey(host: Host, path: string): Promise<Buffer | undefined> {
  if (!(await host.readRange(path, 2 ** 30, 1))) return undefined;
  const { exitCode, stdout, stderr } = await host.ask(CERTIFICATES, [path]);
  if (exitCode === 0) return stdout;
  throw new HostError('failed', `${host.label}: cannot read ${path}: ${stderr.trim()}`);
}

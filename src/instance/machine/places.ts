import type { Host } from '../../host/host.ts';
import { askOrThrow, keyedLines, parseDate, SAY } from '../../host/scripts.ts';

/** What is known of some paths, none of which has to exist. */
export interface Places {
  /** With every symbolic link followed, even one that dangles. */
  real(path: string): string;
  /** A link on the way to it that leads to nothing. */
  danglingLink(path: string): string | undefined;
  freeBytes(path: string): number | undefined;
  /** By the host's clock, and if anything a little late. */
  modifiedMs(path: string): number | undefined;
}

interface PlaceQuestions {
  readonly real: readonly (string | undefined)[];
  readonly free: readonly (string | undefined)[];
  readonly modified: readonly (string | undefined)[];
}

// Each argument is a letter for the question and then an absolute path.
const SCRIPT = `${SAY}
resolve() {
  near=$1 rest= steps=0 link=
  until cd -P "$near"; do
    [ $((steps += 1)) -le 200 ] || { cd /; break; }
    if [ -L "$near" ]; then
      [ -e "$near" ] || link=\${link:-$near}
      target=$(readlink "$near")
      case $target in /*) near=$target ;; *) near=\${near%/*}/$target ;; esac
    else
      rest=/\${near##*/}$rest near=\${near%/*}
    fi
    near=\${near:-/}
  done
}
n=0
for question; do
  shift
  n=$((n + 1)) path=\${question#?}
  case $question in
    r*) resolve "$path"; say "$n" "\${PWD%/}$rest"
      # What lies behind a folder that cannot be entered may well be there.
      next=\${rest#/}
      [ -z "$link" ] || [ -e "./\${next%%/*}" ] || say "link$n" "$link" ;;
    m*) [ ! -e "$path" ] || date -r "$path" "+$n %s%N" ;;
    f*) resolve "$path"; set -- "$@" "$PWD" ;;
  esac
done 2>/dev/null
cd /
echo df
[ $# = 0 ] || df -Pk "$@" 2>/dev/null || :`;

export async function askAboutPlaces(host: Host, questions: PlaceQuestions): Promise<Places> {
  const asked = (letter: string, paths: PlaceQuestions['real']): string[] => [
    ...new Set(paths.flatMap((path) => (path?.startsWith('/') ? [letter + path] : []))),
  ];
  const free = asked('f', questions.free);
  const args = [...asked('r', questions.real), ...asked('m', questions.modified), ...free];
  const output = await askOrThrow(host, 'look at its disks', SCRIPT, args);
  const [answers = '', table = ''] = output.toString().split(/^df\n/m);
  const lines = keyedLines(answers);
  const answer = (question: string, key = ''): string | undefined =>
    lines(key + String(args.indexOf(question) + 1))[0] || undefined;
  const rows = table.split('\n').slice(1, -1);
  return {
    real: (path) => answer(`r${path}`)?.replace(/(.)\/$/, '$1') ?? path,
    danglingLink: (path) => answer(`r${path}`, 'link'),
    modifiedMs: (path) => parseDate(answer(`m${path}`))?.to,
    freeBytes(path) {
      const row = rows.length === free.length ? rows[free.indexOf(`f${path}`)] : undefined;
      const kibibytes = /\s(\d+)\s+\d+%\s/.exec(row ?? '')?.[1];
      return kibibytes === undefined ? undefined : Number(kibibytes) * 1024;
    },
  };
}

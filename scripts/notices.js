import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './bundle.js';

export const NOTICES_FILE = 'THIRD-PARTY-NOTICES.txt';

/** Those that can be shipped inside an Apache-2.0 program. Any other stops the build. */
const ALLOWED = new Set(['0BSD', 'Apache-2.0', 'BSD-2-Clause', 'BSD-3-Clause', 'ISC', 'MIT']);

/** The licence of each package that these source files come from. Equal texts stand once. */
export function noticesFor(sources) {
  const packages = new Map();
  for (const path of sources) {
    const [folder] = /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path) ?? [];
    if (folder) packages.set(folder, [...(packages.get(folder) ?? []), path]);
  }
  const titlesByText = new Map();
  for (const folder of [...packages.keys()].sort((a, b) => (a < b ? -1 : 1))) {
    const { name, version, license = 'no licence' } = JSON.parse(read(folder, 'package.json'));
    if (!license.match(/[^()\s]+/g).every((id) => id === 'AND' || ALLOWED.has(id)))
      throw new Error(`${name} is under ${license}, which is not known to allow bundling`);
    const text = licenceFiles(folder) || headers(packages.get(folder)) || withoutText(license);
    titlesByText.set(text, [...(titlesByText.get(text) ?? []), `${name} ${version}, ${license}`]);
  }
  const sections = [...titlesByText].map(([text, titles]) => `${titles.join('\n')}\n\n${text}`);
  return `${['quorate contains these libraries.', ...sections].join(`\n\n${'='.repeat(80)}\n`)}\n`;
}

const read = (...path) => readFileSync(join(ROOT, ...path), 'utf8');

const licenceFiles = (folder) =>
  readdirSync(join(ROOT, folder))
    .filter((name) => /^(licen[cs]e|notice|copyright)/i.test(name))
    .map((name) => read(folder, name).trim())
    .join('\n\n');

/** Some packages state their terms only at the top of each file. */
function headers(paths) {
  const found = paths.map((path) => /^\/\/ Copyright.*\n(\/\/.*\n)+/m.exec(read(path))?.[0] ?? '');
  return [...new Set(found)]
    .filter(Boolean)
    .join('\n')
    .replace(/^\/\/ ?/gm, '')
    .trim();
}

function withoutText(license) {
  if (license === 'Apache-2.0') return 'The text of this licence is in the file LICENSE.';
  throw new Error(`a bundled package is under ${license}, and has no text of it`);
}

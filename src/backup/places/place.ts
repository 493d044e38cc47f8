import { stat } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import { InputError } from '../../core/model/input-error.ts';
import { listingOf, render } from '../../core/text/command.ts';
import { openFolder } from './folder.ts';
import { withKopsFile } from './kops-store.ts';
import type { Place } from './store.ts';

const HOW = 'Give a path on this machine, or s3://BUCKET/PREFIX.';

/** A folder or `s3://bucket/prefix`. Nothing is created or contacted until it is used. */
export async function openPlace(text: string): Promise<Place> {
  const address = parseS3(text);
  if (!address) return openFolder(text);
  const { openBucket } = await import('./bucket.ts');
  return openBucket(address.bucket, address.key.replace(/([^/])$/, '$1/'));
}

/** The place that holds one file, and its name there. */
export async function openPlaceOf(
  text: string,
): Promise<{ place: Place; name: string; local: boolean }> {
  const address = parseS3(text);
  if (!address) return { place: openFolder(dirname(text)), name: basename(text), local: true };
  const name = address.key.slice(address.key.lastIndexOf('/') + 1);
  if (!name) {
    throw new InputError(`${text} names no file`, render(['Pick one from ', listingOf(text), '.']));
  }
  return { place: await openPlace(text.slice(0, -name.length)), name, local: false };
}

/** Not by URL, since keys are literal: `?`, `#` and `%` mean nothing in them. */
function parseS3(text: string): { bucket: string; key: string } | undefined {
  if (text.trim() === '') throw new InputError('the path is empty', HOW);
  // A mistyped URL must not become a folder named "s3:".
  const scheme = /^\s*(s3(?=:)|[a-z][a-z0-9+.-]+(?=:\/\/))/i.exec(text)?.[1];
  if (!scheme) return undefined;
  if (scheme.toLowerCase() !== 's3') {
    throw new InputError(
      `quorate does not keep backups at ${scheme}:// addresses`,
      `${HOW} For another store that speaks S3, set AWS_ENDPOINT_URL.`,
    );
  }
  const [, bucket, key = ''] = /^s3:\/\/([\w.-]{3,255})(?:\/+(.*))?$/is.exec(text) ?? [];
  // The text is not repeated, as it may be s3://KEY:SECRET@bucket.
  if (!bucket) throw new InputError('the S3 address names no valid bucket', HOW);
  return { bucket, key };
}

/** Whether it names a folder or a prefix, and not one snapshot. */
export async function isPlace(text: string): Promise<boolean> {
  if (withKopsFile(text) !== text) return false;
  const address = parseS3(text);
  if (!address) return (await stat(text).catch(() => undefined))?.isDirectory() ?? false;
  if (address.key === '' || address.key.endsWith('/')) return true;
  if (/\.(db|gz|age)$/.test(address.key)) return false;
  const place = await openPlace(text);
  // A key that may not list can still read a snapshot.
  const files = await place.list().catch(() => []);
  place.close();
  return files.length > 0;
}

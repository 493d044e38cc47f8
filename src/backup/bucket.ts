import { Readable } from 'node:stream';
import {
  AbortMultipartUploadCommand,
  DeleteObjectCommand,
  GetObjectCommand,
  ListMultipartUploadsCommand,
  NoSuchKey,
  paginateListObjectsV2,
  S3Client,
  S3ServiceException,
  type S3ClientConfig,
} from '@aws-sdk/client-s3';
import { Upload } from '@aws-sdk/lib-storage';
import { InputError, messageOf } from '../core/model/input-error.ts';
import { savedAtOf } from './names.ts';
import type { Place, StoredFile } from './store.ts';

/** S3 takes 10,000 parts, so this allows 48 GiB. */
const PART_BYTES = 5 * 2 ** 20;

/** `prefix` is empty or ends in a slash. */
export async function openBucket(Bucket: string, prefix: string): Promise<Place> {
  const client = await connect();
  const label = `s3://${Bucket}/${prefix}`;
  const explain = (doing: string) => (error: unknown) => {
    const code = error instanceof S3ServiceException ? `${error.name}: ` : '';
    const reason = error instanceof AggregateError ? error.errors[0] : error;
    const cause = `cannot ${doing} ${label}: ${code}${messageOf(reason)}`;
    throw new InputError(cause, adviceFor(error), { cause: error });
  };
  return {
    label,
    locate: (name) => label + name,
    list: () => listFiles(client, Bucket, prefix).catch(explain('list')),
    listBelow: (start) =>
      listFiles(client, Bucket, prefix, start).then(
        (files) => files.filter(({ name }) => name.split('/').length === 2),
        explain('list'),
      ),
    read: (name) =>
      client.send(new GetObjectCommand({ Bucket, Key: prefix + name })).then(
        ({ Body }) => (Body instanceof Readable ? Body : Readable.from([])),
        (error: unknown) => (error instanceof NoSuchKey ? undefined : explain('read from')(error)),
      ),
    async write(name, bytes) {
      const Body =
        bytes instanceof Uint8Array ? bytes : Readable.from(bytes, { objectMode: false });
      const params = { Bucket, Key: prefix + name, Body };
      await new Upload({ client, params, partSize: PART_BYTES, queueSize: 1 })
        .done()
        .catch(explain('write to'));
    },
    async remove(name) {
      await client
        .send(new DeleteObjectCommand({ Bucket, Key: prefix + name }))
        .catch(explain('delete from'));
    },
    clearAbandoned: (beforeMs) =>
      abortUploads(client, Bucket, prefix, beforeMs).catch(explain('clear unfinished uploads in')),
    close: () => client.destroy(),
  };
}

async function connect(): Promise<S3Client> {
  // The SDK is bundled, so its warning about its own future releases is of no use to the operator.
  process.env['AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED'] ??= 'true';
  const endpoint = process.env['AWS_ENDPOINT_URL_S3'] || process.env['AWS_ENDPOINT_URL'];
  if (endpoint && !(/^https?:\/\//i.test(endpoint) && URL.canParse(endpoint))) {
    throw new InputError('AWS_ENDPOINT_URL is no URL', 'Write it as https://HOST[:PORT].');
  }
  const config: S3ClientConfig = {
    requestHandler: { connectionTimeout: 10_000, socketTimeout: 60_000 },
    // Other stores seldom have a DNS name for each bucket, or AWS's newer checksum headers.
    ...(endpoint
      ? { forcePathStyle: true, requestChecksumCalculation: 'WHEN_REQUIRED' }
      : { followRegionRedirects: true }),
  };
  const region =
    process.env['AWS_REGION'] ||
    process.env['AWS_DEFAULT_REGION'] ||
    (await new S3Client(config).config.region().catch(() => 'us-east-1'));
  return new S3Client({ ...config, region });
}

/** With a `start`, also those further down. */
async function listFiles(
  client: S3Client,
  Bucket: string,
  Prefix: string,
  start?: string,
): Promise<StoredFile[]> {
  const files: StoredFile[] = [];
  const range = start === undefined ? { Prefix, Delimiter: '/' } : { Prefix: Prefix + start };
  for await (const page of paginateListObjectsV2({ client }, { Bucket, ...range })) {
    for (const { Key = '', Size = 0, LastModified } of page.Contents ?? []) {
      const modifiedAtMs = LastModified?.getTime() ?? 0;
      files.push({ name: Key.slice(Prefix.length), sizeBytes: Size, modifiedAtMs });
    }
  }
  return files;
}

/** One page of them; the next save takes the next. */
async function abortUploads(
  client: S3Client,
  Bucket: string,
  Prefix: string,
  beforeMs: number,
): Promise<void> {
  const { Uploads = [] } = await client.send(new ListMultipartUploadsCommand({ Bucket, Prefix }));
  for (const { Key = '', UploadId, Initiated } of Uploads) {
    const savedAtMs = Key.startsWith(Prefix) ? savedAtOf(Key.slice(Prefix.length)) : undefined;
    // Not every store says when an upload began.
    if (savedAtMs === undefined || (Initiated?.getTime() ?? savedAtMs) >= beforeMs) continue;
    await client.send(new AbortMultipartUploadCommand({ Bucket, Key, UploadId }));
  }
}

function adviceFor(error: unknown): string {
  const keys = 'AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE';
  const name = error instanceof Error ? error.name : '';
  if (name === 'CredentialsProviderError') return `Set ${keys}.`;
  if (name === 'NoSuchBucket') return 'Check the name of the bucket, or create it.';
  if (error instanceof S3ServiceException && error.$metadata.httpStatusCode === 403) {
    return `Check ${keys}, and what the bucket's policy allows.`;
  }
  return 'Check AWS_ENDPOINT_URL and AWS_REGION, and that this machine can reach the store.';
}

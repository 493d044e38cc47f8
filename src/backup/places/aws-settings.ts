import { X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { loadSharedConfigFiles } from '@smithy/core/config';
import { InputError, messageOf } from '../../core/model/input-error.ts';
import { utf16Of } from '../../host/files/saved-text.ts';

type Section = Readonly<Record<string, string | undefined>>;

/** What the environment and the AWS config files say of S3, in the AWS CLI's order. */
interface AwsSettings {
  readonly profile: string | undefined;
  /** Undefined for AWS itself. */
  readonly endpoint: string | undefined;
  readonly region: string | undefined;
  /** In PEM. It takes the place of the usual authorities. */
  readonly ca: string | undefined;
  readonly addressingStyle: string | undefined;
  readonly checksums: string | undefined;
}

/** Where the SDK would pass over a mistake, and so send the backup to AWS, this refuses. */
export async function readAwsSettings(): Promise<AwsSettings> {
  const { env } = process;
  const profile = env['AWS_PROFILE'] || env['AWS_DEFAULT_PROFILE'] || undefined;
  await rejectUnreadable(env['AWS_CONFIG_FILE'] || '~/.aws/config');
  const { configFile, credentialsFile } = await loadSharedConfigFiles({ ignoreCache: true });
  const name = profile ?? 'default';
  if (name !== 'default' && !configFile[name] && !credentialsFile[name]) {
    throw new InputError(
      `the AWS profile ${name} is in neither the config nor the credentials file`,
      'Check AWS_PROFILE, AWS_CONFIG_FILE, and that this user may read ~/.aws.',
    );
  }
  const own = inLowerCase({ ...configFile[name], ...credentialsFile[name] });
  const ignoring =
    env['AWS_IGNORE_CONFIGURED_ENDPOINT_URLS'] ?? own['ignore_configured_endpoint_urls'];
  const bundle = env['AWS_CA_BUNDLE'] || own['ca_bundle'] || env['REQUESTS_CA_BUNDLE'];
  return {
    profile,
    endpoint: ignoring?.toLowerCase() === 'true' ? undefined : endpointOf(own, configFile),
    region: env['AWS_REGION'] || env['AWS_DEFAULT_REGION'] || own['region'],
    ca: bundle ? await readBundle(bundle) : undefined,
    addressingStyle: own['s3.addressing_style'],
    checksums: env['AWS_REQUEST_CHECKSUM_CALCULATION'] || own['request_checksum_calculation'],
  };
}

/** The SDK would read such a file as empty. */
async function rejectUnreadable(path: string): Promise<void> {
  const bytes = await readFile(expanded(path)).catch(() => Buffer.alloc(0));
  if (utf16Of(bytes) || /\r[^\r\n]/.test(bytes.toString()))
    throw new InputError(
      `the AWS config file ${path} is in UTF-16, or ends its lines with CR alone`,
      'Save it as UTF-8, with LF or CRLF.',
    );
}

const expanded = (path: string): string => path.replace(/^~(?=\/)/, homedir);

/** The AWS CLI reads a key in any case. */
const inLowerCase = (section: Section): Section =>
  Object.fromEntries(Object.entries(section).map(([key, value]) => [key.toLowerCase(), value]));

function endpointOf(own: Section, sections: Readonly<Record<string, Section>>): string | undefined {
  for (const name of ['AWS_ENDPOINT_URL_S3', 'AWS_ENDPOINT_URL']) {
    const text = process.env[name];
    if (text) return checkedUrl(text, name);
  }
  const services = own['services'] ? sections[`services.${own['services']}`] : {};
  if (!services) {
    throw new InputError(
      `the AWS config file has no section [services ${own['services']}], which the profile names`,
      'Add it, or take `services` out of the profile.',
    );
  }
  const text = inLowerCase(services)['s3.endpoint_url'] ?? own['endpoint_url'];
  return text && checkedUrl(text, 'endpoint_url in the AWS config file');
}

function checkedUrl(text: string, source: string): string {
  if (/^https?:\/\//i.test(text) && URL.canParse(text)) return text;
  throw new InputError(`${source} is no URL`, 'Write it as https://HOST[:PORT], without quotes.');
}

async function readBundle(path: string): Promise<string> {
  try {
    const pem = await readFile(expanded(path), 'utf8');
    // TLS would take a file without a certificate in silence.
    // oxlint-disable-next-line no-new -- it throws for such a file
    new X509Certificate(pem);
    return pem;
  } catch (error) {
    throw new InputError(
      `cannot use the CA bundle ${path}: ${messageOf(error)}`,
      "Set AWS_CA_BUNDLE, or the profile's ca_bundle, to a file of PEM certificates.",
      { cause: error },
    );
  }
}

import type { Scope } from '../../cluster/scope.ts';
import { InputError } from '../../core/model/input-error.ts';
import { checkTlsMaterial } from '../../etcd/client/tls-material.ts';
import { readOperatorFile } from '../../host/files/bounded-read.ts';
import { decodeSaved } from '../../host/files/saved-text.ts';
import type { ClusterTarget } from '../../inventory/target.ts';
import type { TargetOptions } from './target.ts';

type Environment = Readonly<Record<string, string | undefined>>;

/** The daemon reads its targets again and again, and asks for a password once. */
const typed = new Map<string, string>();

/** A flag outranks quorate.yaml, which outranks etcdctl's variables. */
export async function tlsOf(
  options: TargetOptions,
  target: ClusterTarget | undefined,
  env: Environment,
): Promise<Scope['tls']> {
  const paths = {
    ca: options.cacert ?? target?.tls?.ca ?? (env['ETCDCTL_CACERT'] || undefined),
    cert: options.cert ?? target?.tls?.cert ?? (env['ETCDCTL_CERT'] || undefined),
    key: options.key ?? target?.tls?.key ?? (env['ETCDCTL_KEY'] || undefined),
  };
  const insecureSkipVerify =
    options.insecureSkipTlsVerify ??
    /^(1|t|true)$/i.test(env['ETCDCTL_INSECURE_SKIP_TLS_VERIFY'] ?? '');
  if (!insecureSkipVerify && Object.values(paths).every((path) => path === undefined))
    return undefined;
  const read = async (path: string | undefined, what: string): Promise<Buffer | undefined> =>
    path === undefined ? undefined : readOperatorFile(path, what);
  const material = {
    ca: await read(paths.ca, 'the CA file'),
    cert: await read(paths.cert, 'the client certificate'),
    key: await read(paths.key, 'the client key'),
    insecureSkipVerify,
  };
  checkTlsMaterial(material, paths);
  return material;
}

export async function loginOf(
  options: TargetOptions,
  target: ClusterTarget | undefined,
  env: Environment,
): Promise<Scope['login']> {
  const given = options.user ?? target?.user ?? (env['ETCDCTL_USER'] || undefined);
  if (given === undefined) return undefined;
  const colon = given.indexOf(':');
  if (colon >= 0) return { user: given.slice(0, colon), password: given.slice(colon + 1) };
  const file = options.user === undefined ? target?.passwordFile : undefined;
  if (file !== undefined) {
    const text = decodeSaved(await readOperatorFile(file, 'the password file'));
    // A space on its own line may be part of it. The empty lines that an editor leaves are not.
    return { user: given, password: text.replace(/[\r\n]\s*$/, '') };
  }
  if (env['ETCDCTL_PASSWORD']) return { user: given, password: env['ETCDCTL_PASSWORD'] };
  if (!options.askSecret) {
    throw new InputError(
      `no password was given for etcd's user ${given}`,
      'Put it in ETCDCTL_PASSWORD, or name a passwordFile in quorate.yaml.',
    );
  }
  const asked = `${target?.name} ${given}`;
  const password = typed.get(asked) ?? (await options.askSecret(`etcd password for ${given}`));
  typed.set(asked, password);
  return { user: given, password };
}

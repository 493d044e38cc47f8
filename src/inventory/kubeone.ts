// KubeOne's control-plane hosts, from its manifest or from the Terraform output that it is given.
import { parseAllDocuments } from 'yaml';
import * as z from 'zod/mini';
// Not z.core.toDotPath: that would bundle all of zod, with its locales, into every command.
import { toDotPath } from 'zod/v4/core';
import { InputError, messageOf } from '../core/model/input-error.ts';
import { loose } from './faults.ts';
import type { Machine } from './machine.ts';

// Terraform prints what is unset as null or "", and KubeOne takes a port of 0 for none.
const Text = z.nullish(z.string('must be text'));
const Texts = z.nullish(z.array(Text, 'must be a list'));
const Port = z.nullish(z.union([z.number(), z.string()], 'must be a number'));

const Host = z.object(
  {
    publicAddress: Text,
    privateAddress: Text,
    hostname: Text,
    sshUsername: Text,
    sshPort: Port,
    sshPrivateKeyFile: Text,
    sshCertFile: Text,
    sshAgentSocket: Text,
    bastion: Text,
    bastionPort: Port,
    bastionUser: Text,
    bastionPrivateKeyFile: Text,
  },
  'must be a map',
);
type Host = z.infer<typeof Host>;

const Manifest = z.object({
  apiVersion: z
    .string('is missing')
    .check(
      z.regex(/^kubeone\.(k8c\.)?io\/v1beta[123]$/, 'must be kubeone.k8c.io/v1beta2 or v1beta3'),
    ),
  controlPlane: z.nullish(
    z.object(
      {
        hosts: z.nullish(z.array(Host, 'must be a list')),
        nodeSets: z.nullish(z.array(z.unknown(), 'must be a list')),
      },
      'must be a map',
    ),
  ),
});

const ControlPlane = z.object(
  {
    public_address: Texts,
    private_address: Texts,
    hostnames: Texts,
    ssh_user: Text,
    ssh_port: Port,
    ssh_private_key_file: Text,
    ssh_cert_file: Text,
    ssh_agent_socket: Text,
    bastion: Text,
    bastion_port: Port,
    bastion_user: Text,
    bastion_private_key_file: Text,
  },
  'is missing',
);
const TerraformOutput = z.object({
  kubeone_hosts: z.object(
    { value: z.object({ control_plane: ControlPlane }, 'is missing') },
    'must be a map',
  ),
});

export const SAVE_TERRAFORM =
  'Save all of `terraform output -json` to a file, and give that with --inventory.';

export function readKubeOneManifest(text: string, path: string): Machine[] {
  const [manifest, second] = documentsOf(text, path).filter(
    (document) => loose(document)['kind'] === 'KubeOneCluster',
  );
  if (!manifest || second)
    throw new InputError(
      `${path} holds ${second ? 'more than one' : 'no'} KubeOneCluster`,
      'Give the manifest that `kubeone apply` is given.',
    );
  const { hosts, nodeSets } = shaped(Manifest, manifest, path).controlPlane ?? {};
  if (nodeSets?.length)
    throw new InputError(
      `${path} has controlPlane.nodeSets, whose machines only the cloud knows`,
      'Name one of them with --ssh instead; the others are found from it.',
    );
  if (!hosts?.length) throw new InputError(`${path} has no controlPlane.hosts`, SAVE_TERRAFORM);
  return hosts.map((host, at) => machineOf(host, at, path));
}

export function readTerraformOutput(data: unknown, path: string): Machine[] {
  const all = shaped(TerraformOutput, data, path).kubeone_hosts.value.control_plane;
  const lists = [all.public_address, all.private_address, all.hostnames];
  const [size, otherSize] = new Set(lists.flatMap((list) => list?.length || []));
  // A machine that was left out for that would pass for one that is gone.
  if (!size || otherSize) {
    const cause = size ? 'lists of addresses and hostnames differ in length' : 'lists are empty';
    throw new InputError(
      `${path}: the control plane's ${cause}`,
      'Let `terraform apply` finish, and save its output again.',
    );
  }
  return Array.from({ length: size }, (_, at) => {
    const host = {
      publicAddress: all.public_address?.[at],
      privateAddress: all.private_address?.[at],
      hostname: all.hostnames?.[at],
      sshUsername: all.ssh_user,
      sshPort: all.ssh_port,
      sshPrivateKeyFile: all.ssh_private_key_file,
      sshCertFile: all.ssh_cert_file,
      sshAgentSocket: all.ssh_agent_socket,
      bastion: all.bastion,
      bastionPort: all.bastion_port,
      bastionUser: all.bastion_user,
      bastionPrivateKeyFile: all.bastion_private_key_file,
    };
    return machineOf(host, at, path);
  });
}

function documentsOf(text: string, path: string): unknown[] {
  try {
    return parseAllDocuments(text, { merge: true, logLevel: 'silent' }).map((document) => {
      if (document.errors[0]) throw document.errors[0];
      return document.toJS() as unknown;
    });
  } catch (error) {
    // The lines after the first quote the file, which may hold a cloud's credentials.
    const cause = messageOf(error).replace(/:?\n[^]*/, '');
    throw new InputError(`${path} is not valid YAML: ${cause}`, 'Fix that line.');
  }
}

function shaped<T>(shape: z.ZodMiniType<T>, data: unknown, path: string): T {
  const result = z.safeParse(shape, data);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  const place = toDotPath(issue?.path ?? []);
  throw new InputError(`${path}: ${place} ${issue?.message}`, 'Correct that.');
}

/** With KubeOne's defaults. An unset port is left to ssh, whose default is the same. */
function machineOf(host: Host, at: number, path: string): Machine {
  const address = host.privateAddress || host.publicAddress;
  if (!address)
    throw new InputError(`${path}: control-plane host ${at + 1} has no address`, 'Give it one.');
  const portOf = (port: Host['sshPort']): string | undefined => (port ? String(port) : undefined);
  const user = host.sshUsername || 'root';
  const socket = host.sshAgentSocket ?? '';
  const keys = {
    keyFile: host.sshPrivateKeyFile || undefined,
    certificateFile: host.sshCertFile || undefined,
    agentSocket: (socket.startsWith('env:') ? process.env[socket.slice(4)] : socket) || undefined,
  };
  const bastion = host.bastion
    ? {
        host: host.bastion,
        user: host.bastionUser || user,
        port: portOf(host.bastionPort),
        ...(host.bastionPrivateKeyFile ? { keyFile: host.bastionPrivateKeyFile } : keys),
      }
    : undefined;
  const login = {
    host: host.publicAddress || address,
    user,
    port: portOf(host.sshPort),
    ...keys,
    bastion,
  };
  return { name: host.hostname || address, address, way: { kind: 'ssh', login } };
}

import { program } from '../text/command.ts';
import type { Owner } from './owner.ts';

/** k3s, and what is built on it. `id` is the name of its program and of its folders. */
export function likeK3s(name: string, id: string, unit: string, stop: string): Owner {
  const others = `Then start ${unit} there; on the others, move server/db aside and start it too.`;
  const reset = (flags: string, where: string): string =>
    `Run \`${stop}\` on every server, and \`${id} server --cluster-reset${flags}\` on ${where}. ${others}`;
  return {
    name,
    signs: {
      layout: id,
      path: new RegExp(`/${id}/server/db/etcd`),
      node: new RegExp(`^etcd\\.${id}\\.cattle\\.io/`),
    },
    start: ({ node }) => ({
      summary: `Start it, on ${node}. If it stops again, read \`journalctl -u ${unit}\`.`,
      command: program('systemctl', 'restart', unit),
    }),
    remove: ({ node, id: member }) => ({
      summary: `Deleting its Node removes the member. If the Node is gone already, use \`etcdctl member remove ${member}\`.`,
      command: program('kubectl', 'delete', 'node', node),
    }),
    rejoin: ({ node }) => ({
      summary: `Run \`${stop}\` on ${node}, move its server/db aside, and delete its Node. Then start ${unit} with \`server:\` naming another server; without that it founds a new cluster.`,
      command: program('kubectl', 'delete', 'node', node),
    }),
    renew: `On one server at a time, run \`systemctl restart ${unit}\`, which renews those that have expired or soon will. For new keys too, stop that unit, run \`${id} certificate rotate\`, and start it.`,
    renewCa: `Run k3s's rotate-default-ca-certs.sh with PRODUCT=${id} to make new CA certificates, load them with \`${id} certificate rotate-ca --path=FOLDER\`, and restart the servers and then the agents. Nodes that joined with a secure token first need the new one, which the script prints. That takes a server that still works, and is for the default CAs only.`,
    rebuild: reset('', 'the one with the best copy'),
    restore: reset(' --cluster-reset-restore-path=SNAPSHOT', 'one'),
  };
}

export const K3S = likeK3s('k3s', 'k3s', 'k3s', 'systemctl stop k3s');

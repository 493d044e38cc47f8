import { program } from '../text/command.ts';
import type { Owner } from './owner.ts';

const WIPE = ['reset', '--graceful=false', '--reboot', '--system-labels-to-wipe=EPHEMERAL'];
const restore = `Wipe etcd on every control-plane node with \`talosctl -n NODE ${WIPE.join(' ')}\`, then run \`talosctl -n NODE bootstrap --recover-from=SNAPSHOT\` on one.`;

export const TALOS: Owner = {
  name: 'Talos',
  signs: { node: /^Talos \(/ },
  start: ({ address }) => ({
    summary: 'See why it does not start.',
    command: program('talosctl', '-n', address, 'logs', 'etcd'),
  }),
  remove: ({ helper, id }) => ({
    summary: 'Remove it through a node that works.',
    command: program('talosctl', '-n', helper, 'etcd', 'remove-member', id),
  }),
  rejoin: ({ address }) => ({
    summary: "Wipe that node's data. It then drops its old member, and joins again by itself.",
    command: program('talosctl', '-n', address, ...WIPE),
  }),
  renew:
    'Talos issues them anew at each boot: run `talosctl -n NODE reboot`, on one node at a time.',
  renewCa:
    "Talos writes etcd's CA from `cluster.etcd.ca` of the machine configuration, and `talosctl rotate-ca` leaves it out. Sign it again with its own key, as with `openssl x509 -in ca.crt -signkey ca.key -days 3650`. On one node at a time, put the result there in base64 with `talosctl -n NODE edit machineconfig`, and reboot.",
  rebuild: `First save the best copy with \`talosctl -n NODE etcd snapshot SNAPSHOT\`. ${restore}`,
  restore,
};

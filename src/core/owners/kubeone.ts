import { changeCommand, text } from '../text/command.ts';

export const KUBEONE_UNDOES = {
  kubeone: text`KubeOne's upgrades undo this, and overwrite kubeadm's ConfigMap too. Run ${changeCommand({ kind: 'harden', strict: true }, '--yes')} after each \`kubeone apply\`.`,
};

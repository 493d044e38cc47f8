import type { KubePod } from '../../model/kube.ts';
import { ownerOf } from '../detect.ts';
import type { Rule, Detection } from '../../findings/rule.ts';

export const podNotReady: Rule = {
  level: 'warning',
  means:
    'An etcd or API server pod is not Ready, or lacks the annotation that kubeadm takes its ' +
    'endpoint from. kubeadm uses such an endpoint without a word; quorate keeps it, and tries it last.',
  withQuorate: 'Nothing to run, unless another finding names the cause.',
  byHand: "`kubectl -n kube-system describe pod NAME`, and the kubelet's log on that Node.",
  check: ({ kubernetes, members, observation }) =>
    (kubernetes?.pods ?? []).flatMap((pod): Detection | [] => {
      const { usesKubeadm = false } = ownerOf(observation) ?? { usesKubeadm: true };
      const fault = faultOf(pod, usesKubeadm);
      if (!fault) return [];
      const member = members.find((state) => state.member.name === pod.node);
      const endpoint =
        pod.endpoints.length > 0 ? `; its endpoint is ${pod.endpoints.join(', ')}` : '';
      return {
        member: pod.component === 'etcd' ? member : undefined,
        host: member?.host?.name ?? pod.node,
        summary: `Pod ${pod.name} ${fault}`,
        evidence: [
          { source: 'kubernetes', detail: `${pod.reason ?? `on ${pod.node}`}${endpoint}` },
        ],
        remedy: `Look at the pod, and at the kubelet on ${pod.node}${usesKubeadm ? ', before you run kubeadm' : ''}.`,
      };
    }),
};

function faultOf({ ready, endpoints }: KubePod, usesKubeadm: boolean): string | undefined {
  if (!ready) return 'is not Ready';
  return usesKubeadm && endpoints.length === 0 ? "lacks kubeadm's endpoint annotation" : undefined;
}

import type { Layout } from './layout.ts';

/** kops: a static pod of etcd-manager for each cluster, which mounts a volume and runs etcd on it. */
export const kops: Layout = async (scene) => {
  const node = await scene.node();
  const isKops = node?.manifests.some(({ name, text }) =>
    text === undefined ? /^etcd.*\.manifest$/.test(name) : text.includes('etcd-manager'),
  );
  return node && isKops ? (await import('./kops/sites.ts')).findSites(scene, node) : [];
};

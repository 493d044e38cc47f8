import type { InstanceFacts } from '../../core/model/instance.ts';
import { isWithin, type DeclaredMount } from '../machine/mounts.ts';
import type { Places } from '../machine/places.ts';
import type { Survey } from '../machine/survey.ts';

/** What should hold the data in these folders. One that is missing comes first. */
export function findVolume(
  { declaredMounts, mounts }: Survey,
  places: Places,
  declared: DeclaredMount | undefined,
  folders: readonly (string | undefined)[],
  absentConfig: string | undefined,
): InstanceFacts['volume'] {
  const paths = [...folders, absentConfig].flatMap((path) =>
    path ? [path, places.real(path)] : [],
  );
  const above = declaredMounts
    .filter((mount) => paths.some((path) => isWithin(path, mount.path)))
    .toSorted((a, b) => b.path.length - a.path.length);
  const volumes = [...(declared ? [declared] : []), ...above].map((volume) => ({
    ...volume,
    mounted: mounts.some(({ point }) => point === places.real(volume.path)),
  }));
  // A link to nothing is how an unmounted disk looks where nothing declares it.
  const linked = folders.flatMap((path) => {
    const link = path && places.danglingLink(path);
    return link && !volumes.some((one) => isWithin(places.real(path), places.real(one.path)))
      ? [{ path: places.real(path), declaredBy: link, mounted: false, isLink: true }]
      : [];
  });
  return volumes.find(({ mounted }) => !mounted) ?? linked[0] ?? volumes[0];
}

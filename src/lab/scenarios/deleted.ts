import type { Lab } from '../lab.ts';
import type { Scenario } from './scenario.ts';
import { caughtUp } from './steps.ts';

/** The last value of each key that the scenario deletes. */
const SHOP = { '/shop/orders/1': 'paid', '/shop/orders/2': 'sent', '/shop/prices': '12' };

export const deleted: Scenario = {
  name: 'deleted',
  description: 'the keys under /shop/ were deleted and compacted away, and there is no backup',
  lasting: true,
  async stage(lab) {
    const on = await lab.leader();
    await lab.etcdctl(['put', '/shop/prices', '10'], { on });
    for (const [key, value] of Object.entries(SHOP)) await lab.etcdctl(['put', key, value], { on });
    await lab.etcdctl(['del', '--prefix', '/shop/'], { on });
    await lab.etcdctl(['compact', String((await lab.status(on)).revision)], { on });
    await caughtUp(lab);
  },
};

/** Whether etcdctl reads each of them back. */
export const hasShop = async (lab: Lab): Promise<boolean> =>
  (await lab.etcdctl(['get', '--prefix', '/shop/'])) ===
  `${Object.entries(SHOP).flat().join('\n')}\n`;

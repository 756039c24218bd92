// Moves a community, and dies by SIGKILL at a given point. Arguments: the community's id, the shard and the point.
import { withSession } from '../../relay/core/command-line/session.ts';
import { move } from '../../relay/test/support/shards.ts';

const [id, to, point] = process.argv.slice(2);
const reach = (reached: string): unknown => reached === point && process.kill(process.pid, 'SIGKILL');
await withSession(({ store }) => move(store, Number(id), to, { phase: reach, copied: () => reach('rows') }));

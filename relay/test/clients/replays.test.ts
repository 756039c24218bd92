// These apps cannot run here. Each module says what one of them sends, and what it needs from the answers, as read from
// the version of its source that docs/clients.md names.
import { describe } from 'vitest';
import { useDeployment } from '../support/acceptance.ts';
import { oxchat } from './replays/0xchat.ts';
import { amethyst } from './replays/amethyst.ts';
import { buzz } from './replays/buzz.ts';
import { chachi } from './replays/chachi.ts';
import { damus } from './replays/damus.ts';
import { flotilla } from './replays/flotilla.ts';
import { ngit } from './replays/ngit.ts';
import { nostrord } from './replays/nostrord.ts';
import { primal } from './replays/primal.ts';
import { whiteNoise } from './replays/white-noise.ts';

const deployment = useDeployment('auto', { MERIDIAN_RATE_LIMITS: 'on' });

describe.each([
  ['0xchat', oxchat],
  ['Amethyst', amethyst],
  ['Buzz', buzz],
  ['Chachi', chachi],
  ['Damus', damus],
  ['Flotilla', flotilla],
  ['ngit', ngit],
  ['Nostrord', nostrord],
  ['Primal', primal],
  ['White Noise', whiteNoise],
])('%s', (_, replay) => replay(deployment));

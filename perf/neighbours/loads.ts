import { CHANNEL_LOADS } from './channel-loads.ts';
import { emptyCommunity } from './communities.ts';
import { GIT_LOADS } from './git-loads.ts';
import { HTTP_LOADS } from './http-loads.ts';
import type { Load } from './load.ts';
import { SOCKET_LOADS } from './socket-loads.ts';

const NONE: Load = {
  name: 'none',
  about: 'no load, for comparison',
  prepare: emptyCommunity,
  play: (noise) => noise.hold(),
};

export const LOADS: Load[] = [NONE, ...SOCKET_LOADS, ...HTTP_LOADS, ...GIT_LOADS, ...CHANNEL_LOADS];

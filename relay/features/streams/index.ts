import type { Feature } from '../../core/feature.ts';
import { closeStreams } from './directory.ts';
import { StreamPeer } from './peer.ts';

export { FrameSocket } from './frame-socket.ts';
export { Route } from './route.ts';

export const streams: Feature = {
  name: 'streams',
  socket: { path: /^\/streams(\?|$)/, accept: (socket, binding) => new StreamPeer(binding, socket) },
  close: closeStreams,
};

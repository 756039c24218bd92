import { expose } from '../../runtime/metrics/registry.ts';

export const frameCounts = { taken: 0, delivered: 0, dropped: 0 };
export const held = { streams: 0 };

expose({
  name: 'meridian_streams',
  help: 'Streams that have a reader, a writer or values on the pod.',
  read: () => held.streams,
});
expose({
  name: 'meridian_stream_frames_total',
  help: 'Frames of streams: taken from writers, and for each reader, delivered or dropped.',
  labelNames: ['outcome'],
  read: () => frameCounts,
});

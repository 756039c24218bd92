export { type ErrorCode, errorMessage, isAudioFrame, readHandshake } from './protocol.ts';
export { type LocalPeer, Room } from './room.ts';
export { abandonedSeats, huddleTables, Seats } from './seats.ts';

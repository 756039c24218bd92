const HOUR_MS = 3_600_000;

const PRELOAD = `
  const now = Date.now;
  let offset = 0;
  Date.now = () => now() + offset;
  process.on('SIGUSR2', () => (offset += ${HOUR_MS})).on('SIGWINCH', () => (offset -= ${HOUR_MS}));`;

/** The environment of a process whose own wall clock can be moved. The machine's stays as it is. */
export const MOVABLE_CLOCK = { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(PRELOAD)}` };

export function moveClock(pid: number, hour: 'ahead' | 'back'): void {
  process.kill(pid, hour === 'ahead' ? 'SIGUSR2' : 'SIGWINCH');
}

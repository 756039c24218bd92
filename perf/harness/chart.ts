import type { Result } from './result.ts';

const WIDTH = 720;
const ROW = 26;
const [LEFT, RIGHT, TOP, BOTTOM] = [120, 24, 44, 30];
const TICKS = [0.25, 0.5, 1, 2, 4, 8, 16, 32];

/** On a scale of doublings, so that half and twice are as far from equal. */
function xOf(ratio: number): number {
  const share = Math.log2(ratio / TICKS[0]) / (TICKS.length - 1);
  return Math.round(LEFT + (WIDTH - LEFT - RIGHT) * Math.min(1, Math.max(0, share)));
}

const text = (x: number, y: number, anchor: string, words: string): string =>
  `<text x="${x}" y="${y}" text-anchor="${anchor}">${words}</text>`;

const upright = (x: number, from: number, to: number, colour: string, width: number): string =>
  `<path d="M${x} ${from}V${to}" stroke="${colour}" stroke-width="${width}"/>`;

function rowOf({ workload, target }: Result, ratio: number, y: number): string[] {
  const [from, to] = [xOf(1), xOf(ratio)].sort((a, b) => a - b);
  const label = `${ratio.toFixed(ratio < 2 ? 2 : 1)}×`;
  return [
    text(LEFT - 12, y + 17, 'end', workload),
    `<rect x="${from}" y="${y + 5}" width="${to - from}" height="16" fill="${ratio < 1 ? '#c2571a' : '#2563a8'}"/>`,
    ratio < 1 ? text(to + 6, y + 17, 'start', label) : text(from - 6, y + 17, 'end', label),
    !target || target.absolute ? '' : upright(xOf(target.bar), y + 2, y + ROW - 2, '#111', 3),
  ];
}

/** The ratios against the peer, as an SVG image. */
export function chartOf(results: readonly Result[]): string {
  const rows = results.flatMap((result) => (result.ratio ? [[result, result.ratio.value] as const] : []));
  const end = TOP + rows.length * ROW;
  const parts = [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${end + BOTTOM}" font-family="sans-serif" font-size="13">`,
    '<title>Each workload against the peer</title>',
    '<rect width="100%" height="100%" fill="#fff"/>',
    text(LEFT, 24, 'start', 'How many times better than the peer. A black mark is the target.'),
    ...TICKS.flatMap((tick) => [
      upright(xOf(tick), TOP, end, tick === 1 ? '#555' : '#ddd', 1),
      text(xOf(tick), end + 18, 'middle', `${tick}×`),
    ]),
    ...rows.flatMap(([result, ratio], index) => rowOf(result, ratio, TOP + index * ROW)),
    '</svg>\n',
  ];
  return parts.filter(Boolean).join('\n');
}

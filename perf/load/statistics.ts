export type Verdict = 'met' | 'missed' | 'unclear';

export interface Spread {
  value: number;
  low: number;
  high: number;
}

export function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

/** Interpolates between the two nearest ranks. */
export function quantile(values: ArrayLike<number>, share: number): number {
  const sorted = Float64Array.from(values).sort();
  const rank = (sorted.length - 1) * share;
  const below = sorted[Math.floor(rank)];
  return below + (sorted[Math.ceil(rank)] - below) * (rank % 1);
}

/** The rate of a whole job, from the rates of its equal parts. */
export function harmonicMean(rates: number[]): number {
  return rates.length / sum(rates.map((rate) => 1 / rate));
}

export function spreadOf(value: number, rounds: number[]): Spread {
  return { value, low: Math.min(...rounds), high: Math.max(...rounds) };
}

/** A bar is met or missed only if every round says so. */
export function judge({ low, high }: Spread, bar: number, better: 'higher' | 'lower'): Verdict {
  const cleared = [low, high].map((value) => (better === 'higher' ? value >= bar : value <= bar));
  return cleared[0] !== cleared[1] ? 'unclear' : cleared[0] ? 'met' : 'missed';
}
